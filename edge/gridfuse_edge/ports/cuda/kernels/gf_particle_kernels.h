/* Particles: they fly, are sorted by the cell that they land in, and are dealt again.
 *
 * A cell picks from its arrivals in the particles' order, so the sort is a stable radix sort, in two passes.
 */

_Static_assert(sizeof(flight) <= sizeof(((gf_gpu *)0)->job), "gf_gpu has no room for a flight");

GF_INLINE flight *flight_in(gf_gpu *gpu) { return (flight *)gpu->job; }

/* Returns the sum of the values of the block's earlier threads, and sets that of all. Every thread must call it. */
GF_INLINE uint32_t sum_before(uint32_t value, uint32_t *total) {
    enum { GROUP = 16, GROUPS = GF_BLOCK_THREADS / GROUP };
    GF_SHARED(uint32_t, values, GF_BLOCK_THREADS);
    GF_SHARED(uint32_t, groups, GROUPS);
    const uint32_t own = GF_THREAD / GROUP;
    uint32_t before = 0;
    values[GF_THREAD] = value;
    gf_barrier();
    for (uint32_t k = 0; k < GROUP; k++) before += k < GF_THREAD % GROUP ? values[own * GROUP + k] : 0;
    if (GF_THREAD % GROUP == GROUP - 1) groups[own] = before + value;
    gf_barrier();
    *total = 0;
    for (uint32_t group = 0; group < GROUPS; group++) {
        before += group < own ? groups[group] : 0;
        *total += groups[group];
    }
    return before;
}

/* Slowed particles are only counted, so they land nowhere as far as the sort goes. */
GF_KERNEL(move_particles) {
    gf_tracker *tracker = &gpu->tracker;
    gf_particles *all = &tracker->particles[tracker->current];
    const flight how = *flight_in(gpu);
    GF_EACH_ITEM(i, tracker->particle_count) {
        fly(all, tracker->arrivals, i, (size_t)i + 1, how);
        const uint16_t number = gf_number_at(tracker, tracker->arrivals[i]);
        if (number && all->id[i] == SLOWED) gf_count_up(&tracker->occupied[number].dealt, 1);
        tracker->landing[i] = all->id[i] == SLOWED ? 0 : number;
    }
}

GF_INLINE uint32_t tiles_in(const gf_gpu *gpu) { return GF_TILES_FOR(gpu->tracker.particle_count); }

/* The landing at a place in the order that a pass starts from; 0 if there is nothing to sort. */
GF_INLINE uint32_t landing_at(const gf_gpu *gpu, uint32_t pass, uint32_t place) {
    if (pass) return place < gpu->landed ? gpu->half_sorted_landing[place] : 0;
    return place < gpu->tracker.particle_count ? gpu->tracker.landing[place] : 0;
}

GF_INLINE uint32_t digit_of(uint32_t landing, uint32_t pass) { return landing >> 8 * pass & 255u; }

GF_KERNEL(count_digits) {
    GF_SHARED(uint32_t, counts, GF_DIGITS);
    for (uint32_t tile = GF_BLOCK; tile < tiles_in(gpu); tile += GF_BLOCKS) {
        counts[GF_THREAD] = 0;
        gf_barrier();
        for (uint32_t at = 0; at < GF_SORT_TILE; at += GF_BLOCK_THREADS) {
            const uint32_t landing = landing_at(gpu, given.number, tile * GF_SORT_TILE + at + GF_THREAD);
            if (landing) gf_count_up(&counts[digit_of(landing, given.number)], 1);
        }
        gf_barrier();
        gpu->digit_counts[GF_THREAD][tile] = counts[GF_THREAD];
    }
}

/* Turns each tile's count of a digit into that of the tiles before it. */
GF_KERNEL(sum_digits) {
    const uint32_t first = gf_share(tiles_in(gpu), GF_THREAD, GF_BLOCK_THREADS);
    const uint32_t end = gf_share(tiles_in(gpu), GF_THREAD + 1, GF_BLOCK_THREADS);
    for (uint32_t digit = GF_BLOCK; digit < GF_DIGITS; digit += GF_BLOCKS) {
        uint32_t *counts = gpu->digit_counts[digit], own = 0, total;
        for (uint32_t tile = first; tile < end; tile++) own += counts[tile];
        uint32_t before = sum_before(own, &total);
        for (uint32_t tile = first; tile < end; tile++) {
            const uint32_t count = counts[tile];
            counts[tile] = before;
            before += count;
        }
        if (!GF_THREAD) gpu->digit_totals[digit] = total;
    }
}

