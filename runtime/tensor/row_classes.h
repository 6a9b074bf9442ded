/* The rows of a ragged dimension sorted by length, so that each class of them gets teams of a size that suits it. */
#ifndef SERRATE_RUNTIME_TENSOR_ROW_CLASSES_H
#define SERRATE_RUNTIME_TENSOR_ROW_CLASSES_H

#include "runtime/tensor/partition.h"

/* Up to 8 items, up to 64, and so on. */
enum { ROW_CLASS_COUNT = 21 };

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

/* Accepts NULL. */
void row_classes_destroy(row_classes *classes);

#endif
