/* The workspace of a freestanding library. test_freestanding.py has the kernels. */
#include <serrate/freestanding.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

serrate_library_fn lib_keep, lib_ranks, lib_pairs, lib_repeat, lib_count_up, lib_double_, lib_twice;

enum { ROWS = 40, ITEMS = 3000, SPARE_BYTES = 2000 };

static char handles[1 << 13];
static float values[ITEMS];
static int64_t offsets[ROWS + 1];
static serrate_error err;

/* One row has most of the items. */
static serrate_value ragged(float fill) {
    for (int i = 0; i < ITEMS; i++)
        values[i] = fill;
    for (int row = 1; row <= ROWS; row++)
        offsets[row] = row < ROWS ? row : ITEMS;
    serrate_layout layout = {sizeof layout,
                             SERRATE_FLOAT32,
                             2,
                             (int64_t[]){ROWS, SERRATE_RAGGED},
                             .rows = &(serrate_rows){offsets, ROWS + 1, SERRATE_INT64},
                             .data = values,
                             .item_count = ITEMS};
    serrate_tensor *tensor;
    assert_int_equal(serrate_workspace_set(handles, sizeof handles, &err), SERRATE_OK);
    assert_int_equal(serrate_tensor_wrap(&layout, NULL, NULL, &tensor, &err), SERRATE_OK);
    return serrate_tensor_value(tensor);
}

/* Calls `function` in a new workspace of the size that it asks for, at an odd address, and gives that size. Whatever
 * the call leaves in there would be found by ASan, once it is freed. */
static size_t call_as_queried(serrate_library_fn *function, const serrate_value *arguments, int count) {
    size_t size_bytes;
    serrate_tensor *result;
    assert_int_equal(serrate_workspace_set(NULL, 0, &err), SERRATE_OK);
    assert_int_equal(serrate_workspace_query(function, arguments, count, NULL, &size_bytes, &err), SERRATE_OK);
    char *workspace = malloc(size_bytes + 1);
    assert_int_equal(serrate_workspace_set(workspace + 1, size_bytes, &err), SERRATE_OK);
    assert_int_equal(function(arguments, count, &result, 1, NULL, &err), SERRATE_OK);
    serrate_tensor_release(result);
    assert_int_equal(serrate_workspace_set(NULL, 0, &err), SERRATE_OK);
    free(workspace);
    return size_bytes;
}

static size_t need_of(serrate_library_fn *function, float fill) {
    serrate_value x = ragged(fill);
    size_t size_bytes = call_as_queried(function, &x, 1);
    serrate_tensor_release(x.as.tensor);
    return size_bytes;
}

static void a_filter_is_bounded_by_its_items(void **state) {
    (void)state;
    assert_int_equal(need_of(lib_keep, 1), need_of(lib_keep, -1));
    assert_in_range(need_of(lib_keep, 1), sizeof values, sizeof values + (2 * (size_t)SPARE_BYTES));
}

static void scratch_is_bounded_by_the_longest_row(void **state) {
    (void)state;
    size_t most_bytes = (size_t)ITEMS * (8 + 32);
    assert_in_range(need_of(lib_ranks, 1), most_bytes - SPARE_BYTES, most_bytes + (2 * (size_t)SPARE_BYTES));
}

static void pairs_are_not_padded(void **state) {
    (void)state;
    assert_true(need_of(lib_pairs, 1) < sizeof values * ITEMS * 2);
}

static void a_write_in_place_needs_no_copy(void **state) {
    (void)state;
    assert_true(need_of(lib_double_, 3) < SPARE_BYTES);
    assert_true(values[ITEMS - 1] == 6);
}

static void counts_are_read_from_the_argument(void **state) {
    (void)state;
    int32_t counts[] = {1000, 0, 3000};
    serrate_layout layout = {sizeof layout, SERRATE_INT32, 1, (int64_t[]){3}, .data = counts};
    serrate_value x = {SERRATE_KIND_TENSOR};
    assert_int_equal(serrate_workspace_set(handles, sizeof handles, &err), SERRATE_OK);
    assert_int_equal(serrate_tensor_wrap(&layout, NULL, NULL, &x.as.tensor, &err), SERRATE_OK);
    assert_in_range(call_as_queried(lib_repeat, &x, 1), 4000 * sizeof *counts, 4000 * sizeof(int64_t) * 2);
    serrate_tensor_release(x.as.tensor);
}

