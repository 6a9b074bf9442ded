/* Placing buffers on a device. */
#include "runtime/gpu/place.h"

#include "runtime/gpu/launch.h"
#include "runtime/gpu/tasks.h"
#include "runtime/tensor/partition_mirror.h"

/* Gives a reference to `buffer` as the device's kernels need it, and puts its addresses there in the frame. */
static serrate_status place(const device_call *call, int buffer, serrate_tensor **placed, serrate_error *err) {
    const plan_buffer *described = &call->plan->buffers[buffer];
    serrate_tensor *tensor = call->buffers[buffer];
    if (described->lengths_of != PLAN_NONE) {
        row_partition *partition = call->arguments[described->argument].as.tensor->partitions[described->lengths_of];
        partition_mirror *mirror;
        TRY(partition_mirror_on(partition, call->device, &mirror, err));
        tensor = mirror->lengths;
    }
    if (tensor->device)
        *placed = serrate_tensor_retain(tensor);
    else
        TRY(tensor_copy_to(tensor, call->device, placed, err));
    plan_fill_slots(call->frame, described->slot, *placed);
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        void *offsets;
        if (!tensor->partitions[dim])
            continue;
        TRY(tensor_device_offsets(*placed, dim, &offsets, err));
        call->frame[frame_size_slot(described->slot, dim)] = (intptr_t)offsets;
    }
    return SERRATE_OK;
}

serrate_status device_place_and_launch(const device_call *call, const plan_step *step, serrate_error *err) {
    TRY(device_check_process(err));
    int count = call->plan->buffer_count;
    serrate_tensor **placed = memory_allocate((size_t)count * sizeof *placed);
    if (!placed)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to start a kernel");
    serrate_status status = SERRATE_OK;
    for (int buffer = 0; buffer < count && status == SERRATE_OK; buffer++)
        if (call->buffers[buffer])
            status = place(call, buffer, &placed[buffer], err);
    bool is_in_c = !call->plan->stages[step->to].on_device;
    if (status == SERRATE_OK)
        status = (is_in_c ? launch_tasks_on_device : launch_on_device)(call->plan, step, call->device, call->frame,
                                                                       placed, err);
    for (int buffer = 0; buffer < count; buffer++)
        serrate_tensor_release(placed[buffer]);
    memory_free(placed);
    return status;
}
