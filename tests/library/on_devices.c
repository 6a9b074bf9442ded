/* A program with four libraries of one kernel, for test_devices.py: on_devices DEVICE prints what each makes of a
 * tensor there. */
#include <serrate/library.h>

#include <stdio.h>
#include <stdlib.h>

/* As the generated headers declare them; those do not exist until the test runs. */
serrate_library_fn recent_sums, old_sums, portable_sums, host_sums;

static void show(serrate_library_fn *function, serrate_tensor *x) {
    serrate_value argument = serrate_tensor_value(x);
    serrate_tensor *result;
    serrate_tensor *copy;
    serrate_error err;
    if (function(&argument, 1, &result, 1, NULL, &err) != SERRATE_OK ||
        serrate_tensor_to(result, "cpu", &copy, &err) != SERRATE_OK) {
        puts(err.message);
        return;
    }
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(copy, &layout);
    const float *sums = layout.data;
    printf("%g %g\n", sums[0], sums[1]);
    serrate_tensor_release(copy);
    serrate_tensor_release(result);
}

int main(int argc, char **argv) {
    serrate_rows rows = {.offsets = (int32_t[]){0, 2, 3}, .offset_count = 3, .offset_dtype = SERRATE_INT32};
    serrate_layout layout = {
        sizeof layout,  SERRATE_FLOAT32, 2, (int64_t[]){2, SERRATE_RAGGED}, .rows = &rows, .data = (float[]){1, 2, 4},
        .item_count = 3};
    serrate_tensor *on_cpu;
    serrate_tensor *x;
    if (argc != 2 || serrate_tensor_wrap(&layout, NULL, NULL, &on_cpu, NULL) != SERRATE_OK ||
        serrate_tensor_to(on_cpu, argv[1], &x, NULL) != SERRATE_OK)
        return EXIT_FAILURE;
    show(recent_sums, x);
    show(old_sums, x);
    show(portable_sums, x);
    show(host_sums, x);
    serrate_tensor_release(x);
    serrate_tensor_release(on_cpu);
    return EXIT_SUCCESS;
}
