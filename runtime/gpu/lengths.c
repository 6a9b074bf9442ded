/* Finding what some lengths depend on. */
#include "runtime/gpu/lengths.h"

#include "runtime/tensor/partition_away.h"
#include "runtime/tensor/partition_mirror.h"

static const plan_stage *find_writer(const plan *plan, const plan_step *step) {
    for (int i = (int)(step - plan->steps) - 1; i >= 0; i--) {
        const plan_stage *stage = plan->steps[i].action == PLAN_LAUNCH ? &plan->stages[plan->steps[i].to] : NULL;
        for (int output = 0; stage && output < stage->output_count; output++)
            if (stage->outputs[output] == step->from[0])
                return stage;
    }
    return NULL;
}

/* The rows whose offsets are in `slot`, or NULL. */
static row_partition *rows_in_slot(const device_call *call, int slot) {
    for (int buffer = 0; buffer < call->plan->buffer_count; buffer++) {
        const serrate_tensor *tensor = call->buffers[buffer];
        for (int dim = 0; tensor && dim < tensor->type.rank; dim++)
            if (frame_size_slot(call->plan->buffers[buffer].slot, dim) == slot)
                return tensor->partitions[dim];
    }
    return NULL;
}

/* Lists all that the stage which wrote the lengths has read. Gives the first of the rows among that; or NULL if there
 * are none, or if it has read any values. */
static row_partition *find_cause(const device_call *call, const plan_step *step, rows_cause *cause) {
    const plan *plan = call->plan;
    const plan_stage *stage = find_writer(plan, step);
    int64_t code = device_image_serial(plan->image, call->device);
    if (!stage || !code || !stage->on_device || stage->on_device->slot_count > ROWS_CAUSE_WORDS - 3)
        return NULL;
    *cause = (rows_cause){
        {code, step - plan->steps, stage->row_count_slot == PLAN_NONE ? 1 : call->frame[stage->row_count_slot]}};
    row_partition *first = NULL;
    for (int i = 0; i < stage->on_device->slot_count; i++) {
        device_slot read = stage->on_device->slots[i];
        if (read.slot == plan->buffers[step->from[0]].slot)
            continue;
        row_partition *rows = read.is_address ? rows_in_slot(call, read.slot) : NULL;
        if (read.is_address && !rows)
            return NULL;
        cause->words[3 + i] = rows ? partition_family(rows) : call->frame[read.slot];
        first = first ? first : rows;
    }
    return first;
}

serrate_status device_sum_lengths(const device_call *call, const plan_step *step, row_partition **out,
                                  serrate_error *err) {
    *out = NULL;
    if (step->from[1] != PLAN_NONE)
        return SERRATE_OK;
    rows_cause cause;
    const row_partition *origin = find_cause(call, step, &cause);
    partition_mirror *keeper = origin ? partition_mirror_find(origin, call->device) : NULL;
    if (keeper && (*out = partition_mirror_recall(keeper, &cause)))
        return SERRATE_OK;
    const serrate_tensor *lengths = call->buffers[step->from[0]];
    TRY(partition_sum_on(call->device, lengths->data, tensor_position_count(lengths, lengths->type.rank), out, err));
    return keeper && *out ? partition_mirror_remember(keeper, &cause, *out, err) : SERRATE_OK;
}
