/* What the parts of the collision risk share. Lengths are in mm, and places from the grid's corner. */
#ifndef GF_RISK_H
#define GF_RISK_H

#include "gf_tracking.h"

#if GF_HAS_TRACKER

#define GF_RISK_STEP_MS 250
#define GF_RISK_STEP_COUNT 12
#define GF_NEVER INT32_MAX

/* The middle and the heading of the footprint, now and after each step. */
typedef struct {
    int32_t centre[GF_RISK_STEP_COUNT + 1][2], heading[GF_RISK_STEP_COUNT + 1][2];
} gf_course;

/* A box that keeps its heading, and its velocity too unless it brakes to a stop. A cell is a box of no size. */
typedef struct {
    int32_t at[2], velocity[2], heading[2], half_size[2];
    int32_t stops_in_ms; /* 0 if it does not brake */
} gf_mover;

/* A static cell that the footprint passes over during a step. */
typedef struct {
    uint32_t step, cell;
    int32_t most;     /* its static mass */
    int32_t ms, mass; /* when it is struck, and how much of it counts */
} gf_standing;

/* What a device finds along the course. The probabilities and the time are those of the particles alone. */
typedef struct {
    uint32_t probability[GF_RISK_STEP_COUNT], likely_in_ms;
    uint32_t seen_for_ms, standing_count;
} gf_findings;

/* gf_risk.c: the cells that the footprint may pass over during a step. */
gf_cell_range gf_cells_under(const gf_course *course, int step);

/* gf_course.c */
void gf_plan_course(const gf_frame *frame, gf_course *course);
int gf_touches_now(const gf_course *course, const gf_mover *thing, int32_t margin);
/* When a thing first comes within a margin of the footprint, which grows by `doubt_mm_s`; or GF_NEVER. */
int32_t gf_collision_ms(const gf_course *course, const gf_mover *thing, int32_t margin, int32_t doubt_mm_s);
int gf_passes_over(const gf_course *course, int step, const gf_mover *thing, int32_t margin);

/* gf_newcomers.c: if a young track plainly moves, gives this copy of it its velocity and heading, and returns 1. */
int gf_measure_newcomer(gf_tracker *tracker, gf_candidate *track);

#endif
#endif
