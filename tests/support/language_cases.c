/* Running kernel text on fixed arguments, for the tests of the language. */
#include "tests/support/language_cases.h"

#include "runtime/core/error.h"
#include "runtime/tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_element(FILE *out, serrate_dtype dtype, element value) {
    if (dtype == SERRATE_BOOL) {
        fputs(value ? "True" : "False", out);
    } else if (dtype_is_float(dtype)) {
        char digits[32];
        snprintf(digits, sizeof digits, "%.12g", element_to_double(dtype, value));
        fprintf(out, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
    } else {
        fprintf(out, "%" PRId64, value);
    }
}

static void print_items(FILE *out, const serrate_tensor *tensor, int dim, int64_t *index) {
    serrate_dtype dtype = (serrate_dtype)tensor->type.dtype;
    if (dim == tensor->type.rank) {
        print_element(out, dtype, element_load(dtype, tensor->data, tensor_element_offset(tensor, index)));
        return;
    }
    fputc('[', out);
    for (index[dim] = 0; index[dim] < tensor_length_at(tensor, dim, index); index[dim]++) {
        fputs(index[dim] ? ", " : "", out);
        print_items(out, tensor, dim + 1, index);
    }
    fputc(']', out);
}

serrate_status language_call(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                             language_outcome *outcome) {
    serrate_tensor *results[32];
    int count;
    TRY(serrate_kernel_call(kernel, arguments, argument_count, results, COUNT_OF(results), &count, &outcome->err));
    FILE *out = fmemopen(outcome->values, sizeof outcome->values, "w");
    if (!out)
        return error_set(&outcome->err, SERRATE_NO_MEMORY, "no memory to print the results");
    for (int i = 0; i < count; i++) {
        fputs(i ? ", " : "", out);
        print_items(out, results[i], 0, (int64_t[SERRATE_MAX_RANK]){0});
        serrate_tensor_release(results[i]);
    }
    fclose(out);
    return SERRATE_OK;
}

void language_run(const char *source, language_outcome *outcome) {
    *outcome = (language_outcome){0};
    serrate_parse_options options = {sizeof options, "k.py", .is_expression = *source == '='};
    source += options.is_expression;
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 2, (int64_t[]){2, 3}, .data = (float[]){1, 2, 3, 4, 5, 6}};
    serrate_kernel *kernel = NULL;
    serrate_tensor *x = NULL;
    outcome->status = serrate_kernel_parse(source, strlen(source), &options, &kernel, &outcome->err);
    if (outcome->status == SERRATE_OK)
        outcome->status = serrate_tensor_create(&layout, &x, &outcome->err);
    serrate_value arguments[] = {{SERRATE_KIND_TENSOR, .name = "x", .as.tensor = x},
                                 {SERRATE_KIND_INT, .name = "n", .as.integer = 3}};
    if (outcome->status == SERRATE_OK)
        outcome->status = language_call(kernel, arguments, COUNT_OF(arguments), outcome);
    serrate_tensor_release(x);
    serrate_kernel_destroy(kernel);
}
