/* What the core hands to a GPU, once it has checked the arguments. gf_cuda.h has the one kind that there is. */
#ifndef GF_DEVICE_H
#define GF_DEVICE_H

#include "gf_reading.h"
#include "gf_risk.h"

typedef struct gf_device gf_device;
struct gf_device {
    void (*begin_frame)(gf_device *device, const gf_fuser *fuser);
    void (*add_scan)(gf_device *device, const gf_reading *reading, const gf_scan *scan, const uint16_t *beams);
    void (*add_cloud)(gf_device *device, const gf_reading *reading, const float *points, uint32_t count,
                      uint32_t stride);
    /* The hits are in the fuser, and `steps` are the rest of the prepared cloud. */
    void (*add_prepared)(gf_device *device, const gf_reading *reading, uint32_t tall_hits, uint32_t ignored,
                         const uint8_t *steps, uint32_t size);
    void (*finish_frame)(gf_device *device, gf_fuser *fuser);
#if GF_HAS_TRACKER
    void (*forget)(gf_device *device);
    /* Filters the cells, moves the particles, and claims and connects the occupied cells. Brings those back, and
     * starts the history on its way. */
    void (*filter)(gf_device *device, gf_tracker *tracker, const gf_cell *grid, int32_t columns, int32_t rows);
    void (*await_history)(gf_device *device);
    /* Starts to store the occupied cells, deal the particles, and meet both with the vehicle's course. */
    void (*settle)(gf_device *device, const gf_tracker *tracker);
    /* Returns the static cells on the course, by step and then in the grid's order. */
    const gf_standing *(*await_findings)(gf_device *device, gf_findings *findings);
    void (*read_mass)(gf_device *device, int empty, uint32_t first, uint32_t count, uint8_t *mass);
    void (*predict)(gf_device *device, const gf_tracker *tracker, uint32_t us, uint16_t *occupancy);
#endif
};

/* NULL where the processor does all the work. */
GF_INLINE gf_device *gf_device_of(const gf_workers *workers) {
#if GF_HAS_CUDA
    return workers->device;
#else
    (void)workers;
    return NULL;
#endif
}

#endif
