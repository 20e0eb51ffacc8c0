/* Clouds for boards without floating point: a host finds the hits and the steps, and the board adds them.
 *
 * A prepared cloud is a row of numbers. Each takes seven bits a byte, lowest first; a top bit says that more follow.
 *  1. How many points were ignored.
 *  2. For the tall hits and then the low: how many, and each one's cell less that of the one before.
 *  3. For each bin of the turn: how many steps, and each one's (ring less that of the one before) * 8 + new level.
 */
#include "gf_cloud.h"
#include "gf_device.h"

typedef struct {
    const uint8_t *bytes;
    uint32_t at, size;
} reader;

#define MALFORMED 0x10000000u /* more than any number */

static uint32_t take(reader *in) {
    uint32_t number = 0;
    for (int shift = 0; shift < 28 && in->at < in->size; shift += 7) {
        GF_PIPELINED(4)
        const uint32_t byte = in->bytes[in->at++];
        number += (byte & 127u) << shift;
        if (byte < 128) return number;
    }
    return MALFORMED;
}

static gf_status take_hits(reader *in, gf_fuser *fuser) {
    uint32_t count = take(in), cell = 0;
    if (count == MALFORMED) return GF_BAD_ARGUMENT;
    for (; count; count--) {
        GF_AT_MOST(GF_MAX_HITS + 1)
        if ((cell += take(in)) >= GF_CELLS) return GF_BAD_ARGUMENT;
        if (fuser->hit_count >= GF_MAX_HITS) return GF_TOO_LARGE;
        fuser->hits[fuser->hit_count++] = (gf_hit)cell;
    }
    return GF_OK;
}

/* Returns whether the bin's steps are valid, and if so sets the ring of its last. Without a sweep it only checks. */
GF_INLINE int take_bin(reader *in, const gf_sensor *sensor, gf_sweep *sweep, int32_t bin, uint32_t *last_ring) {
    uint32_t count = take(in), ring = 0;
    int32_t level = 0;
    if (count > GF_CLOUD_STEPS) return 0;
    for (; count; count--) {
        GF_AT_MOST(GF_CLOUD_STEPS)
        const uint32_t step = take(in);
        const int32_t next = (int32_t)(step & 7u);
        if ((ring += step >> 3) > GF_SIDE || next > gf_min(sensor->layers, GF_LEVELS)) return 0;
        if (sweep && sweep->step_count < GF_STEP_ROOM) gf_add_step(sweep, bin, (int32_t)ring, next - level);
        level = next;
    }
    *last_ring = ring;
    return level == 0;
}

static int take_steps(reader *in, const gf_sensor *sensor, gf_sweep *sweep, int32_t bin) {
    uint32_t last_ring;
    return take_bin(in, sensor, sweep, bin, &last_ring);
}

#if GF_HAS_CUDA
void gf_index_steps(const gf_sensor *sensor, const uint8_t *steps, uint32_t size, uint32_t starts[GF_TURN_BINS]) {
    reader in = {steps, 0, size};
    for (int32_t bin = 0; bin < GF_TURN_BINS; bin++) {
        starts[bin] = in.at;
        take_steps(&in, sensor, NULL, 0);
    }
}
#endif

#if !GF_FOR_HLS
/* A small board has room for a scan's steps only, so it sweeps whenever that runs short. */
GF_INLINE void add_free_space(const gf_reading *reading, gf_sweep *sweep, reader *in, int32_t quadrant,
                              int32_t first_bin, int32_t end_bin) {
    for (int32_t bin = first_bin; bin < end_bin;) {
        gf_clear_steps(sweep);
        for (; bin < end_bin && sweep->step_count <= GF_STEP_ROOM - GF_CLOUD_STEPS; bin++)
            take_steps(in, reading->sensor, sweep, bin);
        gf_sweep_steps(reading, sweep, quadrant);
    }
}
#endif

