/* One step of the tracker, and its results. */
#include "gf_device.h"

#if GF_HAS_TRACKER

#define REPORTS_UNSEEN_MS 450 /* an object that has been hidden for longer is kept, but not reported */
#define CARRIES_FROM_MM_S 500

static void forget(gf_tracker *tracker) {
    const gf_candidate none = {0};
    const gf_occupied nowhere = {0};
    const gf_risk unassessed = {.collision_in_ms = 65535};
    tracker->occupied[0] = nowhere;
    gf_device *device = gf_device_of(&tracker->workers);
    if (device) device->forget(device);
    for (size_t i = 0; i < GF_CELLS && !device; i++) tracker->still[i] = tracker->empty[i] = tracker->history[i] = 0;
    for (uint32_t number = 0; number <= GF_MAX_TRACKS; number++) tracker->tracks[number] = none;
    tracker->step = tracker->keeps_present = tracker->snapshots = tracker->occupied_count = tracker->confirmed_count =
        0;
    tracker->current = tracker->particle_count = tracker->particle_mass = 0;
    tracker->object_count = tracker->dynamic_count = 0;
    tracker->risk = unassessed;
}

#if GF_SPLIT_TRACKER
void gf_tracker_place(gf_tracker *tracker, gf_masses *masses) {
    tracker->still = masses->still;
    tracker->empty = masses->empty;
    tracker->runs = masses->runs;
}
#endif

void gf_tracker_init(gf_tracker *tracker, const gf_workers *workers) {
    tracker->workers = gf_usable_workers(workers);
    tracker->started = 0;
    tracker->next_id = 1;
    forget(tracker);
}

static void follow_share(void *argument, uint32_t worker) {
    gf_tracker *tracker = argument;
    for (uint32_t number = 1 + worker; number <= GF_MAX_TRACKS; number += tracker->workers.threads) {
        if (tracker->tracks[number].cells) gf_follow_track(tracker, &tracker->tracks[number]);
    }
}

/* All of a moving object is dynamic, also a long side that fills the same cells for many frames. Most of its mass is
 * born anew at the object's velocity, which keeps the particles with it. */
static void inform_cells(gf_tracker *tracker) {
    for (uint32_t k = 0; k < tracker->confirmed_count; k++) {
        const gf_candidate *track = &tracker->tracks[tracker->confirmed[k]];
        if (gf_speed(track) < CARRIES_FROM_MM_S) continue;
        GF_EACH_CELL(cell, tracker, track->first) {
            cell->born = (uint16_t)(cell->born + cell->still + cell->moving - cell->moving / 4);
            cell->moving /= 4;
            cell->still = 0;
        }
    }
}

static void take_snapshot(gf_tracker *tracker) {
    for (int k = GF_SNAPSHOTS - 1; k >= 0; k--) {
        tracker->snapshot_age_us[k] = k ? tracker->snapshot_age_us[k - 1] : 0;
        for (uint32_t n = 0; n < tracker->confirmed_count; n++) {
            gf_candidate *track = &tracker->tracks[tracker->confirmed[n]];
            for (int axis = 0; axis < 2; axis++)
                track->was_at[k][axis] = k ? track->was_at[k - 1][axis] : track->measured_at[axis];
        }
    }
    tracker->snapshots = gf_umin(tracker->snapshots + 1, GF_SNAPSHOTS);
}

static void turn_covariance(const int32_t heading[2], int32_t along, int32_t across, int32_t entries[3]) {
    const int32_t excess = along - across;
    entries[0] = across + gf_scale(excess, heading[0] * heading[0] >> 15, 15);
    entries[1] = gf_scale(excess, heading[0] * heading[1] >> 15, 15);
    entries[2] = across + gf_scale(excess, heading[1] * heading[1] >> 15, 15);
}

static void report_object(const gf_candidate *track, gf_object *object) {
    int32_t unsure[2]; /* the box's centre is also unsure by its hidden part, and by the cells' size */
    for (int axis = 0; axis < 2; axis++) {
        const int32_t deviation = gf_min(track->half_size[axis] / 5 + GF_CELL_MM / 2, 10000);
        unsure[axis] = track->spread[axis].pp + deviation * deviation;
    }
    object->id = track->id;
    object->x_mm = track->centre[0];
    object->y_mm = track->centre[1];
    object->vx_mm_s = track->velocity[0];
    object->vy_mm_s = track->velocity[1];
    turn_covariance(track->heading, unsure[0], unsure[1], object->position_covariance_mm2);
    turn_covariance(track->heading, track->spread[0].vv, track->spread[1].vv, object->velocity_covariance_mm2_s2);
    object->age_ms = track->age_ms;
    object->length_mm = (uint16_t)(gf_max(2 * track->half_size[0], GF_CELL_MM));
    object->width_mm = (uint16_t)(gf_max(2 * track->half_size[1], GF_CELL_MM));
    object->yaw = (uint16_t)(gf_direction(track->heading[0], track->heading[1]) >> 16);
    object->confidence = (uint16_t)gf_confidence(track);
}

