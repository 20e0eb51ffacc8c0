/* Adds free space to the grid, ring by ring, with a counter per bin. */
#include "gf_rings.h"
#include "gf_simd.h"

/* Where cells are bytes the counters hold the evidence itself, which saves a multiplication per cell. */
#define COUNTER_UNIT(free) (GF_CELL_BYTES == 1 ? (free) : 1)
#define CELL_UNIT(free) (GF_CELL_BYTES == 1 ? 1 : (free))

#define APPLIED 0xFFFFu /* in place of a step's link */

GF_INLINE void apply_steps(const quadrant_view *view, int32_t ring) {
    gf_sweep *sweep = view->sweep;
    for (uint32_t step = sweep->first_step[ring], next; step && step <= GF_STEP_ROOM; step = next) {
        next = sweep->steps[step].next;
        if (!GF_VECTORS) sweep->steps[step].next = APPLIED;
        const int32_t packed = sweep->steps[step].bin_and_change;
        int8_t *level = &sweep->level[GF_LEVEL_MARGIN + (packed >> 4 & GF_BIN_MASK)];
        *level = (int8_t)(*level + ((packed & 15) - 8) * COUNTER_UNIT(view->free));
    }
}

GF_INLINE ring_span span_of(const quadrant_view *view, int32_t ring) {
    return span_within(view, ring, view->sweep->first_bin, view->sweep->end_bin);
}

GF_INLINE int32_t line_of(const quadrant_view *view, int32_t ring) { return (view->along >> 8) + view->outward * ring; }

#if !GF_VECTORS

GF_INLINE void add_cells(gf_cell *line, const int8_t *level, ring_span span, int32_t pitch, int32_t unit, int blank) {
    const int32_t end = gf_min(span.end, pitch == 1 ? GF_WIDTH : GF_HEIGHT);
    int32_t at = span.first;
    GF_UNROLLED
    for (int halvings = 0; halvings < 5; halvings++) {
        const int32_t run = 16 >> halvings;
        for (int again = 1; again && at <= end - run; at += run, again = !halvings) {
            gf_cell *cell = line + at * pitch;
            GF_UNROLLED
            for (int32_t k = 0; k < run; k++, span.position += span.stride) {
                const int32_t evidence = level[span.position >> GF_BIN_SHIFT & GF_BIN_MASK] * unit;
                cell[k * pitch] = (gf_cell)(blank ? evidence : cell[k * pitch] + evidence);
            }
        }
    }
}

/* Bins whose steps have all been applied are free no longer, so those at either side are left out from here on. */
GF_INLINE void narrow(gf_sweep *sweep, int32_t *low, int32_t *high) {
    while (*low < *high && sweep->steps[*low].next == APPLIED) ++*low;
    while (*low < *high && sweep->steps[*high].next == APPLIED) --*high;
    sweep->first_bin = sweep->steps[*low].bin_and_change >> 4;
    sweep->end_bin = (sweep->steps[*high].bin_and_change >> 4) + 1;
}

static void sweep_rings(const quadrant_view *view, int rings_are_rows) {
    const int8_t *level = view->sweep->level + GF_LEVEL_MARGIN;
    const int32_t unit = CELL_UNIT(view->free), rings = view->last_ring;
    int32_t low = 1, high = view->sweep->step_count;
    for (int32_t ring = 0; ring < rings; ring++) {
        if (view->sweep->first_step[ring]) {
            apply_steps(view, ring);
            narrow(view->sweep, &low, &high);
        }
        const ring_span span = span_of(view, ring);
        if (span.first >= span.end) continue;
        if (rings_are_rows) {
            gf_cell *line = view->grid + gf_clamp(line_of(view, ring), 0, GF_HEIGHT - 1) * GF_WIDTH;
            if (view->blank) add_cells(line, level, span, 1, unit, 1);
            else add_cells(line, level, span, 1, unit, 0);
        } else {
            gf_cell *line = view->grid + gf_clamp(line_of(view, ring), 0, GF_WIDTH - 1);
            if (view->blank) add_cells(line, level, span, GF_WIDTH, unit, 1);
            else add_cells(line, level, span, GF_WIDTH, unit, 0);
        }
    }
}

#else

/* Whether sixteen neighbouring cells of a ring fall within so many windows of sixteen bins, for shuffles to fetch. */
GF_INLINE int fits_windows(int32_t ring, int32_t windows) {
    return 15 * GF_BINS <= (16 * windows - 1) * (2 * ring - 1);
}

GF_INLINE void shuffle_levels(const int8_t *level, ring_span span, int mirrored, int windows, int8_t *row) {
    const gf_words lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    gf_words positions = span.position + lanes * span.stride;
    for (int32_t at = span.first; at < span.end; at += 16) {
        const int32_t base = (int32_t)(span.position >> GF_BIN_SHIFT) - (mirrored ? 16 * windows - 1 : 0);
        const gf_bytes offsets = __builtin_convertvector(positions >> GF_BIN_SHIFT, gf_bytes) - (uint8_t)base;
        gf_bytes levels = {0};
        for (int window = 0; window < windows; window++) {
            levels |= gf_pick(gf_load(level + base + 16 * window), offsets - (uint8_t)(16 * window));
        }
        gf_store(row + at, levels);
        positions += 16 * span.stride;
        span.position += 16 * span.stride;
    }
}

