/* ALVINN's forward pass, and IRRE. The retina is never normalised: the sums over it are, afterwards. */
#include "gf_steering_tables.h"

#define ONE 32768 /* of a term */
#define EVEN_BYTES 0x00FF00FFu

#if defined(__ARM_FEATURE_SIMD32) && (defined(__clang__) || __GNUC__ >= 10) && !defined(GF_SCALAR)
#define DOT(a, b) dot_of_pairs((a)->pairs, (b)->pairs, sizeof *(a) / 4)

GF_INLINE int32_t dot_of_pairs(const uint32_t *a, const uint32_t *b, size_t count) {
    int32_t sum = 0;
    _Pragma("GCC unroll 32")
    for (size_t at = 0; at < count; at++) sum = __builtin_arm_smlad((int32_t)a[at], (int32_t)b[at], sum);
    return sum;
}
#else
#define DOT(a, b) dot_of_values((a)->values, (b)->values, sizeof *(a) / 2)

GF_INLINE int32_t dot_of_values(const int16_t *a, const int16_t *b, size_t count) {
    int32_t sum = 0;
    for (size_t at = 0; at < count; at++) sum += a[at] * b[at];
    return sum;
}
#endif

GF_APART int32_t band_dot(const gf_band *a, const gf_band *b) { return DOT(a, b); }
GF_APART int32_t blocks_dot(const gf_blocks *a, const gf_blocks *b) { return DOT(a, b); }

/* 1 / sqrt(square) is factor / 2^shift, to 15 bits. */
typedef struct {
    int32_t factor, shift;
} inverse_root;

static inverse_root invert_root(uint64_t square) {
    int32_t shift = 31;
    for (; square >> 32; square >>= 2) shift++;
    uint32_t scaled = (uint32_t)square;
    for (; !(scaled >> 30); scaled <<= 2) shift--; /* every caller has added a floor, so it is not 0 */
    uint32_t root = 23000 + scaled / 98304;        /* within 4%, so two of Newton's steps are enough */
    root = (root + scaled / root) / 2;
    root = (root + scaled / root + 1) / 2;
    return (inverse_root){(int32_t)((0x80000000u + root / 2) / root), shift};
}

/* value * 2^bits / root, rounded. `bits` is 14 at most. */
static int64_t over(int64_t value, inverse_root root, int32_t bits) {
    return ((value * root.factor >> (root.shift - bits - 1)) + 1) >> 1;
}

/* A sum over the retina, as the sum over the normalised retina would be, in 2^-16. */
static int64_t normalised(int32_t sum, inverse_root contrast, int32_t gain) {
    return over(sum, contrast, GF_SUM_BITS) * gain >> GF_GAIN_BITS;
}

/* 2^-exponent. Both are in 2^-16. */
GF_INLINE int32_t halved(int32_t exponent) {
    if (exponent >= 18 << 16) return 0;
    const int32_t *table = &gf_halvings[exponent >> 10 & 63];
    const int32_t value = table[0] - ((table[0] - table[1]) * (exponent & 1023) >> 10);
    return ((value >> (3 + (exponent >> 16))) + 1) >> 1;
}

/* tanh, whose argument the generator has scaled by 2 / ln 2. */
static int32_t squashed(int64_t input) {
    const int64_t size = input < 0 ? -input : input;
    const uint32_t rest = size >> 24 ? 0 : (uint32_t)halved((int32_t)size);
    const int32_t activity = (int32_t)(((65536 - rest) * ONE + (65536 + rest) / 2) / (65536 + rest));
    return input < 0 ? -activity : activity;
}

GF_INLINE int64_t weighed(const int32_t *weights, const int32_t *terms) {
    int64_t sum = 0;
    for (int32_t term = 0; term < GF_TERMS; term++) sum += (int64_t)weights[term] * terms[term];
    return sum >> 15;
}

/* What one pass over the retina gives. */
typedef struct {
    int32_t hidden[GF_HIDDEN_UNITS];
    gf_blocks blocks;
    uint32_t spread;       /* the squared distances of the pixels from their row's mean, times 32 */
    uint32_t block_spread; /* likewise of the blocks, times 16 */
} retina_sums;

