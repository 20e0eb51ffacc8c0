/* Turns a cloud's bins into free stretches.
 *
 * A zone is free if beams cross it on both sides of the bin, within one beam's gap: the rule for scans, without
 * needing the beams in order. Nothing is free behind a tall hit. Behind a low one, space is free again from where the
 * ground is seen again.
 */
#include "gf_cloud.h"

#if GF_HAS_CLOUDS

#define HALO (GF_MAX_WINDOW + 1)

GF_INLINE void add_shadows(gf_cloud_bin *sum, const gf_cloud_bin *other) {
    sum->ground |= other->ground;
    sum->hidden |= other->hidden;
    sum->nearest = gf_umin(sum->nearest, other->nearest);
    sum->nearest_tall = gf_umin(sum->nearest_tall, other->nearest_tall);
}

GF_INLINE void merge(gf_cloud_bin *sum, const gf_cloud_bin *other) {
    const uint64_t *a = sum->crossed, *b = other->crossed;
    sum->crossed[3] |= b[3] | (a[2] & b[0]) | (a[1] & b[1]) | (a[0] & b[2]);
    sum->crossed[2] |= b[2] | (a[1] & b[0]) | (a[0] & b[1]);
    sum->crossed[1] |= b[1] | (a[0] & b[0]);
    sum->crossed[0] |= b[0];
    add_shadows(sum, other);
}

/* A hit `past` bins into the next quadrant is nearer along this one's axis than its ring says. */
GF_INLINE uint32_t ring_across_seam(uint32_t ring, int32_t past) {
    if (ring == GF_NO_RING) return ring;
    return (uint32_t)gf_max((int32_t)ring * (GF_BINS - 2 * past) / GF_BINS - 1, 0);
}

static void merge_shares(const gf_fuser *fuser, int32_t quadrant, int32_t first, int32_t end, gf_cloud_bin *merged) {
    for (int32_t bin = first; bin < end; bin++) {
        const int32_t around = (quadrant * GF_BINS + bin + GF_TURN_BINS) % GF_TURN_BINS;
        const int32_t past = gf_max(-bin, bin + 1 - GF_BINS);
        gf_cloud_bin sum = fuser->shares[0].bins[around];
        for (uint32_t worker = 1; worker < fuser->workers.threads; worker++)
            merge(&sum, &fuser->shares[worker].bins[around]);
        if (past > 0) {
            sum.nearest = ring_across_seam(sum.nearest, past);
            sum.nearest_tall = ring_across_seam(sum.nearest_tall, past);
        }
        merged[bin] = sum;
    }
}

/* Bins narrow towards a quadrant's edges. This is how many fit in the width of one on its axis, times 65536. */
GF_INLINE int32_t crowding_at(int32_t bin) {
    const int32_t tangent = (2 * bin + 1 - GF_BINS) * 256 / GF_BINS;
    return 65536 + tangent * tangent;
}

/* How many bins lie between neighbouring beams. */
GF_INLINE int32_t window_at(int32_t beam_gap, int32_t bin) {
    return gf_clamp(gf_scale(beam_gap, crowding_at(bin), 24), beam_gap > 0, GF_MAX_WINDOW);
}

/* Every point sets a bit of `ground`, if only the one past the zones. */
static int has_points(const gf_fuser *fuser, int32_t bin) {
    uint64_t any = 0;
    for (uint32_t worker = 0; worker < fuser->workers.threads; worker++) any |= fuser->shares[worker].bins[bin].ground;
    return any != 0;
}

typedef struct {
    uint32_t runs, wider, sum;
} gap_tally;

/* Counts the gap between a bin that has points and the last one before it. */
GF_INLINE void tally_gap(gap_tally *gaps, int32_t bin, int32_t last) {
    const int32_t gap = bin - last > GF_MAX_WINDOW ? INT32_MAX : ((bin - last) << 24) / crowding_at(bin % GF_BINS);
    if (gap > GF_SPARSEST_GAP) return;
    gf_count_up(&gaps->runs, 1);
    gf_count_up(&gaps->sum, (uint32_t)gap);
    gf_count_up(&gaps->wider, bin - last > 1);
}

GF_INLINE int32_t gap_from(const gap_tally *gaps, int32_t stated) {
    enum { ENOUGH = 32 };
    if (gaps->runs < ENOUGH || 4 * gaps->wider <= gaps->runs) return stated;
    return gf_max(stated, (int32_t)(gaps->sum / gaps->runs * 13 / 10));
}

