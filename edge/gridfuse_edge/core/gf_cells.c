/* The filter's four states, cell by cell. */
#include "gf_device.h"
#include "gf_simd.h"

#if GF_HAS_TRACKER

/* Mean times for which a state lasts unobserved. Unknown never turns into anything without an observation. */
#define STILL_LASTS_US 10000000u
#define EMPTY_LASTS_US 600000u

/* What an occupied cell is taken to have become, by what it was. */
#define UNKNOWN_TO_STILL GF_MASS(6)
#define UNKNOWN_TO_DYNAMIC GF_MASS(4)
#define EMPTY_TO_STILL (GF_MASS(1) / 2)
#define EMPTY_TO_DYNAMIC GF_MASS(5)
#define STILL_TO_DYNAMIC (GF_MASS(1) / 2)
/* Noise moves a wall's returns between neighbouring cells, so a neighbour's static mass counts too. */
#define NEIGHBOUR_INTO_UNKNOWN GF_MASS(40)
#define NEIGHBOUR_INTO_EMPTY GF_MASS(8)

#define SETTLES_US 550000u
#define MAX_CLEARING GF_MASS(75) /* the most of a cell's other mass that one frame turns empty */
#define CLEARING_PER_INDEX ((GF_LOG_ODDS_MICRO * 3 + 99) / 100)

GF_INLINE int32_t times(int32_t mass, int32_t share) { return (int32_t)((uint32_t)mass * (uint32_t)share >> 16); }

typedef struct {
    gf_tracker *tracker;
    const gf_cell *grid;
    int32_t columns, rows;
} cell_job;

static void shift_plane(void *argument, uint32_t which) {
    const cell_job *job = argument;
    uint16_t *plane = which == 0 ? job->tracker->still : which == 1 ? job->tracker->empty : job->tracker->history;
    const int32_t first = gf_clamp(-job->columns, 0, GF_WIDTH),
                  end = gf_clamp(GF_WIDTH - job->columns, first, GF_WIDTH);
    for (int32_t step = 0; step < GF_HEIGHT; step++) {
        const int32_t row = job->rows >= 0 ? step : GF_HEIGHT - 1 - step, from = row + job->rows;
        const int32_t kept = from >= 0 && from < GF_HEIGHT ? end - first : 0;
        uint16_t *line = plane + row * GF_WIDTH;
        if (kept)
            gf_move_memory(line + first, plane + from * GF_WIDTH + first + job->columns, (size_t)kept * sizeof *line);
        for (int32_t column = 0; column < first; column++) line[column] = 0;
        for (int32_t column = first + kept; column < GF_WIDTH; column++) line[column] = 0;
    }
}

void gf_shift_cells(gf_tracker *tracker, int32_t columns, int32_t rows) {
    cell_job job = {tracker, NULL, columns, rows};
    if (columns || rows) gf_run(&tracker->workers, shift_plane, &job, 3);
}

#define RUN 32

/* A bit for each cell. */
GF_INLINE uint32_t occupied_among(const gf_cell *cells, uint32_t count) {
    uint32_t found = 0;
#if GF_VECTORS && defined(__SSSE3__) && GF_CELL_BYTES == 1
    if (count == RUN) {
        for (int k = 0; k < RUN; k += 16) {
            found |= (uint32_t)_mm_movemask_epi8(_mm_cmpgt_epi8((__m128i)gf_load(cells + k), _mm_setzero_si128())) << k;
        }
        return found;
    }
#endif
    if (!GF_HAS_VECTORS && count == RUN && gf_is_zero(cells, RUN * sizeof *cells)) return 0;
    gf_cell highest = 0;
    for (size_t k = 0; k < count; k++) highest = cells[k] > highest ? cells[k] : highest;
    for (size_t k = 0; k < count && highest; k++) found |= (uint32_t)(cells[k] > 0) << k;
    return found;
}

GF_INLINE uint32_t occupied_in_run(const gf_cell *grid, uint32_t first) {
    return occupied_among(grid + first, gf_umin(GF_CELLS - first, RUN));
}

