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
/* clang-format on */

#include "gf_arcs.h"

typedef struct {
    gf_reading reading;
    uint32_t harts;
    uint32_t tall; /* the hits after these are low */
    arc_costs costs;
    const gf_scan *scan;
    const uint16_t *beams;
    uint32_t layer;
    reader cloud;
    uint32_t starts[GROUPS]; /* of each group's steps in the cloud */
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

static void follow_columns(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    const scan_job layers = scan_job_of(&job->reading, job->scan, job->beams, job->layer);
    add_columns(&layers, gap_of(job->scan), EACH_SHARE(job, hart, layers.columns));
    if (!hart) close_turn(&layers, gap_of(job->scan));
}

static void keep_ends(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    for (int32_t bin = (int32_t)hart * GROUP_BINS; bin < GF_TURN_BINS; bin += (int32_t)job->harts * GROUP_BINS)
        gf_keep_farthest_ends(&job->reading.fuser->scan, !job->layer, bin, bin + GROUP_BINS);
}

static void weigh_marks(void *argument, uint32_t hart) {
    frame_job *job = argument;
    keep_under_hits(job->reading.fuser, EACH_SHARE(job, hart, job->reading.fuser->hit_count));
    for (uint32_t group = hart; group < GROUPS && job->harts > 1; group += job->harts) {
        const gf_marks *marks = &job->reading.fuser->scan.marks[group * GROUP_BINS];
        int32_t farthest = 0, steps = 0;
        for (int bin = 0; bin < GROUP_BINS; bin += SAMPLE_BINS) {
            const int32_t shadow = marks[bin].rings[GF_SHADOW];
            for (int layer = 0; layer < GF_SCAN_LEVELS && marks[bin].words[0] != UINT32_MAX; layer++) {
                const int32_t end = marks[bin].rings[layer];
                if (end & GF_UNMARKED) continue;
                farthest = gf_max(farthest, gf_min(end, shadow));
                steps += SAMPLE_BINS;
            }
        }
        weigh_group(&job->costs, &job->reading, group, farthest, steps);
    }
}

static void sweep_marks(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    gf_sweep *sweep = &job->reading.fuser->sweeps[hart];
    const arc own = arc_of(&job->costs, hart, job->harts);
    for (int32_t bin = own.first, past; bin < own.end; bin = past) {
        const int32_t quadrant = bin / GF_BINS, corner = quadrant * GF_BINS;
        past = gf_min(own.end, corner + GF_BINS);
        gf_clear_steps(sweep);
        gf_scan_steps(&job->reading, hart, quadrant, bin - corner, past - corner);
        gf_sweep_steps(&job->reading, sweep, quadrant);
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
    run_round(&job, sweep_marks);
    run_round(&job, add_tall_hits);
    return GF_OK;
}

#include "gf_cloud_tasks.h"
