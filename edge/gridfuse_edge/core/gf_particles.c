/* The particles that carry the dynamic mass. All weigh the same, and only cells seen occupied are dealt any. */
#include "gf_device.h"

#if GF_HAS_TRACKER

#define MAX_SPEED (GF_MAX_SPEED_MM_S * 32 / 125) /* in 1/256 m/s, as are the speeds below */
#define SPEED(mm_s) ((mm_s) * 32 / 125)
#define WANDER_MM_S 1100   /* the deviation that a particle's velocity gains in a second */
#define AT_REST SPEED(450) /* slower particles turn into static mass, the more likely the slower */
#define SETTLING_US 25000u
#define LIGHTEST (1u << 14) /* of 2^24: more particles in one cell than this gives would be wasted */
#define SLOWED 0xFFFFu      /* an id for one step */

GF_INLINE uint32_t scramble(uint32_t bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6Bu;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35u;
    return bits ^ bits >> 16;
}

/* Random numbers come from (seed, step, purpose, particle), so they do not depend on who draws them. */
GF_INLINE uint32_t stream_of(const gf_tracker *tracker, uint32_t purpose) {
    return scramble(scramble(GF_SEED + 0x9E3779B9u) + tracker->step * 4 + purpose);
}

GF_INLINE uint32_t draw(uint32_t stream, uint32_t particle) { return scramble(stream + particle * 0x9E3779B9u); }

/* The sum of two random bytes is near enough to normal. Its deviation is 104.5, and this one's is `deviation`. */
GF_INLINE int32_t noise(uint32_t bits, int32_t deviation) {
    return (((int32_t)((bits & 255u) + (bits >> 8 & 255u)) - 255) * (deviation * 627 >> 4) + 2048) >> 12;
}

typedef struct {
    uint32_t stream;
    int32_t shift_x, shift_y; /* of the grid */
    int32_t wander, settling;
    int32_t pace, scale; /* a particle goes pace / 2^scale of 1/1024 cell for each 1/256 m/s */
} flight;

static flight flight_of(const gf_tracker *tracker, int32_t columns, int32_t rows) {
    const uint32_t us = tracker->elapsed_us;
    flight result = {stream_of(tracker, 0), columns * 1024, rows * 1024, 0, gf_chance(us, SETTLING_US) >> 8, 0, 16};
    const uint64_t variance = (uint64_t)SPEED(WANDER_MM_S) * SPEED(WANDER_MM_S) * us / 1000000;
    uint64_t pace = ((uint64_t)us << 18) / GF_RESOLUTION_UM;
    while ((uint64_t)(result.wander + 1) * (uint64_t)(result.wander + 1) <= variance) result.wander++;
    for (; pace > 0x7FFF && result.scale > 1; result.scale--) pace >>= 1;
    result.pace = (int32_t)gf_umin((uint32_t)pace, 0x7FFF);
    return result;
}

static void fly(gf_particles *restrict all, uint32_t *restrict cell_index, size_t first, size_t end, flight how) {
    for (size_t i = first; i < end; i++) {
        const uint32_t bits = draw(how.stream, (uint32_t)i);
        const int32_t vx = gf_clamp(all->vx[i] + noise(bits, how.wander), -MAX_SPEED, MAX_SPEED);
        const int32_t vy = gf_clamp(all->vy[i] + noise(bits >> 16, how.wander), -MAX_SPEED, MAX_SPEED);
        const int32_t x = all->x[i] + ((vx * how.pace + (1 << (how.scale - 1))) >> how.scale) - how.shift_x;
        const int32_t y = all->y[i] + ((vy * how.pace + (1 << (how.scale - 1))) >> how.scale) - how.shift_y;
        const int32_t slowness = gf_max(AT_REST * AT_REST - (vx * vx + vy * vy), 0);
        const int32_t dice = (int32_t)(bits * 0x9E3779B9u >> 24);
        const int inside = ((uint32_t)x < GF_WIDTH * 1024) & ((uint32_t)y < GF_HEIGHT * 1024);
        all->x[i] = x;
        all->y[i] = y;
        all->vx[i] = (int16_t)vx;
        all->vy[i] = (int16_t)vy;
        all->id[i] = (uint16_t)(all->id[i] | (dice * (AT_REST * AT_REST) < slowness * how.settling ? SLOWED : 0));
        cell_index[i] = inside ? ((uint32_t)y >> 10) * GF_WIDTH + ((uint32_t)x >> 10) : GF_CELLS;
    }
}

typedef struct {
    gf_tracker *tracker;
    flight how;
} move_job;

static void move_share(void *argument, uint32_t worker) {
    const move_job *job = argument;
    gf_tracker *tracker = job->tracker;
    uint32_t *cell_index = tracker->arrivals; /* unused until they are sorted */
    const uint32_t first = gf_share(tracker->particle_count, worker, tracker->workers.threads);
    const uint32_t end = gf_share(tracker->particle_count, worker + 1, tracker->workers.threads);
    fly(&tracker->particles[tracker->current], cell_index, first, end, job->how);
    for (size_t i = first; i < end; i++) tracker->landing[i] = gf_number_at(tracker, cell_index[i]);
}

