/* Running an ahead-of-time plan on arguments of any layout. The JIT compiles for the layouts and the twins that it
 * meets; here a tensor that the plan cannot take gets a stand-in, which is copied back if the kernel writes it. */
#include "runtime/aot/library.h"

#include "runtime/tensor/aliasing.h"

static serrate_tensor *output_for(const library_call *call, int result) {
    return call->options.outputs && !call->options.shapes_only ? call->options.outputs[result] : NULL;
}

static bool has_twin(const library_call *call, int index) {
    int first = aliasing_first_twin(call->values, index);
    for (int other = index + 1; other < call->variant->parameter_count && first == index; other++)
        if (aliasing_first_twin(call->values, other) == index)
            return true;
    return first != index;
}

/* A stand-in hides the write from the twin, which is only right if the kernel has finished with that by then. */
static serrate_status check_twins(const library_call *call, int written, serrate_error *err) {
    const library_variant *variant = call->variant;
    int first = aliasing_first_twin(call->values, written);
    for (int other = first; other < variant->parameter_count; other++) {
        const library_parameter *parameter = &variant->parameters[other];
        if (other != written && (parameter->is_written || parameter->is_read_after_write) &&
            aliasing_first_twin(call->values, other) == first)
            return error_set(err, SERRATE_UNSUPPORTED,
                             "arguments %d and %d are one tensor, and the kernel writes the first and goes on using "
                             "the second; code that is compiled ahead of time needs a clone() for one of them",
                             written, other);
    }
    return SERRATE_OK;
}

static serrate_status check_outputs(library_call *call, const plan *plan, serrate_error *err) {
    int argument_count = call->variant->parameter_count;
    for (int i = 0, count = argument_count; i < plan->result_count; i++) {
        serrate_tensor *output = output_for(call, i);
        if (!output)
            continue;
        if (plan->buffers[plan->results[i]].argument != PLAN_NONE)
            return error_set(err, SERRATE_BAD_CALL,
                             "result %d is an argument that the kernel writes: it takes no buffer", i);
        if (output->device != call->device)
            return tensor_refuse_devices(call->device, output->device, err);
        if (output->read_only)
            return error_set(err, SERRATE_BAD_ARGUMENT, "the buffer for result %d is read-only", i);
        call->values[count++] = serrate_tensor_value(output);
        TRY(aliasing_check_writable(call->values, count - 1, argument_count, count, err));
    }
    return SERRATE_OK;
}

static serrate_status check_call(library_call *call, const plan *plan, serrate_error *err) {
    int count = call->variant->parameter_count;
    if (plan->result_count > call->result_capacity)
        return error_set(err, SERRATE_BAD_CALL, "the kernel has %d results, but there is room for %d",
                         plan->result_count, call->result_capacity);
    for (int i = 0; i < count; i++) {
        if (call->variant->parameters[i].is_written) {
            TRY(aliasing_check_writable(call->values, i, count, count, err));
            TRY(check_twins(call, i, err));
        }
    }
    return check_outputs(call, plan, err);
}

static bool is_written_twin(const library_call *call, int index) {
    return call->variant->parameters[index].is_written && has_twin(call, index);
}

bool library_needs_stand_in(const library_call *call, int index) {
    const serrate_value *value = &call->values[index];
    return value->kind == SERRATE_KIND_TENSOR &&
           (value->as.tensor->type.packing != TENSOR_PACKED || value->as.tensor->type.narrow_offsets ||
            is_written_twin(call, index));
}

static serrate_status make_stand_in(const library_call *call, int index, serrate_tensor **out, serrate_error *err) {
    const serrate_tensor *given = call->values[index].as.tensor;
    bool is_twin = is_written_twin(call, index);
    if (given->type.packing == TENSOR_PACKED && !is_twin)
        return tensor_widen_offsets(given, out, err);
    TRY(tensor_copy_to(given, given->device, out, err));
    if (is_twin || !tensor_is_resizable(given))
        tensor_fix_shape(*out);
    return SERRATE_OK;
}

