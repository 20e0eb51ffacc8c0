/* When each track is looked at, and what its looks add up to. */
#include "gf_classes.h"

#include <math.h>
#include <string.h>

#define YOUNG_LOOKS 6u
#define YOUNG_PAUSE_US 180000u
#define SETTLED_PAUSE_US 580000u
#define FORGET_US 3000000u
#define MEMORY_LOOKS 12.0f /* older looks fade, since a track may pass to another object */
#define LIKENESS 0.9f      /* the correlation of two looks at one object, which are far from independent */
#define LEAST_SHARE 0.3f   /* of an object that is in the picture, and not behind another */
#define MARGIN 0.1f        /* around a crop, as in training */
#define LEAST_PIXELS 18.0f

size_t gf_evidence_book_bytes(void) { return sizeof(gf_evidence_book); }

uint32_t gf_least_pause_us(void) { return YOUNG_PAUSE_US; }

/* The book's count if there is none. */
static uint32_t page_of(const gf_evidence_book *book, uint32_t id) {
    uint32_t page = 0;
    while (page < book->count && book->tracks[page].id != id) page++;
    return page;
}

static int is_gone(const gf_track_evidence *track, uint32_t now_us) { return now_us - track->present_us > FORGET_US; }

static void forget_the_gone(gf_evidence_book *book, uint32_t now_us) {
    uint32_t page = book->count;
    while (page--)
        if (is_gone(&book->tracks[page], now_us)) book->tracks[page] = book->tracks[--book->count];
}

static float depth_of(const gf_view *view, const gf_object *object) {
    return view->to_camera[0] * (float)object->x_mm + view->to_camera[1] * (float)object->y_mm;
}

static float overlap(const float *box, const float *other, int axis) {
    const float common = fminf(box[axis + 2], other[axis + 2]) - fmaxf(box[axis], other[axis]);
    return fmaxf(common, 0) / (box[axis + 2] - box[axis]);
}

/* The crop of a hidden object would show the one in front of it. */
static float unhidden_share(const gf_sight *sight, const gf_view *view, const gf_object *object, const float *box) {
    float share = 1, front[4];
    uint32_t i;
    for (i = 0; i < sight->object_count; i++)
        if (depth_of(view, &sight->objects[i]) < depth_of(view, object) &&
            gf_object_box(view, &sight->objects[i], 0, front) > 0)
            share = fminf(share, 1 - overlap(box, front, 0) * overlap(box, front, 1));
    return share;
}

static int32_t best_view(const gf_sight *sight, const gf_object *object, float best_box[4]) {
    int32_t best = -1;
    float most = 0, box[4];
    uint32_t i;
    for (i = 0; i < sight->view_count; i++) {
        float share = gf_object_box(&sight->views[i], object, MARGIN, box);
        if (share < LEAST_SHARE || box[3] - box[1] < LEAST_PIXELS) continue;
        share *= unhidden_share(sight, &sight->views[i], object, box);
        if (share < LEAST_SHARE || share * (box[3] - box[1]) <= most) continue;
        most = share * (box[3] - box[1]);
        best = (int32_t)i;
        memcpy(best_box, box, sizeof box);
    }
    return best;
}

static int shows_something(const float *patch, float length, float width) {
    uint32_t row, column;
    for (row = 0; row < GF_PATCH_SIDE; row++)
        for (column = 0; column < GF_PATCH_SIDE; column++)
            if (patch[row * GF_PATCH_SIDE + column] > 0 &&
                fabsf((float)column + 0.5f - GF_PATCH_SIDE / 2) <= length / 2 / GF_PATCH_CELL_M + 1 &&
                fabsf((float)row + 0.5f - GF_PATCH_SIDE / 2) <= width / 2 / GF_PATCH_CELL_M + 1)
                return 1;
    return 0;
}

/* Returns 0 if there is nothing to see. A track that coasts behind something gets no look from either branch. */
static int add_look(const gf_sight *sight, const gf_object *object, gf_batch *batch) {
    const uint32_t look = batch->count;
    float *motion = batch->motions[batch->patch_count], *patch = batch->patches[batch->patch_count];
    motion[0] = hypotf((float)object->vx_mm_s, (float)object->vy_mm_s) / 1000;
    motion[1] = (float)object->length_mm / 1000;
    motion[2] = (float)object->width_mm / 1000;
    if (sight->cells) {
        gf_cut_patch(sight, (float)object->x_mm / 1000, (float)object->y_mm / 1000,
                     (float)object->yaw * 6.2831853f / 65536, patch);
        if (!shows_something(patch, motion[1], motion[2])) return 0;
    }
    batch->ids[look] = object->id;
    batch->has_patch[look] = sight->cells != NULL;
    batch->views[look] = best_view(sight, object, batch->boxes[look]);
    if (!batch->has_patch[look] && batch->views[look] < 0) return 0;
    batch->crop_count += batch->views[look] >= 0;
    batch->patch_count += batch->has_patch[look];
    return (int)++batch->count;
}

