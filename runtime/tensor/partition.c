/* The offsets of one ragged dimension. */
#include "runtime/tensor/partition.h"

#include "runtime/core/util.h"
#include "runtime/tensor/partition_away.h"
#include "runtime/tensor/partition_mirror.h"

#include <inttypes.h>

serrate_status partition_create(serrate_rows view, int64_t first, int64_t last, row_partition **out,
                                serrate_error *err) {
    row_partition *made = memory_allocate(sizeof *made);
    if (!made)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a ragged dimension");
    atomic_init(&made->references, 1);
    made->view = view;
    made->first = first;
    made->last = last;
    if (view.lengths)
        serrate_tensor_retain(view.lengths);
    *out = made;
    return SERRATE_OK;
}

static serrate_status check_offsets(const row_partition *partition, int dim, serrate_error *err) {
    if (partition_offset(partition, partition->first) < 0)
        return error_set(err, SERRATE_BAD_VALUE, "the offsets of dimension %d start at %" PRId64 ", below zero", dim,
                         partition_offset(partition, partition->first));
    for (int64_t row = partition->first; row < partition->last; row++)
        if (partition_offset(partition, row + 1) < partition_offset(partition, row))
            return error_set(err, SERRATE_BAD_VALUE,
                             "the offsets of dimension %d decrease: row %" PRId64 " ends at %" PRId64
                             ", before its start at %" PRId64,
                             dim, row, partition_offset(partition, row + 1), partition_offset(partition, row));
    return SERRATE_OK;
}

serrate_status partition_check_view(const serrate_rows *view, int dim, int64_t last, serrate_error *err) {
    if (view->offset_dtype != SERRATE_INT32 && view->offset_dtype != SERRATE_INT64)
        return error_set(err, SERRATE_BAD_VALUE, "the offsets of dimension %d must be int32 or int64", dim);
    if (!view->offsets || view->offset_count <= last)
        return error_set(err, SERRATE_BAD_VALUE,
                         "dimension %d has %" PRId64 " offsets, too few for the %" PRId64 " rows before it", dim,
                         view->offsets ? view->offset_count : 0, last);
    if ((uintptr_t)view->offsets % (uintptr_t)serrate_dtype_size(view->offset_dtype) != 0)
        return error_set(err, SERRATE_BAD_VALUE, "the offsets of dimension %d are not aligned to their size", dim);
    return SERRATE_OK;
}

serrate_status partition_wrap(const serrate_rows *view, int dim, int64_t first, int64_t last, row_partition **out,
                              serrate_error *err) {
    TRY(partition_check_view(view, dim, last, err));
    TRY(check_offsets(&(row_partition){.view = *view, .first = first, .last = last}, dim, err));
    return partition_create(*view, first, last, out, err);
}

serrate_status partition_create_owned(int64_t count, uint32_t parents, serrate_tensor *parent_lengths,
                                      memory_buffer *spare, row_partition **out, serrate_error *err) {
    size_t size_bytes = saturating_size(saturating_mul(count + 1, sizeof(int64_t)));
    bool takes_spare = spare && spare->capacity_bytes >= size_bytes;
    memory_buffer buffer = takes_spare ? *spare : memory_take_buffer(size_bytes);
    if (!buffer.data)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for the offsets of %" PRId64 " rows", count);
    if (takes_spare)
        *spare = (memory_buffer){0};
    serrate_rows view = {buffer.data, count + 1, SERRATE_INT64, parents, parent_lengths};
    serrate_status status = partition_create(view, 0, count, out, err);
    if (status == SERRATE_OK)
        (*out)->owned = buffer;
    else
        memory_return_buffer(buffer);
    return status;
}

serrate_status partition_from_length_buffer(memory_buffer *lengths, int64_t count, uint32_t parents,
                                            serrate_tensor *parent_lengths, row_partition **out, serrate_error *err) {
    const int64_t *each = lengths->data;
    row_partition *made;
    TRY(partition_create_owned(count, parents, parent_lengths, lengths, &made, err));
    int64_t *offsets = made->owned.data;
    int64_t total = 0;
    for (int64_t row = 0; row < count; row++) {
        int64_t start = total;
        if (__builtin_add_overflow(start, each[row], &total)) {
            partition_release(made);
            return error_set(err, SERRATE_NO_MEMORY, "a ragged result has more than 2^63 items");
        }
        offsets[row] = start;
    }
    offsets[count] = total;
    *out = made;
    return SERRATE_OK;
}

