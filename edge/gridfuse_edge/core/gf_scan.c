/* The integer front end: layers of evenly spaced beams.
 *
 * Up to GF_SCAN_LEVELS layers are read side by side, a block of columns at a time: first their directions, then their
 * ends, then their bins. Each of those loops fits a Cortex-M's registers.
 */
#include "gf_scan.h"

#include "gf_device.h"

/* Beams further apart than 10 degrees say nothing of what lies between them. */
#define WIDEST_GAP (UINT64_MAX / 36)
#define BLOCK 32
#define NO_PLACE 0x80808080u

typedef struct {
    const gf_reading *reading;
    const uint16_t *beams;
    uint32_t first_layer, layers, columns;
    uint64_t first_angle, step;
} scan_job;

uint16_t gf_beam(uint16_t kind, uint32_t range_mm) {
    const uint64_t range = ((uint64_t)gf_umin(range_mm, 0x7FFFFFFFu) * GF_RANGE_PER_MM_Q24 + 0x800000u) >> 24;
    if (range <= GF_BEAM_RANGE) return (uint16_t)(kind | range);
    return kind == GF_BEAM_NOTHING ? GF_BEAM_NOTHING : GF_BEAM_PASSES | GF_BEAM_RANGE;
}

/* One coordinate of a rotated unit vector, and of a point `range` along it in 2^-15 cell. */
GF_INLINE int32_t turned(int32_t by_cosine, int32_t by_sine, int32_t cosine, int32_t sine) {
    return (by_cosine * cosine + by_sine * sine + 8192) >> 14;
}

GF_INLINE int32_t reached(int32_t direction, int32_t range) { return ((direction * range) >> 8) * GF_RANGE_UNIT; }

/* Aims up to `most` columns from `first` on, for as long as they lie in the quadrant. Returns how many. */
GF_APART uint32_t aim(const scan_job *job, uint32_t first, uint32_t most, int32_t quadrant,
                      gf_column *restrict columns) {
    const gf_sensor *sensor = job->reading->sensor;
    const int32_t *along = job->reading->rotation[quadrant & 1], *across = job->reading->rotation[!(quadrant & 1)];
    const int32_t outward = quadrant < 2 ? 1 : -1, leftward = quadrant == 1 || quadrant == 2 ? -1 : 1;
    const uint16_t ranges = (uint16_t)(sensor->max_range + 1 - sensor->min_range);
    uint64_t fine_angle = job->first_angle + job->step * first;
    uint32_t count = 0;
    for (; count < most; count++, fine_angle += job->step) {
        gf_column *column = &columns[count];
        const uint32_t angle = (uint32_t)(fine_angle >> 32);
        int32_t sine, cosine;
        column->ranges = !GF_HAS_VIEW_LIMITS || angle - sensor->view_start <= sensor->view_span ? ranges : 0;
        column->hit_place = NO_PLACE;
        for (int word = 0; word < GF_MARK_WORDS; word++) column->marks.words[word] = UINT32_MAX;
        gf_sin_cos(angle, &sine, &cosine);
        column->along = turned(along[0], along[1], cosine, sine);
        column->across = turned(across[0], across[1], cosine, sine);
#if GF_MAX_MASKS
        for (int k = 0; k < 2; k++)
            column->on_vehicle[k] = turned(sensor->rotation[k][0], sensor->rotation[k][1], cosine, sine);
#endif
        const int32_t u = outward * column->along, v_plus_u = leftward * column->across + u;
        if (u <= 0 || v_plus_u < 0) break;
        const int32_t bin = v_plus_u * (GF_BINS / 2) / u;
        if (bin >= GF_BINS) break;
        column->bin = (int16_t)(quadrant * GF_BINS + bin);
    }
    return count;
}

/* Aims one column, and returns its quadrant; -1 if it points straight up or down. */
static int32_t find_quadrant(const scan_job *job, uint32_t index, gf_column *column) {
    int32_t quadrant = 3;
    while (quadrant >= 0 && !aim(job, index, 1, quadrant, column)) {
        GF_AT_MOST(4)
        quadrant--;
    }
    return quadrant;
}

GF_INLINE int is_masked(const gf_sensor *sensor, const gf_column *column, int32_t range) {
#if GF_MAX_MASKS
    const int32_t x = sensor->position[0] + (reached(column->on_vehicle[0], range) >> 7);
    const int32_t y = sensor->position[1] + (reached(column->on_vehicle[1], range) >> 7);
    for (int32_t k = 0; k < sensor->mask_count; k++) {
        GF_AT_MOST(GF_MAX_MASKS)
        const int32_t *box = sensor->masks[k];
        if (x >= box[0] && x <= box[1] && y >= box[2] && y <= box[3]) return 1;
    }
#endif
    (void)sensor, (void)column, (void)range;
    return 0;
}

