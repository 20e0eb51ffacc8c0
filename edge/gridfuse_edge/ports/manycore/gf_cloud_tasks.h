/* The tasks for a prepared cloud. Its numbers differ in length, so it has to be skimmed for where its parts start.
 *
 * Hart 0 skims the hits. Then one hart skims half of the steps, while the others decode what has been skimmed before.
 */

/* Passes `count` numbers. */
GF_INLINE const uint8_t *skip(const uint8_t *at, const uint8_t *end, uint32_t count) {
    while (count && at < end) count -= *at++ < 128;
    return at;
}

/* The same, a word at a time. */
GF_INLINE const uint8_t *skip_many(const uint8_t *at, const uint8_t *end, uint32_t count) {
    while (count && at < end && (uintptr_t)at % 4) count -= *at++ < 128;
    for (uint32_t word; count >= 4 && end - at >= 4; at += 4) {
        __builtin_memcpy(&word, __builtin_assume_aligned(at, 4), 4);
        count -= (~word >> 7 & 0x01010101u) * 0x01010101u >> 24;
    }
    return skip(at, end, count);
}

/* Deals the tall hits or the low to all harts but one. Returns whether there is room for them. */
static int skim_hits(frame_job *job, int kind) {
    reader *in = &job->cloud;
    uint32_t *before = &job->reading.fuser->hit_count;
    const uint32_t count = take(in), shares = job->harts - 1;
    if (count > GF_MAX_HITS - *before) return 0;
    for (uint32_t share = 0; share < shares; share++) {
        const uint32_t first = gf_share(count, share, shares), end = gf_share(count, share + 1, shares);
        job->hit_runs[kind][share] = (hit_run){in->at, *before + first, *before + end, 0};
        in->at = (uint32_t)(skip_many(in->bytes + in->at, in->bytes + in->size, end - first) - in->bytes);
    }
    *before += count;
    return 1;
}

/* Leaves cells that count from the last of the run before, which is not known yet. */
static void decode_hits(frame_job *job, hit_run *run) {
    reader in = {job->cloud.bytes, run->at, job->cloud.size};
    gf_hit *hits = job->reading.fuser->hits;
    uint32_t cell = 0;
    for (uint32_t i = run->first; i < run->end && (cell += take(&in)) < GF_CELLS; i++) hits[i] = (gf_hit)cell;
    run->cells = cell;
}

static void place_hits(frame_job *job, const hit_run *runs, uint32_t share) {
    gf_fuser *fuser = job->reading.fuser;
    const hit_run own = runs[share];
    uint32_t before = 0;
    for (uint32_t each = 0; each < share; each++) before += gf_umin(runs[each].cells, GF_CELLS);
    if (before + own.cells >= GF_CELLS) {
        job->malformed = 1;
        return;
    }
    for (uint32_t i = own.first; i < own.end; i++) fuser->hits[i] = (gf_hit)(fuser->hits[i] + before);
    keep_under_hits(fuser, own.first, own.end);
}

static void skim_steps(frame_job *job, uint32_t first_group) {
    const uint8_t *bytes = job->cloud.bytes, *at = bytes + job->starts[first_group], *end = bytes + job->cloud.size;
    for (uint32_t group = first_group; group < first_group + GROUPS / 2; group++) {
        for (int bin = 0; bin < GROUP_BINS && at < end; bin++) at = skip(at + 1, end, *at);
        job->starts[group + 1] = (uint32_t)(at - bytes);
    }
}

/* Checks a group of bins, and returns where it ends. */
static uint32_t weigh_steps(frame_job *job, uint32_t group) {
    reader in = {job->cloud.bytes, job->starts[group], job->cloud.size};
    uint32_t farthest = 0;
    for (int bin = 0; bin < GROUP_BINS; bin++) {
        uint32_t ring = 0;
        if (!take_bin(&in, job->reading.sensor, NULL, 0, &ring)) job->malformed = 1;
        farthest = gf_umax(farthest, ring);
    }
    const int32_t steps = (int32_t)(in.at - job->starts[group]) * 2;
    if (job->harts > 1) weigh_group(&job->arcs, &job->reading, group, (int32_t)farthest, steps);
    return in.at;
}

