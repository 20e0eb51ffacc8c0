#include "gf_edge.h"

#include "gf_bytes.h"
#include "gf_reply.h"

/* Frames up to `sequence` are over. */
static void settle(gf_edge *edge, uint32_t sequence) {
    edge->settled = sequence;
    edge->in_frame = 0;
    edge->next_part = edge->reading_kind = 0;
    edge->reading_bytes = edge->received_bytes = 0;
    gf_clear_bytes(&edge->failure, sizeof edge->failure);
}

static void start_afresh(gf_edge *edge, uint32_t sequence) {
    gf_fuser_init(&edge->fuser, edge->port.workers);
#if GF_HAS_TRACKER
    gf_tracker_init(&edge->tracker, edge->port.workers);
#endif
#if GF_HAS_CLASSES
    if (edge->classifier) edge->classifier->forget(edge->classifier->context);
#endif
#if GF_HAS_STEERING
    edge->retina_sequence = edge->retina_bytes = 0;
#endif
    gf_clear_bytes(&edge->health, sizeof edge->health);
    edge->health.stale = 1;
    edge->new_frame = edge->grid_is_whole = 0;
    edge->in_session = 0;
    edge->session = sequence;
    settle(edge, sequence);
}

void gf_edge_init(gf_edge *edge, const gf_edge_port *port, gf_cell *grid) {
    gf_copy_bytes(&edge->port, port, sizeof *port);
    edge->grid = grid;
#if GF_HAS_CLASSES
    edge->classifier = NULL;
#endif
    edge->finished = edge->frame_us = edge->host_us = 0;
    edge->new_packet = edge->has_host = edge->session_on_port = 0;
    gf_clear_bytes(&edge->frame, sizeof edge->frame);
    start_afresh(edge, 0);
}

int gf_edge_self_test(gf_edge *edge) {
    void *tracker = NULL;
#if GF_HAS_TRACKER
    tracker = &edge->tracker;
#endif
    start_afresh(edge, 0);
    return gf_self_test(&edge->fuser, tracker, edge->grid);
}

static int is_unsettled(const gf_edge *edge, uint32_t sequence) { return sequence - edge->settled - 1u < 0x80000000u; }

static void lose_up_to(gf_edge *edge, uint32_t sequence) {
    if (!is_unsettled(edge, sequence)) return;
    edge->health.frames_lost += sequence - edge->settled;
    settle(edge, sequence);
}

static void reply_failed(gf_edge *edge, gf_wire_reason reason) {
    edge->failure.reason = (uint16_t)reason;
    gf_reply(edge, GF_WIRE_FAILED, &edge->failure, sizeof edge->failure);
}

static gf_wire_reason fuse_reading(gf_edge *edge) {
    const gf_wire_beams *scan = &edge->announced.beams;
    gf_status status = GF_BAD_ARGUMENT;
    if (edge->reading_kind == GF_WIRE_BEAMS)
        status = gf_add_scan(&edge->fuser, scan->sensor, &scan->pose, &scan->scan, edge->reading.beams);
    else if (edge->reading_kind == GF_WIRE_PREPARED) {
        const gf_wire_prepared *cloud = &edge->announced.prepared;
        status = gf_add_prepared(&edge->fuser, cloud->sensor, &cloud->pose, edge->reading.prepared, cloud->size);
        if (status == GF_TOO_LARGE) {
            edge->failure.capacity = GF_MAX_HITS;
            return GF_REASON_TOO_MANY_HITS;
        }
    }
#if GF_HAS_CLOUDS
    else {
        const gf_wire_points *cloud = &edge->announced.points;
        status =
            gf_add_cloud(&edge->fuser, cloud->sensor, &cloud->pose, edge->reading.points, cloud->count, cloud->stride);
    }
#endif
    switch (status) {
    case GF_OK: return GF_REASON_NONE;
    case GF_TOO_LARGE: return GF_REASON_TOO_MANY_LAYERS; /* `announce` has checked the other sizes */
    case GF_UNKNOWN_SENSOR: return GF_REASON_UNKNOWN_SENSOR;
    case GF_REPEATED_SENSOR: return GF_REASON_REPEATED_SENSOR;
    case GF_BAD_POSE: return GF_REASON_BAD_POSE;
    default: return GF_REASON_BAD_READING;
    }
}

