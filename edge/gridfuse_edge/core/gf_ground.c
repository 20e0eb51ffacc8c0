/* Finds the ground's height around a sensor, from the lowest point in each patch of a polar grid.
 *
 * Walking outward, a sector takes as ground the points that continue its slope. Walking back, it drops those that
 * stand above the ground on both sides. If the rest lie on a tilted plane, both walks are repeated above that plane,
 * which then also serves the sectors that see no ground. The samples are joined, and neighbouring sectors correct one
 * another. Distances are in metres along a quadrant's axis. Loops run across the sectors, so that compilers vectorise
 * them, and a GPU gives each sector a thread.
 */
#include "gf_cloud.h"

#if GF_HAS_CLOUDS

#define NONE 1e9f
#define KERB_M 0.15f           /* a step that is still ground */
#define BUMP_M 0.05f           /* how far a sample may stand above the ground on both sides of it */
#define RAMP_M 0.4f            /* points this far apart in one patch show its slope */
#define SAME_FACE_M 0.8f       /* samples closer than this may both be one obstacle's */
#define DROP_M 0.5f            /* between samples that fall by more, the ground may lie anywhere */
#define DOUBTFUL_SLOPE 0.03f   /* the change of slope allowed under or behind an obstacle */
#define IN_LINE_SLOPE 0.015f   /* the change of slope along samples that lie in a line */
#define PITCH_SLOPE 0.06f      /* how far braking can tilt the ground */
#define SLOPE_MEMORY_M 2.0f    /* samples closer than this say little of the slope */
#define SLOPE_REACH_M 8.0f     /* how far a slope is trusted to go on unseen */
#define BUMP_HALF_WIDTH_M 1.5f /* anything narrower than twice this is not a hill */
#define LEVEL_SLOPE 0.025f     /* a plane that tilts less is left to the sectors */
#define PLANE_TOLERANCE 0.015f /* of a sector's slope */
#define PLANE_SECTORS 64
#define PLANE_ROUNDS 6
#define MAX_BUMP_SECTORS 8
#define MAX_BRIDGE (GF_SECTORS / 8) /* the widest shadow whose ground is taken from its two sides */

GF_INLINE float key_distance(uint32_t key) {
    return ((float)(int32_t)(key & 0xFFFFu) + 0.5f) * (GF_PATCH_LENGTH_M / 256.0f);
}

GF_INLINE float tangent_of(int32_t sector) {
    return ((float)(sector & (GF_SECTORS / 4 - 1)) + 0.5f) / (GF_SECTORS / 8) - 1.0f;
}

/* True distance per metre along the axis, nearly. */
GF_INLINE float secant_of(int32_t sector) { return 1.0f + 0.42f * tangent_of(sector) * tangent_of(sector); }

/* A sector's x and y per metre along the axis. */
GF_INLINE float x_of(int32_t sector) {
    const float x = (sector & (GF_SECTORS / 4)) ? -tangent_of(sector) : 1.0f;
    return (sector & (GF_SECTORS / 2)) ? -x : x;
}

GF_INLINE float y_of(int32_t sector) { return x_of(sector + 3 * GF_SECTORS / 4); }

GF_INLINE float magnitude(float a) { return gf_fmax(a, -a); }

/* What the walk outward remembers of each sector. */
typedef struct {
    float secant[GF_SECTORS], tilt[GF_SECTORS];
    float at[GF_SECTORS], height[GF_SECTORS], slope[GF_SECTORS]; /* of the last sample taken */
    float lowest[GF_SECTORS];                                    /* of the last two */
    float allowed_alone[GF_SECTORS];
    float bend[GF_SECTORS]; /* the change of slope that the next sample may bring */
    float seen_at[GF_SECTORS], seen_height[GF_SECTORS], seen_slope[GF_SECTORS]; /* of the last, taken or not */
} walk;