/* Each group must end where the skim says that the next one starts. */
static void weigh_half(frame_job *job, uint32_t first_group, uint32_t share, uint32_t shares) {
    for (uint32_t group = first_group + share; group < first_group + GROUPS / 2; group += shares) {
        if (weigh_steps(job, group) != job->starts[group + 1]) job->malformed = 1;
    }
}

static void read_hits(void *argument, uint32_t hart) {
    frame_job *job = argument;
    if (hart == job->harts - 1) skim_steps(job, 0);
    else
        for (int kind = 0; kind < 2; kind++) decode_hits(job, &job->hit_runs[kind][hart]);
}

static void read_first_half(void *argument, uint32_t hart) {
    frame_job *job = argument;
    const uint32_t shares = job->harts - 1, share = (hart + 1) % job->harts; /* another hart takes its turn to skim */
    if (share == shares) {
        skim_steps(job, GROUPS / 2);
        return;
    }
    for (int kind = 0; kind < 2; kind++) place_hits(job, job->hit_runs[kind], share);
    weigh_half(job, 0, share, shares);
}

static void read_second_half(void *argument, uint32_t hart) {
    frame_job *job = argument;
    weigh_half(job, GROUPS / 2, hart, job->harts);
}

/* Returns whether the cloud is valid. */
static int read_together(frame_job *job) {
    if (!skim_hits(job, 0)) return 0;
    job->tall = job->reading.fuser->hit_count;
    if (!skim_hits(job, 1)) return 0;
    job->starts[0] = job->cloud.at;
    job->malformed = 0;
    run_round(job, read_hits);
    run_round(job, read_first_half);
    run_round(job, read_second_half);
    return !job->malformed && job->starts[GROUPS] == job->cloud.size;
}

/* This needs no skim, and finds a cloud's first fault. */
static gf_status read_alone(frame_job *job, reader in) {
    gf_fuser *fuser = job->reading.fuser;
    fuser->hit_count = 0;
    gf_status status = take_hits(&in, fuser);
    job->tall = fuser->hit_count;
    if (status == GF_OK) status = take_hits(&in, fuser);
    if (status != GF_OK) return status;
    keep_under_hits(fuser, 0, fuser->hit_count);
    job->starts[0] = in.at;
    job->malformed = 0;
    for (uint32_t group = 0; group < GROUPS; group++) job->starts[group + 1] = weigh_steps(job, group);
    return job->malformed || job->starts[GROUPS] != in.size ? GF_BAD_ARGUMENT : GF_OK;
}

static void sweep_steps(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    gf_sweep *sweep = &job->reading.fuser->sweeps[hart];
    for (int32_t quadrant = 0; quadrant < 4; quadrant++) {
        const arc own = arc_of(&job->arcs, hart, quadrant);
        if (own.first >= own.end) continue;
        reader in = {job->cloud.bytes, job->starts[(quadrant * GF_BINS + own.first) / GROUP_BINS], job->cloud.size};
        for (int32_t bin = 0; bin < own.first % GROUP_BINS; bin++) take_steps(&in, job->reading.sensor, NULL, 0);
        add_free_space(&job->reading, sweep, &in, quadrant, own.first, own.end);
    }
}

gf_status gf_add_prepared(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const uint8_t *bytes, uint32_t size) {
    frame_job job;
    gf_status status = open_job(&job, fuser, sensor, pose);
    if (status != GF_OK) return status;
    reader in = {bytes, 0, size};
    const uint32_t ignored = take(&in);
    if (ignored == MALFORMED) return GF_BAD_ARGUMENT;
    job.cloud = in;
    if ((job.harts == 1 || !read_together(&job)) && (status = read_alone(&job, in)) != GF_OK) return status;
    gf_count_sensor(&job.reading);
    cut_arcs(&job.arcs, job.harts);
    run_round(&job, sweep_steps);
    run_round(&job, add_tall_hits);
    run_round(&job, add_low_hits);
    fuser->ignored += ignored;
    return GF_OK;
}