static gf_wire_reason announce(gf_edge *edge, uint16_t kind, const uint8_t *body, size_t size) {
    const gf_wire_request *request = &edge->announced;
    gf_wire_failed *reading = &edge->failure;
    size_t item_bytes = sizeof(uint16_t);
    gf_copy_bytes(&edge->announced, body, size);
    if (kind == GF_WIRE_BEAMS) {
        reading->sensor = (uint16_t)request->beams.sensor;
        reading->size = (uint64_t)request->beams.scan.layers * request->beams.scan.beams;
        reading->capacity = GF_MAX_BEAMS;
        if (reading->size > reading->capacity) return GF_REASON_TOO_MANY_BEAMS;
    } else if (kind == GF_WIRE_PREPARED) {
        reading->sensor = (uint16_t)request->prepared.sensor;
        reading->size = request->prepared.size;
        reading->capacity = GF_MAX_PREPARED;
        if (reading->size > reading->capacity) return GF_REASON_TOO_MANY_BYTES;
        item_bytes = 1;
    } else {
        reading->sensor = (uint16_t)request->points.sensor;
        reading->size = request->points.count;
        reading->capacity = GF_HAS_CLOUDS ? GF_MAX_POINTS : 0;
        if (reading->size > reading->capacity) return GF_REASON_TOO_MANY_POINTS;
        if (request->points.stride != 3 && request->points.stride != 4) return GF_REASON_BAD_READING;
        item_bytes = request->points.stride * sizeof(float);
    }
    edge->reading_kind = kind;
    edge->reading_bytes = (size_t)reading->size * item_bytes;
    edge->received_bytes = 0;
    return edge->reading_bytes ? GF_REASON_NONE : fuse_reading(edge);
}

static gf_wire_reason take_data(gf_edge *edge, const uint8_t *bytes, size_t size) {
    if (size > edge->reading_bytes - edge->received_bytes) return GF_REASON_MALFORMED;
    gf_copy_bytes((uint8_t *)&edge->reading + edge->received_bytes, bytes, size);
    edge->received_bytes += size;
    return edge->received_bytes < edge->reading_bytes ? GF_REASON_NONE : fuse_reading(edge);
}

/* The tracker, the only state that outlives a frame, changes here and nowhere else. */
static void track(gf_edge *edge, const gf_frame *frame, int has_reading) {
#if GF_HAS_TRACKER
    gf_track(&edge->tracker, frame, edge->grid);
#endif
    gf_finish_frame(&edge->fuser);
#if GF_STEERS_BY_GRID
    gf_steer_by_grid(frame, edge->grid, &edge->steering);
#endif
    gf_copy_bytes(&edge->frame, frame, sizeof *frame);
    edge->finished++;
    edge->grid_is_whole = 1;
    if (!has_reading) return; /* a frame without one is no input, and must not keep old results fresh */
    edge->new_frame = 1;
    edge->health.stale = 0;
}

void gf_edge_finish(gf_edge *edge, const gf_frame *frame) {
#if GF_HAS_TRACKER
    if (edge->in_session) gf_tracker_init(&edge->tracker, edge->port.workers);
#endif
    edge->in_session = 0;
    track(edge, frame, 1);
}

static void finish_frame(gf_edge *edge) {
    track(edge, &edge->begun.frame, edge->reading_kind != 0);
    gf_reply_results(edge);
    edge->health.frames_done++;
    settle(edge, edge->settled + 1u);
#if GF_HAS_CLASSES
    edge->tracked = edge->settled;
#endif
}

/* These follow their frame's answer, so that they cannot delay it. */
static void take_for_classifier(gf_edge *edge, const gf_wire_header *header, const uint8_t *body, size_t size) {
#if GF_HAS_CLASSES
    if (edge->classifier && edge->grid_is_whole && header->sequence == edge->tracked) {
        edge->classifier->take(edge->classifier->context, edge, header->kind, body, size);
        return;
    }
#endif
    (void)header, (void)body, (void)size;
    edge->health.skipped_packets++;
}

#if GF_HAS_STEERING
/* Retinas have their own numbers and their own room, so they may come between any two packets of a frame. */
static void take_retina(gf_edge *edge, uint32_t sequence, const uint8_t *body, size_t size) {
    const uint32_t offset = gf_load32(body);
    size -= sizeof(gf_wire_retina);
    if (!offset) edge->retina_sequence = sequence, edge->retina_bytes = 0;
    if (sequence != edge->retina_sequence || offset != edge->retina_bytes || size > GF_RETINA_PIXELS - offset) {
        edge->health.skipped_packets++;
        return;
    }
    gf_copy_bytes(edge->retina + offset, body + sizeof(gf_wire_retina), size);
    edge->retina_bytes += (uint32_t)size;
}

static void steer(gf_edge *edge, uint32_t sequence) {
    gf_wire_steered answer;
    gf_clear_bytes(&answer, sizeof answer);
    answer.whole = sequence == edge->retina_sequence && edge->retina_bytes == GF_RETINA_PIXELS;
    if (answer.whole) gf_steer(edge->retina, &answer.steering);
    gf_reply(edge, GF_WIRE_STEERED, &answer, sizeof answer);
}
#endif

