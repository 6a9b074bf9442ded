/* Kernels: finding the variant for a call, and running it. */
#include "frontend/kernel/kernel.h"

#include "runtime/run/run.h"

#include "codegen/jit/counts.h"
#include "codegen/jit/disk_cache.h"
#include "frontend/trace/trace.h"

#include <string.h>

static atomic_int_least64_t hit_count;

serrate_status serrate_kernel_create(serrate_trace_fn trace, void *context, void (*release)(void *context),
                                     serrate_kernel **out, serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    if (!trace)
        return error_set(err, SERRATE_BAD_CALL, "a kernel needs a trace function");
    *out = memory_allocate(sizeof **out);
    if (!*out)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a kernel");
    **out = (serrate_kernel){trace, context, release};
    return SERRATE_OK;
}

void kernel_drop_variants(serrate_kernel *kernel) {
    for (variant *next = atomic_exchange(&kernel->variants, NULL); next;) {
        variant *done = next;
        next = next->next;
        variant_destroy(done);
    }
}

void serrate_kernel_destroy(serrate_kernel *kernel) {
    if (!kernel)
        return;
    kernel_drop_variants(kernel);
    if (kernel->release)
        kernel->release(kernel->context);
    memory_free(kernel);
}

serrate_status serrate_builder_inline(serrate_builder *builder, const serrate_kernel *kernel,
                                      const serrate_value *arguments, int argument_count, serrate_value *result,
                                      serrate_error *err) {
    NEED(builder, err);
    NEED(kernel, err);
    NEED(result, err);
    return trace_call(kernel->trace, kernel->context, builder, arguments, argument_count, result, err);
}

static bool may_serve(const variant *variant, const flat_call *call) {
    if (!variant_has_signature(variant, call))
        return false;
    for (int leaf = 0; leaf < call->leaf_count && variant->write_count > 0; leaf++)
        if (variant->twins[leaf] != aliasing_first_twin(call->leaves, leaf))
            return false;
    /* A captured tensor may have been resized since. */
    for (int i = 0; i < variant->capture_count; i++)
        if (memcmp(&variant->captures[i]->type, &variant->capture_types[i], sizeof(tensor_type)) != 0)
            return false;
    return true;
}

typedef struct outcome {
    serrate_tensor **results;
    int capacity, count;
    bool fits;
} outcome;

/* Guards come first: what the variant would write or return only counts if it is the right one. */
static serrate_status run_variant(const variant *variant, flat_call *call, outcome *outcome, serrate_error *err) {
    const plan *plan = variant->plan;
    TRY(flat_call_set_captures(call, variant->captures, variant->capture_count, err));
    /* A trace for another device may capture other tensors, so a mixture is for a new trace to report. */
    device *device;
    if (tensor_find_device(call->leaves, call->leaf_count + variant->capture_count, &device, NULL) != SERRATE_OK ||
        device != variant->device)
        return SERRATE_OK;
    serrate_error refusal;
    refusal.status = SERRATE_OK;
    if (plan->result_count > outcome->capacity)
        error_write(&refusal, SERRATE_BAD_CALL, "the kernel has %d results, but there is room for %d",
                    plan->result_count, outcome->capacity);
    for (int i = 0; i < variant->write_count && refusal.status == SERRATE_OK; i++)
        aliasing_check_writable(call->leaves, variant->written[i], call->leaf_count,
                                call->leaf_count + variant->capture_count, &refusal);
    bool is_refused = refusal.status != SERRATE_OK;
    outcome->count = plan->result_count;
    plan_call request = {call->leaves, is_refused ? PLAN_PRECONDITIONS_ONLY : PLAN_IN_FULL, .device = device};
    TRY(plan_run(plan, &request, outcome->results, &outcome->fits, err));
    return is_refused && outcome->fits ? error_set(err, refusal.status, "%s", refusal.message) : SERRATE_OK;
}

static serrate_status dispatch(serrate_kernel *kernel, flat_call *call, outcome *outcome, serrate_error *err) {
    for (const variant *known = atomic_load(&kernel->variants); known; known = known->next) {
        if (!may_serve(known, call))
            continue;
        TRY(run_variant(known, call, outcome, err));
        if (outcome->fits) {
            atomic_fetch_add_explicit(&hit_count, 1, memory_order_relaxed);
            return SERRATE_OK;
        }
    }
    variant *made;
    TRY(variant_create(kernel, call, &made, err));
    made->next = atomic_load(&kernel->variants);
    while (!atomic_compare_exchange_weak(&kernel->variants, &made->next, made))
        continue;
    TRY(run_variant(made, call, outcome, err));
    return outcome->fits ? SERRATE_OK : error_set(err, SERRATE_INTERNAL, "a kernel fails its own guards");
}

serrate_status serrate_kernel_call(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                   serrate_tensor **results, int result_capacity, int *result_count,
                                   serrate_error *err) {
    flat_call call;
    outcome outcome = {results, result_capacity};
    serrate_status status = flat_call_begin(&call, arguments, argument_count, err);
    if (status == SERRATE_OK)
        status = dispatch(kernel, &call, &outcome, err);
    flat_call_end(&call);
    if (result_count)
        *result_count = outcome.count;
    return status;
}

void serrate_cache_describe(serrate_cache_info *info) {
    if (!info)
        return;
    serrate_cache_info all = {info->struct_size, counts_compiles(), atomic_load(&hit_count), counts_disk_hits()};
    if (info->struct_size > offsetof(serrate_cache_info, directory))
        disk_cache_describe(&all);
    COPY_SHARED_FIELDS(info, &all, info->struct_size);
}

const char *serrate_version(void) {
    return SERRATE_VERSION;
}
