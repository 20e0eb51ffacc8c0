/* Groups the occupied cells into segments by contact, and gives each to a track by its particles' ids. */
#include "gf_device.h"

#if GF_HAS_TRACKER

#define LINK_MM 450  /* cells this close are connected, */
#define LINK_PER_M 8 /* and more so far away, where returns thin out */
#define MAX_LINK_CELLS 16
#define SMALL_MM 2100 /* a cyclist fits */
#define LONELY_MM 650 /* of open space around it */

uint16_t gf_new_track(gf_tracker *tracker, const gf_candidate *like) {
    while (tracker->vacant_track <= GF_MAX_TRACKS && tracker->tracks[tracker->vacant_track].live)
        tracker->vacant_track++;
    if (tracker->vacant_track > GF_MAX_TRACKS) return 0;
    gf_candidate *track = &tracker->tracks[tracker->vacant_track];
    *track = *like;
    track->live = 1;
    track->id = 0;
    track->first = track->cells = 0;
    return (uint16_t)tracker->vacant_track;
}

static uint16_t root_of(gf_occupied *cells, uint16_t number) {
    while (cells[number].segment != number) {
        cells[number].segment = cells[cells[number].segment].segment;
        number = cells[number].segment;
    }
    return number;
}

/* Hangs the later root under the earlier, and returns that. */
GF_INLINE uint16_t unite(gf_occupied *cells, uint16_t a, uint16_t b) {
    for (;;) {
        const uint16_t later = (uint16_t)gf_max(a, b), earlier = (uint16_t)gf_min(a, b);
        if ((a = gf_replace(&cells[later].segment, later, earlier)) == later) return earlier;
        b = earlier;
    }
}

GF_INLINE int may_connect(const gf_occupied *cell) { return cell->track || !cell->settled; }

/* Joins a cell to those before it, and returns its root. Low cells join only low ones, or grass would tie everything
 * together. */
static uint16_t connect(gf_tracker *tracker, uint16_t number) {
    gf_occupied *cells = tracker->occupied, *cell = &cells[number];
    const int32_t away =
        gf_max(gf_abs(cell->column - (tracker->frame.x >> 8)), gf_abs(cell->row - (tracker->frame.y >> 8)));
    const int32_t link =
        gf_clamp(gf_subcells_of(LINK_MM + gf_centre_mm(away) / (1000 / LINK_PER_M)), 384, MAX_LINK_CELLS * 256);
    uint16_t mine = number;
    int32_t across = link >> 8;
    for (int32_t up = 0; up <= gf_min(link >> 8, cell->row); up++) {
        while ((across * across + up * up) << 16 > link * link) across--;
        const gf_occupied *other = GF_OCCUPIED_FROM(tracker, cell->row - up, gf_max(cell->column - across, 0));
        const gf_occupied *end =
            up ? GF_OCCUPIED_FROM(tracker, cell->row - up, gf_min(cell->column + across + 1, GF_WIDTH)) : cell;
        for (; other != end; other++) {
            const int alike = (other->tall == cell->tall) | ((cell->track != 0) & (cell->track == other->track));
            if (!(alike & (other->segment != 0) & (other->segment != mine))) continue;
            mine = unite(cells, mine, root_of(cells, other->segment));
        }
    }
    return mine;
}

static void chain_segments(gf_tracker *tracker) {
    gf_occupied *cells = tracker->occupied;
    for (uint32_t number = 1; number <= tracker->occupied_count; number++) cells[number].next = 0;
    for (uint32_t number = tracker->occupied_count; number >= 1; number--) {
        if (!cells[number].segment) continue;
        const uint16_t root = cells[number].segment = root_of(cells, (uint16_t)number);
        if (root == number) continue;
        cells[number].next = cells[root].next;
        cells[root].next = (uint16_t)number;
    }
}

static void find_segments(gf_tracker *tracker) {
    for (uint32_t k = 0; k < tracker->confirmed_count; k++) gf_claim_cells(tracker, tracker->confirmed[k]);
    for (uint32_t number = 1; number <= tracker->occupied_count; number++) {
        gf_occupied *cell = &tracker->occupied[number];
        if (!may_connect(cell)) continue;
        cell->segment = (uint16_t)number;
        cell->segment = connect(tracker, (uint16_t)number);
    }
}

/* Returns whether the range had to grow. */
static int stretch_to(gf_cell_range *range, const gf_occupied *cell) {
    const int32_t place[2] = {cell->column, cell->row};
    int grown = 0;
    for (int axis = 0; axis < 2; axis++) {
        if (place[axis] < range->first[axis]) range->first[axis] = place[axis], grown = 1;
        if (place[axis] > range->last[axis]) range->last[axis] = place[axis], grown = 1;
    }
    return grown;
}

GF_INLINE int32_t side_of(const gf_cell_range *range) {
    return gf_max(range->last[0] - range->first[0], range->last[1] - range->first[1]);
}

/* A walker moves so slowly that many of its cells settle, and a far cyclist's are partly low. So a small segment with
 * open space around it takes in every cell that is near, and is followed however static it seems. */
