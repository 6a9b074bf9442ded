/* Running one stage: cutting it into tasks, and sharing them among threads. */
#ifndef SERRATE_RUNTIME_CPU_LAUNCH_H
#define SERRATE_RUNTIME_CPU_LAUNCH_H

#include "runtime/plan/plan.h"

/* Gives the function over chunks for a stage that has passes but no `run_chunk`, and compiles it the first time. */
typedef struct deferred_code {
    serrate_status (*find)(struct deferred_code *code, int stage, stage_function *out, serrate_error *err);
} deferred_code;

/* How the work is cut depends on shapes and offsets alone, so neither results nor errors depend on the threads.
 * `deferred` may be NULL. */
serrate_status launch_stage(const plan *plan, const plan_step *step, const int64_t *frame,
                            serrate_tensor *const *buffers, deferred_code *deferred, serrate_error *err);

/* An estimate of how often a row runs its busiest loop's body; at least one. */
double launch_mean_items(const plan_stage *stage, const int64_t *frame, serrate_tensor *const *buffers);

/* An estimate, unless the loop has a `slot`. */
double launch_mean_length(const plan_loop *loop, const int64_t *frame, serrate_tensor *const *buffers);

/* Where the row at `position` starts in the last ragged dimension of the stage's guide. */
int64_t launch_first_item(const plan_stage *stage, const serrate_tensor *guide, int64_t position);

/* Sets the work in one task, so that tests can reach every way of cutting with small inputs. Zero restores it. */
void launch_set_task_work(int64_t work);

/* How many tasks have gone to the thread pool so far. */
int64_t launch_task_total(void);

#endif
