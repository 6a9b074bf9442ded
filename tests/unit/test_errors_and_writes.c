/* Kernels that fail on some items, or write their arguments, against the interpreter.
 * `test_errors_and_writes FIRST COUNT` runs other seeds. */
#include "ir/fuse/fusion.h"
#include "tests/support/differential.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/random_programs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct verdict_case {
    const char *statements; /* `bad` is x, but the third item of each row divides by zero */
    differential_verdict verdict;
} verdict_case;

static verdict_case cases[] = {
    {"return x + 1", MUST_SUCCEED},
    {"return bad", MUST_FAIL},
    {"return bad * 0", MUST_FAIL},
    {"return where(positions(x, 1) == 2, x, bad)", MUST_FAIL},
    {"return bad[:, :2], bad[:, 3:]", MAY_FAIL},
    {"return bad.sum(1)", MUST_FAIL},
    {"return bad.cumsum(1)[:, :2]", MAY_FAIL},
    {"return bad.cumsum(1)[:, 3:]", MUST_FAIL},
    {"return bad.argsort(dim=1)[:, :1]", MUST_FAIL},
    {"return masked_select(bad, positions(x, 1) != 2, dim=1)", MAY_FAIL},
    {"return masked_select(x, bad > 0, dim=1)", MUST_FAIL},
    {"return masked_select(x, bad > 0, dim=1).sum(1)[lengths(x, 1).argmin()]", MAY_FAIL},
    {"return masked_select(w, bad > 0, dim=1)[..., :0]", MUST_FAIL},
    {"return masked_select(x, bad > 0, dim=1).flatten()", MUST_FAIL},
    {"return table[bad % 5]", MUST_FAIL},
    {"return gather(bad, 1, ids * 0 - 1, default=3)", MAY_FAIL},
    {"return x[:, 2]", MUST_FAIL},

    {"x += y; w *= 2; return x", MUST_SUCCEED},
    {"x -= x.sum(1, keepdim=True); return y", MUST_SUCCEED},
    {"x.copy_(x.flip(1)); wide[:, ::2] = 9; return y", MUST_SUCCEED},
    {"add(x, y, out=x); t.zero_(); return y", MUST_SUCCEED},
    {"x //= positions(x, 1) - 2; return x", MUST_FAIL},
    {"m //= positions(m, 0)[:, None].int() - 34; return m", MUST_FAIL}, /* in the last row */
    {"m += 1; y.copy_(bad); return z", MUST_FAIL},
    {"m += 1; return bad", MUST_FAIL},
    {"y += 1; return bad[:, :2]", MAY_FAIL},
};

/* With tasks of the usual size, and then with tiny ones. */
static void check_call(serrate_kernel *kernel, const serrate_value *arguments, const char *about) {
    for (int64_t work = 0; work <= 100; work += 100) {
        differential_cut_finely(work);
        differential_check(kernel, arguments, RANDOM_ARGUMENT_COUNT, 0, about);
    }
}

/* A mistake in a case's shapes would be an error too. */
static void assert_fails_on_an_item(serrate_kernel *kernel, const serrate_value *arguments) {
    serrate_tensor *results[DIFFERENTIAL_MOST_RESULTS];
    serrate_error err;
    assert_int_not_equal(differential_interpret(kernel, arguments, RANDOM_ARGUMENT_COUNT, results, &(int){0}, &err),
                         SERRATE_OK);
    if (!strstr(err.message, "ZeroDivisionError") && !strstr(err.message, "out of range"))
        fail_msg("the interpreter says \"%s\"", err.message);
}

static void gets_its_verdict(void **state) {
    const verdict_case *tested = *state;
    char source[512];
    snprintf(source, sizeof source, "def f(" RANDOM_PARAMETERS "): bad = x // (positions(x, 1) - 2); %s",
             tested->statements);
    dice dice = {0};
    serrate_value arguments[RANDOM_ARGUMENT_COUNT];
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    /* Only packed arguments are written in place, and only the others have gaps. */
    for (int64_t is_strided = 0; is_strided <= 1; is_strided++) {
        random_arguments(&dice, (random_shape){SERRATE_INT32, 35, 3, 20, is_strided * (tested - cases)}, arguments);
        assert_int_equal(differential_judge(kernel, arguments, RANDOM_ARGUMENT_COUNT), tested->verdict);
        if (tested->verdict != MUST_SUCCEED)
            assert_fails_on_an_item(kernel, arguments);
        check_call(kernel, arguments, source);
        random_arguments_release(arguments);
    }
    serrate_kernel_destroy(kernel);
}

