/* The pool of worker threads. */
#ifndef SERRATE_RUNTIME_CORE_THREADS_H
#define SERRATE_RUNTIME_CORE_THREADS_H

#include <serrate/runtime.h>

enum {
    THREADS_MAX = 1024,
    THREADS_STACK_BYTES = 1 << 20, /* twice what a compile needs; musl's default is less than that */
};

/* Runs `work(context)` on the calling thread and on up to `wanted - 1` others, and returns when all have. How many
 * join in is not promised, so `work` takes its tasks from a shared counter until none is left. */
void threads_run(int64_t wanted, void (*work)(void *context), void *context);

/* A host program's threads; none if `parallel_for` is NULL. */
typedef struct threads_source {
    serrate_parallel_for_fn parallel_for;
    void *context;
} threads_source;

/* Has the calling thread's work run on `source`, before any other. Returns the one to put back. */
threads_source threads_borrow(threads_source source);

/* False once the host has given us threads of its own. */
bool threads_may_start(void);

/* Starts a detached thread that blocks every signal, since those are the host program's to handle. */
bool threads_start(void *(*body)(void *context), void *context);

/* While set, the calling thread does all of its own work. Other threads are not affected. */
void threads_work_alone(bool is_alone);

#endif
