/* Ridge detection on a GPU: a thread for each cell. */
#include "gf_ridge_cells.h"

typedef struct {
    const int32_t *offsets, *shares;
    int16_t *top, *ridges;
    int32_t stride, cells;
} gf_ridge_job;

#define GF_THREADS 256
#define GF_ITEM (__nvvm_read_ptx_sreg_ctaid_x() * GF_THREADS + __nvvm_read_ptx_sreg_tid_x())

__attribute__((nvptx_kernel)) void gf_top_kernel(const uint8_t *rgb, gf_ridge_job job) {
    const int32_t i = GF_ITEM;
    if (i < job.cells) job.top[i] = gf_top_cell(rgb, job.stride, job.offsets[i], job.shares[i]);
}

__attribute__((nvptx_kernel)) void gf_ridge_kernel(const int16_t *top, gf_ridge_job job) {
    const int32_t i = GF_ITEM;
    if (i < job.cells)
        job.ridges[i] = i < GF_RIDGE_MARGIN || i >= job.cells - GF_RIDGE_MARGIN ? 0 : gf_ridge_cell(top + i);
}
