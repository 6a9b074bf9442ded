/* Work on a thread of its own, which a stopped call leaves behind. */
#include "codegen/compile/aside.h"

#include "runtime/core/stop.h"
#include "runtime/core/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WAIT_NANOSECONDS = 20 * 1000 * 1000, NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000 };

/* It may outlive every kernel, and so is not from the caller's allocator. Whichever thread is last frees it. */
typedef struct aside {
    void (*work)(void *state), (*discard)(void *state);
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool has_ended, is_left_behind;
    max_align_t state[];
} aside;

bool aside_is_useful(void) {
    const stop_request *request = stop_present_scope().request;
    return request && request->should_stop && threads_may_start();
}

bool aside_has_more_stack(void) {
    void *lowest = NULL;
    size_t size_bytes = 0;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size_bytes);
        pthread_attr_destroy(&attributes);
    }
    /* A fiber's frames lie outside its thread's stack. */
    uintptr_t free_bytes = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return (free_bytes > size_bytes || free_bytes < THREADS_STACK_BYTES / 2) && threads_may_start();
}

static void destroy(aside *task) {
    pthread_cond_destroy(&task->ended);
    pthread_mutex_destroy(&task->lock);
    free(task);
}

static void *serve(void *context) {
    aside *task = context;
    task->work(task->state);
    pthread_mutex_lock(&task->lock);
    bool is_left_behind = task->is_left_behind;
    task->has_ended = true;
    pthread_cond_signal(&task->ended);
    pthread_mutex_unlock(&task->lock);
    if (is_left_behind) {
        task->discard(task->state);
        destroy(task);
    }
    return NULL;
}

/* Gives whether the work has ended. If it has not and `leaves` is set, the task is its thread's from then on. */
static bool wait_a_while(aside *task, bool leaves) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WAIT_NANOSECONDS) / NANOSECONDS_PER_SECOND;
    until.tv_nsec = (until.tv_nsec + WAIT_NANOSECONDS) % NANOSECONDS_PER_SECOND;
    pthread_mutex_lock(&task->lock);
    if (!task->has_ended && !leaves)
        pthread_cond_timedwait(&task->ended, &task->lock, &until);
    bool has_ended = task->has_ended;
    task->is_left_behind = leaves;
    pthread_mutex_unlock(&task->lock);
    return has_ended;
}

serrate_status aside_run(void (*work)(void *state), void (*discard)(void *state), void *state, size_t state_bytes,
                         serrate_error *err) {
    aside *task = malloc(sizeof *task + state_bytes);
    if (task) {
        *task = (aside){work, discard, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
        memcpy(task->state, state, state_bytes);
    }
    if (!task || !threads_start(serve, task)) {
        free(task);
        work(state);
        return SERRATE_OK;
    }
    for (bool leaves = false; !wait_a_while(task, leaves); leaves = stop_is_wanted())
        if (leaves)
            return stop_check(err);
    memcpy(state, task->state, state_bytes);
    destroy(task);
    return SERRATE_OK;
}
