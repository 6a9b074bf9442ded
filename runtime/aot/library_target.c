/* Which of a library's targets this CPU, or a device, can run. */
#include "runtime/aot/library.h"

#include "runtime/aot/cpu_level.h"

#include <string.h>

#if RUNTIME_IS_FREESTANDING
/* It has one target, and no system to ask about the CPU. */
serrate_status library_choose_target(const library_kernel *kernel, const device *device, int *target,
                                     serrate_error *err) {
    (void)kernel, (void)device, (void)err;
    *target = 0;
    return SERRATE_OK;
}

bool library_runs_level(const device *device, int level) {
    (void)device, (void)level;
    return true;
}
#else
bool library_runs_level(const device *device, int level) {
    return device ? level <= device_level(device) : cpu_runs(level);
}

static serrate_status check_family(const library_kernel *kernel, const device *device, serrate_error *err) {
    const char *family = kernel->device_family;
    if (family && device ? strncmp(device->target, family, strlen(family)) == 0 : !family && !device)
        return SERRATE_OK;
    return error_set(err, SERRATE_UNSUPPORTED,
                     "%s was built for %s, but its arguments are on %s; move them with serrate_tensor_to(), or build "
                     "it with --target %.*s",
                     kernel->name, family ? family : "the CPU", device ? device->label : "the CPU",
                     (int)strcspn(device ? device->target : "host", ":"), device ? device->target : "host");
}

serrate_status library_choose_target(const library_kernel *kernel, const device *device, int *target,
                                     serrate_error *err) {
    TRY(check_family(kernel, device, err));
    for (*target = kernel->target_count - 1; *target >= 0; --*target)
        if (library_runs_level(device, kernel->levels[*target]))
            return SERRATE_OK;
    if (device)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "%s was built for sm_%d and later, but %s (%s) is sm_%d; add an older GPU to its --target",
                         kernel->name, kernel->levels[0], device->label, device->name, device_level(device));
    return cpu_refuse(kernel->name, kernel->levels[0], err);
}
#endif
