/* Steering's part of the known-answer test: a bright band that leans from side to side, under noise. */
#include "gf_steering_tables.h"

#define RETINAS 9

static uint32_t mix(uint32_t digest, int32_t value) { return (digest ^ (uint32_t)value) * 16777619u; }

uint32_t gf_steering_digest(void) {
    uint8_t retina[GF_RETINA_PIXELS];
    uint32_t digest = 2166136261u;
    for (int32_t lean = -RETINAS / 2; lean <= RETINAS / 2; lean++) {
        gf_steering steering;
        for (int32_t at = 0; at < GF_RETINA_PIXELS; at++) {
            const int32_t middle = GF_RETINA_COLUMNS / 2 + lean * (GF_RETINA_ROWS - at / GF_RETINA_COLUMNS) / 12;
            digest = mix(digest, at);
            retina[at] = (uint8_t)((gf_abs(at % GF_RETINA_COLUMNS - middle) < 7 ? 128 : 0) + (digest >> 25));
        }
        gf_steer(retina, &steering);
        digest = mix(mix(mix(digest, steering.curvature_micro), steering.of_lock), steering.confidence);
    }
    return digest;
}
