/* LIDAR fusion and tracking for one rig. This header is the manual; gf_config.h holds the rig's constants.
 *
 *     static gf_fuser fuser;
 *     static gf_tracker tracker;
 *     static gf_cell grid[GF_CELLS];
 *
 *     gf_fuser_init(&fuser, NULL);
 *     gf_tracker_init(&tracker, NULL);
 *     for (;;) {
 *         gf_frame frame = {...};                          the time, and where the grid and the vehicle are
 *         gf_pose pose = gf_level_pose(&frame);
 *         gf_begin_frame(&fuser, &frame, grid);
 *         gf_add_scan(&fuser, 0, &pose, &scan, beams);     once for each sensor that has a reading
 *         gf_track(&tracker, &frame, grid);                finishes the frame; leave it out to fuse only
 *         count = gf_objects(&tracker, &objects);
 *     }
 *
 * These hold for any input:
 *  1. You own all memory. There is no heap, recursion or mutable global, and no floating point outside
 *     the calls that take points.
 *  2. No sum overflows a cell: the generator chose gf_cell for the worst case, and a sensor counts once a frame.
 *  3. The results are the same bytes for any processor, compiler, number of workers, and order of sensors or points.
 *  4. A frame starts unknown. A cell is free only if a beam of this frame vouches for it.
 *  5. A call that does not return GF_OK has changed nothing.
 *
 * Axes: the grid is aligned with the world, and cell [row][column] lies at x = column, y = row. The vehicle has
 * x forward, y left, z up. Calls on one fuser or one tracker must not overlap.
 */
#ifndef GF_H
#define GF_H

#include <stddef.h>
#include <stdint.h>

#include "gf_config.h"  /* sizes, and gf_cell: 0 unknown, above 0 occupied, below 0 free */
#include "gf_records.h" /* gf_frame, gf_pose, gf_scan, gf_object, gf_dynamic_cell, gf_risk */

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    GF_OK = 0,
    GF_NO_FRAME,        /* gf_begin_frame has not been called */
    GF_UNKNOWN_SENSOR,  /* the number is not below GF_SENSORS */
    GF_REPEATED_SENSOR, /* this sensor already has a reading in this frame */
    GF_TOO_LARGE,       /* more layers than the sensor has, or past GF_MAX_BEAMS, GF_MAX_POINTS or GF_MAX_HITS */
    GF_BAD_POSE,        /* the sensor would lie outside the grid */
    GF_BAD_ARGUMENT
} gf_status;

/* Optional parallelism. `run` calls task(argument, i) once for each i below `tasks`, on any threads and in any
 * order, and returns when all have returned. gf_pool.h has one for POSIX threads. */
typedef void (*gf_task)(void *argument, uint32_t index);
typedef struct {
    void (*run)(void *pool, gf_task task, void *argument, uint32_t tasks);
    void *pool;
    uint32_t threads; /* how many tasks can run at once; more than GF_MAX_THREADS are not used */
#if GF_HAS_CUDA
    struct gf_device *device; /* NULL, but in the workers that gf_cuda.h starts */
#endif
} gf_workers;

#include "gf_fuser_state.h" /* gf_fuser: declared so that you can allocate it; its fields are private */

/* ---- Fusion ---- */

/* `workers` is copied, and may be NULL for one thread. */
void gf_fuser_init(gf_fuser *fuser, const gf_workers *workers);

/* Starts a frame in `grid`, GF_HEIGHT rows of GF_WIDTH cells. The grid is complete after each gf_add_ call. */
void gf_begin_frame(gf_fuser *fuser, const gf_frame *frame, gf_cell *grid);

/* With the workers of gf_cuda.h, the grid and gf_ignored are complete only after this. With others it does nothing. */
void gf_finish_frame(gf_fuser *fuser);

/* The pose of a vehicle that stands level where `frame` says. */
gf_pose gf_level_pose(const gf_frame *frame);

/* A beam is 16 bits: its kind, and its range within the sensor's xy plane. */
#define GF_BEAM_NOTHING 0x0000u /* a dropout: it frees nothing */
#define GF_BEAM_PASSES 0x4000u  /* free up to the range, with no obstacle there */
#define GF_BEAM_HIT 0x8000u     /* free up to an obstacle at the range */
#define GF_BEAM_RANGE 0x3FFFu   /* the range's bits, in units of GF_RANGE_UNIT / 256 cell */
uint16_t gf_beam(uint16_t kind, uint32_t range_mm);

