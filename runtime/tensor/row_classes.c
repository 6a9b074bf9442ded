/* Sorting rows by length. */
#include "runtime/tensor/row_classes.h"

#include "runtime/core/util.h"
#include "runtime/tensor/partition_mirror.h"

#include <inttypes.h>

enum { CLASS_BITS = 3, SHORT_ROW = 64 };

static int class_of(int64_t length) {
    return length <= 1 ? 0 : (63 - __builtin_clzll((uint64_t)length - 1)) / CLASS_BITS;
}

static void count_in(row_class *class, int64_t length) {
    class->row_count++;
    class->item_count += length;
    class->longest = max_i64(class->longest, length);
}

static serrate_status sort_rows(const row_partition *partition, device *device, row_classes *classes,
                                serrate_error *err) {
    size_t size_bytes = (size_t)classes->all.row_count * sizeof(int64_t);
    TRY(device_take_buffer(device, size_bytes, &classes->lists, err));
    memory_buffer sorted = memory_take_buffer(size_bytes);
    if (!sorted.data)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to sort %" PRId64 " rows by length",
                         classes->all.row_count);
    for (int64_t row = partition->first; row < partition->last; row++)
        count_in(&classes->each[class_of(partition_length(partition, row))], partition_length(partition, row));
    int64_t *ends[ROW_CLASS_COUNT];
    for (int64_t class = 0, start = 0; class < ROW_CLASS_COUNT; start += classes->each[class++].row_count) {
        ends[class] = (int64_t *)sorted.data + start;
        classes->each[class].list = (int64_t *)classes->lists.data + start;
    }
    for (int64_t row = partition->first; row < partition->last; row++)
        *ends[class_of(partition_length(partition, row))]++ = row - partition->first;
    serrate_status status = device_copy(device, DEVICE_UPLOAD, classes->lists.data, sorted.data, size_bytes, err);
    memory_return_buffer(sorted);
    return status;
}

static serrate_status fill(const row_partition *partition, device *device, row_classes *classes, serrate_error *err) {
    for (int64_t row = partition->first; row < partition->last; row++)
        count_in(&classes->all, partition_length(partition, row));
    const row_class *all = &classes->all;
    bool are_alike = all->longest <= SHORT_ROW || all->longest >> CLASS_BITS <= all->item_count / all->row_count;
    return are_alike ? SERRATE_OK : sort_rows(partition, device, classes, err);
}

serrate_status row_classes_on(row_partition *partition, device *device, const row_classes **out, serrate_error *err) {
    partition_mirror *mirror;
    TRY(partition_mirror_on(partition, device, &mirror, err));
    *out = atomic_load(&mirror->classes);
    if (*out)
        return SERRATE_OK;
    row_classes *made = memory_allocate(sizeof *made);
    if (!made)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a ragged dimension");
    serrate_status status = fill(partition, device, made, err);
    if (status != SERRATE_OK || !atomic_compare_exchange_strong(&mirror->classes, &(row_classes *){NULL}, made))
        row_classes_destroy(made);
    *out = atomic_load(&mirror->classes);
    return status;
}

void row_classes_destroy(row_classes *classes) {
    if (classes)
        device_return_buffer(classes->lists);
    memory_free(classes);
}
