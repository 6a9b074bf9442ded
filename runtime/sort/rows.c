/* Sharing rows among threads. A huge row is left until the others are done, and then has all the threads. */
#include "runtime/sort/rows.h"

#include "runtime/core/stop.h"
#include "runtime/core/threads.h"
#include "runtime/core/util.h"
#include "runtime/sort/sorter.h"

/* In rows plus items. */
enum { TASK_SIZE = 1 << 13 };

/* Where the rows of a tensor lie among its items. */
typedef struct layout {
    const row_partition *partition; /* NULL if they all have `length` */
    int64_t first_row, length;
} layout;

static layout layout_of(const serrate_tensor *tensor) {
    int dim = tensor->type.rank - 1;
    int64_t origin[SERRATE_MAX_RANK] = {0};
    int64_t first_row = tensor_position(tensor, dim, origin);
    return (layout){tensor->partitions[dim], first_row, tensor->sizes[dim]};
}

static inline int64_t start_of(const layout *rows, int64_t row) {
    row += rows->first_row;
    return rows->partition ? partition_offset(rows->partition, row) : row * rows->length;
}

typedef struct job {
    const serrate_tensor *from, *to;
    const int64_t *starts;
    plan_sort_gives gives;
    layout from_rows, to_rows;
    sort_coding coding;
    int64_t row_count, huge_length, task_count;
    atomic_int_least64_t next_task;
    atomic_bool has_huge_row, lacked_memory;
} job;

/* Where a row's items are, and where its results go. */
static inline struct sort_short_row locate(const job *all, int64_t number) {
    int64_t start = start_of(&all->from_rows, number);
    int64_t to_start = start_of(&all->to_rows, number);
    return (struct sort_short_row){start, start_of(&all->from_rows, number + 1) - start, to_start,
                                   start_of(&all->to_rows, number + 1) - to_start};
}

/* Place `place` of a sorted row of `count` items, or the nearest that it has. */
static int64_t nearest_place(int64_t place, int64_t count) {
    return max_i64(min_i64(place, count - 1), 0);
}

static void sort_part_of_row(sorter *sort, const sort_row *row, int64_t start, int64_t *to, int64_t room) {
    int64_t first = nearest_place(start, row->count);
    int64_t count = min_i64(room, row->count - first);
    if (count > 0)
        sort_positions(sort, row, to, first, first + count);
    for (int64_t i = count; i < room && !sort->lacked_memory; i++)
        to[i] = i > 0 ? to[i - 1] : 0;
}

/* Does nothing unless the row is huge just if `takes_huge`. */
static void sort_one_row(job *all, sorter *sort, int64_t number, bool takes_huge) {
    struct sort_short_row place = locate(all, number);
    sort_row row = sort_slice(&(sort_row){all->from->data, 0, all->coding}, place.start, place.count);
    void *to = (char *)all->to->data + (place.to_start * (all->gives == PLAN_SORT_VALUES ? row.coding.item_bytes : 8));
    sort_prefetch(row.items, SORT_AHEAD_BYTES);
    sort_prefetch(to, SORT_AHEAD_BYTES);
    if ((row.count > all->huge_length) != takes_huge)
        atomic_store(&all->has_huge_row, true);
    else if (all->starts)
        sort_part_of_row(sort, &row, all->starts[number], to, place.wanted);
    else if (place.wanted > 0 && all->gives == PLAN_SORT_VALUES)
        sort_values(sort, &row, to, place.wanted);
    else if (place.wanted > 0 && all->gives == PLAN_SORT_POSITIONS)
        sort_positions(sort, &row, to, 0, place.wanted);
    else if (place.wanted > 0)
        sort_ranks(sort, &row, to);
}

/* Sorts a batch's rows in full, and then picks the places that `starts` asks for. */
static bool order_parts(const job *all, const sort_kernels *kernels, sort_batch *batch, int64_t first) {
    int64_t orders[SORT_BATCH][SORT_LONGEST_SHORT_ORDER];
    int64_t room = all->to_rows.length;
    int64_t *to = (int64_t *)batch->to + batch->rows[0].to_start;
    batch->to = orders;
    for (int i = 0; i < batch->count; i++) {
        batch->rows[i].to_start = (int64_t)i * SORT_LONGEST_SHORT_ORDER;
        batch->rows[i].wanted = batch->rows[i].count;
        orders[i][0] = 0;
    }
    if (!kernels->order_short(batch, &all->coding))
        return false;
    for (int i = 0; i < batch->count; i++) {
        int64_t start = nearest_place(all->starts[first + i], batch->rows[i].count);
        for (int64_t step = 0; step < room; step++)
            *to++ = orders[i][nearest_place(start + step, batch->rows[i].count)];
    }
    return true;
}

static inline void list_starts(layout rows, int64_t first, int count, int64_t *restrict starts) {
    for (int i = 0; i <= count; i++)
        starts[i] = start_of(&rows, first + i);
}

static inline void prefetch_ahead(const void *items, int64_t begin, int64_t end, int64_t item_bytes) {
    enum { LINE_BYTES = 64 };
    for (int64_t at = begin * item_bytes; at < end * item_bytes; at += LINE_BYTES)
        sort_prefetch(items, at + SORT_AHEAD_BYTES);
}