GF_INLINE void step_outward(walk *restrict last, gf_ground *restrict ground, gf_patch patch, int32_t ring, int32_t s) {
    const int32_t present = patch.lowest != GF_EMPTY_PATCH;
    const uint32_t low_key = patch.lowest & GF_UPSIDE_DOWN, high_key = ~patch.highest & GF_UPSIDE_DOWN;
    const float at = key_distance(low_key), height = gf_unpack_height(low_key >> 16) - last->tilt[s] * at;
    const float apart = key_distance(high_key) - at;
    const float spread = gf_unpack_height(high_key >> 16) - gf_unpack_height(low_key >> 16);
    const float steepest = GF_MAX_SLOPE * last->secant[s];
    const int32_t upright = spread > KERB_M + steepest * (magnitude(apart) + at * (8.0f / GF_SECTORS));
    const int32_t ramp = !upright & (apart > RAMP_M) & (spread > DOUBTFUL_SLOPE * apart);

    /* Three samples in a rising line are ground even behind an obstacle. */
    const float gap = at - last->at[s], rise = height - last->height[s], slope = last->slope[s];
    const float seen_slope = (height - last->seen_height[s]) / (at - last->seen_at[s]);
    const int32_t in_line =
        (magnitude(seen_slope - last->seen_slope[s]) < IN_LINE_SLOPE) & (rise < seen_slope * gap + KERB_M);
    const float bend = upright ? DOUBTFUL_SLOPE : (in_line ? GF_MAX_SLOPE : last->bend[s]);
    const float expected = gf_fmax(slope * gap, slope * gf_fmin(gap, SLOPE_REACH_M));
    const float allowed =
        gf_fmin(expected + bend * last->secant[s] * gap, (steepest - gf_fmax(last->tilt[s], 0.0f)) * gap);
    const int32_t too_high = rise > allowed + KERB_M, too_low = height < last->lowest[s] - KERB_M - steepest * gap;
    const int32_t taken = present & !too_high & !too_low;

    /* A sample that carries on a climb is no bump, whatever lies beyond the crest. */
    const int32_t climbs = (gap > SAME_FACE_M) & (rise > 0.4f * expected) & (rise < 1.6f * expected + BUMP_M);
    const float unbent = last->height[s] + expected + (upright ? 0.0f : DOUBTFUL_SLOPE * gap) + KERB_M;
    const float alone = gap < SAME_FACE_M ? gf_fmin(last->allowed_alone[s], unbent) : unbent;
    const float next_slope = gf_fclamp((slope * SLOPE_MEMORY_M + rise) / (SLOPE_MEMORY_M + gap), -steepest, steepest);

    ground->sample_at[ring][s] = taken ? at : NONE;
    ground->sample_height[ring][s] = height;
    ground->before_lowest[ring][s] = (climbs & !upright) ? height : last->lowest[s];
    ground->allowed_alone[ring][s] = ramp ? NONE : alone;
    ground->slope[ring][s] = last->slope[s] = (taken & !upright) ? next_slope : slope;
    last->bend[s] = taken ? GF_MAX_SLOPE : ((present & too_high) ? DOUBTFUL_SLOPE : last->bend[s]);
    last->allowed_alone[s] = taken ? alone : last->allowed_alone[s];
    last->lowest[s] = taken ? gf_fmin(last->height[s], height) : last->lowest[s];
    last->height[s] = taken ? height : last->height[s];
    last->at[s] = taken ? at : last->at[s];
    last->seen_slope[s] = present ? (upright ? NONE : seen_slope) : last->seen_slope[s];
    last->seen_height[s] = present ? height : last->seen_height[s];
    last->seen_at[s] = present ? at : last->seen_at[s];
}

static void walk_outward(gf_ground *restrict ground, const gf_patch *restrict patches) {
    GF_SHARED(walk, last, 1);
    GF_EACH_LANE(s, GF_SECTORS) {
        last->secant[s] = secant_of(s);
        last->tilt[s] = ground->plane[0] * x_of(s) + ground->plane[1] * y_of(s);
        last->at[s] = last->height[s] = last->slope[s] = last->lowest[s] = last->seen_at[s] = last->seen_height[s] =
            0.0f;
        last->allowed_alone[s] = last->seen_slope[s] = NONE;
        last->bend[s] = GF_MAX_SLOPE;
    }
    for (int32_t ring = 0; ring < GF_GROUND_RINGS; ring++, patches += GF_SECTORS) {
        GF_EACH_LANE(s, GF_SECTORS) step_outward(last, ground, patches[s], ring, s);
    }
}

/* Drops samples that stand above the ground on both sides, and a last one that rises out of the slope: a hill would
 * have caught the beams above it too. Gives each sector's slope at its last sample, and from the sensor's foot to
 * the nearest that is kept or that the vehicle's pitch could explain. */
static void drop_bumps(gf_ground *restrict ground, float *restrict last_slope, float *restrict nearest_slope) {
    GF_SHARED(float, beyond, GF_SECTORS);
    GF_EACH_LANE(s, GF_SECTORS) {
        beyond[s] = nearest_slope[s] = ground->sample_at[GF_GROUND_RINGS][s] = NONE;
        last_slope[s] = ground->sample_height[GF_GROUND_RINGS][s] = 0.0f;
    }
    for (int32_t ring = GF_GROUND_RINGS - 1; ring >= 0; ring--) {
        GF_EACH_LANE(s, GF_SECTORS) {
            const float height = ground->sample_height[ring][s], at = ground->sample_at[ring][s];
            const float alone = ground->allowed_alone[ring][s], slope = ground->slope[ring][s];
            const float between = gf_fmax(ground->before_lowest[ring][s], beyond[s]) + BUMP_M;
            const int32_t is_last = beyond[s] >= NONE, kept = (at < NONE) & (height <= (is_last ? alone : between));
            const int32_t pitched = (at < NONE) & !is_last & (height < PITCH_SLOPE * at);
            ground->sample_at[ring][s] = kept ? at : NONE;
            nearest_slope[s] = (kept | pitched) ? height / at : nearest_slope[s];
            last_slope[s] = (kept & is_last) ? slope : last_slope[s];
            beyond[s] = kept ? height : beyond[s];
        }
    }
}