#if !GF_PORT_ADDS
gf_status gf_add_prepared(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const uint8_t *bytes, uint32_t size) {
    gf_reading reading;
    gf_status status = gf_check_unused(fuser, sensor);
    if (status == GF_OK) status = gf_place(&reading, fuser, sensor, pose);
    if (status != GF_OK) return status;

    reader in = {bytes, 0, size};
    const uint32_t ignored = take(&in);
    if (ignored == MALFORMED) return GF_BAD_ARGUMENT;
    fuser->hit_count = 0;
    if ((status = take_hits(&in, fuser)) != GF_OK) return status;
    const uint32_t tall = fuser->hit_count;
    if ((status = take_hits(&in, fuser)) != GF_OK) return status;
    reader steps = in;
    for (int32_t bin = 0; bin < GF_TURN_BINS; bin++) {
        if (!take_steps(&in, reading.sensor, NULL, 0)) return GF_BAD_ARGUMENT;
    }
    if (in.at != size) return GF_BAD_ARGUMENT;

    gf_device *device = gf_device_of(&fuser->workers);
    if (device) {
        device->add_prepared(device, &reading, tall, ignored, bytes + steps.at, size - steps.at);
        return GF_OK;
    }
    gf_begin_evidence(&reading);
    for (int32_t quadrant = 0; quadrant < 4; quadrant++)
        add_free_space(&reading, reading.fuser->sweeps, &steps, quadrant, 0, GF_BINS);
    gf_add_hits(&reading, 0, tall, reading.sensor->hit);
    gf_add_hits(&reading, tall, fuser->hit_count, reading.sensor->low_hit);
    fuser->ignored += ignored;
    return GF_OK;
}
#endif

#if GF_HAS_CLOUDS && !GF_ON_GPU

enum { LOW = 1, TALL = 2 };

static uint8_t *put(uint8_t *out, uint32_t number) {
    for (; number >= 128; number >>= 7) *out++ = (uint8_t)(number | 128u);
    *out++ = (uint8_t)number;
    return out;
}

static uint8_t *put_hits(uint8_t *out, const gf_cell *marks, gf_cell kind) {
    uint32_t count = 0;
    for (uint32_t cell = 0; cell < GF_CELLS; cell++) count += marks[cell] == kind;
    out = put(out, count);
    for (uint32_t cell = 0, before = 0; cell < GF_CELLS; cell++) {
        if (marks[cell] == kind) out = put(out, cell - before), before = cell;
    }
    return out;
}

static uint8_t *put_steps(uint8_t *out, gf_sweep *sweep) {
    for (uint16_t ring = 0; ring <= GF_SIDE; ring++) { /* each step's link becomes its ring */
        for (uint32_t step = sweep->first_step[ring], next; step; step = next) {
            next = sweep->steps[step].next;
            sweep->steps[step].next = ring;
        }
    }
    for (int32_t bin = 0, step = 1; bin < GF_BINS; bin++) {
        int32_t end = step, ring = 0, level = 0;
        while (end <= sweep->step_count && sweep->steps[end].bin_and_change >> 4 == bin) end++;
        out = put(out, (uint32_t)(end - step));
        for (; step < end; ring = sweep->steps[step++].next) {
            level += (sweep->steps[step].bin_and_change & 15) - 8;
            out = put(out, (uint32_t)((sweep->steps[step].next - ring) * 8 + level));
        }
    }
    return out;
}

gf_status gf_prepare_cloud(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const float *points, uint32_t count,
                           uint32_t stride, uint8_t *bytes, uint32_t *size) {
    gf_reading reading;
    gf_cell *marks = fuser->grid;
    if (!marks) return GF_NO_FRAME;
    if (fuser->added) return GF_BAD_ARGUMENT;
    const gf_status status = gf_read_cloud(&reading, fuser, sensor, pose, points, count, stride);
    if (status != GF_OK) return status;
    if (gf_device_of(&fuser->workers)) gf_fill_memory(marks, 0, GF_CELLS * sizeof *marks); /* it cleared its own */
    for (uint32_t i = 0; i < fuser->hit_count; i++) {
        gf_cell *mark = &marks[fuser->hits[i] & ~GF_LOW_HIT];
        *mark = (gf_cell)gf_max(*mark, fuser->hits[i] & GF_LOW_HIT ? LOW : TALL);
    }
    uint8_t *out = put_hits(put_hits(put(bytes, fuser->ignored), marks, TALL), marks, LOW);
    for (int32_t quadrant = 0; quadrant < 4; quadrant++) {
        gf_clear_steps(&fuser->sweeps[0]);
        gf_cloud_steps(&reading, 0, quadrant, 0, GF_BINS);
        out = put_steps(out, &fuser->sweeps[0]);
    }
    for (uint32_t i = 0; i < fuser->hit_count; i++) marks[fuser->hits[i] & ~GF_LOW_HIT] = 0;
    fuser->ignored = 0;
    *size = (uint32_t)(out - bytes);
    return GF_OK;
}

#endif
