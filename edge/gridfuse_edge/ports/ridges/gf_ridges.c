/* Ridge detection on the processor. Each row of the view starts and ends with a cell that is out of sight. */
#include "gf_ridge_cells.h"

void gf_ridges(const uint8_t *restrict rgb, int32_t stride, const int32_t *restrict offsets,
               const int32_t *restrict shares, int32_t cells, int16_t *restrict top, int16_t *restrict ridges) {
    for (int32_t i = 0; i < cells; i++) top[i] = gf_top_cell(rgb, stride, offsets[i], shares[i]);
    for (int32_t i = GF_RIDGE_MARGIN; i < cells - GF_RIDGE_MARGIN; i++) ridges[i] = gf_ridge_cell(top + i);
}

typedef struct {
    float row, column, strength, stroke;
} gf_crest;

/* Finds the middle of each ridge in each row, and chains those of successive rows into strokes, if they are no more
 * than `slant` columns apart. Returns how many. */
int32_t gf_trace(const int16_t *ridges, int32_t rows, int32_t columns, float slant, gf_crest *crests, int32_t room) {
    int32_t count = 0, strokes = 0, before = 0;
    for (int32_t row = 0; row < rows; row++, ridges += columns) {
        const int32_t first = count;
        for (int32_t column = 0; column < columns && count < room; column++) {
            int32_t sum = 0, moment = 0, peak = 0;
            for (; column < columns && ridges[column]; column++) {
                sum += ridges[column];
                moment += ridges[column] * column;
                if (ridges[column] > peak) peak = ridges[column];
            }
            if (!sum) continue;
            gf_crest crest = {(float)row, (float)moment / (float)sum, (float)peak, -1};
            float nearest = slant;
            for (int32_t other = before; other < first; other++) {
                const float apart = __builtin_fabsf(crests[other].column - crest.column);
                if (apart < nearest) nearest = apart, crest.stroke = crests[other].stroke;
            }
            if (crest.stroke < 0 || (count > first && crests[count - 1].stroke == crest.stroke))
                crest.stroke = (float)strokes++;
            crests[count++] = crest;
        }
        before = first;
    }
    return count;
}
