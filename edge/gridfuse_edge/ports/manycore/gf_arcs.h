/* Cuts the turn around a sensor into arcs that cost about the same to sweep. Any cut gives the same cells. */
#ifndef GF_ARCS_H
#define GF_ARCS_H

#include "gf_rings.h"

#define GROUP_BINS (GF_BINS / 32)
#define GROUPS (GF_TURN_BINS / GROUP_BINS)
#define QUADRANT_GROUPS (GROUPS / 4)

typedef struct {
    int32_t first, end;
} arc;

typedef struct {
    uint32_t costs[GROUPS]; /* 0 for a group that is known to have no steps */
    uint16_t rings[GROUPS];
    arc used[4];                      /* the bins of each quadrant, less such groups at its sides */
    int32_t cuts[GF_MAX_THREADS + 1]; /* where each hart's arc starts */
} arc_plan;

/* Roughly the instructions for a group of bins whose free space reaches the ring `farthest`, in `steps` steps. */
GF_INLINE void weigh_group(arc_plan *plan, const gf_reading *reading, uint32_t group, int32_t farthest, int32_t steps) {
    const int32_t rings = gf_min(farthest, view_of(reading, NULL, (int32_t)group / QUADRANT_GROUPS).rings);
    const int32_t cells = rings * rings / QUADRANT_GROUPS;
    plan->costs[group] = (uint32_t)(8 * GROUP_BINS + 25 * steps + 7 * cells + 8 * rings);
    plan->rings[group] = (uint16_t)rings;
}

/* An arc that goes on in another quadrant pays for its rings again. Returns what that adds on this side. */
GF_INLINE uint32_t charge_crossing(arc_plan *plan, int32_t group, int32_t inner) {
    const uint32_t more = 48 * gf_umax(plan->rings[group], plan->rings[inner]);
    plan->costs[group] += more;
    return more;
}

/* Finds the used bins, and returns the cost of them all. */
GF_INLINE uint32_t survey(arc_plan *plan) {
    uint32_t total = 0;
    for (int32_t quadrant = 0, latest = -1; quadrant < 4; quadrant++) {
        int32_t first = quadrant * QUADRANT_GROUPS, last = first + QUADRANT_GROUPS - 1;
        uint32_t sum = 0;
        GF_UNROLLED
        for (int32_t each = 0; each < QUADRANT_GROUPS; each++) sum += plan->costs[first + each];
        plan->used[quadrant] = (arc){0, 0};
        if (!sum) continue;
        while (!plan->costs[first]) first++;
        while (!plan->costs[last]) last--;
        plan->used[quadrant] = (arc){first * GROUP_BINS, (last + 1) * GROUP_BINS};
        if (latest >= 0) {
            total += charge_crossing(plan, latest, gf_max(latest - 1, 0));
            total += charge_crossing(plan, first, gf_min(first + 1, last));
        }
        total += sum;
        latest = last;
    }
    return total;
}

/* A lone hart takes the whole turn, and needs no costs. */
static void cut_arcs(arc_plan *plan, uint32_t harts) {
    for (int quadrant = 0; quadrant < 4; quadrant++)
        plan->used[quadrant] = (arc){quadrant * GF_BINS, (quadrant + 1) * GF_BINS};
    const uint32_t total = harts > 1 ? survey(plan) : 0;
    plan->cuts[0] = 0;
    for (uint32_t hart = 1, before = 0, group = 0; hart <= harts; hart++) {
        const uint32_t wanted = total / harts * hart;
        plan->cuts[hart] = GF_TURN_BINS;
        if (!total || hart == harts) continue;
        while (before + plan->costs[group] <= wanted) before += plan->costs[group++];
        plan->cuts[hart] = (int32_t)(group * GROUP_BINS + (wanted - before) * GROUP_BINS / plan->costs[group]);
    }
}

/* A hart's bins in a quadrant, counted from its corner. There are none unless first < end. */
GF_INLINE arc arc_of(const arc_plan *plan, uint32_t hart, int32_t quadrant) {
    const arc used = plan->used[quadrant];
    const int32_t corner = quadrant * GF_BINS;
    return (arc){gf_max(plan->cuts[hart], used.first) - corner, gf_min(plan->cuts[hart + 1], used.end) - corner};
}

/* A sweep passes every cell between two bins that reach far. Returns the end of `own`, or the first bin after a dip
 * whose cells would cost more than starting the rings again. */
GF_INLINE int32_t end_of_dip(const arc_plan *plan, int32_t quadrant, arc own) {
    const uint16_t *rings = &plan->rings[quadrant * QUADRANT_GROUPS];
    for (int32_t group = own.first / GROUP_BINS, peak = 0; group * GROUP_BINS < own.end; group++) {
        const int32_t rim = gf_min(peak, rings[group]);
        int32_t cells = 0;
        for (int32_t k = group - 1; rim && rings[k] < rim; k--) cells += rim * rim - rings[k] * rings[k];
        if (7 * cells / QUADRANT_GROUPS > 60 * rim + 600) return group * GROUP_BINS;
        peak = gf_max(peak, rings[group]);
    }
    return own.end;
}

#endif
