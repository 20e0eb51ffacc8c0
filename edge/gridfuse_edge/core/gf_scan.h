/* What the parts of the front end for scans share. */
#ifndef GF_SCAN_H
#define GF_SCAN_H

#include "gf_reading.h"

#define GF_UNMARKED 0x8000u      /* a mark with this bit has no ring */
#define GF_SHADOW GF_SCAN_LEVELS /* the mark after the layers' ends */

/* One beam of each layer: they share their direction and bin. */
typedef struct {
    int32_t along, across; /* the direction, on its quadrant's axis and on the other */
    uint32_t hit_place;    /* of its latest hit */
    int16_t bin;
    uint16_t ranges; /* how many count, from the sensor's least; none if it is out of view */
#if GF_MAX_MASKS
    int32_t on_vehicle[2];
#endif
    gf_marks marks;
} gf_column;

/* Marks the bins of neighbouring columns in one quadrant and, if they are `joined`, those between them. */
void gf_mark_columns(gf_scan_bins *bins, const gf_column *columns, uint32_t count, int joined);

/* Marks the bins from one column to another, both included, the short way round. */
void gf_mark_between(gf_scan_bins *bins, const gf_column *a, const gf_column *b);

/* Merges the marks with those of the layers before them, unless they are the `first`. */
void gf_keep_farthest_ends(gf_scan_bins *bins, int first, int32_t first_bin, int32_t end_bin);

void gf_scan_steps(const gf_reading *reading, uint32_t worker, int32_t quadrant, int32_t first_bin, int32_t end_bin);

#endif
