/* Fusion: a thread for each column of a scan or point of a cloud, then for each bin, then for each cell. */

typedef struct {
    cloud_job job;
    gap_tally gaps;
    uint32_t ignored_before;
} cloud_state;

_Static_assert(sizeof(cloud_state) <= sizeof(((gf_gpu *)0)->job), "gf_gpu has no room for a cloud's job");
_Static_assert(GF_SECTORS <= GF_BLOCK_THREADS, "each sector needs a thread");

GF_INLINE cloud_state *cloud_in(gf_gpu *gpu) { return (cloud_state *)gpu->job; }

GF_INLINE void open_reading(gf_gpu *gpu, const gf_gpu_reading *given) {
    gf_fuser *fuser = &gpu->last.fuser;
    fuser->workers.threads = 1;
    fuser->grid = gpu->grid;
    fuser->frame = given->frame;
    fuser->hit_count = 0;
    gpu->reading.fuser = fuser;
    gpu->reading.sensor = &gf_sensors[given->sensor];
    gf_move_memory(gpu->reading.position, given->position, sizeof given->position);
    gf_move_memory(gpu->reading.rotation, given->rotation, sizeof given->rotation);
}

GF_INLINE gf_sweep *no_steps_in(gf_gpu *gpu, uint32_t bin) {
    gpu->last.fuser.sweeps[bin].step_count = 0;
    return &gpu->last.fuser.sweeps[bin];
}

/* ---- Scans ---- */

GF_INLINE void unmark(gf_marks *marks) {
    for (int word = 0; word < GF_MARK_WORDS; word++) marks->words[word] = UINT32_MAX;
}

GF_KERNEL(open_scan) {
    if (!GF_ITEM) open_reading(gpu, &given.reading);
    GF_EACH_ITEM(bin, GF_TURN_BINS) unmark(&gpu->last.fuser.scan.marks[bin]);
}

GF_KERNEL(follow_columns) {
    const gf_scan scan = given.reading.scan;
    const scan_job job = scan_job_of(&gpu->reading, &scan, gpu->input.beams, given.reading.layer);
    GF_EACH_ITEM(index, job.columns) add_column(&job, gap_of(&scan), index);
}

GF_KERNEL(keep_ends) {
    gf_scan_bins *bins = &gpu->last.fuser.scan;
    GF_EACH_ITEM(bin, GF_TURN_BINS) {
        gf_keep_farthest_ends(bins, !given.reading.layer, (int32_t)bin, (int32_t)bin + 1);
        if (given.reading.layer + GF_SCAN_LEVELS < given.reading.scan.layers) unmark(&bins->marks[bin]);
    }
}

GF_KERNEL(scan_steps) {
    GF_EACH_ITEM(bin, GF_TURN_BINS) gf_scan_steps(&gpu->reading, bin, bin / GF_BINS, bin % GF_BINS, bin % GF_BINS + 1);
}

GF_KERNEL(open_prepared) {
    gf_fuser *fuser = &gpu->last.fuser;
    if (!GF_ITEM) {
        open_reading(gpu, &given.reading);
        fuser->hit_count = given.reading.count;
        fuser->ignored += given.reading.ignored;
    }
    GF_EACH_ITEM(low, given.reading.count - given.reading.tall_hits)
        fuser->hits[given.reading.tall_hits + low] |= GF_LOW_HIT;
    GF_EACH_ITEM(bin, GF_TURN_BINS) {
        reader in = {gpu->input.prepared.steps, gpu->input.prepared.starts[bin], given.reading.stride};
        take_steps(&in, &gf_sensors[given.reading.sensor], no_steps_in(gpu, bin), bin % GF_BINS);
    }
}

/* ---- Clouds ---- */

GF_KERNEL(open_cloud) {
    gf_cloud_share *share = gpu->last.fuser.shares;
    if (!GF_ITEM) {
        open_reading(gpu, &given.reading);
        const cloud_state cloud = {
            .job = {gpu->reading, lens_of(&gpu->reading), gpu->input.points, given.reading.count, given.reading.stride},
            .ignored_before = gpu->last.fuser.ignored};
        *cloud_in(gpu) = cloud;
    }
    GF_EACH_ITEM(patch, GF_PATCHES) share->patches[patch].lowest = share->patches[patch].highest = GF_EMPTY_PATCH;
    GF_EACH_ITEM(bin, GF_TURN_BINS) share->bins[bin] = blank_bin;
}

GF_KERNEL(survey_points) {
    const cloud_job *job = &cloud_in(gpu)->job;
    GF_EACH_ITEM(i, job->count) {
        int32_t patch;
        uint32_t key;
        key_points(job->lens, gpu->input.points + i * job->stride, job->stride, 1, &patch, &key);
        if (patch < GF_PATCHES) widen(&gpu->last.fuser.shares->patches[patch], key, key ^ GF_UPSIDE_DOWN);
    }
}

GF_KERNEL(trace_ground) { trace_sectors(&gpu->last.fuser.ground, gpu->last.fuser.shares->patches); }

