/* Calls each operator of the library that CMakeLists.txt builds from operators.py. */
#include <ops.h>

#include <stdio.h>
#include <stdlib.h>

static serrate_error err;

static void check(serrate_status status) {
    if (status != SERRATE_OK) {
        fprintf(stderr, "%s\n", err.message);
        exit(EXIT_FAILURE);
    }
}

static serrate_value wrap(serrate_layout layout) {
    serrate_tensor *tensor;
    layout.struct_size = sizeof layout;
    check(serrate_tensor_wrap(&layout, NULL, NULL, &tensor, &err));
    return serrate_tensor_value(tensor);
}

static serrate_value matrix(float *data, int64_t rows, int64_t columns) {
    int64_t sizes[] = {rows, columns};
    return wrap((serrate_layout){.dtype = SERRATE_FLOAT32, .rank = 2, .sizes = sizes, .data = data});
}

static serrate_value ragged(serrate_dtype dtype, void *data, const int32_t *offsets, int64_t row_count) {
    int64_t sizes[] = {row_count, SERRATE_RAGGED};
    serrate_rows rows = {.offsets = offsets, .offset_count = row_count + 1, .offset_dtype = SERRATE_INT32};
    return wrap((serrate_layout){
        .dtype = dtype, .rank = 2, .sizes = sizes, .rows = &rows, .data = data, .item_count = offsets[row_count]});
}

static void release(serrate_value *arguments, int count) {
    for (int i = 0; i < count; i++)
        if (arguments[i].kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(arguments[i].as.tensor);
}

/* Prints a float32 result, and releases it. */
static void show(const char *label, serrate_tensor *result) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(result, &layout);
    printf("%s:", label);
    for (size_t i = 0; i < serrate_tensor_size_bytes(result) / sizeof(float); i++)
        printf(" %.4g", ((const float *)layout.data)[i]);
    printf("\n");
    serrate_tensor_release(result);
}

static void call_addcmul(void) {
    float x[] = {1, 2, 3, 4};
    float per_row[] = {10, 100};
    float per_column[] = {1, -1};
    float out[4];
    serrate_value arguments[] = {matrix(x, 2, 2), matrix(per_row, 2, 1), matrix(per_column, 1, 2),
                                 serrate_float_value(0.5), matrix(out, 2, 2)};
    serrate_tensor *result;
    check(ops_addcmul(arguments, 4, &result, 1, NULL, &err));
    show("addcmul", result);
    check(ops_addcmul_out(arguments, 5, &result, 1, NULL, &err));
    show("addcmul_out", result);
    check(ops_addcmul_(arguments, 4, &result, 1, NULL, &err));
    serrate_tensor_release(result);
    printf("addcmul_: %g %g %g %g\n", x[0], x[1], x[2], x[3]);
    release(arguments, 5);
}

/* Asks for the result's shape first, so that it can go to memory of the program's own. */
static void call_softmax(void) {
    float values[] = {0, 0, 1, 2, 3};
    static const int32_t offsets[] = {0, 2, 2, 5};
    serrate_value x = ragged(SERRATE_FLOAT32, values, offsets, 3);
    serrate_tensor *shape;
    serrate_call_options options = {.struct_size = sizeof options, .shapes_only = true};
    check(ops_softmax(&x, 1, &shape, 1, &options, &err));

    float buffer[8];
    serrate_tensor *output;
    serrate_tensor *result;
    check(serrate_tensor_wrap_like(shape, buffer, sizeof buffer, &output, &err));
    options = (serrate_call_options){.struct_size = sizeof options, .outputs = &output};
    check(ops_softmax(&x, 1, &result, 1, &options, &err));
    show("softmax", result);
    serrate_tensor_release(output);
    serrate_tensor_release(shape);
    release(&x, 1);
}

static void call_embedding_bag(void) {
    float table[] = {1, 2, 10, 20, 100, 200};
    int64_t ids[] = {0, 2, 1};
    static const int32_t offsets[] = {0, 2, 2, 3};
    serrate_value arguments[] = {matrix(table, 3, 2), ragged(SERRATE_INT64, ids, offsets, 3)};
    serrate_tensor *result;
    check(ops_embedding_bag(arguments, 2, &result, 1, NULL, &err));
    show("embedding_bag", result);

    ids[2] = 3;
    if (ops_embedding_bag(arguments, 2, &result, 1, NULL, &err) != SERRATE_OK)
        printf("with a bad id: %s\n", err.message);
    release(arguments, 2);
}

int main(void) {
    call_addcmul();
    call_softmax();
    call_embedding_bag();
    return EXIT_SUCCESS;
}