/* A is a value of the random program. These fail on a few of its items, or on none. */
static const char *const failing_steps[] = {
    "A = A // (A - 4)",
    "A = A // ((A < 3) | (positions(A, -1) != 3))",
    "A = A // (A + positions(A, -1) - 9)",
    "A = A // (positions(A, -1) - 16)",
    "A = A + table[:, 0][(A == -5) * 5]",
};

static const char *const writing_steps[] = {
    "x += y",
    "x.copy_(x.flip(1))",
    "y.copy_(y.cumsum(1))",
    "z -= z.amax(1, keepdim=True)",
    "w *= A.sum() % 3",
    "t //= A.sum() % 4",
    "m += A.sum(); ids.neg_()",
    "wide[:, ::2] = A.sum()",
    "x[x > y] = A.sum()",
    "x.copy_(A)",
    "add(w, A.sum(), out=w)",
};

/* Puts `step` before the line at `at`. */
static void insert_step(char *at, const char *step, int64_t value) {
    char line[128] = "    ";
    char *end = line + strlen(line);
    for (; *step; step++)
        end += *step == 'A' ? sprintf(end, "a%" PRId64, value) : sprintf(end, "%c", *step);
    *end++ = '\n';
    memmove(at + (end - line), at, strlen(at) + 1);
    memcpy(at, line, (size_t)(end - line));
}

/* Every random program has the values a0 and a1. */
static void add_steps(dice *dice, char *source) {
    int64_t kinds = dice_roll(dice, 3);
    if (kinds != 0)
        insert_step(strstr(source, "    return"), writing_steps[dice_roll(dice, COUNT_OF(writing_steps))], 1);
    if (kinds != 1)
        insert_step(strstr(source, "    a1 = "), failing_steps[dice_roll(dice, COUNT_OF(failing_steps))], 0);
}

static int64_t first_seed = 0;
static int64_t seed_count = 60;

static void check_seed(int64_t seed, int64_t *verdict_counts) {
    dice dice = {(seed * 10000000) + 5000000};
    fuse_set_stage_size(seed % 4 == 3 ? (int)(seed * 37 % 200) : 0);
    random_shape shape = {dice_roll(&dice, 2) ? SERRATE_INT32 : SERRATE_INT64, 5, 1 + dice_roll(&dice, 3), 20,
                          dice_roll(&dice, 2) * seed};
    serrate_value arguments[RANDOM_ARGUMENT_COUNT];
    random_arguments(&dice, shape, arguments);
    char about[RANDOM_PROGRAM_BYTES + 32];
    char *source = about + sprintf(about, "# seed %" PRId64 "\n", seed);
    random_program(&dice, dice_roll(&dice, 4) ? RANDOM_STRUCTURE : RANDOM_WITHIN_ROWS, arguments, source);
    random_arguments_release(arguments);
    add_steps(&dice, source);
    differential_use_target((int)dice_roll(&dice, DIFFERENTIAL_TARGET_COUNT));
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);

    static const int64_t row_counts[] = {5, 5, 5, 0, 1, 2, 35};
    for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
        shape.row_count = row_counts[i];
        shape.longest_row = dice_roll(&dice, 2) ? 4 : 20;
        random_arguments(&dice, shape, arguments);
        verdict_counts[differential_judge(kernel, arguments, RANDOM_ARGUMENT_COUNT)]++;
        check_call(kernel, arguments, about);
        random_arguments_release(arguments);
    }
    serrate_kernel_destroy(kernel);
    memory_drain_pool();
}

static void random_programs_match_the_interpreter(void **state) {
    (void)state;
    int64_t verdict_counts[MUST_FAIL + 1] = {0};
    for (int64_t seed = first_seed; seed < first_seed + seed_count; seed += sample_step())
        check_seed(seed, verdict_counts);
    print_message("%" PRId64 " calls must succeed, %" PRId64 " may fail, and %" PRId64 " must fail\n",
                  verdict_counts[MUST_SUCCEED], verdict_counts[MAY_FAIL], verdict_counts[MUST_FAIL]);
    assert_true(verdict_counts[MUST_SUCCEED] > 0 && verdict_counts[MUST_FAIL] > 0);
}

int main(int argc, char **argv) {
    if (argc == 3) {
        first_seed = strtoll(argv[1], NULL, 10);
        seed_count = strtoll(argv[2], NULL, 10);
    }
    memory_use(&guarded_allocator);
    serrate_threads_set(3);
    struct CMUnitTest tests[COUNT_OF(cases) + 1];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].statements, gets_its_verdict, .initial_state = &cases[i]};
    tests[COUNT_OF(cases)] = (struct CMUnitTest)cmocka_unit_test(random_programs_match_the_interpreter);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
