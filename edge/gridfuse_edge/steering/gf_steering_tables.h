/* How the generator lays out the network. Private. */
#ifndef GF_STEERING_TABLES_H
#define GF_STEERING_TABLES_H

#include "gf_math.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The order of the weights needs a little-endian processor."
#endif

#define GF_BANDS (GF_RETINA_ROWS / 2)
#define GF_BAND_PIXELS (2 * GF_RETINA_COLUMNS)
#define GF_BLOCKS (GF_RETINA_PIXELS / 4)
#define GF_TERMS (GF_HIDDEN_UNITS + 1) /* each unit's activity, and then 1 for the bias */

/* Two rows of the retina, or their weights. Of each four pixels, the second and the third change places. */
typedef union {
    int16_t values[GF_BAND_PIXELS];
    uint32_t pairs[GF_BAND_PIXELS / 2];
} gf_band;

/* The sums of the retina's 2x2 blocks, or their weights. */
typedef union {
    int16_t values[GF_BLOCKS];
    uint32_t pairs[GF_BLOCKS / 2];
} gf_blocks;

/* The weights of each row add up to 0, which takes the row's mean out of the retina. A gain undoes their scale. */
extern const gf_band gf_hidden_weights[GF_BANDS][GF_HIDDEN_UNITS];
extern const gf_blocks gf_echo_weights[GF_TERMS];
extern const int32_t gf_hidden_gains[GF_HIDDEN_UNITS], gf_echo_gains[GF_TERMS];

/* Biases and scores are exponents of 2, in 2^-16. */
extern const int32_t gf_hidden_biases[GF_HIDDEN_UNITS], gf_score_weights[GF_OUTPUTS][GF_TERMS];
extern const int32_t gf_output_locks[GF_OUTPUTS]; /* in 32767ths */

/* Times the terms, this gives a short vector that is as long as the reconstruction, in 2^-12. */
extern const int32_t gf_echo_lengths[GF_TERMS][GF_TERMS];

extern const int32_t gf_halvings[65]; /* 2^(-i / 64), in 2^-20 */

#endif