/* Each thread raises its bit under its particle's digit; the bits before it there give the particle's rank. */
GF_KERNEL(sort_by_digit) {
    enum { WORDS = GF_BLOCK_THREADS / 32 };
    GF_SHARED(uint32_t, raised, WORDS *GF_DIGITS);
    GF_SHARED(uint32_t, next_place, GF_DIGITS);
    const uint32_t pass = given.number, own_word = GF_THREAD / 32, own_bit = 1u << GF_THREAD % 32;
    uint32_t *particles = pass ? gpu->tracker.arrivals : gpu->half_sorted, landed;
    uint16_t *landings = pass ? gpu->tracker.landing : gpu->half_sorted_landing;
    for (uint32_t word = 0; word < WORDS; word++) raised[word * GF_DIGITS + GF_THREAD] = 0;
    const uint32_t digit_start = sum_before(gpu->digit_totals[GF_THREAD], &landed);
    if (!pass && !GF_ITEM) gpu->landed = landed;
    for (uint32_t tile = GF_BLOCK; tile < tiles_in(gpu); tile += GF_BLOCKS) {
        if (pass && tile * GF_SORT_TILE >= landed) break;
        next_place[GF_THREAD] = digit_start + gpu->digit_counts[GF_THREAD][tile];
        for (uint32_t at = 0; at < GF_SORT_TILE; at += GF_BLOCK_THREADS) {
            const uint32_t from = tile * GF_SORT_TILE + at + GF_THREAD;
            const uint32_t landing = landing_at(gpu, pass, from), digit = digit_of(landing, pass);
            if (landing) __atomic_fetch_or(&raised[own_word * GF_DIGITS + digit], own_bit, __ATOMIC_RELAXED);
            gf_barrier();
            if (landing) {
                uint32_t to = next_place[digit] + gf_count_bits(raised[own_word * GF_DIGITS + digit] & (own_bit - 1));
                for (uint32_t word = 0; word < own_word; word++) to += gf_count_bits(raised[word * GF_DIGITS + digit]);
                particles[to] = pass ? gpu->half_sorted[from] : from;
                landings[to] = (uint16_t)landing;
            }
            gf_barrier();
            for (uint32_t word = 0; word < WORDS; word++) {
                next_place[GF_THREAD] += gf_count_bits(raised[word * GF_DIGITS + GF_THREAD]);
                raised[word * GF_DIGITS + GF_THREAD] = 0;
            }
            gf_barrier();
        }
    }
}

/* How many of the sorted particles landed in cells before this one. */
GF_INLINE uint32_t landed_before(const gf_gpu *gpu, uint32_t number) {
    uint32_t low = 0, high = gpu->landed;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (gpu->tracker.landing[middle] < number) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* A warp takes a cell. The host has made the new particles the current ones already. */
GF_KERNEL(deal_particles) {
    gf_tracker *tracker = &gpu->tracker;
    const gf_particles *from = &tracker->particles[!tracker->current];
    gf_particles *to = &tracker->particles[tracker->current];
    const uint32_t stream = stream_of(tracker, 1), heading = tracker->frame.heading;
    GF_EACH_ITEM(item, tracker->occupied_count * GF_WARP) {
        const uint32_t number = item / GF_WARP + 1, lane = item % GF_WARP;
        const gf_occupied cell = tracker->occupied[number];
        if (!lane) store_cell(tracker, &cell);
        if (lane >= cell.dealt) continue;
        const picking pick = picking_of(&cell, number, stream);
        for (uint32_t n = lane; n < cell.dealt; n += GF_WARP) {
            const size_t i = cell.first_dealt + n;
            if (n < pick.kept) {
                inherit(to, i, from, tracker->arrivals[cell.first_arrival + ((pick.at + n * pick.step) >> 8)],
                        cell.track);
                continue;
            }
            give_birth(to, i, i + 1, heading, stream);
            settle_in(to, i, 1, cell.column * 1024, cell.row * 1024, cell.track);
            join_track(to, i, i + 1, &tracker->tracks[cell.track], stream);
        }
    }
}