GF_INLINE void note_hit(const gf_reading *reading, int32_t columns, int32_t rows) {
    gf_fuser *fuser = reading->fuser;
    const uint32_t column = (uint32_t)((reading->position[0] >> 8) + columns);
    const uint32_t row = (uint32_t)((reading->position[1] >> 8) + rows);
    if (fuser->hit_count >= GF_MAX_HITS || column >= GF_WIDTH || row >= GF_HEIGHT) return;
    fuser->hits[gf_count_up(&fuser->hit_count, 1)] = (gf_hit)(row * GF_WIDTH + column);
}

typedef enum { NOTE_HITS, JOIN, JOIN_ACROSS_SEAM } purpose;

/* Between beams in two quadrants the smaller coordinate counts, or free space would leak round the corner. */
GF_INLINE uint16_t ring_of(int32_t along, int32_t across, purpose why) {
    return (uint16_t)(why == JOIN_ACROSS_SEAM ? gf_min(gf_abs(along), gf_abs(across)) : gf_abs(along));
}

/* Finds where the beams of aimed columns end. */
GF_INLINE void follow(const scan_job *job, uint32_t first, uint32_t count, int axis, purpose why,
                      gf_column *restrict columns) {
    const gf_reading *reading = job->reading;
    const int32_t start = (reading->position[axis] & 255) << 7, beside = (reading->position[!axis] & 255) << 7;
    const uint32_t first_hit = GF_BEAM_HIT + reading->sensor->min_range;
    for (uint32_t layer = 0; layer < job->layers; layer++) {
        GF_AT_MOST(GF_SCAN_LEVELS)
        const uint32_t at = (job->first_layer + layer) * job->columns + first;
        const uint16_t *next = job->beams + gf_umin(at, GF_MAX_BEAMS);
        const uint16_t *end = job->beams + gf_umin(at + count, GF_MAX_BEAMS);
        for (gf_column *column = columns; column < columns + count && next < end; column++, next++) {
            const uint32_t beam = *next;
            const int32_t range = (int32_t)(beam & GF_BEAM_RANGE);
            const int32_t along = (start + reached(column->along, range)) >> 15;
            const int32_t across = (beside + reached(column->across, range)) >> 15;
            const uint16_t ring = ring_of(along, across, why);
            const uint32_t ranges = is_masked(reading->sensor, column, range) ? 0 : column->ranges;
            if (beam - first_hit < ranges) {
                const uint32_t place = (uint32_t)along + ((uint32_t)across << 16);
                column->marks.rings[layer] = ring;
                if (place == column->hit_place) continue; /* the layers mostly strike the same cell */
                column->hit_place = place;
                if (ring < column->marks.rings[GF_SHADOW]) column->marks.rings[GF_SHADOW] = ring;
                if (why == NOTE_HITS) note_hit(reading, axis ? across : along, axis ? along : across);
            } else if (beam - first_hit + (GF_BEAM_HIT - GF_BEAM_PASSES) < ranges) {
                column->marks.rings[layer] = ring;
            } else if (why == NOTE_HITS) {
                gf_count_up(&reading->fuser->ignored, 1);
            }
        }
    }
}

GF_APART void follow_block(const scan_job *job, uint32_t first, uint32_t count, int axis, gf_column *restrict columns) {
    if (axis) follow(job, first, count, 1, NOTE_HITS, columns);
    else follow(job, first, count, 0, NOTE_HITS, columns);
}

/* For the few neighbours that no block holds both of. */
static void join(const scan_job *job, uint32_t before, uint32_t after) {
    gf_column a = {0}, b = {0};
    const int32_t a_quadrant = find_quadrant(job, before, &a), b_quadrant = find_quadrant(job, after, &b);
    if (a_quadrant < 0 || b_quadrant < 0) return;
    const purpose why = a_quadrant == b_quadrant ? JOIN : JOIN_ACROSS_SEAM;
    follow(job, before, 1, a_quadrant & 1, why, &a);
    follow(job, after, 1, b_quadrant & 1, why, &b);
    gf_mark_between(&job->reading->fuser->scan, &a, &b);
}

