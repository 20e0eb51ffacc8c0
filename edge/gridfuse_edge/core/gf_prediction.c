/* Predicted occupancy: the static cells stay, and the particles and the objects move on. */
#include "gf_device.h"

#if GF_HAS_TRACKER

GF_INLINE uint16_t standing_occupancy(const gf_tracker *tracker, size_t cell) {
    return (uint16_t)((tracker->still[cell] + GF_CERTAIN + 1 - tracker->empty[cell]) / 2);
}

/* The cell in which a particle will be, or GF_CELLS. */
GF_INLINE uint32_t cell_after(const gf_particles *all, uint32_t i, uint32_t us) {
    const int64_t pace = ((int64_t)us << 18) / GF_RESOLUTION_UM;
    const int32_t column = (int32_t)((all->x[i] + (all->vx[i] * pace >> 16)) >> 10);
    const int32_t row = (int32_t)((all->y[i] + (all->vy[i] * pace >> 16)) >> 10);
    return gf_in_grid(column, row) ? (uint32_t)(row * GF_WIDTH + column) : GF_CELLS;
}

GF_INLINE uint16_t with_mass(uint16_t occupancy, uint32_t mass) {
    return (uint16_t)gf_umin(occupancy + mass, GF_CERTAIN);
}

static void predict_cells(const gf_tracker *tracker, uint32_t us, uint16_t *occupancy) {
    for (size_t i = 0; i < GF_CELLS; i++) occupancy[i] = standing_occupancy(tracker, i);
    for (uint32_t i = 0; i < tracker->particle_count; i++) {
        const uint32_t cell = cell_after(&tracker->particles[tracker->current], i, us);
        if (cell < GF_CELLS) occupancy[cell] = with_mass(occupancy[cell], tracker->particle_mass >> 8);
    }
}

void gf_predict_occupancy(const gf_tracker *tracker, uint32_t horizon_ms, uint16_t *occupancy) {
    const uint32_t us = gf_umin(horizon_ms, 10000) * 1000;
    gf_device *device = gf_device_of(&tracker->workers);
    if (device) device->predict(device, tracker, us, occupancy);
    else predict_cells(tracker, us, occupancy);
    /* An object's particles lie on the sides that are seen, but its whole box will be in the way. */
    for (uint32_t k = 0; k < tracker->confirmed_count; k++) {
        gf_candidate track = tracker->tracks[tracker->confirmed[k]];
        const uint16_t least = (uint16_t)((GF_CERTAIN + gf_confidence(&track)) / 2);
        for (int axis = 0; axis < 2; axis++) track.centre[axis] += gf_over(track.velocity[axis], us);
        const gf_cell_range range = gf_range_around(track.centre, track.heading, track.half_size[0] + GF_CELL_MM,
                                                    track.half_size[1] + GF_CELL_MM);
        for (int32_t row = range.first[1]; row <= range.last[1]; row++) {
            for (int32_t column = range.first[0]; column <= range.last[0]; column++) {
                uint16_t *cell = &occupancy[row * GF_WIDTH + column];
                if (*cell < least && gf_outside_box(&track, gf_centre_mm(column), gf_centre_mm(row)) <= GF_CELL_MM / 2)
                    *cell = least;
            }
        }
    }
}

#endif
