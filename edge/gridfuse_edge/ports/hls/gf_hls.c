/* The kernel's loops. Each beam, bin and cell goes to the core's own function, so this is one unit with its files. */
#include "gf_hls.h"

#include "gf_rings.h"

/* clang-format off */
#include "gf_tables.c"
#include "gf_fuser.c"
#include "gf_prepared.c"
#include "gf_scan.c"
#include "gf_scan_bins.c"
/* clang-format on */

/* A loop with a constant bound, which ends early at `count`. */
#define GF_UP_TO(index, count, bound) for (uint32_t index = 0; index < (bound) && index < (count); index++)

static void read_beams(reader *in, uint16_t beams[GF_MAX_BEAMS]) {
    const uint32_t count = in->size / 2;
    GF_UP_TO(beam, count, GF_MAX_BEAMS) {
        GF_PIPELINED(GF_MAX_BEAMS)
        const uint32_t low = in->bytes[in->at++];
        beams[beam] = (uint16_t)(low | (uint32_t)in->bytes[in->at++] << 8);
    }
}

static void mark_layers(const gf_reading *reading, const gf_scan *scan, const uint16_t *beams, uint32_t layer) {
    const scan_job job = scan_job_of(reading, scan, beams, layer);
    gf_scan_bins *bins = &reading->fuser->scan;
    for (int32_t bin = 0; bin < GF_TURN_BINS; bin++) {
        GF_HLS(PIPELINE)
        for (int word = 0; word < GF_MARK_WORDS; word++) bins->marks[bin].words[word] = UINT32_MAX;
    }
    GF_UP_TO(index, job.columns, GF_MAX_BEAMS) {
        GF_AT_MOST(GF_MAX_BEAMS)
        add_column(&job, gap_of(scan), index);
    }
    if (scan->layers <= GF_SCAN_LEVELS) return;
    for (int32_t bin = 0; bin < GF_TURN_BINS; bin++) {
        GF_HLS(PIPELINE)
        gf_keep_farthest_ends(bins, !layer, bin, bin + 1);
    }
}

static gf_status read_scan(const gf_reading *reading, const gf_scan *scan, reader *in) {
    uint16_t beams[GF_MAX_BEAMS];
    if (is_too_large(reading->sensor, scan->layers, scan->beams)) return GF_TOO_LARGE;
    if (in->size != 2 * scan->layers * scan->beams) return GF_BAD_ARGUMENT;
    read_beams(in, beams);
    for (uint32_t layer = 0; layer < GF_MAX_LAYERS; layer += GF_SCAN_LEVELS) {
        if (!layer || layer < scan->layers) mark_layers(reading, scan, beams, layer);
    }
    for (int32_t bin = 0; bin < GF_TURN_BINS; bin++) {
        GF_HLS(PIPELINE)
        gf_scan_steps(reading, (uint32_t)bin, bin / GF_BINS, bin % GF_BINS, bin % GF_BINS + 1);
    }
    return GF_OK;
}

static gf_status read_prepared(const gf_reading *reading, reader *in, uint32_t *tall) {
    gf_fuser *fuser = reading->fuser;
    const uint32_t ignored = take(in);
    gf_status status = ignored == MALFORMED ? GF_BAD_ARGUMENT : take_hits(in, fuser);
    *tall = fuser->hit_count;
    if (status == GF_OK) status = take_hits(in, fuser);
    if (status != GF_OK) return status;
    for (int32_t bin = 0; bin < GF_TURN_BINS; bin++) {
        fuser->sweeps[bin].step_count = 0;
        if (!take_steps(in, reading->sensor, &fuser->sweeps[bin], bin % GF_BINS)) return GF_BAD_ARGUMENT;
    }
    fuser->ignored += ignored;
    return in->at == in->size ? GF_OK : GF_BAD_ARGUMENT;
}

