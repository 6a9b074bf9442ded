/* Whole kernel calls on the stand-in: with each driver call failing, with too little memory, and across streams and
 * devices. The answers are held against the CPU's. */
#include "runtime/device/chores.h"
#include "tests/cuda/stand_in/driver.h"
#include "tests/support/random_tensors.h"

#include <string.h>

static serrate_error err;

typedef struct call {
    serrate_kernel *kernel;
    serrate_value arguments[RANDOM_ARGUMENT_COUNT];
    serrate_tensor *result, *answer;
} call;

static void upload(call *c, const char *device) {
    random_arguments(&(dice){7}, (random_shape){SERRATE_INT32, 4, 3, 60}, c->arguments);
    for (int i = 0; i < RANDOM_ARGUMENT_COUNT; i++)
        if (c->arguments[i].kind == SERRATE_KIND_TENSOR) {
            serrate_tensor *on_cpu = c->arguments[i].as.tensor;
            assert_ok(serrate_tensor_to(on_cpu, device, &c->arguments[i].as.tensor, &err), &err);
            serrate_tensor_release(on_cpu);
        }
}

static serrate_status run(call *c) {
    serrate_tensor_release(c->result);
    serrate_tensor_release(c->answer);
    c->result = c->answer = NULL;
    TRY(serrate_kernel_call(c->kernel, c->arguments, RANDOM_ARGUMENT_COUNT, &c->result, 1, NULL, &err));
    return serrate_tensor_to(c->result, "cpu", &c->answer, &err);
}

static call start(const char *source) {
    call c = {0};
    assert_ok(serrate_kernel_parse(source, strlen(source), NULL, &c.kernel, &err), &err);
    return c;
}

