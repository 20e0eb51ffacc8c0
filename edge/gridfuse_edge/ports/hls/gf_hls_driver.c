/* The calls of gf.h, made of calls of the kernel. The grid is complete only after gf_finish_frame. */
#include <string.h>

#include "gf_hls.h"

static gf_status call(gf_fuser *fuser, gf_hls_command command, const void *bytes) {
    static uint8_t input[GF_MAX_PREPARED]; /* a co-simulation reads all of it */
    if (!fuser->grid) return GF_NO_FRAME;
    if (command.input_bytes > sizeof input) return GF_TOO_LARGE;
    if (command.input_bytes) memcpy(input, bytes, command.input_bytes);
    return (gf_status)gf_hls_fuse(command, input, fuser->grid, &fuser->ignored);
}

void gf_begin_frame(gf_fuser *fuser, const gf_frame *frame, gf_cell *grid) {
    fuser->frame = *frame;
    fuser->grid = grid;
    call(fuser, (gf_hls_command){.operation = GF_HLS_BEGIN}, NULL);
}

gf_status gf_add_scan(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const gf_scan *scan,
                      const uint16_t *beams) {
    const uint64_t count = (uint64_t)scan->layers * scan->beams;
    if (count > GF_MAX_BEAMS) return GF_TOO_LARGE;
    return call(fuser, (gf_hls_command){*scan, *pose, GF_HLS_SCAN, sensor, 2 * (uint32_t)count}, beams);
}

gf_status gf_add_prepared(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const uint8_t *bytes, uint32_t size) {
    return call(fuser, (gf_hls_command){{0}, *pose, GF_HLS_PREPARED, sensor, size}, bytes);
}

void gf_finish_frame(gf_fuser *fuser) { call(fuser, (gf_hls_command){.operation = GF_HLS_FINISH}, NULL); }