static void report(gf_tracker *tracker) {
    tracker->object_count = tracker->dynamic_count = 0;
    for (uint32_t k = 0; k < tracker->confirmed_count; k++) {
        const gf_candidate *track = &tracker->tracks[tracker->confirmed[k]];
        if (track->unseen_ms <= REPORTS_UNSEEN_MS) report_object(track, &tracker->objects[tracker->object_count++]);
    }
    for (uint32_t number = 1; number <= tracker->occupied_count; number++) {
        const gf_occupied *cell = &tracker->occupied[number];
        const gf_candidate *track = &tracker->tracks[cell->track];
        const gf_dynamic_cell record = {
            .cell = gf_index_of(cell),
            .object_id = track->id,
            .vx_cm_s = (int16_t)(track->id ? track->velocity[0] / 10 : cell->vx * 25 / 64),
            .vy_cm_s = (int16_t)(track->id ? track->velocity[1] / 10 : cell->vy * 25 / 64),
            .mass = (uint16_t)((cell->moving + cell->born) >> 8),
            .particles = (uint16_t)cell->dealt,
        };
        if (record.mass || record.particles || record.object_id)
            tracker->dynamic_cells[tracker->dynamic_count++] = record;
    }
}

GF_INLINE int32_t cells_moved(int32_t now, int32_t before) {
    return gf_clamp((int32_t)((uint32_t)now - (uint32_t)before), -2 * GF_SIDE, 2 * GF_SIDE);
}

GF_INLINE void filter(gf_tracker *tracker, const gf_cell *grid, int32_t columns, int32_t rows) {
    gf_shift_cells(tracker, columns, rows);
    gf_list_occupied(tracker, grid);
    gf_move_particles(tracker, columns, rows);
    gf_weigh_occupied(tracker, grid);
    gf_update_cells(tracker, grid);
}

void gf_track(gf_tracker *tracker, const gf_frame *frame, const gf_cell *grid) {
    if (!tracker->started) tracker->frame = *frame;
    const int32_t since = (int32_t)(frame->time_us - tracker->frame.time_us);
    int32_t columns = cells_moved(frame->origin_x, tracker->frame.origin_x);
    int32_t rows = cells_moved(frame->origin_y, tracker->frame.origin_y);
    if (tracker->started && since <= 0 && since >= -GF_MAX_GAP_US) return;
    tracker->elapsed_us = (uint32_t)since;
    if (since < 0 || since > GF_MAX_GAP_US || gf_abs(columns) >= GF_WIDTH || gf_abs(rows) >= GF_HEIGHT) {
        forget(tracker);
        tracker->elapsed_us = 0;
        columns = rows = 0;
    }
    tracker->started = 1;
    tracker->frame = *frame;
    tracker->frame.x = gf_clamp(frame->x, 0, GF_WIDTH * 256);
    tracker->frame.y = gf_clamp(frame->y, 0, GF_HEIGHT * 256);
    tracker->frame.forward_mm_s = gf_clamp(frame->forward_mm_s, -200000, 200000);
    tracker->frame.left_mm_s = gf_clamp(frame->left_mm_s, -200000, 200000);
    tracker->step++;

    const int32_t shift_mm[2] = {(int32_t)((int64_t)columns * GF_RESOLUTION_UM / 1000),
                                 (int32_t)((int64_t)rows * GF_RESOLUTION_UM / 1000)};
    for (uint32_t k = 0; k < tracker->snapshots; k++) tracker->snapshot_age_us[k] += tracker->elapsed_us;
    for (uint32_t number = 1; number <= GF_MAX_TRACKS; number++) {
        if (tracker->tracks[number].live) gf_predict_track(&tracker->tracks[number], tracker->elapsed_us, shift_mm);
    }
    gf_device *device = gf_device_of(&tracker->workers);
    if (device) device->filter(device, tracker, grid, columns, rows);
    else filter(tracker, grid, columns, rows);

    gf_assign_cells(tracker);
    if (device) device->await_history(device);
    gf_run(&tracker->workers, follow_share, tracker, tracker->workers.threads);
    gf_review_tracks(tracker);
    inform_cells(tracker);
    if (!device) gf_store_occupied(tracker);
    gf_resample(tracker);

    const uint32_t early_us = gf_umin(tracker->elapsed_us / 3, GF_SNAPSHOT_US / 4);
    tracker->keeps_present = !tracker->snapshots || tracker->snapshot_age_us[0] + early_us >= GF_SNAPSHOT_US;
    if (tracker->keeps_present) take_snapshot(tracker);
    if (device) device->settle(device, tracker);
    report(tracker);
    gf_assess_risk(tracker);
}

uint32_t gf_objects(const gf_tracker *tracker, const gf_object **objects) {
    *objects = tracker->objects;
    return tracker->object_count;
}

uint32_t gf_dynamic_cells(const gf_tracker *tracker, const gf_dynamic_cell **cells) {
    *cells = tracker->dynamic_cells;
    return tracker->dynamic_count;
}

#endif
