/* Narrow last dimensions, whose loops are written out and whose fields are shuffled, against the interpreter. */
#include "tests/support/differential.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/random_tensors.h"

#include <stdio.h>

typedef struct narrow_case {
    const char *expression;
    serrate_dtype dtype;
    double tolerance;
} narrow_case;

static narrow_case cases[] = {
    {"m * v - m.sum(1, keepdim=True), m > 0, m.flip(1), m[:, 1], m[:, ::2]", SERRATE_INT8},
    {"m.argmax(1), m.cumsum(1), linear_scan(m / 4, m, 1), m.amin(1)", SERRATE_FLOAT32},
    {"softmax(m, 1), m.var(1)", SERRATE_FLOAT64, 1e-13},
    {"w - w.amax(1, keepdim=True), w.sum(1)", SERRATE_FLOAT32},
    {"w * m[:, None] + v, (w * w).sum(2), w.cumsum(1)", SERRATE_INT16},
    {"w[:, 1:].argmin(1), masked_select(w, x > 0, dim=1).sum(1), masked_select(m, m > 0, dim=1).sum(1)", SERRATE_INT32},
    {"(m[:, :2, None] * m[:, None, :]).sum(1), (wide[:, None, :] * m[:, :, None]).sum(2), m.sum(0)", SERRATE_INT64},
    {"table[ids].sum(1), 12 // (m | 1), pad(m, (1, 0), value=7), gather(m, 1, m.argmax(1, keepdim=True))",
     SERRATE_INT32},
    {"m.mul_(v), w[..., 0].add_(x)", SERRATE_BFLOAT16},
};

/* Each target takes other widths and layouts for each case. */
static void matches_the_interpreter(void **state) {
    static const int64_t widths[] = {3, 2, 4, 3, 5, 8, 7};
    static const int64_t shapes[][2] = {{0, 0}, {1, 150}, {37, 3}, {70, 20}};
    const narrow_case *tested = *state;
    char source[256];
    snprintf(source, sizeof source, "def f(" RANDOM_PARAMETERS "): return %s", tested->expression);
    dice dice = {(tested - cases) * 1000000};
    for (int turn = 0; turn <= DIFFERENTIAL_TARGET_COUNT; turn++) {
        if (!differential_use_target(turn % DIFFERENTIAL_TARGET_COUNT))
            continue;
        serrate_kernel *kernel = differential_parse(source, turn % 2 ? SCHEDULE_OUTERMOST : SCHEDULE_CHEAPEST);
        random_shape shape = {tested->dtype, .width = turn ? widths[dice_roll(&dice, COUNT_OF(widths))] : 3,
                              .layout_seed = turn && dice_roll(&dice, 3) == 0 ? dice_roll(&dice, 1000) : 0};
        for (size_t i = 0; i < COUNT_OF(shapes); i++) {
            shape.row_count = shapes[i][0];
            shape.longest_row = shapes[i][1];
            serrate_value arguments[RANDOM_ARGUMENT_COUNT];
            random_arguments(&dice, shape, arguments);
            differential_cut_finely(i == 1 ? 200 : 0);
            assert_true(differential_check(kernel, arguments, RANDOM_ARGUMENT_COUNT, tested->tolerance, source));
            random_arguments_release(arguments);
        }
        serrate_kernel_destroy(kernel);
    }
    memory_drain_pool();
}

int main(void) {
    memory_use(&guarded_allocator);
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].expression, matches_the_interpreter, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
