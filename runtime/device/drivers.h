/* The kinds of device that this process has. */
#ifndef SERRATE_RUNTIME_DEVICE_DRIVERS_H
#define SERRATE_RUNTIME_DEVICE_DRIVERS_H

#include "runtime/device/device.h"

enum { DRIVERS_MOST = 8 };

typedef struct listed_driver {
    const serrate_driver *driver;
    const driver_extras *extras;
} listed_driver;

/* NULL past the last. */
const listed_driver *drivers_at(int index);

/* Says why no driver has a device of this name. */
serrate_status drivers_refuse_name(const char *name, serrate_error *err);

/* That a device which has just been opened takes a form of code that there is. */
serrate_status drivers_check_target(const device *device, serrate_error *err);

/* --- For loaders.c --- */

/* `extras` may be NULL. */
serrate_status drivers_add(const serrate_driver *driver, const driver_extras *extras, serrate_error *err);

/* Adds CUDA, OpenCL and all that SERRATE_PLUGINS names. It goes on after a failure, and reports the first. */
serrate_status loaders_add_drivers(serrate_error *err);

#endif
