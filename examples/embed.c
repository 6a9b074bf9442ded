/* Serrate in a C program: a softmax over rows of different lengths, in the program's own buffers.
 *
 *     cc embed.c $(pkg-config --cflags --libs serrate) -lm */
#include <serrate/serrate.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROW_COUNT = 4, VALUE_COUNT = 9 };

static const char source[] = "def click_chances(score, temperature):\n"
                             "    return softmax(score / temperature, 1)\n";

static const double temperature = 2;
static const int32_t offsets[ROW_COUNT + 1] = {0, 3, 3, 4, 9};
static float scores[VALUE_COUNT] = {1, 2, 3, 7, -1, 0, 0.5F, 4, 2};

static serrate_status wrap_scores(serrate_tensor **tensor, serrate_error *err) {
    int64_t sizes[] = {ROW_COUNT, SERRATE_RAGGED};
    serrate_rows rows = {.offsets = offsets, .offset_count = ROW_COUNT + 1, .offset_dtype = SERRATE_INT32};
    serrate_layout layout = {.struct_size = sizeof layout,
                             .dtype = SERRATE_FLOAT32,
                             .rank = 2,
                             .sizes = sizes,
                             .rows = &rows,
                             .data = scores,
                             .item_count = VALUE_COUNT,
                             .read_only = true};
    return serrate_tensor_wrap(&layout, NULL, NULL, tensor, err);
}

static serrate_status compute_chances(serrate_tensor **chances, serrate_error *err) {
    serrate_kernel *kernel = NULL;
    serrate_tensor *score = NULL;
    serrate_status status = serrate_kernel_parse(source, sizeof source - 1, NULL, &kernel, err);
    if (status == SERRATE_OK)
        status = wrap_scores(&score, err);
    if (status == SERRATE_OK) {
        serrate_value arguments[] = {{.kind = SERRATE_KIND_TENSOR, .as.tensor = score},
                                     {.kind = SERRATE_KIND_FLOAT, .as.real = temperature}};
        status = serrate_kernel_call(kernel, arguments, 2, chances, 1, NULL, err);
    }
    serrate_tensor_release(score);
    serrate_kernel_destroy(kernel);
    return status;
}

/* Prints a row, and compares it with a plain loop. */
static bool check_row(int row, const float *chances) {
    double total = 0;
    for (int i = offsets[row]; i < offsets[row + 1]; i++)
        total += exp(scores[i] / temperature);
    bool agrees = true;
    printf("row %d:", row);
    for (int i = offsets[row]; i < offsets[row + 1]; i++) {
        printf(" %.4f", chances[i]);
        agrees &= fabs(chances[i] - (exp(scores[i] / temperature) / total)) < 1e-6;
    }
    printf("\n");
    return agrees;
}

int main(void) {
    serrate_error err;
    serrate_tensor *chances;
    if (compute_chances(&chances, &err) != SERRATE_OK) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(chances, &layout);
    bool agrees = true;
    for (int row = 0; row < ROW_COUNT; row++)
        agrees &= check_row(row, layout.data);
    serrate_tensor_release(chances);
    puts(agrees ? "A plain loop agrees." : "A plain loop gives other values.");
    return agrees ? EXIT_SUCCESS : EXIT_FAILURE;
}
