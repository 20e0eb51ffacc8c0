/* The front end for point clouds: one pass finds the ground, and a second sorts the points into bins.
 *
 * Each pass works out a block of points in a loop that compilers vectorise, then merges them into tables by
 * operations whose order does not matter.
 */
#include "gf_cloud.h"

#include "gf_device.h"

#if GF_HAS_CLOUDS

#define BLOCK (GF_ON_GPU ? 1 : 256)
#define CELLS_PER_M (1.0f / GF_RESOLUTION_M)
#define NO_CELL 0x7FFFFFFF
#define LEVEL (gf_pack_height(0.0f) * 0x10001u) /* the surface of a patch at height 0 */

/* A reading's constants, in floats and where no store can alias them. */
typedef struct {
    float to_grid[2][3];    /* metres to cells */
    float to_vehicle[3][4]; /* metres to metres */
    float position[2];
    float min_range_squared, max_range_squared;
    float view_x, view_y, view_limit;
    float masks[GF_MAX_MASKS + 1][4];
    int32_t planar;
    float seconds_per_turn, middle_delay; /* of the sweep; anticlockwise is positive */
    float velocity[2], yaw_rate;          /* of the sensor, in cells and radians a second */
} lens;

typedef struct {
    gf_reading reading;
    lens lens;
    const float *points;
    uint32_t count, stride;
} cloud_job;

typedef struct {
    int32_t valid, along_x, bin, patch;
    float dx, dy, u; /* in cells from the sensor */
    float z;         /* in the vehicle's frame, where the ground beneath it is level */
    float reach;     /* u, in patches */
    float outward;   /* how far out in its patch: from 0 to 1, or more beyond the grid */
} located;

static void set_motion(lens *lens, const gf_reading *reading) {
    const gf_frame *frame = &reading->fuser->frame;
    const gf_sensor *sensor = reading->sensor;
    const float cosine = (float)gf_cos(frame->heading) / GF_UNIT, sine = (float)gf_sin(frame->heading) / GF_UNIT;
    const float yaw_rate = (float)gf_clamp(frame->yaw_rate_mrad_s, -20000, 20000) / 1000.0f;
    const float forward =
        (float)gf_clamp(frame->forward_mm_s, -200000, 200000) / 1000.0f - yaw_rate * lens->to_vehicle[1][3];
    const float left = (float)gf_clamp(frame->left_mm_s, -200000, 200000) / 1000.0f + yaw_rate * lens->to_vehicle[0][3];
    lens->seconds_per_turn = sensor->seconds_per_turn;
    lens->middle_delay = sensor->middle_delay_s;
    lens->velocity[0] = (forward * cosine - left * sine) * CELLS_PER_M;
    lens->velocity[1] = (forward * sine + left * cosine) * CELLS_PER_M;
    lens->yaw_rate = yaw_rate;
}

static lens lens_of(const gf_reading *reading) {
    const gf_sensor *sensor = reading->sensor;
    const uint32_t view_centre = sensor->view_start + sensor->view_span / 2;
    const float view_cosine = (float)gf_cos(sensor->view_span / 2) / GF_UNIT;
    lens lens;
    for (int row = 0; row < 3; row++) {
        for (int k = 0; k < 3; k++) {
            lens.to_vehicle[row][k] = (float)sensor->rotation[row][k] / 16384.0f;
            if (row < 2) lens.to_grid[row][k] = (float)reading->rotation[row][k] / 16384.0f * CELLS_PER_M;
        }
        lens.to_vehicle[row][3] = row < 2 ? (float)sensor->position[row] * (GF_RESOLUTION_M / 256) : sensor->height_m;
        if (row < 2) lens.position[row] = (float)reading->position[row] / 256.0f;
    }
    for (int mask = 0; mask <= GF_MAX_MASKS; mask++) {
        for (int k = 0; k < 4; k++) lens.masks[mask][k] = (float)sensor->masks[mask][k] * (GF_RESOLUTION_M / 256);
    }
    lens.min_range_squared = sensor->min_range_squared_m2;
    lens.max_range_squared = sensor->max_range_squared_m2;
    lens.view_x = (float)gf_cos(view_centre) / GF_UNIT;
    lens.view_y = (float)gf_sin(view_centre) / GF_UNIT;
    lens.view_limit = sensor->view_span == UINT32_MAX ? -2.0f : view_cosine * gf_fmax(view_cosine, -view_cosine);
    lens.planar = sensor->layers == 1;
    set_motion(&lens, reading);
    return lens;
}

