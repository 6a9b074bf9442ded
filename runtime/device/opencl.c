/* The OpenCL driver. Memory is coarse-grained shared virtual memory, which has plain addresses. A device has a context
 * of its own, so no caller can have a queue for it: all work goes to one in-order queue, and `stream` is always NULL.
 *
 * What is here lasts as long as a device or a module does, so it does not come from the caller's allocator. */
#include "runtime/device/device.h"

#include "runtime/core/util.h"
#include "runtime/device/opencl_devices.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENT = 64,
    SMALLEST_BLOCK_BYTES = 512,
    /* The pool holds at most so many blocks, and this share of the device's memory. */
    POOL_BLOCKS = 128,
    POOL_SHARE = 8,
};

typedef struct block {
    void *memory;
    size_t size_bytes;
} block;

typedef struct state {
    struct state *next;
    opencl_id id;
    opencl_context context;
    opencl_queue queue;
    size_t largest_block_bytes, pool_limit_bytes;

    pthread_mutex_t pool_lock;
    block pool[POOL_BLOCKS]; /* oldest first */
    int pool_count;
    size_t pooled_bytes;

    pthread_mutex_t kernel_lock; /* a kernel holds its arguments, so it is set up and launched by one thread */
    void *copy_kernel;
} state;

typedef struct module {
    opencl_program program;
    opencl_kernel *kernels;
    size_t kernel_count;
} module;

static serrate_status check(const device *device, const char *function, int32_t code, serrate_error *err) {
    if (code == OPENCL_SUCCESS)
        return SERRATE_OK;
    if (code == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE || code == OPENCL_OUT_OF_HOST_MEMORY)
        return error_set(err, SERRATE_NO_MEMORY, "%s is out of memory, in cl%s", device->label, function);
    return error_set(err, SERRATE_INTERNAL, "cl%s failed on %s with OpenCL error %d", function, device->label, code);
}

#define CALL(function, ...) check(device, #function, opencl.function(__VA_ARGS__), err)

/* --- Opening --- */

static state *_Atomic open_states;

/* An implementation that is still compiling or running a kernel crashes when exit() unloads it. */
static void finish_all(void) {
    for (const state *each = open_states; each && device_check_process(NULL) == SERRATE_OK; each = each->next)
        opencl.Finish(each->queue);
}

static serrate_status connect(const device *device, state *made, serrate_error *err) {
    TRY(opencl_find_device(device->index, &made->id, err));
    int32_t code;
    made->context = opencl.CreateContext(NULL, 1, &made->id, NULL, NULL, &code);
    TRY(check(device, "CreateContext", code, err));
    const uint64_t properties[] = {OPENCL_QUEUE_PROPERTIES, OPENCL_QUEUE_PROFILING_ENABLE, 0};
    made->queue = opencl.CreateCommandQueueWithProperties(made->context, made->id, properties, &code);
    if (code != OPENCL_SUCCESS)
        opencl.ReleaseContext(made->context);
    return check(device, "CreateCommandQueueWithProperties", code, err);
}

static serrate_status open_device(device *device, serrate_error *err) {
    state *made = calloc(1, sizeof *made);
    if (!made)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to open %s", device->label);
    serrate_status status = connect(device, made, err);
    if (status != SERRATE_OK) {
        free(made);
        return status;
    }
    made->largest_block_bytes = opencl_number(made->id, OPENCL_DEVICE_MAX_MEM_ALLOC_SIZE);
    made->pool_limit_bytes = opencl_number(made->id, OPENCL_DEVICE_GLOBAL_MEM_SIZE) / POOL_SHARE;
    pthread_mutex_init(&made->pool_lock, NULL);
    pthread_mutex_init(&made->kernel_lock, NULL);
    made->next = open_states;
    open_states = made;
    (void)atexit(finish_all);
    device->state = made;
    opencl_name(made->id, device->name, sizeof device->name);
    snprintf(device->target, sizeof device->target, "spirv");
    return SERRATE_OK;
}

