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
    const serrate_tensor *from, *starts, *to;
    plan_sort_kind kind;
    layout from_rows, to_rows;
    sort_coding coding;
    int64_t row_count, huge_length, task_count;
    atomic_int_least64_t next_task;
    atomic_bool has_huge_row, lacked_memory;
} job;

static void sort_part_of_row(sorter *sort, const sort_row *row, int64_t start, int64_t *to, int64_t room) {
    int64_t first = min_i64(max_i64(start, 0), row->count - 1);
    int64_t count = row->count > 0 ? min_i64(room, row->count - first) : 0;
    if (count > 0)
        sort_positions(sort, row, to, first, first + count);
    for (int64_t i = count; i < room && !sort->lacked_memory; i++)
        to[i] = i > 0 ? to[i - 1] : 0;
}

/* Sorts the rows from `begin` up to `end` that are huge, or else those that are not. */
static void sort_range_of_rows(job *all, sorter *sort, int64_t begin, int64_t end, bool takes_huge) {
    layout from_rows = all->from_rows;
    layout to_rows = all->to_rows;
    sort_row items = {all->from->data, 0, all->coding};
    plan_sort_gives gives = all->kind.gives;
    int64_t to_bytes = serrate_dtype_size(all->to->type.dtype);
    const int64_t *starts = all->starts ? (const int64_t *)all->starts->data : NULL;
    for (int64_t number = begin, start = start_of(&from_rows, begin), to_start = start_of(&to_rows, begin);
         number < end; number++) {
        int64_t next = start_of(&from_rows, number + 1);
        int64_t to_next = start_of(&to_rows, number + 1);
        sort_row row = sort_slice(&items, start, next - start);
        void *to = (char *)all->to->data + (to_start * to_bytes);
        int64_t room = to_next - to_start;
        sort_prefetch(row.items, SORT_AHEAD_BYTES);
        sort_prefetch(to, SORT_AHEAD_BYTES);
        start = next;
        to_start = to_next;
        if ((row.count > all->huge_length) != takes_huge) {
            atomic_store(&all->has_huge_row, true);
            continue;
        }
        if (starts)
            sort_part_of_row(sort, &row, starts[number], to, room);
        else if (room > 0 && gives == PLAN_SORT_VALUES)
            sort_values(sort, &row, to, room);
        else if (room > 0 && gives == PLAN_SORT_POSITIONS)
            sort_positions(sort, &row, to, 0, room);
        else if (room > 0)
            sort_ranks(sort, &row, to);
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
        sort_range_of_rows(all, &sort, begin, end, false);
    }
    finish(all, &sort);
}

serrate_status sort_rows(const serrate_tensor *from, const serrate_tensor *starts, const serrate_tensor *to,
                         plan_sort_kind kind, serrate_error *err) {
    job all = {from,
               starts,
               to,
               kind,
               .coding = sort_coding_of(from->type.dtype, kind.is_descending),
               .row_count = tensor_position_count(from, from->type.rank - 1)};
    if (tensor_position_count(to, to->type.rank) == 0)
        return SERRATE_OK;
    all.from_rows = layout_of(from);
    all.to_rows = layout_of(to);
    int thread_count = serrate_threads_get();
    int64_t size = size_before(&all, all.row_count);
    all.task_count = ceil_div(size, TASK_SIZE);
    all.huge_length = thread_count > 1 ? max_i64(size / thread_count / 2, SORT_PART) : INT64_MAX;
    if (all.row_count > 1)
        threads_run(all.task_count, take_tasks, &all);
    if (all.row_count == 1 || atomic_load(&all.has_huge_row)) {
        sorter sort = sorter_create(thread_count);
        all.huge_length = all.row_count == 1 ? -1 : all.huge_length;
        sort_range_of_rows(&all, &sort, 0, all.row_count, true);
        finish(&all, &sort);
    }
    if (atomic_load(&all.lacked_memory))
        return error_set(err, SERRATE_NO_MEMORY, "no memory to sort a row");
    return stop_is_known() ? stop_check(err) : SERRATE_OK;
}
