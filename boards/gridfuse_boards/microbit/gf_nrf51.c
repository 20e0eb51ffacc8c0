/* The nRF51822's clock, UART, timer and watchdog, with the names of its reference manual. */
#include "gf_board.h"
#include "gf_cortex.h"

#define CLOCK_TASKS_HFCLKSTART GF_REGISTER(0x40000000u)
#define CLOCK_EVENTS_HFCLKSTARTED GF_REGISTER(0x40000100u)
#define POWER_RAMON GF_REGISTER(0x40000524u)
#define POWER_RAMON_ONRAM0 (1u << 0)
#define POWER_RAMON_ONRAM1 (1u << 1)

#define UART0_IRQ 2
#define UART0_TASKS_STARTRX GF_REGISTER(0x40002000u)
#define UART0_TASKS_STARTTX GF_REGISTER(0x40002008u)
#define UART0_EVENTS_RXDRDY GF_REGISTER(0x40002108u)
#define UART0_EVENTS_TXDRDY GF_REGISTER(0x4000211Cu)
#define UART0_INTENSET GF_REGISTER(0x40002304u)
#define UART0_INTENSET_RXDRDY (1u << 2)
#define UART0_ERRORSRC GF_REGISTER(0x40002480u)
#define UART0_ERRORSRC_OVERRUN (1u << 0)
#define UART0_ENABLE GF_REGISTER(0x40002500u)
#define UART0_PSELTXD GF_REGISTER(0x4000250Cu)
#define UART0_PSELRXD GF_REGISTER(0x40002514u)
#define UART0_RXD GF_REGISTER(0x40002518u)
#define UART0_TXD GF_REGISTER(0x4000251Cu)
#define UART0_BAUDRATE GF_REGISTER(0x40002524u)

#define TIMER0_IRQ 8
#define TIMER0_TASKS_START GF_REGISTER(0x40008000u)
#define TIMER0_TASKS_CAPTURE(channel) GF_REGISTER(0x40008040u + 4u * (channel))
#define TIMER0_EVENTS_COMPARE(channel) GF_REGISTER(0x40008140u + 4u * (channel))
#define TIMER0_INTENSET GF_REGISTER(0x40008304u)
#define TIMER0_INTENSET_COMPARE0 (1u << 16)
#define TIMER0_BITMODE GF_REGISTER(0x40008508u)
#define TIMER0_PRESCALER GF_REGISTER(0x40008510u)
#define TIMER0_CC(channel) GF_REGISTER(0x40008540u + 4u * (channel))

#define WDT_TASKS_START GF_REGISTER(0x40010000u)
#define WDT_CRV GF_REGISTER(0x40010504u)
#define WDT_RR(channel) GF_REGISTER(0x40010600u + 4u * (channel))

#define GPIO_OUTSET GF_REGISTER(0x50000508u)
#define GPIO_PIN_CNF(pin) GF_REGISTER(0x50000700u + 4u * (pin))

enum { UART_ENABLED = 4, PIN_OUTPUT = 3, PIN_INPUT_PULLED_UP = 12, COUNT_32_BITS = 3, COUNT_MICROSECONDS = 4 };
enum { TICK_CHANNEL, TIME_CHANNEL, HANDLER_CHANNEL };
#define TICK_US 5000u
#define WATCHDOG_RELOAD 0x6E524635u

void gf_board_wake_memory(void) { POWER_RAMON |= POWER_RAMON_ONRAM0 | POWER_RAMON_ONRAM1; }

void gf_board_feed_watchdog(void) { WDT_RR(0) = WATCHDOG_RELOAD; }

static uint32_t capture(uint32_t channel) {
    TIMER0_TASKS_CAPTURE(channel) = 1;
    return TIMER0_CC(channel);
}

uint32_t gf_board_time_us(void) { return capture(TIME_CHANNEL); }

static void start_timer(void) {
    TIMER0_BITMODE = COUNT_32_BITS;
    TIMER0_PRESCALER = COUNT_MICROSECONDS;
    TIMER0_CC(TICK_CHANNEL) = TICK_US;
    TIMER0_INTENSET = TIMER0_INTENSET_COMPARE0;
    TIMER0_TASKS_START = 1;
    gf_allow_irq(TIMER0_IRQ);
}

static void start_uart(void) {
    GPIO_OUTSET = 1u << GF_UART_TX_PIN;
    GPIO_PIN_CNF(GF_UART_TX_PIN) = PIN_OUTPUT;
    GPIO_PIN_CNF(GF_UART_RX_PIN) = PIN_INPUT_PULLED_UP;
    UART0_PSELTXD = GF_UART_TX_PIN;
    UART0_PSELRXD = GF_UART_RX_PIN;
    UART0_ENABLE = UART_ENABLED;
    UART0_BAUDRATE = GF_UART_BAUDRATE;
    UART0_INTENSET = UART0_INTENSET_RXDRDY;
    UART0_TASKS_STARTTX = 1;
    UART0_TASKS_STARTRX = 1;
    gf_allow_irq(UART0_IRQ);
}

void gf_board_init(void) {
    WDT_CRV = 4u * 32768u;
    WDT_TASKS_START = 1;
    if (GF_CRYSTAL_HZ) { /* if it does not start, the less exact internal 16 MHz goes on */
        CLOCK_TASKS_HFCLKSTART = 1;
        gf_await(&CLOCK_EVENTS_HFCLKSTARTED, 1, 1);
    }
    start_timer();
    start_uart();
}

void gf_uart_write(gf_uart uart, const uint8_t *bytes, size_t size) {
    (void)uart;
    while (size--) {
        UART0_EVENTS_TXDRDY = 0;
        UART0_TXD = *bytes++;
        while (!UART0_EVENTS_TXDRDY) continue;
    }
}

void gf_uart_resume(gf_uart uart) {
    (void)uart;
    gf_allow_irq(UART0_IRQ);
}

/* The event is cleared first, since reading a byte raises it again if another is waiting. */
static void receive(void) {
    if (UART0_ERRORSRC & UART0_ERRORSRC_OVERRUN) {
        UART0_ERRORSRC = UART0_ERRORSRC_OVERRUN;
        gf_count_overrun();
    }
    while (UART0_EVENTS_RXDRDY) {
        if (!gf_uart_has_room(GF_HOST_UART)) {
            gf_mask_irq(UART0_IRQ);
            return;
        }
        UART0_EVENTS_RXDRDY = 0;
        gf_uart_deliver(GF_HOST_UART, (uint8_t)UART0_RXD);
    }
}

void gf_board_interrupt(int32_t irq) {
    if (irq == UART0_IRQ) receive();
    if (irq == TIMER0_IRQ) {
        TIMER0_CC(TICK_CHANNEL) = capture(HANDLER_CHANNEL) + TICK_US;
        TIMER0_EVENTS_COMPARE(TICK_CHANNEL) = 0;
    }
}
