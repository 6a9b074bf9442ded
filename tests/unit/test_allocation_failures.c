/* Refuses each of our allocations in turn, from parsing to the result: an error, no leak, and then success. */
#include "runtime/launch.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/random_tensors.h"

#include <stdlib.h>
#include <string.h>

static serrate_status parse_and_call(const char *source, const serrate_value *arguments, serrate_error *err) {
    serrate_kernel *kernel = NULL;
    serrate_tensor *result = NULL;
    serrate_status status = serrate_kernel_parse(source, strlen(source), NULL, &kernel, err);
    if (status == SERRATE_OK)
        status = serrate_kernel_call(kernel, arguments, RANDOM_ARGUMENT_COUNT, &result, 1, NULL, err);
    serrate_tensor_release(result);
    serrate_kernel_destroy(kernel);
    return status;
}

static void every_refusal_is_an_error(void **state) {
    int64_t refusals = 0;
    for (bool has_refused = true; has_refused; refusals++) {
        serrate_value arguments[RANDOM_ARGUMENT_COUNT];
        random_arguments(&(dice){7}, (random_shape){SERRATE_FLOAT32, 4, 3, 60}, arguments);
        serrate_error err;
        guarded_refuse_after(refusals);
        serrate_status status = parse_and_call(*state, arguments, &err);
        has_refused = guarded_has_refused();
        guarded_refuse_after(-1);
        /* The disk cache does without memory, by compiling. */
        if (!has_refused || status != SERRATE_NO_MEMORY)
            assert_ok(status, &err);
        random_arguments_release(arguments);
        memory_drain_pool();
        assert_int_equal(guarded_live_blocks(), 0);
    }
    assert_true(refusals > 10);
}

int main(void) {
    memory_use(&guarded_allocator);
    serrate_threads_set(1);
    launch_set_task_work(100);
    const struct CMUnitTest tests[] = {
        {"scratch and chunks", every_refusal_is_an_error,
         .initial_state = "def f(" RANDOM_PARAMETERS "): return (softmax(w.sum(2, keepdim=True), 1) * w).sum(1)"},
        {"offsets and temporaries", every_refusal_is_an_error,
         .initial_state =
             "def f(" RANDOM_PARAMETERS "): return masked_select(x, x > x.mean(), dim=1)[:, :, None] * z[:, None]"},
        {"in place", every_refusal_is_an_error,
         .initial_state = "def f(" RANDOM_PARAMETERS "): return x.sub_(y.sort(1).values)"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
