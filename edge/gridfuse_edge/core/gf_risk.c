/* Collision risk: static cells, particles and tracks, projected forward against the vehicle's course.
 *
 * Cells of one thing collide together, so the probability at a horizon is the greatest that any one cell or track has,
 * not a sum. What has not been borne out by several frames counts at half its mass, and so cannot raise an alert.
 */
#include "gf_risk.h"

#include "gf_device.h"

#if GF_HAS_TRACKER

#define STEP_MS GF_RISK_STEP_MS
#define STEPS GF_RISK_STEP_COUNT
#define LIKELY (GF_CERTAIN / 2 + 1)
#define WARNS_WITHIN_MS 2000
#define CRITICAL_WITHIN_MS 1000
#define MARGIN_MM (GF_CELL_MM / 2) /* a cell's centre stands for all of it */
#define FAINTEST GF_MASS(5)        /* less mass in a cell is not followed */
#define SAMPLES 16                 /* futures of one cell or track */
#define UNCONFIRMED_DEVIATION_MM_S 400
#define MAY_MOVE_FROM (GF_CONFIRMED_AT / 4) /* these are amounts of a track's support */
#define COUNTS_FROM (GF_CONFIRMED_AT / 2)
#define MEASURED_AS (3 * GF_CONFIRMED_AT / 2)
#define YOUNG_BELOW (3 * GF_CONFIRMED_AT)
#define PROVEN_FROM (5 * GF_CONFIRMED_AT)
#define UNPROVEN_HOLDS_MS 1750    /* how far ahead the velocity of any other track is trusted */
#define NEWCOMERS_WITHIN_MM 28000 /* of where the vehicle will be in 1.5 s */
#define SLOWS_FROM_MM_S2 850
#define BRAKES_FROM_MM_S2 1500
#define HARDEST_BRAKING_MM_S2 10000

typedef struct {
    gf_course course;
    int32_t probability[STEPS];
    int32_t likely_in_ms;
} outlook;

/* `mass` is all that has collided by then. */
static void note(outlook *ahead, int32_t ms, int32_t mass) {
    if (ms == GF_NEVER) return;
    for (int32_t step = ms / STEP_MS; step < STEPS; step++)
        ahead->probability[step] = gf_max(ahead->probability[step], mass);
    if (mass >= LIKELY) ahead->likely_in_ms = gf_min(ahead->likely_in_ms, ms);
}

/* Each of the times has an equal share of the mass. */
static void note_all(outlook *ahead, const int32_t *times, int32_t count, int32_t mass) {
    for (int32_t n = 0; n < count; n++) {
        int32_t collided = 0;
        for (int32_t other = 0; other < count; other++) collided += times[other] <= times[n];
        note(ahead, times[n], mass * collided / count);
    }
}

/* A point that starts inside the footprint is the vehicle itself, and one within the margin has to come nearer. */
static int32_t point_collision_ms(const outlook *ahead, const gf_mover *point) {
    const int32_t ms = gf_collision_ms(&ahead->course, point, MARGIN_MM, 0);
    if (ms) return ms;
    return gf_touches_now(&ahead->course, point, 0) ? GF_NEVER : gf_collision_ms(&ahead->course, point, 0, 0);
}

/* Whether a cell or its neighbours were hit in enough of the snapshots, or else in none, as it is only remembered. A
 * low return may be grass or a slope. In the first frames no track is confirmed, so a car ahead seems to stand. */
static int has_stood(const gf_tracker *tracker, int32_t column, int32_t row) {
    uint32_t hits = 0, tall = 0;
    for (int32_t y = gf_max(row - 1, 0); y <= gf_min(row + 1, GF_HEIGHT - 1); y++) {
        for (int32_t x = gf_max(column - 1, 0); x <= gf_min(column + 1, GF_WIDTH - 1); x++) {
            const uint32_t history = tracker->history[y * GF_WIDTH + x];
            hits |= history & 0xFFu;
            tall |= history & ~history >> 8 & 0xFFu;
        }
    }
    const int32_t count = (int32_t)gf_count_bits(hits);
    return !count || count >= (tracker->snapshots < GF_SNAPSHOTS ? 5 : tall ? 3 : 4);
}

static int32_t standing_mass(const gf_tracker *tracker, int32_t column, int32_t row) {
    const int32_t index = row * GF_WIDTH + column, mass = tracker->still[index];
    const uint16_t number = gf_number_at(tracker, (uint32_t)index);
    const gf_candidate *track = &tracker->tracks[tracker->occupied[number].track];
    const int may_move = track->id || track->support >= MAY_MOVE_FROM;
    const int may_be_a_trail = !number && mass < GF_MASS(95);
    return may_move || may_be_a_trail || !has_stood(tracker, column, row) ? mass / 2 : mass;
}