GF_INLINE float dot(const float *row, float x, float y, float z) { return row[0] * x + row[1] * y + row[2] * z; }

GF_INLINE int32_t in_view(const lens *lens, float x, float y, float z) {
    const float ahead = x * lens->view_x + y * lens->view_y;
    const float forward = dot(lens->to_vehicle[0], x, y, z) + lens->to_vehicle[0][3];
    const float left = dot(lens->to_vehicle[1], x, y, z) + lens->to_vehicle[1][3];
    int32_t seen = !GF_HAS_VIEW_LIMITS || ahead * gf_fmax(ahead, -ahead) >= lens->view_limit * (x * x + y * y);
    _Pragma("GCC unroll 16")
    for (int mask = 0; mask < GF_MAX_MASKS; mask++) {
        const float *box = lens->masks[mask];
        seen &= (forward < box[0]) | (forward > box[1]) | (left < box[2]) | (left > box[3]);
    }
    return seen;
}

/* How long after the reading's time a spinning sensor faced this point. The arctangent is good to 0.6 degrees. */
GF_INLINE float delay_of(const lens *lens, float x, float y) {
    const float ahead = x * lens->view_x + y * lens->view_y, left = y * lens->view_x - x * lens->view_y;
    const float a = gf_fmax(ahead, -ahead), b = gf_fmax(left, -left), ratio = (a - b) / gf_fmax(a + b, 1e-6f);
    const float acute = 0.125f - ratio * (0.15625f - 0.03125f * ratio * ratio);
    const float turns = ahead < 0.0f ? 0.5f - acute : acute;
    return (left < 0.0f ? -turns : turns) * lens->seconds_per_turn + lens->middle_delay;
}

GF_INLINE located locate(const lens *lens, const float *point) {
    const float range_squared = point[0] * point[0] + point[1] * point[1] + point[2] * point[2];
    const int32_t in_range = (range_squared >= lens->min_range_squared) & (range_squared < lens->max_range_squared);
    const float x = in_range ? point[0] : 0.0f, y = in_range ? point[1] : 0.0f, z = in_range ? point[2] : 0.0f;
    located at;
    at.valid = in_range & in_view(lens, x, y, z);
    at.dx = dot(lens->to_grid[0], x, y, z);
    at.dy = dot(lens->to_grid[1], x, y, z);
    if (GF_HAS_SPIN) {
        const float delay = delay_of(lens, x, y), dx = at.dx;
        at.dx += delay * (lens->velocity[0] - lens->yaw_rate * at.dy);
        at.dy += delay * (lens->velocity[1] + lens->yaw_rate * dx);
    }
    at.z = dot(lens->to_vehicle[2], x, y, z) + lens->to_vehicle[2][3];
    at.along_x = gf_fmax(at.dx, -at.dx) > gf_fmax(at.dy, -at.dy);

    const float along = at.along_x ? at.dx : at.dy, across = at.along_x ? at.dy : -at.dx;
    const int32_t quadrant = (at.along_x ? 0 : 1) + (along < 0.0f ? 2 : 0);
    at.u = gf_fmax(gf_fmax(along, -along), 1e-3f);
    const float turn = gf_fmin((along < 0.0f ? -across : across) / at.u + 1.0f, 1.99999f);
    at.reach = at.u * (GF_RESOLUTION_M / GF_PATCH_LENGTH_M);
    const int32_t ground_ring = gf_min((int32_t)at.reach, GF_GROUND_RINGS - 1);
    const int32_t sector = quadrant * (GF_SECTORS / 4) + (int32_t)(turn * (GF_SECTORS / 8));
    at.outward = at.reach - (float)ground_ring;
    at.bin = at.valid ? quadrant * GF_BINS + (int32_t)(turn * (GF_BINS / 2)) : GF_TURN_BINS;
    at.patch = at.valid ? ground_ring * GF_SECTORS + sector : GF_PATCHES;
    return at;
}

GF_INLINE float height_above(uint32_t surface, float z, float outward) {
    const float inner = gf_unpack_height(surface & 0xFFFFu), outer = gf_unpack_height(surface >> 16);
    return z - (inner + (outer - inner) * outward);
}

/* ---- First pass: the extremes of each patch ---- */

GF_INLINE void key_points(lens lens, const float *restrict points, size_t stride, size_t count,
                          int32_t *restrict patches, uint32_t *restrict keys) {
    for (size_t i = 0; i < count; i++) {
        const located at = locate(&lens, points + i * stride);
        patches[i] = at.patch;
        keys[i] = gf_pack_height(at.z) << 16 | (uint32_t)(int32_t)gf_fmin(at.reach * 256.0f, 65535.0f);
    }
}

