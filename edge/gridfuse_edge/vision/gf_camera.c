#include "gf_camera.h"

#include <math.h>
#include <stddef.h>

#define NEAREST_M 0.05f
#define GREY 0.5f

/* OpenCV's two lens models. `right` and `down` come in as metres, and leave in units of the focal length. */
static void through_pinhole(const float *k, float ahead, float *right, float *down) {
    const float x = *right / ahead, y = *down / ahead, r2 = x * x + y * y;
    const float scale = (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));
    *right = x * scale + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x);
    *down = y * scale + k[2] * (r2 + 2 * y * y) + 2 * k[3] * x * y;
}

static void through_fisheye(const float *k, float ahead, float *right, float *down) {
    const float aside = sqrtf(*right * *right + *down * *down), angle = atan2f(aside, ahead), a2 = angle * angle;
    const float scale = aside > 0 ? angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3])))) / aside : 0;
    *right *= scale;
    *down *= scale;
}

static float transformed(const float *row, const float *point) {
    return row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3];
}

void gf_project(const gf_view *view, const float *points, uint32_t count, float *pixels) {
    for (; count; count--, points += 3, pixels += 2) {
        const float ahead = transformed(view->to_camera, points);
        float right = -transformed(view->to_camera + 4, points), down = -transformed(view->to_camera + 8, points);
        const float distance = sqrtf(ahead * ahead + right * right + down * down);
        pixels[0] = pixels[1] = NAN;
        if (!(distance >= NEAREST_M && ahead > distance * view->widest_cosine)) continue;
        (view->fisheye ? through_fisheye : through_pinhole)(view->distortion, ahead, &right, &down);
        pixels[0] = view->focal[0] * right + view->centre[0];
        pixels[1] = view->focal[1] * down + view->centre[1];
    }
}

/* One axis of a triangle filter, which interpolates when enlarging and averages when shrinking. */
typedef struct {
    uint32_t size, offset; /* of the scaled box within the square */
    uint32_t first[GF_MAX_CROP_SIDE], taps[GF_MAX_CROP_SIDE];
    float weights[2 * GF_MAX_IMAGE_SIDE + 4 * GF_MAX_CROP_SIDE];
} axis;

static void plan_axis(axis *plan, float from, float to, uint32_t limit, float scale, uint32_t side) {
    float *weights = plan->weights, step, reach;
    uint32_t i, tap;
    plan->size = (uint32_t)fmaxf((to - from) * scale + 0.5f, 1);
    plan->offset = (side - plan->size) / 2;
    step = (to - from) / (float)plan->size;
    reach = fmaxf(step, 1);
    for (i = 0; i < plan->size; weights += plan->taps[i++]) {
        const float middle = from + ((float)i + 0.5f) * step, start = middle - reach + 0.5f;
        const uint32_t first = start > 0 ? (uint32_t)start : 0, end = (uint32_t)(middle + reach + 0.5f);
        float sum = 0;
        plan->first[i] = first;
        plan->taps[i] = (end < limit ? end : limit) - first;
        for (tap = 0; tap < plan->taps[i]; tap++)
            sum += weights[tap] = 1 - fabsf((float)(first + tap) + 0.5f - middle) / reach;
        for (tap = 0; tap < plan->taps[i]; tap++) weights[tap] /= sum;
    }
}

static void blend_rows(const uint8_t *rgb, size_t stride, const float *weights, uint32_t taps, size_t count,
                       float *line) {
    size_t i;
    for (i = 0; i < count; i++) line[i] = 0;
    for (; taps; taps--, rgb += stride) {
        const float weight = *weights++ / 255;
        for (i = 0; i < count; i++) line[i] += weight * rgb[i];
    }
}

static void blend_columns(const float *line, const axis *across, size_t plane, float *out) {
    const float *weight = across->weights;
    uint32_t i, tap;
    for (i = 0; i < across->size; i++) {
        const float *pixel = line + 3 * (across->first[i] - across->first[0]);
        float red = 0, green = 0, blue = 0;
        for (tap = across->taps[i]; tap; tap--, pixel += 3, weight++) {
            red += *weight * pixel[0];
            green += *weight * pixel[1];
            blue += *weight * pixel[2];
        }
        out[i] = red, out[plane + i] = green, out[2 * plane + i] = blue;
    }
}

void gf_crop(const uint8_t *rgb, uint32_t width, uint32_t height, const float box[4], uint32_t side, float *crop) {
    const float scale = (float)side / fmaxf(box[2] - box[0], box[3] - box[1]), *weights;
    const size_t plane = (size_t)side * side, stride = 3 * (size_t)width;
    float line[3 * GF_MAX_IMAGE_SIDE];
    axis across, down;
    size_t i, columns;
    plan_axis(&across, box[0], box[2], width, scale, side);
    plan_axis(&down, box[1], box[3], height, scale, side);
    columns = across.first[across.size - 1] + across.taps[across.size - 1] - across.first[0];
    for (i = 0; i < 3 * plane; i++) crop[i] = GREY;
    for (i = 0, weights = down.weights; i < down.size; weights += down.taps[i++]) {
        blend_rows(rgb + down.first[i] * stride + 3 * across.first[0], stride, weights, down.taps[i], 3 * columns,
                   line);
        blend_columns(line, &across, plane, crop + (down.offset + i) * side + across.offset);
    }
}
