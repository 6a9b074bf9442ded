/* A kernel's variants: their bound, finding one among many, and traces that depend on the host. */
#include "frontend/kernel/kernel.h"
#include "tests/support/testing.h"

#include <pthread.h>

typedef struct host {
    atomic_int traces, checks, releases, warnings, writes;
    int blamed_argument;
    serrate_validity answer;
    serrate_tensor *lent;
} host;

static serrate_tensor *number_tensor(float value) {
    serrate_tensor *made;
    serrate_error err;
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, .data = &value};
    assert_ok(serrate_tensor_create(&layout, &made, &err), &err);
    return made;
}

static int check(void *context, void *call_context, serrate_tensor **lent) {
    host *state = context;
    assert_ptr_equal(call_context, state);
    state->checks++;
    if (state->lent)
        lent[0] = state->lent;
    return (int)state->answer;
}

static void release(void *context) {
    ((host *)context)->releases++;
}

/* Needs the value of each argument, and adds their count to the lent tensor if there is one. */
static serrate_status trace(void *context, serrate_builder *builder, const serrate_value *arguments, int argument_count,
                            serrate_value *result, serrate_error *err) {
    host *state = context;
    state->traces++;
    for (int i = 0; i < argument_count; i++)
        TRY(serrate_builder_specialize(builder, &arguments[i], result, err));
    *result = (serrate_value){SERRATE_KIND_NONE};
    serrate_value operands[] = {{SERRATE_KIND_TENSOR, .as.tensor = state->lent},
                                {SERRATE_KIND_INT, .as.integer = argument_count}};
    if (state->lent)
        TRY(serrate_builder_call(builder, "add_", operands, 2, &operands[0], err));
    serrate_dependency dependency = {sizeof dependency, check, release, state, &state->lent, state->lent != NULL};
    return serrate_builder_depend(builder, &dependency, err);
}

static void warn(void *context, const char *cause, int argument) {
    host *state = context;
    assert_string_equal(cause, "the value");
    state->warnings++;
    state->blamed_argument = argument;
}

static void wrote(void *context, serrate_tensor *tensor) {
    host *state = context;
    assert_ptr_equal(tensor, state->lent);
    state->writes++;
}

static serrate_status call(serrate_kernel *kernel, int64_t first, int64_t second) {
    serrate_value arguments[] = {{SERRATE_KIND_INT, .as.integer = first}, {SERRATE_KIND_INT, .as.integer = second}};
    serrate_kernel_options options = {sizeof options, .context = kernel->context, .wrote = wrote, .warn = warn};
    return serrate_kernel_call_with(kernel, arguments, 2, &options, NULL, 0, NULL, NULL);
}

static serrate_kernel *kernel_for(host *state) {
    serrate_kernel *kernel;
    serrate_error err;
    assert_ok(serrate_kernel_create(trace, state, NULL, &kernel, &err), &err);
    return kernel;
}

static void the_least_used_variants_make_room(void **unused) {
    (void)unused;
    host state = {0};
    serrate_kernel *kernel = kernel_for(&state);
    for (int i = 0; i < 2 * MOST_VARIANTS; i++) {
        assert_int_equal(call(kernel, 0, i), SERRATE_OK);
        assert_int_equal(call(kernel, 0, 0), SERRATE_OK);
    }
    assert_int_equal(state.traces, 2 * MOST_VARIANTS);
    assert_int_equal(state.releases, MOST_VARIANTS);
    assert_int_equal(state.warnings, 1);
    assert_int_equal(state.blamed_argument, 1);
    serrate_kernel_destroy(kernel);
    assert_int_equal(state.releases, state.traces);
}

/* Each variant that is tried asks the host, which counts the steps. */
static void a_variant_is_found_in_a_step_for_each_guard(void **unused) {
    (void)unused;
    enum { SIDE = 20, CALL_COUNT = SIDE * SIDE };
    host state = {0};
    serrate_kernel *kernel = kernel_for(&state);
    for (int round = 0; round < 4; round++) {
        state.checks = 0;
        for (int i = 0; i < CALL_COUNT; i++)
            assert_int_equal(call(kernel, i * 7 % SIDE, i / SIDE), SERRATE_OK);
    }
    assert_int_equal(state.traces, CALL_COUNT);
    assert_true(state.checks <= 3 * CALL_COUNT);
    serrate_kernel_destroy(kernel);
}

static void *call_many(void *kernel) {
    bool has_failed = false;
    for (int i = 0; i < 2 * MOST_VARIANTS; i++)
        has_failed |= call(kernel, 0, i) != SERRATE_OK || call(kernel, 0, i / 2) != SERRATE_OK;
    return has_failed ? kernel : NULL;
}

static void threads_replace_each_others_variants(void **unused) {
    (void)unused;
    host state = {0};
    serrate_kernel *kernel = kernel_for(&state);
    pthread_t other;
    void *failure;
    assert_int_equal(pthread_create(&other, NULL, call_many, kernel), 0);
    assert_null(call_many(kernel));
    pthread_join(other, &failure);
    assert_null(failure);
    serrate_kernel_destroy(kernel);
    assert_int_equal(state.releases, state.traces);
}

static void the_host_lends_tensors_and_decides(void **unused) {
    (void)unused;
    const struct {
        serrate_validity answer;
        serrate_status status;
        int traces, releases;
    } steps[] = {
        {SERRATE_VALID, SERRATE_OK, 1, 0},   {SERRATE_VALID, SERRATE_OK, 1, 0},
        {SERRATE_EXPIRED, SERRATE_OK, 2, 1}, {SERRATE_INVALID, SERRATE_OK, 3, 1},
        {SERRATE_VALID, SERRATE_OK, 3, 1},   {SERRATE_CHECK_FAILED, SERRATE_BAD_CALL, 3, 1},
    };
    host state = {0};
    serrate_kernel *kernel = kernel_for(&state);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        state.answer = steps[i].answer;
        state.lent = number_tensor(10);
        state.writes = 0;
        assert_int_equal(call(kernel, 0, 0), steps[i].status);
        assert_int_equal(state.traces, steps[i].traces);
        assert_int_equal(state.releases, steps[i].releases);
        assert_int_equal(state.writes, steps[i].status == SERRATE_OK);
        assert_true(*(float *)state.lent->data == (state.writes ? 12.0F : 10.0F));
        assert_int_equal(state.lent->references, 1);
        serrate_tensor_release(state.lent);
    }
    serrate_kernel_destroy(kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_used_variants_make_room),
        cmocka_unit_test(a_variant_is_found_in_a_step_for_each_guard),
        cmocka_unit_test(threads_replace_each_others_variants),
        cmocka_unit_test(the_host_lends_tensors_and_decides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
