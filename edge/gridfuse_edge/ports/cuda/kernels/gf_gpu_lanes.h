/* gf_lanes.h on a GPU, in the words of clang's C for PTX. */
#ifndef GF_GPU_LANES_H
#define GF_GPU_LANES_H

#define GF_THREAD ((uint32_t)__nvvm_read_ptx_sreg_tid_x())
#define GF_BLOCK ((uint32_t)__nvvm_read_ptx_sreg_ctaid_x())
#define GF_BLOCKS ((uint32_t)__nvvm_read_ptx_sreg_nctaid_x())
#define gf_barrier() __syncthreads()

#define GF_SHARED(type, name, count)                                                                                   \
    static __attribute__((address_space(3), loader_uninitialized)) type name##_shared[count];                          \
    type *const name = (type *)name##_shared

#define GF_FIRST_LANE ((int32_t)GF_THREAD)
#define GF_END_LANE(lanes) gf_min(GF_FIRST_LANE + 1, lanes)

GF_INLINE void gf_lower(uint32_t *word, uint32_t limit) { __atomic_fetch_min(word, limit, __ATOMIC_RELAXED); }
GF_INLINE void gf_raise(uint32_t *word, uint32_t least) { __atomic_fetch_max(word, least, __ATOMIC_RELAXED); }

GF_INLINE void gf_set_bits(uint64_t *word, uint64_t bits) {
    if (bits) __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}

GF_INLINE uint32_t gf_count_up(uint32_t *count, uint32_t more) {
    return __atomic_fetch_add(count, more, __ATOMIC_RELAXED);
}

/* A bit that one level had already goes on to the next. */
GF_INLINE void gf_count_in_levels(uint64_t levels[GF_LEVELS], uint64_t bits) {
    for (int level = 0; level < GF_LEVELS && bits; level++)
        bits &= __atomic_fetch_or(&levels[level], bits, __ATOMIC_RELAXED);
}

/* If the word is not *seen, that becomes what it is. */
GF_INLINE int gf_swap(uint32_t *word, uint32_t *seen, uint32_t value) {
    return __atomic_compare_exchange_n(word, seen, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

GF_INLINE void gf_lower_halves(uint32_t *word, uint32_t limits) {
    uint32_t seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (gf_min_halves(seen, limits) != seen && !gf_swap(word, &seen, gf_min_halves(seen, limits))) {}
}

/* GPUs before sm_70 swap no less than 32 bits. */
GF_INLINE uint16_t gf_replace(uint16_t *place, uint16_t expected, uint16_t value) {
    const uint32_t half = (uint32_t)((uintptr_t)place / 2 % 2), shift = 16 * half;
    uint32_t *word = (uint32_t *)(place - half), seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    while ((uint16_t)(seen >> shift) == expected &&
           !gf_swap(word, &seen, seen ^ (uint32_t)(expected ^ value) << shift)) {}
    return (uint16_t)(seen >> shift);
}

#endif
