/* Stages that repeat are compiled once, and each still reads its own buffers and reports its own checks. */
#include "runtime/core/util.h"
#include "tests/support/differential.h"
#include "tests/support/random_tensors.h"

#include <stdio.h>
#include <string.h>

enum { LAYER_COUNT = 8 };

typedef struct layer_case {
    const char *name, *start, *layer;
} layer_case;

/* A flip of the rows makes the next layer wait for all of this one. */
static layer_case cases[] = {
    {"dense scans", "m", "a = (a % 5).cumsum(0).T"},
    {"folds of rows, in blocks and chunks", "x.sum(1)", "a = ((x + a.flip(0)[:, None]) % 7).sum(1)"},
    {"two arguments in turn", "x.sum(1)", "a = (((x if i % 2 else y) + a.flip(0)[:, None]) % 7).sum(1)"},
    {"checked look-ups", "ids.sum(1)", "a = table[(ids + a.flip(0)[:, None]) % 5, 0].long().sum(1)"},
    {"sorts", "m", "a = (a * k % 11).argsort(dim=1, stable=True).T"},
};

static int count_repeats(serrate_kernel *kernel, const serrate_value *arguments) {
    char *text;
    serrate_error err;
    serrate_explain_options options = {sizeof options, "loops"};
    assert_ok(serrate_kernel_explain(kernel, arguments, RANDOM_ARGUMENT_COUNT, &options, &text, &err), &err);
    int count = 0;
    for (const char *at = text; (at = strstr(at, " repeats stage ")); at++)
        count++;
    serrate_text_destroy(text);
    return count;
}

static void layers_share_code(void **state) {
    const layer_case *tested = *state;
    char source[512];
    snprintf(source, sizeof source,
             "def f(" RANDOM_PARAMETERS "):\n    a = %s\n    for i in range(%d):\n        %s\n    return a",
             tested->start, LAYER_COUNT, tested->layer);
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    dice dice = {0};
    for (int64_t longest_row = 3; longest_row <= 300; longest_row *= 100) {
        serrate_value arguments[RANDOM_ARGUMENT_COUNT];
        random_arguments(&dice, (random_shape){SERRATE_FLOAT32, 37, 5, longest_row}, arguments);
        assert_true(count_repeats(kernel, arguments) >= LAYER_COUNT / 2);
        for (int64_t work = 0; work <= 200; work += 200) {
            differential_cut_finely(work);
            assert_true(differential_check(kernel, arguments, RANDOM_ARGUMENT_COUNT, 0, source));
        }
        random_arguments_release(arguments);
    }
    differential_cut_finely(0);
    serrate_kernel_destroy(kernel);
}

static void a_repeat_names_its_own_line(void **state) {
    (void)state;
    /* Each line divides by `a` and halves it. Four leave nothing of 8, so the fifth fails. */
    const char *source = "def f(" RANDOM_PARAMETERS "):\n"
                         "    a = m.long().sum(1).clamp(8, 8)\n"
                         "    a = (a[:, None] * a.flip(0)[:, None] // a[:, None] // 2 + m.long() * (k - 2)).amax(1)\n"
                         "    a = (a[:, None] * a.flip(0)[:, None] // a[:, None] // 2 + m.long() * (k - 2)).amax(1)\n"
                         "    a = (a[:, None] * a.flip(0)[:, None] // a[:, None] // 2 + m.long() * (k - 2)).amax(1)\n"
                         "    a = (a[:, None] * a.flip(0)[:, None] // a[:, None] // 2 + m.long() * (k - 2)).amax(1)\n"
                         "    a = (a[:, None] * a.flip(0)[:, None] // a[:, None] // 2 + m.long() * (k - 2)).amax(1)\n"
                         "    return a.flip(0)";
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    serrate_value arguments[RANDOM_ARGUMENT_COUNT];
    random_arguments(&(dice){0}, (random_shape){SERRATE_FLOAT32, 200, 5, 3}, arguments);
    serrate_tensor *result;
    serrate_error err;
    assert_true(count_repeats(kernel, arguments) > 0);
    assert_int_not_equal(serrate_kernel_call(kernel, arguments, RANDOM_ARGUMENT_COUNT, &result, 1, NULL, &err),
                         SERRATE_OK);
    assert_non_null(strstr(err.message, ":7:"));
    random_arguments_release(arguments);
    serrate_kernel_destroy(kernel);
}

int main(void) {
    struct CMUnitTest tests[1 + COUNT_OF(cases)] = {cmocka_unit_test(a_repeat_names_its_own_line)};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[1 + i] = (struct CMUnitTest){cases[i].name, layers_share_code, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