/* Fits a plane through the sensor's foot, by least squares that heed outliers less in each round. Sets it, and
 * returns 1, only if it is clearly tilted and most sectors agree. */
static int fit_plane(float *plane, const float *slopes) {
    float px = 0.0f, py = 0.0f;
    int32_t seen = 0, agreeing = 0;
    for (int round = 0; round < PLANE_ROUNDS; round++) {
        float xx = 0.0f, xy = 0.0f, yy = 0.0f, xz = 0.0f, yz = 0.0f;
        seen = agreeing = 0;
        for (int32_t s = 0; s < GF_SECTORS; s += GF_SECTORS / PLANE_SECTORS) {
            if (slopes[s] >= NONE) continue;
            const float x = x_of(s), y = y_of(s), off = (slopes[s] - px * x - py * y) / PLANE_TOLERANCE;
            const float weight = 1.0f / (1.0f + off * off * (float)round);
            xx += weight * x * x, xy += weight * x * y, yy += weight * y * y;
            xz += weight * x * slopes[s], yz += weight * y * slopes[s];
            seen++, agreeing += off * off < 1.0f;
        }
        const float determinant = xx * yy - xy * xy;
        if (seen < PLANE_SECTORS / 8 || determinant <= 0.01f * (xx + yy) * (xx + yy)) return 0;
        px = (xz * yy - yz * xy) / determinant;
        py = (yz * xx - xz * xy) / determinant;
        if (px * px + py * py < LEVEL_SLOPE * LEVEL_SLOPE) return 0;
    }
    if (4 * agreeing < 3 * seen) return 0;
    plane[0] = px, plane[1] = py;
    return 1;
}

/* Gives each patch's inner edge a height, between the samples before and beyond it. */
static void join_samples(gf_ground *restrict ground, const float *restrict slope) {
    GF_SHARED(float, next_at, GF_SECTORS);
    GF_SHARED(float, next_height, GF_SECTORS);
    GF_EACH_LANE(s, GF_SECTORS)
        ground->before_at[0][s] = ground->height[0][s] = next_height[s] = 0.0f, next_at[s] = NONE;
    for (int32_t ring = 0; ring < GF_GROUND_RINGS; ring++) {
        GF_EACH_LANE(s, GF_SECTORS) {
            const float at = ground->sample_at[ring][s], height = ground->sample_height[ring][s];
            const float before_at = ground->before_at[ring][s], before = ground->height[ring][s];
            ground->before_at[ring + 1][s] = at < NONE ? at : before_at;
            ground->height[ring + 1][s] = at < NONE ? height : before;
        }
    }
    for (int32_t ring = GF_GROUND_RINGS; ring >= 0; ring--) {
        GF_EACH_LANE(s, GF_SECTORS) {
            const float own_at = ground->sample_at[ring][s], own = ground->sample_height[ring][s],
                        further = next_height[s];
            const float at = next_at[s] = gf_fmin(own_at, next_at[s]),
                        height = next_height[s] = own_at < NONE ? own : further;
            const float before_at = ground->before_at[ring][s], before = ground->height[ring][s];
            const float gap = (float)ring * GF_PATCH_LENGTH_M - before_at;
            const float between = (height - before) / (at - before_at) * gap,
                        onward = slope[s] * gf_fmin(gap, SLOPE_REACH_M);
            ground->height[ring][s] = before + (at < NONE ? between : onward);
            ground->measured[ring][s] =
                (uint8_t)(((at < NONE) & (height > before - DROP_M)) | (gap < GF_PATCH_LENGTH_M) |
                          (at - before_at - gap < GF_PATCH_LENGTH_M));
        }
    }
}

/* `row` has room on both sides, into which its ends are wrapped. */
#define WRAP (2 * MAX_BUMP_SECTORS)

static void wrap_ends(float *row) {
    gf_barrier();
    GF_EACH_LANE(s, WRAP) row[s - WRAP] = row[GF_SECTORS - WRAP + s], row[GF_SECTORS + s] = row[s];
    gf_barrier();
}

