/* Which cells make up a quadrant's rings, and in which bins they fall. */
#ifndef GF_RINGS_H
#define GF_RINGS_H

#include "gf_reading.h"

typedef struct {
    gf_sweep *sweep;
    gf_cell *grid;
    int32_t free;
    int32_t along, across;    /* the sensor's coordinates on the quadrant's axis and on the other */
    int32_t outward;          /* +1 or -1: which way rings go in the grid */
    int32_t width;            /* cells across */
    int32_t rings, last_ring; /* to the grid's edge; and the first with nothing free, if that is less */
    int mirrored;             /* bins fall as cells rise */
    int blank;                /* the grid is still all unknown */
} quadrant_view;

/* A ring's cells. Their bins are position >> GF_BIN_SHIFT, where position goes up by `stride` a cell. */
typedef struct {
    int32_t first, end;
    uint32_t position, stride;
} ring_span;

GF_INLINE quadrant_view view_of(const gf_reading *reading, gf_sweep *sweep, int32_t quadrant) {
    const int axis = quadrant & 1;
    const int32_t sides[2] = {GF_WIDTH, GF_HEIGHT}, own_line = reading->position[axis] >> 8;
    const quadrant_view view = {
        .sweep = sweep,
        .grid = reading->fuser->grid,
        .free = reading->sensor->free,
        .along = reading->position[axis],
        .across = reading->position[!axis],
        .outward = quadrant < 2 ? 1 : -1,
        .width = sides[!axis],
        .rings = quadrant < 2 ? sides[axis] - own_line : own_line + 1,
        .mirrored = quadrant == 1 || quadrant == 2,
        .blank = GF_SENSORS == 1 || reading->fuser->blank,
    };
    return view;
}

/* The least v + u that falls in `bin` or a later one. */
GF_INLINE int32_t bin_edge(int32_t bin, int32_t u, uint32_t scale) {
    if (bin == 0 || bin == GF_BINS) return bin ? 2 * u : 0;
    return (int32_t)gf_umin((((uint32_t)bin << GF_BIN_SHIFT) - 1) / scale + 1, 2 * (uint32_t)u);
}

/* The cells of a ring that fall in the bins from first_bin up to end_bin. */
GF_INLINE ring_span span_within(const quadrant_view *view, int32_t ring, int32_t first_bin, int32_t end_bin) {
    const int32_t u = ring * 256 + view->outward * (128 - (view->along & 255));
    ring_span span = {0, 0, 0, 0};
    if (u <= 0) return span;
    const uint32_t scale = ((uint32_t)GF_BINS << (GF_BIN_SHIFT - 1)) / (uint32_t)u;
    const int32_t low = bin_edge(first_bin, u, scale), high = bin_edge(end_bin, u, scale);
    const int32_t centre = view->across - 128;
    if (view->mirrored) {
        span.first = gf_max(((centre + u - high) >> 8) + 1, 0);
        span.end = gf_min(((centre + u - low) >> 8) + 1, view->width);
        span.position = (uint32_t)(centre + u - span.first * 256) * scale;
        span.stride = 0u - 256u * scale;
    } else {
        span.first = gf_max((centre - u + low + 255) >> 8, 0);
        span.end = gf_min((centre - u + high + 255) >> 8, view->width);
        span.position = (uint32_t)(span.first * 256 - centre + u) * scale;
        span.stride = 256u * scale;
    }
    return span;
}

#endif
