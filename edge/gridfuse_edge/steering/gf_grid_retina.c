/* The retina of a network that sees the occupancy grid: each pixel is the mean of four cells' grey levels. */
#include "gf_steering_tables.h"

#if GF_STEERS_BY_GRID

#define GREY 128

/* In 2^-16 cell along the grid's axes. It wraps, so one comparison finds what lies beyond either edge. */
typedef struct {
    uint32_t x, y;
} place;

static place turned(int32_t ahead, int32_t left, int32_t sine, int32_t cosine) {
    const int64_t x = (int64_t)ahead * cosine - (int64_t)left * sine,
                  y = (int64_t)ahead * sine + (int64_t)left * cosine;
    return (place){(uint32_t)((x + GF_UNIT / 2) >> 15), (uint32_t)((y + GF_UNIT / 2) >> 15)};
}

GF_INLINE place moved(place from, place by, uint32_t times) {
    return (place){from.x + times * by.x, from.y + times * by.y};
}

GF_INLINE int is_inside(place at) { return at.x >> 16 < GF_WIDTH && at.y >> 16 < GF_HEIGHT; }

/* From the grey of unknown space: black is free, and white occupied. */
GF_INLINE int32_t level_at(const gf_cell *grid, place at, int checked) {
    if (checked && !is_inside(at)) return 0;
    return gf_clamp(GREY * grid[(at.y >> 16) * GF_WIDTH + (at.x >> 16)], -GREY, GREY - 1);
}

GF_INLINE void add_samples(const gf_cell *grid, place at, place across, int32_t *sums, int checked) {
    for (int32_t column = 0; column < GF_RETINA_COLUMNS; column++, at = moved(at, across, 2))
        sums[column] += level_at(grid, at, checked) + level_at(grid, moved(at, across, 1), checked);
}

GF_APART void add_line(const gf_cell *grid, place first, place across, int32_t *sums) {
    if (is_inside(first) && is_inside(moved(first, across, 2 * GF_RETINA_COLUMNS - 1)))
        add_samples(grid, first, across, sums, 0);
    else add_samples(grid, first, across, sums, 1);
}

void gf_grid_retina(const gf_frame *frame, const gf_cell *grid, uint8_t *retina) {
    int32_t sine, cosine;
    gf_sin_cos(frame->heading, &sine, &cosine);
    const place down = turned(-GF_SAMPLE_DEPTH, 0, sine, cosine), across = turned(0, -GF_SAMPLE_WIDTH, sine, cosine);
    place first = turned(GF_FIRST_SAMPLE_AHEAD, GF_FIRST_SAMPLE_LEFT, sine, cosine);
    first.x += (uint32_t)frame->x << 8;
    first.y += (uint32_t)frame->y << 8;
    for (int32_t row = 0; row < GF_RETINA_ROWS; row++) {
        int32_t sums[GF_RETINA_COLUMNS];
        for (int32_t column = 0; column < GF_RETINA_COLUMNS; column++) sums[column] = 4 * GREY + 2;
        for (int32_t line = 0; line < 2; line++, first = moved(first, down, 1)) add_line(grid, first, across, sums);
        for (int32_t column = 0; column < GF_RETINA_COLUMNS; column++) *retina++ = (uint8_t)(sums[column] >> 2);
    }
}

void gf_steer_by_grid(const gf_frame *frame, const gf_cell *grid, gf_steering *steering) {
    uint8_t retina[GF_RETINA_PIXELS];
    gf_grid_retina(frame, grid, retina);
    gf_steer(retina, steering);
}

#endif