/* --- Memory. The queue is in order, so a block can be reused while earlier work on it is still waiting. --- */

/* Sizes are rounded up by at most an eighth, so that blocks can serve again. */
static size_t block_size(const state *state, size_t size_bytes) {
    size_t step = SMALLEST_BLOCK_BYTES;
    while (step <= size_bytes / 16)
        step *= 2;
    size_t rounded = (size_bytes + step - 1) / step * step;
    return rounded < state->largest_block_bytes ? rounded : state->largest_block_bytes;
}

static void *remove_from_pool(state *state, int index) {
    block removed = state->pool[index];
    state->pool_count--;
    state->pooled_bytes -= removed.size_bytes;
    memmove(&state->pool[index], &state->pool[index + 1], (size_t)(state->pool_count - index) * sizeof removed);
    return removed.memory;
}

static void free_in_turn(const state *state, void *memory) {
    opencl.EnqueueSVMFree(state->queue, 1, &memory, NULL, NULL, 0, NULL, NULL);
    opencl.Flush(state->queue);
}

static void empty_pool(state *state) {
    while (state->pool_count > 0)
        free_in_turn(state, remove_from_pool(state, 0));
    opencl.Finish(state->queue);
}

static serrate_status trim(device *device, serrate_error *err) {
    (void)err;
    state *state = device->state;
    pthread_mutex_lock(&state->pool_lock);
    empty_pool(state);
    pthread_mutex_unlock(&state->pool_lock);
    return SERRATE_OK;
}

static void *take_block(state *state, size_t size_bytes) {
    for (int i = state->pool_count - 1; i >= 0; i--)
        if (state->pool[i].size_bytes == size_bytes)
            return remove_from_pool(state, i);
    void *memory = opencl.SVMAlloc(state->context, OPENCL_MEM_READ_WRITE, size_bytes, ALIGNMENT);
    if (memory)
        return memory;
    empty_pool(state);
    return opencl.SVMAlloc(state->context, OPENCL_MEM_READ_WRITE, size_bytes, ALIGNMENT);
}

static serrate_status allocate(device *device, void *stream, size_t size_bytes, void **out, serrate_error *err) {
    (void)stream;
    state *state = device->state;
    if (size_bytes > state->largest_block_bytes)
        return error_set(err, SERRATE_NO_MEMORY, "%s is out of memory: %zu bytes are more than its largest block, %zu",
                         device->label, size_bytes, state->largest_block_bytes);
    pthread_mutex_lock(&state->pool_lock);
    *out = take_block(state, block_size(state, size_bytes));
    pthread_mutex_unlock(&state->pool_lock);
    if (!*out)
        return error_set(err, SERRATE_NO_MEMORY, "%s is out of memory: it has no room for %zu bytes", device->label,
                         size_bytes);
    return SERRATE_OK;
}

static void release(device *device, void *stream, void *memory, size_t size_bytes) {
    (void)stream;
    state *state = device->state;
    block returned = {memory, block_size(state, size_bytes)};
    if (returned.size_bytes > state->pool_limit_bytes) {
        free_in_turn(state, memory);
        return;
    }
    pthread_mutex_lock(&state->pool_lock);
    while (state->pool_count == POOL_BLOCKS || state->pooled_bytes + returned.size_bytes > state->pool_limit_bytes)
        free_in_turn(state, remove_from_pool(state, 0));
    state->pool[state->pool_count++] = returned;
    state->pooled_bytes += returned.size_bytes;
    pthread_mutex_unlock(&state->pool_lock);
}

static serrate_status copy(device *device, void *stream, device_direction direction, void *to, const void *from,
                           size_t size_bytes, serrate_error *err) {
    (void)stream;
    const state *state = device->state;
    return CALL(EnqueueSVMMemcpy, state->queue, direction != DEVICE_WITHIN, to, from, size_bytes, 0, NULL, NULL);
}

/* --- Kernels --- */

