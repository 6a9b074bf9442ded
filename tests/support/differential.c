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

serrate_status differential_interpret(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                      serrate_tensor **results, int *result_count, serrate_error *err) {
    tracing traced = {kernel};
    assert_ok(flat_call_begin(&traced.call, arguments, argument_count, err), err);
    serrate_status status = arena_try(&traced.graph.arena, trace, &traced, err);
    assert_true(traced.graph.results.count <= DIFFERENTIAL_MOST_RESULTS && traced.graph.writes.count == 0);
    if (status == SERRATE_OK)
        status = ir_interpret(&traced.graph, traced.call.leaves, results, err);
    *result_count = status == SERRATE_OK ? traced.graph.results.count : 0;
    ir_graph_clear(&traced.graph);
    flat_call_end(&traced.call);
    return status;
}

static bool agree(serrate_dtype dtype, element got, element expected, double tolerance) {
    if (got == expected || !dtype_is_float(dtype))
        return got == expected;
    double a = element_to_double(dtype, got);
    double b = element_to_double(dtype, expected);
    return isnan(b) ? isnan(a) : tolerance > 0 && isfinite(b) && fabs(a - b) <= tolerance * fmax(fabs(b), 1);
}

static void compare(const serrate_tensor *got, const serrate_tensor *expected, int number, double tolerance,
                    const char *about) {
    if (memcmp(&got->type, &expected->type, sizeof got->type) != 0 || !tensor_same_shape(got, expected))
        fail_msg("result %d has the wrong type or shape in\n%s", number, about);
    serrate_dtype dtype = got->type.dtype;
    for (int64_t at = 0; at < tensor_position_count(got, got->type.rank); at++) {
        element a = element_load(dtype, got->data, at);
        element b = element_load(dtype, expected->data, at);
        if (!agree(dtype, a, b, tolerance))
            fail_msg("element %" PRId64 " of result %d is %.17g (%" PRIx64 "), not %.17g (%" PRIx64 "), in\n%s", at,
                     number, element_to_double(SERRATE_FLOAT64, ir_convert(a, dtype, SERRATE_FLOAT64)), (uint64_t)a,
                     element_to_double(SERRATE_FLOAT64, ir_convert(b, dtype, SERRATE_FLOAT64)), (uint64_t)b, about);
    }
    for (int dim = 0; dim < got->type.rank; dim++)
        if (got->partitions[dim] && got->partitions[dim]->view.lengths)
            assert_ok(tensor_check_parents(got, dim, NULL),
                      &(serrate_error){.message = "the recorded lengths are wrong"});
}

bool differential_check(serrate_kernel *kernel, const serrate_value *arguments, int argument_count, double tolerance,
                        const char *about) {
    serrate_tensor *expected[DIFFERENTIAL_MOST_RESULTS];
    serrate_tensor *got[DIFFERENTIAL_MOST_RESULTS];
    int expected_count;
    int count;
    serrate_error err;
    serrate_status reference =
        differential_interpret(kernel, arguments, argument_count, expected, &expected_count, &err);
    if (reference == SERRATE_INTERNAL)
        fail_msg("the interpreter says \"%s\" in\n%s", err.message, about);
    serrate_status status = call_on_device(tested_device(), kernel, arguments, argument_count, got,
                                           DIFFERENTIAL_MOST_RESULTS, &count, &err);
    if (status == SERRATE_INTERNAL || (status != SERRATE_OK && reference == SERRATE_OK))
        fail_msg("generated code says \"%s\" in\n%s", err.message, about);
    for (int i = 0; i < expected_count; i++) {
        compare(got[i], expected[i], i, tolerance, about);
        serrate_tensor_release(expected[i]);
    }
    for (int i = 0; i < count && status == SERRATE_OK; i++)
        serrate_tensor_release(got[i]);
    return reference == SERRATE_OK;
}