/* A full turn closes, even if it is one beam short. */
GF_INLINE void close_turn(const scan_job *job, uint64_t gap) {
    const uint64_t covered = (gap >> 32) * (job->columns - 1), left = ((uint64_t)1 << 32) - covered;
    if (job->columns && gap <= WIDEST_GAP && covered >> 32 == 0 && left <= (gap >> 32) * 9 / 4)
        join(job, job->columns - 1, 0);
}

GF_INLINE uint64_t gap_of(const gf_scan *scan) {
    return scan->angle_step < 0 ? 0 - (uint64_t)scan->angle_step : (uint64_t)scan->angle_step;
}

/* The layers from `layer` on that are read side by side. */
GF_INLINE scan_job scan_job_of(const gf_reading *reading, const gf_scan *scan, const uint16_t *beams, uint32_t layer) {
    const uint32_t layers = gf_umin(scan->layers - layer, GF_SCAN_LEVELS), columns = scan->layers ? scan->beams : 0;
    const scan_job job = {
        reading, beams, layer, layers, columns, scan->first_angle + 0x80000000u, (uint64_t)scan->angle_step};
    return job;
}

/* Adds a lone column, and joins it to the one before. */
GF_INLINE void add_column(const scan_job *job, uint64_t gap, uint32_t index) {
    gf_column column;
    const int32_t quadrant = find_quadrant(job, index, &column);
    if (quadrant < 0) {
        gf_count_up(&job->reading->fuser->ignored, job->layers);
        return;
    }
    follow_block(job, index, 1, quadrant & 1, &column);
    gf_mark_columns(&job->reading->fuser->scan, &column, 1, 0);
    if (!index) close_turn(job, gap);
    else if (gap <= WIDEST_GAP) join(job, index - 1, index);
}

/* The same for the columns from `first` up to end, in blocks. It leaves the turn open. */
GF_INLINE void add_columns(const scan_job *job, uint64_t gap, uint32_t first, uint32_t end) {
    gf_fuser *fuser = job->reading->fuser;
    gf_column block[1 + BLOCK] = {{0}}; /* the first is the last of the block before */
    const int dense = gap <= WIDEST_GAP;
    for (uint32_t index = first; index < end;) {
        const int32_t quadrant = find_quadrant(job, index, block);
        if (index && dense) join(job, index - 1, index);
        if (quadrant < 0) {
            gf_count_up(&fuser->ignored, job->layers);
            index++;
            continue;
        }
        follow_block(job, index++, 1, quadrant & 1, block);
        for (uint32_t count = BLOCK; count == BLOCK; index += count, block[0] = block[BLOCK]) {
            count = aim(job, index, gf_umin(BLOCK, end - index), quadrant, block + 1);
            follow_block(job, index, count, quadrant & 1, block + 1);
            gf_mark_columns(&fuser->scan, block, 1 + count, dense);
        }
    }
}

GF_INLINE int is_too_large(const gf_sensor *sensor, uint32_t layers, uint32_t beams) {
    return layers > gf_umin(sensor->layers, GF_MAX_LAYERS) || (layers ? beams : 0) > GF_MAX_BEAMS / gf_umax(layers, 1);
}

#if !GF_PORT_ADDS
static void add_layers(const scan_job *job, uint64_t gap) {
    gf_fill_memory(job->reading->fuser->scan.marks, 0xFF, sizeof job->reading->fuser->scan.marks);
    add_columns(job, gap, 0, job->columns);
    close_turn(job, gap);
}

gf_status gf_add_scan(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const gf_scan *scan,
                      const uint16_t *beams) {
    gf_reading reading;
    gf_status status = gf_check_unused(fuser, sensor);
    if (status == GF_OK) status = gf_place(&reading, fuser, sensor, pose);
    if (status != GF_OK) return status;
    const uint32_t layers = scan->layers;
    if (is_too_large(reading.sensor, layers, scan->beams)) return GF_TOO_LARGE;
    gf_device *device = gf_device_of(&fuser->workers);
    if (device) {
        device->add_scan(device, &reading, scan, beams);
        return GF_OK;
    }
    fuser->hit_count = 0;
    for (uint32_t layer = 0; !layer || layer < layers; layer += GF_SCAN_LEVELS) {
        const scan_job job = scan_job_of(&reading, scan, beams, layer);
        add_layers(&job, gap_of(scan));
        if (layers > GF_SCAN_LEVELS) gf_keep_farthest_ends(&fuser->scan, !layer, 0, GF_TURN_BINS);
    }
    gf_add_evidence(&reading, gf_scan_steps);
    return GF_OK;
}
#endif
