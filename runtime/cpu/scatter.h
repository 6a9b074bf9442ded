/* Running the tasks of a stage that scatters into bins. */
#ifndef SERRATE_RUNTIME_CPU_SCATTER_H
#define SERRATE_RUNTIME_CPU_SCATTER_H

#include "runtime/cpu/job.h"

/* As job_run(), for all the tasks of the step `launch`, which have about `item_count` items. */
serrate_status scatter_run(job *job, const plan *plan, const plan_step *launch, serrate_tensor *const *buffers,
                           double item_count, serrate_error *err);

#endif
