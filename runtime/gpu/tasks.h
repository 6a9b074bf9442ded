/* Running one stage of C on a plug-in's device: see runtime/plan/device_task.h. */
#ifndef SERRATE_RUNTIME_GPU_TASKS_H
#define SERRATE_RUNTIME_GPU_TASKS_H

#include "runtime/plan/plan.h"

/* `frame` has the device's addresses of the `buffers`, which are there. */
serrate_status launch_tasks_on_device(const plan *plan, const plan_step *step, device *device, int64_t *frame,
                                      serrate_tensor *const *buffers, serrate_error *err);

#endif