static void append_build_log(const state *state, opencl_program program, serrate_error *err) {
    size_t size_bytes = 0;
    opencl.GetProgramBuildInfo(program, state->id, OPENCL_PROGRAM_BUILD_LOG, 0, NULL, &size_bytes);
    char *log = calloc(size_bytes + 1, 1);
    if (log)
        opencl.GetProgramBuildInfo(program, state->id, OPENCL_PROGRAM_BUILD_LOG, size_bytes, log, NULL);
    if (log && *log)
        error_append(err, ":\n%s", log);
    free(log);
}

static serrate_status build(const device *device, opencl_program program, serrate_error *err) {
    const state *state = device->state;
    bool can_round = opencl_number(state->id, OPENCL_DEVICE_SINGLE_FP_CONFIG) & OPENCL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    const char *options = can_round ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
    serrate_status status = CALL(BuildProgram, program, 1, &state->id, options, NULL, NULL);
    if (status != SERRATE_OK)
        append_build_log(state, program, err);
    return status;
}

static void unload(device *device, void *loaded) {
    (void)device;
    module *module = loaded;
    for (size_t i = 0; i < module->kernel_count; i++)
        opencl.ReleaseKernel(module->kernels[i]);
    if (module->program)
        opencl.ReleaseProgram(module->program);
    free(module->kernels);
    free(module);
}

static serrate_status load(device *device, const void *code, size_t size_bytes, void **out, serrate_error *err) {
    const state *state = device->state;
    module *made = calloc(1, sizeof *made);
    if (!made)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for an OpenCL program");
    int32_t result;
    made->program = opencl.CreateProgramWithIL(state->context, code, size_bytes, &result);
    serrate_status status = check(device, "CreateProgramWithIL", result, err);
    if (status == SERRATE_OK)
        status = build(device, made->program, err);
    if (status != SERRATE_OK)
        unload(device, made);
    *out = status == SERRATE_OK ? made : NULL;
    return status;
}

static serrate_status add_kernel(const device *device, module *module, const char *name, void **out,
                                 serrate_error *err) {
    opencl_kernel *kernels = realloc(module->kernels, (module->kernel_count + 1) * sizeof *kernels);
    if (!kernels)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for an OpenCL kernel");
    module->kernels = kernels;
    int32_t code;
    opencl_kernel kernel = opencl.CreateKernel(module->program, name, &code);
    TRY(check(device, "CreateKernel", code, err));
    *out = kernels[module->kernel_count++] = kernel;
    return SERRATE_OK;
}

static serrate_status find_kernel(device *device, void *module, const char *name, void **out, serrate_error *err) {
    state *state = device->state;
    pthread_mutex_lock(&state->kernel_lock);
    serrate_status status = add_kernel(device, module, name, out, err);
    pthread_mutex_unlock(&state->kernel_lock);
    return status;
}

static serrate_status enqueue(const device *device, const device_launch *launch, serrate_error *err) {
    const state *state = device->state;
    for (int i = 0; i < launch->word_count; i++)
        TRY(CALL(SetKernelArg, launch->kernel, (uint32_t)i, sizeof(int64_t), &launch->words[i]));
    if (launch->region_count > 0)
        TRY(CALL(SetKernelExecInfo, launch->kernel, OPENCL_KERNEL_EXEC_INFO_SVM_PTRS,
                 (size_t)launch->region_count * sizeof(void *), launch->regions));
    size_t group_size = (size_t)launch->group_size;
    size_t thread_count = (size_t)launch->group_count * group_size;
    TRY(CALL(EnqueueNDRangeKernel, state->queue, launch->kernel, 1, NULL, &thread_count, &group_size, 0, NULL, NULL));
    return CALL(Flush, state->queue);
}

static serrate_status launch(device *device, void *stream, const device_launch *launch, serrate_error *err) {
    (void)stream;
    state *state = device->state;
    pthread_mutex_lock(&state->kernel_lock);
    serrate_status status = enqueue(device, launch, err);
    pthread_mutex_unlock(&state->kernel_lock);
    return status;
}

