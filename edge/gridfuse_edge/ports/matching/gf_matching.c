/* The inner loops of the host's scan matching. sources/motion/outline.py says what they are for. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#define SIDE 128 /* buckets; the plane wraps around them */
#define BUCKET 4 /* cells */
#define RINGS 3
#define WALL_REACH 10 /* cells; a wall does not go on for ever */

typedef struct {
    double x, y;
} gf_place;

/* A point of an outline. On a wall its normal is of unit length and faces the scanner; elsewhere it is 0. */
typedef struct {
    gf_place at, normal;
    double trust;
} gf_mark;

static double dot(gf_place a, gf_place b) { return a.x * b.x + a.y * b.y; }
static int on_wall(gf_mark mark) { return dot(mark.normal, mark.normal) > 0; }
static gf_place minus(gf_place a, gf_place b) { return (gf_place){a.x - b.x, a.y - b.y}; }
static gf_place turned(gf_place a, gf_place by) { return (gf_place){a.x * by.x - a.y * by.y, a.x * by.y + a.y * by.x}; }
static gf_place heading(double yaw) { return (gf_place){cos(yaw), sin(yaw)}; }
static int64_t whole(double value) { return fabs(value) < 1e15 ? (int64_t)floor(value) : 0; }
static int bucket_at(int64_t column, int64_t row) { return (int)((row & (SIDE - 1)) * SIDE + (column & (SIDE - 1))); }

/* Keeps the first mark of each cell, and the first of each side of a wall there, and returns their number. `index` gets
 * each bucket's first mark and then each mark's next, so it needs room for SIDE * SIDE + count. */
int gf_index(gf_mark *marks, int count, double cell, int32_t *index) {
    int32_t *next = index + SIDE * SIDE;
    int kept = 0;
    memset(index, -1, SIDE * SIDE * sizeof *index);
    for (int i = 0; i < count; i++) {
        gf_mark mark = marks[i];
        gf_place corner = {floor(mark.at.x / cell) * cell, floor(mark.at.y / cell) * cell};
        int32_t *first = &index[bucket_at(whole(mark.at.x / (BUCKET * cell)), whole(mark.at.y / (BUCKET * cell)))];
        int32_t other = *first;
        for (; other >= 0; other = next[other]) {
            gf_place within = minus(marks[other].at, corner);
            int shared = within.x >= 0 && within.x < cell && within.y >= 0 && within.y < cell;
            int adds = dot(marks[other].normal, mark.normal) < -0.5 || (on_wall(mark) && !on_wall(marks[other]));
            if (shared && !adds) break;
        }
        if (other >= 0) continue;
        marks[kept] = mark;
        next[kept] = *first;
        *first = kept++;
    }
    return kept;
}

/* The way from the outline to the end of `arm`, with the outline's normal and trust there. */
static gf_mark miss_of(const gf_mark *marks, const int32_t *index, double cell, gf_place scanner, gf_place arm) {
    const double size = BUCKET * cell;
    gf_place at = {scanner.x + arm.x, scanner.y + arm.y};
    int64_t column = whole(at.x / size), row = whole(at.y / size);
    double inside = size * (0.5 - fmax(fabs(at.x / size - column - 0.5), fabs(at.y / size - row - 0.5)));
    double least = RINGS * size * RINGS * size, behind = 0.2 * sqrt(dot(arm, arm));
    gf_mark miss = {{RINGS * size, 0}, {0, 0}, 0};
    for (int ring = 0; ring <= RINGS; ring++) {
        for (int up = -ring; up <= ring; up++)
            for (int right = -ring; right <= ring; right += up == -ring || up == ring ? 1 : 2 * ring)
                for (int32_t i = index[bucket_at(column + right, row + up)]; i >= 0; i = index[SIDE * SIDE + i]) {
                    gf_place way = minus(at, marks[i].at);
                    /* From afar a wall shows as lone points, which must not stand in for it once it is known. */
                    double square = dot(way, way) + (on_wall(marks[i]) ? 0 : 0.7 * cell * cell);
                    if (square >= least || dot(marks[i].normal, arm) > behind) continue;
                    least = square;
                    miss = (gf_mark){way, marks[i].normal, marks[i].trust};
                }
        if (sqrt(least) <= inside + ring * size) break;
    }
    if (sqrt(least) >= WALL_REACH * cell) miss.normal = (gf_place){0, 0};
    if (on_wall(miss)) {
        double depth = dot(miss.at, miss.normal);
        miss.at = (gf_place){miss.normal.x * depth, miss.normal.y * depth};
    }
    return miss;
}

