/* Running a plan's steps. */
#include "runtime/run/run.h"

#include "runtime/core/float_modes.h"
#include "runtime/core/on_demand.h"
#include "runtime/core/stop.h"
#include "runtime/core/util.h"
#include "runtime/cpu/launch.h"
#include "runtime/gpu/lengths.h"
#include "runtime/sort/rows.h"
#include "runtime/tensor/partition_away.h"
#include "runtime/tensor/partition_mirror.h"

#include <string.h>

ON_DEMAND(sort_rows)

typedef struct run {
    const plan *plan;
    int64_t *frame;
    serrate_tensor **buffers;
    row_partition **partitions;
    serrate_error *err;
    serrate_tensor *const *outputs;
    device *device;
    const serrate_value *arguments;
    bool skips_values; /* no step that is left needs them */
    const seed_source *seed_source;
    int64_t *seed; /* in the frame, if the plan draws random numbers */
    deferred_code *deferred;
} run;

static int64_t divide(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    return a / b;
}

int64_t plan_compute(plan_operator operator, int64_t a, int64_t b, int64_t c) {
    uint64_t wrapping = (uint64_t)a;
    switch (operator) {
    case PLAN_ADD: return (int64_t)(wrapping + (uint64_t)b);
    case PLAN_SUB: return (int64_t)(wrapping - (uint64_t)b);
    case PLAN_MUL: return (int64_t)(wrapping * (uint64_t)b);
    case PLAN_DIV: return divide(a, b);
    case PLAN_REM: return b == 0 || b == -1 ? 0 : a % b;
    case PLAN_MIN: return min_i64(a, b);
    case PLAN_MAX: return max_i64(a, b);
    case PLAN_NEG: return (int64_t)-wrapping;
    case PLAN_ABS: return a < 0 ? (int64_t)-wrapping : a;
    case PLAN_AND: return a & b;
    case PLAN_OR: return a | b;
    case PLAN_XOR: return a ^ b;
    case PLAN_EQ: return a == b;
    case PLAN_NE: return a != b;
    case PLAN_LT: return a < b;
    case PLAN_LE: return a <= b;
    case PLAN_SELECT: return a ? b : c;
    }
    return 0;
}

static void bind_tensor(run *run, int buffer, serrate_tensor *tensor) {
    run->buffers[buffer] = tensor;
    plan_fill_slots(run->frame, run->plan->buffers[buffer].slot, tensor);
}

static void bind_argument(run *run, int buffer) {
    const plan_buffer *described = &run->plan->buffers[buffer];
    int64_t *slot = &run->frame[described->slot];
    if (described->argument == PLAN_SEED) {
        run->seed = slot;
        return;
    }
    const serrate_value *argument = &run->arguments[described->argument];
    if (argument->kind == SERRATE_KIND_TENSOR) {
        serrate_tensor *tensor = argument->as.tensor;
        bind_tensor(run, buffer,
                    described->lengths_of == PLAN_NONE ? tensor
                                                       : tensor->partitions[described->lengths_of]->view.lengths);
    } else if (argument->kind == SERRATE_KIND_FLOAT) {
        memcpy(slot, &argument->as.real, sizeof *slot);
    } else {
        *slot = argument->kind == SERRATE_KIND_BOOL ? argument->as.boolean : argument->as.integer;
    }
}

static serrate_status require(const run *run, const plan_step *step) {
    if (run->frame[step->from[0]])
        return SERRATE_OK;
    int64_t details[MESSAGE_MAX_DETAILS] = {0};
    for (int i = 0; i < step->list_count; i++)
        details[i] = run->frame[step->list[i]];
    return message_report(step->message, details, NULL, 0, run->err);
}

static serrate_status require_same_rows(const run *run, const plan_step *step) {
    int dim = (int)step->number;
    const serrate_tensor *first = run->buffers[step->from[0]];
    const row_partition *a = first->partitions[dim];
    const row_partition *b = run->buffers[step->from[1]]->partitions[dim];
    if (partition_first_difference(a, b) < 0)
        return SERRATE_OK;
    /* It may have been the device that failed. */
    TRY(tensor_fetch_offsets(first, run->err));
    TRY(partition_fetch(b, run->err));
    int64_t row = partition_first_difference(a, b);
    if (row < 0)
        return SERRATE_OK;
    int64_t place[SERRATE_MAX_RANK];
    tensor_index_of(first, dim, a->first + row, place);
    int64_t lengths[] = {partition_length(a, a->first + row), partition_length(b, b->first + row)};
    return message_report(step->message, lengths, place, dim, run->err);
}

