/* What the network is shown of an object. */
#include <math.h>

#include "gf_classes.h"

#define TURN 6.2831853f
#define MOST_SAMPLES 8   /* a side, in one cell of a patch */
#define NARROWEST_M 0.6f /* a LIDAR sees only the near side of a person */
#define POINTS_A_SIDE 4u /* so that a long vehicle that is partly behind the camera still has a box */

static int cell_at(const gf_sight *sight, float column, float row) {
    size_t at;
    if (!(column >= 0 && row >= 0 && column < (float)sight->width && row < (float)sight->height)) return 0;
    at = (size_t)(int32_t)row * sight->width + (size_t)(int32_t)column;
    return sight->cell_bytes == 1 ? ((const int8_t *)sight->cells)[at] : ((const int16_t *)sight->cells)[at];
}

void gf_cut_patch(const gf_sight *sight, float x, float y, float yaw, float *patch) {
    /* Samples lie so close that no grid cell falls between them, however the patch is turned. */
    const uint32_t samples = (uint32_t)fminf(ceilf(1.414f * GF_PATCH_CELL_M / sight->resolution), MOST_SAMPLES);
    const float step = GF_PATCH_CELL_M / sight->resolution / (float)samples;
    const float cos_step = cosf(yaw) * step, sin_step = sinf(yaw) * step;
    const float corner = 0.5f - (float)(samples * GF_PATCH_SIDE) / 2;
    uint32_t row, column, i, j;
    x /= sight->resolution, y /= sight->resolution;
    for (row = 0; row < GF_PATCH_SIDE; row++)
        for (column = 0; column < GF_PATCH_SIDE; column++, patch++) {
            uint32_t occupied = 0, empty = 0;
            for (i = 0; i < samples; i++)
                for (j = 0; j < samples; j++) {
                    const float u = corner + (float)(column * samples + j), v = corner + (float)(row * samples + i);
                    const int cell = cell_at(sight, x + u * cos_step - v * sin_step, y + u * sin_step + v * cos_step);
                    occupied |= cell > 0;
                    empty += cell < 0;
                }
            patch[0] = (float)occupied;
            patch[GF_PATCH_SIDE * GF_PATCH_SIDE] = (float)empty / (float)(samples * samples);
        }
}

float gf_object_box(const gf_view *view, const gf_object *object, float margin, float box[4]) {
    static const float CORNERS[5][2] = {{1, 1}, {-1, 1}, {-1, -1}, {1, -1}, {1, 1}};
    const float x = ((float)object->x_mm + (float)object->vx_mm_s * view->later_s) / 1000;
    const float y = ((float)object->y_mm + (float)object->vy_mm_s * view->later_s) / 1000;
    const float length = fmaxf((float)object->length_mm / 1000, NARROWEST_M);
    const float width = fmaxf((float)object->width_mm / 1000, NARROWEST_M);
    const float height = fminf(fmaxf(0.42f * length, 1.9f), 3.6f); /* the grid has none; long things are tall */
    const float yaw = (float)object->yaw * TURN / 65536, cos_yaw = cosf(yaw), sin_yaw = sinf(yaw);
    const float size[2] = {(float)view->width, (float)view->height};
    float share = 1;
    uint32_t i, axis;
    box[0] = box[1] = INFINITY, box[2] = box[3] = -INFINITY;
    for (i = 0; i < 8 * POINTS_A_SIDE; i++) {
        const float *from = CORNERS[i / 2 / POINTS_A_SIDE], *to = CORNERS[i / 2 / POINTS_A_SIDE + 1];
        const float along = (float)(i / 2 % POINTS_A_SIDE) / POINTS_A_SIDE;
        const float u = (from[0] + (to[0] - from[0]) * along) * length / 2;
        const float v = (from[1] + (to[1] - from[1]) * along) * width / 2;
        const float point[3] = {x + u * cos_yaw - v * sin_yaw, y + u * sin_yaw + v * cos_yaw, i % 2 ? height : 0};
        float pixel[2];
        gf_project(view, point, 1, pixel);
        for (axis = 0; axis < 2; axis++) { /* fminf and fmaxf pass over NaN */
            box[axis] = fminf(box[axis], pixel[axis] + 0.5f);
            box[axis + 2] = fmaxf(box[axis + 2], pixel[axis] + 0.5f);
        }
    }
    for (axis = 0; axis < 2; axis++) {
        const float whole = box[axis + 2] - box[axis], inside = fminf(box[axis + 2], size[axis]) - fmaxf(box[axis], 0);
        if (!(inside >= 1)) return 0;
        share *= inside / whole;
        box[axis] = fmaxf(box[axis] - margin * whole, 0);
        box[axis + 2] = fminf(box[axis + 2] + margin * whole, size[axis]);
    }
    return share;
}
