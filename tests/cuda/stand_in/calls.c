/* What every call goes through: the lock, the settings, failures on request, and errors. */
#include "tests/cuda/stand_in/driver.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

stand_in_settings stand_in;
stand_in_counts stand_in_seen;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_initialized;
static const char *call_name;
static bool is_told_to_fail;
static _Thread_local CUresult explained;
static _Thread_local char explanation[600];

static int64_t setting(const char *name, int64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void read_settings(void) {
    stand_in = (stand_in_settings){
        .device_count = setting("STAND_IN_DEVICES", 1),
        .capability = setting("STAND_IN_CAPABILITY", 90),
        .driver_version = setting("STAND_IN_VERSION", 12080),
        .memory_bytes = setting("STAND_IN_MEMORY", INT64_C(4) << 30),
        .seed = setting("STAND_IN_SEED", 1),
        .failing_call = setting("STAND_IN_FAIL", 0),
        .old_devices = setting("STAND_IN_OLD_DEVICES", 0),
    };
}

CUresult call_refuse(CUresult result, const char *text) {
    explained = result;
    snprintf(explanation, sizeof explanation, "%s", text);
    return result;
}

CUresult call_misuse(CUresult result, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    stand_in_seen.misuses++;
    if (stand_in.survives_misuse)
        return call_refuse(result, text);
    fprintf(stderr, "Misuse of the CUDA driver in %s: %s\n", call_name, text);
    abort();
}

CUresult call_begin(const char *name, call_needs needs) {
    pthread_mutex_lock(&lock);
    call_name = name;
    is_told_to_fail = ++stand_in_seen.calls == stand_in.failing_call;
    REQUIRE(!(needs & NEEDS_INIT) || is_initialized, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    REQUIRE((needs & NEEDS_CONTEXT) != NEEDS_CONTEXT || context_current(), CUDA_ERROR_INVALID_CONTEXT,
            "no context is current");
    return is_told_to_fail && !(needs & ALWAYS_ACTS) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult call_end(CUresult result) {
    if (is_told_to_fail) {
        stand_in_seen.failed_call = call_name;
        result = call_refuse(CUDA_ERROR_UNKNOWN, "told to fail");
    }
    pthread_mutex_unlock(&lock);
    return result;
}

static CUresult initialize(unsigned flags) {
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be zero");
    REQUIRE(stand_in.device_count <= MAX_DEVICES, CUDA_ERROR_INVALID_VALUE, "the stand-in has no more than 2 devices");
    is_initialized |= stand_in.device_count > 0;
    return stand_in.device_count > 0 ? CUDA_SUCCESS : call_refuse(CUDA_ERROR_NO_DEVICE, "no device is detected");
}

CUresult cuInit(unsigned Flags) {
    CALL(NEEDS_NOTHING, initialize(Flags));
}

CUresult cuDriverGetVersion(int *driverVersion) {
    CALL(NEEDS_NOTHING, (*driverVersion = (int)stand_in.driver_version, CUDA_SUCCESS));
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    *pStr = error == explained ? explanation : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
