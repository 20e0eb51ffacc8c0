/* The tasks for a prepared cloud. Its numbers differ in length, so one hart first skims it for where its parts start.
 */

/* Passes `count` numbers. */
GF_INLINE const uint8_t *skip(const uint8_t *at, const uint8_t *end, uint32_t count) {
    while (count && at < end) count -= *at++ < 128;
    return at;
}

static void skim_steps(frame_job *job, reader in) {
    const uint8_t *at = in.bytes + in.at, *end = in.bytes + in.size;
    for (uint32_t group = 0; group < GROUPS; group++) {
        job->starts[group] = (uint32_t)(at - in.bytes);
        for (int bin = 0; bin < GROUP_BINS && at < end; bin++) at = skip(at + 1, end, *at);
    }
}

/* Checks groups of bins, each of which must end where the next one starts. */
static void weigh_steps(void *argument, uint32_t hart) {
    frame_job *job = argument;
    keep_under_hits(job->reading.fuser, EACH_SHARE(job, hart, job->reading.fuser->hit_count));
    for (uint32_t group = hart; group < GROUPS; group += job->harts) {
        reader in = {job->cloud.bytes, job->starts[group], job->cloud.size};
        uint32_t farthest = 0;
        for (int bin = 0; bin < GROUP_BINS; bin++) {
            uint32_t ring = 0;
            if (!take_bin(&in, job->reading.sensor, NULL, 0, &ring)) job->malformed = 1;
            farthest = gf_umax(farthest, ring);
        }
        if (in.at != (group + 1 < GROUPS ? job->starts[group + 1] : in.size)) job->malformed = 1;
        weigh_group(&job->costs, &job->reading, group, (int32_t)farthest, (int32_t)(in.at - job->starts[group]) * 2);
    }
}

static void sweep_steps(void *argument, uint32_t hart) {
    const frame_job *job = argument;
    gf_sweep *sweep = &job->reading.fuser->sweeps[hart];
    const arc own = arc_of(&job->costs, hart, job->harts);
    if (own.first == own.end) return;
    reader in = {job->cloud.bytes, job->starts[own.first / GROUP_BINS], job->cloud.size};
    for (int32_t bin = 0; bin < own.first % GROUP_BINS; bin++) take_steps(&in, job->reading.sensor, NULL, 0);
    for (int32_t bin = own.first, past; bin < own.end; bin = past) {
        const int32_t quadrant = bin / GF_BINS, corner = quadrant * GF_BINS;
        past = gf_min(own.end, corner + GF_BINS);
        add_free_space(&job->reading, sweep, &in, quadrant, bin - corner, past - corner);
    }
}

gf_status gf_add_prepared(gf_fuser *fuser, uint32_t sensor, const gf_pose *pose, const uint8_t *bytes, uint32_t size) {
    frame_job job;
    gf_status status = open_job(&job, fuser, sensor, pose);
    if (status != GF_OK) return status;
    job.cloud = (reader){bytes, 0, size};
    job.malformed = 0;
    const uint32_t ignored = take(&job.cloud);
    if (ignored == MALFORMED) return GF_BAD_ARGUMENT;
    if ((status = take_hits(&job.cloud, fuser)) != GF_OK) return status;
    job.tall = fuser->hit_count;
    if ((status = take_hits(&job.cloud, fuser)) != GF_OK) return status;
    skim_steps(&job, job.cloud);
    run_round(&job, weigh_steps);
    if (job.malformed) return GF_BAD_ARGUMENT;
    gf_count_sensor(&job.reading);
    run_round(&job, sweep_steps);
    run_round(&job, add_tall_hits);
    run_round(&job, add_low_hits);
    fuser->ignored += ignored;
    return GF_OK;
}
