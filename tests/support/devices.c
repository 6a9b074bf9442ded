/* Tests that need a device. */
#include "tests/support/devices.h"

#include <stdio.h>
#include <stdlib.h>

enum { EXIT_SKIPPED = 77 };

device *require_device(const char *name) {
    device *device;
    serrate_error err;
    serrate_status status = device_open(name, &device, &err);
    if (status == SERRATE_OK)
        return device;
    bool may_skip = status == SERRATE_UNSUPPORTED && !getenv("SERRATE_TEST_NEEDS_DEVICES");
    fprintf(stderr, "%s: %s\n", may_skip ? "skipped" : "failed", err.message);
    exit(may_skip ? EXIT_SKIPPED : EXIT_FAILURE);
}
