/* Queues the kernels of the filter and the risk, and carries what the processor needs for the tracks. */
#include <stdlib.h>
#include <string.h>

#include "gf_cuda_state.h"

#if GF_HAS_TRACKER

#define CELL_BLOCKS GF_BLOCKS_FOR(GF_CELLS)
#define PLANE_BYTES (GF_CELLS * sizeof(uint16_t))

static void forget(gf_device *device) {
    gf_cuda *cuda = gf_cuda_of(device);
    gf_clear_on_gpu(&cuda->driver, GF_ON(&cuda->driver, tracker), offsetof(gf_tracker, particles));
    cuda->has_mass[0] = cuda->has_mass[1] = 0;
}

static void open_step(gf_driver *driver, const gf_tracker *tracker, int32_t columns, int32_t rows) {
    gf_gpu_arguments arguments;
    memset(&arguments, 0, sizeof arguments);
#define SEND(field) arguments.step.field = tracker->field;
    GF_EACH_SCALAR(SEND)
    memcpy(arguments.step.snapshot_age_us, tracker->snapshot_age_us, tracker->snapshots * sizeof(uint32_t));
    arguments.step.frame = tracker->frame;
    arguments.step.columns = columns;
    arguments.step.rows = rows;
    gf_launch(driver, open_step_kernel, 1, &arguments);
    if (!columns && !rows) return;
    gf_launch(driver, shift_cells_kernel, CELL_BLOCKS, &arguments);
    gf_copy_on_gpu(driver, GF_ON(driver, tracker.still), GF_ON(driver, spare[0]), PLANE_BYTES);
    gf_copy_on_gpu(driver, GF_ON(driver, tracker.empty), GF_ON(driver, spare[1]), PLANE_BYTES);
    gf_copy_on_gpu(driver, GF_ON(driver, tracker.history), GF_ON(driver, spare[2]), PLANE_BYTES);
}

static void upload_tracks(gf_driver *driver, const gf_tracker *tracker, uint32_t last) {
    gf_upload(driver, GF_ON(driver, tracker.tracks), tracker->tracks, (last + 1) * sizeof *tracker->tracks);
}

static void upload_objects(gf_driver *driver, const gf_tracker *tracker) {
    uint32_t last = 0;
    for (uint32_t k = 0; k < tracker->confirmed_count; k++) last = gf_umax(last, tracker->confirmed[k]);
    upload_tracks(driver, tracker, last);
    gf_upload(driver, GF_ON(driver, tracker.confirmed), tracker->confirmed,
              tracker->confirmed_count * sizeof(uint16_t));
}

static void move_particles(gf_driver *driver, uint32_t count) {
    if (!count) return;
    gf_launch(driver, move_particles_kernel, GF_BLOCKS_FOR(count), NULL);
    for (uint32_t pass = 0; pass < 2; pass++) {
        gf_launch_with(driver, count_digits_kernel, GF_TILES_FOR(count), pass);
        gf_launch(driver, sum_digits_kernel, GF_DIGITS, NULL);
        gf_launch_with(driver, sort_by_digit_kernel, GF_TILES_FOR(count), pass);
    }
}

static void fetch_occupied(gf_driver *driver, gf_tracker *tracker) {
    uint32_t count = 0;
    gf_download(driver, tracker->runs, GF_ON(driver, tracker.runs), sizeof tracker->runs);
    gf_download(driver, &count, GF_ON(driver, tracker.occupied_count), sizeof count);
    gf_await(driver);
    count = gf_umin(count, GF_MAX_OCCUPIED);
    gf_download(driver, &tracker->occupied[1], GF_ON(driver, tracker.occupied[1]), count * sizeof(gf_occupied));
    tracker->occupied_count = gf_await(driver) ? count : 0;
    if (gf_has_failed(driver)) memset(tracker->runs, 0, sizeof tracker->runs);
}

static void filter(gf_device *device, gf_tracker *tracker, const gf_cell *grid, int32_t columns, int32_t rows) {
    gf_cuda *cuda = gf_cuda_of(device);
    gf_driver *driver = &cuda->driver;
    if (cuda->tracker != tracker)
        gf_lock_pages(driver, tracker->runs, offsetof(gf_tracker, particles) - offsetof(gf_tracker, runs));
    cuda->tracker = tracker;
    cuda->has_mass[0] = cuda->has_mass[1] = 0;
    if (grid != cuda->grid || cuda->grid_is_back) { /* the caller's own, or one that it may have changed */
        gf_fetch_grid(cuda);
        gf_upload(driver, GF_ON(driver, grid), grid, GF_SIZE_ON_GPU(grid));
    }
    open_step(driver, tracker, columns, rows);
    gf_launch(driver, count_occupied_kernel, GF_BLOCKS_FOR(GF_RUNS), NULL);
    gf_launch(driver, list_occupied_kernel, GF_BLOCKS_FOR(GF_RUNS), NULL);
    move_particles(driver, tracker->particle_count);
    upload_objects(driver, tracker);
    gf_launch(driver, weigh_occupied_kernel, GF_BLOCKS_FOR(GF_MAX_OCCUPIED), NULL);
    gf_launch(driver, connect_occupied_kernel, GF_BLOCKS_FOR(GF_MAX_OCCUPIED), NULL);
    fetch_occupied(driver, tracker);

    /* This runs while the processor gives the segments to tracks. */
    gf_launch(driver, update_cells_kernel, CELL_BLOCKS, NULL);
    for (uint32_t tall = 0; tall < 2; tall++)
        gf_launch_with(driver, record_hits_kernel, GF_BLOCKS_FOR(tracker->occupied_count), tall);
    gf_download(driver, tracker->history, GF_ON(driver, tracker.history), PLANE_BYTES);
}

