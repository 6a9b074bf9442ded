/* A batch of tasks for one stage function, with the memory that they borrow. */
#ifndef SERRATE_RUNTIME_CPU_JOB_H
#define SERRATE_RUNTIME_CPU_JOB_H

#include "runtime/plan/plan.h"

#include <pthread.h>

typedef struct job job;

struct job {
    const plan_stage *stage;
    stage_function function;
    const int64_t *frame;
    bool streams;
    int64_t task_count;
    /* Sets the rows and chunk of task number `index`. Threads call it at once. */
    void (*describe)(job *job, int64_t index, stage_task *task);
    void *context;

    /* What the chunks of a row pass on from phase to phase: the stage's shared scratch, then for each chunk each
     * phase's saved totals. NULL for tasks of whole rows. */
    memory_buffer *kept;

    /* Unless zero, a thread claims just this many tasks at once, and this gives it the frame to run them with. */
    int64_t share_size;
    const int64_t *(*begin_share)(void *shares, int64_t share);
    void *shares;

    atomic_int_least64_t next_task, first_failed;
    pthread_mutex_t lock;
    serrate_status status;
    serrate_error *err;
};

/* Runs every task, or stops at a failure. Of several failures it reports the earliest task's. */
serrate_status job_run(job *job, serrate_error *err);

/* How many buffers `kept` has. */
int64_t job_kept_count(const plan_stage *stage, int64_t chunk_count);

void job_free_buffers(memory_buffer *buffers, int64_t count);

#endif