static int take_whole_if_small(gf_tracker *tracker, uint16_t root, int tall_only) {
    const int32_t largest = gf_subcells_of(SMALL_MM) >> 8,
                  gap = gf_max(gf_subcells_of(tall_only ? LINK_MM : LONELY_MM) >> 8, 1);
    gf_cell_range own = {{INT32_MAX, INT32_MAX}, {0, 0}};
    GF_EACH_CELL(cell, tracker, root) stretch_to(&own, cell);
    for (int grown = 1; grown;) {
        const gf_cell_range around = {
            {gf_max(own.first[0] - gap, 0), gf_max(own.first[1] - gap, 0)},
            {gf_min(own.last[0] + gap, GF_WIDTH - 1), gf_min(own.last[1] + gap, GF_HEIGHT - 1)}};
        if (side_of(&own) > largest) return 0;
        grown = 0;
        GF_EACH_OCCUPIED_IN(cell, tracker, around) {
            if (cell->tall < tall_only) continue;
            if (cell->track || cell->lonely) return 0;
            grown |= stretch_to(&own, cell);
            if (side_of(&own) > largest) return 0;
        }
    }
    GF_EACH_OCCUPIED_IN(cell, tracker, own) {
        if (cell->tall >= tall_only) cell->lonely = 1, cell->segment = root;
    }
    return 1;
}

/* A promising track that few particles carry, or none after a frame unseen, still gets the votes of the cells where it
 * is expected. */
static void canvass(gf_tracker *tracker, uint16_t number) {
    const gf_candidate *track = &tracker->tracks[number];
    const gf_cell_range range = gf_range_around(track->centre, track->heading, LONELY_MM, LINK_MM);
    GF_EACH_OCCUPIED_IN(cell, tracker, range) {
        const gf_candidate *rival = &tracker->tracks[cell->vote];
        if (!rival->live || rival->id || rival->support < track->support) cell->vote = number;
    }
}

/* A segment's unclaimed cells continue the track whose id most of their particles carry, or else start one. */
static void continue_track(gf_tracker *tracker, uint32_t root) {
    uint16_t vote = 0;
    int32_t lead = 0, dynamic = 0;
    GF_EACH_CELL(cell, tracker, root) {
        const gf_candidate *voted = &tracker->tracks[cell->vote];
        if (cell->track) continue;
        dynamic = gf_max(dynamic, cell->moving + cell->born);
        if (!voted->live || voted->id) continue;
        lead += (vote == cell->vote ? 1 : -1) * (cell->moving + 1 + voted->support * 64);
        if (lead < 0) vote = cell->vote, lead = -lead;
    }
    if (dynamic < GF_MASS(15) && !tracker->occupied[root].lonely) return;
    if (!vote || tracker->tracks[vote].cells) vote = gf_new_track(tracker, &tracker->tracks[vote]);
    if (!vote) return;
    tracker->tracks[vote].cells = 1;
    GF_EACH_CELL(cell, tracker, root) {
        if (!cell->track) cell->track = vote;
    }
}

/* Chains each track's cells together. */
void gf_gather_cells(gf_tracker *tracker) {
    for (uint32_t number = 1; number <= GF_MAX_TRACKS; number++) {
        gf_candidate *track = &tracker->tracks[number];
        track->first = track->cells = 0;
        track->tall = track->tall && (track->id || track->support);
    }
    for (uint32_t number = tracker->occupied_count; number >= 1; number--) {
        gf_occupied *cell = &tracker->occupied[number];
        gf_candidate *track = &tracker->tracks[cell->track];
        if (!cell->track) continue;
        cell->next = track->first;
        track->first = (uint16_t)number;
        track->cells++;
        track->tall |= cell->tall;
    }
}

void gf_assign_cells(gf_tracker *tracker) {
    tracker->vacant_track = 1;
    if (!gf_device_of(&tracker->workers)) find_segments(tracker); /* a device has done that as it filtered */
    chain_segments(tracker);
    for (uint16_t root = 1; root <= tracker->occupied_count; root++) {
        const gf_occupied *cell = &tracker->occupied[root];
        if (cell->segment != root || gf_grow_objects(tracker, root) || take_whole_if_small(tracker, root, 0)) continue;
        if (cell->tall) take_whole_if_small(tracker, root, 1);
    }
    chain_segments(tracker);
    for (uint32_t number = 1; number <= GF_MAX_TRACKS; number++) {
        const gf_candidate *track = &tracker->tracks[number];
        if (track->live && !track->id && track->support) canvass(tracker, (uint16_t)number);
    }
    for (uint32_t root = 1; root <= tracker->occupied_count; root++) {
        if (tracker->occupied[root].segment == root) continue_track(tracker, root);
    }
    gf_gather_cells(tracker);
    int regrouped = 0;
    for (uint16_t number = 1; number <= GF_MAX_TRACKS; number++) {
        if (tracker->occupied[tracker->tracks[number].first].track == number)
            regrouped |= gf_take_body(tracker, number);
    }
    if (regrouped) gf_gather_cells(tracker);
}

#endif