/* Lists the cells that were `found` in a run, after the `count` before it. Returns the new count. */
GF_INLINE uint32_t list_run(gf_tracker *tracker, const gf_cell *grid, uint32_t first, uint32_t found, uint32_t count) {
    gf_cell_run *run = &tracker->runs[first / RUN];
    run->before = count;
    run->listed = found;
    for (; found && count < GF_MAX_OCCUPIED; found &= found - 1) {
        const uint32_t index = first + (uint32_t)gf_lowest_bit(found);
        const gf_occupied cell = {.column = (uint16_t)(index % GF_WIDTH),
                                  .row = (uint16_t)(index / GF_WIDTH),
                                  .tall = grid[index] >= GF_HIT_INDEX};
        tracker->occupied[++count] = cell;
    }
    run->listed ^= found; /* those that there was no room for */
    return count;
}

void gf_list_occupied(gf_tracker *tracker, const gf_cell *grid) {
    uint32_t count = 0;
    for (uint32_t first = 0; first <= GF_CELLS; first += RUN)
        count = list_run(tracker, grid, first, occupied_in_run(grid, first), count);
    tracker->occupied_count = count;
}

static void weigh_cell(const gf_tracker *tracker, gf_occupied *cell, int32_t evidence, uint32_t old_snapshots) {
    const uint32_t index = gf_index_of(cell);
    int32_t neighbour = 0;
    uint32_t history = 0;
    const uint32_t rows[3] = {index - (cell->row > 0 ? GF_WIDTH : 0u), index,
                              index + (cell->row < GF_HEIGHT - 1 ? GF_WIDTH : 0u)};
    const uint32_t left = cell->column > 0, right = cell->column < GF_WIDTH - 1;
    for (int y = 0; y < 3; y++) {
        const uint16_t *still = &tracker->still[rows[y]], *seen = &tracker->history[rows[y]];
        neighbour = gf_max(gf_max(neighbour, *still), gf_max(*(still - left), still[right]));
        history |= (uint32_t)(*(seen - left) | *seen | seen[right]);
    }

    int32_t moving = (int32_t)gf_umin((uint32_t)((uint64_t)cell->arrivals * tracker->particle_mass >> 8), GF_CERTAIN);
    int32_t still = (int32_t)gf_umin(
        tracker->still[index] + (uint32_t)((uint64_t)cell->slowed * tracker->particle_mass >> 8), GF_CERTAIN);
    if (still + moving > GF_CERTAIN) {
        still = (int32_t)((uint32_t)still * GF_CERTAIN / (uint32_t)(still + moving));
        moving = GF_CERTAIN - still;
    }
    const int32_t empty = gf_min(tracker->empty[index], GF_CERTAIN - still - moving);
    const int32_t unknown = GF_CERTAIN - still - moving - empty;
    const int32_t born =
        times(unknown, UNKNOWN_TO_DYNAMIC) + times(empty, EMPTY_TO_DYNAMIC) + times(still, STILL_TO_DYNAMIC);
    still += times(unknown, UNKNOWN_TO_STILL + times(neighbour, NEIGHBOUR_INTO_UNKNOWN)) +
             times(empty, EMPTY_TO_STILL + times(neighbour, NEIGHBOUR_INTO_EMPTY)) - times(still, STILL_TO_DYNAMIC);

    /* Bayes' rule, with a likelihood ratio that grows with the cell's log-odds. */
    const int32_t log_odds = gf_min(gf_scale(evidence, GF_LOG_ODDS_MICRO, 12), 1024); /* about 1/256ths */
    const int32_t ratio = 1 + (log_odds * log_odds >> 13), occupied = still + moving + born;
    const int32_t gain =
        (int32_t)(((uint32_t)ratio << 23) / (uint32_t)((occupied * (ratio - 1) + GF_CERTAIN + 8) / 8 + 1));
    cell->still = (uint16_t)gf_scale(still, gain, 10);
    cell->moving = (uint16_t)gf_scale(moving, gain, 10);
    cell->born = (uint16_t)gf_scale(born, gain, 10);
    cell->empty = (uint16_t)times(empty, GF_CERTAIN - cell->still - cell->moving - cell->born);
    cell->stood = (history & old_snapshots) != 0;
    cell->settled = cell->stood && cell->still > GF_MASS(55);
}

