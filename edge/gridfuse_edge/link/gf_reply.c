#include "gf_reply.h"

#include "gf_bytes.h"

#if GF_STEERS_BY_GRID
#define OF_GRID (GF_RESULT_GRID | GF_RESULT_STEERING)
#else
#define OF_GRID GF_RESULT_GRID
#endif
#if GF_HAS_TRACKER
#define OFFERED                                                                                                        \
    (OF_GRID | GF_RESULT_OBJECTS | GF_RESULT_DYNAMIC_CELLS | GF_RESULT_STATIC_MASS | GF_RESULT_EMPTY_MASS |            \
     GF_RESULT_RISK)
#else
#define OFFERED OF_GRID
#endif

static uint32_t offered(const gf_edge *edge) {
#if GF_HAS_CLASSES
    if (edge->classifier) return OFFERED | GF_RESULT_CLASSES;
#endif
    (void)edge;
    return OFFERED;
}

static uint8_t *tail_after(gf_edge *edge, size_t body_size) {
    return edge->outgoing + sizeof(gf_wire_header) + body_size;
}

/* The tail is already in place. */
static void send(gf_edge *edge, uint16_t kind, const void *body, size_t body_size, size_t tail_size) {
    size_t size = sizeof(gf_wire_header) + body_size + tail_size;
    edge->reply.kind = kind;
    gf_copy_bytes(edge->outgoing, &edge->reply, sizeof edge->reply);
    gf_copy_bytes(tail_after(edge, 0), body, body_size);
    gf_store32(edge->outgoing + size, edge->is_plain ? 0 : gf_crc32(edge->outgoing, size));
    edge->answering->send(edge->answering->context, edge->outgoing, size + GF_WIRE_CRC_BYTES);
    edge->reply.part++;
}

void gf_reply(gf_edge *edge, uint16_t kind, const void *body, size_t size) { send(edge, kind, body, size, 0); }

/* Four texts always fit a chunk: a longer one is cut. */
static size_t put_text(uint8_t *out, const char *text) {
    size_t size = 0;
    for (; text[size] && size < GF_WIRE_CHUNK_BYTES / 4 - 1; size++) out[size] = (uint8_t)text[size];
    out[size] = 0;
    return size + 1;
}

void gf_reply_welcome(gf_edge *edge) {
    gf_wire_welcome welcome;
    uint8_t *tail = tail_after(edge, sizeof welcome);
    size_t size = put_text(tail, GF_BOARD);
    size += put_text(tail + size, gf_fuser_path(&edge->fuser));
    size += put_text(tail + size, GF_GENERATOR_VERSION);
#if GF_HAS_CLASSES
    if (edge->classifier) size += put_text(tail + size, edge->classifier->provider);
#endif
    welcome.protocol = GF_WIRE_VERSION;
    welcome.chunk_bytes = GF_WIRE_CHUNK_BYTES;
    welcome.rig_hash = GF_RIG_HASH;
    welcome.width = GF_WIDTH;
    welcome.height = GF_HEIGHT;
    welcome.cell_bytes = GF_CELL_BYTES;
    welcome.threads = (uint16_t)(edge->port.workers ? gf_fewer(edge->port.workers->threads, GF_MAX_THREADS) : 1);
    welcome.max_beams = GF_MAX_BEAMS;
    welcome.max_points = GF_HAS_CLOUDS ? GF_MAX_POINTS : 0;
    welcome.offered = offered(edge);
    welcome.window = edge->answering->window;
    welcome.buffer_bytes = edge->answering->buffer_bytes;
    welcome.stale_us = GF_STALE_US;
    send(edge, GF_WIRE_WELCOME, &welcome, sizeof welcome, size);
}

static void send_piece(gf_edge *edge, uint16_t which, uint16_t runs, size_t size) {
    gf_wire_result result;
    result.which = which;
    result.runs = runs;
    send(edge, GF_WIRE_RESULT, &result, sizeof result, size);
}

