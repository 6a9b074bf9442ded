/* The drivers that a process starts with: Serrate's own, and the plug-ins that SERRATE_PLUGINS names. */
#include "runtime/device/drivers.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* The library stays loaded whatever happens, since its constructors have run. */
static serrate_status add_plugin(const char *path, serrate_error *err) {
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the user chooses the plug-ins
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(err, SERRATE_UNSUPPORTED, "%s", dlerror());
    __typeof__(serrate_plugin_driver) *get_driver;
    void *address = dlsym(library, "serrate_plugin_driver");
    memcpy((void *)&get_driver, (const void *)&address, sizeof get_driver);
    if (!address)
        return error_set(err, SERRATE_UNSUPPORTED, "it does not export the symbol serrate_plugin_driver");
    const serrate_driver *driver = get_driver();
    if (!driver)
        return error_set(err, SERRATE_UNSUPPORTED, "its serrate_plugin_driver() gave NULL");
    return drivers_add(driver, NULL, err);
}

serrate_status loaders_add_drivers(serrate_error *err) {
    TRY(drivers_add(&cuda_driver, &cuda_extras, err));
    TRY(drivers_add(&opencl_driver, &opencl_extras, err));
    serrate_status status = SERRATE_OK;
    /* A set-user-ID program must not run code that its caller chooses. */
    const char *paths = getauxval(AT_SECURE) ? NULL : getenv("SERRATE_PLUGINS");
    while (paths && *(paths += strspn(paths, ":"))) {
        char path[PATH_MAX];
        size_t length = strcspn(paths, ":");
        (void)snprintf(path, sizeof path, "%.*s", (int)length, paths);
        paths += length;
        serrate_error failure;
        if (add_plugin(path, &failure) != SERRATE_OK && status == SERRATE_OK)
            status = error_set(err, SERRATE_UNSUPPORTED, "the plug-in %.300s of SERRATE_PLUGINS was refused: %s", path,
                               failure.message);
    }
    return status;
}