/* `pose` is x, y and yaw. */
void gf_misses(const gf_mark *marks, const int32_t *index, double cell, const gf_place *places, int count,
               const double *pose, gf_mark *misses) {
    gf_place scanner = {pose[0], pose[1]}, ahead = heading(pose[2]);
    for (int i = 0; i < count; i++) misses[i] = miss_of(marks, index, cell, scanner, turned(places[i], ahead));
}

/* Adds a miss along `normal` to the normal equations, whose last column is the right-hand side. */
static void add_pull(double sums[3][4], gf_place arm, gf_place normal, gf_place miss, double weight) {
    double row[4] = {normal.x, normal.y, arm.x * normal.y - arm.y * normal.x, -dot(miss, normal)};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += weight * row[i] * row[j];
}

/* Moves `pose` by a step for each of `reaches`, and leaves the last misses. A turn counts `lever` times. */
void gf_align(const gf_mark *marks, const int32_t *index, double cell, const gf_place *places, int count, double *pose,
              gf_mark *misses, double lever, const double *reaches, int steps) {
    int settled = 0;
    for (int step = 0; step < steps; step++) {
        if (settled && reaches[step] > 1) continue;
        double sums[3][4] = {{0.1, 0, 0, 0}, {0, 0.1, 0, 0}, {0, 0, 0.1, 0}}, reach = reaches[step] * cell;
        gf_place ahead = {cos(pose[2]) / lever, sin(pose[2]) / lever};
        gf_misses(marks, index, cell, places, count, pose, misses);
        for (int i = 0; i < count; i++) {
            gf_mark miss = misses[i];
            gf_place arm = turned(places[i], ahead);
            double far = 1 + dot(miss.at, miss.at) / (reach * reach), weight = miss.trust / (far * far);
            if (on_wall(miss)) {
                add_pull(sums, arm, miss.normal, miss.at, weight);
            } else {
                add_pull(sums, arm, (gf_place){1, 0}, miss.at, weight);
                add_pull(sums, arm, (gf_place){0, 1}, miss.at, weight);
            }
        }
        for (int pivot = 0; pivot < 3; pivot++)
            for (int i = 0; i < 3; i++) {
                double factor = i == pivot ? 0 : sums[i][pivot] / sums[pivot][pivot];
                for (int j = 0; j < 4; j++) sums[i][j] -= factor * sums[pivot][j];
            }
        settled = 1;
        for (int i = 0; i < 3; i++) {
            double move = sums[i][3] / sums[i][i];
            pose[i] += i == 2 ? move / lever : move;
            settled &= fabs(move) < cell / 25;
        }
        if (settled && reaches[step] == 1) break;
    }
}

/* Adds up, for each shift of `places` within `span` x `span` pixels, the pixels that they land on. `pose` takes
 * them to the image's columns and rows, for the first shift. Up to 257 places cannot overflow `sums`. */
void gf_correlate(const uint8_t *restrict image, int side, const gf_place *places, int count, const double *pose,
                  uint16_t *restrict sums, int span) {
    gf_place ahead = heading(pose[2]);
    for (int i = 0; i < count; i++) {
        gf_place at = turned(places[i], ahead);
        int64_t column = whole(at.x + pose[0]), row = whole(at.y + pose[1]);
        if (column < 0 || row < 0 || column + span > side || row + span > side) continue;
        for (int up = 0; up < span; up++)
            for (int right = 0; right < span; right++)
                sums[up * span + right] += image[(row + up) * side + column + right];
    }
}
