/* The first FDCAN controller: classic or FD frames, through receive FIFO 0 and the transmit FIFO. */
#include "gf_bytes.h"
#include "gf_math.h"
#include "gf_stm32.h"

#if GF_HAS_CAN

#define FDCAN_DBTP GF_REGISTER(0x4000A00Cu)
#define FDCAN_CCCR GF_REGISTER(0x4000A018u)
#define FDCAN_CCCR_INIT (1u << 0)
#define FDCAN_CCCR_CCE (1u << 1)
#define FDCAN_CCCR_FDOE (1u << 8)
#define FDCAN_CCCR_BRSE (1u << 9)
#define FDCAN_NBTP GF_REGISTER(0x4000A01Cu)
#define FDCAN_TDCR GF_REGISTER(0x4000A048u)
#define FDCAN_IR GF_REGISTER(0x4000A050u)
#define FDCAN_IR_RF0N (1u << 0)
#define FDCAN_IR_RF0L (1u << 3)
#define FDCAN_IR_BO (1u << 25)
#define FDCAN_IE GF_REGISTER(0x4000A054u)
#define FDCAN_ILE GF_REGISTER(0x4000A05Cu)
#define FDCAN_ILE_EINT0 (1u << 0)
#define FDCAN_GFC GF_REGISTER(0x4000A080u)
#define FDCAN_GFC_RRFE (1u << 0)
#define FDCAN_GFC_RRFS (1u << 1)
#define FDCAN_GFC_ANFE(value) ((value) << 2)
#define FDCAN_GFC_ANFS(value) ((value) << 4)
#define FDCAN_SIDFC GF_REGISTER(0x4000A084u)
#define FDCAN_SIDFC_LSS(value) ((value) << 16)
#define FDCAN_RXF0C GF_REGISTER(0x4000A0A0u)
#define FDCAN_RXF0C_F0S(value) ((value) << 16)
#define FDCAN_RXF0S GF_REGISTER(0x4000A0A4u)
#define FDCAN_RXF0S_F0FL(value) ((value) << 0)
#define FDCAN_RXF0A GF_REGISTER(0x4000A0A8u)
#define FDCAN_RXESC GF_REGISTER(0x4000A0BCu)
#define FDCAN_TXBC GF_REGISTER(0x4000A0C0u)
#define FDCAN_TXBC_TFQS(value) ((value) << 24)
#define FDCAN_TXFQS GF_REGISTER(0x4000A0C4u)
#define FDCAN_TXFQS_TFQF (1u << 21)
#define FDCAN_TXESC GF_REGISTER(0x4000A0C8u)
#define FDCAN_TXBRP GF_REGISTER(0x4000A0CCu)
#define FDCAN_TXBAR GF_REGISTER(0x4000A0D0u)

/* The message RAM takes whole words only. It holds the elements to receive, those to send, and then the filter.
 * An element has two words of header and 16 of data. */
#define ELEMENT_WORDS 18u
#define ELEMENT_HOLDS_64_BYTES 7u
#define RX_ELEMENTS 32u
#define TX_ELEMENTS 32u
#define ELEMENT(index) (&GF_REGISTER(0x4000AC00u) + ELEMENT_WORDS * (index))
#define FILTER (RX_ELEMENTS + TX_ELEMENTS)
#define FILTER_TWO_IDS_TO_FIFO_0 (1u << 30 | 1u << 27)
#define REJECT 2u
#define FD_FORMAT (1u << 21)
#define SWITCH_RATE (1u << 20)
enum { ID_SHIFT = 18, LENGTH_SHIFT = 16 };

static const uint8_t size_of_length[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64};
static const gf_peripheral wiring = GF_CAN_WIRING;
static int started;

static int leave_bus(void) {
    FDCAN_CCCR |= FDCAN_CCCR_INIT;
    return gf_await(&FDCAN_CCCR, FDCAN_CCCR_INIT, FDCAN_CCCR_INIT);
}

