"""The edge's camera model and classifier pre-processing, compiled for this machine. It does not depend on the rig."""

from typing import Any

from gridfuse_codegen import library

# Records cross as plain memory; gf_classes.h has the real types.
_DECLARATIONS = """
typedef struct {
    const void *cells, *objects, *views;
    uint32_t cell_bytes, width, height, object_count, view_count, time_us;
    float resolution;
} gf_sight;
typedef struct {
    uint32_t count, crop_count, patch_count, ids[24];
    int32_t views[24];
    uint32_t has_patch[24];
    float boxes[24][4], motions[24][3], patches[24][3200];
} gf_batch;
void gf_project(const void *view, const void *points, uint32_t count, void *pixels);
void gf_crop(const void *rgb, uint32_t width, uint32_t height, const float *box, uint32_t side, void *crop);
void gf_cut_patch(const gf_sight *sight, float x, float y, float yaw, void *patch);
float gf_object_box(const void *view, const void *object, float margin, float *box);
size_t gf_evidence_book_bytes(void);
uint32_t gf_least_pause_us(void);
uint32_t gf_choose_looks(void *book, const gf_sight *sight, gf_batch *batch);
void gf_absorb(void *book, const gf_batch *batch, const void *crop_logits, const void *patch_logits);
uint32_t gf_track_classes(void *book, const gf_sight *sight, void *classes);
"""


def load() -> tuple[Any, Any]:
    """cffi's interface, and the library."""
    return library.load_helper("vision", _DECLARATIONS, ("vision",), tuned=True)
