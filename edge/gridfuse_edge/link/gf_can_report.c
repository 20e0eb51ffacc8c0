/* The edge's results as plain CAN frames, in the vehicle's axes. A report never waits for the bus. */
#include "gf_bytes.h"
#include "gf_can.h"
#include "gf_math.h"

#define STALE_PERIOD_US 100000u
#define UNKNOWN_ALERT 3
#define FAR_MM 1000000000
enum { STATUS_STEP, RISK_STEP, NEAREST_STEP, STEERING_STEP, OBJECT_STEPS = STEERING_STEP + GF_STEERS_BY_GRID };

#define STAMP(signals, can)                                                                                            \
    (gf_clear_bytes(&(signals), sizeof(signals)), (signals).counter = (can)->counter & 127,                            \
     (signals).stale = (can)->report_stale)

/* This and the send_ functions return 0 if the bus had no room. */
static int publish(gf_can *can, uint32_t id, uint64_t bits) {
    gf_can_frame frame;
    frame.id = id;
    frame.size = GF_CAN_CLASSIC_BYTES;
    frame.fd = 0;
    gf_store64(frame.data, bits);
    return can->port.send(can->port.context, &frame);
}

static int32_t bounded(int64_t mm) { return (int32_t)(mm < -FAR_MM ? -FAR_MM : mm > FAR_MM ? FAR_MM : mm); }

static int32_t mm_of(int32_t subcells) {
    return bounded((int64_t)subcells * (int32_t)(GF_RESOLUTION_UM * 32LL / 125) >> 16);
}

static int32_t cm_of(int32_t mm) { return (mm + (mm < 0 ? -5 : 5)) / 10; }

/* Turns a vector in mm along the world's axes into cm along the vehicle's. */
static void to_vehicle(const gf_frame *frame, int64_t x_mm, int64_t y_mm, int32_t *ahead, int32_t *left) {
    int32_t cosine = gf_cos(frame->heading), sine = gf_sin(frame->heading);
    *ahead = cm_of(bounded((x_mm * cosine + y_mm * sine) >> 15));
    *left = cm_of(bounded((y_mm * cosine - x_mm * sine) >> 15));
}

static void place(const gf_frame *frame, int32_t x_mm, int32_t y_mm, int32_t *ahead, int32_t *left) {
    to_vehicle(frame, (int64_t)x_mm - mm_of(frame->x), (int64_t)y_mm - mm_of(frame->y), ahead, left);
}

/* Searches square rings around the vehicle, until no farther ring can hold a nearer cell. */
static void find_nearest(gf_can *can) {
    const gf_frame *frame = &can->edge->frame;
    const int32_t column = gf_clamp(frame->x >> 8, 0, GF_WIDTH - 1), row = gf_clamp(frame->y >> 8, 0, GF_HEIGHT - 1);
    const int is_whole = !can->report_stale && can->edge->grid_is_whole;
    int32_t best = INT32_MAX;
    gf_signals_nearest nearest;
    STAMP(nearest, can);
    nearest.stale = !is_whole;
    for (int32_t ring = 0; is_whole && ring < GF_SIDE && ring * ring < best; ring++) {
        for (int32_t y = gf_max(row - ring, 0); y <= gf_min(row + ring, GF_HEIGHT - 1); y++) {
            const int32_t step = gf_abs(y - row) == ring ? 1 : 2 * ring;
            for (int32_t x = column - ring; x <= column + ring; x += step) {
                const int32_t squared = (x - column) * (x - column) + (y - row) * (y - row);
                if ((uint32_t)x >= GF_WIDTH || can->edge->grid[y * GF_WIDTH + x] <= 0 || squared >= best) continue;
                best = squared;
                nearest.found = 1;
                place(frame, mm_of(256 * x + 128), mm_of(256 * y + 128), &nearest.x, &nearest.y);
            }
        }
    }
    can->nearest = gf_pack_nearest(&nearest);
}

GF_INLINE int32_t in_250ths(uint16_t probability) { return (probability * 250 + 32768) >> 16; }

#if GF_HAS_TRACKER
static int send_risk(gf_can *can) {
    const gf_risk *known = gf_collision_risk(&can->edge->tracker);
    gf_signals_risk risk;
    STAMP(risk, can);
    risk.alert = UNKNOWN_ALERT;
    if (!can->report_stale) {
        risk.alert = known->alert;
        risk.collision_in = known->collision_in_ms;
        risk.seen_for = known->seen_for_ms;
        risk.within_1s = in_250ths(known->probability[3]);
        risk.within_2s = in_250ths(known->probability[7]);
        risk.within_3s = in_250ths(known->probability[11]);
    }
    return publish(can, GF_CAN_ID_RISK, gf_pack_risk(&risk));
}

