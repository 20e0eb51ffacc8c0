/* Which cells belong to an object, by its box. */
#include "gf_tracking.h"

#if GF_HAS_TRACKER

#define CLAIM_MARGIN_MM 250 /* around an object's predicted box */
#define GROWTH_MM 1500      /* how far from its box an object may grow in one step */
#define RESTING_MM_S 700
#define LOST_MS 400  /* an object that is unseen for longer claims only what has just appeared */
#define FACE_MM 1100 /* the narrowest end of a vehicle, between its cells */

static int32_t distance_to(const gf_tracker *tracker, uint32_t number, const gf_occupied *cell) {
    return gf_outside_box(&tracker->tracks[number], gf_centre_mm(cell->column), gf_centre_mm(cell->row));
}

GF_INLINE int is_broad(const gf_candidate *track) { return track->vehicle || track->half_size[1] >= 700; }

/* Whether an object may grow to take in a cell just outside its box. Only in line with its own body can a cell have
 * been occupied for a while and yet be part of it. */
static int may_join(const gf_candidate *track, const gf_occupied *cell) {
    int32_t offset[2];
    gf_to_axes(track->heading, gf_centre_mm(cell->column) - track->centre[0],
               gf_centre_mm(cell->row) - track->centre[1], offset);
    const int32_t beside = gf_abs(offset[1]) - track->half_size[1];
    const int32_t widest = gf_is_broadside(2 * track->half_size[1]) ? GF_BROADSIDE_MM : GF_WIDEST_MM;
    if (beside > 0 && beside + 2 * track->half_size[1] > widest) return 0;
    if (track->tall && !cell->tall && (beside > GF_CELL_MM || cell->stood)) return 0;
    if (gf_speed(track) < RESTING_MM_S) return 1;
    if (beside > GF_CELL_MM) return cell->still < GF_MASS(70) && (!cell->stood || cell->moving > cell->still);
    return cell->still < GF_MASS(80) || (is_broad(track) && beside < GF_CELL_MM / 2);
}

/* An object takes the cells in and near its box. Settled ones it takes only while it rests among them, or if it is
 * broad enough to be a vehicle, whose sides settle. */
typedef struct {
    int32_t margin, settled_margin;
    gf_cell_range range;
} claim;

GF_INLINE claim claim_of(const gf_candidate *track) {
    claim its;
    its.margin = CLAIM_MARGIN_MM + GF_CELL_MM / 4 + (int32_t)gf_umin(track->unseen_ms, 1000) * 2 / 3;
    its.settled_margin = gf_speed(track) < RESTING_MM_S ? GF_CELL_MM / 4 : is_broad(track) ? its.margin : INT32_MIN;
    its.range = gf_range_around(track->centre, track->heading, track->half_size[0] + 2 * its.margin,
                                track->half_size[1] + 2 * its.margin);
    return its;
}

/* The cell is in the claim's range. */
GF_INLINE void claim_cell(const gf_tracker *tracker, uint16_t number, const claim *its, gf_occupied *cell) {
    const gf_candidate *track = &tracker->tracks[number];
    const int32_t distance = distance_to(tracker, number, cell);
    const int carried = cell->vote == number && cell->moving > cell->still;
    if (distance > (carried ? 2 * its->margin : cell->settled ? its->settled_margin : its->margin)) return;
    if (distance > GF_CELL_MM / 4 && !may_join(track, cell)) return;
    if (track->unseen_ms > LOST_MS && (cell->stood || cell->tall != track->tall)) return;
    if (!cell->track || distance < distance_to(tracker, cell->track, cell)) cell->track = number;
}

void gf_claim_cells(gf_tracker *tracker, uint16_t number) {
    const claim its = claim_of(&tracker->tracks[number]);
    GF_EACH_OCCUPIED_IN(cell, tracker, its.range) claim_cell(tracker, number, &its, cell);
}

/* Unclaimed cells that touch objects go to the nearest of them, unless they look static. */
int gf_grow_objects(gf_tracker *tracker, uint32_t root) {
    enum { MOST = 8 };
    uint16_t owners[MOST];
    int count = 0;
    GF_EACH_CELL(cell, tracker, root) {
        int known = !cell->track;
        for (int k = 0; k < count; k++) known |= owners[k] == cell->track;
        if (!known && count < MOST) owners[count++] = cell->track;
    }
    if (!count) return 0;
    GF_EACH_CELL(cell, tracker, root) {
        int32_t nearest = GROWTH_MM;
        if (cell->track) continue;
        for (int k = 0; k < count; k++) {
            const int32_t distance = distance_to(tracker, owners[k], cell);
            if (distance < nearest && may_join(&tracker->tracks[owners[k]], cell))
                nearest = distance, cell->track = owners[k];
        }
    }
    return 1;
}

/* Of a slow vehicle only an end looks dynamic, since its sides fill the same cells for long. So a moving face as broad
 * as a car's takes in whatever lies in line with it, without a gap, for a car's length. */
int gf_take_body(gf_tracker *tracker, uint16_t number) {
    enum { SLICE_MM = 350, SLICES = 14 };
    gf_candidate *track = &tracker->tracks[number];
    int32_t dynamic = 0, place[2], centre[2];
    if (track->cells < 4 || gf_speed(track) < 500 || (track->id && track->vehicle)) return 0;
    GF_EACH_CELL(cell, tracker, track->first) dynamic += cell->moving > GF_MASS(50);
    if (dynamic * GF_CELL_MM < 800) return 0;
    const gf_extent box = gf_extent_of(tracker, track, GF_ANY_SEGMENT, track->heading);
    const int32_t width = box.high[1] - box.low[1],
                  middle[2] = {(box.low[0] + box.high[0]) / 2, (box.low[1] + box.high[1]) / 2};
    if (width < FACE_MM || width > GF_WIDEST_MM || box.high[0] - box.low[0] > SLICE_MM * SLICES) return 0;

    gf_from_axes(track->heading, middle[0], middle[1], centre);
    const int32_t half_width = gf_max(width / 2 + GF_CELL_MM, 1000);
    const gf_cell_range range = gf_range_around(centre, track->heading, SLICE_MM * SLICES, half_width);
    uint32_t filled = 1u << SLICES;
    int32_t first = SLICES, last = SLICES;
    for (int taking = 0; taking < 2; taking++) {
        GF_EACH_OCCUPIED_IN(cell, tracker, range) {
            gf_place_of(cell, track->heading, place);
            const int32_t slice = (place[0] - middle[0] + SLICE_MM * SLICES + SLICE_MM / 2) / SLICE_MM;
            if (gf_abs(place[1] - middle[1]) > half_width || slice < 0 || slice > 2 * SLICES) continue;
            if (cell->track != number && tracker->tracks[cell->track].id) continue;
            filled |= 1u << slice;
            if (taking && slice >= first && slice <= last) cell->track = number;
        }
        while (first >= 2 && filled >> (first - 2) & 3u) first--;
        while (last <= 2 * SLICES - 2 && filled >> (last + 1) & 3u) last++;
        if (last - first > SLICES + 5) return 0; /* longer than a van: more likely a wall */
    }
    return 1;
}

#endif
