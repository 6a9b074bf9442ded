/* Quicksort, down to pieces that a network sorts. Leaving out the pieces that are not wanted makes it quickselect. */
#include "runtime/core/stop.h"
#include "runtime/core/util.h"
#include "runtime/sort/sorter.h"

enum {
    SAMPLE_COUNT = 15,
    /* After this many uneven splits, pivots halve the range of the keys instead. So no input takes quadratic time. */
    MOST_UNEVEN_SPLITS = 8,
    PIECES_PER_THREAD = 8,
    MOST_PIECES = 256,
};

typedef struct piece {
    int64_t begin, end;
    sort_bounds bounds;
    int uneven_splits;
} piece;

typedef struct quicksort {
    const sort_kernels *kernels;
    char *keys;
    int64_t first, last;
} quicksort;

static void *key_address(const quicksort *job, int64_t position) {
    return job->keys + (position * job->kernels->key_bytes);
}

static int64_t key_at(const quicksort *job, const void *keys, int64_t position) {
    return job->kernels->key_bytes == 4 ? ((const int32_t *)keys)[position] : ((const int64_t *)keys)[position];
}

static void sort_few(const quicksort *job, void *keys, int64_t count) {
    sort_coding plain = sort_plain_coding(job->kernels->key_bytes);
    job->kernels->sort_few(keys, keys, count, count, &plain);
}

/* It is less than the upper bound, so that each side has narrower bounds. */
static int64_t choose_pivot(const quicksort *job, const piece *part) {
    sort_bounds bounds = part->bounds;
    if (part->uneven_splits > MOST_UNEVEN_SPLITS)
        return bounds.least + (int64_t)(((uint64_t)bounds.most - (uint64_t)bounds.least) / 2);
    union {
        int32_t narrow[SAMPLE_COUNT];
        int64_t wide[SAMPLE_COUNT];
    } samples;
    int64_t step = (part->end - part->begin) / SAMPLE_COUNT;
    for (int64_t i = 0, at = part->begin + (step / 2); i < SAMPLE_COUNT; i++, at += step) {
        if (job->kernels->key_bytes == 4)
            samples.narrow[i] = (int32_t)key_at(job, job->keys, at);
        else
            samples.wide[i] = key_at(job, job->keys, at);
    }
    sort_few(job, &samples, SAMPLE_COUNT);
    return min_i64(key_at(job, &samples, SAMPLE_COUNT / 2), bounds.most - 1);
}

static int64_t size_of(const piece *part) {
    return part->end - part->begin;
}

static bool needs_work(const quicksort *job, const piece *part) {
    return size_of(part) > 1 && part->bounds.least < part->bounds.most && part->begin < job->last &&
           part->end > job->first && (size_of(part) < SORT_PART || !stop_is_wanted());
}

/* Leaves the larger side in `part`, and returns the other. */
static piece split(const quicksort *job, piece *part) {
    int64_t pivot = choose_pivot(job, part);
    int64_t low_count = job->kernels->partition(key_address(job, part->begin), size_of(part), pivot);
    int64_t high_count = size_of(part) - low_count;
    part->uneven_splits += min_i64(low_count, high_count) < size_of(part) / 16;
    piece low = {part->begin, part->begin + low_count, {part->bounds.least, pivot}, part->uneven_splits};
    piece high = {low.end, part->end, {pivot + 1, part->bounds.most}, part->uneven_splits};
    *part = low_count < high_count ? high : low;
    return low_count < high_count ? low : high;
}

static void sort_piece(const quicksort *job, piece part) {
    while (needs_work(job, &part)) {
        if (size_of(&part) <= job->kernels->few) {
            sort_few(job, key_address(job, part.begin), size_of(&part));
            return;
        }
        sort_piece(job, split(job, &part));
    }
}

/* --- On several threads: rounds that split each large piece once, and then one that sorts them all --- */

typedef struct round {
    const quicksort *job;
    piece pieces[MOST_PIECES];
    int count, large_count; /* the large ones come first */
} round;

static void split_large_piece(void *context, int64_t number) {
    round *all = context;
    all->pieces[all->count + number] = split(all->job, &all->pieces[number]);
}

static void sort_listed_piece(void *context, int64_t number) {
    const round *all = context;
    sort_piece(all->job, all->pieces[number]);
}

/* Drops the pieces that are finished, and puts the largest first. */
static void arrange(round *all, int64_t large_size) {
    int count = all->count;
    all->count = all->large_count = 0;
    for (int i = 0; i < count; i++) {
        piece next = all->pieces[i];
        if (!needs_work(all->job, &next))
            continue;
        int place = all->count++;
        for (; place > 0 && size_of(&all->pieces[place - 1]) < size_of(&next); place--)
            all->pieces[place] = all->pieces[place - 1];
        all->pieces[place] = next;
        all->large_count += size_of(&next) > large_size;
    }
    all->large_count = (int)min_i64(all->large_count, MOST_PIECES - all->count);
}

static void sort_on_threads(const sorter *sort, const quicksort *job, piece whole) {
    round all = {job, {whole}, 1};
    int64_t large_size = max_i64(size_of(&whole) / sort->thread_count / PIECES_PER_THREAD, SORT_PART / 2);
    for (arrange(&all, large_size); all.large_count > 0; arrange(&all, large_size)) {
        sorter_run(sort, all.large_count, split_large_piece, &all);
        all.count += all.large_count;
    }
    sorter_run(sort, all.count, sort_listed_piece, &all);
}

void sort_keys(const sorter *sort, const sort_kernels *kernels, void *keys, int64_t count, int64_t first,
               int64_t last) {
    quicksort job = {kernels, keys, first, last};
    int64_t most = kernels->key_bytes == 4 ? INT32_MAX : INT64_MAX;
    piece whole = {0, count, {-most - 1, most}};
    if (sort->thread_count > 1 && count > SORT_PART)
        sort_on_threads(sort, &job, whole);
    else
        sort_piece(&job, whole);
}
