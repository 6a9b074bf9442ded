/* Times one kernel for ahead_of_time.py: ahead_of_time SOURCE NAME prints the seconds that a call takes.
 * With LIBRARY_FUNCTION defined it calls that function of a generated library, and otherwise the JIT. */
#include "tests/bench/support.h"

#include <serrate/library.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 1 << 14, WIDTH = 768, BAGS = 1 << 17, TABLE_WIDTH = 64, LONGEST_ROW = 100 };

static serrate_error err;

static void check(serrate_status status) {
    if (status != SERRATE_OK)
        bench_fail(err.message);
}

/* Floats are between -1 and 1, and integers index the table. */
static serrate_value random_tensor(serrate_dtype dtype, int64_t row_count, int64_t width) {
    static int64_t offsets[BAGS + 1];
    for (int64_t row = 0; row < BAGS; row++)
        offsets[row + 1] = offsets[row] + (row * row % LONGEST_ROW);
    serrate_rows rows = {.offsets = offsets, .offset_count = BAGS + 1, .offset_dtype = SERRATE_INT64};
    serrate_layout layout = {sizeof layout, dtype, 2, (int64_t[]){row_count, width}, .rows = &rows};
    serrate_tensor *tensor;
    check(serrate_tensor_create(&layout, &tensor, &err));
    serrate_tensor_layout(tensor, &layout);
    for (size_t at = 0; at < serrate_tensor_size_bytes(tensor) / sizeof(float); at++) {
        if (dtype == SERRATE_INT32)
            ((int32_t *)layout.data)[at] = (int32_t)(bench_random() * (ROWS - 1));
        else
            ((float *)layout.data)[at] = (float)((2 * bench_random()) - 1);
    }
    return serrate_tensor_value(tensor);
}

static int make_arguments(const char *kernel, serrate_value *arguments) {
    if (strcmp(kernel, "embedding_bag") == 0) {
        arguments[0] = random_tensor(SERRATE_FLOAT32, ROWS, TABLE_WIDTH);
        arguments[1] = random_tensor(SERRATE_INT32, BAGS, SERRATE_RAGGED);
        return 2;
    }
    int count = strcmp(kernel, "addcmul") == 0 ? 3 : 1;
    for (int i = 0; i < count; i++)
        arguments[i] = strstr(kernel, "ragged") ? random_tensor(SERRATE_FLOAT32, BAGS, SERRATE_RAGGED)
                                                : random_tensor(SERRATE_FLOAT32, ROWS, WIDTH);
    return count;
}

typedef struct workload {
    serrate_kernel *kernel;
    serrate_value arguments[3];
    int count;
} workload;

#ifdef LIBRARY_FUNCTION
serrate_library_fn LIBRARY_FUNCTION;
#endif

static void call(void *context) {
    const workload *work = context;
    serrate_tensor *result;
#ifdef LIBRARY_FUNCTION
    check(LIBRARY_FUNCTION(work->arguments, work->count, &result, 1, NULL, &err));
#else
    check(serrate_kernel_call(work->kernel, work->arguments, work->count, &result, 1, NULL, &err));
#endif
    serrate_tensor_release(result);
}

int main(int argc, char **argv) {
    if (argc != 3)
        bench_fail("usage: ahead_of_time SOURCE NAME");
    workload work = {0};
    work.count = make_arguments(argv[2], work.arguments);
#ifndef LIBRARY_FUNCTION
    serrate_parse_options options = {.struct_size = sizeof options, .kernel_name = argv[2]};
    check(serrate_kernel_parse(argv[1], strlen(argv[1]), &options, &work.kernel, &err));
#endif
    printf("%.9f\n", bench_seconds(call, &work, 1));
    return EXIT_SUCCESS;
}