/* How long a track's next look is overdue, plus 1; 0 if it is not due. */
static uint32_t lateness(const gf_track_evidence *track, uint32_t now_us) {
    const uint32_t pause = track->looks < YOUNG_LOOKS ? YOUNG_PAUSE_US : SETTLED_PAUSE_US;
    if (!track->looks) return UINT32_MAX;
    return now_us - track->looked_us < pause ? 0 : now_us - track->looked_us - pause + 1;
}

uint32_t gf_choose_looks(gf_evidence_book *book, const gf_sight *sight, gf_batch *batch) {
    const uint32_t count = sight->object_count < GF_MAX_CLASSIFIED ? sight->object_count : GF_MAX_CLASSIFIED;
    uint32_t late[GF_MAX_CLASSIFIED], i;
    forget_the_gone(book, sight->time_us);
    for (i = 0; i < count; i++) {
        const uint32_t page = page_of(book, sight->objects[i].id);
        late[i] = 0;
        if (page == GF_MAX_CLASSIFIED) continue;
        if (page == book->count) {
            memset(&book->tracks[book->count++], 0, sizeof *book->tracks);
            book->tracks[page].id = sight->objects[i].id;
        }
        book->tracks[page].present_us = sight->time_us;
        late[i] = lateness(&book->tracks[page], sight->time_us);
    }
    batch->count = batch->crop_count = batch->patch_count = 0;
    while (count && batch->count < GF_MAX_LOOKS) {
        uint32_t next = 0;
        for (i = 1; i < count; i++)
            if (late[i] > late[next]) next = i;
        if (!late[next]) break;
        late[next] = 0;
        if (add_look(sight, &sight->objects[next], batch)) {
            gf_track_evidence *track = &book->tracks[page_of(book, sight->objects[next].id)];
            track->looked_us = sight->time_us;
            track->looks++;
        }
    }
    return batch->count;
}

static void add_evidence(gf_branch_evidence *branch, const float *logits) {
    size_t kind;
    for (kind = 0; kind < GF_CLASSES; kind++)
        if (!isfinite(logits[kind])) return;
    branch->looks = fminf(branch->looks + 1, MEMORY_LOOKS);
    for (kind = 0; kind < GF_CLASSES; kind++)
        branch->logits[kind] += (logits[kind] - branch->logits[kind]) / branch->looks;
}

void gf_absorb(gf_evidence_book *book, const gf_batch *batch, const float *crop_logits, const float *patch_logits) {
    uint32_t i, crop = 0, patch = 0;
    for (i = 0; i < batch->count; crop += batch->views[i] >= 0, patch += batch->has_patch[i], i++) {
        const uint32_t page = page_of(book, batch->ids[i]);
        if (page == book->count) continue;
        if (batch->views[i] >= 0) add_evidence(&book->tracks[page].crop, crop_logits + crop * GF_CLASSES);
        if (batch->has_patch[i]) add_evidence(&book->tracks[page].patch, patch_logits + patch * GF_CLASSES);
    }
}

/* The branch's looks count as so many independent ones as their likeness allows. */
static float weighed(const gf_branch_evidence *branch, size_t kind) {
    return branch->logits[kind] * branch->looks / (1 + (branch->looks - 1) * LIKENESS);
}

static void class_of(const gf_track_evidence *track, gf_class *out) {
    float odds[GF_CLASSES], most = -INFINITY, sum = 0;
    size_t kind;
    for (kind = 0; kind < GF_CLASSES; kind++)
        most = fmaxf(most, odds[kind] = weighed(&track->crop, kind) + weighed(&track->patch, kind));
    for (kind = 0; kind < GF_CLASSES; kind++) sum += odds[kind] = expf(odds[kind] - most);
    for (kind = 0; kind < GF_CLASSES; kind++) out->probability[kind] = (uint16_t)(65535 * odds[kind] / sum + 0.5f);
    out->id = track->id;
}

uint32_t gf_track_classes(gf_evidence_book *book, const gf_sight *sight, gf_class *classes) {
    uint32_t i, found = 0;
    for (i = 0; i < sight->object_count; i++) {
        gf_track_evidence *track = book->tracks + page_of(book, sight->objects[i].id);
        if (track == book->tracks + book->count || is_gone(track, sight->time_us)) continue;
        track->present_us = sight->time_us;
        if (track->crop.looks + track->patch.looks > 0) class_of(track, &classes[found++]);
    }
    return found;
}
