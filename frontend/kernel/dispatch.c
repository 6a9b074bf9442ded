/* Calling a kernel: finding the variant that fits, or making one, and running it.
 *
 * The variant that served the last call is tried first. One that does not fit has still learnt something of the call:
 * the values of its guards, up to the one that failed. Those and the signature are the key of a hint, which names the
 * next variant to try. So a call is found in as many steps as it has guards, however many variants there are. Only
 * when the hints run out are all the variants tried, which is little beside the trace that usually follows. */
#include "frontend/kernel/kernel.h"

#include "runtime/core/stop.h"
#include "runtime/core/threads.h"
#include "runtime/run/run.h"

#include <string.h>

enum { MOST_HINTS_FOLLOWED = 16 };

static atomic_int_least64_t hit_count;

typedef struct dispatch {
    serrate_kernel *kernel;
    variant_table *table;
    const serrate_kernel_options *options;
    flat_call call;
    serrate_tensor **results;
    int result_capacity, result_count;
    serrate_error *err;

    bool fits;         /* the last variant that was tried */
    plan_guards seen;  /* by it */
    int nearest_depth; /* how far the variant got that came nearest to fitting, and what stopped it */
    compile_cause cause;
} dispatch;

int64_t dispatch_hit_count(void) {
    return atomic_load(&hit_count);
}

static void note_miss(dispatch *state, int depth, compile_cause cause) {
    if (depth > state->nearest_depth) {
        state->nearest_depth = depth;
        state->cause = cause;
    }
}

static bool has_same_twins(const variant *variant, const flat_call *call) {
    for (int leaf = 0; leaf < call->leaf_count && variant->write_count > 0; leaf++)
        if (variant->twins[leaf] != aliasing_first_twin(call->leaves, leaf))
            return false;
    return true;
}

/* A captured tensor may have been resized, or replaced by its lender. A trace for another device may capture other
 * tensors, so a mixture of devices is for a new trace to report. */
static bool has_same_captures(const variant *variant, const flat_call *call) {
    for (int i = 0; i < variant->capture_count; i++) {
        const serrate_tensor *capture = call->leaves[call->leaf_count + i].as.tensor;
        if (!capture || memcmp(&capture->type, &variant->capture_types[i], sizeof(tensor_type)) != 0)
            return false;
    }
    device *device;
    return tensor_find_device(call->leaves, call->leaf_count + variant->capture_count, &device, NULL) == SERRATE_OK &&
           device == variant->device;
}

/* Guards come first: what the variant would write or return only counts if it is the right one. */
static serrate_status run_variant(dispatch *state, const variant *variant) {
    const plan *plan = variant->plan;
    const flat_call *call = &state->call;
    serrate_error refusal;
    refusal.status = SERRATE_OK;
    if (plan->result_count > state->result_capacity)
        error_write(&refusal, SERRATE_BAD_CALL, "the kernel has %d results, but there is room for %d",
                    plan->result_count, state->result_capacity);
    for (int i = 0; i < variant->write_count && refusal.status == SERRATE_OK; i++)
        aliasing_check_writable(call->leaves, variant->written[i], call->leaf_count,
                                call->leaf_count + variant->capture_count, &refusal);
    bool is_refused = refusal.status != SERRATE_OK;
    state->result_count = plan->result_count;
    plan_call request = {call->leaves,
                         is_refused ? PLAN_PRECONDITIONS_ONLY : PLAN_IN_FULL,
                         .device = variant->device,
                         .guards = &state->seen,
                         .seed = {state->options->seed, state->options->draw_seed, state->options->context},
                         .deferred = jit_deferred(variant->code)};
    threads_source outer = threads_borrow((threads_source){state->options->parallel_for, state->options->context});
    serrate_status status = plan_run(plan, &request, state->results, &state->fits, state->err);
    threads_borrow(outer);
    TRY(status);
    if (!state->fits) {
        note_miss(state, 1 + state->seen.count, variant->guard_causes[state->seen.count - 1]);
        return SERRATE_OK;
    }
    if (is_refused)
        return error_set(state->err, refusal.status, "%s", refusal.message);
    for (int i = 0; variant->result_orders && i < plan->result_count; i++)
        if (variant->result_orders[i])
            tensor_unpermute(state->results[i], variant->result_orders[i]);
    for (int i = 0; i < variant->write_count && state->options->wrote; i++)
        state->options->wrote(state->options->context, call->leaves[variant->written[i]].as.tensor);
    return SERRATE_OK;
}

/* Asks whether the variant still holds, and for the tensors that are lent to it. */
static serrate_status ask_host(dispatch *state, const variant *variant, serrate_validity *validity) {
    serrate_tensor *lent[IR_MAX_CAPTURES];
    for (int i = 0; i < variant->lent_count; i++)
        lent[i] = NULL;
    const ir_host *host = &variant->host;
    *validity = (serrate_validity)host->check(host->context, state->options->context, lent);
    for (int i = 0; i < variant->lent_count; i++)
        state->call.leaves[state->call.leaf_count + variant->lent[i]].as.tensor = lent[i];
    if (*validity == SERRATE_CHECK_FAILED)
        return error_set(state->err, SERRATE_BAD_CALL, "the check of what a kernel depends on has failed");
    return SERRATE_OK;
}

