/* Whether tensors share memory, with each other or with themselves. */
#include "runtime/tensor/tensor.h"

#include "runtime/core/util.h"

#include <stdlib.h>
#include <string.h>

typedef tensor_extent span;

/* The strided dimensions: the last ragged one, counted through all its rows, and those after it. */
static int first_strided_dim(const serrate_tensor *tensor) {
    return tensor->type.ragged ? dims_last(tensor->type.ragged) : 0;
}

static span strided_range(const serrate_tensor *tensor, int dim) {
    const row_partition *partition = tensor->partitions[dim];
    return partition
               ? (span){partition_offset(partition, partition->first), partition_offset(partition, partition->last)}
               : (span){0, tensor->sizes[dim]};
}

tensor_extent tensor_extent_of(const serrate_tensor *tensor) {
    if (tensor_position_count(tensor, tensor->type.rank) == 0)
        return (span){0};
    span elements = {0, 1};
    for (int dim = first_strided_dim(tensor); dim < tensor->type.rank; dim++) {
        span range = strided_range(tensor, dim);
        int64_t near = range.begin * tensor->strides[dim];
        int64_t far = (range.end - 1) * tensor->strides[dim];
        elements.begin += min_i64(near, far);
        elements.end += max_i64(near, far);
    }
    int64_t element_bytes = serrate_dtype_size(tensor->type.dtype);
    int64_t address = (int64_t)(uintptr_t)tensor->data;
    return (span){address + (elements.begin * element_bytes), address + (elements.end * element_bytes)};
}

/* Whether two tensors take different columns of rows that repeat with the same period, as x[:, :2] and x[:, 2:] do. */
static bool interleave(const serrate_tensor *a, const serrate_tensor *b, span a_bytes, span b_bytes) {
    if (a->type.ragged || b->type.ragged || a->type.rank == 0 || b->type.rank == 0)
        return false;
    int64_t period = a->strides[0] * serrate_dtype_size(a->type.dtype);
    if (period <= 0 || period != b->strides[0] * serrate_dtype_size(b->type.dtype))
        return false;
    int64_t a_width = a_bytes.end - a_bytes.begin - ((a->sizes[0] - 1) * period);
    int64_t b_width = b_bytes.end - b_bytes.begin - ((b->sizes[0] - 1) * period);
    int64_t gap = (((b_bytes.begin - a_bytes.begin) % period) + period) % period;
    return a_width <= gap && gap + b_width <= period;
}

tensor_overlap tensor_overlap_of(const serrate_tensor *a, const serrate_tensor *b) {
    if (a == b)
        return TENSOR_IDENTICAL;
    if (a->device != b->device || tensor_position_count(a, a->type.rank) == 0 ||
        tensor_position_count(b, b->type.rank) == 0)
        return TENSOR_DISJOINT;
    span a_bytes = tensor_extent_of(a);
    span b_bytes = tensor_extent_of(b);
    if (a_bytes.end <= b_bytes.begin || b_bytes.end <= a_bytes.begin || interleave(a, b, a_bytes, b_bytes))
        return TENSOR_DISJOINT;
    bool identical = a_bytes.begin == b_bytes.begin && memcmp(&a->type, &b->type, sizeof a->type) == 0 &&
                     memcmp(a->strides, b->strides, sizeof a->strides) == 0 && tensor_same_shape(a, b);
    return identical ? TENSOR_IDENTICAL : TENSOR_MAY_OVERLAP;
}

bool tensor_overlaps_itself(const serrate_tensor *tensor) {
    if (tensor->type.packing == TENSOR_PACKED || tensor_position_count(tensor, tensor->type.rank) == 0)
        return false;
    /* Elements are distinct if each stride clears all that the smaller ones cover. */
    for (int dim = first_strided_dim(tensor); dim < tensor->type.rank; dim++) {
        int64_t covered = 0;
        for (int other = first_strided_dim(tensor); other < tensor->type.rank; other++) {
            span range = strided_range(tensor, other);
            if (other != dim && llabs(tensor->strides[other]) <= llabs(tensor->strides[dim]))
                covered += (range.end - range.begin - 1) * llabs(tensor->strides[other]);
        }
        span range = strided_range(tensor, dim);
        if (range.end - range.begin > 1 && llabs(tensor->strides[dim]) <= covered)
            return true;
    }
    return false;
}