/* OpenCL has no strided copy of shared virtual memory. */
static serrate_status make_copy_kernel(const device *device, serrate_error *err) {
    const char *source = "kernel void copy_runs(long to, long from, long to_pitch, long from_pitch, long run, long n) {"
                         "    for (long i = get_global_id(0); i < n * run; i += get_global_size(0))"
                         "        ((global char *)to)[i / run * to_pitch + i % run] ="
                         "            ((global const char *)from)[i / run * from_pitch + i % run];"
                         "}";
    state *state = device->state;
    int32_t code;
    opencl_program program = opencl.CreateProgramWithSource(state->context, 1, &source, NULL, &code);
    TRY(check(device, "CreateProgramWithSource", code, err));
    serrate_status status = build(device, program, err);
    if (status == SERRATE_OK) {
        state->copy_kernel = opencl.CreateKernel(program, "copy_runs", &code);
        status = check(device, "CreateKernel", code, err);
    }
    opencl.ReleaseProgram(program);
    return status;
}

static serrate_status copy_runs(device *device, void *stream, const device_runs *runs, serrate_error *err) {
    (void)stream;
    enum { MAX_GROUPS = 1 << 14 };
    state *state = device->state;
    const int64_t words[] = {(intptr_t)runs->to,     (intptr_t)runs->from, runs->to_pitch_bytes,
                             runs->from_pitch_bytes, runs->run_bytes,      runs->count};
    void *regions[] = {runs->to, (void *)runs->from};
    int64_t group_count = min_i64(ceil_div(runs->count * runs->run_bytes, DEVICE_GROUP_SIZE), MAX_GROUPS);
    pthread_mutex_lock(&state->kernel_lock);
    serrate_status status = state->copy_kernel ? SERRATE_OK : make_copy_kernel(device, err);
    device_launch launch = {state->copy_kernel, group_count, DEVICE_GROUP_SIZE, COUNT_OF(words), words,
                            COUNT_OF(regions),  regions};
    if (status == SERRATE_OK)
        status = enqueue(device, &launch, err);
    pthread_mutex_unlock(&state->kernel_lock);
    return status;
}

/* --- Waiting and timing --- */

static serrate_status synchronize(device *device, void *stream, serrate_error *err) {
    (void)stream;
    const state *state = device->state;
    return CALL(Finish, state->queue);
}

static serrate_status time_between(const device *device, opencl_event *markers, void (*work)(void *context),
                                   void *context, double *seconds, serrate_error *err) {
    const state *state = device->state;
    TRY(CALL(EnqueueMarkerWithWaitList, state->queue, 0, NULL, &markers[0]));
    TRY(CALL(Flush, state->queue));
    work(context);
    TRY(CALL(EnqueueMarkerWithWaitList, state->queue, 0, NULL, &markers[1]));
    TRY(CALL(Finish, state->queue));
    uint64_t nanoseconds[2];
    for (int i = 0; i < 2; i++)
        TRY(CALL(GetEventProfilingInfo, markers[i], OPENCL_PROFILING_COMMAND_END, sizeof(uint64_t), &nanoseconds[i],
                 NULL));
    *seconds = 1e-9 * (double)(nanoseconds[1] - nanoseconds[0]);
    return SERRATE_OK;
}

static serrate_status time_work(device *device, void *stream, void (*work)(void *context), void *context,
                                double *seconds, serrate_error *err) {
    (void)stream;
    opencl_event markers[2] = {0};
    serrate_status status = time_between(device, markers, work, context, seconds, err);
    for (int i = 0; i < 2; i++)
        if (markers[i])
            opencl.ReleaseEvent(markers[i]);
    return status;
}

const serrate_driver opencl_driver = {
    .version = SERRATE_DRIVER_VERSION,
    .name = "opencl",
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .load = load,
    .unload = unload,
    .find_kernel = find_kernel,
    .launch = launch,
    .synchronize = synchronize,
    .time = time_work,
};

const driver_extras opencl_extras = {
    .copy_runs = copy_runs,
    .trim = trim,
};
