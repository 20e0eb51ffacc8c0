/* Ridge detection on a view from above, one cell at a time. The processor and the GPU both run these, in integers. */
#ifndef GF_RIDGE_CELLS_H
#define GF_RIDGE_CELLS_H

#include <stdint.h>

#define GF_CELL static inline __attribute__((always_inline))
/* Flanks are sought at two distances, in cells, so that wide lines and double ones are both ridges. */
#define GF_NEAR_FLANK 4
#define GF_FAR_FLANK 7
#define GF_RIDGE_MARGIN (GF_FAR_FLANK + 1)
#define GF_LEAST_RISE 24 /* over three cells */

/* Red + green - blue, in which yellow paint is as bright as white. The byte after the pixel is read too. */
GF_CELL int32_t gf_brightness(const uint8_t *rgb, int32_t offset) {
    uint32_t word;
    __builtin_memcpy(&word, rgb + offset, sizeof word);
    return (int32_t)(word & 255) + (int32_t)(word >> 8 & 255) - (int32_t)(word >> 16 & 255);
}

/* `shares` has the right and the lower pixels' weights in its two low bytes, and is negative for a cell that is out of
 * sight. Only such a cell is 0. */
GF_CELL int16_t gf_top_cell(const uint8_t *rgb, int32_t stride, int32_t offset, int32_t shares) {
    const int32_t right = shares & 255, down = shares >> 8 & 255;
    const int32_t upper = gf_brightness(rgb, offset) * (256 - right) + gf_brightness(rgb, offset + 3) * right;
    const int32_t lower =
        gf_brightness(rgb, offset + stride) * (256 - right) + gf_brightness(rgb, offset + stride + 3) * right;
    const int32_t value = (upper * (256 - down) + lower * down + 32768) >> 16;
    return (int16_t)(shares < 0 ? 0 : value < 1 ? 1 : value);
}

GF_CELL int16_t gf_lesser(int16_t a, int16_t b) { return a < b ? a : b; }
GF_CELL int16_t gf_smoothed(const int16_t *cell) { return (int16_t)(cell[-1] + cell[0] + cell[1]); }

/* The negated Laplacian across the road, where a cell is a sixth brighter than both flanks; else 0. Asking it of both
 * leaves out the edges of shadows, and asking for a ratio keeps the paint inside them. */
GF_CELL int16_t gf_ridge_cell(const int16_t *cell) {
    const int16_t middle = gf_smoothed(cell);
    const int16_t left = gf_lesser(gf_smoothed(cell - GF_NEAR_FLANK), gf_smoothed(cell - GF_FAR_FLANK));
    const int16_t right = gf_lesser(gf_smoothed(cell + GF_NEAR_FLANK), gf_smoothed(cell + GF_FAR_FLANK));
    const int16_t flank = left > right ? left : right, rise = (int16_t)(middle - flank);
    const int seen = gf_lesser(cell[-GF_RIDGE_MARGIN], cell[GF_RIDGE_MARGIN]) > 0;
    return (int16_t)(seen & (rise >= GF_LEAST_RISE) & ((int16_t)(6 * rise) >= flank) ? 2 * middle - left - right : 0);
}

#endif
