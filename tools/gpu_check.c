/* Runs the frames on standard input on the processor and on the GPU, compares every result, and times both.
 *
 * The arguments are the processor's threads, and how many times to replay the frames for timing.
 */
#define _POSIX_C_SOURCE 200809L
#include <string.h>
#include <time.h>

#include "gf_cuda.h"
#include "gf_pool.h"
#include "readings.h"

#define MOST_FRAMES 1000
#define MOST_ROUNDS 100
#define MOST_READINGS (GF_SENSORS + 1)

typedef struct {
    gf_frame header;
    uint32_t count;
    reading readings[MOST_READINGS];
} frame;

typedef struct {
    gf_workers *workers;
    gf_fuser fuser;
    gf_tracker tracker;
    gf_cell grid[GF_CELLS];
    uint8_t statuses[MOST_READINGS], still[GF_CELLS], empty[GF_CELLS];
    uint16_t occupancy[GF_CELLS];
} side;

static frame frames[MOST_FRAMES];
static uint32_t frame_count;
static side cpu, gpu;

static void give_up(const char *cause) {
    fprintf(stderr, "%s\n", cause);
    exit(1);
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void start(side *on) {
    gf_fuser_init(&on->fuser, on->workers);
    gf_tracker_init(&on->tracker, on->workers);
}

/* From readings in the host's memory to the grid, the objects, the dynamic cells and the risk there. */
static void process(side *on, const frame *next) {
    gf_begin_frame(&on->fuser, &next->header, on->grid);
    for (uint32_t k = 0; k < next->count; k++) on->statuses[k] = add_reading(&on->fuser, &next->readings[k]);
    gf_track(&on->tracker, &next->header, on->grid);
    gf_finish_frame(&on->fuser);
}

static void read_planes(side *on) {
    gf_static_mass(&on->tracker, 0, GF_CELLS, on->still);
    gf_empty_mass(&on->tracker, 0, GF_CELLS, on->empty);
    gf_predict_occupancy(&on->tracker, 700, on->occupancy);
}

/* Returns how many particles the frame leaves. */
static uint32_t compare(uint32_t number) {
    const gf_object *objects[2];
    const gf_dynamic_cell *cells[2];
    const uint32_t counts[2][3] = {
        {gf_ignored(&cpu.fuser), gf_objects(&cpu.tracker, &objects[0]), gf_dynamic_cells(&cpu.tracker, &cells[0])},
        {gf_ignored(&gpu.fuser), gf_objects(&gpu.tracker, &objects[1]), gf_dynamic_cells(&gpu.tracker, &cells[1])}};
    const struct {
        const char *name;
        const void *ours, *theirs;
        size_t bytes;
    } parts[] = {{"statuses", cpu.statuses, gpu.statuses, sizeof cpu.statuses},
                 {"grid", cpu.grid, gpu.grid, sizeof cpu.grid},
                 {"static masses", cpu.still, gpu.still, sizeof cpu.still},
                 {"empty masses", cpu.empty, gpu.empty, sizeof cpu.empty},
                 {"counts", counts[0], counts[1], sizeof counts[0]},
                 {"dynamic cells", cells[0], cells[1], counts[0][2] * sizeof(gf_dynamic_cell)},
                 {"objects", objects[0], objects[1], counts[0][1] * sizeof(gf_object)},
                 {"risk", gf_collision_risk(&cpu.tracker), gf_collision_risk(&gpu.tracker), sizeof(gf_risk)},
                 {"predicted occupancy", cpu.occupancy, gpu.occupancy, sizeof cpu.occupancy}};
    uint32_t particles = 0;
    for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) {
        if (!memcmp(parts[k].ours, parts[k].theirs, parts[k].bytes)) continue;
        fprintf(stderr, "frame %u: the GPU and the processor DIFFER in the %s\n", number, parts[k].name);
        exit(1);
    }
    for (uint32_t k = 0; k < counts[0][2]; k++) particles += cells[0][k].particles;
    return particles;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double print_times(const char *name, side *on, uint32_t rounds) {
    static double times[MOST_FRAMES * MOST_ROUNDS];
    const uint32_t count = rounds * frame_count;
    for (uint32_t n = 0; n < count; n++) {
        if (n % frame_count == 0) start(on);
        const double before = now_ms();
        process(on, &frames[n % frame_count]);
        times[n] = now_ms() - before;
    }
    qsort(times, count, sizeof *times, ascending);
    printf("  %-9s %8.3f ms a frame (median), %8.3f ms (95th percentile)\n", name, times[count / 2],
           times[count * 95 / 100]);
    return times[count / 2];
}

int main(int argc, char **argv) {
    char cause[GF_CUDA_CAUSE_BYTES];
    double particles = 0;
    if (argc != 3 || atoi(argv[1]) < 1 || (unsigned)atoi(argv[2]) > MOST_ROUNDS)
        give_up("usage: gpu_check THREADS ROUNDS < frames");
    if (!(cpu.workers = gf_pool_start((uint32_t)atoi(argv[1])))) give_up("cannot start the threads");
    if (!(gpu.workers = gf_cuda_start(cpu.workers, give_up, cause))) give_up(cause);
    start(&cpu), start(&gpu);
    for (frame *next = frames; frame_count < MOST_FRAMES && take(&next->header, sizeof next->header); next++) {
        if (!take(&next->count, sizeof next->count) || next->count > MOST_READINGS) give_up("the frames are damaged");
        for (uint32_t k = 0; k < next->count; k++) next->readings[k] = take_reading();
        process(&cpu, next), read_planes(&cpu);
        process(&gpu, next), read_planes(&gpu);
        particles += compare(frame_count++);
    }
    if (!frame_count) give_up("there are no frames");
    printf("  %s: the same bytes in %u frames of %dx%d cells, with %.0f of %d particles alive on average\n",
           gf_cuda_name(gpu.workers), frame_count, GF_WIDTH, GF_HEIGHT, particles / frame_count, GF_PARTICLES);
    if (atoi(argv[2])) {
        const double on_gpu = print_times("GPU", &gpu, (uint32_t)atoi(argv[2]));
        const double on_cpu = print_times("processor", &cpu, (uint32_t)atoi(argv[2]));
        printf("  the processor, on %u threads, takes %.2f times as long\n", cpu.workers->threads, on_cpu / on_gpu);
    }
    gf_cuda_stop(gpu.workers);
    gf_pool_stop(cpu.workers);
    return 0;
}
