/* The filter's cells: a thread for each cell of the grid, or for each occupied one. */

GF_KERNEL(open_step) {
    gf_tracker *tracker = &gpu->tracker;
    const gf_findings nothing = {.likely_in_ms = GF_NEVER, .seen_for_ms = STEPS * STEP_MS};
    if (GF_ITEM) return;
#define RECEIVE(field) tracker->field = given.step.field;
    GF_EACH_SCALAR(RECEIVE)
    for (int k = 0; k < GF_SNAPSHOTS; k++) tracker->snapshot_age_us[k] = given.step.snapshot_age_us[k];
    tracker->frame = given.step.frame;
    *flight_in(gpu) = flight_of(tracker, given.step.columns, given.step.rows);
    gpu->findings = nothing;
    gpu->landed = 0;
}

GF_KERNEL(shift_cells) {
    const gf_tracker *tracker = &gpu->tracker;
    GF_EACH_ITEM(cell, GF_CELLS) {
        const int32_t column = (int32_t)(cell % GF_WIDTH) + given.step.columns;
        const int32_t row = (int32_t)(cell / GF_WIDTH) + given.step.rows, kept = gf_in_grid(column, row);
        gpu->spare[0][cell] = kept ? tracker->still[row * GF_WIDTH + column] : 0;
        gpu->spare[1][cell] = kept ? tracker->empty[row * GF_WIDTH + column] : 0;
        gpu->spare[2][cell] = kept ? tracker->history[row * GF_WIDTH + column] : 0;
    }
}

GF_KERNEL(count_occupied) {
    for (uint32_t block = GF_BLOCK; block < GF_BLOCKS_FOR(GF_RUNS); block += GF_BLOCKS) {
        const uint32_t run = block * GF_BLOCK_THREADS + GF_THREAD;
        const uint32_t found = run < GF_RUNS ? occupied_in_run(gpu->grid, run * RUN) : 0;
        uint32_t total;
        const gf_cell_run within_block = {found, sum_before(gf_count_bits(found), &total)};
        if (run < GF_RUNS) gpu->tracker.runs[run] = within_block;
        if (!GF_THREAD) gpu->occupied_in_block[block] = total;
    }
}

GF_KERNEL(list_occupied) {
    gf_tracker *tracker = &gpu->tracker;
    for (uint32_t block = GF_BLOCK; block < GF_BLOCKS_FOR(GF_RUNS); block += GF_BLOCKS) {
        const uint32_t run = block * GF_BLOCK_THREADS + GF_THREAD;
        uint32_t part = 0, before;
        for (uint32_t other = GF_THREAD; other < block; other += GF_BLOCK_THREADS)
            part += gpu->occupied_in_block[other];
        sum_before(part, &before);
        if (run >= GF_RUNS) continue;
        before = gf_umin(before + tracker->runs[run].before, GF_MAX_OCCUPIED);
        const uint32_t count = list_run(tracker, gpu->grid, run * RUN, tracker->runs[run].listed, before);
        if (run == GF_RUNS - 1) tracker->occupied_count = count;
    }
}

GF_INLINE int is_in(const gf_cell_range *range, const gf_occupied *cell) {
    return cell->column >= range->first[0] && cell->column <= range->last[0] && cell->row >= range->first[1] &&
           cell->row <= range->last[1];
}

/* All that an occupied cell can work out without the others. */
GF_KERNEL(weigh_occupied) {
    gf_tracker *tracker = &gpu->tracker;
    GF_SHARED(claim, claims, GF_MAX_OBJECTS);
    for (uint32_t n = GF_THREAD; n < tracker->confirmed_count; n += GF_BLOCK_THREADS)
        claims[n] = claim_of(&tracker->tracks[tracker->confirmed[n]]);
    gf_barrier();
    GF_EACH_ITEM(k, tracker->occupied_count) {
        gf_occupied cell = tracker->occupied[k + 1];
        cell.first_arrival = landed_before(gpu, k + 1);
        cell.arrivals = landed_before(gpu, k + 2) - cell.first_arrival;
        cell.dealt += cell.arrivals;
        poll_cell(tracker, &tracker->particles[tracker->current], &cell);
        weigh_cell(tracker, &cell, gpu->grid[gf_index_of(&cell)], old_snapshots_of(tracker));
        for (uint32_t n = 0; n < tracker->confirmed_count; n++) {
            if (is_in(&claims[n].range, &cell)) claim_cell(tracker, tracker->confirmed[n], &claims[n], &cell);
        }
        if (may_connect(&cell)) cell.segment = (uint16_t)(k + 1);
        tracker->occupied[k + 1] = cell;
    }
}

/* The trees depend on the threads' order, but their roots do not: each is its segment's first cell. */
GF_KERNEL(connect_occupied) {
    GF_EACH_ITEM(k, gpu->tracker.occupied_count) {
        if (may_connect(&gpu->tracker.occupied[k + 1])) connect(&gpu->tracker, (uint16_t)(k + 1));
    }
}

GF_KERNEL(update_cells) {
    gf_tracker *tracker = &gpu->tracker;
    const ageing by = ageing_of(tracker);
    GF_EACH_ITEM(cell, GF_CELLS) {
        update_masses(&tracker->still[cell], &tracker->empty[cell], &gpu->grid[cell], 1, by);
        update_history(&tracker->history[cell], &gpu->grid[cell], 1, by);
    }
}

GF_KERNEL(record_hits) {
    gf_tracker *tracker = &gpu->tracker;
    GF_EACH_ITEM(k, tracker->occupied_count) record_hit(tracker, &tracker->occupied[k + 1], (int)given.number);
}

GF_KERNEL(narrow_mass) {
    const uint16_t *masses = given.number ? gpu->tracker.empty : gpu->tracker.still;
    GF_EACH_ITEM(cell, GF_CELLS) narrow(&masses[cell], 1, (uint8_t *)gpu->spare + cell);
}
