/* The fusion kernel for high-level synthesis. Synthesise gf_hls.c alone, with gf_hls_fuse as the top function.
 *
 * A frame is one call with GF_HLS_BEGIN, one for each reading, and one with GF_HLS_FINISH. The grid stays on the chip
 * in between. `input` is read once and in order, even if the reading is refused, and `cells` is written likewise, so
 * both can be streams. gf_hls_driver.c makes these calls behind those of gf.h.
 */
#ifndef GF_HLS_H
#define GF_HLS_H

#include "gf.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    GF_HLS_BEGIN,    /* makes every cell unknown */
    GF_HLS_SCAN,     /* adds a scan's beams, each with its low byte first */
    GF_HLS_PREPARED, /* adds a cloud from gf_prepare_cloud */
    GF_HLS_FINISH    /* writes the cells, row by row */
};

typedef struct {
    gf_scan scan;
    gf_pose pose;
    uint32_t operation, sensor;
    uint32_t input_bytes; /* GF_MAX_PREPARED at most, which also holds GF_MAX_BEAMS beams */
} gf_hls_command;

/* Returns a gf_status, and sets *ignored to the frame's count of beams and points that said nothing. */
int32_t gf_hls_fuse(gf_hls_command command, const uint8_t input[GF_MAX_PREPARED], gf_cell cells[GF_CELLS],
                    uint32_t *ignored);

#ifdef __cplusplus
}
#endif
#endif
