/* Fusion as rounds of independent tasks, one for each hart.
 *
 * The tasks only deal out the work: each beam, bin and cell goes to the core's own function, so this is one unit with
 * its files. Beams and hits are dealt evenly, and the grid in arcs around the sensor, which share no cell.
 */
/* clang-format off */
#include "gf_fuser.c"
#include "gf_prepared.c"
#include "gf_scan.c"
#include "gf_scan_bins.c"
#include "gf_sweep.c"
/* clang-format on */

#include "gf_arc_sweep.h"
#include "gf_arcs.h"

/* One hart's part of a cloud's hits. */
typedef struct {
    uint32_t at;         /* in the cloud */
    uint32_t first, end; /* in the fuser's hits */
    uint32_t cells;      /* from the hit before its first to its last */
} hit_run;

typedef struct {
    gf_reading reading;
    uint32_t harts;
    uint32_t tall; /* the hits after these are low */
    arc_plan arcs;
    const gf_scan *scan;
    const uint16_t *beams;
    uint32_t layer;
    reader cloud;
    hit_run hit_runs[2][GF_MAX_THREADS]; /* tall, then low */
    uint32_t starts[GROUPS + 1];         /* of each group's steps in the cloud */
    int malformed;
} frame_job;

#define EACH_SHARE(job, hart, total) gf_share(total, hart, (job)->harts), gf_share(total, (hart) + 1, (job)->harts)

static void run_round(frame_job *job, gf_task task) { gf_run(&job->reading.fuser->workers, task, job, job->harts); }

static gf_status open_job(frame_job *job, gf_fuser *fuser, uint32_t sensor, const gf_pose *pose) {
    const gf_status status = gf_check_unused(fuser, sensor);
    job->harts = fuser->workers.threads;
    job->tall = GF_MAX_HITS;
    fuser->hit_count = 0;
    return status == GF_OK ? gf_place(&job->reading, fuser, sensor, pose) : status;
}

/* Tasks that share a cell write the same value. */
static void add_tall_hits(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    const uint32_t count = gf_umin(job->tall, job->reading.fuser->hit_count);
    gf_add_hits(&job->reading, EACH_SHARE(job, hart, count), job->reading.sensor->hit);
}

static void add_low_hits(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    const uint32_t count = job->reading.fuser->hit_count - job->tall;
    gf_add_hits(&job->reading, job->tall + gf_share(count, hart, job->harts),
                job->tall + gf_share(count, hart + 1, job->harts), job->reading.sensor->low_hit);
}

/* ---- Scans ---- */

static void clear_marks(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    const uint32_t first = gf_share(GF_TURN_BINS, hart, job->harts), end = gf_share(GF_TURN_BINS, hart + 1, job->harts);
    gf_fill_memory(&job->reading.fuser->scan.marks[first], 0xFF, (end - first) * sizeof(gf_marks));
}

/* Carries on from the column before `index`, as one block does from another, which costs less than joining the two.
 * Returns where the quadrant or the share ends. */
GF_APART uint32_t carry_on(const scan_job *layers, uint32_t index, uint32_t end) {
    gf_column block[1 + BLOCK];
    const int32_t quadrant = find_quadrant(layers, index - 1, block);
    if (quadrant < 0) return index;
    follow(layers, index - 1, 1, quadrant & 1, JOIN, block);
    for (uint32_t count; (count = aim(layers, index, gf_umin(BLOCK, end - index), quadrant, block + 1));) {
        follow_block(layers, index, count, quadrant & 1, block + 1);
        gf_mark_columns(&layers->reading->fuser->scan, block, 1 + count, 1);
        index += count;
        if (count < BLOCK) break;
        block[0] = block[BLOCK];
    }
    return index;
}

static void follow_columns(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    const scan_job layers = scan_job_of(&job->reading, job->scan, job->beams, job->layer);
    uint32_t first = gf_share(layers.columns, hart, job->harts);
    const uint32_t end = gf_share(layers.columns, hart + 1, job->harts);
    if (first && gap_of(job->scan) <= WIDEST_GAP) first = carry_on(&layers, first, end);
    if (first < end) add_columns(&layers, gap_of(job->scan), first, end);
    if (!hart) close_turn(&layers, gap_of(job->scan));
}

