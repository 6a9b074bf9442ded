/* Refuses each of our allocations in turn: an error, no leak, the arguments as they were, and then success. */
#include "runtime/core/error.h"
#include "runtime/cpu/launch.h"
#include "runtime/exchange/arrow.h"
#include "runtime/exchange/dlpack.h"
#include "tests/support/folders.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/random_tensors.h"
#include "tests/support/samples.h"

#include <stdlib.h>
#include <string.h>

typedef struct attempt {
    const char *source;
    serrate_value arguments[RANDOM_ARGUMENT_COUNT];
    serrate_kernel *kernel;
    serrate_tensor *result;
} attempt;

static serrate_status parse(attempt *at, serrate_error *err) {
    return at->kernel ? SERRATE_OK : serrate_kernel_parse(at->source, strlen(at->source), NULL, &at->kernel, err);
}

static serrate_status call(attempt *at, serrate_error *err) {
    TRY(parse(at, err));
    return serrate_kernel_call(at->kernel, at->arguments, RANDOM_ARGUMENT_COUNT, &at->result, 1, NULL, err);
}

static serrate_status explain(attempt *at, serrate_error *err) {
    TRY(parse(at, err));
    serrate_explain_options options = {sizeof options, "llvm", .signature = "({int8,bool}[n, *], float)"};
    char *text;
    TRY(serrate_kernel_explain(at->kernel, NULL, 0, &options, &text, err));
    serrate_text_destroy(text);
    return serrate_tensor_share(at->arguments[0].as.tensor, &at->result, err);
}

static serrate_status trace_row(void *context, serrate_builder *builder, const serrate_value *arguments, int count,
                                serrate_value *result, serrate_error *err) {
    serrate_value factors[] = {{0}, *(const serrate_value *)context};
    TRY(serrate_builder_call(builder, "sum", arguments, count, &factors[0], err));
    return serrate_builder_call(builder, "*", factors, 2, result, err);
}

static serrate_status trace_rows(void *context, serrate_builder *builder, const serrate_value *arguments, int count,
                                 serrate_value *result, serrate_error *err) {
    (void)count;
    return serrate_builder_vmap(builder, trace_row, context, arguments, 1, NULL, NULL, result, err);
}

/* It captures `table`. */
static serrate_status call_built(attempt *at, serrate_error *err) {
    if (!at->kernel)
        TRY(serrate_kernel_create(trace_rows, &at->arguments[8], NULL, &at->kernel, err));
    return call(at, err);
}

static serrate_status pass_through_arrow(attempt *at, serrate_error *err) {
    struct ArrowSchema schema;
    struct ArrowArray array;
    TRY(serrate_tensor_to_arrow(at->arguments[3].as.tensor, &schema, &array, err));
    serrate_status status = serrate_tensor_from_arrow(&schema, &array, &at->result, err);
    if (array.release)
        array.release(&array);
    schema.release(&schema);
    return status;
}

static serrate_status pass_through_dlpack(attempt *at, serrate_error *err) {
    struct DLManagedTensorVersioned *managed;
    TRY(serrate_tensor_to_dlpack(at->arguments[5].as.tensor, &managed, err));
    serrate_status status = serrate_tensor_from_dlpack(managed, &at->result, err);
    if (status != SERRATE_OK)
        managed->deleter(managed);
    return status;
}

typedef struct sweep {
    const char *name;
    serrate_status (*run)(attempt *at, serrate_error *err);
    const char *source;
    int thread_count;
    bool has_no_cache; /* so that every attempt compiles */
} sweep;

#define KERNEL(result) "def f(" RANDOM_PARAMETERS "): return " result

