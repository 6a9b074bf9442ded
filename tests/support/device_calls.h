/* Calling a kernel on a device, with arguments and results on the CPU. */
#ifndef SERRATE_TESTS_SUPPORT_DEVICE_CALLS_H
#define SERRATE_TESTS_SUPPORT_DEVICE_CALLS_H

#include "runtime/device/device.h"
#include "tests/support/testing.h"

/* The memory of a CPU tensor, from its first element to its last. */
typedef struct host_span {
    char *start;
    size_t size_bytes;
} host_span;

host_span host_span_of(const serrate_tensor *tensor);

/* As serrate_kernel_call(), on copies that keep the arguments' strides and offsets, and that are copied back
 * afterwards. A NULL device is the CPU. */
serrate_status call_on_device(device *device, serrate_kernel *kernel, const serrate_value *arguments,
                              int argument_count, serrate_tensor **results, int result_capacity, int *result_count,
                              serrate_error *err);

#endif
