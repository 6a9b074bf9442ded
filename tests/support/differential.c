/* Holding generated code against the reference interpreter. */
#include "tests/support/differential.h"

#include "frontend/kernel/kernel.h"
#include "ir/graph/interpret.h"
#include "runtime/cpu/launch.h"
#include "runtime/gpu/grid.h"
#include "tests/support/device_calls.h"
#include "tests/support/devices.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static device *tested_device(void) {
    return require_device(getenv("SERRATE_TEST_DEVICE"));
}

void differential_cut_finely(int64_t work) {
    launch_set_task_work(work);
    device_grid_set_chunk_steps(work > 0);
}

bool differential_use_target(int number) {
    if (tested_device())
        return number == 0;
    static const char *const names[] = {"host", "x86_64-linux-gnu:x86-64-v3", "x86_64-linux-gnu:x86-64"};
    target machine;
    serrate_error err;
    assert_ok(target_parse(names[number], &machine, &err), &err);
    bool runs = target_runs_here(&machine);
    setenv("SERRATE_TARGET", runs ? names[number] : "host", true);
    return runs;
}

serrate_kernel *differential_parse(const char *source, schedule_preference preference) {
    serrate_kernel *kernel;
    serrate_error err;
    assert_ok(serrate_kernel_parse(source, strlen(source), NULL, &kernel, &err), &err);
    kernel->preference = preference;
    return kernel;
}

typedef struct tracing {
    serrate_kernel *kernel;
    flat_call call;
    ir_graph graph;
} tracing;

static void trace(void *context) {
    tracing *traced = context;
    kernel_trace(traced->kernel, &traced->call, &traced->graph);
    ir_verify(&traced->graph);
}

/* What the interpreter makes of a call. */
typedef struct reference {
    serrate_status status;
    serrate_error err;
    bool any_failed;
    int result_count, write_count;
    serrate_tensor *outputs[DIFFERENTIAL_MOST_RESULTS + SERRATE_MAX_ARGUMENTS]; /* the results, then the writes */
    const serrate_tensor *written[SERRATE_MAX_ARGUMENTS];                       /* the argument of each write */
} reference;

static void interpret(serrate_kernel *kernel, const serrate_value *arguments, int argument_count, bool only_needed,
                      reference *out) {
    *out = (reference){0};
    tracing traced = {kernel};
    ir_graph *graph = &traced.graph;
    assert_ok(flat_call_begin(&traced.call, arguments, argument_count, SERRATE_FLOAT32, &out->err), &out->err);
    out->status = arena_try(&graph->arena, trace, &traced, &out->err);
    assert_true(graph->results.count <= DIFFERENTIAL_MOST_RESULTS && graph->writes.count <= SERRATE_MAX_ARGUMENTS);
    if (out->status == SERRATE_OK)
        out->status = only_needed
                          ? ir_interpret_needed(graph, traced.call.leaves, out->outputs, &out->any_failed, &out->err)
                          : ir_interpret(graph, traced.call.leaves, out->outputs, &out->err);
    if (out->status == SERRATE_OK) {
        out->result_count = graph->results.count;
        out->write_count = graph->writes.count;
    }
    for (int i = 0; i < out->write_count; i++)
        out->written[i] = traced.call.leaves[graph->writes.items[i].argument].as.tensor;
    ir_graph_clear(graph);
    flat_call_end(&traced.call);
}

static void release_all(serrate_tensor *const *tensors, int count) {
    for (int i = 0; i < count; i++)
        serrate_tensor_release(tensors[i]);
}

serrate_status differential_interpret(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                      serrate_tensor **results, int *result_count, serrate_error *err) {
    reference made;
    interpret(kernel, arguments, argument_count, false, &made);
    *result_count = made.result_count;
    memcpy(results, made.outputs, (size_t)made.result_count * sizeof *results);
    release_all(made.outputs + made.result_count, made.write_count);
    *err = made.err;
    return made.status;
}

static differential_verdict verdict_of(const reference *made) {
    return made->status != SERRATE_OK ? MUST_FAIL : made->any_failed ? MAY_FAIL : MUST_SUCCEED;
}

differential_verdict differential_judge(serrate_kernel *kernel, const serrate_value *arguments, int argument_count) {
    reference made;
    interpret(kernel, arguments, argument_count, true, &made);
    release_all(made.outputs, made.result_count + made.write_count);
    return verdict_of(&made);
}

static bool agree(serrate_dtype dtype, element got, element expected, double tolerance) {
    if (got == expected || !dtype_is_float(dtype))
        return got == expected;
    double a = element_to_double(dtype, got);
    double b = element_to_double(dtype, expected);
    return isnan(b) ? isnan(a) : tolerance > 0 && isfinite(b) && fabs(a - b) <= tolerance * fmax(fabs(b), 1);
}

/* `expected` is packed. `role` and `number` name `got`: "result 0". */
static void compare(const serrate_tensor *got, const serrate_tensor *expected, const char *role, int number,
                    double tolerance, const char *about) {
    if (got->type.dtype != expected->type.dtype || !tensor_same_shape(got, expected))
        fail_msg("%s %d has the wrong dtype or shape in\n%s", role, number, about);
    serrate_dtype dtype = got->type.dtype;
    int rank = got->type.rank;
    int64_t index[SERRATE_MAX_RANK];
    int64_t at = 0;
    for (bool more = tensor_first_index(got, rank, index); more; more = tensor_next_index(got, rank, index), at++) {
        element a = element_load(dtype, got->data, tensor_element_offset(got, index));
        element b = element_load(dtype, expected->data, at);
        if (!agree(dtype, a, b, tolerance))
            fail_msg("element %" PRId64 " of %s %d is %.17g (%" PRIx64 "), not %.17g (%" PRIx64 "), in\n%s", at, role,
                     number, element_to_double(SERRATE_FLOAT64, ir_convert(a, dtype, SERRATE_FLOAT64)), (uint64_t)a,
                     element_to_double(SERRATE_FLOAT64, ir_convert(b, dtype, SERRATE_FLOAT64)), (uint64_t)b, about);
    }
}