/* Its clock can only come from a PLL or the crystal, so without the PLL there is no CAN. */
void gf_start_can(gf_clock clock) {
    if (clock != GF_PLL_CLOCK) return;
    gf_connect(&wiring);
    if (!leave_bus()) return;
    FDCAN_CCCR |= FDCAN_CCCR_CCE;
    FDCAN_NBTP = GF_CAN_NBTP;
#if GF_CAN_FD
    FDCAN_CCCR |= FDCAN_CCCR_FDOE | FDCAN_CCCR_BRSE;
    FDCAN_DBTP = GF_CAN_DBTP;
    FDCAN_TDCR = GF_CAN_TDCR;
#endif
    /* Words that were never written would fail their error check. */
    for (uint32_t word = 0; word < FILTER * ELEMENT_WORDS; word++) ELEMENT(0)[word] = 0;
    *ELEMENT(FILTER) = FILTER_TWO_IDS_TO_FIFO_0 | GF_CAN_ID_REQUEST << 16 | GF_CAN_ID_ODOMETRY;
    FDCAN_SIDFC = FDCAN_SIDFC_LSS(1u) | FILTER * ELEMENT_WORDS * 4u;
    FDCAN_GFC = FDCAN_GFC_ANFS(REJECT) | FDCAN_GFC_ANFE(REJECT) | FDCAN_GFC_RRFS | FDCAN_GFC_RRFE;
    FDCAN_RXESC = ELEMENT_HOLDS_64_BYTES;
    FDCAN_TXESC = ELEMENT_HOLDS_64_BYTES;
    FDCAN_RXF0C = FDCAN_RXF0C_F0S(RX_ELEMENTS);
    FDCAN_TXBC = FDCAN_TXBC_TFQS(TX_ELEMENTS) | RX_ELEMENTS * ELEMENT_WORDS * 4u;
    FDCAN_IE = FDCAN_IR_RF0N | FDCAN_IR_BO;
    FDCAN_ILE = FDCAN_ILE_EINT0;
    FDCAN_CCCR &= ~FDCAN_CCCR_INIT;
    started = 1;
    gf_allow_irq(wiring.irq);
}

int gf_can_send(const gf_can_frame *frame) {
    if (!started) return 0;
    const uint32_t queue = FDCAN_TXFQS, index = queue >> 16 & 31u;
    volatile uint32_t *element = ELEMENT(RX_ELEMENTS + index);
    uint32_t length = 0;
    if (queue & FDCAN_TXFQS_TFQF) return 0;
    while (length < 15u && size_of_length[length] < frame->size) length++;
    element[0] = frame->id << ID_SHIFT;
    element[1] = length << LENGTH_SHIFT | (frame->fd ? FD_FORMAT | SWITCH_RATE : 0u);
    for (uint32_t at = 0; at < frame->size; at += 4) element[2 + at / 4] = gf_load32(frame->data + at);
    FDCAN_TXBAR = 1u << index;
    return 1;
}

uint32_t gf_can_waiting(void) { return started ? gf_count_bits(FDCAN_TXBRP) : 0; }

static void take_frame(const volatile uint32_t *element) {
    const uint32_t identifier = element[0], format = element[1];
    gf_can_frame frame;
    frame.id = identifier >> ID_SHIFT & 0x7FFu;
    frame.fd = (format & FD_FORMAT) != 0;
    frame.size = (uint8_t)gf_fewer(size_of_length[format >> LENGTH_SHIFT & 15u], frame.fd ? sizeof frame.data : 8);
    for (uint32_t at = 0; at < frame.size; at += 4) gf_store32(frame.data + at, element[2 + at / 4]);
    gf_can_deliver(&frame);
}

static void take_frames(void) {
    for (uint32_t fifo; (fifo = FDCAN_RXF0S) & FDCAN_RXF0S_F0FL(0x7Fu);) {
        const uint32_t index = fifo >> 8 & 63u;
        take_frame(ELEMENT(index));
        FDCAN_RXF0A = index;
    }
}

/* The manual does not allow cancelling frames in the transmit FIFO. Opening the configuration empties both FIFOs. */
void gf_can_withdraw(void) {
    gf_mask_irq(wiring.irq);
    gf_barrier();
    leave_bus();
    take_frames();
    FDCAN_CCCR |= FDCAN_CCCR_CCE;
    FDCAN_CCCR &= ~FDCAN_CCCR_INIT;
    gf_allow_irq(wiring.irq);
}

void gf_can_interrupt(void) {
    const uint32_t events = FDCAN_IR;
    FDCAN_IR = events;
    if (events & FDCAN_IR_RF0L) gf_count_overrun();
    if (events & FDCAN_IR_BO) FDCAN_CCCR &= ~FDCAN_CCCR_INIT; /* bus-off stops the controller; this starts recovery */
    take_frames();
}

#endif