static serrate_status read_element(const run *run, const serrate_tensor *tensor, int64_t *out) {
    const void *data = tensor->data;
    element downloaded;
    if (tensor->device) {
        TRY(device_copy(tensor->device, DEVICE_DOWNLOAD, &downloaded, data, serrate_tensor_size_bytes(tensor),
                        run->err));
        data = &downloaded;
    }
    *out = element_load(tensor->type.dtype, data, 0);
    return SERRATE_OK;
}

static serrate_status share_rows(const run *run, row_partition *source, row_partition **out) {
    TRY(partition_rebase(source, out, run->err));
    return run->device && !run->skips_values ? partition_mirror_rebased(source, *out, run->device, run->err)
                                             : SERRATE_OK;
}

/* A reference to `buffer`, or to a copy that the host can read. */
static serrate_status fetch(const run *run, int buffer, serrate_tensor **out) {
    if (run->device)
        return tensor_copy_to(run->buffers[buffer], NULL, out, run->err);
    *out = serrate_tensor_retain(run->buffers[buffer]);
    return SERRATE_OK;
}

static serrate_status sum_rows(run *run, const plan_step *step) {
    if (run->device) {
        device_call call = {run->plan, run->device, run->arguments, run->frame, run->buffers};
        TRY(device_sum_lengths(&call, step, &run->partitions[step->to], run->err));
        if (run->partitions[step->to])
            return SERRATE_OK;
    }
    serrate_tensor *lengths;
    serrate_tensor *over_parents = NULL;
    TRY(fetch(run, step->from[0], &lengths));
    serrate_status status = step->from[1] == PLAN_NONE ? SERRATE_OK : fetch(run, step->from[1], &over_parents);
    if (status == SERRATE_OK)
        status =
            partition_from_length_buffer(tensor_memory(lengths), tensor_position_count(lengths, lengths->type.rank),
                                         (uint32_t)step->number, over_parents, &run->partitions[step->to], run->err);
    serrate_tensor_release(over_parents);
    serrate_tensor_release(lengths);
    return status;
}

static bool has_shape(const serrate_tensor *tensor, int rank, const int64_t *sizes, row_partition *const *partitions) {
    if (tensor->type.rank != rank)
        return false;
    for (int dim = 0; dim < rank; dim++)
        if (tensor->sizes[dim] != sizes[dim] ||
            (partitions[dim] && partition_first_difference(tensor->partitions[dim], partitions[dim]) >= 0))
            return false;
    return true;
}

/* Whether code that expects a fresh tensor of this shape can write `tensor` instead. */
static bool can_stand_in(const serrate_tensor *tensor, int rank, const int64_t *sizes,
                         row_partition *const *partitions) {
    return tensor->type.packing == TENSOR_PACKED && !tensor->type.narrow_offsets &&
           has_shape(tensor, rank, sizes, partitions);
}

/* Checks the caller's tensors for the results that `buffer` holds, and offers one as `*stand_in`. */
static serrate_status find_output(const run *run, int buffer, const int64_t *sizes, row_partition *const *partitions,
                                  serrate_tensor **stand_in) {
    const tensor_type *type = &run->plan->buffers[buffer].type;
    for (int i = 0; i < run->plan->result_count; i++) {
        serrate_tensor *given = run->plan->results[i] == buffer ? run->outputs[i] : NULL;
        if (!given)
            continue;
        *stand_in = given;
        if (given->type.dtype == type->dtype && has_shape(given, type->rank, sizes, partitions))
            continue;
        serrate_tensor *wanted;
        TRY(tensor_outline(NULL, type->dtype, type->rank, sizes, partitions, &wanted, run->err));
        error_write(run->err, SERRATE_BAD_ARGUMENT, "result %d is %s", i, serrate_dtype_name(type->dtype));
        tensor_append_shape(run->err, wanted);
        error_append(run->err, ", but its buffer is %s", serrate_dtype_name(given->type.dtype));
        tensor_append_shape(run->err, given);
        error_append(run->err, "%s", type->ragged && given->type.ragged ? ", or has other rows" : "");
        serrate_tensor_release(wanted);
        return SERRATE_BAD_ARGUMENT;
    }
    return SERRATE_OK;
}

