/* The sweep of gf_sweep.c, compiled once for each quadrant. Every arc pays for each of its rings, so on many harts the
 * cost of starting a ring matters as much as that of its cells. */
#ifndef GF_ARC_SWEEP_H
#define GF_ARC_SWEEP_H

GF_INLINE void sweep_quadrant(const gf_reading *reading, gf_sweep *sweep, int32_t quadrant, int blank) {
    const quadrant_view view = view_of(reading, sweep, quadrant);
    const int32_t pitch = quadrant & 1 ? 1 : GF_WIDTH, line_pitch = quadrant & 1 ? GF_WIDTH : 1;
    int32_t low = 1, high = sweep->step_count, ring = 0;
    while (ring < view.rings && !sweep->first_step[ring]) ring++;
    while (ring < view.rings) {
        apply_steps(&view, ring);
        narrow(sweep, &low, &high);
        if (sweep->steps[low].next == APPLIED) return;
        const int32_t first_bin = sweep->first_bin, end_bin = sweep->end_bin;
        do {
            const ring_span span = span_within(&view, ring, first_bin, end_bin);
            if (span.first >= span.end) continue;
            gf_cell *line = view.grid + line_of(&view, ring) * line_pitch;
            add_cells(line, sweep->level + GF_LEVEL_MARGIN, span, pitch, CELL_UNIT(view.free), blank);
        } while (++ring < view.rings && !sweep->first_step[ring]);
    }
}

GF_APART void sweep_arc(const gf_reading *reading, gf_sweep *sweep, int32_t quadrant) {
    if (!sweep->step_count) return;
    gf_fill_memory(sweep->level, 0, sizeof sweep->level);
    const int blank = view_of(reading, sweep, 0).blank;
    GF_UNROLLED
    for (int32_t each = 0; each < 4; each++) {
        if (each == quadrant && blank) sweep_quadrant(reading, sweep, each, 1);
        else if (each == quadrant) sweep_quadrant(reading, sweep, each, 0);
    }
}

#endif
