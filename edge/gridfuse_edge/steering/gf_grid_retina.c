/* The retina of a network that sees the occupancy grid: each pixel is the mean of four cells' grey levels. */
#include "gf_steering_tables.h"

#if GF_STEERS_BY_GRID

/* In 2^-16 cell along the grid's axes. It wraps, so one comparison finds what lies beyond either edge. */
typedef struct {
    uint32_t x, y;
} place;

static place turned(int32_t ahead, int32_t left, int32_t sine, int32_t cosine) {
    const int64_t x = (int64_t)ahead * cosine - (int64_t)left * sine,
                  y = (int64_t)ahead * sine + (int64_t)left * cosine;
    return (place){(uint32_t)((x + GF_UNIT / 2) >> 15), (uint32_t)((y + GF_UNIT / 2) >> 15)};
}

GF_INLINE place moved(place from, place by) { return (place){from.x + by.x, from.y + by.y}; }

GF_INLINE uint32_t level_at(const gf_cell *grid, place at) {
    const uint32_t column = at.x >> 16, row = at.y >> 16;
    const int32_t cell = column < GF_WIDTH && row < GF_HEIGHT ? grid[row * GF_WIDTH + column] : 0;
    return cell > 0 ? 255 : cell < 0 ? 0 : 128;
}

void gf_grid_retina(const gf_frame *frame, const gf_cell *grid, uint8_t *retina) {
    int32_t sine, cosine;
    gf_sin_cos(frame->heading, &sine, &cosine);
    const place down = turned(-GF_SAMPLE_DEPTH, 0, sine, cosine), across = turned(0, -GF_SAMPLE_WIDTH, sine, cosine);
    place first = turned(GF_FIRST_SAMPLE_AHEAD, GF_FIRST_SAMPLE_LEFT, sine, cosine);
    first.x += (uint32_t)frame->x << 8;
    first.y += (uint32_t)frame->y << 8;
    for (int32_t row = 0; row < GF_RETINA_ROWS; row++) {
        place at = first;
        for (int32_t column = 0; column < GF_RETINA_COLUMNS; column++) {
            uint32_t sum = 2;
            for (int32_t sample = 0; sample < 2; sample++, at = moved(at, across))
                sum += level_at(grid, at) + level_at(grid, moved(at, down));
            *retina++ = (uint8_t)(sum / 4);
        }
        first = moved(moved(first, down), down);
    }
}

void gf_steer_by_grid(const gf_frame *frame, const gf_cell *grid, gf_steering *steering) {
    uint8_t retina[GF_RETINA_PIXELS];
    gf_grid_retina(frame, grid, retina);
    gf_steer(retina, steering);
}

#endif