static serrate_status allocate(run *run, const plan_step *step) {
    const tensor_type *type = &run->plan->buffers[step->to].type;
    int64_t sizes[SERRATE_MAX_RANK];
    row_partition *partitions[SERRATE_MAX_RANK];
    for (int dim = 0; dim < type->rank; dim++) {
        partitions[dim] = dims_have(type->ragged, dim) ? run->partitions[step->list[dim]] : NULL;
        sizes[dim] = partitions[dim] ? SERRATE_RAGGED : run->frame[step->list[dim]];
        if (!partitions[dim] && sizes[dim] < 0)
            return error_set(run->err, SERRATE_NO_MEMORY, "the size of dimension %d of a result overflows 64 bits",
                             dim);
    }
    serrate_tensor *tensor = step->from[0] == PLAN_NONE ? NULL : run->buffers[step->from[0]];
    if (run->outputs)
        TRY(find_output(run, step->to, sizes, partitions, &tensor));
    if (run->skips_values)
        TRY(tensor_outline(NULL, type->dtype, type->rank, sizes, partitions, &tensor, run->err));
    else if (tensor && tensor->device == run->device && can_stand_in(tensor, type->rank, sizes, partitions))
        serrate_tensor_retain(tensor);
    else
        TRY(tensor_allocate_on(run->device, type->dtype, type->rank, sizes, partitions, &tensor, run->err));
    /* The next stage writes an argument directly, and half a write could not be undone. */
    if (step->from[0] != PLAN_NONE && tensor == run->buffers[step->from[0]])
        stop_forbid();
    bind_tensor(run, step->to, tensor);
    return SERRATE_OK;
}

static serrate_status admit(const run *run, const plan_step *step) {
    const serrate_tensor *target = run->buffers[step->to];
    const serrate_tensor *value = run->buffers[step->from[0]];
    if (target->device != run->device)
        return tensor_refuse_devices(run->device, target->device, run->err);
    /* A stage is about to write a part of it directly. */
    if (step->to == step->from[0])
        stop_forbid();
    if (target == value || tensor_same_shape(target, value) || (step->number && tensor_is_resizable(target)))
        return SERRATE_OK;
    error_write(run->err, SERRATE_BAD_ARGUMENT, "output with shape ");
    tensor_append_shape(run->err, target);
    error_append(run->err, " doesn't match the broadcast shape ");
    tensor_append_shape(run->err, value);
    if (step->number)
        error_append(run->err, ", and cannot be resized because its memory is borrowed");
    return SERRATE_BAD_ARGUMENT;
}

static serrate_status launch(const run *run, const plan_step *step) {
    if (!run->device)
        return launch_stage(run->plan, step, run->frame, run->buffers, run->deferred, run->err);
    device_call call = {run->plan, run->device, run->arguments, run->frame, run->buffers};
    return device_place_and_launch(&call, step, run->err);
}

static serrate_status sort(const run *run, const plan_step *step) {
    const serrate_tensor *extra = step->from[1] == PLAN_NONE ? NULL : run->buffers[step->from[1]];
    return sort_rows(run->buffers[step->from[0]], extra, run->buffers[step->to], plan_sort_kind_of(step->number),
                     run->err);
}

static serrate_status take_step(run *run, const plan_step *step, bool *fits) {
    int64_t *frame = run->frame;
    serrate_tensor **buffers = run->buffers;
    const int *from = step->from;
    switch (step->action) {
    case PLAN_CONST: frame[step->to] = step->number; break;
    case PLAN_COMPUTE:
        frame[step->to] = plan_compute((plan_operator)step->number, frame[from[0]], frame[from[1]], frame[from[2]]);
        break;
    case PLAN_READ: return read_element(run, buffers[from[0]], &frame[step->to]);
    case PLAN_POSITIONS: frame[step->to] = tensor_position_count(buffers[from[0]], (int)step->number); break;
    case PLAN_GUARD: *fits = frame[from[0]] == step->number; break;
    case PLAN_REQUIRE: return require(run, step);
    case PLAN_COMPARE_ROWS:
        frame[step->to] =
            partition_is_same(buffers[from[0]]->partitions[step->number], buffers[from[1]]->partitions[step->number]);
        break;
    case PLAN_SAME_ROWS: return require_same_rows(run, step);
    case PLAN_SHARE_PARTITION:
        return share_rows(run, buffers[from[0]]->partitions[step->number], &run->partitions[step->to]);
    case PLAN_SUM_LENGTHS: return sum_rows(run, step);
    case PLAN_ALLOCATE: return allocate(run, step);
    case PLAN_LAUNCH: return run->skips_values ? SERRATE_OK : launch(run, step);
    case PLAN_SORT: return run->skips_values ? SERRATE_OK : sort(run, step);
    case PLAN_RELEASE:
        serrate_tensor_release(buffers[step->to]);
        buffers[step->to] = NULL;
        break;
    case PLAN_ADMIT: return admit(run, step);
    case PLAN_COMMIT:
        if (!run->skips_values)
            return tensor_commit(buffers[step->to], buffers[from[0]], run->err);
        buffers[step->to] = buffers[from[0]];
        break;
    }
    return SERRATE_OK;
}

