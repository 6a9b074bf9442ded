/* What a host program may do to its process: fork, exit, pin itself, sit idle, trap, run out of mappings. Each test
 * runs in a new process, in which nothing has been set up yet. */
#include "runtime/core/quota.h"
#include "runtime/core/threads.h"
#include "runtime/cpu/launch.h"
#include "tests/support/numbered_kernels.h"
#include "tests/support/testing.h"

#include <fenv.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROW_COUNT = 1000, HUNG_SECONDS = 120 };

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition))

static _Noreturn void give_up(const char *condition) {
    fprintf(stderr, "not true: %s\n", condition);
    _exit(EXIT_FAILURE);
}

static serrate_tensor *x;

static pid_t start_child(void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(HUNG_SECONDS);
        body();
        _exit(EXIT_SUCCESS);
    }
    return child;
}

static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

/* --- Threads that never stop compiling --- */

static atomic_int next_number = 2, finished_count;

static void compile_one(void) {
    REQUIRE(numbered_run(atomic_fetch_add(&next_number, 1), x));
    atomic_fetch_add(&finished_count, 1);
}

static void *compile_for_ever(void *unused) {
    while (!unused)
        compile_one();
    return unused;
}

static void start_compiling(void) {
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_create(&(pthread_t){0}, NULL, compile_for_ever, NULL) == 0);
}

/* The first forks come while LLVM is still setting itself up, which is when it takes most of its locks. */
static void fork_amid_compiles(void) {
    pid_t children[6];
    start_compiling();
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        usleep(100U << (2 * i));
        children[i] = start_child(compile_one);
    }
    for (size_t i = 0; i < COUNT_OF(children); i++)
        REQUIRE(status_of(children[i]) == 0);
}

static void linger(void) {
    for (int until = atomic_load(&finished_count) + 3; atomic_load(&finished_count) < until;)
        usleep(1000);
}

/* The host's own handler runs after any that LLVM added later. */
static void exit_amid_compiles(void) {
    REQUIRE(atexit(linger) == 0);
    start_compiling();
    linger();
    exit(EXIT_SUCCESS);
}

/* --- The pool --- */

