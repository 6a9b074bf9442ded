/* Loading a plan's code on a device, and finding its kernels. */
#include "runtime/device_image.h"

#include "runtime/memory.h"

typedef struct device_module {
    struct device_module *next;
    device *device;
    void *handle;
    device_buffer zeros;
    void *_Atomic kernels[]; /* by stage and kind; NULL until it is needed */
} device_module;

static void destroy(device_module *module) {
    if (module->handle && device_check_process(NULL) == SERRATE_OK)
        module->device->driver->unload(module->device, module->handle);
    device_return_buffer(module->zeros);
    memory_free(module);
}

static serrate_status fill(const device_image *image, device_module *module, serrate_error *err) {
    static const int64_t zero;
    device *device = module->device;
    void *handle;
    TRY(device->driver->load(device, image->code, image->size_bytes, &handle, err));
    module->handle = handle;
    TRY(device_take_buffer(device, sizeof zero, &module->zeros, err));
    TRY(device_copy(device, DEVICE_UPLOAD, module->zeros.data, &zero, sizeof zero, err));
    /* Other streams will read it. */
    return device->driver->synchronize(device, device_stream(device), err);
}

/* Threads that meet here each load their own, and all are kept. */
static serrate_status load(device_image *image, device *device, device_module **out, serrate_error *err) {
    device_module *module =
        memory_allocate(sizeof *module + ((size_t)image->stage_count * KERNEL_KINDS * sizeof(void *)));
    if (!module)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
    module->device = device;
    serrate_status status = fill(image, module, err);
    if (status != SERRATE_OK) {
        destroy(module);
        return status;
    }
    module->next = atomic_load(&image->modules);
    while (!atomic_compare_exchange_weak(&image->modules, &module->next, module))
        continue;
    *out = module;
    return SERRATE_OK;
}

serrate_status device_image_find(device_image *image, device *device, int stage, device_kernel kernel,
                                 device_entry *out, serrate_error *err) {
    device_module *module = atomic_load(&image->modules);
    while (module && module->device != device)
        module = module->next;
    if (!module)
        TRY(load(image, device, &module, err));
    void *_Atomic *known = &module->kernels[(stage * KERNEL_KINDS) + (int)kernel];
    *out = (device_entry){atomic_load(known), module->zeros.data};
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
        destroy(done);
    }
}