/* Writes the ring's counters to row[first] up to row[end], and perhaps rubbish after them. */
static ring_span gather_ring(const quadrant_view *view, int32_t ring, int8_t *row) {
    const int8_t *level = view->sweep->level + GF_LEVEL_MARGIN;
    const ring_span span = span_of(view, ring);
    apply_steps(view, ring);
    if (fits_windows(ring, 2)) shuffle_levels(level, span, view->mirrored, 2, row);
    else if (fits_windows(ring, 4)) shuffle_levels(level, span, view->mirrored, 4, row);
    else if (fits_windows(ring, 8)) shuffle_levels(level, span, view->mirrored, 8, row);
    else {
        uint32_t position = span.position;
        for (int32_t at = span.first; at < span.end; at++, position += span.stride) {
            row[at] = level[position >> GF_BIN_SHIFT];
        }
    }
    return span;
}

GF_INLINE void add_levels(gf_cell *restrict cells, const int8_t *restrict levels, int32_t count, int32_t unit) {
    for (int32_t at = 0; at < count; at++) cells[at] = (gf_cell)(cells[at] + levels[at] * unit);
}

/* Adds rows first up to end of all sixteen columns in the strip, a transposed tile at a time. */
static void add_tiles(const quadrant_view *view, gf_cell *corner, int32_t first, int32_t end) {
    const int32_t unit = CELL_UNIT(view->free);
    for (int32_t top = first; top < end; top += GF_TILE) {
        gf_bytes tile[GF_TILE], zipped[GF_TILE];
        for (int k = 0; k < GF_TILE; k++) tile[k] = gf_load(&view->sweep->strip[k][top]);
        _Pragma("GCC unroll 4")
        for (int round = 0; round < 4; round++) {
            _Pragma("GCC unroll 8")
            for (int k = 0; k < GF_TILE / 2; k++) {
                zipped[2 * k] = gf_zip_low(tile[k], tile[k + GF_TILE / 2]);
                zipped[2 * k + 1] = gf_zip_high(tile[k], tile[k + GF_TILE / 2]);
            }
            _Pragma("GCC unroll 16")
            for (int k = 0; k < GF_TILE; k++) tile[k] = zipped[k];
        }
        for (int32_t k = 0; k < gf_min(GF_TILE, end - top); k++) {
            add_levels(corner + (top + k) * GF_WIDTH, (const int8_t *)&tile[k], GF_TILE, unit);
        }
    }
}

GF_INLINE void add_column(gf_cell *column, const int8_t *levels, int32_t first, int32_t end, int32_t unit) {
    for (int32_t at = first; at < end; at++)
        column[at * GF_WIDTH] = (gf_cell)(column[at * GF_WIDTH] + levels[at] * unit);
}

static void sweep_strip(const quadrant_view *view, int32_t first_ring, int32_t count) {
    const int32_t left = gf_min(line_of(view, first_ring), line_of(view, first_ring + count - 1));
    int32_t shared_first = 0, shared_end = count == GF_TILE ? GF_HEIGHT : 0;
    ring_span spans[GF_TILE];
    for (int32_t ring = first_ring; ring < first_ring + count; ring++) {
        const int32_t k = line_of(view, ring) - left;
        spans[k] = gather_ring(view, ring, view->sweep->strip[k]);
        shared_first = gf_max(shared_first, spans[k].first);
        shared_end = gf_min(shared_end, spans[k].end);
    }
    if (shared_first >= shared_end) shared_first = shared_end = GF_HEIGHT;
    add_tiles(view, view->grid + left, shared_first, shared_end);
    for (int32_t k = 0; k < count; k++) {
        const int8_t *levels = view->sweep->strip[k];
        gf_cell *column = view->grid + left + k;
        add_column(column, levels, spans[k].first, gf_min(shared_first, spans[k].end), CELL_UNIT(view->free));
        add_column(column, levels, shared_end, spans[k].end, CELL_UNIT(view->free));
    }
}

static void sweep_rings(const quadrant_view *view, int rings_are_rows) {
    int8_t *row = view->sweep->strip[0];
    for (int32_t ring = 0, count = 1; ring < view->last_ring; ring += count) {
        if (rings_are_rows) {
            const ring_span span = gather_ring(view, ring, row);
            if (span.first >= span.end) continue;
            add_levels(view->grid + line_of(view, ring) * GF_WIDTH + span.first, row + span.first,
                       span.end - span.first, CELL_UNIT(view->free));
        } else {
            count = (view->rings - ring - 1) % GF_TILE + 1; /* the odd strip comes first, where rings are short */
            sweep_strip(view, ring, count);
        }
    }
}

#endif

void gf_clear_steps(gf_sweep *sweep) {
    gf_fill_memory(sweep->first_step, 0, sizeof sweep->first_step);
    sweep->step_count = 0;
}

void gf_sweep_steps(const gf_reading *reading, gf_sweep *sweep, int32_t quadrant) {
    if (!sweep->step_count) return;
    quadrant_view view = view_of(reading, sweep, quadrant);
    int32_t last_ring = GF_SIDE;
    while (last_ring > 0 && !sweep->first_step[last_ring]) last_ring--;
    view.last_ring = gf_min(view.rings, last_ring);
    sweep->first_bin = sweep->steps[1].bin_and_change >> 4;
    sweep->end_bin = (sweep->steps[sweep->step_count].bin_and_change >> 4) + 1;
    gf_fill_memory(sweep->level, 0, sizeof sweep->level);
    sweep_rings(&view, quadrant & 1);
}
