/* Seeded tensors, and running kernel text on them. */
#include "tests/support/samples.h"

#include "ir/graph/op.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_TENSORS = 4 };

/* The mixing step of SplitMix64. */
double sample_noise(int64_t i) {
    uint64_t bits = (uint64_t)(i + 1) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return (double)(int64_t)(bits ^ (bits >> 31)) * 0x1p-63;
}

static serrate_layout layout_of(const serrate_tensor *tensor) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(tensor, &layout);
    return layout;
}

static int64_t count_items(const serrate_layout *layout) {
    int64_t count = 1;
    for (int dim = 0; dim < layout->rank; dim++)
        count = layout->sizes[dim] == SERRATE_RAGGED ? layout->item_count : count * layout->sizes[dim];
    return count;
}

serrate_tensor *sample_tensor(serrate_layout layout, double mean, double spread, int64_t seed) {
    serrate_tensor *tensor = NULL;
    serrate_error err;
    layout.struct_size = sizeof layout;
    assert_ok(serrate_tensor_create(&layout, &tensor, &err), &err);
    layout = layout_of(tensor);
    for (int64_t i = 0, count = count_items(&layout); i < count; i++) {
        element real = element_from_double(SERRATE_FLOAT64, mean + (spread * sample_noise(seed + i)));
        element_store(layout.dtype, layout.data, i, ir_convert(real, SERRATE_FLOAT64, layout.dtype));
    }
    return tensor;
}

serrate_tensor *sample_run(const char *source, serrate_tensor *const *tensors, int count) {
    serrate_value arguments[MOST_TENSORS];
    assert_true(count <= MOST_TENSORS);
    for (int i = 0; i < count; i++)
        arguments[i] = (serrate_value){SERRATE_KIND_TENSOR, .as.tensor = tensors[i]};
    serrate_kernel *kernel = NULL;
    serrate_tensor *result = NULL;
    serrate_error err;
    assert_ok(serrate_kernel_parse(source, strlen(source), NULL, &kernel, &err), &err);
    assert_ok(serrate_kernel_call(kernel, arguments, count, &result, 1, NULL, &err), &err);
    serrate_kernel_destroy(kernel);
    return result;
}

double sample_item(const serrate_tensor *tensor, int64_t i) {
    serrate_layout layout = layout_of(tensor);
    return element_to_double(layout.dtype, element_load(layout.dtype, layout.data, i));
}

void assert_same_bits(const serrate_tensor *a, const serrate_tensor *b) {
    serrate_layout left = layout_of(a);
    serrate_layout right = layout_of(b);
    int64_t count = count_items(&left);
    assert_int_equal(left.dtype, right.dtype);
    assert_int_equal(count, count_items(&right));
    for (int64_t i = 0; i < count; i++) {
        element x = element_load(left.dtype, left.data, i);
        element y = element_load(left.dtype, right.data, i);
        if (x != y && !(dtype_is_float(left.dtype) && isnan(sample_item(a, i)) && isnan(sample_item(b, i))))
            fail_msg("item %" PRId64 " has the bits %" PRIx64 " and %" PRIx64, i, x, y);
    }
}