/* Points at a plane's bytes from `first` on, and lowers *size to how many of them can be read there. */
static const uint8_t *plane_bytes(gf_edge *edge, uint16_t which, size_t first, size_t *size) {
#if GF_HAS_TRACKER
    if (which != GF_RESULT_GRID) {
        *size = gf_fewer(*size, sizeof edge->slice);
        if (which == GF_RESULT_STATIC_MASS)
            gf_static_mass(&edge->tracker, (uint32_t)first, (uint32_t)*size, edge->slice);
        else gf_empty_mass(&edge->tracker, (uint32_t)first, (uint32_t)*size, edge->slice);
        return edge->slice;
    }
#endif
    (void)which, (void)size;
    return (const uint8_t *)edge->grid + first;
}

/* These two fill one packet's tail from byte `first` of a plane, and return where they got to. */
static size_t fill_with_runs(gf_edge *edge, uint16_t which, size_t first, size_t end, size_t width, size_t *used) {
    uint8_t *tail = tail_after(edge, sizeof(gf_wire_result));
    while (first < end && *used + 1 + width <= GF_WIRE_CHUNK_BYTES) {
        size_t size = end - first;
        const uint8_t *values = plane_bytes(edge, which, first, &size);
        first += gf_encode_runs(values, size, width, tail, used, GF_WIRE_CHUNK_BYTES);
    }
    return first;
}

static size_t fill_plainly(gf_edge *edge, uint16_t which, size_t first, size_t end) {
    uint8_t *tail = tail_after(edge, sizeof(gf_wire_result));
    end = gf_fewer(end, first + GF_WIRE_CHUNK_BYTES);
    while (first < end) {
        size_t size = end - first;
        const uint8_t *values = plane_bytes(edge, which, first, &size);
        gf_copy_bytes(tail, values, size);
        tail += size;
        first += size;
    }
    return first;
}

static void send_plane(gf_edge *edge, uint16_t which, size_t width) {
    size_t first = 0, end = (size_t)GF_CELLS * width;
    while ((edge->begun.wanted & which) && first < end) {
        size_t used = 0, next = edge->is_plain ? first : fill_with_runs(edge, which, first, end, width, &used);
        uint16_t runs = used < next - first;
        if (!runs) { /* so that a plane never grows */
            next = fill_plainly(edge, which, first, end);
            used = next - first;
        }
        send_piece(edge, which, runs, used);
        first = next;
    }
}

#if GF_HAS_TRACKER || GF_STEERS_BY_GRID
static void send_records(gf_edge *edge, uint16_t which, const void *records, size_t size) {
    size_t first;
    for (first = 0; (edge->begun.wanted & which) && first < size; first += GF_WIRE_CHUNK_BYTES) {
        size_t piece = gf_fewer(size - first, GF_WIRE_CHUNK_BYTES);
        gf_copy_bytes(tail_after(edge, sizeof(gf_wire_result)), (const uint8_t *)records + first, piece);
        send_piece(edge, which, 0, piece);
    }
}
#endif

#if GF_HAS_TRACKER
static void send_tracking(gf_edge *edge) {
    const gf_object *objects;
    const gf_dynamic_cell *cells;
    size_t count = gf_objects(&edge->tracker, &objects);
    send_records(edge, GF_RESULT_RISK, gf_collision_risk(&edge->tracker), sizeof(gf_risk));
    send_records(edge, GF_RESULT_OBJECTS, objects, count * sizeof *objects);
    count = gf_dynamic_cells(&edge->tracker, &cells);
    send_records(edge, GF_RESULT_DYNAMIC_CELLS, cells, count * sizeof *cells);
    send_plane(edge, GF_RESULT_STATIC_MASS, 1);
    send_plane(edge, GF_RESULT_EMPTY_MASS, 1);
#if GF_HAS_CLASSES
    if (edge->classifier) {
        const gf_class *classes;
        count = edge->classifier->classes(edge->classifier->context, edge, &classes);
        send_records(edge, GF_RESULT_CLASSES, classes, count * sizeof *classes);
    }
#endif
}
#endif

void gf_reply_results(gf_edge *edge) {
    gf_wire_done done;
#if GF_STEERS_BY_GRID
    send_records(edge, GF_RESULT_STEERING, &edge->steering, sizeof edge->steering);
#endif
    send_plane(edge, GF_RESULT_GRID, GF_CELL_BYTES);
#if GF_HAS_TRACKER
    send_tracking(edge);
#endif
    done.given = edge->begun.wanted & offered(edge);
    done.ignored = gf_ignored(&edge->fuser);
    gf_reply(edge, GF_WIRE_DONE, &done, sizeof done);
}
