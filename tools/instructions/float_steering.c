/* The baseline for steering: the same network in float32, as one would write it for a Cortex-M4's FPU.
 *
 * It is spared a C library's expf and tanhf, which take more than this polynomial.
 */
#include "float_weights.h"
#include "gf.h"

#define UNITS GF_HIDDEN_UNITS
#define COLUMNS GF_RETINA_COLUMNS

void float_steer(const uint8_t *retina, gf_steering *steering);

/* For x up to 0. */
static inline float exponential(float x) {
    const float power = (x < -40 ? -40 : x) * 1.442695f + 127;
    const union {
        int32_t bits;
        float value;
    } whole = {(int32_t)power << 23};
    const float rest = power - (float)(int32_t)power;
    return whole.value * (1 + rest * (0.6958335f + rest * (0.2260672f + rest * 0.0780245f)));
}

static inline float hyperbolic_tangent(float x) {
    const float rest = exponential(-2 * __builtin_fabsf(x));
    return __builtin_copysignf((1 - rest) / (1 + rest), x);
}

static inline float unit_input(const float *weights, const float *hidden, float sum) {
    for (int unit = 0; unit < UNITS; unit++) sum += weights[unit] * hidden[unit];
    return sum;
}

static float lock_of(const float *hidden) {
    float scores[GF_OUTPUTS], best = -1e30f, mass = 0, moment = 0;
    for (int output = 0; output < GF_OUTPUTS; output++) {
        scores[output] = unit_input(steering_weights + UNITS * output, hidden, steering_bias[output]);
        best = scores[output] > best ? scores[output] : best;
    }
    for (int output = 0; output < GF_OUTPUTS; output++) {
        const float share = exponential(scores[output] - best);
        mass += share;
        moment += share * output_locks[output];
    }
    return moment > mass ? 1 : moment < -mass ? -1 : moment / mass;
}

static float confidence_of(const float *blocks, float gain, const float *hidden) {
    const float least = GF_ECHO_FLOOR / 65536.0f;
    float shared = 0, echo_square = least, own_square = 0;
    for (int at = 0; at < GF_RETINA_PIXELS / 4; at++) {
        const float echo = unit_input(echo_weights + UNITS * at, hidden, echo_bias[at]);
        shared += echo * blocks[at];
        echo_square += echo * echo;
        own_square += blocks[at] * blocks[at];
    }
    return shared > 0 ? gain * shared / __builtin_sqrtf(echo_square * (gain * gain * own_square + least)) : 0;
}

void float_steer(const uint8_t *retina, gf_steering *steering) {
    float blocks[GF_RETINA_PIXELS / 4] = {0}, hidden[UNITS] = {0}, spread = 0;
    for (int row = 0; row < GF_RETINA_ROWS; row++, retina += COLUMNS) {
        uint32_t total = 0;
        for (int column = 0; column < COLUMNS; column++) total += retina[column];
        const float mean = (float)total / COLUMNS, *weights = hidden_weights + row * COLUMNS * UNITS;
        for (int column = 0; column < COLUMNS; column += 2, weights += 2 * UNITS) {
            const float left = retina[column] - mean, right = retina[column + 1] - mean;
            spread = spread + left * left + right * right;
            blocks[row / 2 * COLUMNS / 2 + column / 2] += left + right;
            for (int unit = 0; unit < UNITS; unit++)
                hidden[unit] = hidden[unit] + weights[unit] * left + weights[UNITS + unit] * right;
        }
    }
    const float gain = 1 / __builtin_sqrtf((spread + GF_SPREAD_FLOOR / COLUMNS) / GF_RETINA_PIXELS);
    for (int unit = 0; unit < UNITS; unit++) hidden[unit] = hyperbolic_tangent(gain * hidden[unit] + hidden_bias[unit]);
    const float lock = lock_of(hidden);
    steering->curvature_micro = (int32_t)(lock * GF_FULL_LOCK_MICRO);
    steering->of_lock = (int16_t)(lock * 32767);
    steering->confidence = (uint16_t)(confidence_of(blocks, gain / 4, hidden) * 65535);
}