serrate_status partition_from_lengths(const int64_t *lengths, int64_t count, uint32_t parents,
                                      serrate_tensor *parent_lengths, row_partition **out, serrate_error *err) {
    return partition_from_length_buffer(&(memory_buffer){(void *)lengths, 0}, count, parents, parent_lengths, out, err);
}

serrate_status partition_copy(const row_partition *source, row_partition **out, serrate_error *err) {
    int64_t count = source->last - source->first;
    TRY(partition_fetch(source, err));
    TRY(partition_create_owned(count, source->view.parents, source->view.lengths, NULL, out, err));
    int64_t *offsets = (*out)->owned.data;
    int64_t base = partition_offset(source, source->first);
    for (int64_t row = 0; row <= count; row++)
        offsets[row] = partition_offset(source, source->first + row) - base;
    return SERRATE_OK;
}

serrate_status partition_rebase(row_partition *source, row_partition **out, serrate_error *err) {
    row_partition *rebased = source->owned.data ? source : atomic_load(&source->rebased);
    if (!rebased) {
        TRY(partition_copy(source, &rebased, err));
        row_partition *winner = NULL;
        if (!atomic_compare_exchange_strong(&source->rebased, &winner, rebased)) {
            partition_release(rebased);
            rebased = winner;
        }
    }
    *out = partition_retain(rebased);
    return SERRATE_OK;
}

int64_t partition_family(row_partition *partition) {
    /* A program may also have the runtime of release 0.1.0, which counts from zero. */
    static atomic_int_least64_t family_count = INT64_C(1) << 62;
    if (!atomic_load(&partition->family))
        atomic_store(&partition->family, atomic_fetch_add(&family_count, 1) + 1);
    return atomic_load(&partition->family);
}

/* Comparing long offsets on every call would take the host longer than a GPU needs for the kernel. */
static void remember_same(row_partition *a, row_partition *b) {
    enum { FEWEST_ROWS = 256 };
    if ((a->last - a->first < FEWEST_ROWS && !a->home && !b->home) || a->last - a->first != b->last - b->first)
        return;
    int64_t family = max_i64(atomic_load(&a->family), atomic_load(&b->family));
    if (!family)
        family = partition_family(a);
    atomic_store(&a->family, family);
    atomic_store(&b->family, family);
}

int64_t partition_first_difference(const row_partition *a, const row_partition *b) {
    bool same_start =
        a->view.offsets == b->view.offsets || (a->home && a->home == b->home && a->home_offsets == b->home_offsets);
    bool same_memory = same_start && a->view.offset_dtype == b->view.offset_dtype && a->first == b->first;
    int64_t family = atomic_load(&a->family);
    if (same_memory || (family && family == atomic_load(&b->family)) || atomic_load(&a->rebased) == b ||
        atomic_load(&b->rebased) == a)
        return -1;
    bool are_same = (a->home || b->home) && partition_is_same_on_device(a, b);
    if (!are_same && (partition_fetch(a, NULL) != SERRATE_OK || partition_fetch(b, NULL) != SERRATE_OK))
        return 0;
    int64_t shift = partition_offset(b, b->first) - partition_offset(a, a->first);
    for (int64_t row = 0; row < a->last - a->first && !are_same; row++)
        if (partition_offset(b, b->first + row + 1) - partition_offset(a, a->first + row + 1) != shift)
            return row;
    remember_same((row_partition *)a, (row_partition *)b);
    return -1;
}

int64_t partition_find(const row_partition *partition, int64_t item) {
    int64_t low = partition->first;
    int64_t high = partition->last;
    while (high - low > 1) {
        int64_t middle = low + ((high - low) / 2);
        if (partition_offset(partition, middle) <= item)
            low = middle;
        else
            high = middle;
    }
    return low;
}

row_partition *partition_retain(row_partition *partition) {
    atomic_fetch_add_explicit(&partition->references, 1, memory_order_relaxed);
    return partition;
}

void partition_release(row_partition *partition) {
    if (!partition || atomic_fetch_sub_explicit(&partition->references, 1, memory_order_acq_rel) != 1)
        return;
    partition_release(atomic_load(&partition->rebased));
    serrate_tensor_release(partition->view.lengths);
    partition_mirror_destroy(atomic_load(&partition->mirrors));
    memory_return_buffer(partition->downloaded);
    memory_return_buffer(partition->owned);
    memory_free(partition);
}