static void a_size_from_floats_has_no_bound(void **state) {
    (void)state;
    serrate_value x = ragged(1);
    size_t size_bytes;
    serrate_tensor *result;
    assert_int_equal(serrate_workspace_query(lib_count_up, &x, 1, NULL, &size_bytes, &err), SERRATE_UNSUPPORTED);
    assert_int_equal(lib_count_up(&x, 1, &result, 1, NULL, &err), SERRATE_NO_MEMORY);
    assert_non_null(strstr(err.message, "the workspace has 8192 bytes, and needs at least 2"));
    memset(values, 0, sizeof values);
    assert_int_equal(lib_count_up(&x, 1, &result, 1, NULL, &err), SERRATE_OK);
    serrate_tensor_release(result);
    serrate_tensor_release(x.as.tensor);
}

/* At every size, the call either succeeds or gives the query's answer, and leaves nothing behind. */
static void too_little_is_an_error_with_the_size(void **state) {
    (void)state;
    serrate_value x = ragged(1);
    size_t needed_bytes = call_as_queried(lib_ranks, &x, 1);
    int refusals = 0;
    for (size_t size_bytes = 0; size_bytes < needed_bytes; size_bytes += 97 + (size_bytes / 8)) {
        char *workspace = malloc(size_bytes + 1);
        char expected[100];
        serrate_tensor *result;
        assert_int_equal(serrate_workspace_set(workspace, size_bytes, &err), SERRATE_OK);
        snprintf(expected, sizeof expected, "the workspace has %zu bytes, but this call of lib_ranks needs %zu",
                 size_bytes, needed_bytes);
        if (lib_ranks(&x, 1, &result, 1, NULL, &err) != SERRATE_OK && ++refusals)
            assert_string_equal(err.message, expected);
        serrate_tensor_release(result);
        assert_int_equal(serrate_workspace_set(workspace, 0, &err), SERRATE_OK);
        assert_int_equal(serrate_workspace_set(NULL, 0, &err), SERRATE_OK);
        free(workspace);
    }
    assert_true(refusals > 20);
    serrate_tensor_release(x.as.tensor);
}

static void results_that_feed_calls_reuse_the_workspace(void **state) {
    (void)state;
    static char workspace[3 * sizeof values];
    serrate_value x = ragged(0x1p-100F);
    assert_int_equal(serrate_workspace_set(workspace, sizeof workspace, &err), SERRATE_OK);
    for (int call = 0; call < 100; call++) {
        serrate_tensor *result;
        assert_int_equal(lib_twice(&x, 1, &result, 1, NULL, &err), SERRATE_OK);
        serrate_tensor_release(x.as.tensor);
        x.as.tensor = result;
    }
    serrate_layout layout = {sizeof layout};
    serrate_tensor_layout(x.as.tensor, &layout);
    assert_true(((float *)layout.data)[ITEMS - 1] == 1);
    assert_int_equal(serrate_workspace_set(workspace, SPARE_BYTES, &err), SERRATE_BAD_CALL);
    serrate_tensor_release(x.as.tensor);
    assert_int_equal(serrate_workspace_set(workspace, 0, &err), SERRATE_OK);
}

static void a_query_refuses_what_the_call_would(void **state) {
    (void)state;
    size_t size_bytes;
    serrate_value number = serrate_float_value(1);
    assert_int_equal(serrate_workspace_query(lib_keep, &number, 1, NULL, &size_bytes, &err), SERRATE_UNSUPPORTED);
    assert_non_null(strstr(err.message, "no variant fits lib_keep(float)"));
    assert_int_equal(serrate_workspace_query(NULL, &number, 1, NULL, &size_bytes, &err), SERRATE_BAD_CALL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filter_is_bounded_by_its_items),
        cmocka_unit_test(scratch_is_bounded_by_the_longest_row),
        cmocka_unit_test(pairs_are_not_padded),
        cmocka_unit_test(a_write_in_place_needs_no_copy),
        cmocka_unit_test(counts_are_read_from_the_argument),
        cmocka_unit_test(a_size_from_floats_has_no_bound),
        cmocka_unit_test(too_little_is_an_error_with_the_size),
        cmocka_unit_test(results_that_feed_calls_reuse_the_workspace),
        cmocka_unit_test(a_query_refuses_what_the_call_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
