/* A user's program, which make_samples.py compiles with a release's headers and one of its generated libraries. Linked
 * with any later libserrate, it runs a kernel both ways and prints the same. */
#include <serrate/library.h>
#include <serrate/serrate.h>

#include <inttypes.h>
#include <stdio.h>

serrate_library_fn kept_f; // NOLINT(misc-use-internal-linkage): the generated library has it

static void show(serrate_status status, serrate_tensor *const *result, const serrate_error *err) {
    if (status != SERRATE_OK) {
        printf("%d %s\n", status, err->message);
        return;
    }
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(*result, &layout);
    const int64_t *sums = layout.data;
    printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", sums[0], sums[1], sums[2]);
    serrate_tensor_release(*result);
}

int main(void) {
    static const char source[] = "def f(x, by):\n    return (x // by).sum(1)\n";
    serrate_layout layout = {.struct_size = sizeof layout,
                             .dtype = SERRATE_INT64,
                             .rank = 2,
                             .sizes = (int64_t[]){3, SERRATE_RAGGED},
                             .rows = &(serrate_rows){(int32_t[]){0, 2, 2, 3}, 4, SERRATE_INT32},
                             .data = (int64_t[]){10, 20, 40},
                             .item_count = 3};
    serrate_parse_options options = {.struct_size = sizeof options, .file_name = "f.py"};
    serrate_tensor *x;
    serrate_kernel *kernel;
    if (serrate_tensor_wrap(&layout, NULL, NULL, &x, NULL) != SERRATE_OK ||
        serrate_kernel_parse(source, sizeof source - 1, &options, &kernel, NULL) != SERRATE_OK)
        return 1;
    for (int by = 10; by >= 0; by -= 10) {
        serrate_value arguments[] = {serrate_tensor_value(x), serrate_int_value(by)};
        serrate_tensor *result;
        serrate_error err;
        show(serrate_kernel_call(kernel, arguments, 2, &result, 1, NULL, &err), &result, &err);
        show(kept_f(arguments, 2, &result, 1, NULL, &err), &result, &err);
    }
    serrate_kernel_destroy(kernel);
    serrate_tensor_release(x);
    return 0;
}