static sweep sweeps[] = {
    {"scratch and chunks", call, KERNEL("(softmax(w.sum(2, keepdim=True), 1) * w).sum(1)"), 1},
    {"offsets and temporaries", call, KERNEL("masked_select(x, x > x.mean(), dim=1)[:, :, None] * z[:, None]"), 1},
    {"in place", call, KERNEL("x.sub_(y.sort(1).values)"), 1},
    {"in place, directly", call, KERNEL("x.mul_(k)"), 1},
    {"in place, after a reduction", call, KERNEL("x.sub_(x.amax(1, keepdim=True))"), 1},
    {"in place, by rows", call, KERNEL("x.add_(m[:, :1])"), 1},
    {"in place, with a scan", call, KERNEL("x.add_(1).cumsum(1)"), 1},
    {"in place, with a sum", call, KERNEL("x.add_(1).sum(1)"), 1},
    {"in place, with a filter", call, KERNEL("masked_select(x.add_(1), y > 0, dim=1)"), 1},
    {"in place, with another result", call, KERNEL("x.add_(m[:, :1]) * 2"), 1},
    {"resizing", call, KERNEL("add(x, 1, out=clone(z))"), 1},
    {"on several threads", call, KERNEL("softmax(x, 1)"), 3},
    {"generating code", call, KERNEL("x + k"), 1, .has_no_cache = true},
    {"builder calls", call_built, NULL, 1},
    {"explaining", explain, "def f(x, y): return x + y", 1},
    {"Arrow", pass_through_arrow, NULL, 1},
    {"DLPack", pass_through_dlpack, NULL, 1},
};

static const char *cache_folder;

static attempt begin(const sweep *test) {
    attempt at = {test->source};
    random_arguments(&(dice){7}, (random_shape){SERRATE_FLOAT32, 4, 3, 60}, at.arguments);
    return at;
}

static void end(attempt *at) {
    serrate_tensor_release(at->result);
    serrate_kernel_destroy(at->kernel);
    random_arguments_release(at->arguments);
    memory_drain_pool();
}

/* A result that outlives all that it came from. */
static serrate_tensor *expected_result(const sweep *test) {
    attempt at = begin(test);
    serrate_error err;
    serrate_tensor *copy;
    assert_ok(test->run(&at, &err), &err);
    assert_ok(serrate_tensor_to(at.result, NULL, &copy, &err), &err);
    end(&at);
    return copy;
}

/* After a refusal the same kernel is tried again, so a write that had begun would spoil the result. */
static bool survives_refusal(const sweep *test, int64_t number, const serrate_tensor *expected) {
    attempt at = begin(test);
    serrate_error err;
    guarded_refuse_after(number);
    serrate_status status = test->run(&at, &err);
    bool has_refused = guarded_has_refused();
    guarded_refuse_after(-1);
    /* The disk cache does without memory, by compiling. */
    if (has_refused && status == SERRATE_NO_MEMORY) {
        assert_null(at.result);
        status = test->run(&at, &err);
    }
    assert_ok(status, &err);
    serrate_tensor *packed;
    assert_ok(serrate_tensor_to(at.result, NULL, &packed, &err), &err);
    assert_same_bits(packed, expected);
    serrate_tensor_release(packed);
    end(&at);
    return has_refused;
}

static void every_refusal_is_an_error(void **state) {
    const sweep *test = *state;
    serrate_threads_set(test->thread_count);
    setenv("SERRATE_CACHE_DIR", test->has_no_cache ? "" : cache_folder, 1);
    serrate_tensor *expected = expected_result(test);
    int64_t live_blocks = guarded_live_blocks();
    int64_t refusals = 0;
    for (; survives_refusal(test, refusals, expected); refusals++)
        assert_int_equal(guarded_live_blocks(), live_blocks);
    assert_true(refusals > 1);
    serrate_tensor_release(expected);
    memory_drain_pool();
    assert_int_equal(guarded_live_blocks(), 0);
}

int main(void) {
    void *folder;
    if (folder_create(&folder) != 0)
        return EXIT_FAILURE;
    cache_folder = folder;
    memory_use(&guarded_allocator);
    launch_set_task_work(100);
    struct CMUnitTest tests[COUNT_OF(sweeps)];
    for (size_t i = 0; i < COUNT_OF(sweeps); i++)
        tests[i] = (struct CMUnitTest){sweeps[i].name, every_refusal_is_an_error, .initial_state = &sweeps[i]};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || folder_remove(&folder);
}
