/* Calls each kernel of instructions.py on some items and then on twice as many, with a mark around each call. */
#include <serrate/library.h>

#include <stdio.h>
#include <stdlib.h>

enum { FEWER_ROWS = 32, ROWS = 2 * FEWER_ROWS, MEAN_LENGTH = 64, ITEMS = ROWS * MEAN_LENGTH };

typedef struct counted_kernel {
    serrate_library_fn *function;
    serrate_dtype dtype;
    bool is_ragged;
} counted_kernel;

extern const counted_kernel counted_kernels[];

__attribute__((noinline)) static void mark(void) {
    __asm__ volatile("" ::: "memory");
}

static int64_t offsets[ROWS + 1];
static float floats[ITEMS];
static double doubles[ITEMS];
static uint16_t others[ITEMS];

static void *values_of(serrate_dtype dtype) {
    if (dtype == SERRATE_FLOAT32)
        return floats;
    return dtype == SERRATE_FLOAT64 ? (void *)doubles : others;
}

static void call(const counted_kernel *kernel, int64_t row_count) {
    int64_t item_count = offsets[row_count];
    serrate_layout layout = {sizeof layout, kernel->dtype, 1, &item_count, .data = values_of(kernel->dtype)};
    const int64_t sizes[] = {row_count, SERRATE_RAGGED};
    const serrate_rows rows = {offsets, row_count + 1, SERRATE_INT64};
    if (kernel->is_ragged)
        layout = (serrate_layout){sizeof layout, kernel->dtype, 2, sizes, .data = layout.data, .item_count = item_count,
                                  .rows = &rows};
    serrate_tensor *x;
    serrate_tensor *result;
    serrate_error err;
    serrate_status status = serrate_tensor_wrap(&layout, NULL, NULL, &x, &err);
    serrate_value arguments[] = {serrate_tensor_value(x), serrate_tensor_value(x)};
    mark();
    status = status == SERRATE_OK ? kernel->function(arguments, 2, &result, 1, NULL, &err) : status;
    mark();
    if (status != SERRATE_OK) {
        puts(err.message);
        exit(1);
    }
    serrate_tensor_release(result);
    serrate_tensor_release(x);
}

int main(void) {
    /* Lengths from 33 to 95, which come in pairs that add up to twice the mean. */
    for (int64_t row = 0; row < ROWS; row++)
        offsets[row + 1] = offsets[row] + MEAN_LENGTH + ((row % 2 ? 1 : -1) * (row / 2 * 2 % FEWER_ROWS + 1));
    for (int i = 0; i < ITEMS; i++) {
        doubles[i] = floats[i] = (float)((i * 37 % 256) + 1) / 64;
        others[i] = (uint16_t)(0x3C00 + (i % 1024));
    }
    for (const counted_kernel *kernel = counted_kernels; kernel->function; kernel++) {
        call(kernel, FEWER_ROWS); /* whatever happens only once */
        call(kernel, FEWER_ROWS);
        call(kernel, ROWS);
    }
    return 0;
}
