/* Devices, their primary contexts, and each thread's stack of current ones. */
#include "tests/cuda/stand_in/driver.h"

#include <stdio.h>

enum {
    MAX_STACK = 8,
    FIRST_HANDLE = 100, /* so that an ordinal does not pass for a device's handle */
};

static struct CUctx_st contexts[MAX_DEVICES];
static _Thread_local CUcontext stack[MAX_STACK];
static _Thread_local int depth;

CUcontext context_current(void) {
    return depth > 0 ? stack[depth - 1] : NULL;
}

int context_device(CUcontext context) {
    return (int)(context - contexts);
}

static CUresult check_device(CUdevice handle) {
    REQUIRE(handle >= FIRST_HANDLE && handle < FIRST_HANDLE + stand_in.device_count, CUDA_ERROR_INVALID_DEVICE,
            "%d is no device", handle);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    CALL(NEEDS_INIT, (*count = (int)stand_in.device_count, CUDA_SUCCESS));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    CALL(NEEDS_INIT, check_device(*device = FIRST_HANDLE + ordinal));
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    CALL(NEEDS_INIT, (snprintf(name, (size_t)len, "Simulated GPU %d", dev - FIRST_HANDLE), check_device(dev)));
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    CALL(NEEDS_INIT, (*bytes = (size_t)stand_in.memory_bytes, check_device(dev)));
}

static CUresult get_attribute(int *value, CUdevice_attribute attribute, CUdevice handle) {
    bool is_major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    REQUIRE(is_major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, CUDA_ERROR_INVALID_VALUE,
            "the stand-in has no attribute %d", attribute);
    int64_t capability = handle - FIRST_HANDLE < stand_in.old_devices ? 61 : stand_in.capability;
    *value = (int)(is_major ? capability / 10 : capability % 10);
    return check_device(handle);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    CALL(NEEDS_INIT, get_attribute(pi, attrib, dev));
}

static CUresult retain(CUcontext *out, CUdevice handle) {
    CHECK(check_device(handle));
    *out = &contexts[handle - FIRST_HANDLE];
    stand_in_seen.contexts += (*out)->retain_count++ == 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    CALL(NEEDS_INIT, retain(pctx, dev));
}

static CUresult push(CUcontext context) {
    REQUIRE((context == &contexts[0] || context == &contexts[1]) && context->retain_count > 0,
            CUDA_ERROR_INVALID_CONTEXT, "that is no retained context");
    REQUIRE(depth < MAX_STACK, CUDA_ERROR_INVALID_VALUE, "contexts are pushed and not popped");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    CALL(NEEDS_INIT, push(ctx));
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, (*pctx = stack[--depth], CUDA_SUCCESS));
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    CALL(NEEDS_INIT, (*pctx = context_current(), CUDA_SUCCESS));
}
