/* Eight threads compile and call at once. `./dev test` also runs this under ThreadSanitizer. */
#include "runtime/cpu/launch.h"
#include "tests/support/folders.h"
#include "tests/support/numbered_kernels.h"
#include "tests/support/testing.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { THREAD_COUNT = 8, ROUNDS = 4, ROW_COUNT = 1000, SHARED_NUMBER = 1000 };

/* All threads use these, which each test gets afresh. */
static serrate_tensor *x;
static serrate_kernel *shared_kernel;

typedef struct crew {
    bool (*job)(int thread, int round);
    pthread_barrier_t start;
    atomic_int started, failures;
} crew;

static void *work(void *context) {
    crew *all = context;
    int thread = atomic_fetch_add_explicit(&all->started, 1, memory_order_relaxed);
    pthread_barrier_wait(&all->start);
    for (int round = 0; round < ROUNDS; round++)
        if (!all->job(thread, round))
            atomic_fetch_add(&all->failures, 1);
    return NULL;
}

static bool compile_its_own(int thread, int round) {
    return numbered_run(2 + (round * THREAD_COUNT) + thread, x);
}

/* They load and drop the same code, and write and read the same cache entry. */
static bool compile_the_same(int thread, int round) {
    (void)thread;
    return numbered_run(100 + (round / 2), x);
}

static bool call_one_kernel(int thread, int round) {
    bool is_right = true;
    for (int i = 0; i < 10; i++) {
        serrate_threads_set(1 + ((thread + round + i) % 4));
        is_right &= numbered_call(shared_kernel, SHARED_NUMBER, x);
    }
    return is_right;
}

/* Many tasks fail at once, and the earliest is reported. */
static bool fail_together(int thread, int round) {
    static const char source[] = "def f(x): return x // (x.cumsum(1) - 3)";
    (void)thread, (void)round;
    serrate_kernel *kernel;
    serrate_tensor *result;
    serrate_error err;
    if (serrate_kernel_parse(source, strlen(source), NULL, &kernel, &err) != SERRATE_OK)
        return false;
    serrate_status status =
        serrate_kernel_call(kernel, &(serrate_value){SERRATE_KIND_TENSOR, .as.tensor = x}, 1, &result, 1, NULL, &err);
    serrate_kernel_destroy(kernel);
    return status == SERRATE_BAD_ARGUMENT && strstr(err.message, "ZeroDivisionError");
}

/* Each of LLVM's targets is set up on first use, while the others are at work. */
static bool explain_for_other_targets(int thread, int round) {
    static const char *const targets[] = {"x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu"};
    if (thread % 2)
        return compile_its_own(thread, ROUNDS + round);
    serrate_explain_options options = {sizeof options, "asm", targets[(thread + round) % 3], "(int64[n, *])"};
    char *text = NULL;
    bool is_right = serrate_kernel_explain(shared_kernel, NULL, 0, &options, &text, NULL) == SERRATE_OK;
    serrate_text_destroy(text);
    serrate_cache_info info = {.struct_size = sizeof info};
    serrate_cache_describe(&info);
    return is_right && info.directory;
}

static struct {
    const char *name;
    bool (*job)(int thread, int round);
} cases[] = {
    {"each compiles its own kernels", compile_its_own},
    {"all compile the same kernels", compile_the_same},
    {"all call one kernel", call_one_kernel},
    {"all fail", fail_together},
    {"some explain for other targets", explain_for_other_targets},
};

static void threads_do_not_disturb_each_other(void **state) {
    const __typeof__(cases[0]) *test = *state;
    serrate_threads_set(3);
    x = numbered_input(ROW_COUNT);
    shared_kernel = numbered_kernel(SHARED_NUMBER);
    crew all = {test->job};
    pthread_barrier_init(&all.start, NULL, THREAD_COUNT);
    pthread_t threads[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &all), 0);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(all.failures, 0);
    serrate_kernel_destroy(shared_kernel);
    serrate_tensor_release(x);
}

int main(void) {
    void *cache;
    if (folder_create(&cache) != 0 || setenv("SERRATE_CACHE_DIR", cache, 1) != 0)
        return EXIT_FAILURE;
    launch_set_task_work(2000);
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, threads_do_not_disturb_each_other, .initial_state = &cases[i]};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || folder_remove(&cache);
}