gf_cell_range gf_cells_under(const gf_course *course, int step) {
    const int32_t length = GF_FOOTPRINT_HALF_LENGTH_MM + MARGIN_MM, width = GF_FOOTPRINT_HALF_WIDTH_MM + MARGIN_MM;
    gf_cell_range range = gf_range_around(course->centre[step], course->heading[step], length, width);
    const gf_cell_range to = gf_range_around(course->centre[step + 1], course->heading[step + 1], length, width);
    for (int axis = 0; axis < 2; axis++) {
        range.first[axis] = gf_min(range.first[axis], to.first[axis]);
        range.last[axis] = gf_max(range.last[axis], to.last[axis]);
    }
    return range;
}

/* Whether a cell with this static mass, passed over during a step, would add nothing to what has been met. */
GF_INLINE int is_outdone(const outlook *ahead, int step, int32_t most) {
    return most <= ahead->probability[step] && (most < LIKELY || ahead->likely_in_ms < step * STEP_MS);
}

/* Returns whether the footprint passes over a cell during a step, and if so sets its time and mass. */
GF_INLINE int strikes(const gf_tracker *tracker, const outlook *ahead, int step, int32_t column, int32_t row,
                      gf_standing *cell) {
    const gf_mover point = {.at = {gf_centre_mm(column), gf_centre_mm(row)}};
    if (!gf_passes_over(&ahead->course, step, &point, MARGIN_MM)) return 0;
    cell->ms = point_collision_ms(ahead, &point);
    cell->mass = standing_mass(tracker, column, row);
    return 1;
}

/* The filter remembers static cells that are out of sight now, as they are close to most vehicles. */
static void meet_static_cells(const gf_tracker *tracker, outlook *ahead, int step) {
    const gf_cell_range range = gf_cells_under(&ahead->course, step);
    for (int32_t row = range.first[1]; row <= range.last[1]; row++) {
        for (int32_t column = range.first[0]; column <= range.last[0]; column++) {
            const int32_t most = tracker->still[row * GF_WIDTH + column];
            gf_standing cell;
            if (most < FAINTEST || is_outdone(ahead, step, most)) continue;
            if (strikes(tracker, ahead, step, column, row, &cell)) note(ahead, cell.ms, cell.mass);
        }
    }
}

GF_INLINE int has_loose_particles(const gf_tracker *tracker, const gf_occupied *cell) {
    return cell->moving >= 2 * FAINTEST && !tracker->tracks[cell->track].id;
}

/* Newborns' velocities are guesses, so only the particles that have fitted a frame count. */
static void meet_particles(const gf_tracker *tracker, const gf_occupied *cell, outlook *ahead) {
    const gf_particles *all = &tracker->particles[tracker->current];
    const gf_mover mean = {.at = {gf_centre_mm(cell->column), gf_centre_mm(cell->row)},
                           .velocity = {cell->vx * 125 / 32, cell->vy * 125 / 32}};
    const uint32_t usable = (uint32_t)((uint64_t)cell->dealt * cell->moving / (uint32_t)(cell->moving + cell->born));
    const int32_t count = (int32_t)gf_umin(usable, SAMPLES);
    int32_t times[SAMPLES];
    if (count < SAMPLES / 4 || gf_collision_ms(&ahead->course, &mean, 0, 500) == GF_NEVER) return;
    for (int32_t n = 0; n < count; n++) {
        const uint32_t i = cell->first_dealt + usable * (uint32_t)n / (uint32_t)count;
        const gf_mover particle = {.at = {gf_mm_of(all->x[i] >> 2), gf_mm_of(all->y[i] >> 2)},
                                   .velocity = {all->vx[i] * 125 / 32, all->vy[i] * 125 / 32}};
        times[n] = point_collision_ms(ahead, &particle);
    }
    note_all(ahead, times, count, cell->moving / 2);
}

/* The filter's velocity and acceleration lag behind a braking vehicle's, so once they show that it slows, both are
 * taken from a parabola through its past places. */
