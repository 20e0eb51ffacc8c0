/* A known-answer test: a box circles every sensor in a round room, for a few frames, as scans and as clouds.
 * The second cloud stands on a slope. */
#include "gf_answer.h"
#include "gf_reading.h"
#include "gf_risk.h"

#define FRAMES 12
#define BEAMS (GF_MAX_BEAMS < 256 ? GF_MAX_BEAMS : 256)
#define ROOM (GF_WIDTH < GF_HEIGHT ? GF_WIDTH * 100 : GF_HEIGHT * 100) /* radius, in 1/256 cell */

static uint32_t mix(uint32_t digest, uint32_t value) { return (digest ^ value) * 16777619u; }

static int32_t range_of(const gf_sensor *sensor, uint32_t frame, uint32_t beam) {
    const int32_t wall = gf_min(ROOM, sensor->max_range * GF_RANGE_UNIT * 7 / 8);
    return beam - 40 - frame < 6 ? wall / 2 : wall + (int32_t)(beam * 37 % 64);
}

static gf_status add_scan(gf_fuser *fuser, uint32_t number, const gf_pose *pose, uint32_t frame) {
    const gf_sensor *sensor = &gf_sensors[number];
    const gf_scan scan = {(uint64_t)sensor->view_start << 32, (int64_t)(sensor->view_span / BEAMS / 2) << 32, 1, BEAMS};
    uint16_t beams[BEAMS];
    for (uint32_t i = 0; i < BEAMS; i++) {
        const uint32_t kind = i % 97 == 96 ? GF_BEAM_NOTHING : i % 83 > 78 ? GF_BEAM_PASSES : GF_BEAM_HIT;
        beams[i] = (uint16_t)(kind | (uint32_t)(range_of(sensor, frame, i) / GF_RANGE_UNIT));
    }
    return gf_add_scan(fuser, number, pose, &scan, beams);
}

#if GF_HAS_CLOUDS
static uint32_t angle_of(const gf_sensor *sensor, uint32_t beam) {
    return sensor->view_start + sensor->view_span / BEAMS * beam;
}

/* Each coordinate is an integer times a constant, which no compiler can round differently. */
static gf_status add_cloud(gf_fuser *fuser, uint32_t number, const gf_pose *pose, uint32_t frame) {
    const gf_sensor *sensor = &gf_sensors[number];
    float points[3 * BEAMS][3];
    for (uint32_t i = 0; i < 3 * BEAMS; i++) {
        const int32_t layer = (int32_t)(i % 3), range = range_of(sensor, frame, i / 3) >> (layer == 0);
        const int32_t x = gf_scale(gf_cos(angle_of(sensor, i / 3)), range, 15);
        points[i][0] = (float)x * (GF_RESOLUTION_M / 256);
        points[i][1] = (float)gf_scale(gf_sin(angle_of(sensor, i / 3)), range, 15) * (GF_RESOLUTION_M / 256);
        points[i][2] = (float)(sensor->position[2] * (layer - 2) / 2 + (frame ? x / 10 : 0)) * (GF_RESOLUTION_M / 256);
    }
    return gf_add_cloud(fuser, number, pose, &points[0][0], 3 * BEAMS, 3);
}
#endif

uint32_t gf_self_test_digest(gf_fuser *fuser, void *tracker, gf_cell *grid) {
    uint32_t digest = 2166136261u;
    for (uint32_t step = 0; step <= 256; step++) digest = mix(digest, gf_quarter_sine[step]);
    for (uint32_t number = 0; number < FRAMES; number++) {
        const gf_frame frame = {
            .time_us = number * 100000, .x = GF_WIDTH * 128 + 77, .y = GF_HEIGHT * 128 - 31, .heading = 0x12345678u};
        const gf_pose pose = gf_level_pose(&frame);
        gf_begin_frame(fuser, &frame, grid);
        for (uint32_t sensor = 0; sensor < GF_SENSORS; sensor++) {
#if GF_HAS_CLOUDS
            if (number < 2) {
                digest = mix(digest, (uint32_t)add_cloud(fuser, sensor, &pose, number));
                continue;
            }
#endif
            digest = mix(digest, (uint32_t)add_scan(fuser, sensor, &pose, number));
        }
        gf_finish_frame(fuser);
        for (uint32_t cell = 0; cell < GF_CELLS; cell++) digest = mix(digest, (uint32_t)grid[cell]);
#if GF_HAS_TRACKER
        const gf_object *objects;
        const gf_dynamic_cell *cells;
        gf_track(tracker, &frame, grid);
        for (uint32_t i = gf_objects(tracker, &objects); i--;) {
            digest = mix(mix(digest, (uint32_t)objects[i].x_mm), (uint32_t)objects[i].vy_mm_s);
        }
        for (uint32_t i = gf_dynamic_cells(tracker, &cells); i--;) {
            digest = mix(mix(mix(digest, cells[i].cell), cells[i].mass), (uint32_t)cells[i].vx_cm_s);
        }
        const gf_risk *risk = gf_collision_risk(tracker);
        digest =
            mix(mix(mix(digest, risk->collision_in_ms), risk->seen_for_ms), risk->probability[GF_RISK_STEP_COUNT - 1]);
#else
        (void)tracker;
#endif
    }
    return digest;
}

int gf_self_test(gf_fuser *fuser, void *tracker, gf_cell *grid) {
#if GF_HAS_STEERING
    return (gf_self_test_digest(fuser, tracker, grid) ^ gf_steering_digest()) == GF_ANSWER;
#else
    return gf_self_test_digest(fuser, tracker, grid) == GF_ANSWER;
#endif
}