/* Adds scan->layers * scan->beams beams. Sensors are numbered in the rig's order, from 0. */
gf_status gf_add_scan(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const gf_scan *scan,
                      const uint16_t *beams);

#if GF_HAS_CLOUDS
/* Adds `count` points in metres in the sensor's frame. Each is `stride` floats, 3 or 4, that start with x, y, z. */
gf_status gf_add_cloud(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const float *points, uint32_t count,
                       uint32_t stride);

/* Writes each point's height in metres above the ground that gf_add_cloud would find. It adds nothing. */
gf_status gf_cloud_heights(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const float *points, uint32_t count,
                           uint32_t stride, float *heights);

/* Turns a cloud into integers for gf_add_prepared on any board with this rig, and sets *size. `bytes` has room for
 * GF_MAX_PREPARED. Call it in a frame to which nothing has been added; it adds nothing either. */
gf_status gf_prepare_cloud(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const float *points, uint32_t count,
                           uint32_t stride, uint8_t *bytes, uint32_t *size);
#endif

/* Adds what gf_add_cloud would have, given the same pose. It may hit up to GF_MAX_HITS cells. */
gf_status gf_add_prepared(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const uint8_t *bytes, uint32_t size);

/* How many of this frame's points and beams said nothing: not finite, out of range or view, or masked. */
uint32_t gf_ignored(const gf_fuser *fuser);

/* ---- Tracking ---- */
#if GF_HAS_TRACKER
#include "gf_tracker_state.h" /* gf_tracker: likewise private */

#if GF_SPLIT_TRACKER
/* This board's RAM comes in banks, so part of the tracker is an object of its own. Call this once, before any
 * gf_tracker_init. */
void gf_tracker_place(gf_tracker *tracker, gf_masses *masses);
#endif

void gf_tracker_init(gf_tracker *tracker, const gf_workers *workers);

/* Filters a fused grid and updates the objects. A frame that is not later than the last one is not filtered.
 * After a gap of more than GF_MAX_GAP_US, either way, the tracker starts afresh. */
void gf_track(gf_tracker *tracker, const gf_frame *frame, const gf_cell *grid);

/* These return a count, and point at records that stay valid until the next gf_track. */
uint32_t gf_objects(const gf_tracker *tracker, const gf_object **objects);           /* GF_MAX_OBJECTS at most */
uint32_t gf_dynamic_cells(const gf_tracker *tracker, const gf_dynamic_cell **cells); /* GF_MAX_OCCUPIED at most */

/* The risk for the rig's footprint, if the vehicle keeps the speed and yaw rate that the last gf_frame gave. */
const gf_risk *gf_collision_risk(const gf_tracker *tracker);

/* Writes GF_CELLS probabilities, in 65535ths, that a cell will be occupied in `horizon_ms`, up to 10000. A cell that
 * is unknown has one half. */
void gf_predict_occupancy(const gf_tracker *tracker, uint32_t horizon_ms, uint16_t *occupancy);

/* Write the probability of a state, in 255ths, for `count` cells from cell `first`. What the static, empty and
 * dynamic states leave is unknown. */
void gf_static_mass(const gf_tracker *tracker, uint32_t first, uint32_t count, uint8_t *mass);
void gf_empty_mass(const gf_tracker *tracker, uint32_t first, uint32_t count, uint8_t *mass);
#endif

/* ---- Steering ---- */
#if GF_HAS_STEERING
#include "gf_steering.h" /* which is its manual */
#endif

/* ---- Checks ---- */

/* The vector instructions that this build uses: "avx2", "ssse3", "neon" or "scalar". */
const char *gf_vector_path(void);

/* The same, or "cuda" for a fuser with the workers of gf_cuda.h. */
const char *gf_fuser_path(const gf_fuser *fuser);

/* Runs a built-in scene and returns 1 if the results are the bytes that the generator saw. Pass initialised state,
 * and initialise the tracker again afterwards. `tracker` is a gf_tracker, or NULL where there is none. */
int gf_self_test(gf_fuser *fuser, void *tracker, gf_cell *grid);

#ifdef __cplusplus
}
#endif
#endif
