/* Running one stage on a device. */
#ifndef SERRATE_RUNTIME_GPU_LAUNCH_H
#define SERRATE_RUNTIME_GPU_LAUNCH_H

#include "runtime/plan/plan.h"

/* Each of `buffers` is NULL or on `device`, and the addresses in `frame` are the device's. */
serrate_status launch_on_device(const plan *plan, const plan_step *step, device *device, int64_t *frame,
                                serrate_tensor *const *buffers, serrate_error *err);

#endif
