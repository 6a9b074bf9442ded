/* What the functions of a library from `serrate build` have in common. Its header includes this one.
 * The conventions of <serrate/runtime.h> hold here too. */
#ifndef SERRATE_LIBRARY_H
#define SERRATE_LIBRARY_H

#include <serrate/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct serrate_call_options {
    size_t struct_size;
    /** NULL, or `result_capacity` entries. Each is NULL or the tensor that is to hold that result, with just its dtype
     *  and shape, and memory apart from the arguments'. After a failure its values are unspecified. */
    serrate_tensor *const *outputs;
    /** Gives results that have their dtypes, sizes, offsets and device, but are read-only and take no memory: every
     *  element is the same zero. No argument is written, and only what the shapes depend on is computed and checked. */
    bool shapes_only;
    const uint64_t *seed; /**< Of the call's random numbers. If NULL, see serrate_seed_set(). */
} serrate_call_options;

/** Runs a kernel, in the variant that fits the arguments. They go by position or by name, as in Python.
 *
 *  On success the results are yours to release, those in `options->outputs` once more. Entries of `results` that the
 *  kernel leaves over, and all after a failure, are NULL. After a failure every argument is as it was.
 *  Returns SERRATE_UNSUPPORTED if no variant fits, or if the library has no code for the device that the arguments
 *  are on. On a GPU, the work goes to this thread's stream and may outlast the call. `options` may be NULL. */
typedef serrate_status serrate_library_fn(const serrate_value *arguments, int argument_count, serrate_tensor **results,
                                          int result_capacity, const serrate_call_options *options, serrate_error *err);

static inline serrate_value serrate_tensor_value(serrate_tensor *tensor) {
    serrate_value value = {SERRATE_KIND_TENSOR, 0, NULL, {false}};
    value.as.tensor = tensor;
    return value;
}

static inline serrate_value serrate_bool_value(bool boolean) {
    serrate_value value = {SERRATE_KIND_BOOL, 0, NULL, {boolean}};
    return value;
}

static inline serrate_value serrate_int_value(int64_t integer) {
    serrate_value value = {SERRATE_KIND_INT, 0, NULL, {false}};
    value.as.integer = integer;
    return value;
}

static inline serrate_value serrate_float_value(double real) {
    serrate_value value = {SERRATE_KIND_FLOAT, 0, NULL, {false}};
    value.as.real = real;
    return value;
}

/** `value` as the keyword argument `name`. */
static inline serrate_value serrate_named_value(const char *name, serrate_value value) {
    value.name = name;
    return value;
}

#ifdef __cplusplus
}
#endif
#endif
