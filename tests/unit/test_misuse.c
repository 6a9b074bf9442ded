/* Mistakes that a C program can make get a status: NULL, a careless trace function, an allocator changed too late. */
#include "tests/support/testing.h"

#include "runtime/exchange/arrow.h"
#include "tests/support/numbered_kernels.h"

#include <serrate/build.h>
#include <stdlib.h>

static serrate_error err;

#define REFUSES(function, ...) \
    (err = (serrate_error){0}, assert_refused(function(__VA_ARGS__, &err), &err, SERRATE_BAD_CALL, " "), \
     assert_int_equal(function(__VA_ARGS__, NULL), SERRATE_BAD_CALL))

static void tensor_functions_refuse_null(void **state) {
    (void)state;
    serrate_tensor *x = numbered_input(2);
    serrate_tensor *out;
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(x, &layout);
    REFUSES(serrate_tensor_wrap, NULL, NULL, NULL, &out);
    REFUSES(serrate_tensor_wrap, &layout, NULL, NULL, NULL);
    REFUSES(serrate_tensor_create, NULL, &out);
    REFUSES(serrate_tensor_create, &layout, NULL);
    REFUSES(serrate_tensor_to, NULL, "cpu", &out);
    REFUSES(serrate_tensor_to, x, "cpu", NULL);
    REFUSES(serrate_tensor_share, NULL, &out);
    REFUSES(serrate_tensor_share, x, NULL);
    REFUSES(serrate_tensor_wrap_like, NULL, layout.data, 1024, &out);
    REFUSES(serrate_tensor_wrap_like, x, layout.data, 1024, NULL);
    REFUSES(serrate_tensor_device_offsets, NULL, 1, &(const void *){0});
    REFUSES(serrate_tensor_device_offsets, x, 1, NULL);
    REFUSES(serrate_device_describe, "cpu", NULL);
    assert_null(serrate_tensor_retain(NULL));
    assert_int_equal(serrate_tensor_size_bytes(NULL), 0);
    serrate_tensor_layout(NULL, &layout);
    serrate_tensor_layout(x, NULL);
    serrate_tensor_release(x);
}

static void exchange_functions_refuse_null(void **state) {
    (void)state;
    serrate_tensor *x = numbered_input(2);
    serrate_tensor *out;
    struct ArrowSchema schema = {0};
    struct ArrowArray array = {0};
    REFUSES(serrate_tensor_from_dlpack, NULL, &out);
    REFUSES(serrate_tensor_from_dlpack, (void *)&array, NULL);
    REFUSES(serrate_tensor_from_legacy_dlpack, NULL, &out);
    REFUSES(serrate_tensor_from_legacy_dlpack, (void *)&array, NULL);
    REFUSES(serrate_tensor_to_dlpack, NULL, &(struct DLManagedTensorVersioned *){0});
    REFUSES(serrate_tensor_to_dlpack, x, NULL);
    REFUSES(serrate_tensor_to_legacy_dlpack, NULL, &(struct DLManagedTensor *){0});
    REFUSES(serrate_tensor_to_legacy_dlpack, x, NULL);
    REFUSES(serrate_tensor_from_arrow, NULL, &array, &out);
    REFUSES(serrate_tensor_from_arrow, &schema, NULL, &out);
    REFUSES(serrate_tensor_from_arrow, &schema, &array, NULL);
    REFUSES(serrate_tensor_from_arrow_stream, NULL, &out);
    REFUSES(serrate_tensor_from_arrow_stream, &(struct ArrowArrayStream){0}, NULL);
    REFUSES(serrate_tensor_to_arrow, NULL, &schema, &array);
    REFUSES(serrate_tensor_to_arrow, x, NULL, &array);
    REFUSES(serrate_tensor_to_arrow, x, &schema, NULL);
    serrate_tensor_release(x);
}

