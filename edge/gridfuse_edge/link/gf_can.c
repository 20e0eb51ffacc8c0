#include "gf_can.h"

#include "gf_bytes.h"

enum { SINGLE = 0x00, FIRST = 0x10, CONSECUTIVE = 0x20, FLOW = 0x30 };
enum { PROCEED = FLOW, WAIT, TOO_LONG };
#define SHORT_LENGTH 4095u /* the most that 12 bits announce */
#define PADDING 0xCCu      /* it needs no stuff bits */
#define MOST_WAITS 8u
#define FRAMES_PER_POLL 64u /* a busy bus must not starve the caller's loop */

void gf_can_init(gf_can *can, const gf_can_port *port, gf_edge *edge) {
    gf_clear_bytes(can, sizeof *can);
    gf_copy_bytes(&can->port, port, sizeof *port);
    can->edge = edge;
}

static uint32_t now_us(const gf_can *can) { return can->port.now_us(can->port.context); }

static size_t padded(size_t size) { return size <= 8 ? 8 : size <= 24 ? (size + 3) / 4 * 4 : (size + 15) / 16 * 16; }

static size_t frame_room(const gf_can *can) { return can->host_fd ? GF_CAN_FD_BYTES : GF_CAN_CLASSIC_BYTES; }

/* Sends `head` and `body` as one frame. Returns 0 if the bus had no room in time. */
static int put(gf_can *can, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size) {
    gf_can_frame frame;
    size_t size = head_size + body_size;
    uint32_t start = now_us(can);
    frame.id = GF_CAN_ID_ANSWER;
    frame.fd = can->host_fd;
    frame.size = (uint8_t)padded(size);
    gf_copy_bytes(frame.data, head, head_size);
    gf_copy_bytes(frame.data + head_size, body, body_size);
    while (size < frame.size) frame.data[size++] = PADDING;
    while (!can->port.send(can->port.context, &frame))
        if (now_us(can) - start > GF_CAN_PATIENCE_US) return 0;
    return 1;
}

/* ---- Receiving ---- */

/* A block takes half the queue, which leaves room for odometry. */
static void send_flow(gf_can *can, uint8_t status) {
    uint8_t flow[3];
    flow[0] = status;
    flow[1] = can->block_left = (uint8_t)gf_fewer(can->port.queue_frames / 2, 255);
    flow[2] = 0;
    put(can, flow, sizeof flow, NULL, 0);
}

static void drop_packet(gf_can *can) {
    if (can->waiting) can->edge->health.skipped_packets++; /* the host reminded us twice during one answer */
    else if (can->size) can->edge->health.corrupt_packets++;
    can->size = can->received = 0;
    can->waiting = 0;
}

static void append(gf_can *can, const uint8_t *bytes, size_t size) {
    size = gf_fewer(size, can->size - can->received);
    gf_copy_bytes(can->packet + can->received, bytes, size);
    can->received += size;
    can->waiting = can->received == can->size;
}

static void start_packet(gf_can *can, const gf_can_frame *frame) {
    const uint8_t *data = frame->data;
    int single = (data[0] & 0xF0) == SINGLE;
    size_t head = 1, size = data[0] & 0x0Fu;
    if (!single || (!size && frame->size > GF_CAN_CLASSIC_BYTES)) size = size << 8 | data[head++];
    if (!single && !size) {
        size = (size_t)data[2] << 24 | (size_t)data[3] << 16 | (size_t)data[4] << 8 | data[5];
        head = 6;
    }
    drop_packet(can);
    can->host_fd = frame->fd && can->port.fd;
    if (!size || size > sizeof can->packet || (single != (head + size <= frame->size))) {
        can->edge->health.corrupt_packets++;
        if (!single && size > sizeof can->packet) send_flow(can, TOO_LONG);
        return;
    }
    can->size = size;
    can->next_number = 1;
    append(can, data + head, frame->size - head);
    if (!single) send_flow(can, PROCEED);
}

static void continue_packet(gf_can *can, const gf_can_frame *frame) {
    uint8_t number = frame->data[0] & 0x0F;
    if (can->received == can->size) return;
    if (((number + 1) & 0x0F) == can->next_number) return; /* CAN repeats a frame whose last bit was disturbed */
    if (number != can->next_number) {
        drop_packet(can);
        return;
    }
    can->next_number = (number + 1) & 0x0F;
    append(can, frame->data + 1, frame->size - 1u);
    if (!can->waiting && can->block_left && !--can->block_left) send_flow(can, PROCEED);
}

