/* The OpenCL driver: its declarations against Khronos's headers, and its behaviour on a real implementation. */
#include "runtime/device/opencl_api.h"
#include "tests/support/devices.h"
#include "tests/support/testing.h"

#define CL_TARGET_OPENCL_VERSION 210
#include <CL/cl.h>

#define SAME_CONSTANT(name, value) _Static_assert(OPENCL_##name == CL_##name, #name);
OPENCL_CONSTANTS(SAME_CONSTANT)
SAME_CONSTANT(DEVICE_TYPE_ALL, 0)

#define SAME_FUNCTION(result, name, ...) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(((opencl_api *)0)->name), __typeof__(&cl##name)), #name);
OPENCL_FUNCTIONS(SAME_FUNCTION)

static device *tested;

static void *take_and_return(size_t size_bytes) {
    device_buffer buffer;
    serrate_error err;
    assert_ok(device_take_buffer(tested, size_bytes, &buffer, &err), &err);
    assert_int_equal((uintptr_t)buffer.data % 64, 0);
    device_return_buffer(buffer);
    return buffer.data;
}

static void similar_sizes_share_a_block(void **state) {
    (void)state;
    void *first = take_and_return(1000000);
    assert_ptr_equal(take_and_return(1000100), first);
    assert_ptr_not_equal(take_and_return(2000000), first);
}

static void more_blocks_than_the_pool_holds_stay_distinct(void **state) {
    (void)state;
    enum { COUNT = 300 };
    static device_buffer buffers[COUNT];
    serrate_error err;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT; i++) {
            assert_ok(device_take_buffer(tested, sizeof i, &buffers[i], &err), &err);
            assert_ok(device_copy(tested, DEVICE_UPLOAD, buffers[i].data, &i, sizeof i, &err), &err);
        }
        for (int i = 0; i < COUNT; i++) {
            int held;
            assert_ok(device_copy(tested, DEVICE_DOWNLOAD, &held, buffers[i].data, sizeof held, &err), &err);
            assert_int_equal(held, i);
            device_return_buffer(buffers[i]);
        }
    }
}

static void malformed_code_is_an_error(void **state) {
    (void)state;
    void *module;
    serrate_error err;
    assert_refused(tested->driver->load(tested, "this is not SPIR-V.", 20, &module, &err), &err, SERRATE_INTERNAL,
                   "failed on opencl:0 with OpenCL error");
}

static void copy_half(void *context) {
    const device_buffer *buffer = context;
    size_t half = buffer->size_bytes / 2;
    assert_int_equal(device_copy(tested, DEVICE_WITHIN, buffer->data, (char *)buffer->data + half, half, NULL),
                     SERRATE_OK);
}

static void work_takes_some_time(void **state) {
    (void)state;
    device_buffer buffer;
    serrate_error err;
    double seconds = 0;
    assert_ok(device_take_buffer(tested, 1 << 22, &buffer, &err), &err);
    assert_ok(tested->driver->time(tested, NULL, copy_half, &buffer, &seconds, &err), &err);
    assert_true(seconds > 0);
    device_return_buffer(buffer);
}

static void it_has_one_stream(void **state) {
    serrate_error err;
    assert_ok(serrate_device_stream_set("opencl", NULL, &err), &err);
    assert_refused(serrate_device_stream_set("opencl", state, &err), &err, SERRATE_UNSUPPORTED,
                   "opencl:0 has only its default stream");
}

int main(void) {
    tested = require_device("opencl");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(similar_sizes_share_a_block), cmocka_unit_test(more_blocks_than_the_pool_holds_stay_distinct),
        cmocka_unit_test(malformed_code_is_an_error),  cmocka_unit_test(work_takes_some_time),
        cmocka_unit_test(it_has_one_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