/* Counts the pool's threads, and gathers the lines of their status that start with `field`. */
static int describe_workers(const char *field, char lines[static 1024]) {
    glob_t found;
    int count = 0;
    lines[0] = '\0';
    REQUIRE(glob("/proc/self/task/*/status", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char line[256];
        FILE *status = fopen(found.gl_pathv[i], "re");
        REQUIRE(status);
        bool is_worker = fgets(line, sizeof line, status) && strcmp(line, "Name:\tserrate\n") == 0;
        count += is_worker;
        while (is_worker && fgets(line, sizeof line, status))
            if (strncmp(line, field, strlen(field)) == 0)
                snprintf(lines + strlen(lines), 1024 - strlen(lines), "%s", line);
        fclose(status);
    }
    globfree(&found);
    return count;
}

static int count_workers(void) {
    return describe_workers("Name", (char[1024]){0});
}

static serrate_kernel *inherited;

static void use_inherited_kernel(void) {
    REQUIRE(count_workers() == 0);
    REQUIRE(numbered_call(inherited, 7, x));
    REQUIRE(count_workers() == 2);
    serrate_kernel_destroy(inherited);
    compile_one();
}

static void fork_after_use(void) {
    inherited = numbered_kernel(7);
    REQUIRE(numbered_call(inherited, 7, x));
    REQUIRE(status_of(start_child(use_inherited_kernel)) == 0);
    REQUIRE(numbered_call(inherited, 7, x));
}

/* A thread that is asleep, and is not switched to, uses no CPU. */
static void sit_idle(void) {
    compile_one();
    char before[1024];
    char after[1024];
    do {
        usleep(20000);
        REQUIRE(describe_workers("State:\tS", before) == 2);
    } while (strcmp(before, "State:\tS (sleeping)\nState:\tS (sleeping)\n") != 0);
    describe_workers("voluntary_ctxt_switches", before);
    usleep(300000);
    describe_workers("voluntary_ctxt_switches", after);
    REQUIRE(before[0] && strcmp(before, after) == 0);
}

static void pin_to_one_core(void) {
    cpu_set_t cores;
    REQUIRE(sched_getaffinity(0, sizeof cores, &cores) == 0);
    serrate_threads_set(0);
    REQUIRE(serrate_threads_get() == min_i64(CPU_COUNT(&cores), quota_cores("")));

    int core = sched_getcpu();
    CPU_ZERO(&cores);
    CPU_SET((size_t)core, &cores);
    REQUIRE(sched_setaffinity(0, sizeof cores, &cores) == 0);
    serrate_threads_set(0);
    compile_one();
    REQUIRE(serrate_threads_get() == 1 && count_workers() == 0);

    serrate_threads_set(2);
    compile_one();
    char allowed[1024];
    REQUIRE(describe_workers("Cpus_allowed_list:", allowed) == 1);
    char *end;
    REQUIRE(strtol(allowed + strlen("Cpus_allowed_list:"), &end, 10) == core && *end == '\n');
}

/* A worker that took this signal would end the process. */
static void wait_for_a_signal(void) {
    compile_one();
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    REQUIRE(count_workers() == 2 && pthread_sigmask(SIG_BLOCK, &wanted, NULL) == 0);
    REQUIRE(kill(getpid(), SIGUSR1) == 0 && sigwaitinfo(&wanted, NULL) == SIGUSR1);
}

static void meet_rounding_upwards(void *all) {
    REQUIRE(fegetround() == FE_UPWARD);
    pthread_barrier_wait(all);
}

static void change_the_rounding(void) {
    compile_one();
    pthread_barrier_t all;
    pthread_barrier_init(&all, NULL, 3);
    REQUIRE(count_workers() == 2 && fesetround(FE_UPWARD) == 0);
    threads_run(3, meet_rounding_upwards, &all);
}

/* --- Floating-point modes --- */

/* Idle lanes divide by zero, constants are read and folded, and the math rounds by adding. */
static const char *const float_kernels[] = {
    "1 / x.flatten()[:5]",
    "(x * 0.7).exp().log(), (x / 3).sin(), (x / 7).bfloat16(), x.softmax(1)",
    "x.double() * (1 / 3 + 0.1 ** 2) + 1e-320 * 1e300 * 1e20, x * 1e39",
    "(x - x) / 0, (x * 1e30).square(), (x * 1e30).int(), (-x).sqrt(), x.double().tan()",
    "(1 / (x[:, :, None, None, None] * x[0, :, None, None] * x[0, :, None] + x[0])).log().sum()",
};

/* A result's bytes, without printing it, since that is done in the host's modes. */
static uint64_t digest_of_run(const char *source, serrate_tensor *argument) {
    serrate_parse_options options = {.struct_size = sizeof options, .is_expression = true};
    serrate_value named = {SERRATE_KIND_TENSOR, .name = "x", .as.tensor = argument};
    serrate_kernel *kernel;
    serrate_tensor *results[8];
    int count;
    REQUIRE(serrate_kernel_parse(source, strlen(source), &options, &kernel, NULL) == SERRATE_OK);
    REQUIRE(serrate_kernel_call(kernel, &named, 1, results, 8, &count, NULL) == SERRATE_OK);
    uint64_t digest = 0;
    for (int i = 0; i < count; i++) {
        for (size_t at = 0; at < serrate_tensor_size_bytes(results[i]); at++)
            digest = hash_mix(digest, ((const uint8_t *)results[i]->data)[at]);
        serrate_tensor_release(results[i]);
    }
    serrate_kernel_destroy(kernel);
    return digest;
}

static serrate_tensor *six_floats(void) {
    static float values[] = {1, 2, 3, 4, 5, 6};
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 2, (int64_t[]){2, 3}, .data = values};
    serrate_tensor *tensor;
    REQUIRE(serrate_tensor_wrap(&layout, NULL, NULL, &tensor, NULL) == SERRATE_OK);
    return tensor;
}