/* The nearest object after those already reported. Its rank is its squared distance, then its place in the list. */
static const gf_object *next_object(const gf_can *can, uint64_t *rank) {
    const gf_object *objects, *next = NULL;
    const uint32_t count = gf_objects(&can->edge->tracker, &objects);
    *rank = UINT64_MAX;
    for (uint32_t number = 0; number < count; number++) {
        const int64_t x = bounded((int64_t)objects[number].x_mm - mm_of(can->edge->frame.x)) >> 8;
        const int64_t y = bounded((int64_t)objects[number].y_mm - mm_of(can->edge->frame.y)) >> 8;
        const uint64_t own = (uint64_t)(x * x + y * y) << 16 | (number + 1);
        if (own <= can->object_rank || own >= *rank) continue;
        *rank = own;
        next = &objects[number];
    }
    return next;
}

static int send_object(gf_can *can, uint32_t part) {
    const gf_frame *frame = &can->edge->frame;
    uint64_t rank;
    const gf_object *object = next_object(can, &rank);
    if (!object) return 1;
    if (part == 0) {
        gf_signals_object_place centre;
        STAMP(centre, can);
        centre.id = (uint16_t)object->id;
        place(frame, object->x_mm, object->y_mm, &centre.x, &centre.y);
        centre.confidence = in_250ths(object->confidence);
        return publish(can, GF_CAN_ID_OBJECT_PLACE, gf_pack_object_place(&centre));
    } else if (part == 1) {
        gf_signals_object_motion motion;
        STAMP(motion, can);
        motion.id = (uint16_t)object->id;
        to_vehicle(frame, object->vx_mm_s, object->vy_mm_s, &motion.vx, &motion.vy);
        return publish(can, GF_CAN_ID_OBJECT_MOTION, gf_pack_object_motion(&motion));
    } else {
        gf_signals_object_box box;
        STAMP(box, can);
        box.id = (uint16_t)object->id;
        box.length = cm_of(object->length_mm);
        box.width = cm_of(object->width_mm);
        box.yaw = (int16_t)(object->yaw - (frame->heading >> 16) + 8) >> 4;
        if (!publish(can, GF_CAN_ID_OBJECT_BOX, gf_pack_object_box(&box))) return 0;
        can->object_rank = rank;
        return 1;
    }
}
#endif

static uint32_t tracked(const gf_can *can) {
#if GF_HAS_TRACKER
    const gf_object *objects;
    if (!can->report_stale) return gf_objects(&can->edge->tracker, &objects);
#endif
    (void)can;
    return 0;
}

static uint32_t listed(const gf_can *can) { return gf_umin(tracked(can), GF_CAN_MOST_OBJECTS); }

static int send_status(gf_can *can) {
    gf_signals_status status;
    STAMP(status, can);
    status.objects = (int32_t)listed(can);
    status.tracked = (int32_t)tracked(can);
    status.has_tracker = GF_HAS_TRACKER;
    status.has_odometry = can->has_odometry;
    return publish(can, GF_CAN_ID_STATUS, gf_pack_status(&status));
}

#if GF_STEERS_BY_GRID
static int send_steering(gf_can *can) {
    gf_signals_steering steering;
    STAMP(steering, can);
    if (!can->report_stale) {
        steering.curvature = can->edge->steering.curvature_micro / 10;
        steering.of_lock = can->edge->steering.of_lock;
        steering.confidence = in_250ths(can->edge->steering.confidence);
    }
    return publish(can, GF_CAN_ID_STEERING, gf_pack_steering(&steering));
}
#endif

static int send_step(gf_can *can) {
#if GF_STEERS_BY_GRID
    if (can->step == STEERING_STEP) return send_steering(can);
#endif
    if (can->step == STATUS_STEP) return send_status(can);
    if (can->step == NEAREST_STEP) return publish(can, GF_CAN_ID_NEAREST, can->nearest);
#if GF_HAS_TRACKER
    return can->step == RISK_STEP ? send_risk(can) : send_object(can, (can->step - OBJECT_STEPS) % 3);
#else
    return 1;
#endif
}

void gf_can_report(gf_can *can, uint32_t now_us) {
    const gf_edge *edge = can->edge;
    const uint8_t stale = (uint8_t)gf_edge_is_stale(edge);
    const int is_due = stale ? now_us - can->report_us >= STALE_PERIOD_US : edge->finished != can->reported;
    if (is_due || stale != can->report_stale) {
        can->reported = edge->finished;
        can->report_us = now_us;
        can->report_stale = stale;
        can->step = STATUS_STEP;
        can->object_rank = 0;
        can->counter++;
        find_nearest(can);
    }
    while (can->step < OBJECT_STEPS + 3 * listed(can) && send_step(can)) can->step++;
}
