/* Finding a tensor's elements: positions, walks and copies. */
#include "runtime/tensor/tensor.h"

#include "runtime/core/error.h"
#include "runtime/core/util.h"

#include <inttypes.h>
#include <string.h>

typedef struct span {
    int64_t begin, end;
} span;

/* The positions that the first `rank` dimensions reach. */
static span reach(const serrate_tensor *tensor, int rank) {
    span positions = {0, 1};
    for (int dim = 0; dim < rank; dim++) {
        const row_partition *partition = tensor->partitions[dim];
        positions =
            partition ? (span){partition_offset(partition, positions.begin), partition_offset(partition, positions.end)}
                      : (span){saturating_mul(positions.begin, tensor->sizes[dim]),
                               saturating_mul(positions.end, tensor->sizes[dim])};
    }
    return positions;
}

int64_t tensor_position_count(const serrate_tensor *tensor, int rank) {
    span positions = reach(tensor, rank);
    return positions.end - positions.begin;
}

int64_t tensor_position_end(const serrate_tensor *tensor) {
    return reach(tensor, tensor->type.rank).end;
}

int64_t tensor_position(const serrate_tensor *tensor, int rank, const int64_t *index) {
    int64_t position = 0;
    for (int dim = 0; dim < rank; dim++)
        position = index[dim] + (tensor->partitions[dim] ? partition_offset(tensor->partitions[dim], position)
                                                         : position * tensor->sizes[dim]);
    return position;
}

void tensor_index_of(const serrate_tensor *tensor, int rank, int64_t position, int64_t *index) {
    for (int dim = rank - 1; dim >= 0; dim--) {
        const row_partition *partition = tensor->partitions[dim];
        int64_t outer = partition ? partition_find(partition, position) : position / tensor->sizes[dim];
        index[dim] = position - (partition ? partition_offset(partition, outer) : outer * tensor->sizes[dim]);
        position = outer;
    }
}

static int64_t stored_length(const serrate_tensor *tensor, int dim, const int64_t *index) {
    return tensor->partitions[dim] ? partition_length(tensor->partitions[dim], tensor_position(tensor, dim, index))
                                   : tensor->sizes[dim];
}

int64_t tensor_length_at(const serrate_tensor *tensor, int dim, const int64_t *index) {
    const serrate_tensor *lengths = tensor->partitions[dim] ? tensor->partitions[dim]->view.lengths : NULL;
    if (!lengths)
        return stored_length(tensor, dim, index);
    int64_t parent_index[SERRATE_MAX_RANK] = {0};
    for (int parent = 0, count = 0; parent < dim; parent++)
        if (dims_have(tensor->type.parents[dim], parent))
            parent_index[count++] = index[parent];
    return ((const int64_t *)lengths->data)[tensor_element_offset(lengths, parent_index)];
}

int64_t tensor_element_offset(const serrate_tensor *tensor, const int64_t *index) {
    int last_ragged = dims_last(tensor->type.ragged);
    int64_t offset =
        last_ragged < 0 ? 0 : tensor_position(tensor, last_ragged + 1, index) * tensor->strides[last_ragged];
    for (int dim = last_ragged + 1; dim < tensor->type.rank; dim++)
        offset += index[dim] * tensor->strides[dim];
    return offset;
}

/* Moves to the first valid index that is not before `index`, which is valid before `dim`. */
static bool settle(const serrate_tensor *tensor, int rank, int dim, int64_t *index) {
    while (dim < rank) {
        if (index[dim] < stored_length(tensor, dim, index)) {
            if (++dim < rank)
                index[dim] = 0;
        } else if (dim == 0) {
            return false;
        } else {
            index[--dim]++;
        }
    }
    return true;
}

bool tensor_first_index(const serrate_tensor *tensor, int rank, int64_t *index) {
    index[0] = 0;
    return tensor_position_count(tensor, rank) > 0 && settle(tensor, rank, 0, index);
}

bool tensor_next_index(const serrate_tensor *tensor, int rank, int64_t *index) {
    if (rank == 0)
        return false;
    index[rank - 1]++;
    return settle(tensor, rank, rank - 1, index);
}