/* Takes one frame from the bus, if there is one. It never calls the edge, so an answer can use it while it waits. */
static int take_frame(gf_can *can) {
    gf_can_frame frame;
    if (!can->port.receive(can->port.context, &frame)) return 0;
    if (frame.id == GF_CAN_ID_ODOMETRY && frame.size >= GF_CAN_CLASSIC_BYTES) {
        gf_unpack_odometry(gf_load64(frame.data), &can->odometry);
        can->odometry_us = now_us(can);
        can->has_odometry = 1;
    }
    if (frame.id != GF_CAN_ID_REQUEST || frame.size < 2 || frame.size > GF_CAN_FD_BYTES) return 1;
    switch (frame.data[0] & 0xF0) {
    case SINGLE: start_packet(can, &frame); break;
    case FIRST:
        if (frame.size >= GF_CAN_CLASSIC_BYTES) start_packet(can, &frame);
        break;
    case CONSECUTIVE: continue_packet(can, &frame); break;
    case FLOW:
        can->has_flow = frame.size >= sizeof can->flow;
        if (can->has_flow) gf_copy_bytes(can->flow, frame.data, sizeof can->flow);
        break;
    default: break;
    }
    return 1;
}

/* ---- Sending ---- */

static int may_proceed(gf_can *can) {
    for (uint32_t waits = 0; waits < MOST_WAITS; waits++) {
        uint32_t start = now_us(can);
        for (can->has_flow = 0; !can->has_flow;) {
            if (now_us(can) - start > GF_CAN_PATIENCE_US) return 0;
            if (!take_frame(can) && can->port.idle) can->port.idle(can->port.context);
        }
        if (can->flow[0] != WAIT) break;
    }
    return can->flow[0] == PROCEED;
}

static void keep_gap(gf_can *can, uint8_t code) {
    uint32_t gap_us = code >= 0xF1 && code <= 0xF9 ? (code - 0xF0u) * 100 : (uint32_t)gf_fewer(code, 127) * 1000;
    for (uint32_t start = now_us(can); now_us(can) - start < gap_us;) take_frame(can);
}

static int send_segmented(gf_can *can, const uint8_t *packet, size_t size) {
    size_t room = frame_room(can), head_size = size > SHORT_LENGTH ? 6 : 2, sent = room - head_size;
    uint8_t head[6] = {FIRST, 0, 0, 0, 0, 0}, number = 0;
    head[head_size - 2] |= (uint8_t)(size >> 8); /* no packet reaches 65536 bytes */
    head[head_size - 1] = (uint8_t)size;
    if (!put(can, head, head_size, packet, sent)) return 0;
    while (sent < size) {
        if (!may_proceed(can)) return 0;
        for (size_t block = can->flow[1] ? can->flow[1] : size; block && sent < size; block--) {
            size_t piece = gf_fewer(size - sent, room - 1);
            if (sent > room) keep_gap(can, can->flow[2]); /* between any two of these, even across blocks */
            head[0] = (uint8_t)(CONSECUTIVE | (++number & 0x0F));
            if (!put(can, head, 1, packet + sent, piece)) return 0;
            sent += piece;
        }
    }
    return 1;
}

typedef struct {
    gf_can *can;
    int abandoned; /* a host that has gone costs one wait, not one for each packet of the answer */
} answer;

/* Every packet has a header and a CRC, so none fits a classic single frame. */
static void send_packet(void *context, const uint8_t *packet, size_t size) {
    answer *current = (answer *)context;
    uint8_t head[2];
    if (current->abandoned) return;
    head[0] = SINGLE;
    head[1] = (uint8_t)size;
    if (sizeof head + size <= frame_room(current->can)) current->abandoned = !put(current->can, head, 2, packet, size);
    else current->abandoned = !send_segmented(current->can, packet, size);
}

/* The edge has done with a packet before it answers, so the next one may arrive in its place meanwhile. */
static void deliver(gf_can *can) {
    answer current;
    gf_edge_port port;
    size_t size = can->size;
    current.can = can;
    current.abandoned = 0;
    port.send = send_packet;
    port.context = &current;
    port.workers = NULL;
    port.window = 1; /* the bus carries one direction at a time */
    port.buffer_bytes = 0;
    can->size = can->received = 0;
    can->waiting = 0;
    gf_edge_receive_on(can->edge, &port, can->packet, size);
}

void gf_can_poll(gf_can *can) {
    uint32_t now;
    for (uint32_t count = 0; count < FRAMES_PER_POLL && !can->waiting && take_frame(can);) count++;
    if (can->waiting) deliver(can);
    now = now_us(can);
    if (now - can->odometry_us > GF_STALE_US) can->has_odometry = 0;
    gf_can_report(can, now);
}

int gf_can_odometry(const gf_can *can, gf_frame *frame) {
    int fresh = can->has_odometry && now_us(can) - can->odometry_us <= GF_STALE_US;
    frame->forward_mm_s = fresh ? can->odometry.forward : 0;
    frame->left_mm_s = fresh ? can->odometry.left : 0;
    frame->yaw_rate_mrad_s = fresh ? can->odometry.yaw_rate : 0;
    return fresh;
}
