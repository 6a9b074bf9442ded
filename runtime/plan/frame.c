/* Describing tensors in the frame. */
#include "runtime/plan/plan.h"

void plan_fill_slots(int64_t *frame, int slot, const serrate_tensor *tensor) {
    frame[slot] = (intptr_t)tensor->data;
    bool may_hold_indices = tensor->type.packing == TENSOR_PACKED && !dtype_is_float((serrate_dtype)tensor->type.dtype);
    frame[frame_last_slot(slot)] = may_hold_indices ? tensor_position_end(tensor) - 1 : -1;
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        const row_partition *partition = tensor->partitions[dim];
        frame[frame_size_slot(slot, dim)] = partition ? (intptr_t)partition->view.offsets : tensor->sizes[dim];
        frame[frame_stride_slot(slot, dim)] = tensor->strides[dim];
    }
}
