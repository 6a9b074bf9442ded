/* The part of CUDA's driver API that Serrate calls, so that building needs no toolkit. A test compiles it beside
 * cuda.h, which is why the handles have that header's tags. */
#ifndef SERRATE_RUNTIME_DEVICE_CUDA_API_H
#define SERRATE_RUNTIME_DEVICE_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned cuda_result;
typedef unsigned long long cuda_address;
typedef struct CUctx_st *cuda_context;
typedef struct CUevent_st *cuda_event;
typedef struct CUfunc_st *cuda_function;
typedef struct CUgraph_st *cuda_graph;
typedef struct CUgraphNode_st *cuda_graph_node;
typedef struct CUmod_st *cuda_module;
typedef struct CUstream_st *cuda_stream;
typedef struct CUuserObject_st *cuda_user_object;

/* Our name, cuda.h's name, and the value. */
#define CUDA_CONSTANTS(X) \
    X(CUDA_OK, CUDA_SUCCESS, 0) \
    X(CUDA_NO_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100) \
    X(CUDA_PTX_TOO_NEW, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222) \
    X(CUDA_NOT_READY, CUDA_ERROR_NOT_READY, 600) \
    X(CUDA_IS_CAPTURING, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900) \
    X(CUDA_CAPTURE_IS_ACTIVE, CU_STREAM_CAPTURE_STATUS_ACTIVE, 1) \
    X(CUDA_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
    X(CUDA_DESTRUCTOR_IS_UNORDERED, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1) \
    X(CUDA_MOVE_REFERENCE, CU_GRAPH_USER_OBJECT_MOVE, 1) \
    X(CUDA_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CUDA_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CUDA_JIT_LOG, CU_JIT_ERROR_LOG_BUFFER, 5) \
    X(CUDA_JIT_LOG_SIZE, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6) \
    X(CUDA_EVENT_TIMED, CU_EVENT_DEFAULT, 0) \
    X(CUDA_EVENT_UNTIMED, CU_EVENT_DISABLE_TIMING, 2) \
    X(CUDA_LAUNCH_END, CU_LAUNCH_PARAM_END_AS_INT, 0) \
    X(CUDA_LAUNCH_ARGUMENTS, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1) \
    X(CUDA_LAUNCH_ARGUMENTS_SIZE, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

/* Our name, cuda.h's name, the suffix of its symbol, and the parameters. The driver's version comes first, to be
 * asked for even if a later function is missing. */
#define CUDA_FUNCTIONS(X) \
    X(driver_version, cuDriverGetVersion, "", int *) \
    X(error_string, cuGetErrorString, "", cuda_result, const char **) \
    X(initialize, cuInit, "", unsigned) \
    X(device_count, cuDeviceGetCount, "", int *) \
    X(device_at, cuDeviceGet, "", int *, int) \
    X(device_name, cuDeviceGetName, "", char *, int, int) \
    X(device_attribute, cuDeviceGetAttribute, "", int *, unsigned, int) \
    X(device_memory, cuDeviceTotalMem, "_v2", size_t *, int) \
    X(retain_context, cuDevicePrimaryCtxRetain, "", cuda_context *, int) \
    X(push_context, cuCtxPushCurrent, "_v2", cuda_context) \
    X(pop_context, cuCtxPopCurrent, "_v2", cuda_context *) \
    X(wait_for_context, cuCtxSynchronize, "", void) \
    X(allocate, cuMemAlloc, "_v2", cuda_address *, size_t) \
    X(free_memory, cuMemFree, "_v2", cuda_address) \
    X(upload, cuMemcpyHtoDAsync, "_v2", cuda_address, const void *, size_t, cuda_stream) \
    X(download, cuMemcpyDtoHAsync, "_v2", void *, cuda_address, size_t, cuda_stream) \
    X(copy_within, cuMemcpyDtoDAsync, "_v2", cuda_address, cuda_address, size_t, cuda_stream) \
    X(load_module, cuModuleLoadDataEx, "", cuda_module *, const void *, unsigned, unsigned *, void **) \
    X(unload_module, cuModuleUnload, "", cuda_module) \
    X(find_function, cuModuleGetFunction, "", cuda_function *, cuda_module, const char *) \
    X(launch, cuLaunchKernel, "", cuda_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      cuda_stream, void **, void **) \
    X(stream_id, cuStreamGetId, "", cuda_stream, unsigned long long *) \
    X(wait_for_stream, cuStreamSynchronize, "", cuda_stream) \
    X(make_stream_wait, cuStreamWaitEvent, "", cuda_stream, cuda_event, unsigned) \
    X(describe_capture, cuStreamGetCaptureInfo, "_v2", cuda_stream, unsigned *, uint64_t *, cuda_graph *, \
      const cuda_graph_node **, size_t *) \
    X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, "", unsigned *) \
    X(create_user_object, cuUserObjectCreate, "", cuda_user_object *, void *, void (*)(void *), unsigned, unsigned) \
    X(attach_user_object, cuGraphRetainUserObject, "", cuda_graph, cuda_user_object, unsigned, unsigned) \
    X(release_user_object, cuUserObjectRelease, "", cuda_user_object, unsigned) \
    X(create_event, cuEventCreate, "", cuda_event *, unsigned) \
    X(destroy_event, cuEventDestroy, "_v2", cuda_event) \
    X(record_event, cuEventRecord, "", cuda_event, cuda_stream) \
    X(query_event, cuEventQuery, "", cuda_event) \
    X(wait_for_event, cuEventSynchronize, "", cuda_event) \
    X(elapsed_time, cuEventElapsedTime, "", float *, cuda_event, cuda_event)

enum {
#define CUDA_CONSTANT(ours, theirs, value) ours = (value),
    CUDA_CONSTANTS(CUDA_CONSTANT)
#undef CUDA_CONSTANT
};

typedef struct cuda_api {
#define CUDA_FUNCTION(ours, theirs, suffix, ...) cuda_result (*ours)(__VA_ARGS__); /* NOLINT(*-macro-parentheses) */
    CUDA_FUNCTIONS(CUDA_FUNCTION)
#undef CUDA_FUNCTION
} cuda_api;

#endif
