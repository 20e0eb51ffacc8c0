/* What the parts of the tracker share.
 *
 * The filter is CMCDOT: each cell is static, dynamic, empty or unknown, and the dynamic mass lives on particles.
 * Connected cells whose particles share an id form a track. A track becomes an object when the last second's grids
 * are better explained by its moving than by its standing, and matching it to those grids measures its velocity.
 */
#ifndef GF_TRACKING_H
#define GF_TRACKING_H

#include "gf_math.h"

#if GF_HAS_TRACKER

/* Vectorising a loop of a few turns, or one that gathers, costs more than it saves. */
#if defined(__clang__)
#define GF_SHORT_LOOP _Pragma("clang loop vectorize(disable) unroll(disable)")
#else
#define GF_SHORT_LOOP
#endif

#define GF_CERTAIN 65535
#define GF_MASS(percent) ((int32_t)((percent) * 65535L / 100))
#define GF_CELL_MM ((GF_RESOLUTION_UM + 500) / 1000)
#define GF_CONFIRMED_AT 100 /* the support that makes a track an object */
#define GF_HIT_BIT 0x001u
#define GF_FREE_BIT 0x100u

/* Shapes are compared at about 0.2 m whatever the resolution: every GF_STRIDE cells, with hits widened to match. */
#define GF_STRIDE_MM (GF_STRIDE * GF_CELL_MM)

#define GF_EACH_CELL(cell, tracker, first)                                                                             \
    for (gf_occupied *cell = &(tracker)->occupied[first]; cell != (tracker)->occupied;                                 \
         cell = &(tracker)->occupied[cell->next])

GF_INLINE uint32_t gf_listed_before(const gf_tracker *tracker, uint32_t index) {
    const gf_cell_run *run = &tracker->runs[index / 32];
    return run->before + gf_count_bits(run->listed & ((1u << index % 32) - 1));
}

/* The number of the occupied cell at an index of the grid, or 0. */
GF_INLINE uint16_t gf_number_at(const gf_tracker *tracker, uint32_t index) {
    return (uint16_t)((gf_listed_before(tracker, index) + 1) * (tracker->runs[index / 32].listed >> index % 32 & 1u));
}

/* The occupied cells of part of a row have consecutive numbers. */
#define GF_OCCUPIED_FROM(tracker, row, column)                                                                         \
    ((tracker)->occupied + gf_listed_before(tracker, (uint32_t)((row) * GF_WIDTH + (column))) + 1)

#define GF_EACH_OCCUPIED_IN(cell, tracker, range)                                                                      \
    for (int32_t row_ = (range).first[1]; row_ <= (range).last[1] && (range).first[0] <= (range).last[0]; row_++)      \
        for (gf_occupied *cell = GF_OCCUPIED_FROM(tracker, row_, (range).first[0]),                                    \
                         *end_ = GF_OCCUPIED_FROM(tracker, row_, (range).last[0] + 1);                                 \
             cell != end_; cell++)

GF_INLINE uint32_t gf_index_of(const gf_occupied *cell) { return (uint32_t)cell->row * GF_WIDTH + cell->column; }
GF_INLINE int32_t gf_centre_mm(int32_t line) { return gf_scale(2 * line + 1, GF_HALF_CELL_MM_Q8, 8); }
GF_INLINE int32_t gf_subcells_of(int32_t mm) { return gf_scale(mm, GF_SUBCELLS_PER_MM_Q20, 20); }
GF_INLINE int32_t gf_mm_of(int32_t subcells) { return gf_scale(subcells, GF_HALF_CELL_MM_Q8, 15); }
GF_INLINE int32_t gf_nearest_cells(int32_t mm) { return (gf_subcells_of(mm) + 128) >> 8; }
GF_INLINE int gf_in_grid(int32_t column, int32_t row) {
    return (uint32_t)column < GF_WIDTH && (uint32_t)row < GF_HEIGHT;
}

/* `rate` per second, over `us` microseconds. */
GF_INLINE int32_t gf_over(int32_t rate, uint32_t us) { return (int32_t)((int64_t)rate * us / 1000000); }

/* The chance, as a mass, that something with this mean time between events happens within `us`. */
GF_INLINE int32_t gf_chance(uint32_t us, uint32_t mean_us) {
    return (int32_t)((uint64_t)us * GF_CERTAIN / ((uint64_t)us + mean_us));
}

/* A vector's parts along a unit vector and to its left, and back. */
GF_INLINE void gf_to_axes(const int32_t heading[2], int32_t x, int32_t y, int32_t parts[2]) {
    parts[0] = (int32_t)(((int64_t)x * heading[0] + (int64_t)y * heading[1] + GF_UNIT / 2) >> 15);
    parts[1] = (int32_t)(((int64_t)y * heading[0] - (int64_t)x * heading[1] + GF_UNIT / 2) >> 15);
}

GF_INLINE void gf_from_axes(const int32_t heading[2], int32_t along, int32_t across, int32_t vector[2]) {
    const int32_t back[2] = {heading[0], -heading[1]};
    gf_to_axes(back, along, across, vector);
}

int32_t gf_length(int32_t x, int32_t y);
uint32_t gf_direction(int32_t x, int32_t y); /* in 2^-32 turn */

GF_INLINE void gf_place_of(const gf_occupied *cell, const int32_t heading[2], int32_t place[2]) {
    gf_to_axes(heading, gf_centre_mm(cell->column), gf_centre_mm(cell->row), place);
}

GF_INLINE int32_t gf_speed(const gf_candidate *track) { return gf_length(track->velocity[0], track->velocity[1]); }

