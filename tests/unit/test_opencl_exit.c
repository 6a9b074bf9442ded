/* exit() waits for OpenCL's queue. A mock that can only open a device takes the place of OpenCL. */
#include "runtime/device/device.h"
#include "runtime/device/opencl_devices.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAITED = 42 };

static int32_t list_platforms(uint32_t room, opencl_platform *platforms, uint32_t *count) {
    platforms[0] = NULL;
    *count = room > 0;
    return OPENCL_SUCCESS;
}

static int32_t list_devices(opencl_platform platform, uint64_t type, uint32_t room, opencl_id *ids, uint32_t *count) {
    (void)platform, (void)type;
    ids[0] = NULL;
    *count = room > 0;
    return OPENCL_SUCCESS;
}

static int32_t describe(opencl_id id, uint32_t property, size_t room_bytes, void *value, size_t *size_bytes) {
    (void)id;
    static const char text[] = "SPIR-V cl_khr_fp64 cl_khr_int64_extended_atomics";
    uint64_t number = property == OPENCL_DEVICE_ADDRESS_BITS ? 64 : UINT32_MAX;
    if (value)
        memcpy(value, room_bytes == sizeof number ? (const void *)&number : text, room_bytes);
    else
        *size_bytes = sizeof text;
    return OPENCL_SUCCESS;
}

static opencl_context create_context(const intptr_t *properties, uint32_t count, const opencl_id *ids,
                                     void (*notify)(const char *, const void *, size_t, void *), void *context,
                                     int32_t *code) {
    (void)properties, (void)count, (void)ids, (void)notify, (void)context;
    *code = OPENCL_SUCCESS;
    return NULL;
}

static opencl_queue create_queue(opencl_context context, opencl_id id, const uint64_t *properties, int32_t *code) {
    (void)context, (void)id, (void)properties;
    *code = OPENCL_SUCCESS;
    return NULL;
}

static int32_t finish(opencl_queue queue) {
    (void)queue;
    _exit(WAITED);
}

static void exit_waits_for_the_queue(void **state) {
    (void)state;
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        opencl = (opencl_api){.GetPlatformIDs = list_platforms,
                              .GetDeviceIDs = list_devices,
                              .GetDeviceInfo = describe,
                              .CreateContext = create_context,
                              .CreateCommandQueueWithProperties = create_queue,
                              .Finish = finish};
        exit((int)device_open("opencl", &(device *){NULL}, NULL));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), WAITED);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(exit_waits_for_the_queue)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
