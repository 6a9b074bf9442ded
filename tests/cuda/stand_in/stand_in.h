/* A stand-in for NVIDIA's libcuda.so.1, which runs kernels in a PTX interpreter.
 *
 * A call that breaks the driver's documented rules is a misuse, and ends the process with a message. So does work on
 * two streams that shares memory and is not ordered. A kernel that does something undefined fails its launch.
 * A program that is not linked to this library sets each setting by the variable beside it. */
#ifndef SERRATE_TESTS_CUDA_STAND_IN_STAND_IN_H
#define SERRATE_TESTS_CUDA_STAND_IN_STAND_IN_H

#include <stdbool.h>
#include <stdint.h>

typedef struct stand_in_settings {
    int64_t device_count;   /* STAND_IN_DEVICES, up to 2 */
    int64_t capability;     /* STAND_IN_CAPABILITY: 90 for sm_90 */
    int64_t driver_version; /* STAND_IN_VERSION: 12080 for CUDA 12.8 */
    int64_t memory_bytes;   /* STAND_IN_MEMORY, of each device */
    int64_t seed;           /* STAND_IN_SEED, for the order of threads */
    /* STAND_IN_FAIL: the call of this number fails, counting from 1. One that waits or gives something back still
     * does so, as when a real driver reports an earlier launch's fault. */
    int64_t failing_call;
    int64_t old_devices;  /* STAND_IN_OLD_DEVICES: how many of the first are sm_61 instead */
    bool survives_misuse; /* a misuse only fails its call, and is counted */
} stand_in_settings;

typedef struct stand_in_counts {
    int64_t calls, launches, context_waits, misuses;
    int64_t waits, copies, host_bytes, contexts; /* waits of any kind; copies of any kind; bytes to or from the host */
    int64_t allocations, allocated_bytes, modules, events; /* that are alive */
    const char *failed_call;                               /* the name of the last one that was told to fail */
} stand_in_counts;

__attribute__((visibility("default"))) extern stand_in_settings stand_in;
__attribute__((visibility("default"))) extern stand_in_counts stand_in_seen;

#endif