static void release_tensors(call *c) {
    for (int i = 0; i < RANDOM_ARGUMENT_COUNT; i++)
        if (c->arguments[i].kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(c->arguments[i].as.tensor);
    serrate_tensor_release(c->result);
    serrate_tensor_release(c->answer);
    *c = (call){c->kernel};
}

static void finish(call *c) {
    release_tensors(c);
    serrate_kernel_destroy(c->kernel);
}

static void assert_answer_is_the_cpus(const call *c, const char *source) {
    call reference = start(source);
    upload(&reference, "cpu");
    assert_ok(run(&reference), &err);
    serrate_layout got = {sizeof got}, wanted = {sizeof wanted};
    serrate_tensor_layout(c->answer, &got);
    serrate_tensor_layout(reference.answer, &wanted);
    assert_int_equal(serrate_tensor_size_bytes(c->answer), serrate_tensor_size_bytes(reference.answer));
    assert_memory_equal(got.data, wanted.data, serrate_tensor_size_bytes(c->answer));
    finish(&reference);
}

static void assert_nothing_is_left(void) {
    for (int index = 0; index < 2; index++) {
        device *gpu;
        assert_ok(device_open(index ? "cuda:1" : "cuda:0", &gpu, &err), &err);
        assert_ok(device_zeros(gpu, &(void *){NULL}, &err), &err);
        void *zeros = device_record_of(gpu)->zeros;
        assert_ok(device_store(gpu, zeros, &(char){0}, 1, &err), &err);
        assert_ok(serrate_device_trim(gpu->label, &err), &err);
    }
    /* Each device keeps its zeros and its chores for good. */
    assert_int_equal(stand_in_seen.allocations, 2);
    assert_int_equal(stand_in_seen.modules, 2);
    assert_int_equal(stand_in_seen.events, 0);
}

static serrate_status upload_and_run(call *c, const char *device) {
    release_tensors(c);
    upload(c, device);
    return run(c);
}

static void recovers(call *c, const char *source) {
    assert_ok(upload_and_run(c, "cuda"), &err);
    assert_answer_is_the_cpus(c, source);
    finish(c);
    assert_nothing_is_left();
}

static void each_call_may_fail(void **state) {
    int64_t failures = 0, refusals = 0;
    for (bool has_failed = true; has_failed; failures++) {
        call c = start(*state);
        upload(&c, "cuda");
        stand_in_seen.failed_call = NULL;
        stand_in.failing_call = stand_in_seen.calls + failures + 1;
        serrate_status status = run(&c);
        stand_in.failing_call = 0;
        has_failed = stand_in_seen.failed_call != NULL;
        if (status != SERRATE_OK)
            assert_refused(status, &err, SERRATE_INTERNAL, "told to fail");
        refusals += status != SERRATE_OK;
        /* On the same arguments, which a failure must leave as they were. */
        if (status != SERRATE_OK && !c.result)
            assert_ok(run(&c), &err);
        if (c.answer)
            assert_answer_is_the_cpus(&c, *state);
        recovers(&c, *state);
    }
    /* The rest only give something back, or belong to a comparison that the host then makes. */
    assert_true(failures > 20 && refusals > failures / 2);
}

static void memory_may_run_out_anywhere(void **state) {
    int64_t usual_bytes = stand_in.memory_bytes, refusals = 0;
    for (serrate_status status = SERRATE_NO_MEMORY; status != SERRATE_OK; refusals++) {
        call c = start(*state);
        upload(&c, "cuda");
        stand_in.memory_bytes = stand_in_seen.allocated_bytes + (refusals * refusals * refusals);
        status = run(&c);
        stand_in.memory_bytes = usual_bytes;
        if (status != SERRATE_OK)
            assert_refused(status, &err, SERRATE_NO_MEMORY, "CUDA out of memory");
        recovers(&c, *state);
    }
    assert_true(refusals > 2);
}

static void one_kernel_serves_two_devices(void **state) {
    call c = start(*state);
    for (int i = 0; i < 3; i++) {
        assert_ok(upload_and_run(&c, i % 2 ? "cuda:1" : "cuda:0"), &err);
        assert_answer_is_the_cpus(&c, *state);
    }
    assert_int_equal(stand_in_seen.modules, 4);
    recovers(&c, *state);
}

/* The caller orders only its arguments. What a kernel keeps between calls, it must order itself. */
static void one_kernel_serves_two_streams(void **state) {
    CUdevice handle;
    CUcontext context;
    CUstream streams[2];
    assert_int_equal(cuDeviceGet(&handle, 0), 0);
    assert_int_equal(cuDevicePrimaryCtxRetain(&context, handle), 0);
    assert_int_equal(cuCtxPushCurrent(context), 0);
    assert_int_equal(cuStreamCreate(&streams[0], 0) | cuStreamCreate(&streams[1], 0), 0);

    call c = start(*state);
    serrate_tensor *results[4];
    upload(&c, "cuda");
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        assert_ok(serrate_device_stream_set("cuda", streams[i % 2], &err), &err);
        assert_ok(serrate_kernel_call(c.kernel, c.arguments, RANDOM_ARGUMENT_COUNT, &results[i], 1, NULL, &err), &err);
    }
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        assert_ok(serrate_device_stream_set("cuda", streams[i % 2], &err), &err);
        serrate_tensor_release(c.answer);
        assert_ok(serrate_tensor_to(results[i], "cpu", &c.answer, &err), &err);
        assert_answer_is_the_cpus(&c, *state);
        serrate_tensor_release(results[i]);
    }
    assert_ok(serrate_device_stream_set("cuda", NULL, &err), &err);
    recovers(&c, *state);
    assert_int_equal(cuStreamDestroy(streams[0]) | cuStreamDestroy(streams[1]) | cuCtxPopCurrent(&context), 0);
}

#define KERNEL(body) "def f(" RANDOM_PARAMETERS "): return " body
#define TESTS_OF(name, source) \
    {name ": each call may fail", each_call_may_fail, .initial_state = (source)}, \
        {name ": memory may run out", memory_may_run_out_anywhere, .initial_state = (source)}, { \
        name ": two devices", one_kernel_serves_two_devices, .initial_state = (source) \
    }

int main(void) {
    stand_in.device_count = 2;
    char *filter = KERNEL("masked_select(x, x > x.amax(1, keepdim=True) // 2, dim=1)");
    char *sort = KERNEL("x.sort(1).values.cumsum(1) + y.sum()");
    char *in_place = KERNEL("x.sub_(y.flip(1) // (y * y + 1))");
    const struct CMUnitTest tests[] = {
        TESTS_OF("filter", filter),
        TESTS_OF("sort", sort),
        TESTS_OF("in place", in_place),
        {"filter: two streams", one_kernel_serves_two_streams, .initial_state = filter},
        {"sort: two streams", one_kernel_serves_two_streams, .initial_state = sort},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
