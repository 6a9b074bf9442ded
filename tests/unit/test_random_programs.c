/* Random programs over all the structure functions, against the interpreter. Their arithmetic is on integers, so every
 * bit must agree. `test_random_programs FIRST COUNT` runs other seeds, and `test_random_programs freeze SEED` prints
 * one as a case for tests/faults/. */
#include "ir/fuse/fusion.h"
#include "tests/support/differential.h"
#include "tests/support/frozen_cases.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/random_programs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t first_seed = 0;
static int64_t seed_count = 120;

/* If `frozen` is a file, the case is written there instead of being checked. */
static void check_seed(int64_t seed, FILE *frozen) {
    static const int64_t widths[] = {1, 2, 3, 5, 17};
    dice dice = {seed * 10000000};
    frozen_program program = {.stage_size = seed % 4 == 3 ? (int)(seed * 37 % 200) : 0};
    fuse_set_stage_size(program.stage_size);
    random_shape shape = {dice_roll(&dice, 2) ? SERRATE_INT32 : SERRATE_INT64, 5,
                          widths[dice_roll(&dice, COUNT_OF(widths))], 20, dice_roll(&dice, 2) * seed};
    serrate_value arguments[RANDOM_ARGUMENT_COUNT];
    random_arguments(&dice, shape, arguments);
    random_program(&dice, RANDOM_STRUCTURE, arguments, program.source);
    char about[RANDOM_PROGRAM_BYTES + 32];
    sprintf(about, "# seed %" PRId64 "\n%s", seed, program.source);
    program.target = dice_roll(&dice, 2) ? 0 : (int)dice_roll(&dice, DIFFERENTIAL_TARGET_COUNT);
    program.preference = dice_roll(&dice, 2) ? SCHEDULE_CHEAPEST : (int)dice_roll(&dice, SCHEDULE_INNERMOST + 1);
    differential_use_target(program.target);
    serrate_kernel *kernel = differential_parse(program.source, (schedule_preference)program.preference);
    if (getenv("SERRATE_TEST_VERBOSE"))
        print_error("%s\n", about);
    if (frozen)
        frozen_write_program(frozen, &program);

    /* The program fits the first arguments. With the others it may be an error, but never a crash. */
    const int64_t row_counts[] = {5, 5, 0, 1, 35};
    for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
        if (i > 0) {
            shape.row_count = row_counts[i];
            shape.longest_row = shape.row_count > 5 && seed % 2 ? 3 : 20;
            random_arguments(&dice, shape, arguments);
        }
        if (frozen)
            frozen_write_call(frozen, arguments, RANDOM_ARGUMENT_COUNT);
        for (int64_t work = 0; work <= 100 && !frozen; work += 100) {
            differential_cut_finely(work);
            assert_true(differential_check(kernel, arguments, RANDOM_ARGUMENT_COUNT, 0, about) || i > 0);
        }
        random_arguments_release(arguments);
    }
    serrate_kernel_destroy(kernel);
    memory_drain_pool();
}

static void random_programs_match_the_interpreter(void **state) {
    (void)state;
    for (int64_t seed = first_seed; seed < first_seed + seed_count; seed += sample_step())
        check_seed(seed, NULL);
}

/* Enough rows for blocks, with lengths on both sides of each choice that a block makes. Returns for how many of
 * them the program was no error. */
static int check_within_rows(int64_t seed) {
    static const int64_t longest_rows[] = {4, 9, 16, 32, 64};
    const double sign_of_zero = 1e-30; /* which zero is the largest depends on the order */
    dice dice = {seed * 10000000};
    fuse_set_stage_size(seed % 8 == 7 ? (int)(seed * 37 % 100) : 0);
    random_shape shape = {dice_roll(&dice, 2) ? SERRATE_INT32 : SERRATE_FLOAT32, 5, 2, 9, (seed % 4 == 0) * seed};
    serrate_value arguments[RANDOM_ARGUMENT_COUNT];
    random_arguments(&dice, shape, arguments);
    char about[RANDOM_PROGRAM_BYTES + 32];
    char *source = about + sprintf(about, "# seed %" PRId64 "\n", seed);
    random_program(&dice, RANDOM_WITHIN_ROWS, arguments, source);
    random_arguments_release(arguments);
    differential_use_target((int)(seed % DIFFERENTIAL_TARGET_COUNT));
    differential_cut_finely(0);
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    int checked_count = 0;
    for (size_t i = 0; i < COUNT_OF(longest_rows); i++) {
        shape.row_count = 40;
        shape.longest_row = longest_rows[i];
        random_arguments(&dice, shape, arguments);
        checked_count += differential_check(kernel, arguments, RANDOM_ARGUMENT_COUNT, sign_of_zero, about);
        random_arguments_release(arguments);
    }
    serrate_kernel_destroy(kernel);
    memory_drain_pool();
    return checked_count;
}

static void programs_within_rows_match_the_interpreter(void **state) {
    (void)state;
    int64_t checked_count = 0;
    for (int64_t seed = first_seed; seed < first_seed + seed_count; seed += sample_step())
        checked_count += check_within_rows(seed);
    assert_true(checked_count * sample_step() >= seed_count);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "freeze") == 0) {
        check_seed(strtoll(argv[2], NULL, 10), stdout);
        return 0;
    }
    if (argc == 3) {
        first_seed = strtoll(argv[1], NULL, 10);
        seed_count = strtoll(argv[2], NULL, 10);
    }
    memory_use(&guarded_allocator);
    serrate_threads_set(3);
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_match_the_interpreter),
                                       cmocka_unit_test(programs_within_rows_match_the_interpreter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