/* Widens two rows, four pixels at a time, and adds up their blocks. Returns the rows' sums, the upper's low. */
GF_APART uint32_t widen(const uint8_t *pixels, gf_band *band, uint32_t *blocks) {
    uint32_t sums[2] = {0, 0};
    GF_UNROLLED
    for (int32_t at = 0; at < GF_RETINA_COLUMNS / 4; at++) {
        uint32_t block = 0;
        for (int32_t row = 0; row < 2; row++) {
            uint32_t four;
            gf_move_memory(&four, pixels + row * GF_RETINA_COLUMNS + 4 * at, 4);
            const uint32_t even = four & EVEN_BYTES, odd = four >> 8 & EVEN_BYTES;
            band->pairs[row * GF_RETINA_COLUMNS / 2 + 2 * at] = even;
            band->pairs[row * GF_RETINA_COLUMNS / 2 + 2 * at + 1] = odd;
            sums[row] += even + odd;
            block += even + odd;
        }
        blocks[at] = block;
    }
    return sums[0] * 0x10001u >> 16 | (sums[1] * 0x10001u & 0xFFFF0000u);
}

static void add_up(const uint8_t *retina, retina_sums *sums) {
    sums->spread = sums->block_spread = 0;
    for (int32_t unit = 0; unit < GF_HIDDEN_UNITS; unit++) sums->hidden[unit] = 0;
    for (int32_t number = 0; number < GF_BANDS; number++) {
        gf_band band;
        const uint32_t rows =
            widen(retina + number * GF_BAND_PIXELS, &band, sums->blocks.pairs + number * GF_RETINA_COLUMNS / 4);
        const uint32_t upper = rows & 0xFFFFu, lower = rows >> 16;
        sums->spread += GF_RETINA_COLUMNS * (uint32_t)band_dot(&band, &band) - upper * upper - lower * lower;
        sums->block_spread -= (upper + lower) * (upper + lower);
        for (int32_t unit = 0; unit < GF_HIDDEN_UNITS; unit++)
            sums->hidden[unit] += band_dot(&band, &gf_hidden_weights[number][unit]);
    }
    sums->block_spread += GF_RETINA_COLUMNS / 2 * (uint32_t)blocks_dot(&sums->blocks, &sums->blocks);
}

/* The centre of mass of the outputs' softmax. */
static int32_t lock_of(const int32_t *terms) {
    int32_t scores[GF_OUTPUTS], best = INT32_MIN, mass = 0;
    int64_t moment = 0;
    for (int32_t output = 0; output < GF_OUTPUTS; output++) {
        scores[output] = (int32_t)weighed(gf_score_weights[output], terms);
        best = gf_max(best, scores[output]);
    }
    for (int32_t output = 0; output < GF_OUTPUTS; output++) {
        const int32_t share = halved(best - scores[output]);
        mass += share;
        moment += (int64_t)share * gf_output_locks[output];
    }
    return gf_clamp((int32_t)over(moment, invert_root((uint64_t)mass * (uint64_t)mass), 0), -32767, 32767);
}

/* The reconstruction is linear in the terms, so its correlation with the retina is had without making it. */
static int32_t confidence_of(const retina_sums *sums, inverse_root contrast, const int32_t *terms) {
    int32_t overlaps[GF_TERMS];
    int64_t echo_square = (int64_t)GF_ECHO_FLOOR << 8;
    for (int32_t term = 0; term < GF_TERMS; term++) {
        const int64_t length = weighed(gf_echo_lengths[term], terms);
        echo_square += length * length;
        overlaps[term] =
            (int32_t)normalised(blocks_dot(&sums->blocks, &gf_echo_weights[term]), contrast, gf_echo_gains[term]);
    }
    const int64_t own = (int64_t)sums->block_spread * (GF_RETINA_PIXELS / 8);
    const int64_t own_square = over(over(own, contrast, 8), contrast, 8) + GF_ECHO_FLOOR;
    const int64_t along = over(weighed(overlaps, terms), invert_root((uint64_t)echo_square), 12);
    return gf_clamp((int32_t)over(along, invert_root((uint64_t)own_square), 8), 0, 65535);
}

void gf_steer(const uint8_t *retina, gf_steering *steering) {
    retina_sums sums;
    int32_t terms[GF_TERMS];
    add_up(retina, &sums);
    const inverse_root contrast = invert_root((uint64_t)sums.spread + GF_SPREAD_FLOOR);
    for (int32_t unit = 0; unit < GF_HIDDEN_UNITS; unit++)
        terms[unit] = squashed(normalised(sums.hidden[unit], contrast, gf_hidden_gains[unit]) + gf_hidden_biases[unit]);
    terms[GF_HIDDEN_UNITS] = ONE;
    steering->of_lock = (int16_t)lock_of(terms);
    steering->curvature_micro = (int32_t)((steering->of_lock * GF_MICRO_PER_STEP_Q24 + (1 << 23)) >> 24);
    steering->confidence = (uint16_t)confidence_of(&sums, contrast, terms);
}