/* No two turns of the inner loop share a cell. */
static void sweep_quadrant(const gf_reading *reading, int32_t quadrant, gf_cell grid[GF_CELLS]) {
    const quadrant_view view = view_of(reading, NULL, quadrant);
    GF_UP_TO(ring, (uint32_t)view.rings, GF_SIDE) {
        GF_AT_MOST(GF_SIDE)
        const ring_span span = span_within(&view, (int32_t)ring, 0, GF_BINS);
        const int32_t line = (view.along >> 8) + view.outward * (int32_t)ring;
        GF_UP_TO(k, (uint32_t)gf_max(span.end - span.first, 0), GF_SIDE) {
            GF_PIPELINED(GF_SIDE)
            GF_HLS(DEPENDENCE variable = grid inter false)
            const int32_t across = span.first + (int32_t)k;
            const int32_t cell = quadrant & 1 ? line * GF_WIDTH + across : across * GF_WIDTH + line;
            const uint32_t bin = (uint32_t)quadrant * GF_BINS + ((span.position + k * span.stride) >> GF_BIN_SHIFT);
            grid[cell] = (gf_cell)(grid[cell] + view.free * gf_level_at(&reading->fuser->sweeps[bin], (int32_t)ring));
        }
    }
}

static void add_evidence(const gf_reading *reading, uint32_t tall, gf_cell grid[GF_CELLS]) {
    GF_UP_TO(hit, reading->fuser->hit_count, GF_MAX_HITS) {
        GF_PIPELINED(GF_MAX_HITS)
        keep_under_hits(reading->fuser, hit, hit + 1);
    }
    gf_count_sensor(reading);
    for (int32_t quadrant = 0; quadrant < 4; quadrant++) sweep_quadrant(reading, quadrant, grid);
    GF_UP_TO(hit, reading->fuser->hit_count, GF_MAX_HITS) {
        GF_PIPELINED(GF_MAX_HITS)
        gf_add_hits(reading, hit, hit + 1, hit < tall ? reading->sensor->hit : reading->sensor->low_hit);
    }
}

typedef struct {
    uint64_t added;
    uint32_t ignored;
} tally;

static gf_status add_reading(const gf_hls_command *command, reader *in, tally *frame, gf_cell grid[GF_CELLS]) {
    gf_fuser fuser;
    gf_reading reading;
    uint32_t tall = GF_MAX_HITS;
    fuser.grid = grid;
    fuser.added = frame->added;
    fuser.ignored = frame->ignored;
    fuser.hit_count = 0;
    fuser.blank = 0;
    gf_status status = gf_check_unused(&fuser, command->sensor);
    if (status == GF_OK) status = gf_place(&reading, &fuser, command->sensor, &command->pose);
    if (status != GF_OK) return status;
    if (command->operation == GF_HLS_SCAN) status = read_scan(&reading, &command->scan, in);
    else status = read_prepared(&reading, in, &tall);
    if (status != GF_OK) return status;
    add_evidence(&reading, tall, grid);
    frame->added = fuser.added;
    frame->ignored = fuser.ignored;
    return GF_OK;
}

int32_t gf_hls_fuse(gf_hls_command command, const uint8_t input[GF_MAX_PREPARED], gf_cell cells[GF_CELLS],
                    uint32_t *ignored) {
    GF_HLS(INTERFACE axis port = input)
    GF_HLS(INTERFACE axis port = cells)
    GF_HLS(INTERFACE s_axilite port = command)
    GF_HLS(INTERFACE s_axilite port = ignored)
    GF_HLS(INTERFACE s_axilite port = return)
    GF_HLS(INLINE recursive)
    static gf_cell grid[GF_CELLS];
    static tally frame;
    reader in = {input, 0, gf_umin(command.input_bytes, GF_MAX_PREPARED)};
    gf_status status = GF_OK;
    if (command.input_bytes > GF_MAX_PREPARED) {
        status = GF_TOO_LARGE;
    } else if (command.operation == GF_HLS_BEGIN) {
        frame.added = frame.ignored = 0;
        for (uint32_t cell = 0; cell < GF_CELLS; cell++) {
            GF_HLS(PIPELINE)
            grid[cell] = 0;
        }
    } else if (command.operation == GF_HLS_FINISH) {
        for (uint32_t cell = 0; cell < GF_CELLS; cell++) {
            GF_HLS(PIPELINE)
            cells[cell] = grid[cell];
        }
    } else {
        status = command.operation < GF_HLS_FINISH ? add_reading(&command, &in, &frame, grid) : GF_BAD_ARGUMENT;
    }
    GF_UP_TO(unread, in.size - in.at, GF_MAX_PREPARED) {
        GF_PIPELINED(GF_MAX_PREPARED)
        volatile uint8_t dropped = input[in.at + unread];
        (void)dropped;
    }
    *ignored = frame.ignored;
    return (int32_t)status;
}
