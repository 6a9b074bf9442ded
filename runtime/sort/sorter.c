/* What the ways of sorting share. */
#include "runtime/sort/sorter.h"

#include "runtime/core/dtype.h"
#include "runtime/core/threads.h"
#include "runtime/core/util.h"

#include <stdatomic.h>

sort_coding sort_coding_of(serrate_dtype dtype, bool is_descending) {
    int64_t flip = is_descending ? -1 : 0;
    if (dtype == SERRATE_FLOAT32)
        return (sort_coding){4, INT32_MAX, INT64_C(0xFF) << 23, flip};
    if (dtype == SERRATE_FLOAT64)
        return (sort_coding){8, INT64_MAX, INT64_C(0x7FF) << 52, flip};
    return (sort_coding){(int)serrate_dtype_size(dtype), .flip = flip};
}

sorter sorter_create(int thread_count) {
    return (sorter){sort_kernels_for(4), sort_kernels_for(8), thread_count};
}

int64_t *sorter_spare(sorter *sort, int64_t count) {
    size_t size_bytes = saturating_size(saturating_mul(count, sizeof(int64_t)));
    if (size_bytes > sort->spare.capacity_bytes) {
        memory_return_buffer(sort->spare);
        sort->spare = memory_take_buffer(size_bytes);
    }
    if (!sort->spare.data) {
        sort->spare.capacity_bytes = 0;
        sort->lacked_memory = true;
    }
    return sort->spare.data;
}

int sorter_share_count(const sorter *sort, int64_t count) {
    return (int)max_i64(min_i64(min_i64(sort->thread_count, SORT_MOST_SHARES), count / SORT_PART), 1);
}

typedef struct parts {
    void (*work)(void *context, int64_t part);
    void *context;
    int64_t count;
    atomic_int_least64_t next;
} parts;

static void take_parts(void *context) {
    parts *all = context;
    for (int64_t part; (part = atomic_fetch_add(&all->next, 1)) < all->count;)
        all->work(all->context, part);
}

void sorter_run(const sorter *sort, int64_t part_count, void (*work)(void *context, int64_t part), void *context) {
    if (sort->thread_count > 1 && part_count > 1) {
        threads_run(min_i64(part_count, sort->thread_count), take_parts, &(parts){work, context, part_count});
        return;
    }
    for (int64_t part = 0; part < part_count; part++)
        work(context, part);
}
