/* The edge program for QEMU's virt machine. Hart 0 serves a host on the UART, and all harts fuse. */
#include "gf_harts.h"
#include "gf_stream.h"

#define UART ((volatile uint8_t *)0x10000000u) /* an NS16550A */
enum { DATA = 0, INTERRUPTS = 1, FIFO = 2, LINE = 3, STATUS = 5 };
enum { RECEIVED = 0x01, EMPTY = 0x20, FIFO_BYTES = 16, UART_IRQ = 10 };

#define PLIC(offset) (*(volatile uint32_t *)(0x0C000000u + (offset)))
#define PLIC_PRIORITY(irq) PLIC(4 * (irq))
#define PLIC_ENABLED PLIC(0x2000) /* these three are for hart 0's machine mode */
#define PLIC_THRESHOLD PLIC(0x200000)
#define PLIC_CLAIM PLIC(0x200004)

#define ALARM ((volatile uint32_t *)(GF_CLINT + 0x4000u))
#define TIME ((volatile uint32_t *)(GF_CLINT + 0xBFF8u))
#define TICKS_PER_US 10u
#define LONGEST_SLEEP_US 20000u

#define TEXT(value) #value
#define NUMBER(macro) TEXT(macro)

extern uint8_t gf_bss_start[], gf_bss_end[];
static gf_stream gf_state;
static gf_cell gf_grid[GF_CELLS];

/* Every hart starts here, and takes its own part of the stack. A trap parks it. */
/* clang-format off */
__asm__(".pushsection .text.start, \"ax\"\n"
        ".globl gf_reset\n"
        "gf_reset:\n"
        "    la t0, 1f\n"
        "    csrw mtvec, t0\n"
        "    csrr a0, mhartid\n"
        "    li t0, " NUMBER(GF_MAX_THREADS) "\n"
        "    bgeu a0, t0, 1f\n"
        "    lui t0, %hi(gf_stack_bytes)\n"
        "    mul t0, t0, a0\n"
        "    la sp, gf_stack_top\n"
        "    sub sp, sp, t0\n"
        "    call gf_start\n"
        ".balign 4\n"
        "1:  wfi\n"
        "    j 1b\n"
        ".popsection\n");
/* clang-format on */

static void write_to_host(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    for (size_t at = 0; at < size; at++) {
        while (at % FIFO_BYTES == 0 && !(UART[STATUS] & EMPTY)) {}
        UART[DATA] = bytes[at];
    }
}

static uint32_t time_us(void) {
    static uint32_t counted, us;
    const uint32_t passed = (TIME[0] - counted) / TICKS_PER_US;
    counted += passed * TICKS_PER_US;
    return us += passed;
}

/* The high word is read first, so a carry between the two reads only makes the alarm early. */
static void await_input(void) {
    const uint64_t high = TIME[1], alarm = (high << 32 | TIME[0]) + LONGEST_SLEEP_US * TICKS_PER_US;
    ALARM[0] = (uint32_t)alarm;
    ALARM[1] = (uint32_t)(alarm >> 32);
    gf_sleep_until(GF_EXTERNAL_INTERRUPT | GF_TIMER_INTERRUPT);
}

static void serve_host(void) {
    const gf_workers harts = gf_find_harts();
    const gf_edge_port port = {.send = write_to_host, .workers = &harts, .window = 2}; /* QEMU holds the sender back */
    gf_stream_init(&gf_state, &port, gf_grid);
    UART[LINE] = 0x03; /* 8N1 */
    UART[FIFO] = 0xC1; /* on, with an interrupt when nearly full or idle */
    UART[INTERRUPTS] = RECEIVED;
    PLIC_PRIORITY(UART_IRQ) = 1;
    PLIC_THRESHOLD = 0;
    PLIC_ENABLED = 1u << UART_IRQ;
    for (;;) {
        uint8_t bytes[64];
        size_t size = 0;
        const uint32_t claimed = PLIC_CLAIM;
        while (size < sizeof bytes && UART[STATUS] & RECEIVED) bytes[size++] = UART[DATA];
        if (claimed) PLIC_CLAIM = claimed;
        gf_stream_receive(&gf_state, bytes, size);
        gf_edge_tick(&gf_state.edge, time_us());
        if (!(UART[STATUS] & RECEIVED)) await_input();
    }
}

__attribute__((used)) void gf_start(uint32_t hart) {
    if (hart) gf_serve_tasks(hart);
    __builtin_memset(gf_bss_start, 0, (size_t)(gf_bss_end - gf_bss_start));
    serve_host();
}
