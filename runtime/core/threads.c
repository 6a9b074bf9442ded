/* The pool of worker threads. It serves one call at a time; a call that finds it busy runs on its own thread. */
#include "runtime/core/threads.h"

#include "runtime/core/quota.h"
#include "runtime/core/stop.h"
#include "runtime/core/util.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* Waking a sleeping thread takes about this long, so a worker waits as long for the next launch before it sleeps. */
enum { SPIN_NANOSECONDS = 100 * 1000 };

typedef struct errand {
    void (*work)(void *context);
    void *context;
    fenv_t arithmetic; /* the caller's, which may flush subnormals */
    stop_scope scope;
    pthread_t caller;
} errand;

static errand errand_of(void (*work)(void *context), void *context) {
    errand made = {work, context, .scope = stop_present_scope(), .caller = pthread_self()};
    (void)fegetenv(&made.arithmetic);
    return made;
}

/* So that a result does not depend on which thread computes it. */
static void run_errand(const errand *given) {
    fenv_t own;
    (void)fegetenv(&own);
    (void)fesetenv(&given->arithmetic);
    bool is_caller = given->scope.is_caller && pthread_equal(given->caller, pthread_self());
    stop_scope before = stop_enter((stop_scope){given->scope.request, is_caller});
    given->work(given->context);
    stop_enter(before);
    (void)fesetenv(&own);
}

static struct {
    atomic_int is_taken; /* not a bool: to exchange a byte on RISC-V, GCC 12 needs libatomic */
    errand job;
    atomic_int open_seats; /* how many more workers may join the present job */
    atomic_int inside;     /* workers that may be touching it */
    int worker_count;
    pthread_mutex_t sleep_lock;
    pthread_cond_t job_posted;
    atomic_int sleepers;
} pool = {.sleep_lock = PTHREAD_MUTEX_INITIALIZER, .job_posted = PTHREAD_COND_INITIALIZER};

static atomic_int chosen_count;
static atomic_int default_count;
static _Thread_local bool works_alone;

static int64_t usable_cores(void) {
    const char *setting = getenv("SERRATE_NUM_THREADS");
    int64_t asked = setting ? strtoll(setting, NULL, 10) : 0;
    if (asked > 0)
        return asked;
    cpu_set_t allowed[8]; /* the call fails if there is no room for every CPU that Linux could have */
    int64_t cores = sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed) : 1;
    return min_i64(cores, quota_cores(""));
}

void serrate_threads_set(int count) {
    atomic_store(&chosen_count, (int)min_i64(max_i64(count, 0), THREADS_MAX));
    atomic_store(&default_count, 0);
}

int serrate_threads_get(void) {
    int count = atomic_load(&chosen_count);
    if (count == 0)
        count = atomic_load(&default_count);
    if (count == 0) {
        count = (int)min_i64(usable_cores(), THREADS_MAX);
        atomic_store(&default_count, count);
    }
    return count;
}

static int64_t now_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return ((int64_t)time.tv_sec * 1000000000) + time.tv_nsec;
}

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void await_job(void) {
    for (int64_t until = now_nanoseconds() + SPIN_NANOSECONDS; now_nanoseconds() < until; relax())
        if (atomic_load(&pool.open_seats) > 0)
            return;
    pthread_mutex_lock(&pool.sleep_lock);
    atomic_fetch_add(&pool.sleepers, 1);
    while (atomic_load(&pool.open_seats) <= 0)
        pthread_cond_wait(&pool.job_posted, &pool.sleep_lock);
    atomic_fetch_sub(&pool.sleepers, 1);
    pthread_mutex_unlock(&pool.sleep_lock);
}

static void *serve(void *unused) {
    for (;;) {
        await_job();
        atomic_fetch_add(&pool.inside, 1);
        if (atomic_fetch_sub(&pool.open_seats, 1) > 0)
            run_errand(&pool.job);
        atomic_fetch_sub(&pool.inside, 1);
    }
    return unused;
}

bool threads_start(void *(*body)(void *context), void *context) {
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_getstacksize(&attributes, &stack_bytes);
    if (stack_bytes < THREADS_STACK_BYTES)
        pthread_attr_setstacksize(&attributes, THREADS_STACK_BYTES);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool has_started = pthread_create(&thread, &attributes, body, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (has_started) {
        pthread_setname_np(thread, "serrate");
        pthread_detach(thread);
    }
    return has_started;
}

/* A worker that cannot start is done without. */
static void hire(int count) {
    while (pool.worker_count < count && threads_start(serve, NULL))
        pool.worker_count++;
}

/* A forked child has none of the workers. */
static void forget_workers(void) {
    pool = (__typeof__(pool)){.sleep_lock = PTHREAD_MUTEX_INITIALIZER, .job_posted = PTHREAD_COND_INITIALIZER};
    atomic_store(&default_count, 0);
}

__attribute__((constructor)) static void survive_fork(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

void threads_work_alone(bool is_alone) {
    works_alone = is_alone;
}

static threads_source hosts;
static _Thread_local threads_source borrowed;

void serrate_parallel_for_set(serrate_parallel_for_fn parallel_for, void *context) {
    hosts = (threads_source){parallel_for, context};
}

threads_source threads_borrow(threads_source source) {
    threads_source before = borrowed;
    borrowed = source;
    return before;
}

bool threads_may_start(void) {
    return !hosts.parallel_for;
}

static void await_workers(atomic_int *inside) {
    for (int64_t spins = 0; atomic_load(inside) > 0; spins++) {
        if (spins < 1000) {
            relax();
            continue;
        }
        (void)stop_is_wanted(); /* only this thread can ask, and a worker's task may be long */
        sched_yield();
    }
}

typedef struct hosted_errand {
    errand job;
    atomic_int inside;
} hosted_errand;

/* The caller waits here for those that have begun, since in the host's own wait it could not be asked to stop. */
static void run_hosted(void *context, int index) {
    hosted_errand *hosted = context;
    (void)index;
    atomic_fetch_add(&hosted->inside, 1);
    run_errand(&hosted->job);
    atomic_fetch_sub(&hosted->inside, 1);
    if (pthread_equal(hosted->job.caller, pthread_self()))
        await_workers(&hosted->inside);
}

void threads_run(int64_t wanted, void (*work)(void *context), void *context) {
    int helpers = wanted > 1 && !works_alone ? (int)min_i64(wanted, serrate_threads_get()) - 1 : 0;
    threads_source source = helpers > 0 && borrowed.parallel_for ? borrowed : hosts;
    if (helpers > 0 && source.parallel_for) {
        hosted_errand hosted = {errand_of(work, context)};
        source.parallel_for(source.context, helpers + 1, run_hosted, &hosted);
        return;
    }
    if (helpers == 0 || atomic_exchange(&pool.is_taken, true)) {
        work(context);
        return;
    }
    if (pool.worker_count < helpers)
        hire(helpers);
    pool.job = errand_of(work, context);
    atomic_store(&pool.open_seats, helpers);
    if (atomic_load(&pool.sleepers) > 0) {
        pthread_mutex_lock(&pool.sleep_lock);
        pthread_cond_broadcast(&pool.job_posted);
        pthread_mutex_unlock(&pool.sleep_lock);
    }
    work(context);
    /* No tasks are left, so a worker that has not woken yet is not waited for. */
    atomic_store(&pool.open_seats, 0);
    await_workers(&pool.inside);
    atomic_store(&pool.is_taken, false);
}