GF_INLINE void widen(gf_patch *patch, uint32_t lowest, uint32_t highest) {
    gf_lower(&patch->lowest, lowest);
    gf_lower(&patch->highest, highest);
}

static void survey_share(void *argument, uint32_t worker) {
    const cloud_job *job = argument;
    const uint32_t workers = job->reading.fuser->workers.threads, end = gf_share(job->count, worker + 1, workers);
    gf_patch *patches = job->reading.fuser->shares[worker].patches;
    for (int32_t patch = 0; patch <= GF_PATCHES; patch++)
        patches[patch].lowest = patches[patch].highest = GF_EMPTY_PATCH;
    for (uint32_t first = gf_share(job->count, worker, workers); first < end; first += BLOCK) {
        const uint32_t count = gf_umin(BLOCK, end - first);
        const float *points = job->points + (size_t)first * job->stride;
        int32_t patch[BLOCK];
        uint32_t key[BLOCK];
        if (job->stride == 3) key_points(job->lens, points, 3, count, patch, key);
        else key_points(job->lens, points, 4, count, patch, key);
        for (uint32_t k = 0; k < BLOCK / 4; k++) {
            for (uint32_t i = k; i < BLOCK; i += BLOCK / 4) {
                if (i < count) widen(&patches[patch[i]], key[i], key[i] ^ GF_UPSIDE_DOWN);
            }
        }
    }
}

/* From here on z is above the ground's plane. */
static void tilt_lens(lens *lens, const float *plane) {
    for (int k = 0; k < 3; k++)
        lens->to_vehicle[2][k] -= (plane[0] * lens->to_grid[0][k] + plane[1] * lens->to_grid[1][k]) * GF_RESOLUTION_M;
}

static void find_ground(cloud_job *job) {
    gf_fuser *fuser = job->reading.fuser;
    gf_run(&fuser->workers, survey_share, job, fuser->workers.threads);
    for (uint32_t worker = 1; worker < fuser->workers.threads; worker++) {
        const gf_patch *other = fuser->shares[worker].patches;
        for (int32_t k = 0; k < GF_PATCHES; k++) widen(&fuser->shares[0].patches[k], other[k].lowest, other[k].highest);
    }
    gf_fit_ground(&fuser->ground, fuser->shares[0].patches);
    tilt_lens(&job->lens, fuser->ground.plane);
}

/* ---- Second pass: hits and stretches ---- */

typedef struct {
    int32_t bin[BLOCK], patch[BLOCK], cell[BLOCK], ring[BLOCK];
    float u[BLOCK], z[BLOCK], outward[BLOCK];
    uint32_t surface[BLOCK];
    int32_t first_zone[BLOCK], end_zone[BLOCK];
    int32_t landing_zone[BLOCK]; /* of a return from the ground; GF_ZONES for any other */
    int32_t hidden_end[BLOCK];   /* 0 for no hit, the zone where a low hit's shadow ends, or TALL */
} point_block;

#define TALL (GF_ZONES + 1)

GF_INLINE uint32_t place_points(lens lens, const float *restrict points, size_t stride, size_t count,
                                point_block *restrict block) {
    const int32_t own_column = (int32_t)lens.position[0], own_row = (int32_t)lens.position[1];
    uint32_t valid = 0;
    for (size_t i = 0; i < count; i++) {
        const located at = locate(&lens, points + i * stride);
        const int32_t column = (int32_t)gf_fclamp(lens.position[0] + 1.0f + at.dx, 0.0f, GF_WIDTH + 1.0f) - 1;
        const int32_t row = (int32_t)gf_fclamp(lens.position[1] + 1.0f + at.dy, 0.0f, GF_HEIGHT + 1.0f) - 1;
        const int32_t inside = ((uint32_t)column < GF_WIDTH) & ((uint32_t)row < GF_HEIGHT);
        block->bin[i] = at.bin;
        block->patch[i] = at.patch;
        block->cell[i] = inside ? row * GF_WIDTH + column : NO_CELL;
        block->ring[i] = gf_abs(at.along_x ? column - own_column : row - own_row);
        block->u[i] = at.u;
        block->z[i] = at.z;
        block->outward[i] = at.outward;
        valid += (uint32_t)at.valid;
    }
    return valid;
}