static void keep_ends(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    for (int32_t bin = (int32_t)hart * GROUP_BINS; bin < GF_TURN_BINS; bin += (int32_t)job->harts * GROUP_BINS)
        gf_keep_farthest_ends(&job->reading.fuser->scan, !job->layer, bin, bin + GROUP_BINS);
}

/* Whether any layer has an end in so many bins. */
GF_INLINE int has_ends(const gf_marks *marks, int bins) {
    uint32_t all = UINT32_MAX;
    GF_UNROLLED
    for (int bin = 0; bin < bins; bin++) all &= marks[bin].words[0] & marks[bin].words[(GF_SHADOW - 1) / 2];
    return all != UINT32_MAX;
}

/* Every second bin is enough for an estimate. */
GF_INLINE void weigh_ends(arc_plan *plan, const gf_reading *reading, uint32_t group) {
    const gf_marks *marks = &reading->fuser->scan.marks[group * GROUP_BINS];
    int32_t farthest = 0, steps = 0;
    plan->costs[group] = plan->rings[group] = 0;
    if (!has_ends(marks, GROUP_BINS)) return;
    GF_UNROLLED
    for (int bin = 0; bin < GROUP_BINS; bin += 2) {
        const int32_t shadow = marks[bin].rings[GF_SHADOW];
        if (has_ends(&marks[bin], 1)) steps += GF_SCAN_LEVELS > 2 ? 8 : 6;
        if (shadow <= farthest) continue;
        for (int layer = 0; layer < GF_SCAN_LEVELS; layer++) {
            const int32_t end = (int16_t)marks[bin].rings[layer]; /* below 0 if unmarked */
            if (end > farthest) farthest = gf_min(end, shadow);
            if (farthest == shadow) break;
        }
    }
    weigh_group(plan, reading, group, farthest, steps);
}

static void weigh_marks(void *argument, uint32_t hart) {
    frame_job *job = argument;
    const uint32_t harts = job->harts;
    keep_under_hits(job->reading.fuser, EACH_SHARE(job, hart, job->reading.fuser->hit_count));
    for (uint32_t group = hart; group < GROUPS && harts > 1; group += harts)
        weigh_ends(&job->arcs, &job->reading, group);
}

static void sweep_marks(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    gf_sweep *sweep = &job->reading.fuser->sweeps[hart];
    for (int32_t quadrant = 0; quadrant < 4; quadrant++) {
        for (arc own = arc_of(&job->arcs, hart, quadrant); own.first < own.end;) {
            const int32_t end = job->harts > 1 ? end_of_dip(&job->arcs, quadrant, own) : own.end;
            gf_clear_steps(sweep);
            gf_scan_steps(&job->reading, hart, quadrant, own.first, end);
            sweep_arc(&job->reading, sweep, quadrant);
            own.first = end;
        }
    }
}

gf_status gf_add_scan(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const gf_scan *scan,
                      const uint16_t *beams) {
    frame_job job;
    const gf_status status = open_job(&job, fuser, sensor, pose);
    if (status != GF_OK) return status;
    if (is_too_large(job.reading.sensor, scan->layers, scan->beams)) return GF_TOO_LARGE;
    job.scan = scan, job.beams = beams;
    for (job.layer = 0; !job.layer || job.layer < scan->layers; job.layer += GF_SCAN_LEVELS) {
        run_round(&job, clear_marks);
        run_round(&job, follow_columns);
        if (scan->layers > GF_SCAN_LEVELS) run_round(&job, keep_ends);
    }
    gf_count_sensor(&job.reading);
    run_round(&job, weigh_marks);
    cut_arcs(&job.arcs, job.harts);
    run_round(&job, sweep_marks);
    run_round(&job, add_tall_hits);
    return GF_OK;
}

#include "gf_cloud_tasks.h"
