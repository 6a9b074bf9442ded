/* Giving a stage on a device what the host still holds: offsets, recorded lengths, and tensors with no dimensions. */
#ifndef SERRATE_RUNTIME_GPU_PLACE_H
#define SERRATE_RUNTIME_GPU_PLACE_H

#include "runtime/plan/plan.h"

typedef struct device_call {
    const plan *plan;
    device *device;
    const serrate_value *arguments;
    int64_t *frame;                 /* it is left with the device's addresses */
    serrate_tensor *const *buffers; /* NULL for a number, and for one that is not allocated now */
} device_call;

serrate_status device_place_and_launch(const device_call *call, const plan_step *step, serrate_error *err);

#endif
