/* Turns the ends of a scan's beams into free stretches.
 *
 * The bins between two neighbouring beams are free up to the nearer one's end, unless either is a dropout. No stretch
 * passes the nearest hit that any layer has in its bin.
 */
#include "gf_scan.h"

GF_INLINE void lower(gf_marks *marks, const gf_marks *limits) {
    GF_UNROLLED
    for (int word = 0; word < GF_MARK_WORDS; word++)
        marks->words[word] = gf_min_halves(marks->words[word], limits->words[word]);
}

/* The same for a bin that other columns may be marking. */
GF_INLINE void mark_bin(gf_marks *bin, const gf_marks *limits) {
    GF_UNROLLED
    for (int word = 0; word < GF_MARK_WORDS; word++) gf_lower_halves(&bin->words[word], limits->words[word]);
}

GF_INLINE gf_marks marks_between(const gf_marks *a, const gf_marks *b) {
    gf_marks between = *a, ends;
    lower(&between, b);
    GF_UNROLLED
    for (int mark = 0; mark < 2 * GF_MARK_WORDS; mark++) ends.rings[mark] = mark < GF_SHADOW ? GF_UNMARKED : 0;
    GF_UNROLLED
    for (int word = 0; word < GF_MARK_WORDS; word++)
        between.words[word] |= (a->words[word] | b->words[word]) & ends.words[word];
    return between;
}

void gf_mark_between(gf_scan_bins *bins, const gf_column *a, const gf_column *b) {
    const gf_marks between = marks_between(&a->marks, &b->marks);
    const int32_t low = gf_min(a->bin, b->bin), high = gf_max(a->bin, b->bin), wraps = high - low > GF_TURN_BINS / 2;
    for (int32_t bin = wraps ? high : low; bin <= (wraps ? low + GF_TURN_BINS : high); bin++) {
        GF_PIPELINED(GF_TURN_BINS / 2 + 1)
        mark_bin(&bins->marks[bin < GF_TURN_BINS ? bin : bin - GF_TURN_BINS], &between);
    }
}

void gf_mark_columns(gf_scan_bins *bins, const gf_column *columns, uint32_t count, int joined) {
    if (!joined) {
        for (uint32_t i = 0; i < count; i++) mark_bin(&bins->marks[columns[i].bin], &columns[i].marks);
        return;
    }
    gf_marks pending = columns[0].marks; /* for `bin`, which is written once the columns leave it */
    int32_t bin = columns[0].bin;
    for (uint32_t i = 1; i < count; i++) {
        const int32_t next = columns[i].bin;
        if (next != bin) {
            const gf_marks between = marks_between(&columns[i - 1].marks, &columns[i].marks);
            lower(&pending, &between);
            mark_bin(&bins->marks[bin], &pending);
            for (int32_t inner = bin + 1; inner < next; inner++) mark_bin(&bins->marks[inner], &between);
            for (int32_t inner = next + 1; inner < bin; inner++) mark_bin(&bins->marks[inner], &between);
            pending = between;
            bin = next;
        }
        lower(&pending, &columns[i].marks);
    }
    mark_bin(&bins->marks[bin], &pending);
}

void gf_keep_farthest_ends(gf_scan_bins *bins, int first, int32_t first_bin, int32_t end_bin) {
#if GF_MAX_LAYERS > GF_SCAN_LEVELS
    const gf_marks none = {.rings[GF_SHADOW] = GF_UNMARKED};
    for (int32_t bin = first_bin; bin < end_bin; bin++) {
        const uint16_t *marks = bins->marks[bin].rings;
        gf_marks kept = first ? none : bins->kept[bin];
        kept.rings[GF_SHADOW] = (uint16_t)gf_min(kept.rings[GF_SHADOW], marks[GF_SHADOW]);
        GF_UNROLLED
        for (int layer = 0; layer < GF_SCAN_LEVELS; layer++) {
            int32_t end = marks[layer] & GF_UNMARKED ? 0 : marks[layer];
            GF_UNROLLED
            for (int level = 0; level < GF_SCAN_LEVELS; level++) {
                const int32_t farther = gf_max(kept.rings[level], end);
                end = gf_min(kept.rings[level], end);
                kept.rings[level] = (uint16_t)farther;
            }
        }
        bins->marks[bin] = bins->kept[bin] = kept;
    }
#endif
    (void)bins, (void)first, (void)first_bin, (void)end_bin;
}

void gf_scan_steps(const gf_reading *reading, uint32_t worker, int32_t quadrant, int32_t first_bin, int32_t end_bin) {
    const gf_marks *bins = &reading->fuser->scan.marks[quadrant * GF_BINS];
    gf_sweep *sweep = &reading->fuser->sweeps[worker];
    const int32_t least_start = gf_first_ring(reading->sensor, 0);
    const int starts_vary = least_start != gf_first_ring(reading->sensor, GF_BINS / 2);
    int32_t count = 0;
    for (int32_t bin = first_bin; bin < end_bin; bin++) {
        const gf_marks *marks = &bins[bin];
        if ((marks->words[0] & marks->words[(GF_SHADOW - 1) / 2]) == UINT32_MAX) continue;
        const int32_t start = starts_vary ? gf_first_ring(reading->sensor, bin) : least_start;
        const int32_t shadow = gf_min(marks->rings[GF_SHADOW], GF_SIDE);
        if (shadow <= start || count > GF_STEP_ROOM - GF_SCAN_LEVELS - 2) continue;
        const int32_t count_before = count;
        int32_t shadowed = 0;
        GF_UNROLLED
        for (int layer = 0; layer < GF_SCAN_LEVELS; layer++) {
            const int32_t end = marks->rings[layer];
            if (end >= shadow) shadowed += 1 - end / (int32_t)GF_UNMARKED;
            else if (end > start) gf_put_step(sweep, ++count, bin, end, -1);
        }
        const int32_t covering = count - count_before + shadowed;
        if (shadowed) gf_put_step(sweep, ++count, bin, shadow, -shadowed);
        if (covering) gf_put_step(sweep, ++count, bin, start, covering);
    }
    sweep->step_count = count;
}