static serrate_status misuse_builder(void *kernel, serrate_builder *builder, const serrate_value *x, int count,
                                     serrate_value *result, serrate_error *unused) {
    (void)unused;
    REFUSES(serrate_builder_call, NULL, "abs", x, count, result);
    REFUSES(serrate_builder_call, builder, NULL, x, count, result);
    REFUSES(serrate_builder_call, builder, "abs", x, count, NULL);
    REFUSES(serrate_builder_inline, NULL, kernel, x, count, result);
    REFUSES(serrate_builder_inline, builder, NULL, x, count, result);
    REFUSES(serrate_builder_inline, builder, kernel, NULL, count, result);
    REFUSES(serrate_builder_inline, builder, kernel, x, count, NULL);
    REFUSES(serrate_builder_specialize, NULL, x, result);
    REFUSES(serrate_builder_specialize, builder, NULL, result);
    REFUSES(serrate_builder_specialize, builder, x, NULL);
    REFUSES(serrate_builder_vmap, NULL, misuse_builder, NULL, x, count, NULL, NULL, result);
    REFUSES(serrate_builder_vmap, builder, NULL, NULL, x, count, NULL, NULL, result);
    REFUSES(serrate_builder_vmap, builder, misuse_builder, NULL, x, count, NULL, NULL, NULL);
    REFUSES(serrate_builder_depend, NULL, &(serrate_dependency){sizeof(serrate_dependency)});
    REFUSES(serrate_builder_depend, builder, NULL);
    assert_int_equal(serrate_builder_call(builder, "abs", NULL, count, result, NULL), SERRATE_BAD_VALUE);
    assert_int_not_equal(
        serrate_builder_inline(builder, kernel, &(serrate_value){SERRATE_KIND_TENSOR}, 1, result, NULL), SERRATE_OK);
    serrate_builder_name(NULL, "name");
    serrate_builder_name(builder, NULL);
    serrate_symbol_describe(NULL, &(serrate_symbol_info){sizeof(serrate_symbol_info)});
    serrate_symbol_describe(x->as.symbol, NULL);
    return SERRATE_OK;
}

static void kernel_functions_refuse_null(void **state) {
    (void)state;
    serrate_value x = {SERRATE_KIND_TENSOR, .as.tensor = numbered_input(2)};
    serrate_kernel *kernel = numbered_kernel(2);
    serrate_kernel *other;
    serrate_tensor *results[2];
    char *text;
    REFUSES(serrate_kernel_create, NULL, NULL, NULL, &other);
    REFUSES(serrate_kernel_create, misuse_builder, NULL, NULL, NULL);
    REFUSES(serrate_kernel_parse, NULL, 1, NULL, &other);
    REFUSES(serrate_kernel_parse, "x", 1, NULL, NULL);
    REFUSES(serrate_kernel_call, NULL, &x, 1, results, 2, NULL);
    REFUSES(serrate_kernel_call, kernel, NULL, 1, results, 2, NULL);
    REFUSES(serrate_kernel_call, kernel, &x, 1, NULL, 2, NULL);
    REFUSES(serrate_kernel_explain, NULL, &x, 1, NULL, &text);
    REFUSES(serrate_kernel_explain, kernel, NULL, 1, NULL, &text);
    REFUSES(serrate_kernel_explain, kernel, &x, 1, NULL, NULL);
    REFUSES(serrate_kernel_bench, NULL, &x, 1, NULL, &text, &text);
    REFUSES(serrate_kernel_bench, kernel, NULL, 1, NULL, &text, &text);
    REFUSES(serrate_kernel_bench, kernel, &x, 1, NULL, NULL, &text);
    REFUSES(serrate_kernel_bench, kernel, &x, 1, NULL, &text, NULL);
    serrate_bench_options no_sizes = {sizeof no_sizes, .signature = "f(float32[n, d])", .size_count = 2};
    REFUSES(serrate_kernel_bench, kernel, NULL, 0, &no_sizes, &text, &text);
    REFUSES(serrate_library_build, "x", 1, NULL);
    REFUSES(serrate_library_build, "x", 1, &(serrate_build_options){sizeof(serrate_build_options)});
    REFUSES(serrate_library_build, NULL, 1, &(serrate_build_options){sizeof(serrate_build_options)});
    REFUSES(serrate_function_describe, NULL, &(serrate_function_info){sizeof(serrate_function_info)});
    REFUSES(serrate_function_describe, "abs", NULL);
    serrate_cache_describe(NULL);
    assert_ok(serrate_kernel_create(misuse_builder, kernel, NULL, &other, &err), &err);
    assert_ok(serrate_kernel_call(other, &x, 1, NULL, 0, NULL, &err), &err);
    serrate_kernel_destroy(other);
    serrate_kernel_destroy(kernel);
    serrate_tensor_release(x.as.tensor);
}

/* --- Careless trace functions --- */

typedef struct careless {
    int returned;
    enum { LEAVES_ERR, FILLS_WITH_OTHER_STATUS, FILLS_WITHOUT_END } manner;
    serrate_status expected;
    const char *phrase;
} careless;

static serrate_status fail_carelessly(void *context, serrate_builder *builder, const serrate_value *arguments,
                                      int count, serrate_value *result, serrate_error *error) {
    (void)builder, (void)arguments, (void)count, (void)result;
    const careless *how = context;
    if (how->manner == FILLS_WITH_OTHER_STATUS)
        *error = (serrate_error){SERRATE_OK, "my reason"};
    if (how->manner == FILLS_WITHOUT_END)
        memset(error, 'a', sizeof *error);
    return (serrate_status)how->returned;
}

