/* Tests that need a device. */
#ifndef SERRATE_TESTS_SUPPORT_DEVICES_H
#define SERRATE_TESTS_SUPPORT_DEVICES_H

#include "runtime/device/device.h"

/* Opens a device for main(). Where it is missing, this says why and ends the program as skipped; or as failed, if
 * SERRATE_TEST_NEEDS_DEVICES is set. */
device *require_device(const char *name);

#endif
