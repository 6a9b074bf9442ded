/* A plan's code for GPUs, which is loaded on each device that it is first launched on. */
#ifndef SERRATE_RUNTIME_PLAN_DEVICE_IMAGE_H
#define SERRATE_RUNTIME_PLAN_DEVICE_IMAGE_H

#include "runtime/plan/device_stage.h"

#include <stdatomic.h>

typedef struct device_image {
    const void *code;
    size_t size_bytes;
    int stage_count;
    int warp_size; /* teams up to this size can share a group */
    struct device_module *_Atomic modules;
} device_image;

typedef struct device_entry {
    void *kernel;
    void *zeros; /* for WORD_ZEROS */
} device_entry;

serrate_status device_image_find(device_image *image, device *device, int stage, device_kernel kernel,
                                 device_entry *out, serrate_error *err);

/* A number that no other code has had; zero if it is not loaded on `device`. */
int64_t device_image_serial(device_image *image, const device *device);

/* No call may be in progress. Accepts NULL. */
void device_image_unload(device_image *image);

#endif
