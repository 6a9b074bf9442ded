/* Cutting a tiled stage into tasks. */
#ifndef SERRATE_RUNTIME_CPU_TILES_H
#define SERRATE_RUNTIME_CPU_TILES_H

#include "runtime/cpu/job.h"

/* Runs `job`, which has its stage and frame. `task_work` is the least that is worth another thread. */
serrate_status tiles_launch(job *job, serrate_tensor *const *buffers, int64_t row_count, double task_work,
                            serrate_error *err);

#endif
