/* Sorting rows by length. */
#include "runtime/tensor/row_classes.h"

#include "runtime/core/util.h"
#include "runtime/tensor/partition_away.h"
#include "runtime/tensor/partition_mirror.h"

#include <inttypes.h>

enum { SHORT_ROW = 64 };

static int class_of(int64_t length) {
    return ROW_CLASS_OF(length);
}

static bool are_alike(const row_class *all) {
    return all->longest <= SHORT_ROW || all->longest >> ROW_CLASS_BITS <= all->item_count / all->row_count;
}

static serrate_status create(row_classes **out, serrate_error *err) {
    *out = memory_allocate(sizeof **out);
    return *out ? SERRATE_OK : error_set(err, SERRATE_NO_MEMORY, "no memory for a ragged dimension");
}

/* --- On the device --- */

device_rows row_classes_rows(const void *offsets, serrate_dtype dtype, int64_t first, int64_t last) {
    return (device_rows){(const char *)offsets + (first * serrate_dtype_size(dtype)),
                         dtype == SERRATE_INT32 ? CHORE_NARROW_OFFSETS : CHORE_WIDE_OFFSETS, last - first};
}

static bool take_tally(row_classes *classes, const row_tally *tally) {
    row_class *all = &classes->all;
    for (int class = 0; class < ROW_CLASS_COUNT; class++) {
        row_class *each = &classes->each[class];
        *each = (row_class){tally->row_counts[class], tally->item_counts[class], tally->longest[class],
                            (int64_t *)classes->lists.data + all->row_count};
        if (saturating_mul(each->row_count, each->longest) >= INT64_MAX / ROW_CLASS_COUNT)
            return false;
        all->row_count += each->row_count;
        all->item_count += each->item_count;
        all->longest = max_i64(all->longest, each->longest);
    }
    if (are_alike(all)) {
        device_return_buffer(classes->lists);
        *classes = (row_classes){*all};
    }
    return tally->negative_count == 0 && tally->start >= 0;
}

serrate_status row_classes_survey(device *device, device_rows rows, void *offsets, row_classes **out, int64_t *start,
                                  serrate_error *err) {
    TRY(create(out, err));
    row_tally tally = {0};
    serrate_status status = device_take_buffer(device, (size_t)rows.count * sizeof(int64_t), &(*out)->lists, err);
    if (status == SERRATE_OK)
        status = device_survey_rows(device, rows, (*out)->lists.data, offsets, &tally, err);
    *start = tally.start;
    if (status != SERRATE_OK || !take_tally(*out, &tally)) {
        row_classes_destroy(*out);
        *out = NULL;
    }
    return status;
}

/* --- On the host --- */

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

/* --- Either --- */

static serrate_status work_out(const row_partition *partition, const partition_mirror *mirror, row_classes **out,
                               serrate_error *err) {
    device *device = mirror->device;
    device_rows rows =
        row_classes_rows(mirror->offsets, partition->view.offset_dtype, partition->first, partition->last);
    if (device_has_chores(device))
        TRY(row_classes_survey(device, rows, NULL, out, &(int64_t){0}, err));
    if (*out)
        return SERRATE_OK;
    TRY(partition_fetch(partition, err));
    TRY(create(out, err));
    for (int64_t row = partition->first; row < partition->last; row++)
        count_in(&(*out)->all, partition_length(partition, row));
    return are_alike(&(*out)->all) ? SERRATE_OK : sort_rows(partition, device, *out, err);
}

serrate_status row_classes_on(row_partition *partition, device *device, const row_classes **out, serrate_error *err) {
    /* The same lengths have the same classes, and results share these. */
    row_partition *rebased = atomic_load(&partition->rebased);
    if (rebased && partition_mirror_find(rebased, device))
        partition = rebased;
    partition_mirror *mirror;
    TRY(partition_mirror_on(partition, device, &mirror, err));
    if ((*out = atomic_load(&mirror->classes)))
        return SERRATE_OK;
    row_classes *made = NULL;
    serrate_status status = work_out(partition, mirror, &made, err);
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
