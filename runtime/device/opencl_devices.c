/* Loading OpenCL, and choosing among its devices. */
#include "runtime/device/opencl_devices.h"

#include "runtime/device/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64, NAME_BYTES = 128 };

opencl_api opencl;

static serrate_status load_functions(serrate_error *err) {
    if (opencl.Finish)
        return SERRATE_OK;
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!loader)
        return error_set(err, SERRATE_UNSUPPORTED, "OpenCL is not installed: %s", dlerror());
    opencl_api found;
#define FIND(result, name, ...) \
    if (!(found.name = (__typeof__(found.name))dlsym(loader, "cl" #name))) \
        return error_set(err, SERRATE_UNSUPPORTED, "the OpenCL loader is older than 2.1: it lacks cl%s", #name);
    OPENCL_FUNCTIONS(FIND)
#undef FIND
    opencl = found;
    return SERRATE_OK;
}

uint64_t opencl_number(opencl_id id, uint32_t property) {
    uint64_t number = 0; /* every supported host is little-endian */
    return opencl.GetDeviceInfo(id, property, sizeof number, &number, NULL) == OPENCL_SUCCESS ? number : 0;
}

/* For free(); NULL if the device does not know the property. */
static char *text_of(opencl_id id, uint32_t property) {
    size_t size_bytes = 0;
    char *text =
        opencl.GetDeviceInfo(id, property, 0, NULL, &size_bytes) == OPENCL_SUCCESS ? calloc(size_bytes + 1, 1) : NULL;
    if (text)
        opencl.GetDeviceInfo(id, property, size_bytes, text, NULL);
    return text;
}

void opencl_name(opencl_id id, char *name, size_t capacity) {
    char *text = text_of(id, OPENCL_DEVICE_NAME);
    snprintf(name, capacity, "%s", text ? text : "a device");
    free(text);
}

static bool mentions(opencl_id id, uint32_t property, const char *word) {
    char *text = text_of(id, property);
    bool is_there = text && strstr(text, word);
    free(text);
    return is_there;
}

/* Appends to `reasons` what an unusable device lacks. */
static bool is_usable(opencl_id id, serrate_error *reasons) {
    const struct {
        bool is_met;
        const char *need;
    } needs[] = {
        {mentions(id, OPENCL_DEVICE_IL_VERSION, "SPIR-V"), "SPIR-V"},
        {opencl_number(id, OPENCL_DEVICE_SVM_CAPABILITIES) & OPENCL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
         "shared virtual memory"},
        {opencl_number(id, OPENCL_DEVICE_ADDRESS_BITS) == 64, "64-bit addresses"},
        {mentions(id, OPENCL_DEVICE_EXTENSIONS, "cl_khr_fp64"), "float64"},
        {mentions(id, OPENCL_DEVICE_EXTENSIONS, "cl_khr_int64_extended_atomics"), "64-bit extended atomics"},
        {opencl_number(id, OPENCL_DEVICE_MAX_WORK_GROUP_SIZE) >= DEVICE_GROUP_SIZE, "groups of 256 threads"},
    };
    char name[NAME_BYTES];
    opencl_name(id, name, sizeof name);
    int lacking = 0;
    for (size_t i = 0; i < sizeof needs / sizeof needs[0]; i++) {
        if (!needs[i].is_met && lacking++ == 0)
            error_append(reasons, "; %s lacks %s", name, needs[i].need);
        else if (!needs[i].is_met)
            error_append(reasons, ", %s", needs[i].need);
    }
    return lacking == 0;
}

static uint32_t list_devices(opencl_id *ids) {
    opencl_platform platforms[MAX_PLATFORMS];
    uint32_t platform_count = 0;
    if (opencl.GetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != OPENCL_SUCCESS)
        return 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < platform_count && i < MAX_PLATFORMS && count < MAX_DEVICES; i++) {
        uint32_t room = MAX_DEVICES - count;
        uint32_t found = 0;
        if (opencl.GetDeviceIDs(platforms[i], OPENCL_DEVICE_TYPE_ALL, room, ids + count, &found) == OPENCL_SUCCESS)
            count += found < room ? found : room;
    }
    return count;
}

serrate_status opencl_find_device(int index, opencl_id *out, serrate_error *err) {
    TRY(load_functions(err));
    opencl_id ids[MAX_DEVICES];
    uint32_t count = list_devices(ids);
    serrate_error reasons = {0};
    int usable_count = 0;
    for (int wants_gpu = 1; wants_gpu >= 0; wants_gpu--) {
        for (uint32_t i = 0; i < count; i++) {
            bool is_gpu = opencl_number(ids[i], OPENCL_DEVICE_TYPE) & OPENCL_DEVICE_TYPE_GPU;
            if (is_gpu == wants_gpu && is_usable(ids[i], &reasons) && usable_count++ == index) {
                *out = ids[i];
                return SERRATE_OK;
            }
        }
    }
    return error_set(err, SERRATE_UNSUPPORTED, "there is no opencl:%d: OpenCL has %d usable device%s%s", index,
                     usable_count, usable_count == 1 ? "" : "s", reasons.message);
}
