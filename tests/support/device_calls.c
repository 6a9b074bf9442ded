/* Calling a kernel on a device, with arguments and results on the CPU. */
#include "tests/support/device_calls.h"

#include "runtime/core/util.h"
#include "runtime/tensor/tensor.h"

#include <stdlib.h>

static void release_buffer(void *owner) {
    device_return_buffer(*(device_buffer *)owner);
    free(owner);
}

host_span host_span_of(const serrate_tensor *tensor) {
    int64_t lowest = INT64_MAX;
    int64_t highest = INT64_MIN;
    int64_t index[SERRATE_MAX_RANK];
    int rank = tensor->type.rank;
    for (bool more = tensor_first_index(tensor, rank, index); more; more = tensor_next_index(tensor, rank, index)) {
        int64_t offset = tensor_element_offset(tensor, index);
        lowest = min_i64(lowest, offset);
        highest = max_i64(highest, offset);
    }
    if (lowest > highest)
        return (host_span){0};
    int64_t element_bytes = serrate_dtype_size(tensor->type.dtype);
    return (host_span){(char *)tensor->data + (lowest * element_bytes),
                       (size_t)((highest - lowest + 1) * element_bytes)};
}

/* The device gets just the tensor's span, so that a driver can notice a stray access. */
static serrate_tensor *twin_on(device *device, const serrate_tensor *tensor) {
    serrate_layout layout = {sizeof layout};
    serrate_tensor_layout(tensor, &layout);
    serrate_error err;
    device_buffer *buffer = calloc(1, sizeof *buffer);
    assert_non_null(buffer);
    layout.device = device->label;
    layout.data = NULL;
    host_span span = host_span_of(tensor);
    if (span.size_bytes > 0) {
        assert_ok(device_take_buffer(device, span.size_bytes, buffer, &err), &err);
        assert_ok(device_copy(device, DEVICE_UPLOAD, buffer->data, span.start, span.size_bytes, &err), &err);
        layout.data = (char *)buffer->data - (span.start - (char *)tensor->data);
    }
    serrate_tensor *twin;
    assert_ok(serrate_tensor_wrap(&layout, release_buffer, buffer, &twin, &err), &err);
    return twin;
}

static void copy_back(const serrate_tensor *twin, serrate_tensor *tensor) {
    host_span span = host_span_of(tensor);
    serrate_error err;
    if (span.size_bytes > 0)
        assert_ok(device_copy(twin->device, DEVICE_DOWNLOAD, span.start,
                              (char *)twin->data + (span.start - (char *)tensor->data), span.size_bytes, &err),
                  &err);
}

serrate_status call_on_device(device *device, serrate_kernel *kernel, const serrate_value *arguments,
                              int argument_count, serrate_tensor **results, int result_capacity, int *result_count,
                              serrate_error *err) {
    if (!device)
        return serrate_kernel_call(kernel, arguments, argument_count, results, result_capacity, result_count, err);
    serrate_value twins[SERRATE_MAX_ARGUMENTS] = {0};
    for (int i = 0; i < argument_count; i++) {
        twins[i] = arguments[i];
        if (twins[i].kind == SERRATE_KIND_TENSOR)
            twins[i].as.tensor = twin_on(device, arguments[i].as.tensor);
    }
    serrate_status status =
        serrate_kernel_call(kernel, twins, argument_count, results, result_capacity, result_count, err);
    for (int i = 0; i < *result_count && status == SERRATE_OK; i++) {
        serrate_tensor *result = results[i];
        assert_ptr_equal(result->device, device);
        assert_ok(serrate_tensor_to(result, "cpu", &results[i], err), err);
        serrate_tensor_release(result);
    }
    for (int i = 0; i < argument_count; i++) {
        if (twins[i].kind != SERRATE_KIND_TENSOR)
            continue;
        copy_back(twins[i].as.tensor, arguments[i].as.tensor);
        serrate_tensor_release(twins[i].as.tensor);
    }
    return status;
}
