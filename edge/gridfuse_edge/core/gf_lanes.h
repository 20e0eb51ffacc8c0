/* What lets one function run in a processor's loop or in a GPU's thread.
 *
 * A processor works through all the lanes of a loop, and has its tables to itself. On a GPU each thread of a block
 * takes one lane, and all threads update the same tables, by operations whose order does not matter.
 */
#ifndef GF_LANES_H
#define GF_LANES_H

#include "gf_math.h"

#if GF_ON_GPU
#include "gf_gpu_lanes.h"
#else

#define GF_FIRST_LANE 0
#define GF_END_LANE(lanes) (lanes)
#define GF_SHARED(type, name, count) type name[count] /* an array that every lane sees */

/* What any lane wrote before this, every lane can read after it. */
GF_INLINE void gf_barrier(void) {}

GF_INLINE void gf_lower(uint32_t *word, uint32_t limit) { *word = gf_umin(*word, limit); }
GF_INLINE void gf_set_bits(uint64_t *word, uint64_t bits) { *word |= bits; }

#if GF_ON_HARTS
#include "gf_hart_lanes.h"
#else
GF_INLINE void gf_lower_halves(uint32_t *word, uint32_t limits) { *word = gf_min_halves(*word, limits); }

/* Returns the count before. */
GF_INLINE uint32_t gf_count_up(uint32_t *count, uint32_t more) {
    const uint32_t before = *count;
    *count = before + more;
    return before;
}
#endif

/* Stores a value in place of the expected one, and returns what was there: the expected, unless another lane has been
 * quicker, in which case it stores nothing. */
GF_INLINE uint16_t gf_replace(uint16_t *place, uint16_t expected, uint16_t value) {
    *place = value;
    return expected;
}

/* Counts each of `bits` once more, where level k has those that were counted more than k times. */
GF_INLINE void gf_count_in_levels(uint64_t levels[GF_LEVELS], uint64_t bits) {
    for (int level = GF_LEVELS - 1; level > 0; level--) levels[level] |= levels[level - 1] & bits;
    levels[0] |= bits;
}

#endif

#define GF_EACH_LANE(lane, lanes) for (int32_t lane = GF_FIRST_LANE; lane < GF_END_LANE(lanes); lane++)

#endif