static gf_wire_reason advance_frame(gf_edge *edge, const gf_wire_header *header, const uint8_t *body, size_t size) {
    int awaits_data = edge->received_bytes < edge->reading_bytes;
    if (header->part != edge->next_part++) return GF_REASON_LOST;
    if ((header->kind == GF_WIRE_BEGIN) == edge->in_frame || (header->kind == GF_WIRE_DATA) != awaits_data)
        return GF_REASON_MALFORMED;
    switch (header->kind) {
    case GF_WIRE_BEGIN:
        gf_copy_bytes(&edge->begun, body, size);
        gf_begin_frame(&edge->fuser, &edge->begun.frame, edge->grid);
        edge->in_frame = 1;
        edge->grid_is_whole = 0;
        return GF_REASON_NONE;
    case GF_WIRE_BEAMS:
    case GF_WIRE_PREPARED:
    case GF_WIRE_POINTS: return announce(edge, header->kind, body, size);
    case GF_WIRE_DATA: return take_data(edge, body, size);
    case GF_WIRE_END: finish_frame(edge); return GF_REASON_NONE;
    default: return GF_REASON_MALFORMED;
    }
}

static void take_frame_packet(gf_edge *edge, const gf_wire_header *header, const uint8_t *body, size_t size) {
    gf_wire_reason reason;
    lose_up_to(edge, header->sequence - 1u);
    reason = advance_frame(edge, header, body, size);
    if (reason == GF_REASON_NONE) return;
    reply_failed(edge, reason);
    if (reason == GF_REASON_LOST) edge->health.frames_lost++;
    else edge->health.frames_refused++;
    settle(edge, header->sequence);
}

static void take_packet(gf_edge *edge, const gf_edge_port *port, const uint8_t *packet, size_t size) {
    gf_wire_header header;
    if (size < sizeof header + GF_WIRE_CRC_BYTES) {
        edge->health.corrupt_packets++;
        return;
    }
    gf_copy_bytes(&header, packet, sizeof header);
    size -= sizeof header + GF_WIRE_CRC_BYTES;
    edge->reply.sequence = header.sequence;
    edge->reply.part = 0;
    edge->answering = port;
    edge->new_packet = edge->has_host = 1;

    if (!gf_wire_is_request(header.kind, size)) {
        edge->health.skipped_packets++;
    } else if (header.kind == GF_WIRE_HELLO) {
        if (!edge->in_session || header.sequence != edge->session) start_afresh(edge, header.sequence);
        edge->in_session = 1;
        edge->session_on_port = port == &edge->port;
        gf_reply_welcome(edge);
    } else if (!edge->in_session) {
        if (header.kind == GF_WIRE_END || header.kind == GF_WIRE_POLL) reply_failed(edge, GF_REASON_NO_SESSION);
#if GF_HAS_STEERING
        if (header.kind == GF_WIRE_STEER) reply_failed(edge, GF_REASON_NO_SESSION);
    } else if (header.kind == GF_WIRE_RETINA) {
        take_retina(edge, header.sequence, packet + sizeof header, size);
    } else if (header.kind == GF_WIRE_STEER) {
        steer(edge, header.sequence);
#endif
    } else if (header.kind == GF_WIRE_POLL) {
        lose_up_to(edge, header.sequence);
        edge->reply.part = header.part;
        gf_reply(edge, GF_WIRE_HEALTH, &edge->health, sizeof edge->health);
    } else if (header.kind == GF_WIRE_PICTURE || header.kind == GF_WIRE_PIXELS || header.kind == GF_WIRE_LOOK) {
        take_for_classifier(edge, &header, packet + sizeof header, size);
    } else if (is_unsettled(edge, header.sequence)) {
        take_frame_packet(edge, &header, packet + sizeof header, size);
    } else {
        edge->health.skipped_packets++;
    }
}

void gf_edge_receive(gf_edge *edge, const uint8_t *packet, size_t size) {
    gf_edge_receive_on(edge, &edge->port, packet, size);
}

void gf_edge_receive_on(gf_edge *edge, const gf_edge_port *port, const uint8_t *packet, size_t size) {
    size_t checked = size - GF_WIRE_CRC_BYTES;
    int intact = size >= GF_WIRE_CRC_BYTES && gf_crc32(packet, checked) == gf_load32(packet + checked);
    edge->is_plain = 0;
    take_packet(edge, port, packet, intact ? size : 0);
}

void gf_edge_receive_plain(gf_edge *edge, const uint8_t *packet, size_t size) {
    edge->is_plain = 1;
    take_packet(edge, &edge->port, packet, size);
}

int gf_edge_is_stale(const gf_edge *edge) { return edge->health.stale != 0; }

int gf_edge_has_host(const gf_edge *edge) { return edge->has_host; }

void gf_edge_tick(gf_edge *edge, uint32_t now_us) {
    if (edge->new_frame) edge->frame_us = now_us;
    if (edge->new_packet) edge->host_us = now_us;
    edge->new_frame = edge->new_packet = 0;
    if (now_us - edge->host_us > GF_EDGE_HOST_US) edge->has_host = 0;
    if (edge->health.stale || now_us - edge->frame_us <= GF_STALE_US) return;
    edge->health.stale = 1;
    edge->health.input_gaps++;
    if (!edge->in_session || !edge->session_on_port) return; /* on CAN, the reports say so */
    edge->answering = &edge->port;
    edge->reply.sequence = edge->settled;
    edge->reply.part = 0;
    gf_reply(edge, GF_WIRE_STALE, NULL, 0);
}