/* How many steps it takes to learn all the shapes that depend on values. */
static int count_measuring_steps(const plan *plan) {
    int count = plan->step_count;
    while (count > 0 && plan->steps[count - 1].action != PLAN_READ && plan->steps[count - 1].action != PLAN_SUM_LENGTHS)
        count--;
    return count;
}

static serrate_status outline_results(const run *run, serrate_tensor **results) {
    for (int i = 0; i < run->plan->result_count; i++) {
        const serrate_tensor *model = run->buffers[run->plan->results[i]];
        serrate_status status = tensor_outline(run->device, model->type.dtype, model->type.rank, model->sizes,
                                               model->partitions, &results[i], run->err);
        while (status != SERRATE_OK && i > 0)
            serrate_tensor_release(results[--i]);
        TRY(status);
    }
    return SERRATE_OK;
}

static serrate_status take_seed(const run *run) {
    if (run->device)
        TRY(device_refuse_recording(run->device, "each replay would draw the same random numbers", run->err));
    *run->seed = (int64_t)seed_take(run->seed_source);
    return SERRATE_OK;
}

static serrate_status take_steps(run *run, plan_extent extent, plan_guards *guards, serrate_tensor **results,
                                 bool *fits) {
    const plan *plan = run->plan;
    int step_count = extent == PLAN_PRECONDITIONS_ONLY ? plan->precondition_count : plan->step_count;
    int steps_with_values = extent == PLAN_SHAPES_ONLY ? count_measuring_steps(plan) : step_count;
    *fits = true;
    for (int i = 0; i < step_count && *fits; i++) {
        run->skips_values = i >= steps_with_values;
        /* Only now is this known to be the right plan, and only a call that needs a seed uses one up. */
        if (run->seed && i == plan->precondition_count)
            TRY(take_seed(run));
        const plan_step *step = &plan->steps[i];
        if (step->action == PLAN_GUARD && guards)
            *guards = (plan_guards){guards->count + 1, hash_mix(guards->digest, (uint64_t)run->frame[step->from[0]])};
        TRY(take_step(run, step, fits));
    }
    for (int i = 0; i < plan->result_count && *fits && extent == PLAN_IN_FULL; i++)
        results[i] = serrate_tensor_retain(run->buffers[plan->results[i]]);
    return *fits && extent == PLAN_SHAPES_ONLY ? outline_results(run, results) : SERRATE_OK;
}

serrate_status plan_run(const plan *plan, const plan_call *call, serrate_tensor **results, bool *fits,
                        serrate_error *err) {
    int64_t small[PLAN_STACK_WORDS];
    size_t word_count = plan_word_count(plan);
    int64_t *words = word_count <= COUNT_OF(small) ? small : memory_allocate(word_count * sizeof *words);
    if (!words)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to start a call");
    run run = {plan,
               words,
               (serrate_tensor **)(words + plan->slot_count),
               (row_partition **)(words + plan->slot_count + plan->buffer_count),
               err,
               call->outputs,
               call->device,
               call->arguments,
               .seed_source = &call->seed,
               .deferred = call->deferred};
    memset(run.buffers, 0, (word_count - (size_t)plan->slot_count) * sizeof *words);

    int buffer = 0;
    for (; buffer < plan->buffer_count && plan->buffers[buffer].argument != PLAN_NONE; buffer++)
        bind_argument(&run, buffer);
    float_modes hosts;
    float_modes_enter(&hosts, FLOAT_HOSTS_SUBNORMALS);
    serrate_status status = take_steps(&run, call->extent, call->guards, results, fits);
    float_modes_leave(&hosts);

    for (; buffer < plan->buffer_count; buffer++)
        serrate_tensor_release(run.buffers[buffer]);
    for (int i = 0; i < plan->partition_count; i++)
        partition_release(run.partitions[i]);
    if (words != small)
        memory_free(words);
    return status;
}
