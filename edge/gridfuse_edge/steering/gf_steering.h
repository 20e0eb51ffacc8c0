/* The rig's steering network, in integers. This header is its manual; include gf.h to get it.
 *
 *     static uint8_t retina[GF_RETINA_PIXELS];
 *     gf_steering steering;
 *
 *     ...                                    fill the retina as gf_steering_config.h describes
 *     gf_steer(retina, &steering);
 *     if (steering.confidence < GF_USUAL_CONFIDENCE / 2) ...     an unfamiliar road: do not follow the curvature
 *
 * These hold for any input:
 *  1. There is no state, heap, recursion or floating point. The weights are constants, and calls may overlap.
 *  2. No sum overflows: the generator scaled each unit's weights for the worst retina.
 *  3. The results are the same bytes for any processor and compiler, and gf_self_test checks them.
 *  4. Adding one level to a whole row changes nothing, and a retina without contrast has a confidence of 0.
 *
 * It gives a curvature and a confidence, and drives no actuator.
 */
#ifndef GF_STEERING_H
#define GF_STEERING_H

#include "gf_config.h"
#include "gf_records.h"         /* gf_steering */
#include "gf_steering_config.h" /* the retina's size and source, and the network's full lock */

#ifdef __cplusplus
extern "C" {
#endif

/* `retina` is GF_RETINA_ROWS rows of GF_RETINA_COLUMNS grey levels, the top row first. It needs no alignment. */
void gf_steer(const uint8_t *retina, gf_steering *steering);

#if GF_STEERS_BY_GRID
/* Writes the retina that shows a finished frame's grid: ahead is up, free is dark, and occupied is bright. */
void gf_grid_retina(const gf_frame *frame, const gf_cell *grid, uint8_t *retina);

/* Both, with the retina on the stack. */
void gf_steer_by_grid(const gf_frame *frame, const gf_cell *grid, gf_steering *steering);
#endif

/* A digest of the steering on built-in retinas, which is part of gf_self_test. */
uint32_t gf_steering_digest(void);

#ifdef __cplusplus
}
#endif
#endif