/* The value that the kernel gives `tensor`, or NULL if it does not write it. */
static const serrate_tensor *final_value(const reference *expected, const serrate_tensor *tensor) {
    for (int i = 0; i < expected->write_count; i++)
        if (expected->written[i] == tensor)
            return expected->outputs[expected->result_count + i];
    return NULL;
}

static void compare_results(serrate_tensor *const *got, const reference *expected, double tolerance,
                            const char *about) {
    for (int i = 0; i < expected->result_count; i++) {
        /* An argument that is returned as itself keeps its own layout. On a device, it comes back as a packed copy. */
        if (!final_value(expected, got[i]) && !(expected->write_count > 0 && tested_device()) &&
            memcmp(&got[i]->type, &expected->outputs[i]->type, sizeof got[i]->type) != 0)
            fail_msg("result %d has the wrong type in\n%s", i, about);
        compare(got[i], expected->outputs[i], "result", i, tolerance, about);
        for (int dim = 0; dim < got[i]->type.rank; dim++)
            if (got[i]->partitions[dim] && got[i]->partitions[dim]->view.lengths)
                assert_ok(tensor_check_parents(got[i], dim, NULL),
                          &(serrate_error){.message = "the recorded lengths are wrong"});
    }
}

/* An argument's memory as it was before the call, with the gaps between its elements. */
typedef struct snapshot {
    host_span span;
    char *bytes;
} snapshot;

static snapshot take_snapshot(const serrate_value *argument) {
    snapshot taken = {0};
    if (argument->kind == SERRATE_KIND_TENSOR)
        taken.span = host_span_of(argument->as.tensor);
    if (taken.span.size_bytes > 0) {
        taken.bytes = malloc(taken.span.size_bytes);
        assert_non_null(taken.bytes);
        memcpy(taken.bytes, taken.span.start, taken.span.size_bytes);
    }
    return taken;
}

/* Puts back the elements alone, so that a write to a gap still shows. */
static void restore_elements(serrate_tensor *tensor, const snapshot *before) {
    int rank = tensor->type.rank;
    int64_t element_bytes = serrate_dtype_size(tensor->type.dtype);
    int64_t index[SERRATE_MAX_RANK];
    for (bool more = tensor_first_index(tensor, rank, index); more; more = tensor_next_index(tensor, rank, index)) {
        char *place = (char *)tensor->data + (tensor_element_offset(tensor, index) * element_bytes);
        memcpy(place, before->bytes + (place - before->span.start), (size_t)element_bytes);
    }
}

static void compare_writes(const serrate_value *arguments, int argument_count, const snapshot *before,
                           const reference *expected, double tolerance, const char *about) {
    for (int i = 0; i < argument_count; i++) {
        const serrate_tensor *value = before[i].bytes ? final_value(expected, arguments[i].as.tensor) : NULL;
        if (value) {
            compare(arguments[i].as.tensor, value, "argument", i, tolerance, about);
            restore_elements(arguments[i].as.tensor, &before[i]);
        }
    }
}

bool differential_check(serrate_kernel *kernel, const serrate_value *arguments, int argument_count, double tolerance,
                        const char *about) {
    reference expected;
    interpret(kernel, arguments, argument_count, true, &expected);
    if (expected.status == SERRATE_INTERNAL)
        fail_msg("the interpreter says \"%s\" in\n%s", expected.err.message, about);
    snapshot before[SERRATE_MAX_ARGUMENTS];
    assert_true(argument_count <= SERRATE_MAX_ARGUMENTS);
    for (int i = 0; i < argument_count; i++)
        before[i] = take_snapshot(&arguments[i]);

    serrate_tensor *got[DIFFERENTIAL_MOST_RESULTS];
    int count;
    serrate_error err;
    serrate_status status = call_on_device(tested_device(), kernel, arguments, argument_count, got,
                                           DIFFERENTIAL_MOST_RESULTS, &count, &err);
    if (status == SERRATE_INTERNAL || (status != SERRATE_OK && verdict_of(&expected) == MUST_SUCCEED))
        fail_msg("generated code says \"%s\" in\n%s", err.message, about);
    if (status == SERRATE_OK && verdict_of(&expected) == MUST_FAIL)
        fail_msg("generated code misses the error \"%s\" in\n%s", expected.err.message, about);
    if (status == SERRATE_OK) {
        assert_int_equal(count, expected.result_count);
        compare_results(got, &expected, tolerance, about);
        compare_writes(arguments, argument_count, before, &expected, tolerance, about);
        release_all(got, count);
    }
    for (int i = 0; i < argument_count; i++) {
        if (before[i].bytes && memcmp(before[i].span.start, before[i].bytes, before[i].span.size_bytes) != 0)
            fail_msg("argument %d changed %s, in\n%s", i,
                     status == SERRATE_OK ? "where the kernel does not write" : "though the call failed", about);
        free(before[i].bytes);
    }
    release_all(expected.outputs, expected.result_count + expected.write_count);
    return status == SERRATE_OK;
}
