/* Runs the self-test, then the frames on standard input, and writes every result. The argument is the threads. */
#include "gf_pool.h"
#include "readings.h"

static gf_fuser fuser;
static gf_tracker tracker;
static gf_cell grid[GF_CELLS];

static void give(const void *from, size_t size, uint32_t count) { fwrite(from, size, count, stdout); }

static void track(const gf_frame *frame) {
    static uint8_t mass[GF_CELLS];
    static uint16_t occupancy[GF_CELLS];
    const gf_object *objects;
    const gf_dynamic_cell *cells;
    gf_track(&tracker, frame, grid);
    const uint32_t object_count = gf_objects(&tracker, &objects), cell_count = gf_dynamic_cells(&tracker, &cells);
    give(objects, sizeof *objects, object_count);
    give(cells, sizeof *cells, cell_count);
    gf_static_mass(&tracker, 0, GF_CELLS, mass);
    give(mass, 1, GF_CELLS);
    gf_empty_mass(&tracker, 0, GF_CELLS, mass);
    give(mass, 1, GF_CELLS);
    give(gf_collision_risk(&tracker), sizeof(gf_risk), 1);
    gf_predict_occupancy(&tracker, 700, occupancy);
    give(occupancy, sizeof *occupancy, GF_CELLS);
}

int main(int argc, char **argv) {
    gf_workers *workers = gf_pool_start((uint32_t)atoi(argv[argc - 1]));
    gf_frame frame;
    uint32_t readings;
#if GF_SPLIT_TRACKER
    static gf_masses masses;
    gf_tracker_place(&tracker, &masses);
#endif
    gf_fuser_init(&fuser, workers);
    gf_tracker_init(&tracker, workers);
    const int passed = gf_self_test(&fuser, &tracker, grid);
    fprintf(stderr, "%s %s\n", gf_vector_path(), passed ? "passed" : "failed");
    gf_tracker_init(&tracker, workers);
    while (take(&frame, sizeof frame) && take(&readings, sizeof readings)) {
        gf_begin_frame(&fuser, &frame, grid);
        while (readings--) {
            const reading next = take_reading();
            const uint8_t status = add_reading(&fuser, &next);
            give(&status, 1, 1);
            free(next.data);
        }
        give(grid, sizeof *grid, GF_CELLS);
        track(&frame);
    }
    gf_pool_stop(workers);
    return 0;
}
