/* NVIDIA GPUs, through the driver API. Work runs in the device's primary context, which PyTorch and the CUDA runtime
 * use too, so their memory and streams are valid here. Each call leaves the caller's current context as it was. */
#include "runtime/device/cuda_marks.h"
#include "runtime/device/cuda_pool.h"
#include "runtime/device/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_DRIVER = 12000,  /* CUDA 12.0, which brought cuStreamGetId */
    OLDEST_CAPABILITY = 70, /* before it, the threads of a warp could not wait for each other in teams */
    POOL_SHARE = 4,         /* of the device's memory, at most, lies idle */
};

typedef struct cuda_state {
    cuda_api api;
    int handle;
    _Atomic cuda_context context; /* NULL until there is work, since it takes hundreds of megabytes */
    cuda_pool pool;
} cuda_state;

static const char *describe(const cuda_api *api, cuda_result result) {
    const char *text = NULL;
    return api->error_string(result, &text) == CUDA_OK ? text : "unknown error";
}

static serrate_status report(const device *device, cuda_result result, const char *action, serrate_error *err) {
    const cuda_state *state = device->state;
    if (result == CUDA_OK)
        return SERRATE_OK;
    if (result == CUDA_IS_CAPTURING)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "this call has to wait for %s, so it cannot be captured in a CUDA graph. A call waits if it "
                         "checks data, learns a size, copies to or from the host, or is the first on its rows",
                         device->label);
    serrate_status status = result == CUDA_NO_MEMORY     ? SERRATE_NO_MEMORY
                            : result == CUDA_PTX_TOO_NEW ? SERRATE_UNSUPPORTED
                                                         : SERRATE_INTERNAL;
    return error_set(err, status, "CUDA error: %s (%u), while %s on %s", describe(&state->api, result), result, action,
                     device->label);
}

/* ---- Opening ---- */