static void allow_for_braking(const gf_tracker *tracker, const gf_candidate *track, gf_mover *thing) {
    const uint32_t marks[2] = {GF_SNAPSHOTS / 2 - !tracker->keeps_present, GF_SNAPSHOTS - 1};
    int32_t mean_speed[2], age_ms[2], way[2];
    if (!track->vehicle || !track->cells || tracker->snapshots < GF_SNAPSHOTS ||
        track->acceleration[0] > -SLOWS_FROM_MM_S2)
        return;
    for (int k = 0; k < 2; k++) {
        const int32_t *was_at = track->was_at[marks[k]];
        gf_to_axes(track->heading, track->measured_at[0] - was_at[0], track->measured_at[1] - was_at[1], way);
        age_ms[k] = (int32_t)(tracker->snapshot_age_us[marks[k]] / 1000);
        mean_speed[k] = gf_clamp(way[0], -1000000, 1000000) * 1000 / age_ms[k];
    }
    const int32_t lost = gf_clamp(mean_speed[1] - mean_speed[0], 0, 100000);
    const int32_t braking = gf_min(lost * 2000 / (age_ms[1] - age_ms[0]), HARDEST_BRAKING_MM_S2);
    if (braking < BRAKES_FROM_MM_S2 || track->age_ms < (uint32_t)age_ms[1] + 300) return;
    const int32_t speed = gf_clamp(mean_speed[0] - braking * gf_min(age_ms[0], 1000) / 2000, 0, gf_speed(track));
    gf_from_axes(track->heading, speed, 0, thing->velocity);
    thing->stops_in_ms = gf_max(speed * 1000 / braking, 1);
}

static int32_t square_root(int32_t square) {
    int32_t root = 0;
    for (int32_t bit = 1 << 13; bit; bit >>= 1) root += (root + bit) * (root + bit) <= square ? bit : 0;
    return root;
}

/* With their opposites, equally likely draws from a normal distribution in two dimensions, in 1/16 deviation. */
static const int8_t draws[SAMPLES / 2][2] = {{6, 0},    {-8, 7},   {1, -14}, {10, 14},
                                             {-20, -4}, {21, -13}, {-8, 28}, {-17, -27}};

static void meet_track(gf_tracker *tracker, const gf_candidate *track, outlook *ahead) {
    gf_mover box = {.stops_in_ms = 0};
    int32_t times[SAMPLES], deviation[2], error[2];
    for (int axis = 0; axis < 2; axis++) {
        box.at[axis] = track->centre[axis];
        box.velocity[axis] = track->velocity[axis];
        box.heading[axis] = track->heading[axis];
        box.half_size[axis] = track->half_size[axis];
        deviation[axis] = track->id ? square_root(track->spread[axis].vv) : UNCONFIRMED_DEVIATION_MM_S;
    }
    if (track->id) allow_for_braking(tracker, track, &box);
    if (gf_collision_ms(&ahead->course, &box, MARGIN_MM, 2 * (deviation[0] + deviation[1])) == GF_NEVER) return;
    if (track->cells && gf_touches_now(&ahead->course, &box, MARGIN_MM)) { /* this close, a box is too rough */
        GF_EACH_CELL(cell, tracker, track->first) {
            const gf_mover point = {.at = {gf_centre_mm(cell->column), gf_centre_mm(cell->row)},
                                    .velocity = {track->velocity[0], track->velocity[1]}};
            note(ahead, point_collision_ms(ahead, &point), gf_confidence(track));
        }
        return;
    }
    for (int n = 0; n < SAMPLES; n++) {
        const int32_t sixteenths = n & 1 ? -16 : 16;
        gf_mover future = box;
        gf_from_axes(track->heading, draws[n / 2][0] * deviation[0] / sixteenths,
                     draws[n / 2][1] * deviation[1] / sixteenths, error);
        for (int axis = 0; axis < 2; axis++) future.velocity[axis] += error[axis];
        times[n] = gf_collision_ms(&ahead->course, &future, MARGIN_MM, 0);
    }
    note_all(ahead, times, SAMPLES, gf_confidence(track) / 2);
    for (int n = 0; n < SAMPLES && track->support < PROVEN_FROM; n++)
        times[n] = times[n] > UNPROVEN_HOLDS_MS ? GF_NEVER : times[n];
    note_all(ahead, times, SAMPLES, gf_confidence(track));
}

/* Whether a track lies where something that has only just come into view could matter. */
static int is_within_reach(const gf_tracker *tracker, const gf_candidate *track, const outlook *ahead) {
    const gf_occupied *cell = &tracker->occupied[track->first];
    const int32_t *then = ahead->course.centre[1500 / STEP_MS];
    const int32_t reach = NEWCOMERS_WITHIN_MM + GF_FOOTPRINT_HALF_LENGTH_MM;
    return track->cells && gf_length(gf_centre_mm(cell->column) - then[0], gf_centre_mm(cell->row) - then[1]) < reach;
}