int32_t gf_beam_gap(const gf_reading *reading, uint32_t points) {
    gap_tally gaps = {0, 0, 0};
    if (points >= reading->sensor->sparse_below) return reading->sensor->beam_gap;
    for (int32_t bin = 0, last = -GF_TURN_BINS; bin < GF_TURN_BINS; bin++) {
        if (!has_points(reading->fuser, bin)) continue;
        tally_gap(&gaps, bin, last);
        last = bin;
    }
    return gap_from(&gaps, reading->sensor->beam_gap);
}

GF_INLINE int32_t level_in(const uint64_t *crossed, int32_t zone) {
    int32_t level = 0;
    for (int k = 0; k < GF_LEVELS; k++) level += (int32_t)(crossed[k] >> zone & 1u);
    return level;
}

/* Adds the steps of a bin from ring `start` up to `end`. If there are more than `room`, the stretch ends early. */
GF_INLINE void add_stretches(gf_sweep *sweep, int32_t bin, const uint64_t *crossed, int32_t start, int32_t end,
                             int32_t room) {
    uint64_t edges = 0;
    end = gf_min(end, GF_ZONES * GF_ZONE_RINGS);
    if (start >= end) return;
    for (int k = 0; k < GF_LEVELS; k++) edges |= crossed[k] ^ crossed[k] << 1;
    edges &= ~(uint64_t)1 << start / GF_ZONE_RINGS;
    int32_t level = level_in(crossed, start / GF_ZONE_RINGS);
    if (level) gf_add_step(sweep, bin, start, level);
    for (room -= 2; edges; edges &= edges - 1, room--) {
        const int32_t zone = gf_lowest_bit(edges), next = level_in(crossed, zone);
        if (!room) end = gf_min(end, zone * GF_ZONE_RINGS);
        if (zone * GF_ZONE_RINGS >= end) break;
        gf_add_step(sweep, bin, zone * GF_ZONE_RINGS, next - level);
        level = next;
    }
    if (level) gf_add_step(sweep, bin, end, -level);
}

/* The zones from each return off the ground, beyond the nearest hit, up to the next hidden zone. */
GF_INLINE uint64_t ground_in_view(const gf_cloud_bin *near) {
    const uint32_t zone = gf_umin(near->nearest / GF_ZONE_RINGS, GF_ZONES);
    const uint64_t open = ~near->hidden, returns = near->ground & open & ~(uint64_t)1 << zone;
    return (((open + returns) ^ open) & open) | returns;
}

/* `bins` are a quadrant's, with a halo on both sides. */
GF_INLINE void add_bins(const gf_reading *reading, gf_sweep *sweep, const gf_cloud_bin *bins, int32_t first_bin,
                        int32_t end_bin) {
    const int layers = reading->sensor->layers; /* as in a scan, a cell counts no more stretches than that */
    for (int32_t bin = first_bin; bin < end_bin; bin++) {
        const int32_t window = window_at(reading->beam_gap, bin), steps_before = sweep->step_count;
        uint64_t left[GF_LEVELS] = {0}, right[GF_LEVELS] = {0}, crossed[GF_LEVELS];
        gf_cloud_bin near = bins[bin];
        for (int32_t offset = 1; offset <= window + 1; offset++) {
            for (int k = 0; k < GF_LEVELS; k++) {
                left[k] |= bins[bin + offset - 1].crossed[k];
                right[k] |= bins[bin - offset + 1].crossed[k];
            }
            add_shadows(&near, &bins[bin + offset]);
            add_shadows(&near, &bins[bin - offset]);
        }
        for (int k = 0; k < GF_LEVELS; k++) crossed[k] = k < layers ? left[k] & right[k] : 0;
        const int32_t start = gf_first_ring(reading->sensor, bin);
        add_stretches(sweep, bin, crossed, start, (int32_t)near.nearest, GF_MAX_STEPS - 3);
        if (near.nearest < near.nearest_tall) {
            const uint64_t resumed = ground_in_view(&near);
            for (int k = 0; k < GF_LEVELS; k++) crossed[k] &= resumed;
            add_stretches(sweep, bin, crossed, gf_max(start, (int32_t)near.nearest), (int32_t)near.nearest_tall,
                          GF_MAX_STEPS - (sweep->step_count - steps_before));
        }
    }
}

void gf_cloud_steps(const gf_reading *reading, uint32_t worker, int32_t quadrant, int32_t first_bin, int32_t end_bin) {
    gf_cloud_bin *bins = reading->fuser->shares[worker].merged + HALO;
    const int32_t halo = window_at(reading->beam_gap, 0) + 1;
    merge_shares(reading->fuser, quadrant, first_bin - halo, end_bin + halo, bins);
    add_bins(reading, &reading->fuser->sweeps[worker], bins, first_bin, end_bin);
}

#endif
