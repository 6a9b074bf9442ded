/* Modules and launches. */
#include "tests/cuda/stand_in/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CUfunc_st {
    CUfunction next;
    CUmodule module;
    const ptx_function *kernel;
};

struct CUmod_st {
    CUmodule next;
    CUcontext context;
    ptx_module *program;
    CUfunction functions;
    progress launches;
};

static CUmodule modules;

static CUmodule *link_to(CUmodule module) {
    CUmodule *link = &modules;
    while (*link && *link != module)
        link = &(*link)->next;
    return link;
}

static CUresult check_module(CUmodule module) {
    REQUIRE(module && *link_to(module), CUDA_ERROR_INVALID_HANDLE, "that is no module, or it was unloaded");
    REQUIRE(module->context == context_current(), CUDA_ERROR_INVALID_HANDLE, "the module is another context's");
    return CUDA_SUCCESS;
}

/* CUDA 12.0 reads PTX 8.0, and they go up in step. */
static int newest_ptx_version(void) {
    return (int)((stand_in.driver_version / 1000 - 4) * 10 + stand_in.driver_version % 1000 / 10);
}

static CUresult compile(const char *text, ptx_module **out, ptx_fault *fault) {
    if (!(*out = ptx_module_parse(text, fault)))
        return call_refuse(CUDA_ERROR_INVALID_PTX, "a PTX JIT compilation failed");
    bool is_too_new = ptx_module_version(*out) > newest_ptx_version();
    if (!is_too_new && ptx_module_capability(*out) <= stand_in.capability)
        return CUDA_SUCCESS;
    snprintf(fault->message, sizeof fault->message, "the %s is too new", is_too_new ? ".version" : ".target");
    ptx_module_destroy(*out);
    return is_too_new ? call_refuse(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is of an unsupported version")
                      : call_refuse(CUDA_ERROR_INVALID_PTX, "a PTX JIT compilation failed");
}

static CUresult load(CUmodule *out, const char *text, unsigned option_count, const CUjit_option *options,
                     void *const *values) {
    char *log = NULL;
    size_t log_bytes = 0;
    for (unsigned i = 0; i < option_count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = values[i];
        else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            log_bytes = (uintptr_t)values[i];
        else
            return call_misuse(CUDA_ERROR_INVALID_VALUE, "the stand-in has no option %d", options[i]);
    }
    REQUIRE(!log == !log_bytes, CUDA_ERROR_INVALID_VALUE, "a log needs both a buffer and a size");
    ptx_module *program;
    ptx_fault fault;
    CUresult result = compile(text, &program, &fault);
    if (result != CUDA_SUCCESS) {
        snprintf(log, log_bytes, "%s", fault.message);
        return result;
    }
    if (!(*out = malloc(sizeof **out)))
        abort();
    **out = (struct CUmod_st){modules, context_current(), program};
    modules = *out;
    stand_in_seen.modules++;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions, CUjit_option *options,
                            void **optionValues) {
    CALL(NEEDS_CONTEXT, load(module, image, numOptions, options, optionValues));
}

static CUresult unload(CUmodule module) {
    CHECK(check_module(module));
    CHECK(graph_check_unsafe_call());
    REQUIRE(progress_covers(stream_host_progress(), &module->launches), CUDA_ERROR_ILLEGAL_STATE,
            "one of its kernels may still be running");
    *link_to(module) = module->next;
    for (CUfunction function = module->functions, next; function; function = next) {
        next = function->next;
        free(function);
    }
    ptx_module_destroy(module->program);
    free(module);
    stand_in_seen.modules--;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, unload(hmod));
}

static CUresult find_function(CUfunction *out, CUmodule module, const char *name) {
    CHECK(check_module(module));
    const ptx_function *kernel = ptx_module_kernel(module->program, name);
    if (!kernel)
        return call_refuse(CUDA_ERROR_NOT_FOUND, "named symbol not found");
    if (!(*out = malloc(sizeof **out)))
        abort();
    **out = (struct CUfunc_st){module->functions, module, kernel};
    module->functions = *out;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    CALL(NEEDS_CONTEXT, find_function(hfunc, hmod, name));
}

static CUresult check_function(CUfunction wanted) {
    for (CUmodule module = modules; module; module = module->next)
        for (CUfunction function = module->functions; function; function = function->next)
            if (function == wanted)
                return check_module(module);
    return call_misuse(CUDA_ERROR_INVALID_HANDLE, "that is no kernel, or its module was unloaded");
}

static CUresult read_arguments(void *const *extra, ptx_launch *launch) {
    for (; extra && (uintptr_t)extra[0] != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
        if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            launch->arguments = extra[1];
        else if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
            launch->arguments_bytes = *(const size_t *)extra[1];
        else
            return call_misuse(CUDA_ERROR_INVALID_VALUE, "an unknown setting in `extra`");
    }
    REQUIRE(!launch->arguments == !launch->arguments_bytes, CUDA_ERROR_INVALID_VALUE,
            "arguments need both a buffer and a size");
    return CUDA_SUCCESS;
}

typedef struct launch_node {
    CUfunction function;
    ptx_launch launch;
    int64_t arguments[512];
} launch_node;

static CUresult run(const void *arguments, CUstream stream) {
    const launch_node *node = arguments;
    CUfunction function = node->function;
    CHECK(check_function(function));
    ptx_launch launch = node->launch;
    launch.arguments = node->arguments;
    operation enqueued;
    CHECK(stream_enqueue(stream, &enqueued));
    function->module->launches.done[enqueued.stream] = enqueued.number;
    launch.regions = memory_regions(&launch.region_count);
    launch.seed = (uint64_t)stand_in.seed << 32 | (uint32_t)stand_in_seen.launches++;
    ptx_fault fault;
    bool has_run = ptx_run(&launch, &fault);
    CHECK(memory_note_launch(&enqueued));
    return has_run ? CUDA_SUCCESS : call_refuse(CUDA_ERROR_LAUNCH_FAILED, fault.message);
}

static CUresult start(CUfunction function, unsigned block_count, unsigned thread_count, CUstream stream,
                      void *const *extra) {
    CHECK(check_function(function));
    launch_node node = {function, {function->kernel, block_count, thread_count}};
    CHECK(read_arguments(extra, &node.launch));
    REQUIRE(node.launch.arguments_bytes <= sizeof node.arguments, CUDA_ERROR_INVALID_VALUE, "too many arguments");
    if (node.launch.arguments)
        memcpy(node.arguments, node.launch.arguments, node.launch.arguments_bytes);
    int id;
    CHECK(stream_find(stream, &id));
    return graph_capturing(id) ? graph_add(graph_capturing(id), run, &node, sizeof node) : run(&node, stream);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
                        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
    bool is_known =
        gridDimY == 1 && gridDimZ == 1 && blockDimY == 1 && blockDimZ == 1 && !sharedMemBytes && !kernelParams;
    CALL(NEEDS_CONTEXT, is_known ? start(f, gridDimX, blockDimX, hStream, extra)
                                 : call_misuse(CUDA_ERROR_INVALID_VALUE, "the stand-in takes one dimension, no dynamic "
                                                                         "shared memory, and arguments in `extra`"));
}
