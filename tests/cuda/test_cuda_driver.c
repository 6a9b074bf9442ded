/* runtime/device/cuda.c against the stand-in driver, which ends the process at any misuse. */
#include "runtime/device/cuda_pool.h"
#include "runtime/device/device.h"
#include "tests/cuda/stand_in/driver.h"
#include "tests/support/testing.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { ITEMS = 512, BYTES = ITEMS * sizeof(int64_t), MEMORY_BYTES = 1 << 20 };

/* items[i] += amount */
static const char add_ptx[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry add(.param .u64 items, .param .u64 amount) {\n"
    ".reg .b32 %r<3>; .reg .b64 %rd<3>;\n"
    "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"
    "mad.lo.u32 %r0, %r0, %r1, %r2; ld.param.u64 %rd0, [items]; ld.param.u64 %rd1, [amount];\n"
    "mad.wide.u32 %rd0, %r0, 8, %rd0;\n"
    "ld.global.u64 %rd2, [%rd0];\n"
    "add.s64 %rd2, %rd2, %rd1; st.global.u64 [%rd0], %rd2; ret; }\n";

static stand_in_settings usual;
static serrate_error err;
static CUstream first, second; /* of device 0 */
static CUcontext contexts[2];

/* A device, with a pool of its own, lasts as long as the process. */
static serrate_status try_open(int index, device **out) {
    static device_record devices[128];
    static size_t count;
    assert_true(count < COUNT_OF(devices));
    devices[count] = (device_record){{&cuda_driver, index}, &cuda_extras};
    *out = &devices[count++].device;
    snprintf((*out)->label, sizeof(*out)->label, "cuda:%d", index);
    return cuda_driver.open(*out, &err);
}

static device *open_gpu(int index) {
    device *gpu;
    assert_ok(try_open(index, &gpu), &err);
    return gpu;
}

static void *allocate(device *gpu, void *stream, size_t size_bytes) {
    void *memory;
    assert_ok(cuda_driver.allocate(gpu, stream, size_bytes, &memory, &err), &err);
    return memory;
}

static void drain(device *gpu) {
    assert_ok(cuda_extras.trim(gpu, &err), &err);
}

static CUstream create_stream(void) {
    CUstream stream;
    CUcontext popped;
    assert_int_equal(cuCtxPushCurrent(contexts[0]) | cuStreamCreate(&stream, 0) | cuCtxPopCurrent(&popped), 0);
    return stream;
}

static void destroy_stream(CUstream stream) {
    CUcontext popped;
    assert_int_equal(cuCtxPushCurrent(contexts[0]) | cuStreamDestroy(stream) | cuCtxPopCurrent(&popped), 0);
}

static int start(void **state) {
    (void)state;
    stand_in.device_count = 2;
    stand_in.memory_bytes = MEMORY_BYTES;
    usual = stand_in;
    assert_int_equal(cuInit(0), 0);
    for (int i = 0; i < 2; i++) {
        CUdevice handle;
        assert_int_equal(cuDeviceGet(&handle, i), 0);
        assert_int_equal(cuDevicePrimaryCtxRetain(&contexts[i], handle), 0);
    }
    first = create_stream();
    second = create_stream();
    return 0;
}

static void assert_nothing_is_left(void) {
    CUcontext current;
    assert_int_equal(cuCtxGetCurrent(&current), 0);
    assert_null(current);
    assert_int_equal(stand_in_seen.allocations, 0);
    assert_int_equal(stand_in_seen.events, 0);
}

static int finish(void **state) {
    (void)state;
    stand_in = usual;
    assert_nothing_is_left();
    return 0;
}

/* ---- A job that uses every function of the driver ---- */

typedef struct job {
    device *gpu;
    void *stream, *other_stream;
    void *module, *kernel, *items, *copy;
    int64_t values[ITEMS];
    serrate_status launched;
    serrate_error err;
} job;

static void launch_add(void *context) {
    job *j = context;
    int64_t words[] = {(intptr_t)j->items, 1000};
    device_launch launch = {j->kernel, ITEMS / 128, 128, COUNT_OF(words), words};
    j->launched = cuda_driver.launch(j->gpu, j->stream, &launch, &j->err);
}

static serrate_status prepare(job *j) {
    for (int i = 0; i < ITEMS; i++)
        j->values[i] = i;
    TRY(cuda_driver.load(j->gpu, add_ptx, sizeof add_ptx, &j->module, &j->err));
    TRY(cuda_driver.find_kernel(j->gpu, j->module, "add", &j->kernel, &j->err));
    TRY(cuda_driver.allocate(j->gpu, j->stream, BYTES, &j->items, &j->err));
    TRY(cuda_driver.allocate(j->gpu, j->other_stream, BYTES, &j->copy, &j->err));
    return cuda_driver.copy(j->gpu, j->stream, DEVICE_UPLOAD, j->items, j->values, BYTES, &j->err);
}

static serrate_status work(job *j) {
    double seconds = -1;
    TRY(prepare(j));
    memset(j->values, 0, BYTES);
    TRY(cuda_driver.time(j->gpu, j->stream, launch_add, j, &seconds, &j->err));
    TRY(j->launched);
    launch_add(j);
    TRY(j->launched);
    TRY(cuda_driver.order(j->gpu, j->stream, j->other_stream, &j->err));
    TRY(cuda_driver.copy(j->gpu, j->other_stream, DEVICE_WITHIN, j->copy, j->items, BYTES, &j->err));
    TRY(cuda_driver.copy(j->gpu, j->other_stream, DEVICE_DOWNLOAD, j->values, j->copy, BYTES, &j->err));
    for (int i = 0; i < ITEMS; i++)
        if (j->values[i] != i + 2000 || seconds <= 0)
            return error_set(&j->err, SERRATE_BAD_VALUE, "a wrong result");
    return cuda_driver.synchronize(j->gpu, j->stream, &j->err);
}

static void clean_up(job *j) {
    if (j->items)
        cuda_driver.release(j->gpu, j->stream, j->items, BYTES);
    if (j->copy)
        cuda_driver.release(j->gpu, j->other_stream, j->copy, BYTES);
    if (j->module)
        cuda_driver.unload(j->gpu, j->module);
}

static void assert_works(device *gpu, void *stream, void *other_stream) {
    job j = {gpu, stream, other_stream};
    assert_ok(work(&j), &j.err);
    clean_up(&j);
    drain(gpu);
}

/* ---- Opening ---- */

static void a_device_is_named_with_its_own_capability(void **state) {
    (void)state;
    stand_in.capability = 121;
    device *gpu = open_gpu(1);
    assert_string_equal(gpu->name, "Simulated GPU 1");
    assert_string_equal(gpu->target, "cuda:sm_121");
}

static void what_is_missing_or_too_old_is_named(void **state) {
    (void)state;
    device *gpu;
    assert_refused(try_open(2, &gpu), &err, SERRATE_UNSUPPORTED, "no device cuda:2: the last one is cuda:1");
    stand_in.capability = 61;
    assert_refused(try_open(0, &gpu), &err, SERRATE_UNSUPPORTED, "it is sm_61, and Serrate needs sm_70");
    stand_in.device_count = 0;
    assert_refused(try_open(0, &gpu), &err, SERRATE_UNSUPPORTED, "found no device");
    stand_in.driver_version = 11080;
    assert_refused(try_open(0, &gpu), &err, SERRATE_UNSUPPORTED, "supports CUDA 11.8, and Serrate needs 12.0");
}

/* ---- Contexts and streams ---- */

static void work_runs_on_any_streams_of_any_device(void **state) {
    (void)state;
    assert_works(open_gpu(0), NULL, NULL);
    assert_works(open_gpu(0), first, second);
    assert_works(open_gpu(1), CU_STREAM_LEGACY, CU_STREAM_PER_THREAD); /* NOLINT(performance-no-int-to-ptr) */
    assert_int_equal(stand_in_seen.modules, 0);
}

static void the_callers_context_stays_current(void **state) {
    (void)state;
    assert_int_equal(cuCtxPushCurrent(contexts[1]), 0);
    assert_works(open_gpu(0), first, second);
    CUcontext popped;
    assert_int_equal(cuCtxPopCurrent(&popped), 0);
    assert_ptr_equal(popped, contexts[1]);
}

/* The other tests pass only if they order their work, because the stand-in notices when it is not. */
static void streams_are_unordered_until_the_host_waits(void **state) {
    (void)state;
    job j = {open_gpu(0), first, second};
    assert_ok(prepare(&j), &j.err);
    launch_add(&j);
    stand_in.survives_misuse = true;
    assert_refused(cuda_driver.copy(j.gpu, second, DEVICE_WITHIN, j.copy, j.items, BYTES, &err), &err, SERRATE_INTERNAL,
                   "nothing orders the two");
    stand_in.survives_misuse = false;
    assert_ok(cuda_driver.synchronize(j.gpu, first, &err), &err);
    assert_ok(cuda_driver.copy(j.gpu, second, DEVICE_WITHIN, j.copy, j.items, BYTES, &err), &err);
    clean_up(&j);
    drain(j.gpu);
}

static void *work_repeatedly(void *context) {
    job *j = context;
    for (int i = 0; i < 20 && j->err.status == SERRATE_OK; i++) {
        *j = (job){j->gpu, j->stream, j->other_stream};
        (void)work(j);
        clean_up(j);
    }
    return NULL;
}

/* The per-thread stream is one handle for as many streams as there are threads. */
static void threads_share_a_device(void **state) {
    (void)state;
    device *gpu = open_gpu(0);
    job jobs[4];
    pthread_t threads[COUNT_OF(jobs)];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = (job){gpu, CU_STREAM_PER_THREAD, first}; /* NOLINT(performance-no-int-to-ptr) */
        assert_int_equal(pthread_create(&threads[i], NULL, work_repeatedly, &jobs[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        pthread_join(threads[i], NULL);
        assert_ok(jobs[i].err.status, &jobs[i].err);
    }
    drain(gpu);
}

/* ---- Memory ---- */

static void memory_is_reused_on_its_own_stream_without_waiting(void **state) {
    (void)state;
    device *gpu = open_gpu(0);
    int64_t waits = stand_in_seen.context_waits;
    void *memory = allocate(gpu, first, 10000);
    cuda_driver.release(gpu, first, memory, 10000);
    const struct {
        void *stream;
        size_t size_bytes;
        bool is_reused;
    } requests[] = {{second, 10000}, {first, 10001}, {first, 5000}, {first, 10000, true}, {first, 9000, true}};
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        void *other = allocate(gpu, requests[i].stream, requests[i].size_bytes);
        assert_int_equal(other == memory, requests[i].is_reused);
        cuda_driver.release(gpu, requests[i].stream, other, requests[i].size_bytes);
    }
    assert_int_equal(stand_in_seen.context_waits, waits);
    drain(gpu);
}

static void memory_that_another_stream_used_is_reused_after_it(void **state) {
    (void)state;
    job j = {open_gpu(0), first, second};
    assert_ok(prepare(&j), &j.err);
    assert_ok(cuda_driver.copy(j.gpu, second, DEVICE_WITHIN, j.copy, (char *)j.items + 8, 8, &err), &err);
    int64_t waits = stand_in_seen.waits;
    cuda_driver.release(j.gpu, first, j.items, BYTES);
    assert_ptr_equal(allocate(j.gpu, first, BYTES), j.items);
    launch_add(&j);
    assert_ok(j.launched, &j.err);
    assert_int_equal(stand_in_seen.waits, waits);
    clean_up(&j);
    drain(j.gpu);
}

static void memory_may_outlive_its_stream(void **state) {
    (void)state;
    job j = {open_gpu(0), create_stream(), second};
    assert_ok(prepare(&j), &j.err);
    launch_add(&j);
    destroy_stream(j.stream);
    cuda_driver.release(j.gpu, j.stream, j.items, BYTES);

    /* A new stream has the old handle, but does not come after the old work. */
    void *old_items = j.items;
    assert_ptr_equal(create_stream(), j.stream);
    j.items = allocate(j.gpu, j.stream, BYTES);
    assert_ptr_not_equal(j.items, old_items);
    launch_add(&j);
    destroy_stream(j.stream);
    clean_up(&j);
    drain(j.gpu);
}

static void idle_memory_is_bounded_by_the_next_allocation(void **state) {
    (void)state;
    device *gpu = open_gpu(0);
    const struct {
        size_t count, size_bytes;
    } batches[] = {{1, MEMORY_BYTES}, {10, MEMORY_BYTES / 10}, {1000, 8}};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        void *blocks[1000];
        for (size_t k = 0; k < batches[i].count; k++)
            blocks[k] = allocate(gpu, NULL, batches[i].size_bytes);
        int64_t waits = stand_in_seen.context_waits;
        for (size_t k = 0; k < batches[i].count; k++)
            cuda_driver.release(gpu, NULL, blocks[k], batches[i].size_bytes);
        assert_int_equal(stand_in_seen.context_waits, waits);
        cuda_driver.release(gpu, NULL, allocate(gpu, NULL, 1000U << i), 1000U << i);
        assert_in_range(stand_in_seen.allocated_bytes, 0, MEMORY_BYTES / 4);
        assert_in_range(stand_in_seen.allocations, 0, CUDA_POOL_ALLOCATIONS);
        assert_int_equal(stand_in_seen.context_waits, waits + 1);
    }
    drain(gpu);
}

static void idle_memory_is_given_back_before_running_out(void **state) {
    (void)state;
    job j = {open_gpu(0), first, second};
    assert_ok(prepare(&j), &j.err);
    launch_add(&j);
    cuda_driver.release(j.gpu, first, j.items, BYTES);
    j.items = allocate(j.gpu, first, MEMORY_BYTES - BYTES);
    void *more;
    assert_refused(cuda_driver.allocate(j.gpu, first, 1, &more, &err), &err, SERRATE_NO_MEMORY,
                   "CUDA out of memory. Tried to allocate 1 bytes on cuda:0");
    clean_up(&j);
    assert_works(j.gpu, first, second);
}

/* ---- Failures ---- */

static void refused_code_comes_with_the_reason(void **state) {
    (void)state;
    device *gpu = open_gpu(0);
    void *module, *kernel;
    const char broken[] = ".version 7.0\n.target sm_70\n.address_size 64\n.nonsense\n";
    assert_refused(cuda_driver.load(gpu, broken, sizeof broken, &module, &err), &err, SERRATE_INTERNAL,
                   "while loading a kernel on cuda:0\nunknown directive, at line 4");
    const char too_new[] = ".version 9.9\n.target sm_70\n.address_size 64\n";
    assert_refused(cuda_driver.load(gpu, too_new, sizeof too_new, &module, &err), &err, SERRATE_UNSUPPORTED,
                   "the NVIDIA driver is too old");
    assert_refused(cuda_driver.load(gpu, add_ptx, sizeof add_ptx - 1, &module, &err), &err, SERRATE_BAD_VALUE,
                   "must end in a zero byte");
    assert_ok(cuda_driver.load(gpu, add_ptx, sizeof add_ptx, &module, &err), &err);
    assert_refused(cuda_driver.find_kernel(gpu, module, "sub", &kernel, &err), &err, SERRATE_INTERNAL, "'sub'");
    cuda_driver.unload(gpu, module);
    drain(gpu);
}

static void a_kernels_fault_is_an_error(void **state) {
    (void)state;
    job j = {open_gpu(0), first, second};
    assert_ok(prepare(&j), &j.err);
    int64_t words[] = {(intptr_t)j.items, 1};
    device_launch too_many = {j.kernel, ITEMS + 1, 1, COUNT_OF(words), words};
    assert_refused(cuda_driver.launch(j.gpu, first, &too_many, &err), &err, SERRATE_INTERNAL,
                   "at line 9: ld.global.u64 %rd2, [%rd0];");
    clean_up(&j);
    drain(j.gpu);
}

/* The result of these may be dropped: they give something back, or only serve to explain. */
static bool may_go_unreported(const char *call) {
    return strstr(call, "cuCtxPopCurrent") || strstr(call, "cuEventDestroy") || strstr(call, "cuDriverGetVersion") ||
           strstr(call, "CaptureMode") || strstr(call, "cuEventQuery");
}

static void each_call_may_fail(void **state) {
    (void)state;
    int64_t failures = 0;
    for (bool has_failed = true; has_failed; failures++) {
        stand_in_seen.failed_call = NULL;
        stand_in.failing_call = stand_in_seen.calls + failures + 1;
        job j = {NULL, first, second};
        serrate_status opened = try_open(0, &j.gpu), status = opened == SERRATE_OK ? work(&j) : opened;
        stand_in.failing_call = 0;
        has_failed = stand_in_seen.failed_call != NULL;
        if (has_failed && !may_go_unreported(stand_in_seen.failed_call)) {
            assert_int_not_equal(status, SERRATE_OK);
            assert_non_null(strstr(opened == SERRATE_OK ? j.err.message : err.message, "told to fail"));
        } else {
            assert_ok(status, &j.err);
        }
        if (opened != SERRATE_OK)
            assert_ok(cuda_driver.open(j.gpu, &err), &err);
        clean_up(&j);
        assert_works(j.gpu, first, second);
        assert_nothing_is_left();
        assert_int_equal(stand_in_seen.modules, 0);
    }
    assert_true(failures > 50);
}

int main(void) {
#define TEST(name) cmocka_unit_test_teardown(name, finish)
    const struct CMUnitTest tests[] = {
        TEST(a_device_is_named_with_its_own_capability),
        TEST(what_is_missing_or_too_old_is_named),
        TEST(work_runs_on_any_streams_of_any_device),
        TEST(the_callers_context_stays_current),
        TEST(streams_are_unordered_until_the_host_waits),
        TEST(threads_share_a_device),
        TEST(memory_is_reused_on_its_own_stream_without_waiting),
        TEST(memory_that_another_stream_used_is_reused_after_it),
        TEST(memory_may_outlive_its_stream),
        TEST(idle_memory_is_bounded_by_the_next_allocation),
        TEST(idle_memory_is_given_back_before_running_out),
        TEST(refused_code_comes_with_the_reason),
        TEST(a_kernels_fault_is_an_error),
        TEST(each_call_may_fail),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
