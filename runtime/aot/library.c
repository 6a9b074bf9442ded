/* Choosing the variant of an ahead-of-time kernel that fits a call. */
#include "runtime/aot/library.h"

#include "runtime/core/util.h"

#include <inttypes.h>
#include <string.h>

static bool tensor_fits(const library_parameter *parameter, const serrate_tensor *tensor) {
    if (!tensor || tensor->type.dtype != parameter->dtype || tensor->type.rank != parameter->rank)
        return false;
    for (int dim = 0; dim < parameter->rank; dim++) {
        int64_t size = parameter->sizes[dim];
        if (size <= LIBRARY_FIRST_NAME ? tensor->sizes[dim] == SERRATE_RAGGED : tensor->sizes[dim] != size)
            return false;
    }
    return true;
}

static bool value_fits(const library_parameter *parameter, const serrate_value *value) {
    if (value->kind != parameter->kind)
        return false;
    if (value->kind == SERRATE_KIND_TENSOR)
        return tensor_fits(parameter, value->as.tensor);
    return !parameter->is_constant || element_load(parameter->dtype, &value->as, 0) == parameter->constant;
}

static bool is_meant(const library_parameter *parameter, const serrate_value *argument, int position) {
    return argument->name ? parameter->name && strcmp(parameter->name, argument->name) == 0
                          : parameter->position == position;
}

/* Puts the arguments in the order of the variant's parameters, if they fit those. */
static bool bind_arguments(library_call *call, const serrate_value *arguments, int count) {
    const library_variant *variant = call->variant;
    if (count != variant->parameter_count)
        return false;
    for (int i = 0; i < count; i++) {
        const library_parameter *parameter = &variant->parameters[i];
        int given = i;
        for (int tries = 1; !is_meant(parameter, &arguments[given], given); tries++) {
            if (tries == count)
                return false;
            given = (given + 1) % count;
        }
        if (!value_fits(parameter, &arguments[given]))
            return false;
        call->values[i] = arguments[given];
    }
    return true;
}

/* One stands in for any size. So does that of a written tensor, which the plan resizes or refuses. */
static bool names_agree(const library_call *call) {
    const library_variant *variant = call->variant;
    int64_t named[LIBRARY_MAX_VALUES * SERRATE_MAX_RANK];
    for (int name = 0; name < variant->name_count; name++)
        named[name] = 1;
    for (int i = 0; i < variant->parameter_count; i++) {
        const library_parameter *parameter = &variant->parameters[i];
        for (int dim = 0; dim < parameter->rank && !parameter->is_written; dim++) {
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): bind_arguments() gave each parameter a value
            int64_t size = call->values[i].as.tensor->sizes[dim];
            int64_t name = LIBRARY_FIRST_NAME - min_i64(parameter->sizes[dim], 0);
            if (name < 0 || name >= variant->name_count || size == 1)
                continue;
            if (named[name] != 1 && named[name] != size)
                return false;
            named[name] = size;
        }
    }
    return true;
}

static serrate_status try_plan(const library_kernel *kernel, library_plan_kind kind, library_call *call, bool *fits,
                               serrate_error *err) {
    bool may_fit = names_agree(call);
    device *device;
    int target;
    TRY(tensor_find_device(call->values, call->variant->parameter_count, &device, err));
    TRY(library_choose_target(kernel, device, &target, err));
    call->device = device;
    const plan *plan = call->variant->plans[target][kind];
    if (!plan)
        return SERRATE_OK;
    if (may_fit)
        return library_run(call, plan, fits, err);
    /* If the kernel itself objects to these sizes, its message is the one to give. */
    TRY(plan_run(plan, &(plan_call){call->values, PLAN_PRECONDITIONS_ONLY, NULL, call->device}, NULL, fits, err));
    *fits = false;
    return SERRATE_OK;
}

static void append_argument(serrate_error *err, const serrate_value *value) {
    if (value->name)
        error_append(err, "%.40s=", value->name);
    if (value->kind == SERRATE_KIND_TENSOR && value->as.tensor) {
        error_append(err, "%s", serrate_dtype_name(value->as.tensor->type.dtype));
        tensor_append_shape(err, value->as.tensor);
    } else if (value->kind == SERRATE_KIND_INT) {
        error_append(err, "int %" PRId64, value->as.integer);
    } else if (value->kind == SERRATE_KIND_FLOAT) {
        error_append(err, "float");
        if (!RUNTIME_IS_FREESTANDING) /* which prints no floats */
            error_append(err, " %g", value->as.real);
    } else if (value->kind == SERRATE_KIND_BOOL) {
        error_append(err, "bool %s", value->as.boolean ? "True" : "False");
    } else {
        error_append(err, "neither a tensor nor a number");
    }
}

