/* gf_workers that run fusion, the filter and the risk on an NVIDIA GPU, with the same bytes as any others.
 *
 *     char cause[GF_CUDA_CAUSE_BYTES];
 *     gf_workers *workers = gf_cuda_start(NULL, NULL, cause);
 *     gf_fuser_init(&fuser, workers);
 *     gf_tracker_init(&tracker, workers);
 *     for (;;) {
 *         gf_begin_frame, gf_add_..., gf_track      as in gf.h
 *         gf_finish_frame(&fuser);                  brings the grid back
 *         if (gf_cuda_failure(workers)) break;
 *     }
 *     gf_cuda_stop(workers);
 *
 * The masses and the particles live on the GPU, so the workers serve one fuser and one tracker, from one thread at a
 * time. Stop them before the tracker's memory is freed. The driver, libcuda.so.1, is loaded at run time.
 */
#ifndef GF_CUDA_H
#define GF_CUDA_H

#include "gf.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GF_CUDA_CAUSE_BYTES 1024

typedef void (*gf_cuda_alarm)(const char *cause);

/* Takes the first GPU, and runs the known-answer self-test on it. If either fails, writes why and returns NULL.
 * `threads` serve what stays on the processor. `alarm` is called if the GPU fails later. Both may be NULL. */
gf_workers *gf_cuda_start(const gf_workers *threads, gf_cuda_alarm alarm, char cause[GF_CUDA_CAUSE_BYTES]);

/* NULL, or why the GPU failed. No result is valid from then on. */
const char *gf_cuda_failure(const gf_workers *workers);

/* Such as "Orin, sm_87". */
const char *gf_cuda_name(const gf_workers *workers);

void gf_cuda_stop(gf_workers *workers);

#ifdef __cplusplus
}
#endif
#endif