/* Fills pits one sector wide, which reflections dig, then shaves off what is too narrow to be a hill. */
static void smooth_ring(float *restrict height, const uint8_t *restrict measured, int32_t ring) {
    const float sector_width = (float)ring * GF_PATCH_LENGTH_M * (8.0f / GF_SECTORS);
    const int32_t reach = gf_clamp((int32_t)(BUMP_HALF_WIDTH_M / sector_width + 0.5f), 1, MAX_BUMP_SECTORS);
    GF_SHARED(float, first_store, GF_SECTORS + 2 * WRAP);
    GF_SHARED(float, second_store, GF_SECTORS + 2 * WRAP);
    GF_SHARED(float, opened, GF_SECTORS);
    float *first = first_store + WRAP, *second = second_store + WRAP;
    GF_EACH_LANE(s, GF_SECTORS) first[s] = measured[s] ? height[s] : NONE;
    wrap_ends(first);
    GF_EACH_LANE(s, GF_SECTORS) {
        const float rim = gf_fmin(first[s - 1], first[s + 1]);
        second[s] = rim < NONE && first[s] < rim - KERB_M ? rim : first[s];
    }
    wrap_ends(second);
    GF_EACH_LANE(s, GF_SECTORS) first[s] = second[s], opened[s] = -NONE;
    for (int32_t k = -reach; k <= reach; k++) {
        GF_EACH_LANE(s, GF_SECTORS) first[s] = gf_fmin(first[s], second[s + k]);
    }
    wrap_ends(first);
    for (int32_t k = -reach; k <= reach; k++) {
        GF_EACH_LANE(s, GF_SECTORS) opened[s] = gf_fmax(opened[s], first[s + k]);
    }
    GF_EACH_LANE(s, GF_SECTORS) {
        height[s] = measured[s] ? (second[s] > opened[s] + KERB_M ? opened[s] : second[s]) : height[s];
    }
}

/* Lanes that bridge the same shadow write the same heights. */
static void bridge_shadows(float *height, const uint8_t *measured) {
    int32_t last = -GF_SECTORS;
    gf_barrier();
    for (int32_t s = GF_FIRST_LANE - MAX_BRIDGE; s < GF_END_LANE(GF_SECTORS); s++) {
        if (!measured[s & (GF_SECTORS - 1)]) continue;
        if (s - last > 1 && s - last <= MAX_BRIDGE) {
            const float from = height[last & (GF_SECTORS - 1)];
            const float step = (height[s & (GF_SECTORS - 1)] - from) / (float)(s - last);
            for (int32_t k = last + 1; k < s; k++) height[k & (GF_SECTORS - 1)] = from + step * (float)(k - last);
        }
        last = s;
    }
}

static void trace_sectors(gf_ground *ground, const gf_patch *patches) {
    GF_SHARED(float, slope, GF_SECTORS);
    GF_SHARED(float, nearest_slope, GF_SECTORS);
    float (*height)[GF_SECTORS] = ground->height;
    ground->plane[0] = ground->plane[1] = 0.0f;
    for (int pass = 0; pass < 2; pass++) {
        gf_barrier();
        walk_outward(ground, patches);
        drop_bumps(ground, slope, nearest_slope);
        gf_barrier();
        if (pass || !fit_plane(ground->plane, nearest_slope)) break;
    }
    join_samples(ground, slope);
    GF_EACH_LANE(s, GF_SECTORS) ground->far_rise[s] = height[GF_GROUND_RINGS][s] - height[GF_GROUND_RINGS - 1][s];
}

/* For any ring but the first. */
static void correct_ring(gf_ground *ground, int32_t ring) {
    smooth_ring(ground->height[ring], ground->measured[ring], ring);
    bridge_shadows(ground->height[ring], ground->measured[ring]);
}

/* The last patch's slope goes on beyond the grid, which would magnify a correction to one of its edges. */
static void pack_ring(gf_ground *ground, int32_t ring) {
    float (*height)[GF_SECTORS] = ground->height;
    if (ring == GF_GROUND_RINGS - 1) {
        GF_EACH_LANE(s, GF_SECTORS) height[ring + 1][s] = height[ring][s] + ground->far_rise[s];
        ground->surface[GF_PATCHES] = 0;
    }
    GF_EACH_LANE(s, GF_SECTORS) {
        ground->surface[ring * GF_SECTORS + s] = gf_pack_height(height[ring][s]) | gf_pack_height(height[ring + 1][s])
                                                                                       << 16;
    }
}

void gf_fit_ground(gf_ground *ground, const gf_patch *patches) {
    trace_sectors(ground, patches);
    for (int32_t ring = 1; ring < GF_GROUND_RINGS; ring++) correct_ring(ground, ring);
    for (int32_t ring = 0; ring < GF_GROUND_RINGS; ring++) pack_ring(ground, ring);
}

#endif
