/* Everything of classification but the network: which objects to look at, their crops and patches, and the evidence
 * along each track. The host and the Linux edge program both run this code.
 *
 *     gf_choose_looks -> gf_crop -> the network -> gf_absorb -> gf_track_classes
 */
#ifndef GF_CLASSES_H
#define GF_CLASSES_H

#include <stddef.h>

#include "gf_camera.h"

#define GF_CLASSES (sizeof(((gf_class *)0)->probability) / sizeof(uint16_t))
#define GF_MAX_CAMERAS 8u
#define GF_MAX_LOOKS 24u /* in one batch; the objects that have waited longest come first */
#define GF_MAX_CLASSIFIED 2048u
#define GF_PATCH_SIDE 40u
#define GF_PATCH_CELL_M 0.25f
#define GF_PATCH_VALUES (2u * GF_PATCH_SIDE * GF_PATCH_SIDE)

/* A finished frame. */
typedef struct {
    const void *cells; /* the fused grid, or NULL */
    const gf_object *objects;
    const gf_view *views; /* of the pictures that came with it */
    uint32_t cell_bytes, width, height, object_count, view_count, time_us;
    float resolution;
} gf_sight;

/* The objects that are looked at together. Those with a crop or a patch have the next row of those inputs. */
typedef struct {
    uint32_t count, crop_count, patch_count;
    uint32_t ids[GF_MAX_LOOKS];
    int32_t views[GF_MAX_LOOKS]; /* which picture shows it best, or -1 */
    uint32_t has_patch[GF_MAX_LOOKS];
    float boxes[GF_MAX_LOOKS][4];
    float motions[GF_MAX_LOOKS][3];
    float patches[GF_MAX_LOOKS][GF_PATCH_VALUES];
} gf_batch;

typedef struct {
    float logits[GF_CLASSES]; /* the mean over its looks */
    float looks;
} gf_branch_evidence;

typedef struct {
    uint32_t id, looked_us, present_us, looks;
    gf_branch_evidence crop, patch;
} gf_track_evidence;

/* All zeros is an empty one. */
typedef struct {
    uint32_t count;
    gf_track_evidence tracks[GF_MAX_CLASSIFIED];
} gf_evidence_book;

size_t gf_evidence_book_bytes(void);

/* The least time between two looks at one track. Pictures need not come more often. */
uint32_t gf_least_pause_us(void);

/* The grid about (x, y), in metres from its corner: 1 where anything is occupied, then the share that is free. */
void gf_cut_patch(const gf_sight *sight, float x, float y, float yaw, float *patch);

/* The box (left, top, right, bottom) in which a picture shows an object, grown by `margin` of its size. Returns the
 * share of the object that is in the picture; at 0 the box means nothing. */
float gf_object_box(const gf_view *view, const gf_object *object, float margin, float box[4]);

/* Fills a batch but for its crops, and returns its count. Afterwards the sight is not needed. */
uint32_t gf_choose_looks(gf_evidence_book *book, const gf_sight *sight, gf_batch *batch);

/* Takes the network's two outputs. */
void gf_absorb(gf_evidence_book *book, const gf_batch *batch, const float *crop_logits, const float *patch_logits);

/* The classes of those objects that have been looked at. Returns how many. Call it for every frame: it also notes
 * that they are still there, so that they keep their evidence however long the network takes. */
uint32_t gf_track_classes(gf_evidence_book *book, const gf_sight *sight, gf_class *classes);

#endif