static uint32_t place_block(const cloud_job *job, uint32_t first, uint32_t count, point_block *block) {
    const float *points = job->points + (size_t)first * job->stride;
    const uint32_t *surface = job->reading.fuser->ground.surface;
    const uint32_t valid = job->stride == 3 ? place_points(job->lens, points, 3, count, block)
                                            : place_points(job->lens, points, 4, count, block);
    for (uint32_t i = 0; i < count; i++) block->surface[i] = job->lens.planar ? LEVEL : surface[block->patch[i]];
    return valid;
}

GF_INLINE int32_t zone_at(float u) { return (int32_t)gf_fclamp(u * (1.0f / GF_ZONE_RINGS), 0.0f, GF_ZONES); }

/* Clips each beam to the height band, rounding inward to whole zones. A hit's last zone counts, since its shadow
 * cuts the stretch at the very ring. */
static void judge_block(point_block *restrict block, size_t count, float sensor_height, float bottom, int32_t planar) {
    for (size_t i = 0; i < count; i++) {
        const float u = block->u[i], height = height_above(block->surface[i], block->z[i], block->outward[i]);
        const float rise = height - sensor_height;
        const float run = u / (gf_fmax(rise, -rise) < 1e-4f ? 1e-4f : rise);
        const float to_bottom = (bottom - sensor_height) * run, to_top = (GF_BAND_TOP_M - sensor_height) * run;
        const float enters = planar ? 0.0f : gf_fmin(to_bottom, to_top),
                    leaves = gf_fmin(gf_fmax(to_bottom, to_top), u);
        const int32_t valid = block->bin[i] < GF_TURN_BINS, is_ground = height < bottom;
        const int32_t is_hit = valid & !is_ground & (planar | (height <= GF_BAND_TOP_M));
        const int32_t is_low = !planar & (height < GF_LOW_OBSTACLE_M);
        const int32_t end = zone_at(is_hit ? (float)(block->ring[i] + GF_ZONE_RINGS) + 0.5f : leaves + 0.5f);
        const int32_t hidden_end = rise < -0.01f ? zone_at(2.0f * GF_ZONE_RINGS - sensor_height * run) : GF_ZONES;
        block->first_zone[i] = gf_min(enters > 0.0f ? zone_at(enters + (GF_ZONE_RINGS + 0.5f)) : 0, end);
        block->end_zone[i] = end;
        block->landing_zone[i] = is_ground ? zone_at(u) : GF_ZONES;
        block->hidden_end[i] = is_hit ? (is_low ? gf_max(hidden_end, end) : TALL) : 0;
    }
}

GF_INLINE uint64_t zone_bit(int32_t zone) { return (uint64_t)1 << zone; }

static uint32_t bin_block(const point_block *restrict block, uint32_t count, gf_cloud_bin *restrict bins,
                          gf_hit *restrict hits) {
    uint16_t chosen[BLOCK];
    uint32_t chosen_count = 0, hit_count = 0;
    uint64_t stretches[BLOCK], landings[BLOCK];
    for (size_t i = 0; i < count; i++) {
        stretches[i] = zone_bit(block->end_zone[i]) - zone_bit(block->first_zone[i]);
        landings[i] = zone_bit(block->landing_zone[i]);
    }
    for (uint32_t k = 0; k < BLOCK; k++) {
        const uint32_t i = k % 4 * (BLOCK / 4) + k / 4;
        if (i >= count) continue;
        gf_cloud_bin *bin = &bins[block->bin[i]];
        gf_count_in_levels(bin->crossed, stretches[i]);
        gf_set_bits(&bin->ground, landings[i]);
    }
    for (uint32_t i = 0; i < count; i++) {
        chosen[chosen_count] = (uint16_t)i;
        chosen_count += block->hidden_end[i] != 0;
    }
    gf_hit previous = NO_CELL;
    for (uint32_t k = 0; k < chosen_count; k++) {
        const uint32_t i = chosen[k], ring = (uint32_t)block->ring[i];
        const int tall = block->hidden_end[i] == TALL;
        const int32_t zone = gf_max(block->end_zone[i] - 1, 0);
        const gf_hit hit = (gf_hit)block->cell[i] | (tall ? 0 : GF_LOW_HIT);
        gf_cloud_bin *bin = &bins[block->bin[i]];
        gf_lower(&bin->nearest, ring);
        gf_lower(&bin->nearest_tall, tall ? ring : GF_NO_RING);
        gf_set_bits(&bin->hidden, zone_bit(tall ? zone : block->hidden_end[i]) - zone_bit(zone));
        hits[hit_count] = hit;
        hit_count += (uint32_t)((block->cell[i] != NO_CELL) & (hit != previous));
        previous = hit;
    }
    return hit_count;
}

