/* Cuts the turn around a sensor into arcs that cost about the same to sweep. Any cut gives the same cells. */
#ifndef GF_ARCS_H
#define GF_ARCS_H

#include "gf_rings.h"

#define GROUP_BINS (GF_BINS / 32)
#define GROUPS (GF_TURN_BINS / GROUP_BINS)
#define SAMPLE_BINS 1

typedef struct {
    uint32_t of_group[GROUPS];
} arc_costs;

typedef struct {
    int32_t first, end;
} arc;

/* Roughly the instructions for a group of bins whose free space reaches the ring `farthest`, in `steps` steps. */
GF_INLINE void weigh_group(arc_costs *costs, const gf_reading *reading, uint32_t group, int32_t farthest,
                           int32_t steps) {
    const int32_t rings = farthest ? gf_min(farthest, view_of(reading, NULL, (int32_t)group / (GROUPS / 4)).rings) : 0;
    const int32_t cells = rings * rings / (GROUPS / 4);
    costs->of_group[group] = (uint32_t)(8 * GROUP_BINS + 25 * steps + 7 * cells + 20 * rings);
}

GF_INLINE arc arc_of(const arc_costs *costs, uint32_t hart, uint32_t harts) {
    int32_t limits[2] = {0, GF_TURN_BINS};
    uint32_t total = 0, before = 0, group = 0;
    if (harts == 1) return (arc){0, GF_TURN_BINS};
    GF_UNROLLED
    for (int32_t each = 0; each < GROUPS; each++) total += costs->of_group[each];
    for (uint32_t side = !hart; side < 2 && hart + side < harts; side++) {
        const uint32_t wanted = total / harts * (hart + side);
        while (before + costs->of_group[group] <= wanted) before += costs->of_group[group++];
        limits[side] = (int32_t)(group * GROUP_BINS + (wanted - before) * GROUP_BINS / costs->of_group[group]);
    }
    return (arc){limits[0], limits[1]};
}

#endif