/* Lists each occupied cell's arrivals, in the particles' order. The rest are forgotten. */
static void sort_arrivals(gf_tracker *tracker) {
    const uint16_t *id = tracker->particles[tracker->current].id;
    uint32_t *landed = (uint32_t *)tracker->particles[!tracker->current].x; /* unused until resampling */
    uint32_t count = 0, total = 0;
    for (uint32_t i = 0, end = tracker->particle_count; i < end; i++) {
        landed[count] = i;
        count += tracker->landing[i] != 0;
    }
    for (uint32_t k = 0; k < count; k++) tracker->occupied[tracker->landing[landed[k]]].dealt++;
    for (uint32_t number = 1; number <= tracker->occupied_count; number++) {
        tracker->occupied[number].first_arrival = total;
        total += tracker->occupied[number].dealt;
    }
    for (uint32_t k = 0; k < count; k++) {
        gf_occupied *cell = &tracker->occupied[tracker->landing[landed[k]]];
        tracker->arrivals[cell->first_arrival + cell->arrivals] = landed[k];
        cell->arrivals += id[landed[k]] != SLOWED;
    }
}

/* So far `dealt` counts the particles that came to the cell, slowed or not. */
GF_INLINE void poll_cell(const gf_tracker *tracker, const gf_particles *all, gf_occupied *cell) {
    const uint32_t polled = gf_umin(cell->arrivals, 64);
    int32_t vx = 0, vy = 0, lead = 0;
    uint16_t vote = 0;
    cell->slowed = cell->dealt - cell->arrivals;
    if (!polled) return;
    const uint32_t step = (cell->arrivals << 8) / polled;
    for (uint32_t n = 0; n < polled; n++) {
        const uint32_t i = tracker->arrivals[cell->first_arrival + ((n * step + step / 2) >> 8)];
        vx += all->vx[i];
        vy += all->vy[i];
        vote = lead ? vote : all->id[i]; /* Boyer and Moore's majority vote */
        lead += vote == all->id[i] ? 1 : -1;
    }
    cell->vx = (int16_t)(vx / (int32_t)polled);
    cell->vy = (int16_t)(vy / (int32_t)polled);
    cell->vote = vote;
}

static void poll_share(void *argument, uint32_t worker) {
    gf_tracker *tracker = argument;
    const gf_particles *all = &tracker->particles[tracker->current];
    const uint32_t end = gf_share(tracker->occupied_count, worker + 1, tracker->workers.threads);
    for (uint32_t k = gf_share(tracker->occupied_count, worker, tracker->workers.threads); k < end; k++)
        poll_cell(tracker, all, &tracker->occupied[k + 1]);
}

void gf_move_particles(gf_tracker *tracker, int32_t columns, int32_t rows) {
    move_job job = {tracker, flight_of(tracker, columns, rows)};
    gf_run(&tracker->workers, move_share, &job, tracker->workers.threads);
    sort_arrivals(tracker);
    gf_run(&tracker->workers, poll_share, tracker, tracker->workers.threads);
}

/* Fills a run of places with newborns, each somewhere in cell [0][0]. They are in equal parts walkers, cyclists, town
 * traffic, and traffic along the vehicle's own road at any speed. */
static void give_birth(gf_particles *restrict to, size_t first, size_t end, uint32_t heading, uint32_t stream) {
    const int32_t road_x = gf_scale(MAX_SPEED, gf_cos(heading), 15), road_y = gf_scale(MAX_SPEED, gf_sin(heading), 15);
    for (size_t i = first; i < end; i++) {
        const uint32_t bits = draw(stream, (uint32_t)i), more = scramble(bits), kind = more >> 30;
        const int32_t deviation = kind == 1 ? SPEED(3500) : kind == 2 ? SPEED(10000) : SPEED(1300);
        const int32_t along = kind == 3 ? (int32_t)(more >> 20 & 1023u) - 512 : 0;
        to->x[i] = (int32_t)(more & 1023u);
        to->y[i] = (int32_t)(more >> 10 & 1023u);
        to->vx[i] = (int16_t)gf_clamp(noise(bits, deviation) + (along * road_x >> 9), -MAX_SPEED, MAX_SPEED);
        to->vy[i] = (int16_t)gf_clamp(noise(bits >> 16, deviation) + (along * road_y >> 9), -MAX_SPEED, MAX_SPEED);
    }
}

#define BATCH (GF_HAS_VECTORS ? 16u : 1u)

GF_INLINE void settle_in(gf_particles *to, size_t first, size_t count, int32_t x, int32_t y, uint16_t id) {
    for (size_t k = 0; k < count; k++) to->x[first + k] = (to->x[first + k] & 1023) | x;
    for (size_t k = 0; k < count; k++) to->y[first + k] = (to->y[first + k] & 1023) | y;
    for (size_t k = 0; k < count; k++) to->id[first + k] = id;
}

