/* Offsets that come from a device. One that has chores checks, sums and compares them itself, and the host learns a
 * few totals. From any other they are downloaded at once. */
#ifndef SERRATE_RUNTIME_TENSOR_PARTITION_AWAY_H
#define SERRATE_RUNTIME_TENSOR_PARTITION_AWAY_H

#include "runtime/tensor/partition.h"

/* As partition_wrap(), for offsets in the memory of `home`. */
serrate_status partition_wrap_on(device *home, const serrate_rows *view, int dim, int64_t first, int64_t last,
                                 row_partition **out, serrate_error *err);

/* Adds up `count` int64 lengths in the memory of `home`. `*out` is NULL if it is left to the host. */
serrate_status partition_sum_on(device *home, const void *lengths, int64_t count, row_partition **out,
                                serrate_error *err);

/* Lets the host read all the offsets. If that fails, those that it lacks read -1. */
serrate_status partition_fetch(const row_partition *partition, serrate_error *err);

/* True only if one of them is away, and its device finds that they have the same lengths. */
bool partition_is_same_on_device(const row_partition *a, const row_partition *b);

#endif
