/* The operations of gf_lanes.h that harts apply to the same word. Their order does not matter. */
#ifndef GF_HART_LANES_H
#define GF_HART_LANES_H

GF_INLINE void gf_lower_halves(uint32_t *word, uint32_t limits) {
    uint32_t seen = __atomic_load_n(word, __ATOMIC_RELAXED), lowered;
    while ((lowered = gf_min_halves(seen, limits)) != seen &&
           !__atomic_compare_exchange_n(word, &seen, lowered, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}

GF_INLINE uint32_t gf_count_up(uint32_t *count, uint32_t more) {
    return __atomic_fetch_add(count, more, __ATOMIC_RELAXED);
}

#endif