/* A cell's places go to its arrivals, evenly picked, in the share of the mass that they explain. */
typedef struct {
    uint32_t kept;
    uint32_t at, step; /* among the arrivals, in 256ths */
} picking;

GF_INLINE picking picking_of(const gf_occupied *cell, uint32_t number, uint32_t stream) {
    const uint32_t bits = draw(~stream, number);
    const uint32_t share = ((uint32_t)cell->moving << 8) / (uint32_t)(cell->moving + cell->born);
    const uint32_t kept = cell->arrivals ? (cell->dealt * share + (bits & 255u)) >> 8 : 0;
    const uint32_t step = kept ? (cell->arrivals << 8) / kept : 0;
    const picking pick = {kept, (uint32_t)((uint64_t)step * (bits >> 16) >> 16), step};
    return pick;
}

GF_INLINE void inherit(gf_particles *to, size_t i, const gf_particles *from, uint32_t parent, uint16_t id) {
    to->x[i] = from->x[parent];
    to->y[i] = from->y[parent];
    to->vx[i] = from->vx[parent];
    to->vy[i] = from->vy[parent];
    to->id[i] = id;
}

/* In an object, newborns start at its velocity. */
GF_INLINE void join_track(gf_particles *to, size_t first, size_t end, const gf_candidate *track, uint32_t stream) {
    if (!track->id) return;
    const int32_t vx = SPEED(track->velocity[0]), vy = SPEED(track->velocity[1]);
    for (size_t i = first; i < end; i++) {
        to->vx[i] = (int16_t)gf_clamp(vx + noise(draw(stream, (uint32_t)i), SPEED(250)), -MAX_SPEED, MAX_SPEED);
        to->vy[i] = (int16_t)gf_clamp(vy + noise(draw(stream, (uint32_t)i) >> 16, SPEED(250)), -MAX_SPEED, MAX_SPEED);
    }
}

/* Newborns keep the places that no arrival takes. */
static void deal_cell(const gf_tracker *tracker, uint32_t number, uint32_t stream, size_t room,
                      const gf_particles *restrict from, gf_particles *restrict to) {
    const gf_occupied *cell = &tracker->occupied[number];
    const uint32_t *arrivals = tracker->arrivals + cell->first_arrival;
    const size_t first = cell->first_dealt, end = first + cell->dealt;
    const int32_t x = cell->column * 1024, y = cell->row * 1024;
    const uint16_t id = cell->track;
    picking pick = picking_of(cell, number, stream);
    GF_SHORT_LOOP
    for (size_t i = first; i < first + pick.kept; i++, pick.at += pick.step)
        inherit(to, i, from, arrivals[pick.at >> 8], id);
    /* Whole batches are quicker. What they spoil belongs to later cells, which put it right. */
    size_t born = first + pick.kept;
    for (; born < end && born + BATCH <= room; born += BATCH) settle_in(to, born, BATCH, x, y, id);
    if (born < end) settle_in(to, born, end - born, x, y, id);
    join_track(to, first + pick.kept, end, &tracker->tracks[id], stream);
}

static void deal_share(void *argument, uint32_t worker) {
    gf_tracker *tracker = argument;
    gf_particles *to = &tracker->particles[!tracker->current];
    const uint32_t stream = stream_of(tracker, 1);
    const uint32_t first = gf_share(tracker->occupied_count, worker, tracker->workers.threads) + 1;
    const uint32_t last = gf_share(tracker->occupied_count, worker + 1, tracker->workers.threads);
    if (first > last) return;
    const size_t end = tracker->occupied[last].first_dealt + tracker->occupied[last].dealt;
    give_birth(to, tracker->occupied[first].first_dealt, end, tracker->frame.heading, stream);
    for (uint32_t number = first; number <= last; number++) {
        if (tracker->occupied[number].dealt)
            deal_cell(tracker, number, stream, end, &tracker->particles[tracker->current], to);
    }
}

/* Deals the budget to the cells in proportion to their dynamic mass. A device fills the places later. */
void gf_resample(gf_tracker *tracker) {
    uint64_t total = 0;
    for (uint32_t number = 1; number <= tracker->occupied_count; number++) {
        total += (uint64_t)(tracker->occupied[number].moving + tracker->occupied[number].born) << 8;
    }
    const uint32_t mass = gf_umax((uint32_t)(total / GF_PARTICLES) + 1, LIGHTEST);
    uint32_t left_over = stream_of(tracker, 2) % mass, count = 0;
    for (uint32_t number = 1; number <= tracker->occupied_count; number++) {
        gf_occupied *cell = &tracker->occupied[number];
        const uint64_t due = left_over + ((uint64_t)(cell->moving + cell->born) << 8);
        cell->first_dealt = count;
        cell->dealt = (uint32_t)(due / mass);
        left_over = (uint32_t)(due % mass);
        count += cell->dealt;
    }
    if (!gf_device_of(&tracker->workers)) gf_run(&tracker->workers, deal_share, tracker, tracker->workers.threads);
    tracker->current = !tracker->current;
    tracker->particle_count = count;
    tracker->particle_mass = mass;
}

#endif
