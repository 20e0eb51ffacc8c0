/* Frames, the placing of sensors, and the sum of their evidence. */
#include "gf_device.h"
#include "gf_simd.h"

const char *gf_vector_path(void) { return GF_VECTOR_PATH; }

const char *gf_fuser_path(const gf_fuser *fuser) { return gf_device_of(&fuser->workers) ? "cuda" : GF_VECTOR_PATH; }

void gf_fuser_init(gf_fuser *fuser, const gf_workers *workers) {
    fuser->workers = gf_usable_workers(workers);
    const gf_frame standing = {0};
    fuser->frame = standing;
    fuser->grid = NULL;
    fuser->added = 0;
    fuser->ignored = 0;
}

#if !GF_FOR_HLS
static void clear_rows(void *argument, uint32_t worker) {
    const gf_fuser *fuser = argument;
    const uint32_t first = gf_share(GF_CELLS, worker, fuser->workers.threads);
    const uint32_t end = gf_share(GF_CELLS, worker + 1, fuser->workers.threads);
    gf_fill_memory(fuser->grid + first, 0, (end - first) * sizeof(gf_cell));
}

void gf_begin_frame(gf_fuser *fuser, const gf_frame *frame, gf_cell *grid) {
    fuser->frame = *frame;
    fuser->grid = grid;
    fuser->added = 0;
    fuser->ignored = 0;
    gf_device *device = gf_device_of(&fuser->workers);
    if (device) device->begin_frame(device, fuser);
    else if (grid) gf_run(&fuser->workers, clear_rows, fuser, fuser->workers.threads);
}

void gf_finish_frame(gf_fuser *fuser) {
    gf_device *device = gf_device_of(&fuser->workers);
    if (device && fuser->grid) device->finish_frame(device, fuser);
}
#endif

uint32_t gf_ignored(const gf_fuser *fuser) { return fuser->ignored; }

gf_pose gf_level_pose(const gf_frame *frame) {
    const int16_t cosine = (int16_t)(gf_cos(frame->heading) / 2), sine = (int16_t)(gf_sin(frame->heading) / 2);
    const gf_pose pose = {frame->x, frame->y, {cosine, (int16_t)-sine, 0, sine, cosine, 0}};
    return pose;
}

gf_status gf_check_unused(const gf_fuser *fuser, uint32_t sensor) {
    if (!fuser->grid) return GF_NO_FRAME;
    if (sensor >= GF_SENSORS) return GF_UNKNOWN_SENSOR;
    return fuser->added >> sensor & 1u ? GF_REPEATED_SENSOR : GF_OK;
}

gf_status gf_place(gf_reading *reading, gf_fuser *fuser, uint32_t sensor, const gf_pose *pose) {
    if (sensor >= GF_SENSORS) return GF_UNKNOWN_SENSOR;
    reading->fuser = fuser;
    reading->sensor = &gf_sensors[sensor];
    for (int axis = 0; axis < 2; axis++) {
        const int16_t *row = &pose->rotation[3 * axis];
        int64_t position = 0;
        for (int k = 0; k < 3; k++) {
            int32_t sum = 0;
            for (int j = 0; j < 3; j++) sum += row[j] * reading->sensor->rotation[j][k];
            const int32_t entry = (sum + (sum < 0 ? -8192 : 8192)) / 16384;
            if (entry < -16384 - 64 || entry > 16384 + 64) return GF_BAD_POSE;
            reading->rotation[axis][k] = entry;
            position += (int64_t)row[k] * reading->sensor->position[k];
        }
        position = ((position + 8192) >> 14) + (axis ? pose->y : pose->x);
        if (position < 0 || position >= (axis ? GF_HEIGHT * 256 : GF_WIDTH * 256)) return GF_BAD_POSE;
        reading->position[axis] = (int32_t)position;
    }
    return GF_OK;
}

/* A hit cell gets the hit index in place of this sensor's free index, however many beams end in it. Its earlier value
 * is kept across the sweep, which needs no second grid. */
GF_INLINE void keep_under_hits(gf_fuser *fuser, uint32_t first, uint32_t end) {
#if GF_SENSORS > 1
    const gf_cell *grid = fuser->grid;
    for (uint32_t i = first; i < end; i++) fuser->under_hit[i] = grid[fuser->hits[i] & ~GF_LOW_HIT];
#endif
    (void)fuser, (void)first, (void)end;
}

void gf_begin_evidence(const gf_reading *reading) {
    keep_under_hits(reading->fuser, 0, reading->fuser->hit_count);
    gf_count_sensor(reading);
}

void gf_add_hits(const gf_reading *reading, uint32_t first, uint32_t end, int32_t index) {
    const gf_fuser *fuser = reading->fuser;
    gf_cell *grid = fuser->grid;
    const int32_t low_hit = reading->sensor->low_hit;
    for (uint32_t i = first; i < end; i++) {
        gf_cell *cell = &grid[fuser->hits[i] & ~GF_LOW_HIT];
        int32_t value = fuser->hits[i] & GF_LOW_HIT ? low_hit : index;
#if GF_SENSORS > 1
        value += fuser->under_hit[i];
#endif
        *cell = (gf_cell)gf_max(*cell, value);
    }
}

#if !GF_PORT_ADDS
typedef struct {
    const gf_reading *reading;
    gf_step_source source;
} sweep_job;

/* Each worker takes an equal arc, so no two touch the same cell. The arcs start at -x, to match the rows cleared. */
static void sweep_arc(void *argument, uint32_t worker) {
    const sweep_job *job = argument;
    gf_sweep *sweep = &job->reading->fuser->sweeps[worker];
    const uint32_t workers = job->reading->fuser->workers.threads;
    const int32_t start = workers > 1 ? 5 * GF_BINS / 2 : 0;
    const int32_t end = start + (int32_t)gf_share(GF_TURN_BINS, worker + 1, workers);
    for (int32_t bin = start + (int32_t)gf_share(GF_TURN_BINS, worker, workers); bin < end;) {
        const int32_t first = bin % GF_BINS, past = gf_min(GF_BINS, first + (end - bin));
        gf_clear_steps(sweep);
        job->source(job->reading, worker, bin / GF_BINS % 4, first, past);
        gf_sweep_steps(job->reading, sweep, bin / GF_BINS % 4);
        bin += past - first;
    }
}

void gf_add_evidence(const gf_reading *reading, gf_step_source source) {
    const gf_fuser *fuser = reading->fuser;
    sweep_job job = {reading, source};
    gf_begin_evidence(reading);
    gf_run(&fuser->workers, sweep_arc, &job, fuser->workers.threads);
    gf_add_hits(reading, 0, fuser->hit_count, reading->sensor->hit);
}
#endif