GF_INLINE int32_t gf_confidence(const gf_candidate *track) {
    return GF_CERTAIN * track->support / (track->support + 40) * 1500 / (1500 + (int32_t)track->unseen_ms);
}

/* Adds some bits of one snapshot to an even `count` of sums, from every GF_STRIDE cells of a line of history. */
GF_INLINE void gf_tally_history(uint16_t *restrict sums, const uint16_t *restrict line, int count, uint32_t snapshot,
                                uint16_t bits) {
    if (GF_HAS_VECTORS || GF_STRIDE > 1) {
        for (int n = 0; n < count; n++)
            sums[n] = (uint16_t)(sums[n] + ((uint16_t)(line[n * GF_STRIDE] >> snapshot) & bits));
        return;
    }
    GF_UNROLLED
    for (int n = 0; n < count; n += 2) { /* two to a word */
        uint32_t sum, history;
        gf_move_memory(&sum, sums + n, sizeof sum);
        gf_move_memory(&history, line + n, sizeof history);
        sum += history >> snapshot & bits * 0x10001u;
        gf_move_memory(sums + n, &sum, sizeof sum);
    }
}

/* gf_cells.c */
void gf_shift_cells(gf_tracker *tracker, int32_t columns, int32_t rows);
void gf_list_occupied(gf_tracker *tracker, const gf_cell *grid);
void gf_weigh_occupied(gf_tracker *tracker, const gf_cell *grid);
void gf_update_cells(gf_tracker *tracker, const gf_cell *grid);
void gf_store_occupied(gf_tracker *tracker);

/* gf_particles.c */
void gf_move_particles(gf_tracker *tracker, int32_t columns, int32_t rows);
void gf_resample(gf_tracker *tracker);

/* gf_claims.c */
void gf_claim_cells(gf_tracker *tracker, uint16_t number);
int gf_grow_objects(gf_tracker *tracker, uint32_t root); /* whether the segment touches any */
int gf_take_body(gf_tracker *tracker, uint16_t number);  /* whether it took any cells */

/* gf_segments.c */
void gf_assign_cells(gf_tracker *tracker);
uint16_t gf_new_track(gf_tracker *tracker, const gf_candidate *like); /* 0 if there is no room */
void gf_gather_cells(gf_tracker *tracker);

/* gf_matching.c: a track's cells against the snapshots. */
typedef struct {
    int32_t moved[GF_SNAPSHOTS][2]; /* how far it is supposed to have come since each, in mm */
    int32_t gain[GF_SNAPSHOTS];     /* how much of a correction applies to each, in 256ths */
    uint32_t snapshots;
} gf_path;

typedef struct {
    int32_t correction[2]; /* in mm */
    int32_t fit;           /* 0 to 256 */
    int32_t sharpness[2];  /* along and across the heading; 256 is about what one cell of edge gives */
} gf_match;

#define GF_MAX_SAMPLES 96
typedef struct {
    int16_t column[GF_MAX_SAMPLES], row[GF_MAX_SAMPLES];
    int32_t count;
} gf_samples;

void gf_sample_cells(gf_tracker *tracker, const gf_candidate *track, int32_t end_mm, gf_samples *chosen);
gf_match gf_match_path(gf_tracker *tracker, const gf_candidate *track, const gf_path *path);

/* gf_evidence.c: adds to the track's support, or takes from it. */
void gf_weigh_path(gf_tracker *tracker, gf_candidate *track, const gf_path *path);

/* gf_motion.c */
void gf_predict_track(gf_candidate *track, uint32_t elapsed_us, const int32_t shift_mm[2]);
void gf_start_following(gf_tracker *tracker, gf_candidate *track); /* as an object */
void gf_follow_track(gf_tracker *tracker, gf_candidate *track);

/* gf_boxes.c */
typedef struct {
    int32_t low[2], high[2];
} gf_extent; /* of cell centres, along a heading and across it, from the grid's corner */

typedef struct {
    int32_t first[2], last[2];
} gf_cell_range; /* columns and rows */

GF_INLINE uint32_t gf_cells_in(const gf_cell_range *range) {
    return (uint32_t)(gf_max(range->last[0] + 1 - range->first[0], 0) *
                      gf_max(range->last[1] + 1 - range->first[1], 0));
}

gf_cell_range gf_range_around(const int32_t centre[2], const int32_t heading[2], int32_t half_length,
                              int32_t half_width);
int32_t gf_outside_box(const gf_candidate *track, int32_t x, int32_t y); /* how far; below 0 inside */

#define GF_ANY_SEGMENT 0
#define GF_WIDEST_MM 3000    /* across its way, for traffic in a lane */
#define GF_BROADSIDE_MM 6000 /* and for what has proved wider, such as a car that skids */
GF_INLINE int gf_is_broadside(int32_t width_mm) { return width_mm > GF_WIDEST_MM + 300; }
gf_extent gf_extent_of(gf_tracker *tracker, const gf_candidate *track, uint16_t segment, const int32_t heading[2]);
void gf_fit_box(gf_tracker *tracker, gf_candidate *track, int afresh);
int gf_is_free_at(const gf_tracker *tracker, int32_t x_mm, int32_t y_mm);

/* gf_splits.c */
int gf_are_apart(gf_tracker *tracker, const gf_candidate *a, const gf_candidate *b);
void gf_split(gf_tracker *tracker, gf_candidate *track);
int gf_trim_to_lane(gf_tracker *tracker, gf_candidate *track); /* whether it is narrow enough afterwards */

/* gf_identity.c */
void gf_review_tracks(gf_tracker *tracker);

/* gf_risk.c */
void gf_assess_risk(gf_tracker *tracker);

#endif
#endif
