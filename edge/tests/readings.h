/* Reads what replay_input writes. A frame is a gf_frame and a count of readings. A reading is a `head`, then its beams,
 * bytes or points. */
#include <stdio.h>
#include <stdlib.h>

#include "gf.h"

typedef struct {
    gf_scan scan;
    gf_pose pose;
    uint32_t sensor, stride, bytes; /* a stride of 0 marks a scan, and 1 a prepared cloud */
} head;

typedef struct {
    head given;
    void *data;
} reading;

static int take(void *to, size_t bytes) { return !bytes || fread(to, bytes, 1, stdin) == 1; }

static reading take_reading(void) {
    reading next;
    if (!take(&next.given, sizeof next.given)) exit(2);
    next.data = malloc(next.given.bytes); /* of the exact size, so that a sanitizer sees any read past it */
    if (!take(next.data, next.given.bytes)) exit(2);
    return next;
}

static uint8_t add_reading(gf_fuser *fuser, const reading *one) {
    const head *given = &one->given;
    if (!given->stride) return (uint8_t)gf_add_scan(fuser, given->sensor, &given->pose, &given->scan, one->data);
    if (given->stride == 1)
        return (uint8_t)gf_add_prepared(fuser, given->sensor, &given->pose, one->data, given->bytes);
#if GF_HAS_CLOUDS
    return (uint8_t)gf_add_cloud(fuser, given->sensor, &given->pose, one->data, given->bytes / 4 / given->stride,
                                 given->stride);
#else
    return GF_BAD_ARGUMENT;
#endif
}