/* Sorts the short ones among `count` rows, if it can. Returns a bit for each row that is left. */
static unsigned sort_short_rows(const job *all, const sorter *sort, int64_t first, int count) {
    bool gives_values = all->gives == PLAN_SORT_VALUES;
    const sort_kernels *kernels = gives_values && all->coding.item_bytes == 4 ? sort->narrow : sort->wide;
    int64_t limit = kernels->short_length;
    unsigned each_row = (1U << count) - 1;
    int64_t starts[SORT_BATCH + 1];
    int64_t to_starts[SORT_BATCH + 1];
    list_starts(all->from_rows, first, count, starts);
    if (all->gives == PLAN_SORT_RANKS || starts[count] - starts[0] > count * limit)
        return each_row;
    list_starts(all->to_rows, first, count, to_starts);
    prefetch_ahead(all->from->data, starts[0], starts[count], all->coding.item_bytes);
    prefetch_ahead(all->to->data, to_starts[0], to_starts[count], kernels->key_bytes);
    sort_batch batch; /* zeroing it would take as long as a few of its rows */
    batch.from = all->from->data;
    batch.to = all->to->data;
    batch.count = count;
    int64_t longest = 0;
    unsigned left = 0;
    for (int i = 0; i < count; i++) {
        batch.rows[i] = (struct sort_short_row){starts[i], starts[i + 1] - starts[i], to_starts[i],
                                                to_starts[i + 1] - to_starts[i]};
        if (batch.rows[i].count > limit) {
            batch.rows[i].count = batch.rows[i].wanted = 0;
            left |= 1U << i;
        }
        longest = max_i64(longest, batch.rows[i].count);
    }
    batch.longest = longest;
    if (gives_values)
        return kernels->sort_short(&batch, &all->coding) ? each_row : left;
    bool is_done = all->starts ? order_parts(all, kernels, &batch, first) : kernels->order_short(&batch, &all->coding);
    return is_done ? left : each_row;
}

static void sort_all_but_huge_rows(job *all, sorter *sort, int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += SORT_BATCH) {
        unsigned left = sort_short_rows(all, sort, first, (int)min_i64(end - first, SORT_BATCH));
        for (; left; left &= left - 1)
            sort_one_row(all, sort, first + __builtin_ctz(left), false);
    }
}

static int64_t size_before(const job *all, int64_t row) {
    return row + start_of(&all->from_rows, row) - start_of(&all->from_rows, 0);
}

/* The first row, from `low` on, that starts in the task or later. */
static int64_t first_row_of_task(const job *all, int64_t task, int64_t low) {
    /* No task has more rows than its size. */
    int64_t high = min_i64(all->row_count, task * TASK_SIZE);
    while (low < high) {
        int64_t middle = low + ((high - low) / 2);
        if (size_before(all, middle) < task * TASK_SIZE)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void finish(job *all, const sorter *sort) {
    if (sort->lacked_memory)
        atomic_store(&all->lacked_memory, true);
    memory_return_buffer(sort->spare);
}

/* Neighbouring tasks go together while many are left, since finding where one starts takes a search. */
static void take_tasks(void *context) {
    enum { CLAIMS_PER_THREAD = 8, MOST_CLAIMED = 16 };
    job *all = context;
    sorter sort = sorter_create(1);
    for (int64_t end = 0; !sort.lacked_memory && (all->task_count == 1 || !stop_is_wanted());) {
        int64_t left = all->task_count - atomic_load(&all->next_task);
        int64_t count = min_i64(max_i64(left / CLAIMS_PER_THREAD / serrate_threads_get(), 1), MOST_CLAIMED);
        int64_t task = atomic_fetch_add(&all->next_task, count);
        if (task >= all->task_count)
            break;
        int64_t begin = first_row_of_task(all, task, end);
        end = first_row_of_task(all, task + count, begin);
        sort_all_but_huge_rows(all, &sort, begin, end);
    }
    finish(all, &sort);
}

static void arrange_payload(job *all, const serrate_tensor *payload) {
    sorter sort = sorter_create(serrate_threads_get());
    sort_row keys = {all->from->data, all->from->sizes[0], all->coding};
    sort_payload(&sort, &keys, payload->data, (int)serrate_dtype_size(payload->type.dtype), all->to->data);
    finish(all, &sort);
}

static void sort_each_row(job *all) {
    all->from_rows = layout_of(all->from);
    all->to_rows = layout_of(all->to);
    int thread_count = serrate_threads_get();
    int64_t size = size_before(all, all->row_count);
    all->task_count = ceil_div(size, TASK_SIZE);
    all->huge_length = thread_count > 1 ? max_i64(size / thread_count / 2, SORT_PART) : INT64_MAX;
    if (all->row_count > 1)
        threads_run(all->task_count, take_tasks, all);
    if (all->row_count == 1 || atomic_load(&all->has_huge_row)) {
        sorter sort = sorter_create(thread_count);
        all->huge_length = all->row_count == 1 ? -1 : all->huge_length;
        for (int64_t row = 0; row < all->row_count; row++)
            sort_one_row(all, &sort, row, true);
        finish(all, &sort);
    }
}

serrate_status sort_rows(const serrate_tensor *from, const serrate_tensor *extra, const serrate_tensor *to,
                         plan_sort_kind kind, serrate_error *err) {
    job all = {from,
               to,
               extra && kind.gives == PLAN_SORT_POSITIONS ? extra->data : NULL,
               kind.gives,
               .coding = sort_coding_of(from->type.dtype, kind.is_descending),
               .row_count = tensor_position_count(from, from->type.rank - 1)};
    if (tensor_position_count(to, to->type.rank) == 0)
        return SERRATE_OK;
    if (extra && kind.gives == PLAN_SORT_PAYLOAD)
        arrange_payload(&all, extra);
    else
        sort_each_row(&all);
    if (atomic_load(&all.lacked_memory))
        return error_set(err, SERRATE_NO_MEMORY, "no memory to sort a row");
    return stop_is_known() ? stop_check(err) : SERRATE_OK;
}