/* Most AArch64 CPUs cannot trap, and then only the flags and the rounding are tried. */
static void trap_and_round(void) {
    static const int roundings[] = {FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
    serrate_tensor *floats = six_floats();
    for (size_t i = 0; i < COUNT_OF(float_kernels); i++) {
        uint64_t digests[COUNT_OF(roundings)];
        for (size_t mode = 0; mode < COUNT_OF(roundings); mode++) {
            fesetenv(FE_DFL_ENV);
            fesetround(roundings[mode]);
            if (roundings[mode] != FE_TONEAREST)
                feenableexcept(FE_ALL_EXCEPT);
            int traps = fegetexcept();
            digests[mode] = digest_of_run(float_kernels[i], floats);
            REQUIRE(fetestexcept(FE_ALL_EXCEPT) == 0 && fegetround() == roundings[mode] && fegetexcept() == traps);
            REQUIRE(digests[mode] == digests[0]);
        }
    }
    feraiseexcept(FE_INVALID);
    digest_of_run(float_kernels[0], floats);
    REQUIRE(fetestexcept(FE_ALL_EXCEPT) == FE_INVALID);
}

#ifdef __x86_64__
static void flush_subnormals(void) {
    enum { FLUSHING = 0x8040 };
    static const char folded[] = "x.double() * (1e-320 * 1e300)";
    serrate_tensor *floats = six_floats();
    uint64_t exact = digest_of_run(folded, floats);
    uint64_t zeros = digest_of_run("x * 0", floats);
    REQUIRE(digest_of_run("x * 1e-20 * 1e-20", floats) != zeros);
    unsigned modes = __builtin_ia32_stmxcsr() | FLUSHING;
    __builtin_ia32_ldmxcsr(modes);
    REQUIRE(digest_of_run(folded, floats) == exact && digest_of_run("x * 1e-20 * 1e-20", floats) == zeros);
    REQUIRE(__builtin_ia32_stmxcsr() == modes);
}
#endif

/* --- Mappings --- */

static void use_up_the_mappings(void) {
    enum { MOST_PAGES = 1 << 21 };
    serrate_threads_set(1);
    compile_one();
    serrate_kernel *kernel = numbered_kernel(1000);
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, MOST_PAGES * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    /* Every other page gets another protection, and so each is a mapping. */
    size_t page = 1;
    while (page < MOST_PAGES && mprotect(pages + (page * page_bytes), page_bytes, PROT_READ) == 0)
        page += 2;
    if (page >= MOST_PAGES)
        return; /* this system has all but no limit */
    serrate_value argument = {SERRATE_KIND_TENSOR, .as.tensor = x};
    serrate_error err;
    REQUIRE(serrate_kernel_call(kernel, &argument, 1, (serrate_tensor *[2]){0}, 2, NULL, &err) == SERRATE_NO_MEMORY);
    REQUIRE(strstr(err.message, "vm.max_map_count"));
    REQUIRE(munmap(pages, MOST_PAGES * page_bytes) == 0 && numbered_call(kernel, 1000, x));
}

typedef struct process_case {
    const char *name;
    void (*body)(void);
    int attempts;
} process_case;

/* AddressSanitizer's own allocator does not survive a fork amid threads. */
#ifdef __SANITIZE_ADDRESS__
enum { FORK_ATTEMPTS = 0 };
#else
enum { FORK_ATTEMPTS = 4 };
#endif

/* A sanitizer needs mappings of its own. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { MAPPING_ATTEMPTS = 0 };
#else
enum { MAPPING_ATTEMPTS = 1 };
#endif

static process_case cases[] = {
    {"fork after use", fork_after_use, 1},
    {"fork while other threads compile", fork_amid_compiles, FORK_ATTEMPTS},
    {"exit while other threads compile", exit_amid_compiles, 1},
    {"an idle pool sleeps", sit_idle, 1},
    {"the pool keeps to the cores allowed", pin_to_one_core, 1},
    {"the pool takes no signals", wait_for_a_signal, 1},
    {"the pool computes as its caller does", change_the_rounding, 1},
    {"traps, rounding and flags are the host's own", trap_and_round, 1},
#ifdef __x86_64__
    {"kernels flush subnormals with the host, and the compiler does not", flush_subnormals, 1},
#endif
    {"running out of mappings says so", use_up_the_mappings, MAPPING_ATTEMPTS},
};

static const process_case *running;

static void run_case(void) {
    /* cmocka's handlers would carry on with its tests in this process. */
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    running->body();
}

static void process_succeeds(void **state) {
    running = *state;
    if (running->attempts == 0)
        skip();
    for (int i = 0; i < running->attempts; i++) {
        fflush(NULL);
        assert_int_equal(status_of(start_child(run_case)), 0);
    }
}

int main(void) {
    setenv("SERRATE_CACHE_DIR", "", 1);
    unsetenv("SERRATE_NUM_THREADS");
    serrate_threads_set(3);
    launch_set_task_work(2000);
    x = numbered_input(ROW_COUNT);
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, process_succeeds, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