/* The history's bits for the snapshots that are old enough to show a cell standing. */
GF_INLINE uint32_t old_snapshots_of(const gf_tracker *tracker) {
    uint32_t bits = 0;
    for (uint32_t k = 0; k < tracker->snapshots; k++)
        bits |= (uint32_t)(tracker->snapshot_age_us[k] >= SETTLES_US || k == GF_SNAPSHOTS - 1)
                << (k + 1 - tracker->keeps_present);
    return bits;
}

static void weigh_share(void *argument, uint32_t worker) {
    const cell_job *job = argument;
    gf_tracker *tracker = job->tracker;
    const uint32_t end = gf_share(tracker->occupied_count, worker + 1, tracker->workers.threads);
    const uint32_t old_snapshots = old_snapshots_of(tracker);
    GF_SHORT_LOOP
    for (uint32_t k = gf_share(tracker->occupied_count, worker, tracker->workers.threads); k < end; k++) {
        gf_occupied *cell = &tracker->occupied[k + 1];
        weigh_cell(tracker, cell, job->grid[gf_index_of(cell)], old_snapshots);
    }
}

void gf_weigh_occupied(gf_tracker *tracker, const gf_cell *grid) {
    cell_job job = {tracker, grid, 0, 0};
    gf_run(&tracker->workers, weigh_share, &job, tracker->workers.threads);
}

typedef struct {
    uint16_t still_kept, empty_kept, history_factor;
} ageing;

GF_INLINE ageing ageing_of(const gf_tracker *tracker) {
    const ageing by = {(uint16_t)(GF_CERTAIN - gf_chance(tracker->elapsed_us, STILL_LASTS_US)),
                       (uint16_t)(GF_CERTAIN - gf_chance(tracker->elapsed_us, EMPTY_LASTS_US)),
                       tracker->keeps_present ? 2 : 1};
    return by;
}

/* Free evidence moves a share of the other states to empty. That needs no division, so the loop vectorises. */
GF_INLINE void update_masses(uint16_t *restrict still, uint16_t *restrict empty, const gf_cell *restrict grid,
                             size_t count, ageing by) {
    for (size_t i = 0; i < count; i++) {
        const int16_t freeness = (int16_t)gf_clamp(-grid[i], 0, MAX_CLEARING / CLEARING_PER_INDEX);
        const uint16_t clearing = (uint16_t)(freeness * CLEARING_PER_INDEX);
        const uint16_t was_still = (uint16_t)times(still[i], by.still_kept);
        const uint16_t was_empty = grid[i] > 0 ? 0 : (uint16_t)times(empty[i], by.empty_kept);
        const uint16_t now_still = (uint16_t)(was_still - times(was_still, clearing));
        const uint16_t now_empty = (uint16_t)(was_empty + times((uint16_t)(GF_CERTAIN - was_empty), clearing));
        still[i] = grid[i] > 0 ? GF_CERTAIN : now_still; /* stands for the cells that there was no room to list */
        empty[i] = now_empty;
    }
}

GF_INLINE void update_history(uint16_t *restrict history, const gf_cell *restrict grid, size_t count, ageing by) {
    for (size_t i = 0; i < count; i++)
        history[i] = (uint16_t)((history[i] * by.history_factor & 0xFEFE) | (grid[i] < 0 ? GF_FREE_BIT : 0));
}

