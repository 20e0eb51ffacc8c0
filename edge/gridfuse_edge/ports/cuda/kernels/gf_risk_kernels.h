/* What lies ahead: the static cells and the particles against the vehicle's course, and predicted occupancy. */

/* Lists the static cells that are struck, in any order. Each step has an equal share of the threads. */
GF_KERNEL(meet_standing) {
    const gf_tracker *tracker = &gpu->tracker;
    const outlook ahead = {.course = given.risk.course};
    const uint32_t threads = GF_BLOCKS * GF_BLOCK_THREADS / STEPS, step = GF_ITEM / threads;
    GF_EACH_ITEM(part, STEPS * PARTS) {
        if (!is_seen_at(tracker, &ahead.course, (int)part))
            gf_lower(&gpu->findings.seen_for_ms, part * STEP_MS / PARTS);
    }
    if (step >= STEPS) return;
    const gf_cell_range range = gf_cells_under(&ahead.course, (int)step);
    const uint32_t width = (uint32_t)(range.last[0] - range.first[0] + 1);
    for (uint32_t n = GF_ITEM % threads; n < gf_cells_in(&range); n += threads) {
        const int32_t column = range.first[0] + (int32_t)(n % width), row = range.first[1] + (int32_t)(n / width);
        gf_standing cell = {step, (uint32_t)(row * GF_WIDTH + column), tracker->still[row * GF_WIDTH + column], 0, 0};
        if (cell.most >= FAINTEST && strikes(tracker, &ahead, (int)step, column, row, &cell))
            ((gf_standing *)given.risk.standing)[gf_count_up(&gpu->findings.standing_count, 1)] = cell;
    }
}

GF_KERNEL(meet_particles) {
    const gf_tracker *tracker = &gpu->tracker;
    outlook ahead = {.course = given.risk.course, .likely_in_ms = GF_NEVER};
    GF_EACH_ITEM(k, tracker->occupied_count) {
        const gf_occupied *cell = &tracker->occupied[k + 1];
        if (has_loose_particles(tracker, cell)) meet_particles(tracker, cell, &ahead);
    }
    for (int step = 0; step < STEPS; step++) {
        if (ahead.probability[step]) gf_raise(&gpu->findings.probability[step], (uint32_t)ahead.probability[step]);
    }
    if (ahead.likely_in_ms != GF_NEVER) gf_lower(&gpu->findings.likely_in_ms, (uint32_t)ahead.likely_in_ms);
}

/* No sum overflows: the particles carry less than a full mass for each occupied cell. */
GF_KERNEL(predict_particles) {
    const gf_tracker *tracker = &gpu->tracker;
    GF_EACH_ITEM(i, tracker->particle_count) {
        const uint32_t cell = cell_after(&tracker->particles[tracker->current], i, given.number);
        if (cell < GF_CELLS) gf_count_up(&gpu->arriving[cell], tracker->particle_mass >> 8);
    }
}

GF_KERNEL(predict_cells) {
    GF_EACH_ITEM(cell, GF_CELLS)
        gpu->spare[0][cell] = with_mass(standing_occupancy(&gpu->tracker, cell), gpu->arriving[cell]);
}
