/* Finding OpenCL, and those of its devices that can run Serrate's kernels. One thread at a time may call this. */
#ifndef SERRATE_RUNTIME_DEVICE_OPENCL_DEVICES_H
#define SERRATE_RUNTIME_DEVICE_OPENCL_DEVICES_H

#include "runtime/core/error.h"
#include "runtime/device/opencl_api.h"

/* Its functions are set once opencl_find_device() has succeeded. */
extern opencl_api opencl;

/* Counts through the usable devices of all platforms, GPUs first. */
serrate_status opencl_find_device(int index, opencl_id *out, serrate_error *err);

/* A property of up to 64 bits; zero if the device does not know it. */
uint64_t opencl_number(opencl_id id, uint32_t property);

void opencl_name(opencl_id id, char *name, size_t capacity);

#endif
