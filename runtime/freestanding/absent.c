/* What the rest of the runtime asks of devices and of stopping, where there is neither. No tensor is ever on a device,
 * so most of these are only linked. */
#include "runtime/core/stop.h"
#include "runtime/gpu/lengths.h"
#include "runtime/sort/rows.h"
#include "runtime/tensor/partition_away.h"
#include "runtime/tensor/partition_mirror.h"

#include <string.h>

// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

bool stop_is_wanted(void) {
    return false;
}

bool stop_is_known(void) {
    return false;
}

void stop_forbid(void) {}

static serrate_status refuse(serrate_error *err) {
    return error_set(err, SERRATE_UNSUPPORTED, "a freestanding library has no devices");
}

serrate_status device_open(const char *name, device **out, serrate_error *err) {
    *out = NULL;
    return !name || strcmp(name, "cpu") == 0 ? SERRATE_OK : refuse(err);
}

serrate_status device_take_buffer(device *device, size_t size_bytes, device_buffer *out, serrate_error *err) {
    return refuse(err);
}

void device_return_buffer(device_buffer buffer) {}

serrate_status device_copy(device *device, device_direction direction, void *to, const void *from, size_t size_bytes,
                           serrate_error *err) {
    return refuse(err);
}

serrate_status device_zeros(device *device, void **out, serrate_error *err) {
    return refuse(err);
}

serrate_status device_place_and_launch(const device_call *call, const plan_step *step, serrate_error *err) {
    return refuse(err);
}

serrate_status device_refuse_recording(device *device, const char *why, serrate_error *err) {
    return refuse(err);
}

serrate_status device_sum_lengths(const device_call *call, const plan_step *step, row_partition **out,
                                  serrate_error *err) {
    return refuse(err);
}

serrate_status partition_fetch(const row_partition *partition, serrate_error *err) {
    return SERRATE_OK;
}

bool partition_is_same_on_device(const row_partition *a, const row_partition *b) {
    return false;
}

void partition_mirror_destroy(partition_mirror *mirror) {}

serrate_status partition_mirror_rebased(row_partition *source, row_partition *rebased, device *device,
                                        serrate_error *err) {
    return refuse(err);
}

serrate_status sort_rows(const serrate_tensor *from, const serrate_tensor *extra, const serrate_tensor *to,
                         plan_sort_kind kind, serrate_error *err) {
    return error_set(err, SERRATE_UNSUPPORTED, "a freestanding library sorts only within its stages");
}

/* --- In place of runtime/tensor/transfer.c --- */

serrate_status tensor_refuse_devices(const device *a, const device *b, serrate_error *err) {
    return refuse(err);
}

serrate_status tensor_find_device(const serrate_value *values, int count, device **out, serrate_error *err) {
    *out = NULL;
    return SERRATE_OK;
}

serrate_status tensor_check_on_host(const serrate_tensor *tensor, const char *user, serrate_error *err) {
    return SERRATE_OK;
}

serrate_status tensor_fetch_offsets(const serrate_tensor *tensor, serrate_error *err) {
    return SERRATE_OK;
}

serrate_status tensor_copy_values(serrate_tensor *to, const serrate_tensor *from, serrate_error *err) {
    tensor_copy_host_values(to, from);
    return SERRATE_OK;
}

serrate_status tensor_copy_to(const serrate_tensor *tensor, device *device, serrate_tensor **out, serrate_error *err) {
    TRY(tensor_allocate_like(tensor, NULL, out, err));
    return tensor_copy_values(*out, tensor, err);
}

serrate_status tensor_move(serrate_tensor **tensor, device *device, serrate_error *err) {
    return SERRATE_OK;
}

serrate_status serrate_tensor_to(const serrate_tensor *tensor, const char *device_name, serrate_tensor **out,
                                 serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(tensor, err);
    device *device;
    TRY(device_open(device_name, &device, err));
    return tensor_copy_to(tensor, device, out, err);
}

// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
