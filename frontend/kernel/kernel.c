/* Making and destroying kernels. */
#include "frontend/kernel/kernel.h"

#include "codegen/jit/counts.h"
#include "codegen/jit/disk_cache.h"
#include "frontend/trace/trace.h"

#include <string.h>

serrate_status serrate_kernel_create(serrate_trace_fn trace, void *context, void (*release)(void *context),
                                     serrate_kernel **out, serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    if (!trace)
        return error_set(err, SERRATE_BAD_CALL, "a kernel needs a trace function");
    *out = memory_allocate(sizeof **out);
    if (!*out)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a kernel");
    **out = (serrate_kernel){trace, context, release};
    return SERRATE_OK;
}

serrate_status kernel_table(serrate_kernel *kernel, variant_table **out, serrate_error *err) {
    *out = atomic_load(&kernel->variants);
    if (*out)
        return SERRATE_OK;
    variant_table *made = memory_allocate(sizeof *made);
    if (!made)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a kernel's variants");
    if (atomic_compare_exchange_strong(&kernel->variants, out, made))
        *out = made;
    else
        memory_free(made);
    return SERRATE_OK;
}

void kernel_drop_variants(serrate_kernel *kernel) {
    variant_table_destroy(atomic_exchange(&kernel->variants, NULL));
}

void serrate_kernel_destroy(serrate_kernel *kernel) {
    if (!kernel)
        return;
    kernel_drop_variants(kernel);
    if (kernel->release)
        kernel->release(kernel->context);
    memory_free(kernel);
}

serrate_status serrate_builder_inline(serrate_builder *builder, const serrate_kernel *kernel,
                                      const serrate_value *arguments, int argument_count, serrate_value *result,
                                      serrate_error *err) {
    NEED(builder, err);
    NEED(kernel, err);
    NEED(result, err);
    return trace_call(kernel->trace, kernel->context, builder, arguments, argument_count, result, err);
}

void serrate_cache_describe(serrate_cache_info *info) {
    if (!info)
        return;
    serrate_cache_info all = {info->struct_size, counts_compiles(), dispatch_hit_count(), counts_disk_hits()};
    if (info->struct_size > offsetof(serrate_cache_info, directory))
        disk_cache_describe(&all);
    COPY_SHARED_FIELDS(info, &all, info->struct_size);
}

const char *serrate_version(void) {
    return SERRATE_VERSION;
}
