/* Which of a call's tensors share memory, and whether one may be written. */
#include "runtime/tensor/aliasing.h"

#include "runtime/core/error.h"
#include "runtime/tensor/tensor.h"

static tensor_overlap overlap_of(const serrate_value *values, int a, int b) {
    bool are_tensors = values[a].kind == SERRATE_KIND_TENSOR && values[b].kind == SERRATE_KIND_TENSOR;
    return are_tensors ? tensor_overlap_of(values[a].as.tensor, values[b].as.tensor) : TENSOR_DISJOINT;
}

int aliasing_first_twin(const serrate_value *values, int index) {
    int twin = 0;
    while (twin < index && overlap_of(values, twin, index) != TENSOR_IDENTICAL)
        twin++;
    return twin;
}

serrate_status aliasing_check_writable(const serrate_value *values, int written, int argument_count, int count,
                                       serrate_error *err) {
    const serrate_tensor *tensor = values[written].as.tensor;
    if (tensor_overlaps_itself(tensor))
        return error_set(err, SERRATE_BAD_ARGUMENT,
                         "unsupported operation: more than one element of the written-to tensor refers to a single "
                         "memory location. Please clone() the tensor before performing the operation.");
    for (int other = 0; other < count; other++) {
        tensor_overlap overlap = overlap_of(values, written, other);
        if (overlap == TENSOR_IDENTICAL && values[other].as.tensor->read_only)
            return error_set(err, SERRATE_BAD_ARGUMENT, "argument %d is read-only, and the kernel writes it", other);
        /* Only arguments are recognised as one tensor under two names; a captured twin would be read as it was. */
        bool is_unseen_twin =
            overlap == TENSOR_IDENTICAL && other != written && (other >= argument_count || written >= argument_count);
        if (overlap == TENSOR_MAY_OVERLAP || is_unseen_twin)
            return error_set(err, SERRATE_BAD_ARGUMENT,
                             "unsupported operation: some elements of the input tensor and the written-to tensor refer "
                             "to a single memory location. Please clone() the tensor before performing the operation.");
    }
    return SERRATE_OK;
}