GF_KERNEL(correct_ground) {
    for (uint32_t ring = 1 + GF_BLOCK; ring < GF_GROUND_RINGS; ring += GF_BLOCKS)
        correct_ring(&gpu->last.fuser.ground, (int32_t)ring);
}

GF_KERNEL(pack_ground) {
    if (!GF_ITEM) tilt_lens(&cloud_in(gpu)->job.lens, gpu->last.fuser.ground.plane);
    for (uint32_t ring = GF_BLOCK; ring < GF_GROUND_RINGS; ring += GF_BLOCKS)
        pack_ring(&gpu->last.fuser.ground, (int32_t)ring);
}

GF_KERNEL(bin_points) {
    const cloud_job *job = &cloud_in(gpu)->job;
    gf_fuser *fuser = &gpu->last.fuser;
    GF_EACH_ITEM(i, job->count) {
        point_block point;
        gf_hit hit;
        if (!place_block(job, i, 1, &point)) {
            gf_count_up(&fuser->ignored, 1);
            continue;
        }
        judge_block(&point, 1, job->lens.to_vehicle[2][3], job->reading.sensor->floor_m, job->lens.planar);
        if (bin_block(&point, 1, fuser->shares->bins, &hit)) fuser->hits[gf_count_up(&fuser->hit_count, 1)] = hit;
    }
}

GF_KERNEL(merge_bins) {
    const gf_fuser *fuser = &gpu->last.fuser;
    cloud_state *cloud = cloud_in(gpu);
    GF_EACH_ITEM(item, 4 * GF_MERGED_BINS) {
        const int32_t quadrant = (int32_t)(item / GF_MERGED_BINS), bin = (int32_t)(item % GF_MERGED_BINS) - HALO;
        merge_shares(fuser, quadrant, bin, bin + 1, gpu->merged[quadrant] + HALO);
    }
    if (cloud->job.count - (fuser->ignored - cloud->ignored_before) >= gpu->reading.sensor->sparse_below) return;
    GF_EACH_ITEM(item, GF_TURN_BINS) {
        const int32_t bin = (int32_t)item, farthest = gf_max(bin - GF_MAX_WINDOW, 0);
        int32_t last = bin - 1;
        if (!has_points(fuser, bin)) continue;
        while (last >= farthest && !has_points(fuser, last)) last--;
        if (last >= farthest) tally_gap(&cloud->gaps, bin, last);
    }
}

GF_KERNEL(cloud_steps) {
    gf_reading reading = gpu->reading;
    reading.beam_gap = gap_from(&cloud_in(gpu)->gaps, reading.sensor->beam_gap);
    GF_EACH_ITEM(bin, GF_TURN_BINS)
        add_bins(&reading, no_steps_in(gpu, bin), gpu->merged[bin / GF_BINS] + HALO, bin % GF_BINS, bin % GF_BINS + 1);
}

/* ---- Evidence ---- */

GF_KERNEL(keep_under_hits) {
    GF_EACH_ITEM(hit, gpu->last.fuser.hit_count) keep_under_hits(&gpu->last.fuser, hit, hit + 1);
}

/* How many free stretches of a quadrant cover a cell. */
GF_INLINE int32_t level_at(const gf_gpu *gpu, const gf_reading *reading, int32_t quadrant, int32_t column,
                           int32_t row) {
    const quadrant_view view = view_of(reading, NULL, quadrant);
    const int32_t ring = view.outward * ((quadrant & 1 ? row : column) - (view.along >> 8));
    const int32_t across = quadrant & 1 ? column : row;
    if (ring < 0) return 0;
    const ring_span span = span_within(&view, ring, 0, GF_BINS);
    if (across < span.first || across >= span.end) return 0;
    const uint32_t bin = (span.position + (uint32_t)(across - span.first) * span.stride) >> GF_BIN_SHIFT;
    return gf_level_at(&gpu->last.fuser.sweeps[(uint32_t)quadrant * GF_BINS + bin], ring);
}

GF_KERNEL(sweep_cells) {
    const gf_reading reading = gpu->reading;
    GF_EACH_ITEM(cell, GF_CELLS) {
        int32_t level = 0;
        GF_UNROLLED
        for (int32_t quadrant = 0; quadrant < 4; quadrant++)
            level += level_at(gpu, &reading, quadrant, cell % GF_WIDTH, cell / GF_WIDTH);
        if (level) gpu->grid[cell] = (gf_cell)(gpu->grid[cell] + level * reading.sensor->free);
    }
}

/* Adds the tall hits or the low, so that threads which share a cell write the same value. */
GF_KERNEL(add_hits) {
    GF_EACH_ITEM(hit, gpu->last.fuser.hit_count) {
        if ((gpu->last.fuser.hits[hit] & GF_LOW_HIT) == given.number)
            gf_add_hits(&gpu->reading, hit, hit + 1, gpu->reading.sensor->hit);
    }
}
