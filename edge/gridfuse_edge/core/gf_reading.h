/* What the front ends for scans and clouds share.
 *
 * Four world-aligned quadrants surround a sensor, anticlockwise from +x. A place at u along a quadrant's axis and
 * v across it belongs there when -u <= v < u. Its ring counts cells along the axis from the sensor's cell, and its
 * bin divides v / u evenly into GF_BINS. A front end turns a reading into hit cells and, for each bin, the rings
 * at which the number of free stretches changes. The sweep then touches each cell once.
 */
#ifndef GF_READING_H
#define GF_READING_H

#include "gf_lanes.h"

#define GF_NO_RING 0xFFFFu
#define GF_LOW_HIT (GF_HAS_CLOUDS ? 0x80000000u : 0u) /* marks a gf_hit just above the ground */

/* A sensor of the rig. Lengths are in 1/256 cell, in the vehicle's frame. */
typedef struct {
    int32_t position[3];
    int16_t rotation[3][3]; /* sensor to vehicle, times 16384 */
    gf_cell hit, low_hit, free;
    uint16_t layers;
    uint16_t min_range, max_range; /* in a beam's units */
    int32_t blind_radius;
    uint32_t view_start, view_span; /* in 2^-32 turn */
    int32_t mask_count, masks[GF_MAX_MASKS + 1][4];
#if GF_HAS_CLOUDS
    int32_t beam_gap;      /* between neighbours in a layer, in 1/256 bin on a quadrant's axis */
    uint32_t sparse_below; /* so few points may be further apart than that */
    float min_range_squared_m2, max_range_squared_m2, height_m;
    float floor_m;                          /* a return that is less high above the ground is the ground */
    float seconds_per_turn, middle_delay_s; /* below 0 for clockwise; from its time to the middle of its sweep */
#endif
} gf_sensor;

extern const gf_sensor gf_sensors[GF_SENSORS];

/* A sensor, placed in the grid. */
typedef struct {
    gf_fuser *fuser;
    const gf_sensor *sensor;
    int32_t position[2];
    int32_t rotation[2][3]; /* sensor to grid, times 16384 */
    int32_t beam_gap;       /* of a cloud */
} gf_reading;

/* Calls gf_add_step for the bins from first_bin up to end_bin of one quadrant. */
typedef void (*gf_step_source)(const gf_reading *reading, uint32_t worker, int32_t quadrant, int32_t first_bin,
                               int32_t end_bin);

gf_status gf_place(gf_reading *reading, gf_fuser *fuser, uint32_t sensor, const gf_pose *pose);
gf_status gf_check_unused(const gf_fuser *fuser, uint32_t sensor);

/* Adds the fuser's hits, and the free space that `source` describes, to the grid. */
void gf_add_evidence(const gf_reading *reading, gf_step_source source);

/* The same in parts: begin, then clear, add and sweep steps for any bins of a quadrant, and last add the hits. */
void gf_begin_evidence(const gf_reading *reading);
void gf_clear_steps(gf_sweep *sweep);
void gf_sweep_steps(const gf_reading *reading, gf_sweep *sweep, int32_t quadrant);
void gf_add_hits(const gf_reading *reading, uint32_t first, uint32_t end, int32_t index);

GF_INLINE void gf_count_sensor(const gf_reading *reading) {
    reading->fuser->blank = !reading->fuser->added;
    reading->fuser->added |= (uint64_t)1 << (reading->sensor - gf_sensors);
}

/* Writes where each bin's steps start in the last part of a prepared cloud, which has been checked. */
void gf_index_steps(const gf_sensor *sensor, const uint8_t *steps, uint32_t size, uint32_t starts[GF_TURN_BINS]);

/* From `ring` on, `change` more stretches cover `bin`. Steps are numbered from 1, and their bins must come in order. */
GF_INLINE void gf_put_step(gf_sweep *sweep, int32_t step, int32_t bin, int32_t ring, int32_t change) {
#if GF_STEPS_BY_BIN
    (void)bin;
    sweep->steps[step].ring = (int16_t)ring;
    sweep->steps[step].change = (int16_t)change;
#else
    sweep->steps[step].next = sweep->first_step[ring];
    sweep->steps[step].bin_and_change = (uint16_t)(bin * 16 + 8 + change);
    sweep->first_step[ring] = (uint16_t)step;
#endif
}

GF_INLINE void gf_add_step(gf_sweep *sweep, int32_t bin, int32_t ring, int32_t change) {
    gf_put_step(sweep, ++sweep->step_count, bin, gf_min(ring, GF_SIDE), change);
}

/* How many stretches cover a bin at a ring. */
GF_INLINE int32_t gf_level_at(const gf_bin_steps *bin, int32_t ring) {
    int32_t level = 0;
    for (int32_t k = 1; k <= (GF_FOR_HLS ? GF_MAX_STEPS : bin->step_count); k++)
        level += k <= bin->step_count && bin->steps[k].ring <= ring ? bin->steps[k].change : 0;
    return level;
}

/* The first ring of a bin outside the sensor's minimum range; 1 - 0.29 t^2 stands for the cosine of atan t. */
GF_INLINE int32_t gf_first_ring(const gf_sensor *sensor, int32_t bin) {
    const int32_t tangent = (2 * bin + 1 - GF_BINS) * 256 / GF_BINS;
    return (gf_scale(sensor->blind_radius, 65536 - tangent * tangent * 74 / 256, 16) + 255) >> 8;
}

#endif
