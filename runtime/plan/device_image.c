/* Loading a plan's code on a device, and finding its kernels. */
#include "runtime/plan/device_image.h"

#include <stdlib.h>

/* From the C library: those of an ahead-of-time library last longer than any serrate_allocator. */
typedef struct device_module {
    struct device_module *next;
    device *device;
    void *handle;
    int64_t serial;
    void *_Atomic kernels[]; /* by stage and kind; NULL until it is needed */
} device_module;

/* Threads that meet here each load their own, and all are kept. */
static serrate_status load(device_image *image, device *device, device_module **out, serrate_error *err) {
    device_module *module = calloc(1, sizeof *module + ((size_t)image->stage_count * KERNEL_KINDS * sizeof(void *)));
    if (!module)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
    module->device = device;
    static atomic_int_least64_t module_count;
    module->serial = atomic_fetch_add(&module_count, 1) + 1;
    serrate_status status = device->driver->load(device, image->code, image->size_bytes, &module->handle, err);
    if (status != SERRATE_OK) {
        free(module);
        return status;
    }
    module->next = atomic_load(&image->modules);
    while (!atomic_compare_exchange_weak(&image->modules, &module->next, module))
        continue;
    *out = module;
    return SERRATE_OK;
}

static device_module *module_on(device_image *image, const device *device) {
    device_module *module = atomic_load(&image->modules);
    while (module && module->device != device)
        module = module->next;
    return module;
}

int64_t device_image_serial(device_image *image, const device *device) {
    const device_module *module = module_on(image, device);
    return module ? module->serial : 0;
}

serrate_status device_image_find(device_image *image, device *device, int stage, device_kernel kernel,
                                 device_entry *out, serrate_error *err) {
    device_module *module = module_on(image, device);
    if (!module)
        TRY(load(image, device, &module, err));
    void *_Atomic *known = &module->kernels[(stage * KERNEL_KINDS) + (int)kernel];
    out->kernel = atomic_load(known);
    TRY(device_zeros(device, &out->zeros, err));
    if (out->kernel)
        return SERRATE_OK;
    char name[DEVICE_KERNEL_NAME_BYTES];
    device_kernel_name(stage, kernel, name);
    TRY(device->driver->find_kernel(device, module->handle, name, &out->kernel, err));
    atomic_store(known, out->kernel);
    return SERRATE_OK;
}

void device_image_unload(device_image *image) {
    for (device_module *next = image ? atomic_exchange(&image->modules, NULL) : NULL; next;) {
        device_module *done = next;
        next = next->next;
        if (device_check_process(NULL) == SERRATE_OK)
            done->device->driver->unload(done->device, done->handle);
        free(done);
    }
}
