/* A width that is compiled in makes a constant mask, which LLVM has miscompiled. Here memory ends with the last row. */
#include "tests/support/differential.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/random_tensors.h"

#include <stdio.h>

static void stays_within_its_rows(void **state) {
    static const int64_t widths[] = {2, 3, 5, 9, 17, 18, 33};
    char source[256];
    snprintf(source, sizeof source, "def f(" RANDOM_PARAMETERS "):\n    a = table[ids]\n    return %s", (char *)*state);
    dice dice = {0};
    for (int number = 0; number < DIFFERENTIAL_TARGET_COUNT; number++) {
        for (size_t i = 0; i < COUNT_OF(widths) && differential_use_target(number); i++) {
            serrate_value arguments[RANDOM_ARGUMENT_COUNT];
            random_arguments(&dice, (random_shape){SERRATE_INT64, 5, widths[i], 4}, arguments);
            serrate_kernel *kernel = differential_parse(source, SCHEDULE_INNERMOST);
            assert_true(differential_check(kernel, arguments, RANDOM_ARGUMENT_COUNT, 0, source));
            serrate_kernel_destroy(kernel);
            random_arguments_release(arguments);
        }
    }
    memory_drain_pool();
}

int main(void) {
    static const char *const results[] = {
        "a.int(), a.short(), a.char(), a.bfloat16()",
        "a[..., ::2].int(), a[..., ::2].short(), a[..., ::2].int() % 5 < 2",
        /* Of a vector that fills two registers, the second has no active lane. */
        "a.sum(1).diff(dim=1), cat([a[..., :1], a], 2)",
        "masked_select(a.char(), positions(a, 2) == 0, dim=2)",
    };
    memory_use(&guarded_allocator);
    struct CMUnitTest tests[COUNT_OF(results)];
    for (size_t i = 0; i < COUNT_OF(results); i++)
        tests[i] = (struct CMUnitTest){results[i], stays_within_its_rows, .initial_state = (void *)results[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
