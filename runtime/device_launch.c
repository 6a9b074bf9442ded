/* Running one stage on a device. */
#include "runtime/device_launch.h"

serrate_status launch_on_device(const plan *plan, int stage, device *device, const int64_t *frame,
                                serrate_tensor *const *buffers, serrate_error *err) {
    (void)plan, (void)stage, (void)frame, (void)buffers;
    return error_set(err, SERRATE_UNSUPPORTED, "this kernel has no code for %s", device->label);
}
