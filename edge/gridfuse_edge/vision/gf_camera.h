/* A camera's geometry, and crops of its pictures. This is floating-point code for hosts and Linux boards. */
#ifndef GF_CAMERA_H
#define GF_CAMERA_H

#include "gf_records.h"

#define GF_MAX_IMAGE_SIDE 8192u
#define GF_MAX_CROP_SIDE 512u

/* Turns points (x, y, z) into pixels (column, row), which may lie outside the picture. Both are NaN for a point that
 * the lens cannot see. */
void gf_project(const gf_view *view, const float *points, uint32_t count, float *pixels);

/* Scales a box (left, top, right, bottom; pixel edges; inside the picture) of an RGB picture to fit a square, centred
 * on grey. `crop` gets three planes of side * side values from 0 to 1. */
void gf_crop(const uint8_t *rgb, uint32_t width, uint32_t height, const float box[4], uint32_t side, float *crop);

#endif
