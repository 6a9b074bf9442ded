/* Running tables of small programs over fixed dense and ragged integers. */
#include "tests/support/structure_cases.h"

#include "tests/support/language_cases.h"

#include <stdio.h>
#include <string.h>

static serrate_kernel *parse_program(const char *program) {
    char source[1024];
    FILE *out = fmemopen(source, sizeof source, "w");
    assert_non_null(out);
    const char *end = strstr(program, " | ");
    if (end) {
        fprintf(out, "def g(a, b=None):\n    return %.*s\n", (int)(end - program), program);
        program = end + strlen(" | ");
    }
    fputs("def f(x, r, t, n):\n", out);
    for (; (end = strstr(program, "; ")); program = end + strlen("; "))
        fprintf(out, "    %.*s\n", (int)(end - program), program);
    fprintf(out, "    return %s\n", program);
    fclose(out);

    serrate_kernel *kernel;
    serrate_error err;
    assert_ok(serrate_kernel_parse(source, strlen(source), NULL, &kernel, &err), &err);
    return kernel;
}

static void run_case(void **state) {
    const structure_case *test = *state;
    /* The ragged offsets neither start at zero nor reach the end. */
    int64_t dense[] = {1, 2, 3, 4, 5, 6};
    int64_t rows[] = {-1, 3, 1, 2, 5, 4, -1};
    int64_t nested[] = {-1, 1, 2, 3, 4, 5, 6};
    serrate_rows row_offsets = {(int32_t[]){1, 4, 4, 6}, 4, SERRATE_INT32};
    serrate_rows nested_offsets[] = {{(int64_t[]){1, 3, 3, 5}, 4, SERRATE_INT64},
                                     {(int64_t[]){0, 1, 3, 4, 4, 7}, 6, SERRATE_INT64}};
    int64_t ragged_sizes[] = {3, SERRATE_RAGGED, SERRATE_RAGGED};
    serrate_layout layouts[] = {
        {sizeof layouts[0], SERRATE_INT64, 2, (int64_t[]){2, 3}, .data = dense},
        {sizeof layouts[0], SERRATE_INT64, 2, ragged_sizes, .rows = &row_offsets, .data = rows, .item_count = 7},
        {sizeof layouts[0], SERRATE_INT64, 3, ragged_sizes, .rows = nested_offsets, .data = nested, .item_count = 7},
    };
    serrate_value arguments[] = {[COUNT_OF(layouts)] = {SERRATE_KIND_INT, .as.integer = 2}};
    language_outcome outcome = {0};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        arguments[i].kind = SERRATE_KIND_TENSOR;
        assert_ok(serrate_tensor_wrap(&layouts[i], NULL, NULL, &arguments[i].as.tensor, &outcome.err), &outcome.err);
    }

    serrate_kernel *kernel = parse_program(test->program);
    serrate_status status = language_call(kernel, arguments, COUNT_OF(arguments), &outcome);
    serrate_kernel_destroy(kernel);
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        serrate_tensor_release(arguments[i].as.tensor);

    if (test->status == SERRATE_OK) {
        assert_ok(status, &outcome.err);
        assert_string_equal(outcome.values, test->expected);
        return;
    }
    assert_refused(status, &outcome.err, test->status, test->expected);
    assert_memory_equal(dense, ((int64_t[]){1, 2, 3, 4, 5, 6}), sizeof dense);
    assert_memory_equal(rows, ((int64_t[]){-1, 3, 1, 2, 5, 4, -1}), sizeof rows);
}

int structure_run_cases(structure_case *cases, size_t count) {
    struct CMUnitTest tests[count];
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){.name = cases[i].program, .test_func = run_case, .initial_state = &cases[i]};
    return _cmocka_run_group_tests("programs", tests, count, NULL, NULL);
}
