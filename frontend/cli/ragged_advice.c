/* Finding out whether a failed call would work with ragged arguments, by trying it. */
#include "frontend/cli/ragged_advice.h"

#include "frontend/cli/stated_type.h"

#include <stdlib.h>
#include <string.h>

/* Each costs a compile, while the user waits for an error. */
enum { MAX_TRIALS = 8 };

/* What to make ragged: one dimension of some arguments. */
typedef struct trial {
    int dim;
    bool is_changed[SERRATE_MAX_ARGUMENTS];
} trial;

static bool is_regular_by_chance(const argument_list *arguments, int index, int dim) {
    if (!arguments->has_inferred_shape[index] || arguments->values[index].kind != SERRATE_KIND_TENSOR)
        return false;
    serrate_layout layout = layout_of(arguments->values[index].as.tensor);
    return dim < layout.rank && layout.sizes[dim] != SERRATE_RAGGED;
}

static tensor_shape shape_with_ragged(const serrate_tensor *tensor, int dim) {
    serrate_layout layout = layout_of(tensor);
    tensor_shape shape = shape_of(&layout);
    shape.sizes[0] = ANY_SIZE;
    shape.sizes[dim] = SERRATE_RAGGED;
    return shape;
}

/* It runs on the CPU, whatever the device. */
static bool succeeds(serrate_kernel *kernel, const argument_list *arguments, const trial *trial) {
    serrate_value values[SERRATE_MAX_ARGUMENTS];
    serrate_error ignored;
    bool ok = true;
    for (int i = 0; i < arguments->count; i++) {
        values[i] = arguments->values[i];
        if (values[i].kind != SERRATE_KIND_TENSOR)
            continue;
        serrate_tensor **tensor = &values[i].as.tensor;
        serrate_tensor_retain(*tensor);
        ok = ok && move_tensor(tensor, "cpu", &ignored);
        if (ok && trial->is_changed[i])
            ok = stated_shape_apply((tensor_shape[]){shape_with_ragged(*tensor, trial->dim)}, tensor, &ignored);
    }
    serrate_kernel_options options = {sizeof options, arguments->default_dtype};
    serrate_tensor *results[SERRATE_MAX_RESULTS];
    int count = 0;
    ok = ok && serrate_kernel_call_with(kernel, values, arguments->count, &options, results, SERRATE_MAX_RESULTS,
                                        &count, &ignored) == SERRATE_OK;
    for (int i = 0; ok && i < count; i++)
        serrate_tensor_release(results[i]);
    for (int i = 0; i < arguments->count; i++)
        if (values[i].kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(values[i].as.tensor);
    return ok;
}

static void append_advice(const argument_list *arguments, const trial *trial, serrate_error *err) {
    append_message(err,
                   "\nnote: a dimension of JSON data is ragged only if its lengths differ, and here they happen to be "
                   "equal. The call works if you write");
    for (int i = 0; i < arguments->count; i++) {
        if (!trial->is_changed[i])
            continue;
        const serrate_value *value = &arguments->values[i];
        char *shape = stated_shape_text((tensor_shape[]){shape_with_ragged(value->as.tensor, trial->dim)});
        char *word =
            format_text(" '%s:%s%s=...'", value->name, serrate_dtype_name(layout_of(value->as.tensor).dtype), shape);
        append_message(err, word);
        free(word);
        free(shape);
    }
}

/* Fields of one file have the same rows, so they change together. Returns false if `first` is not the first of them. */
static bool choose_arguments(const argument_list *arguments, int first, trial *trial) {
    const char *path = arguments->paths[first];
    serrate_layout model = layout_of(arguments->values[first].as.tensor);
    for (int i = 0; i < arguments->count; i++) {
        const char *other = arguments->paths[i];
        trial->is_changed[i] = is_regular_by_chance(arguments, i, trial->dim) &&
                               (path && other ? strcmp(path, other) == 0 : path == other) &&
                               memcmp(layout_of(arguments->values[i].as.tensor).sizes, model.sizes,
                                      (size_t)(trial->dim + 1) * sizeof *model.sizes) == 0;
        if (trial->is_changed[i] && i < first)
            return false;
    }
    return true;
}

void advise_on_ragged_arguments(serrate_kernel *kernel, const argument_list *arguments, serrate_error *err) {
    if (err->status != SERRATE_BAD_ARGUMENT && err->status != SERRATE_OUT_OF_RANGE)
        return;
    int trial_count = 0;
    for (trial trial = {1}; trial.dim < SERRATE_MAX_RANK; trial.dim++) {
        for (int i = 0; i < arguments->count && trial_count < MAX_TRIALS; i++) {
            if (!is_regular_by_chance(arguments, i, trial.dim) || !choose_arguments(arguments, i, &trial))
                continue;
            trial_count++;
            if (succeeds(kernel, arguments, &trial)) {
                append_advice(arguments, &trial, err);
                return;
            }
        }
    }
}
