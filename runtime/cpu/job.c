/* Running tasks on threads, and what they call back for. */
#include "runtime/cpu/job.h"

#include "runtime/core/on_demand.h"
#include "runtime/core/stop.h"
#include "runtime/core/threads.h"
#include "runtime/core/util.h"
#include "runtime/plan/merge_sort.h"

#include <inttypes.h>
#include <string.h>

ON_DEMAND(stage_sort)

enum { CLAIMS_PER_THREAD = 4, MOST_CLAIMED = 64 };

typedef struct worker {
    stage_task task; /* first, so that callbacks can find the rest */
    job *job;
    int64_t refused_bytes;
} worker;

/* Makes room for `size_bytes`, keeping the first `kept_bytes`. The capacity leaves out the padding. */
static void *reserve(worker *worker, memory_buffer *buffer, int64_t size_bytes, size_t kept_bytes) {
    if (buffer->data && saturating_size(size_bytes) <= buffer->capacity_bytes)
        return buffer->data;
    int64_t wanted = max_i64(size_bytes, max_i64(2 * (int64_t)buffer->capacity_bytes, 3072));
    memory_buffer larger = memory_take_buffer(saturating_size(saturating_add(wanted, STAGE_SCRATCH_PADDING)));
    if (!larger.data) {
        worker->refused_bytes = size_bytes;
        return NULL;
    }
    if (buffer->data)
        memcpy(larger.data, buffer->data, kept_bytes);
    job_free_buffers(buffer, 1);
    *buffer = (memory_buffer){larger.data, larger.capacity_bytes - STAGE_SCRATCH_PADDING};
    return buffer->data;
}

void job_free_buffers(memory_buffer *buffers, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (buffers[i].data)
            memory_return_buffer((memory_buffer){buffers[i].data, buffers[i].capacity_bytes + STAGE_SCRATCH_PADDING});
}

static void *grow_scratch(stage_task *task, int64_t slot, int64_t size_bytes) {
    return reserve((worker *)task, &task->scratch[slot], size_bytes, 0);
}

static void *shared_scratch(stage_task *task, int64_t slot, int64_t size_bytes) {
    job *job = ((worker *)task)->job;
    pthread_mutex_lock(&job->lock);
    void *data = reserve((worker *)task, &job->kept[slot], size_bytes, 0);
    pthread_mutex_unlock(&job->lock);
    return data;
}

int64_t job_kept_count(const plan_stage *stage, int64_t chunk_count) {
    return stage->scratch_count + (chunk_count * stage->pass_count);
}

/* Only a chunk's own task makes its buffer grow; later phases ask for no more than it did. */
static void *saved(stage_task *task, int64_t phase, int64_t chunk, int64_t size_bytes) {
    const job *job = ((worker *)task)->job;
    memory_buffer *buffer = &job->kept[job_kept_count(job->stage, chunk) + phase];
    return reserve((worker *)task, buffer, size_bytes, buffer->capacity_bytes);
}

static void record_failure(const worker *worker, int64_t index, int64_t outcome) {
    job *job = worker->job;
    pthread_mutex_lock(&job->lock);
    if (index < atomic_load(&job->first_failed)) {
        atomic_store(&job->first_failed, index);
        if (outcome == STAGE_NO_MEMORY) {
            job->status = error_set(job->err, SERRATE_NO_MEMORY, "cannot allocate %" PRId64 " bytes to work on a row",
                                    worker->refused_bytes);
        } else if (outcome != STAGE_STOPPED) {
            const plan_check *check = &job->stage->checks[outcome - 1];
            job->status =
                message_report(&check->message, worker->task.details, worker->task.place, check->rank, job->err);
        }
    }
    pthread_mutex_unlock(&job->lock);
}

typedef struct claim {
    int64_t first, count;
} claim;

/* Neighbouring tasks continue each other's streams, so they go together while plenty are left to even out the end. */
static claim claim_tasks(job *job) {
    if (job->share_size)
        return (claim){atomic_fetch_add(&job->next_task, job->share_size), job->share_size};
    int64_t left = job->task_count - atomic_load(&job->next_task);
    int64_t count =
        left > 1 ? min_i64(max_i64(left / (CLAIMS_PER_THREAD * (int64_t)serrate_threads_get()), 1), MOST_CLAIMED) : 1;
    return (claim){atomic_fetch_add(&job->next_task, count), count};
}

static void run_tasks(worker *worker, claim claimed) {
    job *job = worker->job;
    stage_task *task = &worker->task;
    int64_t end = claimed.first + claimed.count;
    const int64_t *frame =
        job->share_size ? job->begin_share(job->shares, claimed.first / job->share_size) : job->frame;
    for (int64_t index = claimed.first; index < end && index < atomic_load(&job->first_failed); index++) {
        job->describe(job, index, task);
        int64_t outcome = task->begin < task->end ? job->function(frame, task) : STAGE_DONE;
        if (outcome == STAGE_DONE && job->task_count > 1 && stop_is_wanted())
            outcome = STAGE_STOPPED;
        if (outcome != STAGE_DONE)
            record_failure(worker, index, outcome);
    }
}

static void work(void *context) {
    job *job = context;
    int scratch_count = job->stage->scratch_count;
    worker worker; /* not zeroed: the room for a failure is most of it */
    worker.job = job;
    worker.refused_bytes = scratch_count * (int64_t)sizeof(memory_buffer);
    stage_task *task = &worker.task;
    task->streams = job->streams;
    task->grow_scratch = grow_scratch;
    task->shared_scratch = shared_scratch;
    task->saved = saved;
    /* A library of release 0.1.0 may sort without demanding it. */
    task->sort = IS_LINKED(stage_sort) ? stage_sort : merge_sort;
    task->should_stop = stop_is_wanted;
    task->scratch = scratch_count ? memory_allocate((size_t)worker.refused_bytes) : NULL;
    if (scratch_count && !task->scratch) {
        record_failure(&worker, 0, STAGE_NO_MEMORY);
        return;
    }
    /* Tasks are claimed in order, so all those before a failed one are run. */
    for (claim next = claim_tasks(job); next.first < atomic_load(&job->first_failed); next = claim_tasks(job))
        run_tasks(&worker, next);
    job_free_buffers(task->scratch, scratch_count);
    memory_free(task->scratch);
}

serrate_status job_run(job *job, serrate_error *err) {
    atomic_init(&job->next_task, 0);
    atomic_init(&job->first_failed, job->task_count);
    job->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    job->status = SERRATE_OK;
    job->err = err;
    threads_run(job->share_size ? ceil_div(job->task_count, job->share_size) : job->task_count, work, job);
    return stop_is_known() ? stop_check(err) : job->status;
}
