/* The CUDA kernels. They only deal out the work: each cell, particle, point and beam goes to the core's own function.
 *
 * PTX is not linked, so this is one unit with the core's files. What no kernel calls is dropped.
 */
#define GF_ON_GPU 1
#define GF_SCALAR
#define restrict /* it would let a compiler move loads across a barrier */

#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#pragma clang diagnostic ignored "-Wundefined-internal"
#pragma clang attribute push(__attribute__((internal_linkage)), apply_to = any(function, variable(is_global)))
#include "gf_cloud.h"
#include "gf_gpu.h"
#include "gf_rings.h"

#include "gf_tables.c"
#include "gf_math.c"
#include "gf_fuser.c"
#include "gf_prepared.c"
#include "gf_scan.c"
#include "gf_scan_bins.c"
#undef BLOCK
#include "gf_cloud.c"
#include "gf_cloud_steps.c"
#include "gf_ground.c"
#include "gf_cells.c"
#include "gf_particles.c"
#include "gf_boxes.c"
#include "gf_claims.c"
#include "gf_segments.c"
#include "gf_course.c"
#include "gf_risk.c"
#include "gf_prediction.c"
#pragma clang attribute pop

#define GF_KERNEL(name) __attribute__((nvptx_kernel)) void name##_kernel(gf_gpu *gpu, gf_gpu_arguments given)
#define GF_ITEM (GF_BLOCK * GF_BLOCK_THREADS + GF_THREAD)
#define GF_EACH_ITEM(item, count) \
    for (uint32_t item = GF_ITEM, end_ = (count); item < end_; item += GF_BLOCKS * GF_BLOCK_THREADS)

#include "gf_fusion_kernels.h"
#if GF_HAS_TRACKER
#include "gf_particle_kernels.h"
#include "gf_cell_kernels.h"
#include "gf_risk_kernels.h"
#endif
/* clang-format on */