/* Returns the first symbol that the library lacks, or NULL. */
static const char *find_functions(void *library, cuda_api *api) {
#define FIND(ours, theirs, suffix, ...) \
    if (!(*(void **)&api->ours = dlsym(library, #theirs suffix))) \
        return #theirs suffix;
    CUDA_FUNCTIONS(FIND)
#undef FIND
    return NULL;
}

static serrate_status open_library(cuda_api *api, serrate_error *err) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(err, SERRATE_UNSUPPORTED, "CUDA is not available: found no NVIDIA driver (%s)", dlerror());
    const char *missing = find_functions(library, api);
    int version = 0;
    if (api->driver_version && api->driver_version(&version) == CUDA_OK && version < OLDEST_DRIVER)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "CUDA is not available: the NVIDIA driver is too old. It supports CUDA %d.%d, and Serrate "
                         "needs %d.0 or later",
                         version / 1000, version % 1000 / 10, OLDEST_DRIVER / 1000);
    if (missing)
        return error_set(err, SERRATE_UNSUPPORTED, "CUDA is not available: libcuda.so.1 has no %s", missing);
    return SERRATE_OK;
}

static serrate_status check_index(const cuda_api *api, int index, serrate_error *err) {
    int count = 0;
    cuda_result result = api->initialize(0);
    if (result == CUDA_OK)
        result = api->device_count(&count);
    if (result != CUDA_OK && result != CUDA_NO_DEVICE)
        return error_set(err, SERRATE_UNSUPPORTED, "CUDA is not available: the NVIDIA driver did not start: %s (%u)",
                         describe(api, result), result);
    if (count == 0)
        return error_set(err, SERRATE_UNSUPPORTED, "CUDA is not available: the NVIDIA driver found no device");
    if (index >= count)
        return error_set(err, SERRATE_UNSUPPORTED, "there is no device cuda:%d: the last one is cuda:%d", index,
                         count - 1);
    return SERRATE_OK;
}

static serrate_status open_device(device *device, serrate_error *err) {
    cuda_state *state = device->state;
    const cuda_api *api = &state->api;
    TRY(open_library(&state->api, err));
    TRY(check_index(api, device->index, err));

    int handle, major, minor;
    size_t memory_bytes;
    const char *action = "examining the device";
    TRY(report(device, api->device_at(&handle, device->index), action, err));
    TRY(report(device, api->device_name(device->name, (int)sizeof device->name - 1, handle), action, err));
    TRY(report(device, api->device_attribute(&major, CUDA_CAPABILITY_MAJOR, handle), action, err));
    TRY(report(device, api->device_attribute(&minor, CUDA_CAPABILITY_MINOR, handle), action, err));
    TRY(report(device, api->device_memory(&memory_bytes, handle), action, err));
    int capability = major * 10 + minor;
    if (capability < OLDEST_CAPABILITY)
        return error_set(err, SERRATE_UNSUPPORTED, "%s (%s) is too old: it is sm_%d, and Serrate needs sm_%d or later",
                         device->label, device->name, capability, OLDEST_CAPABILITY);
    snprintf(device->target, sizeof device->target, "cuda:sm_%d", capability);

    state->handle = handle;
    state->pool = (cuda_pool){.api = api, .limit_bytes = memory_bytes / POOL_SHARE};
    return SERRATE_OK;
}

static serrate_status cuda_open(device *device, serrate_error *err) {
    /* From the C library, as it lasts longer than any memory_allocator. */
    if (!(device->state = calloc(1, sizeof(cuda_state))))
        return error_set(err, SERRATE_NO_MEMORY, "no memory to open %s", device->label);
    serrate_status status = open_device(device, err);
    if (status != SERRATE_OK) {
        free(device->state);
        device->state = NULL;
    }
    return status;
}

/* ---- Calls, each between enter() and leave() ---- */

static serrate_status enter(const device *device, const cuda_api **api, serrate_error *err) {
    cuda_state *state = device->state;
    *api = &state->api;
    cuda_context context = atomic_load(&state->context);
    if (!context) {
        TRY(report(device, state->api.retain_context(&context, state->handle), "starting a context", err));
        atomic_store(&state->context, context);
    }
    return report(device, state->api.push_context(context), "entering the context", err);
}

/* Reports `result`. A pop cannot fail after a push, unless the driver has shut down, which the next call will report.
 */
static serrate_status leave(const device *device, cuda_result result, const char *action, serrate_error *err) {
    const cuda_state *state = device->state;
    cuda_context popped;
    serrate_status status = report(device, result, action, err);
    (void)state->api.pop_context(&popped);
    return status;
}

static serrate_status enter_stream(const device *device, cuda_stream stream, const cuda_api **api, cuda_queue *queue,
                                   serrate_error *err) {
    TRY(enter(device, api, err));
    cuda_result result = cuda_queue_of(*api, stream, queue);
    return result == CUDA_OK ? SERRATE_OK : leave(device, result, "examining a stream", err);
}

/* The driver would refuse too, but would also give up the capture. */
static serrate_status enter_to_wait(const device *device, cuda_stream stream, const cuda_api **api,
                                    serrate_error *err) {
    cuda_queue queue;
    TRY(enter_stream(device, stream, api, &queue, err));
    return queue.capture == CUDA_NO_CAPTURE ? SERRATE_OK : leave(device, CUDA_IS_CAPTURING, "waiting", err);
}

static cuda_result note_uses(const device *device, const cuda_queue *queue, void *const *regions, int count) {
    cuda_state *state = device->state;
    cuda_result result = CUDA_OK;
    for (int i = 0; i < count && result == CUDA_OK; i++)
        if (regions[i] != atomic_load(&device_record_of(device)->zeros)) /* they are never given back */
            result = cuda_pool_note_use(&state->pool, queue, (uintptr_t)regions[i]);
    return result;
}

/* The driver takes integers in place of pointers, and gives addresses as integers. */
static void *as_pointer(uintptr_t value) {
    return (void *)value; /* NOLINT(performance-no-int-to-ptr) */
}

static serrate_status cuda_allocate(device *device, void *stream, size_t size_bytes, void **out, serrate_error *err) {
    cuda_state *state = device->state;
    const cuda_api *api;
    cuda_queue queue;
    TRY(enter_stream(device, stream, &api, &queue, err));
    cuda_address address = 0;
    cuda_result result = cuda_pool_take(&state->pool, &queue, size_bytes, &address);
    *out = as_pointer(address);
    serrate_status status = leave(device, result, "allocating memory", err);
    if (status == SERRATE_NO_MEMORY)
        error_write(err, status, "CUDA out of memory. Tried to allocate %zu bytes on %s", size_bytes, device->label);
    return status;
}

static void cuda_release(device *device, void *stream, void *memory, size_t size_bytes) {
    (void)stream, (void)size_bytes;
    cuda_state *state = device->state;
    cuda_pool_return(&state->pool, (uintptr_t)memory);
}

static serrate_status copy_within(device *device, void *stream, void *to, const void *from, size_t size_bytes,
                                  serrate_error *err) {
    const cuda_api *api;
    cuda_queue queue;
    TRY(enter_stream(device, stream, &api, &queue, err));
    cuda_result result = api->copy_within((uintptr_t)to, (uintptr_t)from, size_bytes, stream);
    if (result == CUDA_OK)
        result = note_uses(device, &queue, (void *[]){to, (void *)from}, 2);
    return leave(device, result, "copying", err);
}

static serrate_status cuda_copy(device *device, void *stream, device_direction direction, void *to, const void *from,
                                size_t size_bytes, serrate_error *err) {
    if (direction == DEVICE_WITHIN)
        return copy_within(device, stream, to, from, size_bytes, err);
    const cuda_api *api;
    TRY(enter_to_wait(device, stream, &api, err));
    cuda_result result = direction == DEVICE_UPLOAD ? api->upload((uintptr_t)to, from, size_bytes, stream)
                                                    : api->download(to, (uintptr_t)from, size_bytes, stream);
    /* An upload too: if the host's memory is pinned, the device reads it only when the stream gets there. */
    if (result == CUDA_OK)
        result = api->wait_for_stream(stream);
    return leave(device, result, "copying", err);
}

static serrate_status cuda_load(device *device, const void *code, size_t size_bytes, void **module,
                                serrate_error *err) {
    if (size_bytes == 0 || ((const char *)code)[size_bytes - 1] != '\0')
        return error_set(err, SERRATE_BAD_VALUE, "PTX must end in a zero byte");
    const cuda_api *api;
    TRY(enter(device, &api, err));
    char log[768] = "";
    unsigned options[] = {CUDA_JIT_LOG, CUDA_JIT_LOG_SIZE};
    void *values[] = {log, as_pointer(sizeof log - 1)};
    cuda_module loaded = NULL;
    unsigned mode = cuda_relax_capture(api);
    cuda_result result = api->load_module(&loaded, code, 2, options, values);
    cuda_restore_capture(api, mode);
    *module = loaded;
    serrate_status status = leave(device, result, "loading a kernel", err);
    if (result == CUDA_PTX_TOO_NEW)
        error_append(err, "; the NVIDIA driver is too old");
    if (status != SERRATE_OK && log[0])
        error_append(err, "\n%s", log);
    return status;
}

static void cuda_unload(device *device, void *module) {
    cuda_state *state = device->state;
    cuda_pool_retire(&state->pool, module);
}

static serrate_status cuda_find_kernel(device *device, void *module, const char *name, void **kernel,
                                       serrate_error *err) {
    const cuda_api *api;
    TRY(enter(device, &api, err));
    cuda_function function = NULL;
    cuda_result result = api->find_function(&function, module, name);
    *kernel = function;
    char action[128];
    snprintf(action, sizeof action, "looking up the kernel '%s'", name);
    return leave(device, result, action, err);
}

static serrate_status cuda_launch(device *device, void *stream, const device_launch *launch, serrate_error *err) {
    const cuda_api *api;
    cuda_queue queue;
    TRY(enter_stream(device, stream, &api, &queue, err));
    size_t size_bytes = (size_t)launch->word_count * sizeof *launch->words;
    void *arguments[] = {as_pointer(CUDA_LAUNCH_ARGUMENTS), (void *)launch->words,
                         as_pointer(CUDA_LAUNCH_ARGUMENTS_SIZE), &size_bytes, as_pointer(CUDA_LAUNCH_END)};
    cuda_result result = api->launch(launch->kernel, (unsigned)launch->group_count, 1, 1, (unsigned)launch->group_size,
                                     1, 1, 0, stream, NULL, size_bytes ? arguments : NULL);
    if (result == CUDA_OK)
        result = note_uses(device, &queue, launch->regions, launch->region_count);
    return leave(device, result, "launching a kernel", err);
}

static serrate_status cuda_synchronize(device *device, void *stream, serrate_error *err) {
    const cuda_api *api;
    TRY(enter_to_wait(device, stream, &api, err));
    return leave(device, api->wait_for_stream(stream), "waiting for a stream", err);
}

static cuda_result order_streams(const cuda_api *api, cuda_stream stream, cuda_stream waiter) {
    cuda_event event;
    cuda_result result = api->create_event(&event, CUDA_EVENT_UNTIMED);
    if (result != CUDA_OK)
        return result;
    if ((result = api->record_event(event, stream)) == CUDA_OK)
        result = api->make_stream_wait(waiter, event, 0);
    /* The driver keeps it for as long as the stream waits. */
    (void)api->destroy_event(event);
    return result;
}

static serrate_status cuda_order(device *device, void *stream, void *waiter, serrate_error *err) {
    if (stream == waiter)
        return SERRATE_OK;
    const cuda_api *api;
    TRY(enter(device, &api, err));
    return leave(device, order_streams(api, stream, waiter), "ordering two streams", err);
}

static cuda_result time_between(const cuda_api *api, cuda_stream stream, cuda_event start, cuda_event end,
                                void (*work)(void *context), void *context, float *milliseconds) {
    cuda_result result = api->record_event(start, stream);
    if (result != CUDA_OK)
        return result;
    work(context);
    if ((result = api->record_event(end, stream)) == CUDA_OK && (result = api->wait_for_event(end)) == CUDA_OK)
        result = api->elapsed_time(milliseconds, start, end);
    return result;
}

static serrate_status cuda_time(device *device, void *stream, void (*work)(void *context), void *context,
                                double *seconds, serrate_error *err) {
    const cuda_api *api;
    TRY(enter_to_wait(device, stream, &api, err));
    float milliseconds = 0;
    cuda_event start, end;
    cuda_result result = api->create_event(&start, CUDA_EVENT_TIMED);
    if (result == CUDA_OK) {
        if ((result = api->create_event(&end, CUDA_EVENT_TIMED)) == CUDA_OK) {
            result = time_between(api, stream, start, end, work, context, &milliseconds);
            (void)api->destroy_event(end);
        }
        (void)api->destroy_event(start);
    }
    *seconds = milliseconds / 1e3;
    return leave(device, result, "timing", err);
}

static serrate_status cuda_trim(device *device, serrate_error *err) {
    cuda_state *state = device->state;
    if (!atomic_load(&state->context))
        return SERRATE_OK;
    const cuda_api *api;
    TRY(enter_to_wait(device, device_stream(device), &api, err));
    return leave(device, cuda_pool_trim(&state->pool), "freeing memory", err);
}

static serrate_status cuda_mark_stream(device *device, void *stream, void **marks, serrate_error *err) {
    const cuda_api *api;
    cuda_queue queue;
    TRY(enter_stream(device, stream, &api, &queue, err));
    return leave(device, cuda_marks_add(api, &queue, (cuda_mark **)marks), "marking a stream", err);
}

static void cuda_forget_passed(device *device, void **marks, bool waits) {
    const cuda_api *api;
    if (enter(device, &api, NULL) != SERRATE_OK)
        return;
    cuda_marks_forget_passed(api, (cuda_mark **)marks, waits);
    (void)leave(device, CUDA_OK, "", NULL);
}

static serrate_status cuda_is_recording(device *device, void *stream, bool *out, serrate_error *err) {
    const cuda_api *api;
    cuda_queue queue;
    TRY(enter_stream(device, stream, &api, &queue, err));
    *out = queue.capture != CUDA_NO_CAPTURE;
    return leave(device, CUDA_OK, "", err);
}

/* NOLINTNEXTLINE(clang-diagnostic-overlength-strings) */
static const char chores[] =
#include "runtime/device/cuda_chores.h"
    ;

const serrate_driver cuda_driver = {
    .version = SERRATE_DRIVER_VERSION,
    .name = "cuda",
    .open = cuda_open,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .copy = cuda_copy,
    .load = cuda_load,
    .unload = cuda_unload,
    .find_kernel = cuda_find_kernel,
    .launch = cuda_launch,
    .synchronize = cuda_synchronize,
    .order = cuda_order,
    .time = cuda_time,
};

const driver_extras cuda_extras = {
    .trim = cuda_trim,
    .mark = cuda_mark_stream,
    .forget_passed = cuda_forget_passed,
    .is_recording = cuda_is_recording,
    .chores = chores,
};