static void update_share(void *argument, uint32_t worker) {
    enum { FEW = 8 };
    static const gf_cell unseen[FEW] = {0};
    const cell_job *job = argument;
    gf_tracker *tracker = job->tracker;
    uint16_t *still = tracker->still, *empty = tracker->empty, *history = tracker->history;
    const gf_cell *grid = job->grid;
    const ageing by = ageing_of(tracker);
    const size_t end = gf_share(GF_CELLS, worker + 1, tracker->workers.threads);
    size_t at = gf_share(GF_CELLS, worker, tracker->workers.threads);
    /* Without vectors it pays to pick out the cells that this frame has not seen, and those that nothing has. */
    for (; !GF_HAS_VECTORS && at + FEW <= end; at += FEW) {
        if (!gf_is_zero(grid + at, sizeof unseen)) {
            update_masses(still + at, empty + at, grid + at, FEW, by);
            update_history(history + at, grid + at, FEW, by);
            continue;
        }
        if (!gf_is_zero(empty + at, FEW * sizeof *empty) || !gf_is_zero(still + at, FEW * sizeof *still))
            update_masses(still + at, empty + at, unseen, FEW, by);
        if (!gf_is_zero(history + at, FEW * sizeof *history)) update_history(history + at, unseen, FEW, by);
    }
    update_masses(still + at, empty + at, grid + at, end - at, by);
    update_history(history + at, grid + at, end - at, by);
}

/* Cells that are all tall, or all low, can be recorded in any order. */
GF_INLINE void record_hit(gf_tracker *tracker, const gf_occupied *cell, int tall) {
    const int32_t reach = GF_STRIDE / 2;
    const uint16_t mark = tall ? GF_HIT_BIT : GF_HIT_BIT | GF_FREE_BIT;
    if (cell->tall != tall) return;
    for (int32_t y = -reach; y <= reach; y++) {
        uint16_t *line = &tracker->history[gf_clamp(cell->row + y, 0, GF_HEIGHT - 1) * GF_WIDTH];
        for (int32_t x = -reach; x <= reach; x++) {
            uint16_t *history = &line[gf_clamp(cell->column + x, 0, GF_WIDTH - 1)];
            *history = (uint16_t)((*history & ~GF_FREE_BIT) | mark);
        }
    }
}

static void record_hits(gf_tracker *tracker, int tall) {
    for (uint32_t number = 1; number <= tracker->occupied_count; number++)
        record_hit(tracker, &tracker->occupied[number], tall);
}

void gf_update_cells(gf_tracker *tracker, const gf_cell *grid) {
    cell_job job = {tracker, grid, 0, 0};
    gf_run(&tracker->workers, update_share, &job, tracker->workers.threads);
    record_hits(tracker, 0);
    record_hits(tracker, 1);
}

GF_INLINE void store_cell(gf_tracker *tracker, const gf_occupied *cell) {
    tracker->still[gf_index_of(cell)] = cell->still;
    tracker->empty[gf_index_of(cell)] = cell->empty;
}

void gf_store_occupied(gf_tracker *tracker) {
    for (uint32_t number = 1; number <= tracker->occupied_count; number++)
        store_cell(tracker, &tracker->occupied[number]);
}

/* Rounds down, so that the states never sum to more than 1. */
GF_INLINE void narrow(const uint16_t *restrict masses, size_t count, uint8_t *restrict bytes) {
    for (size_t i = 0; i < count; i++) bytes[i] = (uint8_t)(masses[i] >> 8);
}

static void read_mass(const gf_tracker *tracker, int empty, uint32_t first, uint32_t count, uint8_t *bytes) {
    gf_device *device = gf_device_of(&tracker->workers);
    first = gf_umin(first, GF_CELLS);
    count = gf_umin(count, GF_CELLS - first);
    if (device) device->read_mass(device, empty, first, count, bytes);
    else narrow((empty ? tracker->empty : tracker->still) + first, count, bytes);
}

void gf_static_mass(const gf_tracker *tracker, uint32_t first, uint32_t count, uint8_t *mass) {
    read_mass(tracker, 0, first, count, mass);
}

void gf_empty_mass(const gf_tracker *tracker, uint32_t first, uint32_t count, uint8_t *mass) {
    read_mass(tracker, 1, first, count, mass);
}

#endif