static serrate_status try_variant(dispatch *state, const variant *variant, int slot) {
    if (!variant_has_signature(variant, &state->call) || !has_same_twins(variant, &state->call))
        return SERRATE_OK;
    TRY(flat_call_set_captures(&state->call, variant->captures, variant->capture_count, state->err));
    serrate_validity validity = SERRATE_VALID;
    if (variant->host.check)
        TRY(ask_host(state, variant, &validity));
    if (validity == SERRATE_EXPIRED)
        variant_table_expire(state->table, slot);
    if (validity == SERRATE_VALID && has_same_captures(variant, &state->call))
        return run_variant(state, variant);
    note_miss(state, 1, (compile_cause){CAUSE_CAPTURE});
    return SERRATE_OK;
}

static serrate_status try_slot(dispatch *state, int slot) {
    state->seen = (plan_guards){0};
    const variant *variant = variant_table_hold(state->table, slot);
    if (!variant)
        return SERRATE_OK;
    serrate_status status = try_variant(state, variant, slot);
    if (state->fits) {
        variant_table_touch(state->table, slot);
        atomic_fetch_add_explicit(&hit_count, status == SERRATE_OK, memory_order_relaxed);
    }
    variant_table_let_go(state->table, slot);
    return status;
}

/* Unless a variant fits, `*key` is left as that of the hint that would have led to one. */
static serrate_status follow_hints(dispatch *state, uint64_t *key) {
    int slot = atomic_load_explicit(&state->table->recent, memory_order_relaxed);
    TRY(try_slot(state, slot));
    if (state->fits)
        return SERRATE_OK;
    uint64_t signature = flat_call_digest(&state->call);
    uint64_t digest = state->seen.digest;
    *key = hash_mix(signature, digest);
    for (int i = 0; i < MOST_HINTS_FOLLOWED; i++) {
        int hinted = variant_table_hint(state->table, *key);
        if (hinted == NO_SLOT)
            break;
        if (hinted != slot)
            TRY(try_slot(state, hinted));
        if (state->fits)
            break;
        /* Variants that differ in more than guards form a chain of hints. */
        *key = state->seen.digest == digest ? hash_mix(*key, 1) : hash_mix(signature, state->seen.digest);
        digest = state->seen.digest;
        slot = hinted;
    }
    return SERRATE_OK;
}

/* Its first run has the tensors that it was traced with. It is listed even if that run fails. */
static serrate_status make_and_run(dispatch *state, int *slot) {
    variant *made;
    TRY(variant_create(state->kernel, &state->call, &made, state->err));
    kernel_count_compile(state->kernel, &state->call, state->cause, state->options);
    serrate_status status = flat_call_set_captures(&state->call, made->captures, made->capture_count, state->err);
    if (status == SERRATE_OK)
        status = stop_check(state->err);
    if (status == SERRATE_OK)
        status = run_variant(state, made);
    variant_return_loans(made);
    *slot = variant_table_add(state->table, made);
    TRY(status);
    return state->fits ? SERRATE_OK : error_set(state->err, SERRATE_INTERNAL, "a kernel fails its own guards");
}

static serrate_status find_and_run(dispatch *state) {
    TRY(kernel_table(state->kernel, &state->table, state->err));
    uint64_t key = 0;
    TRY(follow_hints(state, &key));
    if (state->fits)
        return SERRATE_OK;
    int slot = atomic_load(&state->table->slot_count);
    while (slot > 0 && !state->fits)
        TRY(try_slot(state, --slot));
    if (!state->fits)
        TRY(make_and_run(state, &slot));
    if (slot != NO_SLOT)
        variant_table_set_hint(state->table, key, slot);
    return SERRATE_OK;
}

serrate_status serrate_kernel_call_with(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                        const serrate_kernel_options *options, serrate_tensor **results,
                                        int result_capacity, int *result_count, serrate_error *err) {
    if (result_count)
        *result_count = 0;
    NEED(kernel, err);
    if (result_capacity > 0)
        NEED(results, err);
    serrate_kernel_options known = {0};
    if (options)
        COPY_SHARED_FIELDS(&known, options, options->struct_size);
    dispatch state; /* the flat call is large, so it is not zeroed */
    state.kernel = kernel;
    state.options = &known;
    state.results = results;
    state.result_capacity = result_capacity;
    state.result_count = state.nearest_depth = 0;
    state.err = err;
    state.fits = false;
    state.cause = (compile_cause){CAUSE_SIGNATURE};
    serrate_status status = flat_call_begin(&state.call, arguments, argument_count, known.default_dtype, err);
    if (status == SERRATE_OK && known.keeps_order)
        status = flat_call_keep_order(&state.call, err);
    stop_request stop = {known.should_stop, known.context};
    stop_scope outer = stop_enter((stop_scope){&stop, true});
    if (status == SERRATE_OK)
        status = find_and_run(&state);
    stop_enter(outer);
    flat_call_end(&state.call);
    if (result_count)
        *result_count = state.result_count;
    return status;
}

serrate_status serrate_kernel_call(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                   serrate_tensor **results, int result_capacity, int *result_count,
                                   serrate_error *err) {
    return serrate_kernel_call_with(kernel, arguments, argument_count, NULL, results, result_capacity, result_count,
                                    err);
}
