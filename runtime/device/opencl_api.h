/* The part of OpenCL 2.1's C interface that Serrate calls, so that building needs no headers of it. test_opencl.c
 * checks each line against Khronos's own. */
#ifndef SERRATE_RUNTIME_DEVICE_OPENCL_API_H
#define SERRATE_RUNTIME_DEVICE_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the tags are OpenCL's. */
typedef struct _cl_platform_id *opencl_platform;
typedef struct _cl_device_id *opencl_id;
typedef struct _cl_context *opencl_context;
typedef struct _cl_command_queue *opencl_queue;
typedef struct _cl_program *opencl_program;
typedef struct _cl_kernel *opencl_kernel;
typedef struct _cl_event *opencl_event;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#define OPENCL_CONSTANTS(X) \
    X(SUCCESS, 0) \
    X(MEM_OBJECT_ALLOCATION_FAILURE, -4) \
    X(OUT_OF_HOST_MEMORY, -6) \
    X(DEVICE_TYPE_GPU, 1 << 2) \
    X(DEVICE_TYPE, 0x1000) \
    X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
    X(DEVICE_ADDRESS_BITS, 0x100D) \
    X(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
    X(DEVICE_SINGLE_FP_CONFIG, 0x101B) \
    X(DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
    X(DEVICE_NAME, 0x102B) \
    X(DEVICE_EXTENSIONS, 0x1030) \
    X(DEVICE_SVM_CAPABILITIES, 0x1053) \
    X(DEVICE_IL_VERSION, 0x105B) \
    X(DEVICE_SVM_COARSE_GRAIN_BUFFER, 1 << 0) \
    X(FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7) \
    X(QUEUE_PROPERTIES, 0x1093) \
    X(QUEUE_PROFILING_ENABLE, 1 << 1) \
    X(MEM_READ_WRITE, 1 << 0) \
    X(PROGRAM_BUILD_LOG, 0x1183) \
    X(KERNEL_EXEC_INFO_SVM_PTRS, 0x11B6) \
    X(PROFILING_COMMAND_END, 0x1283)

enum {
#define OPENCL_CONSTANT(name, value) OPENCL_##name = (value),
    OPENCL_CONSTANTS(OPENCL_CONSTANT)
#undef OPENCL_CONSTANT
};

#define OPENCL_DEVICE_TYPE_ALL UINT64_C(0xFFFFFFFF)

/* The events that a command waits for, and the one that it gives. */
#define OPENCL_EVENTS uint32_t, const opencl_event *, opencl_event *

/* Each is its result, its name without "cl", and its parameters. */
#define OPENCL_FUNCTIONS(X) \
    X(int32_t, GetPlatformIDs, uint32_t, opencl_platform *, uint32_t *) \
    X(int32_t, GetDeviceIDs, opencl_platform, uint64_t, uint32_t, opencl_id *, uint32_t *) \
    X(int32_t, GetDeviceInfo, opencl_id, uint32_t, size_t, void *, size_t *) \
    X(opencl_context, CreateContext, const intptr_t *, uint32_t, const opencl_id *, \
      void (*)(const char *, const void *, size_t, void *), void *, int32_t *) \
    X(int32_t, ReleaseContext, opencl_context) \
    X(opencl_queue, CreateCommandQueueWithProperties, opencl_context, opencl_id, const uint64_t *, int32_t *) \
    X(void *, SVMAlloc, opencl_context, uint64_t, size_t, uint32_t) \
    X(int32_t, EnqueueSVMFree, opencl_queue, uint32_t, void **, void (*)(opencl_queue, uint32_t, void **, void *), \
      void *, OPENCL_EVENTS) \
    X(int32_t, EnqueueSVMMemcpy, opencl_queue, uint32_t, void *, const void *, size_t, OPENCL_EVENTS) \
    X(opencl_program, CreateProgramWithIL, opencl_context, const void *, size_t, int32_t *) \
    X(opencl_program, CreateProgramWithSource, opencl_context, uint32_t, const char **, const size_t *, int32_t *) \
    X(int32_t, BuildProgram, opencl_program, uint32_t, const opencl_id *, const char *, \
      void (*)(opencl_program, void *), void *) \
    X(int32_t, GetProgramBuildInfo, opencl_program, opencl_id, uint32_t, size_t, void *, size_t *) \
    X(int32_t, ReleaseProgram, opencl_program) \
    X(opencl_kernel, CreateKernel, opencl_program, const char *, int32_t *) \
    X(int32_t, ReleaseKernel, opencl_kernel) \
    X(int32_t, SetKernelArg, opencl_kernel, uint32_t, size_t, const void *) \
    X(int32_t, SetKernelExecInfo, opencl_kernel, uint32_t, size_t, const void *) \
    X(int32_t, EnqueueNDRangeKernel, opencl_queue, opencl_kernel, uint32_t, const size_t *, const size_t *, \
      const size_t *, OPENCL_EVENTS) \
    X(int32_t, EnqueueMarkerWithWaitList, opencl_queue, OPENCL_EVENTS) \
    X(int32_t, GetEventProfilingInfo, opencl_event, uint32_t, size_t, void *, size_t *) \
    X(int32_t, ReleaseEvent, opencl_event) \
    X(int32_t, Flush, opencl_queue) \
    X(int32_t, Finish, opencl_queue)

typedef struct opencl_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): they are a type and a name. */
#define OPENCL_FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);
    OPENCL_FUNCTIONS(OPENCL_FUNCTION)
#undef OPENCL_FUNCTION
} opencl_api;

#endif
