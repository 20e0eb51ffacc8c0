/* The host's side of the CUDA back end. */
#ifndef GF_CUDA_STATE_H
#define GF_CUDA_STATE_H

#include "gf_cuda_driver.h"

typedef struct {
    gf_device device; /* first, so that its calls find the rest */
    gf_workers workers;
    gf_driver driver;
    gf_cell *grid;    /* the fuser's */
    int grid_is_back; /* the host's copy is the one that counts, and not the GPU's */
    uint32_t starts[GF_TURN_BINS];
#if GF_HAS_TRACKER
    const gf_tracker *tracker; /* whose pages are locked */
    uint64_t standing_on_gpu;
    gf_standing *standing;
    size_t standing_room;
    uint8_t masses[2][GF_CELLS], has_mass[2]; /* kept for a caller who reads them in slices */
#endif
} gf_cuda;

GF_INLINE gf_cuda *gf_cuda_of(gf_device *device) { return (gf_cuda *)device; }

/* These fill in the device's calls. */
void gf_offer_fusion(gf_device *device);
void gf_offer_tracking(gf_device *device);

void gf_fetch_grid(gf_cuda *cuda);

#endif
