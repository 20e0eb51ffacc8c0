/* Integer helpers. The code assumes two's complement, and that >> of a negative number rounds down. */
#ifndef GF_MATH_H
#define GF_MATH_H

#include "gf.h"

#if GF_FOR_HLS
#include "gf_hls_pragmas.h"
#else
#define GF_AT_MOST(turns)   /* first in a loop's body: its bound, for synthesis */
#define GF_PIPELINED(turns) /* likewise, and that its turns may overlap */
#endif

#if GF_FOR_HLS
#define GF_INLINE static inline __attribute__((always_inline, unused))
#define GF_APART GF_INLINE
#define GF_UNROLLED /* a pipeline unrolls the loops within it */
#elif defined(__GNUC__)
#define GF_INLINE static inline __attribute__((always_inline, unused))
#define GF_APART static __attribute__((noinline)) /* a loop that needs the registers to itself */
#define GF_UNROLLED _Pragma("GCC unroll 16")
#else
#define GF_APART static
#define GF_UNROLLED
#define GF_INLINE static inline
#endif

#define GF_QUARTER_TURN 0x40000000u
#define GF_UNIT 32768 /* the length of a unit vector */

extern const uint16_t gf_quarter_sine[258];

GF_INLINE int32_t gf_min(int32_t a, int32_t b) { return a < b ? a : b; }
GF_INLINE int32_t gf_max(int32_t a, int32_t b) { return a > b ? a : b; }
GF_INLINE int32_t gf_abs(int32_t a) { return a < 0 ? -a : a; }
GF_INLINE int32_t gf_clamp(int32_t a, int32_t low, int32_t high) { return gf_min(gf_max(a, low), high); }
GF_INLINE uint32_t gf_umin(uint32_t a, uint32_t b) { return a < b ? a : b; }
GF_INLINE uint32_t gf_umax(uint32_t a, uint32_t b) { return a > b ? a : b; }

/* a * b / 2^shift, rounded down. The result must fit. */
GF_INLINE int32_t gf_scale(int32_t a, int32_t b, int shift) { return (int32_t)(((int64_t)a * b) >> shift); }

/* The smaller of each half. */
GF_INLINE uint32_t gf_min_halves(uint32_t a, uint32_t b) {
#if defined(__ARM_FEATURE_SIMD32) && (defined(__clang__) || __GNUC__ >= 10)
    return a - __builtin_arm_uqsub16(a, b);
#else
    return gf_umin(a & 0xFFFFu, b & 0xFFFFu) | (gf_umin(a, b) & 0xFFFF0000u);
#endif
}

/* The angle is in 2^-24 turn, up to a quarter. */
GF_INLINE int32_t gf_acute_sine(uint32_t angle) {
    const uint16_t *table = &gf_quarter_sine[angle >> 14];
    const uint8_t rise = (uint8_t)(table[1] - table[0]); /* at most 201 */
    return table[0] + ((rise * (int32_t)(angle & 0x3FFFu) + 0x2000) >> 14);
}

/* The angle is in 2^-32 turn and the results in 1/GF_UNIT. Rounding the angle first keeps the sine odd. */
GF_INLINE void gf_sin_cos(uint32_t angle, int32_t *sine, int32_t *cosine) {
    const uint32_t rounded = (angle + 128u) >> 8;
    const uint32_t to_right_angle = (uint32_t)gf_abs((int32_t)(rounded & 0x7FFFFFu) - 0x400000);
    const int32_t up = gf_acute_sine(0x400000u - to_right_angle), along = gf_acute_sine(to_right_angle);
    *sine = rounded & 0x800000u ? -up : up;
    *cosine = (rounded + 0x400000u) & 0x800000u ? -along : along;
}

GF_INLINE int32_t gf_sin(uint32_t angle) {
    int32_t sine, cosine;
    gf_sin_cos(angle, &sine, &cosine);
    return sine;
}

GF_INLINE int32_t gf_cos(uint32_t angle) { return gf_sin(angle + GF_QUARTER_TURN); }

/* `bits` must not be 0. */
GF_INLINE int32_t gf_lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return __builtin_ctzll(bits);
#else
    int32_t position = 0;
    while (!(bits >> position & 1u)) position++;
    return position;
#endif
}

GF_INLINE uint32_t gf_count_bits(uint32_t bits) {
#if defined(__GNUC__)
    return (uint32_t)__builtin_popcount(bits);
#else
    uint32_t count = 0;
    for (; bits; bits &= bits - 1) count++;
    return count;
#endif
}

GF_INLINE void gf_fill_memory(void *to, uint8_t byte, size_t bytes) {
#if defined(__GNUC__)
    __builtin_memset(to, byte, bytes);
#else
    for (size_t at = 0; at < bytes; at++) ((uint8_t *)to)[at] = byte;
#endif
}

GF_INLINE void gf_move_memory(void *to, const void *from, size_t bytes) {
#if defined(__GNUC__)
    __builtin_memmove(to, from, bytes);
#else
    for (size_t done = 0; done < bytes; done++) {
        const size_t at = (const char *)to < (const char *)from ? done : bytes - 1 - done;
        ((char *)to)[at] = ((const char *)from)[at];
    }
#endif
}

/* `bytes` is a multiple of 4. */
GF_INLINE int gf_is_zero(const void *memory, size_t bytes) {
    uint32_t any = 0, word;
    GF_UNROLLED
    for (size_t at = 0; at < bytes; at += 4) {
        gf_move_memory(&word, (const char *)memory + at, 4);
        any |= word;
    }
    return !any;
}

/* Where part `index` starts when `total` things are dealt evenly to `parts`. */
GF_INLINE uint32_t gf_share(uint32_t total, uint32_t index, uint32_t parts) {
    return total / parts * index + total % parts * index / parts;
}

GF_INLINE gf_workers gf_usable_workers(const gf_workers *workers) {
    gf_workers usable = {.threads = 1};
    if (workers && workers->run && workers->threads > 1) {
        usable = *workers;
        usable.threads = gf_umin(workers->threads, GF_MAX_THREADS);
    }
#if GF_HAS_CUDA
    usable.device = workers ? workers->device : NULL;
#endif
    return usable;
}

GF_INLINE void gf_run(const gf_workers *workers, gf_task task, void *argument, uint32_t tasks) {
    if (workers->threads > 1 && tasks > 1) {
        workers->run(workers->pool, task, argument, tasks);
        return;
    }
    for (uint32_t index = 0; index < tasks; index++) task(argument, index);
}

#endif