static const gf_cloud_bin blank_bin = {{0}, 0, 0, GF_NO_RING, GF_NO_RING, 0};

static void bin_share(void *argument, uint32_t worker) {
    const cloud_job *job = argument;
    gf_fuser *fuser = job->reading.fuser;
    gf_cloud_share *share = &fuser->shares[worker];
    const uint32_t start = gf_share(job->count, worker, fuser->workers.threads);
    const uint32_t end = gf_share(job->count, worker + 1, fuser->workers.threads);
    uint32_t hit_count = 0, valid = 0;
    for (int32_t bin = 0; bin <= GF_TURN_BINS; bin++) share->bins[bin] = blank_bin;
    for (uint32_t first = start; first < end; first += BLOCK) {
        const uint32_t count = gf_umin(BLOCK, end - first);
        point_block block;
        valid += place_block(job, first, count, &block);
        judge_block(&block, count, job->lens.to_vehicle[2][3], job->reading.sensor->floor_m, job->lens.planar);
        hit_count += bin_block(&block, count, share->bins, fuser->hits + start + hit_count);
    }
    share->hit_count = hit_count;
    share->ignored = end - start - valid;
}

static gf_status place_cloud(gf_reading *reading, gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, uint32_t count,
                             uint32_t stride) {
    const gf_status status = gf_place(reading, fuser, sensor, pose);
    if (status != GF_OK) return status;
    if (stride != 3 && stride != 4) return GF_BAD_ARGUMENT;
    return count > GF_MAX_POINTS ? GF_TOO_LARGE : GF_OK;
}

static gf_status open_job(cloud_job *job, gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const float *points,
                          uint32_t count, uint32_t stride) {
    const gf_status status = place_cloud(&job->reading, fuser, sensor, pose, count, stride);
    if (status != GF_OK) return status;
    job->lens = lens_of(&job->reading);
    job->points = points;
    job->count = count;
    job->stride = stride;
    if (!job->lens.planar) find_ground(job);
    return GF_OK;
}

gf_status gf_read_cloud(gf_reading *reading, gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const float *points,
                        uint32_t count, uint32_t stride) {
    cloud_job job;
    const gf_status status = open_job(&job, fuser, sensor, pose, points, count, stride);
    if (status != GF_OK) return status;
    gf_run(&fuser->workers, bin_share, &job, fuser->workers.threads);
    uint32_t hit_count = 0, ignored = 0;
    for (uint32_t worker = 0; worker < fuser->workers.threads; worker++) {
        const gf_hit *hits = fuser->hits + gf_share(count, worker, fuser->workers.threads);
        const uint32_t more = fuser->shares[worker].hit_count;
        for (uint32_t i = 0; i < more && worker; i++) fuser->hits[hit_count + i] = hits[i];
        hit_count += more;
        ignored += fuser->shares[worker].ignored;
    }
    fuser->hit_count = hit_count;
    fuser->ignored += ignored;
    *reading = job.reading;
    reading->beam_gap = gf_beam_gap(reading, count - ignored);
    return GF_OK;
}

gf_status gf_add_cloud(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const float *points, uint32_t count,
                       uint32_t stride) {
    gf_reading reading;
    gf_status status = gf_check_unused(fuser, sensor);
    gf_device *device = gf_device_of(&fuser->workers);
    if (device) {
        if (status == GF_OK) status = place_cloud(&reading, fuser, sensor, pose, count, stride);
        if (status == GF_OK) device->add_cloud(device, &reading, points, count, stride);
        return status;
    }
    if (status == GF_OK) status = gf_read_cloud(&reading, fuser, sensor, pose, points, count, stride);
    if (status == GF_OK) gf_add_evidence(&reading, gf_cloud_steps);
    return status;
}

gf_status gf_cloud_heights(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const float *points, uint32_t count,
                           uint32_t stride, float *heights) {
    cloud_job job;
    const gf_status status = open_job(&job, fuser, sensor, pose, points, count, stride);
    for (uint32_t first = 0; status == GF_OK && first < count; first += BLOCK) {
        const uint32_t size = gf_umin(BLOCK, count - first);
        point_block block;
        place_block(&job, first, size, &block);
        for (uint32_t i = 0; i < size; i++) {
            heights[first + i] = height_above(block.surface[i], block.z[i], block.outward[i]);
        }
    }
    return status;
}

#endif
