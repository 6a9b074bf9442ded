/* Kernels that differ in one constant. */
#include "tests/support/numbered_kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t row_length(int64_t row, int64_t row_count) {
    return row == 1 ? 8 * row_count : row % 19;
}

static serrate_layout layout_of(const serrate_tensor *tensor) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(tensor, &layout);
    return layout;
}

serrate_tensor *numbered_input(int row_count) {
    int64_t *offsets = calloc((size_t)row_count + 1, sizeof *offsets);
    if (!offsets)
        return NULL;
    for (int row = 0; row < row_count; row++)
        offsets[row + 1] = offsets[row] + row_length(row, row_count);
    serrate_layout layout = {.struct_size = sizeof layout,
                             .dtype = SERRATE_INT64,
                             .rank = 2,
                             .sizes = (int64_t[]){row_count, SERRATE_RAGGED},
                             .rows = &(serrate_rows){offsets, row_count + 1, SERRATE_INT64},
                             .item_count = offsets[row_count]};
    serrate_tensor *x = NULL;
    if (serrate_tensor_create(&layout, &x, NULL) == SERRATE_OK)
        for (int64_t i = 0, *values = layout_of(x).data; i < layout.item_count; i++)
            values[i] = 1;
    free(offsets);
    return x;
}

serrate_kernel *numbered_kernel(int number) {
    char source[64];
    snprintf(source, sizeof source, "def f(x): return x * %d, (x * %d).sum(1)", number, number);
    serrate_kernel *kernel;
    return serrate_kernel_parse(source, strlen(source), NULL, &kernel, NULL) == SERRATE_OK ? kernel : NULL;
}

static bool are_right(serrate_layout products, serrate_layout sums, int number) {
    bool is_right = true;
    for (int64_t i = 0; i < products.item_count; i++)
        is_right &= ((const int64_t *)products.data)[i] == number;
    for (int64_t row = 0; row < sums.sizes[0]; row++)
        is_right &= ((const int64_t *)sums.data)[row] == number * row_length(row, sums.sizes[0]);
    return is_right;
}

bool numbered_call(serrate_kernel *kernel, int number, serrate_tensor *x) {
    serrate_tensor *results[2];
    serrate_error err = {.message = "a wrong result"};
    bool is_right = false;
    if (serrate_kernel_call(kernel, &(serrate_value){SERRATE_KIND_TENSOR, .as.tensor = x}, 1, results, 2, NULL, &err) ==
        SERRATE_OK) {
        is_right = are_right(layout_of(results[0]), layout_of(results[1]), number);
        serrate_tensor_release(results[0]);
        serrate_tensor_release(results[1]);
    }
    if (!is_right)
        fprintf(stderr, "kernel %d: %s\n", number, err.message);
    return is_right;
}

bool numbered_run(int number, serrate_tensor *x) {
    serrate_kernel *kernel = numbered_kernel(number);
    bool is_right = kernel && numbered_call(kernel, number, x);
    serrate_kernel_destroy(kernel);
    return is_right;
}
