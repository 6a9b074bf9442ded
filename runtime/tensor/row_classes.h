/* The rows of a ragged dimension sorted by length, so that each class of them gets teams of a size that suits it. */
#ifndef SERRATE_RUNTIME_TENSOR_ROW_CLASSES_H
#define SERRATE_RUNTIME_TENSOR_ROW_CLASSES_H

#include "runtime/device/chores.h"
#include "runtime/tensor/partition.h"

typedef struct row_class {
    int64_t row_count, item_count, longest;
    const void *list; /* the device's address of the rows' numbers, ascending; NULL if these are all the rows */
} row_class;

typedef struct row_classes {
    row_class all;
    row_class each[ROW_CLASS_COUNT]; /* all empty if the lengths are too alike to be worth sorting */
    device_buffer lists;
} row_classes;

/* They are worked out once, and last as long as `partition`. */
serrate_status row_classes_on(row_partition *partition, device *device, const row_classes **out, serrate_error *err);

/* Rows `first` up to `last` of some offsets on a device. */
device_rows row_classes_rows(const void *offsets, serrate_dtype dtype, int64_t first, int64_t last);

/* Has the device work them out, as device_survey_rows() says. `*start` is the first offset. `*out` is NULL if that or a
 * length is negative, or if their sum may overflow. */
serrate_status row_classes_survey(device *device, device_rows rows, void *offsets, row_classes **out, int64_t *start,
                                  serrate_error *err);

/* Accepts NULL. */
void row_classes_destroy(row_classes *classes);

#endif