/* Whether `lengths` has just the shape of the dimensions `parents`. */
static bool spans_parents(const serrate_tensor *tensor, uint32_t parents, const serrate_tensor *lengths) {
    int dims[SERRATE_MAX_RANK];
    int count = 0;
    for (int dim = 0; dim < SERRATE_MAX_RANK; dim++) {
        if (!dims_have(parents, dim))
            continue;
        if (tensor->type.parents[dim] & ~parents || tensor->sizes[dim] != lengths->sizes[count])
            return false;
        int64_t own[SERRATE_MAX_RANK];
        int64_t full[SERRATE_MAX_RANK] = {0};
        for (bool more = tensor->partitions[dim] && tensor_first_index(lengths, count, own); more;
             more = tensor_next_index(lengths, count, own)) {
            for (int i = 0; i < count; i++)
                full[dims[i]] = own[i];
            if (stored_length(lengths, count, own) != tensor_length_at(tensor, dim, full))
                return false;
        }
        dims[count++] = dim;
    }
    return true;
}

serrate_status tensor_check_parents(const serrate_tensor *tensor, int dim, serrate_error *err) {
    const serrate_rows *view = &tensor->partitions[dim]->view;
    const serrate_tensor *lengths = view->lengths;
    if (!view->parents)
        return SERRATE_OK;
    TRY(tensor_fetch_offsets(tensor, err));
    if (lengths)
        TRY(tensor_check_on_host(lengths, "serrate_rows.lengths", err));
    bool fits = (view->parents & ~dims_before(dim)) == 0 && lengths && lengths->type.dtype == SERRATE_INT64 &&
                lengths->type.rank == dims_count(view->parents) && lengths->type.packing == TENSOR_PACKED &&
                !lengths->type.narrow_offsets && spans_parents(tensor, view->parents, lengths);
    if (!fits)
        return error_set(err, SERRATE_BAD_VALUE,
                         "the lengths of dimension %d must be a packed int64 tensor over its parents", dim);
    span stored = reach(lengths, lengths->type.rank);
    for (int64_t at = stored.begin; at < stored.end; at++)
        if (((const int64_t *)lengths->data)[at] < 0)
            return error_set(err, SERRATE_BAD_VALUE, "dimension %d has a negative length", dim);
    int64_t index[SERRATE_MAX_RANK];
    for (bool more = tensor_first_index(tensor, dim, index); more; more = tensor_next_index(tensor, dim, index))
        if (stored_length(tensor, dim, index) != tensor_length_at(tensor, dim, index))
            return error_set(err, SERRATE_BAD_VALUE, "the offsets and lengths of dimension %d disagree in row %" PRId64,
                             dim, index[0]);
    return SERRATE_OK;
}

bool tensor_same_shape(const serrate_tensor *a, const serrate_tensor *b) {
    if (a->type.rank != b->type.rank)
        return false;
    for (int dim = 0; dim < a->type.rank; dim++)
        if (a->sizes[dim] != b->sizes[dim] ||
            (a->partitions[dim] && partition_first_difference(a->partitions[dim], b->partitions[dim]) >= 0))
            return false;
    return true;
}

void tensor_copy_host_values(serrate_tensor *to, const serrate_tensor *from) {
    int rank = from->type.rank;
    int64_t element_bytes = serrate_dtype_size(from->type.dtype);
    int64_t count = tensor_position_count(from, rank);
    if (count == 0)
        return;
    if (to->type.packing == TENSOR_PACKED && from->type.packing == TENSOR_PACKED) {
        memcpy((char *)to->data + (reach(to, rank).begin * element_bytes),
               (const char *)from->data + (reach(from, rank).begin * element_bytes), (size_t)(count * element_bytes));
        return;
    }
    int last = rank - 1;
    int64_t index[SERRATE_MAX_RANK] = {0};
    for (bool more = tensor_first_index(from, last, index); more; more = tensor_next_index(from, last, index)) {
        int64_t length = stored_length(from, last, index);
        int64_t to_start = tensor_element_offset(to, index);
        int64_t from_start = tensor_element_offset(from, index);
        int64_t run = to->strides[last] == 1 && from->strides[last] == 1 ? length : 1;
        for (int64_t i = 0; i < length; i += run)
            memcpy((char *)to->data + ((to_start + (i * to->strides[last])) * element_bytes),
                   (const char *)from->data + ((from_start + (i * from->strides[last])) * element_bytes),
                   (size_t)(run * element_bytes));
    }
}

void tensor_append_shape(serrate_error *err, const serrate_tensor *tensor) {
    error_append(err, "[");
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        if (tensor->sizes[dim] == SERRATE_RAGGED)
            error_append(err, ", *");
        else
            error_append(err, "%s%" PRId64, dim ? ", " : "", tensor->sizes[dim]);
    }
    error_append(err, "]");
}
