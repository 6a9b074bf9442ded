/* Measures a function's worst error, through the public API. */
#include "tools/ulp/measure.h"

#include "runtime/core/util.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { BATCH = 4096 };

typedef union batch_values {
    float float32[BATCH];
    double float64[BATCH];
} batch_values;

typedef struct batch {
    serrate_dtype dtype;
    int64_t count;
    batch_values arguments[2], results;
} batch;

static double value_at(const batch *b, const batch_values *values, int64_t index) {
    return b->dtype == SERRATE_FLOAT32 ? values->float32[index] : values->float64[index];
}

static void fill(batch *b, const ulp_inputs *inputs, int64_t first) {
    b->count = min_i64(BATCH, ulp_input_count(inputs) - first);
    for (int64_t i = 0; i < b->count; i++) {
        double arguments[2];
        ulp_input_at(inputs, first + i, arguments);
        for (int k = 0; k < 2; k++) {
            if (b->dtype == SERRATE_FLOAT32)
                b->arguments[k].float32[i] = (float)arguments[k];
            else
                b->arguments[k].float64[i] = arguments[k];
        }
    }
}

static serrate_status evaluate(serrate_kernel *kernel, int arity, batch *b, serrate_error *err) {
    serrate_layout layout = {.struct_size = sizeof layout, .dtype = b->dtype, .rank = 1, .sizes = &b->count};
    serrate_value arguments[] = {{.kind = SERRATE_KIND_TENSOR, .name = "x"},
                                 {.kind = SERRATE_KIND_TENSOR, .name = "y"}};
    serrate_tensor *result = NULL;
    serrate_status status = SERRATE_OK;
    for (int k = 0; k < 2 && status == SERRATE_OK; k++) {
        layout.data = &b->arguments[k];
        status = serrate_tensor_wrap(&layout, NULL, NULL, &arguments[k].as.tensor, err);
    }
    if (status == SERRATE_OK)
        status = serrate_kernel_call(kernel, arguments, arity, &result, 1, NULL, err);
    if (status == SERRATE_OK) {
        serrate_tensor_layout(result, &layout);
        memcpy(&b->results, layout.data, (size_t)(b->count * serrate_dtype_size(b->dtype)));
    }
    serrate_tensor_release(result);
    for (int k = 0; k < 2; k++)
        serrate_tensor_release(arguments[k].as.tensor);
    return status;
}

/* Infinity counts as the number after the largest finite one, unless the exact result is infinite. */
static double error_in_ulp(serrate_dtype dtype, double result, long double exact, double floor) {
    if (isnan(exact) || isnan(result))
        return isnan(exact) && isnan(result) ? 0 : INFINITY;
    if (exact == 0 && result == 0)
        return !signbit(exact) == !signbit(result) ? 0 : INFINITY;
    if (isinf(exact))
        return result == exact ? 0 : INFINITY;

    bool narrow = dtype == SERRATE_FLOAT32;
    long double overflow = narrow ? 0x1p128L : 0x1p1024L;
    long double least = fmax(floor, narrow ? FLT_MIN : DBL_MIN);
    long double actual = isinf(result) ? copysignl(overflow, result) : result;
    if (fabsl(exact) >= overflow)
        exact = copysignl(overflow, exact);
    int exponent = ilogbl(fabsl(exact) < least ? least : exact);
    return (double)ldexpl(fabsl(actual - exact), (narrow ? FLT_MANT_DIG : DBL_MANT_DIG) - 1 - exponent);
}

/* A cheap test that a float32's error is below `ulp`, which spares most of a sweep the long double arithmetic. */
static bool is_surely_within(double result, double exact, double ulp) {
    if (isnan(exact))
        return isnan(result);
    if (exact == 0 || isinf(exact))
        return result == exact && !signbit(result) == !signbit(exact);
    return fabs(result - exact) * 0x1p24 < ulp * (fabs(exact) < FLT_MIN ? FLT_MIN : fabs(exact));
}

static void judge(const ulp_function *function, const batch *b, ulp_worst *worst) {
    bool is_quick = function->quick && b->dtype == SERRATE_FLOAT32;
    for (int64_t i = 0; i < b->count; i++) {
        double x = value_at(b, &b->arguments[0], i);
        double y = value_at(b, &b->arguments[1], i);
        double result = value_at(b, &b->results, i);
        double quick = is_quick ? function->quick(x) : 0;
        if (is_quick && is_surely_within(result, quick, worst->error))
            continue;
        double error = error_in_ulp(b->dtype, result, is_quick ? quick : function->exact(x, y), function->floor);
        if (error > worst->error)
            *worst = (ulp_worst){error, {x, y}, result};
    }
}

serrate_status ulp_parse(const ulp_function *function, serrate_kernel **kernel, serrate_error *err) {
    serrate_parse_options options = {.struct_size = sizeof options, .is_expression = true};
    return serrate_kernel_parse(function->expression, strlen(function->expression), &options, kernel, err);
}

serrate_status ulp_measure(const ulp_function *function, serrate_dtype dtype, int64_t sample_count, ulp_worst *worst,
                           serrate_error *err) {
    serrate_kernel *kernel = NULL;
    serrate_status status = ulp_parse(function, &kernel, err);

    ulp_inputs inputs = {dtype, function->arity, sample_count};
    batch b = {.dtype = dtype};
    *worst = (ulp_worst){0};
    for (int64_t first = 0; first < ulp_input_count(&inputs) && status == SERRATE_OK; first += BATCH) {
        fill(&b, &inputs, first);
        status = evaluate(kernel, function->arity, &b, err);
        if (status == SERRATE_OK)
            judge(function, &b, worst);
    }
    serrate_kernel_destroy(kernel);
    return status;
}