static void meet_tracks(gf_tracker *tracker, outlook *ahead) {
    for (uint32_t number = 1; number <= GF_MAX_TRACKS; number++) {
        const gf_candidate *track = &tracker->tracks[number];
        if (!track->live || (!track->id && track->cells < 3 && track->support < COUNTS_FROM)) continue;
        gf_candidate copy = *track;
        const int young = !track->id || track->support < YOUNG_BELOW;
        if (young && is_within_reach(tracker, track, ahead) && gf_measure_newcomer(tracker, &copy)) {
            copy.id = 0;
            copy.support = (int16_t)gf_max(copy.support, MEASURED_AS);
        }
        if (!copy.id && (copy.support < COUNTS_FROM || !copy.cells)) continue;
        if (!copy.id) gf_fit_box(tracker, &copy, 1);
        meet_track(tracker, &copy, ahead);
    }
}

#define PARTS 10 /* of a step */

/* Whether the middle of the vehicle's leading end is on a cell that is known to be empty, so far along the course. */
GF_INLINE int is_seen_at(const gf_tracker *tracker, const gf_course *course, int part) {
    const int32_t lead = (GF_FOOTPRINT_HALF_LENGTH_MM + GF_CELL_MM) * (tracker->frame.forward_mm_s < 0 ? -1 : 1);
    const int32_t *from = course->centre[part / PARTS], *to = course->centre[part / PARTS + 1];
    int32_t cell[2];
    gf_from_axes(course->heading[part / PARTS], lead, 0, cell);
    for (int axis = 0; axis < 2; axis++) {
        const int32_t way = (to[axis] - from[axis]) * (part % PARTS) / PARTS;
        cell[axis] = gf_subcells_of(cell[axis] + from[axis] + way) >> 8;
    }
    return gf_in_grid(cell[0], cell[1]) && tracker->empty[cell[1] * GF_WIDTH + cell[0]] >= GF_MASS(15);
}

/* Meets the static cells and the particles. Returns for how many ms the course has been seen empty. */
GF_INLINE int32_t meet_cells(const gf_tracker *tracker, outlook *ahead) {
    int part = 0;
    for (int step = 0; step < STEPS; step++) meet_static_cells(tracker, ahead, step);
    for (uint32_t number = 1; number <= tracker->occupied_count; number++) {
        const gf_occupied *cell = &tracker->occupied[number];
        if (has_loose_particles(tracker, cell)) meet_particles(tracker, cell, ahead);
    }
    while (part < STEPS * PARTS && is_seen_at(tracker, &ahead->course, part)) part++;
    return part * STEP_MS / PARTS;
}

/* The same from a device's findings. Which static cells are outdone depends on their order, so they come as a list. */
GF_INLINE int32_t take_findings(gf_device *device, outlook *ahead) {
    gf_findings found;
    const gf_standing *cells = device->await_findings(device, &found);
    for (uint32_t n = 0; n < found.standing_count; n++) {
        if (!is_outdone(ahead, (int)cells[n].step, cells[n].most)) note(ahead, cells[n].ms, cells[n].mass);
    }
    for (int step = 0; step < STEPS; step++)
        ahead->probability[step] = gf_max(ahead->probability[step], (int32_t)found.probability[step]);
    ahead->likely_in_ms = gf_min(ahead->likely_in_ms, (int32_t)found.likely_in_ms);
    return (int32_t)found.seen_for_ms;
}

void gf_assess_risk(gf_tracker *tracker) {
    outlook ahead = {.likely_in_ms = GF_NEVER};
    gf_risk *risk = &tracker->risk;
    gf_device *device = gf_device_of(&tracker->workers);
    gf_plan_course(&tracker->frame, &ahead.course);
    meet_tracks(tracker, &ahead);
    risk->seen_for_ms = (uint16_t)(device ? take_findings(device, &ahead) : meet_cells(tracker, &ahead));
    for (int step = 0; step < STEPS; step++) risk->probability[step] = (uint16_t)ahead.probability[step];
    risk->collision_in_ms = (uint16_t)gf_min(ahead.likely_in_ms, 65535);
    risk->alert = (uint16_t)((ahead.likely_in_ms <= WARNS_WITHIN_MS) + (ahead.likely_in_ms <= CRITICAL_WITHIN_MS));
}

const gf_risk *gf_collision_risk(const gf_tracker *tracker) { return &tracker->risk; }

#endif
