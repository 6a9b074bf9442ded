/* The first few positions of a long row, in one pass. Most keys are worse than the last of the best so far, and only
 * cost a comparison. The others collect as candidates, which are sorted now and then. */
#include "runtime/core/stop.h"
#include "runtime/core/util.h"
#include "runtime/sort/sorter.h"

enum { ITEMS_PER_WANTED = 8, MOST_COLUMNS = 128 };

/* Of equal keys, the earlier position comes first. */
typedef struct candidates {
    int64_t *keys, *positions;
    int64_t *order, *moved; /* room for sorting them */
    int64_t count;
} candidates;

static int64_t capacity_for(int64_t count, int64_t wanted) {
    return min_i64((2 * wanted) + SORT_BLOCK, count);
}

static int64_t room_for(int64_t capacity, int64_t wanted) {
    return (3 * capacity) + wanted;
}

static candidates candidates_in(int64_t *room, int64_t capacity) {
    return (candidates){room, room + capacity, room + (2 * capacity), room + (3 * capacity)};
}

static int share_count_for(const sorter *sort, int64_t count, int64_t wanted) {
    return (int)min_i64(sorter_share_count(sort, count), max_i64(count / ITEMS_PER_WANTED / wanted, 1));
}

bool sort_should_select(const sorter *sort, int64_t count, int64_t wanted) {
    return count > sort->wide->few && wanted <= count / ITEMS_PER_WANTED;
}

/* Each share's candidates, and then the best of all of them. */
int64_t sort_select_room(const sorter *sort, int64_t count, int64_t wanted) {
    int64_t share_count = share_count_for(sort, count, wanted);
    return (share_count * room_for(capacity_for(count, wanted), wanted)) +
           (share_count > 1 ? room_for(share_count * wanted, wanted) : 0);
}

/* Leaves the best `wanted`, in order. */
static void keep_best(const sorter *sort, candidates *found, int64_t wanted) {
    sort_row row = {found->keys, found->count, sort_plain_coding(8)};
    if (row.count > sort->wide->few || !sort->wide->order_few(row.items, found->order, row.count, wanted, &row.coding))
        sort_positions_in(sort, &row, sort_find_bounds(sort, &row), found->order, found->order, 0, wanted);
    int64_t *order = found->order;
    for (int64_t i = 0; i < wanted; i++) {
        found->moved[i] = found->keys[order[i]];
        order[i] = found->positions[order[i]];
    }
    memcpy(found->keys, found->moved, (size_t)wanted * sizeof *order);
    memcpy(found->positions, order, (size_t)wanted * sizeof *order);
    found->count = wanted;
}

/* A limit that at least `wanted` of the keys meet, and usually few more: it ranks the least keys of some columns. */
static int64_t first_limit(const sort_kernels *kernels, const int64_t *keys, int64_t count, int64_t wanted) {
    int64_t width = ceil_div(3 * wanted, 8) * 8;
    if (width > min_i64(kernels->few, count))
        return INT64_MAX;
    int64_t least[MOST_COLUMNS];
    sort_coding plain = sort_plain_coding(8);
    kernels->fold_least(keys, count, least, width);
    kernels->sort_few(least, least, width, wanted, &plain);
    return least[wanted - 1];
}

typedef struct selection {
    sorter alone;
    const sort_row *row;
    int64_t wanted, capacity;
    int share_count;
    int64_t *room;
} selection;

static candidates candidates_of(const selection *job, int64_t share) {
    return candidates_in(job->room + (share * room_for(job->capacity, job->wanted)), job->capacity);
}

static void select_in_share(void *context, int64_t share) {
    const selection *job = context;
    const sort_kernels *kernels = job->alone.wide;
    candidates found = candidates_of(job, share);
    int64_t begin = sort_share_start(job->row->count, share, job->share_count);
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    int64_t limit = INT64_MAX;
    for (int64_t first = begin; first < end; first += SORT_BLOCK) {
        int64_t keys[SORT_BLOCK];
        sort_row block = sort_slice(job->row, first, min_i64(end - first, SORT_BLOCK));
        kernels->encode(block.items, keys, block.count, &block.coding);
        limit = first == begin ? first_limit(kernels, keys, block.count, job->wanted) : limit;
        int64_t *positions = found.positions + found.count;
        int64_t count = kernels->find_at_most(keys, block.count, limit, positions);
        for (int64_t i = 0; i < count; i++) {
            found.keys[found.count++] = keys[positions[i]];
            positions[i] += first;
        }
        if (found.count >= 2 * job->wanted && first + SORT_BLOCK < end) {
            keep_best(&job->alone, &found, job->wanted);
            if (found.keys[job->wanted - 1] == INT64_MIN)
                break;
            limit = found.keys[job->wanted - 1] - 1;
        }
        if ((first - begin) % SORT_PART == SORT_PART - SORT_BLOCK && found.count >= job->wanted && stop_is_wanted())
            break;
    }
    keep_best(&job->alone, &found, job->wanted);
}

void sort_select(const sorter *sort, const sort_row *row, int64_t *room, int64_t *to, int64_t wanted) {
    selection job = {{sort->narrow, sort->wide, 1},
                     row,
                     wanted,
                     capacity_for(row->count, wanted),
                     share_count_for(sort, row->count, wanted)};
    job.room = room;
    sorter_run(sort, job.share_count, select_in_share, &job);
    candidates best = candidates_of(&job, 0);
    if (job.share_count > 1) {
        best = candidates_in(candidates_of(&job, job.share_count).keys, job.share_count * wanted);
        for (int share = 0; share < job.share_count; share++, best.count += wanted) {
            memcpy(best.keys + best.count, candidates_of(&job, share).keys, (size_t)wanted * sizeof *to);
            memcpy(best.positions + best.count, candidates_of(&job, share).positions, (size_t)wanted * sizeof *to);
        }
        keep_best(&job.alone, &best, wanted);
    }
    memcpy(to, best.positions, (size_t)wanted * sizeof *to);
}
