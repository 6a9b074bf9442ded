/* The devices that are open, each thread's streams, and device memory. */
#include "runtime/device/device.h"

#include "runtime/core/float_modes.h"
#include "runtime/core/util.h"
#include "runtime/device/drivers.h"
#include "runtime/device/loans.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DEVICES_PER_DRIVER = 32, DEVICE_COUNT = DRIVERS_MOST * DEVICES_PER_DRIVER };

enum { PER_THREAD_STREAM = 2 }; /* CUDA's CU_STREAM_PER_THREAD */

static device_record devices[DEVICE_COUNT];
static atomic_bool is_open[DEVICE_COUNT];
static _Thread_local void *streams[DEVICE_COUNT];
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

/* A driver's threads and handles do not survive fork(), so a child that called it would hang or crash. */
static atomic_bool has_started_driver, is_forked;

static void note_fork(void) {
    atomic_store(&is_forked, atomic_load(&has_started_driver));
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

serrate_status device_check_process(serrate_error *err) {
    if (atomic_load_explicit(&is_forked, memory_order_relaxed))
        return error_set(err, SERRATE_BAD_ARGUMENT,
                         "devices cannot be used in a process that was forked after one was opened: start it with "
                         "exec, or with multiprocessing's 'spawn' method");
    return SERRATE_OK;
}

const char *serrate_device_kind(int index) {
    if (index <= 0)
        return index == 0 ? "cpu" : NULL;
    return drivers_at(index - 1) ? drivers_at(index - 1)->driver->name : NULL;
}

/* The number in "KIND:NUMBER", or zero for "KIND"; -1 for any other name. */
static long index_in(const char *name, const char *kind) {
    size_t length = strlen(kind);
    if (strncmp(name, kind, length) != 0)
        return -1;
    if (!name[length])
        return 0;
    const char *digits = name + length + 1;
    bool is_number = name[length] == ':' && *digits && !digits[strspn(digits, "0123456789")];
    return is_number ? strtol(digits, NULL, 10) : -1;
}

static serrate_status open_once(int slot, serrate_error *err) {
    atomic_store(&has_started_driver, true);
    pthread_mutex_lock(&opening);
    serrate_status status = SERRATE_OK;
    if (!atomic_load(&is_open[slot])) {
        const listed_driver *listed = drivers_at(slot / DEVICES_PER_DRIVER);
        devices[slot] = (device_record){{listed->driver, slot % DEVICES_PER_DRIVER}, listed->extras, slot};
        device *device = &devices[slot].device;
        snprintf(device->label, sizeof device->label, "%s:%d", device->driver->name, device->index);
        float_modes hosts; /* a driver's threads inherit these */
        float_modes_enter(&hosts, FLOAT_EXACT_SUBNORMALS);
        status = device->driver->open(device, err);
        float_modes_leave(&hosts);
        if (status == SERRATE_OK)
            status = drivers_check_target(device, err);
        atomic_store(&is_open[slot], status == SERRATE_OK);
    }
    pthread_mutex_unlock(&opening);
    return status;
}

serrate_status device_open(const char *name, device **out, serrate_error *err) {
    *out = NULL;
    if (!name || index_in(name, "cpu") == 0)
        return SERRATE_OK;
    for (int i = 0; drivers_at(i); i++) {
        long index = index_in(name, drivers_at(i)->driver->name);
        if (index < 0)
            continue;
        if (index >= DEVICES_PER_DRIVER)
            return error_set(err, SERRATE_UNSUPPORTED, "there is no device '%.40s': devices are numbered below %d",
                             name, DEVICES_PER_DRIVER);
        TRY(device_check_process(err));
        int slot = (i * DEVICES_PER_DRIVER) + (int)index;
        if (!atomic_load(&is_open[slot]))
            TRY(open_once(slot, err));
        *out = &devices[slot].device;
        return SERRATE_OK;
    }
    return drivers_refuse_name(name, err);
}

const char *device_label(const device *device) {
    return device ? device->label : "cpu";
}

int device_level(const device *device) {
    const char *number = strrchr(device->target, '_');
    return number ? (int)strtol(number + 1, NULL, 10) : 1;
}

void *device_stream(const device *device) {
    return streams[device_record_of(device)->slot];
}

serrate_status device_take_buffer(device *device, size_t size_bytes, device_buffer *out, serrate_error *err) {
    *out = (device_buffer){device, device_stream(device)};
    TRY(device_check_process(err));
    device_loans_repay(device, false);
    void *data = NULL;
    if (size_bytes > 0)
        TRY(device->driver->allocate(device, out->stream, size_bytes, &data, err));
    out->data = data;
    out->size_bytes = size_bytes;
    return SERRATE_OK;
}

void device_return_buffer(device_buffer buffer) {
    if (buffer.data && device_check_process(NULL) == SERRATE_OK)
        buffer.device->driver->release(buffer.device, buffer.stream, buffer.data, buffer.size_bytes);
}

serrate_status device_copy(device *device, device_direction direction, void *to, const void *from, size_t size_bytes,
                           serrate_error *err) {
    TRY(device_check_process(err));
    if (size_bytes == 0)
        return SERRATE_OK;
    TRY(device->driver->copy(device, device_stream(device), direction, to, from, size_bytes, err));
    if (direction == DEVICE_WITHIN)
        return device_loans_note_uses(device, (void *[]){to, (void *)from}, 2, err);
    device_loans_repay(device, false);
    return SERRATE_OK;
}

serrate_status device_launch_kernel(device *device, const device_launch *launch, serrate_error *err) {
    TRY(device_check_process(err));
    TRY(device->driver->launch(device, device_stream(device), launch, err));
    return device_loans_note_uses(device, launch->regions, launch->region_count, err);
}

serrate_status device_synchronize(device *device, serrate_error *err) {
    TRY(device_check_process(err));
    TRY(device->driver->synchronize(device, device_stream(device), err));
    device_loans_repay(device, false);
    return SERRATE_OK;
}

serrate_status device_refuse_recording(device *device, const char *why, serrate_error *err) {
    bool is_recording = false;
    TRY(device_check_process(err));
    if (device_extras(device)->is_recording)
        TRY(device_extras(device)->is_recording(device, device_stream(device), &is_recording, err));
    return is_recording ? error_set(err, SERRATE_UNSUPPORTED, "this call cannot be captured in a graph: %s", why)
                        : SERRATE_OK;
}

serrate_status device_copy_runs(device *device, const device_runs *runs, serrate_error *err) {
    TRY(device_check_process(err));
    bool are_spaced = runs->to_pitch_bytes >= runs->run_bytes && runs->from_pitch_bytes >= runs->run_bytes &&
                      max_i64(runs->to_pitch_bytes, runs->from_pitch_bytes) < INT32_MAX;
    if (runs->count > 1 && are_spaced && device_extras(device)->copy_runs)
        return device_extras(device)->copy_runs(device, device_stream(device), runs, err);
    for (int64_t i = 0; i < runs->count; i++)
        TRY(device_copy(device, DEVICE_WITHIN, runs->to + (i * runs->to_pitch_bytes),
                        runs->from + (i * runs->from_pitch_bytes), (size_t)runs->run_bytes, err));
    return SERRATE_OK;
}

serrate_status device_zeros(device *device, void **out, serrate_error *err) {
    static const int64_t zero;
    if ((*out = atomic_load(&device_record_of(device)->zeros)))
        return SERRATE_OK;
    device_buffer made;
    TRY(device_take_buffer(device, sizeof zero, &made, err));
    serrate_status status = device_copy(device, DEVICE_UPLOAD, made.data, &zero, sizeof zero, err);
    if (status == SERRATE_OK)
        status = device->driver->synchronize(device, made.stream, err);
    if (status != SERRATE_OK ||
        !atomic_compare_exchange_strong(&device_record_of(device)->zeros, &(void *){NULL}, made.data))
        device_return_buffer(made);
    *out = atomic_load(&device_record_of(device)->zeros);
    return status;
}

typedef struct timed_work {
    serrate_status (*work)(void *context, serrate_error *err);
    void *context;
    serrate_error *err;
    serrate_status status;
} timed_work;

static void do_timed_work(void *context) {
    timed_work *timed = context;
    timed->status = timed->work(timed->context, timed->err);
}

serrate_status device_time(device *device, serrate_status (*work)(void *context, serrate_error *err), void *context,
                           double *seconds, serrate_error *err) {
    timed_work timed = {work, context, err};
    if (device && device->driver->time) {
        TRY(device_check_process(err));
        TRY(device->driver->time(device, device_stream(device), do_timed_work, &timed, seconds, err));
        return timed.status;
    }
    struct timespec start;
    struct timespec end;
    if (device)
        TRY(device_synchronize(device, err));
    clock_gettime(CLOCK_MONOTONIC, &start);
    do_timed_work(&timed);
    if (device && timed.status == SERRATE_OK)
        TRY(device_synchronize(device, err));
    clock_gettime(CLOCK_MONOTONIC, &end);
    *seconds = (double)(end.tv_sec - start.tv_sec) + (1e-9 * (double)(end.tv_nsec - start.tv_nsec));
    return timed.status;
}

serrate_status serrate_device_describe(const char *name, serrate_device_info *info, serrate_error *err) {
    NEED(info, err);
    device *device;
    TRY(device_open(name, &device, err));
    serrate_device_info all = {info->struct_size, "cpu", "", "host"};
    if (device)
        all = (serrate_device_info){info->struct_size, device->label, device->name, device->target,
                                    device_stream(device)};
    COPY_SHARED_FIELDS(info, &all, info->struct_size);
    return SERRATE_OK;
}

/* Gives NULL for a device that has only the default stream, if that is the one meant. */
static serrate_status open_with_streams(const char *name, const void *stream, device **out, serrate_error *err) {
    TRY(device_open(name, out, err));
    if (*out && (*out)->driver->order)
        return SERRATE_OK;
    if (stream)
        return error_set(err, SERRATE_UNSUPPORTED, "%s has only its default stream", device_label(*out));
    *out = NULL;
    return SERRATE_OK;
}

serrate_status serrate_device_stream_set(const char *name, void *stream, serrate_error *err) {
    device *device;
    TRY(open_with_streams(name, stream, &device, err));
    /* Memory and mirrors belong to a handle, so it has to mean the same stream on every thread. */
    if ((uintptr_t)stream == PER_THREAD_STREAM)
        return error_set(err, SERRATE_UNSUPPORTED, "the per-thread default stream is not supported: create a stream");
    if (device)
        streams[device_record_of(device)->slot] = stream;
    return SERRATE_OK;
}

serrate_status serrate_device_stream_order(const char *name, void *stream, void *waiter, serrate_error *err) {
    device *device;
    TRY(open_with_streams(name, stream ? stream : waiter, &device, err));
    return device && stream != waiter ? device->driver->order(device, stream, waiter, err) : SERRATE_OK;
}

serrate_status serrate_device_synchronize(const char *name, serrate_error *err) {
    device *device;
    TRY(device_open(name, &device, err));
    return device ? device_synchronize(device, err) : SERRATE_OK;
}

serrate_status serrate_device_trim(const char *name, serrate_error *err) {
    device *device;
    TRY(device_open(name, &device, err));
    if (!device || !device_extras(device)->trim)
        return SERRATE_OK;
    device_loans_repay(device, true);
    return device_extras(device)->trim(device, err);
}
