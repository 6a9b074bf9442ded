/* What a benchmark times as "op by op" has a stage for each function, and gives the fused kernel's answer. */
#include "frontend/kernel/kernel.h"
#include "tests/support/samples.h"

#include <string.h>

typedef struct program {
    const char *expression; /* of a ragged x */
    int stage_count;
} program;

static program programs[] = {
    {"x * 2 + 1", 2},
    {"(x * 2) + (x * 3)", 3},
    {"softmax(x * x, 1).amax(1)", 3},
    {"x - x.amax(1, keepdim=True)", 2},
    {"(x + 1).mul_(x).neg_()", 3},
    {"(x.amax(1) * 2)[1:] + 1", 3},
    {"x.amax(1)[(x > 0).long()] + x", 5},
    {"max(x * 2, 1).values + 1", 3},
    {"vmap(exp)(x) * x", 2},
};

static serrate_tensor *run(const program *program, serrate_tensor *x, bool is_op_by_op) {
    serrate_kernel *kernel;
    serrate_error err;
    serrate_parse_options options = {sizeof options, .is_expression = true};
    assert_ok(serrate_kernel_parse(program->expression, strlen(program->expression), &options, &kernel, &err), &err);
    kernel->is_op_by_op = is_op_by_op;
    serrate_tensor *result;
    serrate_value argument = {SERRATE_KIND_TENSOR, .as.tensor = x};
    assert_ok(serrate_kernel_call(kernel, &argument, 1, &result, 1, NULL, &err), &err);
    if (is_op_by_op)
        assert_int_equal(atomic_load(&kernel->variants)->slots[0].variant->plan->stage_count, program->stage_count);
    serrate_kernel_destroy(kernel);
    return result;
}

static void matches_fused(void **state) {
    serrate_rows rows = {(int64_t[]){0, 3, 3, 40, 41}, 5, SERRATE_INT64};
    serrate_layout layout = {
        .dtype = SERRATE_FLOAT32, .rank = 2, .sizes = (int64_t[]){4, SERRATE_RAGGED}, .rows = &rows, .item_count = 41};
    serrate_tensor *x = sample_tensor(layout, 0, 2, 0);
    serrate_tensor *made[] = {run(*state, x, false), run(*state, x, true), x};
    assert_same_bits(made[0], made[1]);
    for (size_t i = 0; i < COUNT_OF(made); i++)
        serrate_tensor_release(made[i]);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(programs)];
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        tests[i] = (struct CMUnitTest){programs[i].expression, matches_fused, .initial_state = &programs[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
