/* A call needs at most the sum of all its blocks, whether or not they are alive together, and room for the largest
 * stage's scratch after them. */
#include "runtime/freestanding/query.h"

#include "runtime/freestanding/blocks.h"

#include <inttypes.h>
#include <serrate/freestanding.h>

struct library_query {
    const library_call *call;
    const plan *plan;
    int64_t block_bytes, scratch_bytes;
};

/* A query goes through the library's own function, to the plan that the call would run. */
static library_query *under_way;

static void add_block(library_query *query, int64_t size_bytes) {
    query->block_bytes = saturating_add(query->block_bytes, blocks_cost_bytes(size_bytes));
}

static void add_tensor(library_query *query, const tensor_type *type, int64_t count) {
    add_block(query, sizeof(serrate_tensor));
    add_block(query, TENSOR_STORAGE_BYTES);
    add_block(query, dims_count(type->ragged) * (int64_t)sizeof(serrate_rows));
    add_block(query, saturating_mul(count, serrate_dtype_size(type->dtype)));
}

static void add_offsets(library_query *query, int64_t row_count) {
    add_block(query, sizeof(row_partition));
    add_block(query, saturating_mul(saturating_add(row_count, 1), sizeof(int64_t)));
}

/* Whether the caller's memory serves, as it does unless the call is refused. */
static bool is_callers(const library_query *query, const plan_step *allocation) {
    const library_call *call = query->call;
    const plan *plan = query->plan;
    const serrate_tensor *given = NULL;
    for (int i = 0; i < plan->result_count && call->options.outputs; i++)
        given = plan->results[i] == allocation->to && call->options.outputs[i] ? call->options.outputs[i] : given;
    if (given)
        return given->type.packing == TENSOR_PACKED && !given->type.narrow_offsets;
    int written = allocation->from[0];
    return written != PLAN_NONE && !tensor_is_resizable(call->values[plan->buffers[written].argument].as.tensor);
}

void query_add_buffer(library_query *query, int buffer, int64_t count) {
    const plan *plan = query->plan;
    for (const plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        bool is_allocated = step->action == PLAN_ALLOCATE && step->to == buffer;
        if (is_allocated && (query->call->options.shapes_only || !is_callers(query, step)))
            add_tensor(query, &plan->buffers[buffer].type, count);
        if (step->action == PLAN_SUM_LENGTHS && step->from[0] == buffer)
            add_offsets(query, count);
    }
}

void query_add_scratch(library_query *query, int stage, int64_t size_bytes) {
    query->scratch_bytes = max_i64(query->scratch_bytes, launch_room_bytes(&query->plan->stages[stage], size_bytes));
}

static void add_argument(library_query *query, int index) {
    const serrate_tensor *tensor = query->call->values[index].as.tensor;
    const plan *plan = query->plan;
    bool has_stand_in = library_needs_stand_in(query->call, index);
    bool is_copied = tensor->type.packing != TENSOR_PACKED || query->call->variant->parameters[index].is_written;
    if (has_stand_in)
        add_tensor(query, &tensor->type, is_copied ? tensor_position_count(tensor, tensor->type.rank) : 0);
    uint32_t rebased = has_stand_in ? tensor->type.ragged : 0;
    for (const plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->action == PLAN_SHARE_PARTITION && plan->buffers[step->from[0]].argument == index)
            rebased |= dim_bit((int)step->number);
    for (int dim = 0; dim < tensor->type.rank; dim++)
        if (dims_have(rebased, dim))
            add_offsets(query, tensor_position_count(tensor, dim));
}

bool library_is_queried(void) {
    return under_way != NULL;
}

void library_answer_query(const library_call *call, const plan *plan) {
    const library_variant *variant = call->variant;
    library_query *query = under_way;
    *query = (library_query){call, plan};
    library_sizes_fn *sizes = variant->sizes[plan == variant->plans[0][LIBRARY_EXPANDING]];
    if (sizes)
        sizes(call->values, query);
    for (int i = 0; i < variant->parameter_count; i++)
        if (call->values[i].kind == SERRATE_KIND_TENSOR)
            add_argument(query, i);
    for (int i = 0; i < plan->result_count && call->options.shapes_only; i++)
        add_tensor(query, &plan->buffers[plan->results[i]].type, 0);
    if (plan_word_count(plan) > PLAN_STACK_WORDS)
        add_block(query, (int64_t)(plan_word_count(plan) * sizeof(int64_t)));
}

static int64_t needed_bytes(const library_query *query) {
    return saturating_add(blocks_used_bytes(), saturating_add(query->block_bytes, query->scratch_bytes));
}

serrate_status serrate_workspace_query(serrate_library_fn *function, const serrate_value *arguments, int argument_count,
                                       const serrate_call_options *options, size_t *size_bytes, serrate_error *err) {
    NEED(size_bytes, err);
    *size_bytes = 0;
    NEED(function, err);
    serrate_tensor *results[LIBRARY_MAX_VALUES];
    library_query query = {0};
    under_way = &query;
    serrate_status status = function(arguments, argument_count, results, LIBRARY_MAX_VALUES, options, err);
    under_way = NULL;
    TRY(status);
    if (saturating_size(needed_bytes(&query)) == PTRDIFF_MAX)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "the workspace has no bound within the address space; if a size comes from values, clamp it");
    *size_bytes = (size_t)needed_bytes(&query);
    return SERRATE_OK;
}

/* An argument would otherwise keep the copy of its offsets that a call makes, and so a part of that call's workspace.
 */
static void forget_offsets(const serrate_value *argument) {
    const serrate_tensor *tensor = argument->kind == SERRATE_KIND_TENSOR ? argument->as.tensor : NULL;
    for (int dim = 0; tensor && dim < tensor->type.rank; dim++) {
        if (!tensor->partitions[dim])
            continue;
        partition_release(tensor->partitions[dim]->rebased);
        tensor->partitions[dim]->rebased = NULL;
    }
}

serrate_status query_or_call(const library_kernel *kernel, const serrate_value *arguments, int argument_count,
                             serrate_tensor **results, int result_capacity, const serrate_call_options *options,
                             serrate_error *err) {
    serrate_status status =
        serrate_library_call(kernel, arguments, argument_count, results, result_capacity, options, err);
    for (int i = 0; arguments && i < argument_count; i++)
        forget_offsets(&arguments[i]);
    if (status != SERRATE_NO_MEMORY || under_way)
        return status;
    library_query query = {0};
    under_way = &query;
    bool is_answered =
        serrate_library_call(kernel, arguments, argument_count, results, result_capacity, options, NULL) == SERRATE_OK;
    under_way = NULL;
    int64_t size_bytes = needed_bytes(&query);
    if (is_answered && size_bytes < INT64_MAX && size_bytes > blocks_workspace_bytes())
        error_write(err, status, "the workspace has %" PRId64 " bytes, but this call of %s needs %" PRId64,
                    blocks_workspace_bytes(), kernel->name, size_bytes);
    return status;
}
