/* The fuser's working memory. Private: include gf.h instead. */
#ifndef GF_FUSER_STATE_H
#define GF_FUSER_STATE_H

/* The ports that deal out fusion's work themselves. The generator sets these. */
#ifndef GF_ON_HARTS
#define GF_ON_HARTS 0
#endif
#ifndef GF_FOR_HLS
#define GF_FOR_HLS 0
#endif
#define GF_PORT_ADDS (GF_ON_HARTS || GF_FOR_HLS) /* the port has gf_add_scan and gf_add_prepared */

#define GF_TURN_BINS (4 * GF_BINS)
#define GF_LEVELS 4 /* a cell counts at most this many free stretches of one sensor */
/* Changes of that count along one bin. */
#define GF_MAX_STEPS (GF_HAS_CLOUDS || GF_FOR_HLS ? GF_CLOUD_STEPS : GF_SCAN_LEVELS + 1)
#define GF_LEVEL_MARGIN (GF_HAS_VECTORS ? 128 : 0) /* vector loads run past either end */
#define GF_STEP_ROOM (GF_BINS * GF_MAX_STEPS + 1)
#define GF_TILE 16

#ifndef GF_ON_GPU
#define GF_ON_GPU 0 /* 1 while the CUDA kernels are compiled */
#endif

/* A GPU or a pipeline sweeps each cell on its own, so it keeps the steps by bin and not by ring. */
#define GF_STEPS_BY_BIN (GF_ON_GPU || GF_FOR_HLS)
typedef struct {
    int32_t step_count;
    struct {
        int16_t ring, change;
    } steps[GF_MAX_STEPS + 1];
} gf_bin_steps;

#if GF_STEPS_BY_BIN
typedef gf_bin_steps gf_sweep;
#else
/* One worker's sweep over part of a quadrant. */
typedef struct {
    uint16_t first_step[GF_SIDE + 1]; /* per ring, a list through `steps`; 0 ends it */
    struct {
        uint16_t next;
        uint16_t bin_and_change;
    } steps[GF_STEP_ROOM + 1];
    int32_t step_count, first_bin, end_bin;
    int8_t level[GF_BIN_MASK + 1 + 2 * GF_LEVEL_MARGIN];
#if GF_HAS_VECTORS
    int8_t strip[GF_TILE][GF_SIDE + 2 * GF_TILE];
#endif
} gf_sweep;
#endif

/* What a scan says of a bin, as rings of 16 bits: the ends of GF_SCAN_LEVELS layers, then the shadow. */
#define GF_MARK_WORDS (GF_SCAN_LEVELS / 2 + 1)
typedef union {
    uint16_t rings[2 * GF_MARK_WORDS];
    uint32_t words[GF_MARK_WORDS];
} gf_marks;

typedef struct {
    gf_marks marks[GF_TURN_BINS];
#if GF_MAX_LAYERS > GF_SCAN_LEVELS
    gf_marks kept[GF_TURN_BINS]; /* of the layers before those */
#endif
} gf_scan_bins;

#if GF_HAS_CLOUDS
/* What a cloud says of one bin. A bit is a zone of GF_ZONE_RINGS rings. */
typedef struct {
    uint64_t crossed[GF_LEVELS];    /* by at least 1, 2, 3, 4 beams within the height band */
    uint64_t ground;                /* holds a return from the ground */
    uint64_t hidden;                /* its ground lies behind a low obstacle */
    uint32_t nearest, nearest_tall; /* rings of hits */
    uint64_t padding;               /* to a cache line */
} gf_cloud_bin;

/* The lowest and the highest point of a patch of ground, as keys whose minimum is the one wanted. */
typedef struct {
    uint32_t lowest, highest;
} gf_patch;

/* One worker's share of a cloud. The last patch and the last bin take the points that say nothing. */
typedef struct {
    gf_cloud_bin bins[GF_TURN_BINS + 1];
    gf_cloud_bin merged[GF_BINS + 2 * (GF_MAX_WINDOW + 1)];
    gf_patch patches[GF_GROUND_RINGS * GF_SECTORS + 1];
    uint32_t hit_count, ignored, padding[12];
} gf_cloud_share;

typedef struct {
    float sample_at[GF_GROUND_RINGS + 1][GF_SECTORS], sample_height[GF_GROUND_RINGS + 1][GF_SECTORS];
    float before_at[GF_GROUND_RINGS + 1][GF_SECTORS], before_lowest[GF_GROUND_RINGS][GF_SECTORS];
    float allowed_alone[GF_GROUND_RINGS][GF_SECTORS]; /* how high a sample may be with no ground seen beyond it */
    float slope[GF_GROUND_RINGS][GF_SECTORS];
    float height[GF_GROUND_RINGS + 1][GF_SECTORS]; /* at the patches' inner edges */
    float far_rise[GF_SECTORS];                    /* across the last patch */
    float plane[2];                                /* slopes along the grid's x and y; heights are above it */
    uint8_t measured[GF_GROUND_RINGS + 1][GF_SECTORS];
    uint32_t surface[GF_GROUND_RINGS * GF_SECTORS + 1]; /* per patch, both edges' heights in 16 bits each */
} gf_ground;
#endif

typedef struct {
#if GF_HAS_CLOUDS
    gf_cloud_share shares[GF_MAX_THREADS]; /* first, so that aligning the fuser to a cache line aligns every bin */
    gf_ground ground;
#endif
    gf_workers workers;
    gf_cell *grid;
    gf_frame frame;
    uint64_t added; /* a bit per sensor */
    uint32_t ignored, hit_count;
    int blank; /* the reading that is being added is the frame's first */
    gf_hit hits[GF_MAX_HITS];
#if GF_SENSORS > 1
    gf_cell under_hit[GF_MAX_HITS]; /* what earlier sensors left in each hit's cell */
#endif
    gf_scan_bins scan;
    gf_sweep sweeps[GF_STEPS_BY_BIN ? GF_TURN_BINS : GF_MAX_THREADS]; /* last, so that all else lies alike on a GPU */
} gf_fuser;

#endif
