/* Rings with one writer, an interrupt, and one reader, the main loop. One slot stays empty. */
#include "gf_queues.h"

#include "gf_memory.h"

#define LIDAR_QUEUE_BYTES (GF_STANDALONE ? 2048u : 1u) /* 44 ms at 460800 baud */
#define CAN_SLOTS (GF_HAS_CAN ? GF_CAN_QUEUE_FRAMES + 1u : 1u)

typedef struct {
    volatile uint32_t written, read;
} ring;

static uint8_t lidar_bytes[LIDAR_QUEUE_BYTES];
static uint8_t *const uart_bytes[] = {gf_host_queue, lidar_bytes};
static const uint32_t uart_slots[] = {sizeof gf_host_queue, sizeof lidar_bytes};
static gf_can_frame can_frames[CAN_SLOTS];
static ring uarts[2], can;
static volatile uint32_t overruns;

static uint32_t after(uint32_t slot, uint32_t slots) { return slot + 1u == slots ? 0 : slot + 1u; }
static int is_empty(const ring *queue) { return queue->written == queue->read; }

/* The compiler must not move a slot's contents across the index that hands it over. */
static void keep_order(void) { __asm__ volatile("" ::: "memory"); }

int gf_uart_has_room(gf_uart uart) { return after(uarts[uart].written, uart_slots[uart]) != uarts[uart].read; }

void gf_uart_deliver(gf_uart uart, uint8_t byte) {
    const uint32_t slot = uarts[uart].written;
    uart_bytes[uart][slot] = byte;
    uarts[uart].written = after(slot, uart_slots[uart]);
}

size_t gf_uart_read(gf_uart uart, uint8_t *bytes, size_t room) {
    const uint32_t end = uarts[uart].written;
    uint32_t slot = uarts[uart].read;
    size_t size = 0;
    keep_order();
    for (; slot != end && size < room; slot = after(slot, uart_slots[uart])) bytes[size++] = uart_bytes[uart][slot];
    keep_order();
    uarts[uart].read = slot;
    if (size) gf_uart_resume(uart);
    return size;
}

void gf_count_overrun(void) { overruns++; }

uint32_t gf_take_overruns(void) {
    static uint32_t taken;
    const uint32_t more = overruns - taken;
    taken += more;
    return more;
}

void gf_can_deliver(const gf_can_frame *frame) {
    const uint32_t next = after(can.written, CAN_SLOTS);
    if (next == can.read) {
        gf_count_overrun();
        return;
    }
    can_frames[can.written] = *frame;
    can.written = next;
}

int gf_can_receive(gf_can_frame *frame) {
    if (is_empty(&can)) return 0;
    keep_order();
    *frame = can_frames[can.read];
    keep_order();
    can.read = after(can.read, CAN_SLOTS);
    return 1;
}

/* A masked interrupt still ends the sleep, so none can slip in between the test and the sleep. An STM32 that stays
 * debuggable in sleep can fetch the next instructions wrongly (ES0182); its errata sheet's remedy is three NOPs. */
void gf_await_input(void) {
    __asm__ volatile("cpsid i" ::: "memory");
    if (is_empty(&uarts[GF_HOST_UART]) && is_empty(&uarts[GF_LIDAR_UART]) && is_empty(&can))
        __asm__ volatile("dsb\n\twfi\n\tnop\n\tnop\n\tnop");
    __asm__ volatile("cpsie i" ::: "memory");
}