static serrate_status fail_in_vmap(void *how, serrate_builder *builder, const serrate_value *arguments, int count,
                                   serrate_value *result, serrate_error *error) {
    serrate_status status =
        serrate_builder_vmap(builder, fail_carelessly, how, arguments, count, NULL, NULL, result, error);
    assert_refused(status, error, ((careless *)how)->expected, ((careless *)how)->phrase);
    return status;
}

static serrate_status fail_inlined(void *how, serrate_builder *builder, const serrate_value *arguments, int count,
                                   serrate_value *result, serrate_error *error) {
    serrate_kernel *inner;
    assert_ok(serrate_kernel_create(fail_carelessly, how, NULL, &inner, error), error);
    serrate_status status = serrate_builder_inline(builder, inner, arguments, count, result, NULL);
    assert_int_equal(serrate_builder_inline(builder, inner, arguments, count, result, error), status);
    assert_refused(status, error, ((careless *)how)->expected, ((careless *)how)->phrase);
    serrate_kernel_destroy(inner);
    return status;
}

static void a_trace_fails_with_a_true_status_and_a_message(void **state) {
    (void)state;
    static careless cases[] = {
        {SERRATE_OUT_OF_RANGE, LEAVES_ERR, SERRATE_OUT_OF_RANGE, "gave no message"},
        {SERRATE_BAD_VALUE, FILLS_WITH_OTHER_STATUS, SERRATE_BAD_VALUE, "my reason"},
        {SERRATE_UNSUPPORTED, FILLS_WITHOUT_END, SERRATE_UNSUPPORTED, "aaaa"},
        {-1, LEAVES_ERR, SERRATE_BAD_CALL, "returned -1, which is not a serrate_status"},
        {1234, FILLS_WITH_OTHER_STATUS, SERRATE_BAD_CALL, "my reason"},
    };
    static const serrate_trace_fn ways[] = {fail_carelessly, fail_in_vmap, fail_inlined};
    serrate_value x = {SERRATE_KIND_TENSOR, .as.tensor = numbered_input(2)};
    for (careless *how = cases; how < cases + COUNT_OF(cases); how++) {
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            serrate_kernel *kernel;
            assert_ok(serrate_kernel_create(ways[way], how, NULL, &kernel, &err), &err);
            assert_refused(serrate_kernel_call(kernel, &x, 1, NULL, 0, NULL, &err), &err, how->expected, how->phrase);
            assert_int_equal(serrate_kernel_call(kernel, &x, 1, NULL, 0, NULL, NULL), how->expected);
            assert_refused(serrate_kernel_explain(kernel, &x, 1, NULL, &(char *){0}, &err), &err, how->expected,
                           how->phrase);
            serrate_kernel_destroy(kernel);
        }
    }
    serrate_tensor_release(x.as.tensor);
}

/* --- The allocator --- */

static void *allocate(void *context, size_t size_bytes, size_t alignment) {
    (void)context;
    void *block;
    return posix_memalign(&block, alignment, size_bytes) == 0 ? block : NULL;
}

static void release(void *context, void *block) {
    (void)context;
    free(block);
}

static void change_allocator_too_early(const serrate_allocator *present, const serrate_allocator *next) {
    serrate_value x = {SERRATE_KIND_TENSOR, .as.tensor = numbered_input(10000)};
    REFUSES(serrate_allocator_set, next);
    assert_ok(serrate_allocator_set(present, &err), &err);
    serrate_kernel *kernel = numbered_kernel(3);
    struct ArrowSchema schema;
    struct ArrowArray array;
    char *text;
    assert_true(numbered_call(kernel, 3, x.as.tensor));
    assert_ok(serrate_kernel_explain(kernel, &x, 1, NULL, &text, &err), &err);
    assert_ok(serrate_tensor_to_arrow(x.as.tensor, &schema, &array, &err), &err);
    array.release(&array);
    serrate_tensor_release(x.as.tensor);
    serrate_kernel_destroy(kernel);
    serrate_text_destroy(text);
    REFUSES(serrate_allocator_set, next);
    schema.release(&schema);
    kernel = numbered_kernel(3);
    REFUSES(serrate_allocator_set, next);
    serrate_kernel_destroy(kernel);
    assert_ok(serrate_allocator_set(next, &err), &err);
}

static void the_allocator_changes_only_when_nothing_lives(void **state) {
    serrate_allocator first = {sizeof first, allocate, release};
    serrate_allocator second = {sizeof second, allocate, release, (void *)state};
    change_allocator_too_early(NULL, &first);
    change_allocator_too_early(&first, &second);
    change_allocator_too_early(&second, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tensor_functions_refuse_null),
        cmocka_unit_test(exchange_functions_refuse_null),
        cmocka_unit_test(kernel_functions_refuse_null),
        cmocka_unit_test(a_trace_fails_with_a_true_status_and_a_message),
        cmocka_unit_test(the_allocator_changes_only_when_nothing_lives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