static void await_history(gf_device *device) { gf_await(&gf_cuda_of(device)->driver); }

/* Makes room to list every cell along the course, and returns the most that one step has. */
static uint32_t make_standing_room(gf_cuda *cuda, const gf_course *course) {
    uint32_t most = 0;
    size_t all = 0;
    for (int step = 0; step < GF_RISK_STEP_COUNT; step++) {
        const gf_cell_range range = gf_cells_under(course, step);
        most = gf_umax(most, gf_cells_in(&range));
        all += gf_cells_in(&range);
    }
    if (all <= cuda->standing_room) return most;
    cuda->standing_room = 4 * all;
    free(cuda->standing);
    cuda->standing = malloc(cuda->standing_room * sizeof(gf_standing));
    if (!cuda->standing) gf_fail(&cuda->driver, "CUDA: no memory for the cells along the vehicle's course");
    gf_reallocate(&cuda->driver, &cuda->standing_on_gpu, cuda->standing_room * sizeof(gf_standing));
    return most;
}

static void settle(gf_device *device, const gf_tracker *tracker) {
    gf_cuda *cuda = gf_cuda_of(device);
    gf_driver *driver = &cuda->driver;
    const uint32_t count = tracker->occupied_count;
    gf_gpu_arguments arguments;
    uint32_t last = 0;
    for (uint32_t number = 1; number <= count; number++) last = gf_umax(last, tracker->occupied[number].track);
    gf_upload(driver, GF_ON(driver, tracker.occupied[1]), &tracker->occupied[1], count * sizeof(gf_occupied));
    upload_tracks(driver, tracker, last);
    open_step(driver, tracker, 0, 0);
    gf_launch(driver, deal_particles_kernel, GF_BLOCKS_FOR(count * GF_WARP), NULL);

    memset(&arguments, 0, sizeof arguments);
    gf_plan_course(&tracker->frame, &arguments.risk.course);
    const uint32_t most = make_standing_room(cuda, &arguments.risk.course);
    arguments.risk.standing = cuda->standing_on_gpu;
    gf_launch(driver, meet_standing_kernel, GF_RISK_STEP_COUNT * GF_BLOCKS_FOR(gf_umax(most, 1)), &arguments);
    gf_launch(driver, meet_particles_kernel, GF_BLOCKS_FOR(count), &arguments);
}

static int by_step_and_cell(const void *first, const void *second) {
    const gf_standing *a = first, *b = second;
    return a->step != b->step ? (int)a->step - (int)b->step : (int)a->cell - (int)b->cell;
}

static const gf_standing *await_findings(gf_device *device, gf_findings *findings) {
    gf_cuda *cuda = gf_cuda_of(device);
    gf_driver *driver = &cuda->driver;
    gf_download(driver, findings, GF_ON(driver, findings), sizeof *findings);
    if (gf_await(driver) && findings->standing_count) {
        gf_download(driver, cuda->standing, cuda->standing_on_gpu, findings->standing_count * sizeof(gf_standing));
        if (gf_await(driver)) qsort(cuda->standing, findings->standing_count, sizeof(gf_standing), by_step_and_cell);
    }
    if (gf_has_failed(driver)) memset(findings, 0, sizeof *findings); /* nothing is seen, and the alert is raised */
    return cuda->standing;
}

static void fetch_mass(gf_driver *driver, int empty, uint8_t *mass) {
    gf_launch_with(driver, narrow_mass_kernel, CELL_BLOCKS, (uint32_t)empty);
    gf_download(driver, mass, GF_ON(driver, spare), GF_CELLS);
    if (!gf_await(driver)) memset(mass, 0, GF_CELLS);
}

static void read_mass(gf_device *device, int empty, uint32_t first, uint32_t count, uint8_t *mass) {
    gf_cuda *cuda = gf_cuda_of(device);
    if (count == GF_CELLS) {
        fetch_mass(&cuda->driver, empty, mass);
        return;
    }
    if (!cuda->has_mass[empty]) fetch_mass(&cuda->driver, empty, cuda->masses[empty]);
    cuda->has_mass[empty] = 1;
    memcpy(mass, cuda->masses[empty] + first, count);
}

static void predict(gf_device *device, const gf_tracker *tracker, uint32_t us, uint16_t *occupancy) {
    gf_driver *driver = &gf_cuda_of(device)->driver;
    gf_clear_on_gpu(driver, GF_ON(driver, arriving), GF_SIZE_ON_GPU(arriving));
    gf_launch_with(driver, predict_particles_kernel, GF_BLOCKS_FOR(tracker->particle_count), us);
    gf_launch(driver, predict_cells_kernel, CELL_BLOCKS, NULL);
    gf_download(driver, occupancy, GF_ON(driver, spare), PLANE_BYTES);
    if (!gf_await(driver)) memset(occupancy, 0x80, PLANE_BYTES); /* one half: unknown */
}

void gf_offer_tracking(gf_device *device) {
    device->forget = forget;
    device->filter = filter;
    device->await_history = await_history;
    device->settle = settle;
    device->await_findings = await_findings;
    device->read_mass = read_mass;
    device->predict = predict;
}

#endif