static void replace_result(library_call *call, int result, serrate_tensor *tensor) {
    serrate_tensor_retain(tensor);
    serrate_tensor_release(call->results[result]);
    call->results[result] = tensor;
}

static serrate_status write_back(library_call *call, serrate_tensor *given, serrate_tensor *stand_in,
                                 serrate_error *err) {
    if (stand_in->storage != given->storage)
        TRY(tensor_commit(given, stand_in, err));
    for (int i = 0; i < call->result_count; i++)
        if (call->results[i] == stand_in)
            replace_result(call, i, given);
    return SERRATE_OK;
}

static serrate_status run_on(library_call *call, const plan *plan, const serrate_value *arguments, bool *fits,
                             serrate_error *err) {
    plan_call request = {arguments, PLAN_IN_FULL, call->options.outputs, call->device};
    if (call->options.shapes_only)
        request = (plan_call){arguments, PLAN_SHAPES_ONLY, NULL, call->device};
    request.seed.given = call->options.seed;
    TRY(plan_run(plan, &request, call->results, fits, err));
    call->result_count = *fits ? plan->result_count : 0;
    for (int i = 0; i < call->result_count; i++) {
        serrate_tensor *output = output_for(call, i);
        if (output && output != call->results[i]) {
            TRY(tensor_copy_values(output, call->results[i], err));
            replace_result(call, i, output);
        }
    }
    return SERRATE_OK;
}

static serrate_status run_on_stand_ins(library_call *call, const plan *plan, bool *fits, serrate_error *err) {
    int count = call->variant->parameter_count;
    serrate_value arguments[LIBRARY_MAX_VALUES];
    serrate_tensor *stand_ins[LIBRARY_MAX_VALUES] = {0};
    serrate_status status = SERRATE_OK;
    for (int i = 0; i < count && status == SERRATE_OK; i++) {
        if (library_needs_stand_in(call, i))
            status = make_stand_in(call, i, &stand_ins[i], err);
        arguments[i] = stand_ins[i] ? serrate_tensor_value(stand_ins[i]) : call->values[i];
    }
    if (status == SERRATE_OK)
        status = run_on(call, plan, arguments, fits, err);
    bool has_written = status == SERRATE_OK && *fits && !call->options.shapes_only;
    for (int i = 0; i < count; i++) {
        if (has_written && status == SERRATE_OK && stand_ins[i] && call->variant->parameters[i].is_written)
            status = write_back(call, call->values[i].as.tensor, stand_ins[i], err);
        serrate_tensor_release(stand_ins[i]);
    }
    return status;
}

serrate_status library_run(library_call *call, const plan *plan, bool *fits, serrate_error *err) {
    serrate_error refusal;
    serrate_status status = check_call(call, plan, &refusal);
    bool is_direct = status == SERRATE_OK;
#if RUNTIME_IS_FREESTANDING
    if (status == SERRATE_OK && library_is_queried()) {
        TRY(plan_run(plan, &(plan_call){call->values, PLAN_PRECONDITIONS_ONLY}, NULL, fits, err));
        if (*fits)
            library_answer_query(call, plan);
        return SERRATE_OK;
    }
#endif
    for (int i = 0; i < call->variant->parameter_count && is_direct; i++)
        is_direct = !library_needs_stand_in(call, i);
    if (is_direct)
        return run_on(call, plan, call->values, fits, err);

    /* Guards come first: a refusal only counts, and a copy only pays, if this is the right plan. */
    TRY(plan_run(plan, &(plan_call){call->values, PLAN_PRECONDITIONS_ONLY, NULL, call->device}, NULL, fits, err));
    if (!*fits)
        return SERRATE_OK;
    return status == SERRATE_OK ? run_on_stand_ins(call, plan, fits, err)
                                : error_set(err, status, "%s", refusal.message);
}