static serrate_status report_no_variant(const library_kernel *kernel, const serrate_value *arguments, int count,
                                        serrate_error *err) {
    static const char more[] = "\n  and more, which the library's header lists";
    error_write(err, SERRATE_UNSUPPORTED, "no variant fits %s(", kernel->name);
    for (int i = 0; i < count; i++) {
        error_append(err, "%s", i ? ", " : "");
        append_argument(err, &arguments[i]);
    }
    error_append(err, "); the variants are:");
    for (int i = 0; i < kernel->signature_count && err; i++) {
        if (strlen(err->message) + strlen("\n  ") + strlen(kernel->signatures[i]) + sizeof more > sizeof err->message) {
            error_append(err, "%s", more);
            break;
        }
        error_append(err, "\n  %s", kernel->signatures[i]);
    }
    return SERRATE_UNSUPPORTED;
}

static serrate_status refuse(const library_variant *variant, serrate_error *err) {
    return error_set(err, variant->refusal_status, "%s", variant->refusal);
}

/* Any variant's usual plan is faster than another's expanding one. */
static serrate_status dispatch(const library_kernel *kernel, const serrate_value *arguments, int count,
                               library_call *call, serrate_error *err) {
    if (count < 0 || (count > 0 && !arguments))
        return error_set(err, SERRATE_BAD_CALL, "a list of %d arguments is malformed", count);
    const library_variant *refusing = NULL;
    for (library_plan_kind kind = 0; kind < LIBRARY_PLAN_KINDS; kind++) {
        for (int i = 0; i < kernel->variant_count; i++) {
            const library_variant *variant = call->variant = kernel->variants[i];
            if (!bind_arguments(call, arguments, count))
                continue;
            if (!refusing && variant->refusal)
                refusing = variant;
            bool fits = false;
            TRY(try_plan(kernel, kind, call, &fits, err));
            if (fits)
                return variant->refusal ? refuse(variant, err) : SERRATE_OK;
        }
    }
    return refusing ? refuse(refusing, err) : report_no_variant(kernel, arguments, count, err);
}

static serrate_status check_version(const library_kernel *kernel, serrate_error *err) {
    if (kernel->plan_version < PLAN_OLDEST_VERSION || kernel->plan_version > PLAN_FORMAT_VERSION)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "%s was built for version %d of the plan format, but this program's Serrate runtime has "
                         "version %d; build all its libraries with one release of Serrate",
                         kernel->name, kernel->plan_version, PLAN_FORMAT_VERSION);
    return SERRATE_OK;
}

static serrate_status read_options(const serrate_call_options *given, serrate_call_options *all, serrate_error *err) {
    *all = (serrate_call_options){0};
    if (given && given->struct_size < sizeof given->struct_size)
        return error_set(err, SERRATE_BAD_CALL, "the options' struct_size is not set");
    if (given)
        COPY_SHARED_FIELDS(all, given, given->struct_size);
    return SERRATE_OK;
}

serrate_status serrate_library_call(const library_kernel *kernel, const serrate_value *arguments, int argument_count,
                                    serrate_tensor **results, int result_capacity, const serrate_call_options *options,
                                    serrate_error *err) {
    if (result_capacity < 0 || (result_capacity > 0 && !results))
        return error_set(err, SERRATE_BAD_CALL, "a list of %d results is malformed", result_capacity);
    library_call call; /* not zeroed: it is large, and most calls use little of it */
    call.result_capacity = result_capacity;
    call.result_count = 0;
    serrate_status status = check_version(kernel, err);
    if (status == SERRATE_OK)
        status = read_options(options, &call.options, err);
    if (status == SERRATE_OK)
        status = dispatch(kernel, arguments, argument_count, &call, err);
    while (status != SERRATE_OK && call.result_count > 0)
        serrate_tensor_release(call.results[--call.result_count]);
    for (int i = 0; i < result_capacity; i++)
        results[i] = i < call.result_count ? call.results[i] : NULL;
    return status;
}
