/* Queues the kernels of fusion. Nothing here waits for the GPU until the grid is asked for. */
#include <string.h>

#include "gf_cuda_state.h"

#define BIN_BLOCKS GF_BLOCKS_FOR(GF_TURN_BINS)

static void begin_frame(gf_device *device, const gf_fuser *fuser) {
    gf_cuda *cuda = gf_cuda_of(device);
    cuda->grid = fuser->grid;
    cuda->grid_is_back = 0;
    gf_clear_on_gpu(&cuda->driver, GF_ON(&cuda->driver, grid), GF_SIZE_ON_GPU(grid));
    gf_clear_on_gpu(&cuda->driver, GF_ON(&cuda->driver, last.fuser.ignored), sizeof fuser->ignored);
}

/* Counts a reading as added, and describes it to the kernels. */
static gf_driver *take_reading(gf_device *device, const gf_reading *reading, gf_gpu_arguments *arguments) {
    gf_cuda *cuda = gf_cuda_of(device);
    gf_count_sensor(reading);
    if (cuda->grid_is_back) gf_upload(&cuda->driver, GF_ON(&cuda->driver, grid), cuda->grid, GF_SIZE_ON_GPU(grid));
    cuda->grid_is_back = 0;
    memset(arguments, 0, sizeof *arguments);
    arguments->reading.frame = reading->fuser->frame;
    arguments->reading.sensor = (uint32_t)(reading->sensor - gf_sensors);
    memcpy(arguments->reading.position, reading->position, sizeof reading->position);
    memcpy(arguments->reading.rotation, reading->rotation, sizeof reading->rotation);
    return &cuda->driver;
}

static void add_evidence(gf_driver *driver, uint32_t most_hits, int has_low_hits) {
    if (GF_SENSORS > 1) gf_launch(driver, keep_under_hits_kernel, GF_BLOCKS_FOR(most_hits), NULL);
    gf_launch(driver, sweep_cells_kernel, GF_BLOCKS_FOR(GF_CELLS), NULL);
    gf_launch_with(driver, add_hits_kernel, GF_BLOCKS_FOR(most_hits), 0);
    if (has_low_hits) gf_launch_with(driver, add_hits_kernel, GF_BLOCKS_FOR(most_hits), GF_LOW_HIT);
}

static void add_scan(gf_device *device, const gf_reading *reading, const gf_scan *scan, const uint16_t *beams) {
    gf_gpu_arguments arguments;
    gf_driver *driver = take_reading(device, reading, &arguments);
    const uint32_t layers = scan->layers, count = layers * scan->beams;
    arguments.reading.scan = *scan;
    gf_upload(driver, GF_ON(driver, input), beams, count * sizeof *beams);
    gf_launch(driver, open_scan_kernel, BIN_BLOCKS, &arguments);
    for (uint32_t layer = 0; layer < layers; layer += GF_SCAN_LEVELS) {
        arguments.reading.layer = layer;
        gf_launch(driver, follow_columns_kernel, GF_BLOCKS_FOR((uint32_t)scan->beams), &arguments);
        if (layers > GF_SCAN_LEVELS) gf_launch(driver, keep_ends_kernel, BIN_BLOCKS, &arguments);
    }
    gf_launch(driver, scan_steps_kernel, BIN_BLOCKS, NULL);
    add_evidence(driver, count, 0);
}

static void add_cloud(gf_device *device, const gf_reading *reading, const float *points, uint32_t count,
                      uint32_t stride) {
    gf_gpu_arguments arguments;
    gf_driver *driver = take_reading(device, reading, &arguments);
    arguments.reading.count = count;
    arguments.reading.stride = stride;
    gf_launch(driver, open_cloud_kernel, BIN_BLOCKS, &arguments);
    gf_upload(driver, GF_ON(driver, input), points, (size_t)count * stride * sizeof *points);
    if (reading->sensor->layers > 1) {
        gf_launch(driver, survey_points_kernel, GF_BLOCKS_FOR(count), NULL);
        gf_launch(driver, trace_ground_kernel, 1, NULL);
        gf_launch(driver, correct_ground_kernel, GF_GROUND_RINGS - 1, NULL);
        gf_launch(driver, pack_ground_kernel, GF_GROUND_RINGS, NULL);
    }
    gf_launch(driver, bin_points_kernel, GF_BLOCKS_FOR(count), NULL);
    gf_launch(driver, merge_bins_kernel, GF_BLOCKS_FOR(4 * GF_MERGED_BINS), NULL);
    gf_launch(driver, cloud_steps_kernel, BIN_BLOCKS, NULL);
    add_evidence(driver, count, 1);
}

static void add_prepared(gf_device *device, const gf_reading *reading, uint32_t tall_hits, uint32_t ignored,
                         const uint8_t *steps, uint32_t size) {
    gf_gpu_arguments arguments;
    gf_driver *driver = take_reading(device, reading, &arguments);
    uint32_t *starts = gf_cuda_of(device)->starts;
    const uint32_t hits = reading->fuser->hit_count;
    arguments.reading.count = hits;
    arguments.reading.stride = size;
    arguments.reading.tall_hits = tall_hits;
    arguments.reading.ignored = ignored;
    gf_index_steps(reading->sensor, steps, size, starts);
    gf_upload(driver, GF_ON(driver, input.prepared.starts), starts, GF_SIZE_ON_GPU(input.prepared.starts));
    gf_upload(driver, GF_ON(driver, input.prepared.steps), steps, size);
    gf_upload(driver, GF_ON(driver, last.fuser.hits), reading->fuser->hits, hits * sizeof(gf_hit));
    gf_launch(driver, open_prepared_kernel, BIN_BLOCKS, &arguments);
    add_evidence(driver, hits, 1);
}

void gf_fetch_grid(gf_cuda *cuda) {
    gf_driver *driver = &cuda->driver;
    if (!cuda->grid || cuda->grid_is_back) return;
    gf_download(driver, cuda->grid, GF_ON(driver, grid), GF_SIZE_ON_GPU(grid));
    if (!gf_await(driver)) memset(cuda->grid, 0, GF_SIZE_ON_GPU(grid)); /* unknown, and not an earlier frame's */
    cuda->grid_is_back = 1;
}

static void finish_frame(gf_device *device, gf_fuser *fuser) {
    gf_driver *driver = &gf_cuda_of(device)->driver;
    gf_download(driver, &fuser->ignored, GF_ON(driver, last.fuser.ignored), sizeof fuser->ignored);
    gf_fetch_grid(gf_cuda_of(device));
    gf_await(driver);
}

void gf_offer_fusion(gf_device *device) {
    device->begin_frame = begin_frame;
    device->add_scan = add_scan;
    device->add_cloud = add_cloud;
    device->add_prepared = add_prepared;
    device->finish_frame = finish_frame;
}
