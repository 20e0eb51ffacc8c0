/* What the kernels and the code that launches them agree on: the GPU's memory, and the kernels' names and arguments. */
#ifndef GF_GPU_H
#define GF_GPU_H

#include "gf_device.h"

#define GF_BLOCK_THREADS 256
#define GF_WARP 32
#define GF_BLOCKS_FOR(items) (((items) + GF_BLOCK_THREADS - 1) / GF_BLOCK_THREADS)
#define GF_MERGED_BINS (GF_BINS + 2 * (GF_MAX_WINDOW + 1))

/* Particles are sorted a byte of their cell's number at a time, and a block takes a tile of them. */
#define GF_DIGITS GF_BLOCK_THREADS
#define GF_SORT_TILE (8 * GF_BLOCK_THREADS)
#define GF_TILES_FOR(particles) (((particles) + GF_SORT_TILE - 1) / GF_SORT_TILE)

typedef char
    gf_gpu_needs_64_bit_pointers[sizeof(void *) == 8 ? 1 : -1]; /* for the records to lie alike on both sides */

/* All but the list of standing cells, in one allocation. The host uses only its offsets. */
typedef struct {
    gf_reading reading;
    uint64_t job[32 + 2 * GF_MAX_MASKS]; /* what one kernel works out for the next; its type is theirs */
    gf_cell grid[GF_CELLS];
    union {
        float points[4 * GF_MAX_POINTS];
        uint16_t beams[GF_MAX_BEAMS];
        struct {
            uint32_t starts[GF_TURN_BINS];
            uint8_t steps[GF_TURN_BINS * 4 * (1 + GF_CLOUD_STEPS)];
        } prepared;
    } input;
    gf_cloud_bin merged[4][GF_MERGED_BINS];
#if GF_HAS_TRACKER
    gf_tracker tracker;
    gf_findings findings;
    uint32_t occupied_in_block[GF_BLOCKS_FOR(GF_RUNS)];
    uint32_t landed, digit_totals[GF_DIGITS], digit_counts[GF_DIGITS][GF_TILES_FOR(GF_PARTICLES)];
    uint32_t half_sorted[GF_PARTICLES];
    uint16_t half_sorted_landing[GF_PARTICLES];
    uint16_t spare[3][GF_CELLS]; /* shifted planes, or a plane on its way to the host */
    uint32_t arriving[GF_CELLS]; /* predicted mass */
#endif
    union {
        gf_fuser fuser;
        char room[offsetof(gf_fuser, sweeps) + (GF_TURN_BINS + 1) * sizeof(gf_bin_steps)];
    } last;
} gf_gpu;

typedef struct {
    gf_frame frame;
    gf_scan scan;
    int32_t position[2], rotation[2][3];
    uint32_t sensor, count, stride; /* of a prepared cloud: its hits, and the bytes of its steps */
    uint32_t tall_hits, ignored;
    uint32_t layer; /* the first of those in hand */
} gf_gpu_reading;

#if GF_HAS_TRACKER
/* The tracker's fields that the host keeps and the kernels read. */
#define GF_EACH_SCALAR(DO)                                                                                             \
    DO(step)                                                                                                           \
    DO(elapsed_us) DO(keeps_present) DO(snapshots) DO(current) DO(particle_count) DO(particle_mass) DO(confirmed_count)

typedef struct {
    gf_frame frame;
    uint32_t snapshot_age_us[GF_SNAPSHOTS];
    uint32_t step, elapsed_us, keeps_present, snapshots, current, particle_count, particle_mass, confirmed_count;
    int32_t columns, rows;
} gf_gpu_step;

typedef struct {
    gf_course course;
    uint64_t standing; /* the list's address */
} gf_gpu_course;
#endif

/* Every kernel takes the memory and these. */
typedef union {
    uint32_t number;
    gf_gpu_reading reading;
#if GF_HAS_TRACKER
    gf_gpu_step step;
    gf_gpu_course risk;
#endif
} gf_gpu_arguments;

/* clang-format off */
#define GF_EACH_FUSION_KERNEL(DO)                                                                                      \
    DO(open_scan) DO(follow_columns) DO(keep_ends) DO(scan_steps) DO(open_prepared)                                    \
    DO(open_cloud) DO(survey_points) DO(trace_ground) DO(correct_ground) DO(pack_ground) DO(bin_points)                \
    DO(merge_bins) DO(cloud_steps) DO(keep_under_hits) DO(sweep_cells) DO(add_hits)
#if GF_HAS_TRACKER
#define GF_EACH_KERNEL(DO)                                                                                             \
    GF_EACH_FUSION_KERNEL(DO)                                                                                          \
    DO(open_step) DO(shift_cells) DO(count_occupied) DO(list_occupied) DO(move_particles) DO(count_digits)             \
    DO(sum_digits) DO(sort_by_digit) DO(weigh_occupied) DO(connect_occupied) DO(update_cells) DO(record_hits)          \
    DO(deal_particles) DO(meet_standing) DO(meet_particles) DO(narrow_mass) DO(predict_particles) DO(predict_cells)
#else
#define GF_EACH_KERNEL GF_EACH_FUSION_KERNEL
#endif
/* clang-format on */

#endif
