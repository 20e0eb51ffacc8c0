/* The STM32H743's FDCAN driver on a bus where nobody acknowledges, which Renode cannot show. The controller follows
 * RM0433: frames in the transmit FIFO cannot be cancelled, and setting CCE during INIT empties both FIFOs. */
#include <assert.h>
#include <stdint.h>

#define GF_CORTEX_H
#define GF_REGISTER(address) (*controller(address))
#define HELD(offset) memory[(offset) / 4]
enum { CCCR = 0x18, RXF0S = 0xA4, RXF0A = 0xA8, TXBRP = 0xCC, TXBAR = 0xD0, INIT = 1, CCE = 2, UNWRITTEN = 99 };

static volatile uint32_t memory[0x3400 / 4];
static int irq_allowed, delivered;

/* Each access first lets the one before it take effect. */
static volatile uint32_t *controller(uint32_t address) {
    HELD(TXBRP) |= HELD(TXBAR), HELD(TXBAR) = 0;
    if (HELD(RXF0A) != UNWRITTEN) HELD(RXF0S) = 0, HELD(RXF0A) = UNWRITTEN;
    if (!(HELD(CCCR) & INIT)) HELD(CCCR) &= ~(uint32_t)CCE;
    if (HELD(CCCR) & CCE) HELD(TXBRP) = HELD(RXF0S) = 0;
    return &HELD(address - 0x4000A000u);
}

static void gf_barrier(void) {}
static void gf_allow_irq(uint32_t irq) { irq_allowed = irq != 0; }
static void gf_mask_irq(uint32_t irq) { irq_allowed = irq == 0; }
static int gf_await(const volatile uint32_t *reg, uint32_t mask, uint32_t value) { return (*reg & mask) == value; }

#include "gf_fdcan.c"

void gf_connect(const gf_peripheral *peripheral) { (void)peripheral; }
void gf_count_overrun(void) {}
void gf_can_deliver(const gf_can_frame *frame) { delivered += frame && !irq_allowed; }

int main(void) {
    const gf_can_frame frame = {.id = 1, .size = 8};
    gf_start_can(GF_PLL_CLOCK);
    const uint32_t running = FDCAN_CCCR;
    assert(gf_can_send(&frame) && gf_can_waiting() == 1);
    HELD(RXF0S) = 1;
    gf_can_withdraw();
    assert(gf_can_waiting() == 0 && delivered == 1);
    assert(FDCAN_CCCR == running && !(running & INIT) && irq_allowed);
    return 0;
}
