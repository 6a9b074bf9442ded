/* What stages need around them on a plug-in's device, in place of runtime/plan/stage.h. cmake/prelude.cmake joins this
 * file and those that it includes into c_device_prelude. */
#ifndef SERRATE_CODEGEN_C_TASK_H
#define SERRATE_CODEGEN_C_TASK_H

#include "runtime/plan/device_task.h"
#include "runtime/plan/merge_sort.h"
#include "runtime/plan/portable.h"

enum { STAGE_DONE = TASK_DONE, STAGE_NO_MEMORY = TASK_NO_ROOM };

typedef struct stage_task {
    int64_t begin, end; /* rows */
    int64_t scratch, array_bytes;
    int64_t *needed_bytes, *details, *place; /* in its report */
    void (*sort)(int64_t *keys, int64_t count, int64_t wanted);
} stage_task;

static inline void *stage_scratch(stage_task *task, int64_t slot, int64_t size_bytes) {
    if (size_bytes <= task->array_bytes)
        return (void *)(intptr_t)(task->scratch + (slot * task->array_bytes));
    *task->needed_bytes = size_bytes;
    return NULL;
}

static inline int64_t first_row(const int64_t *words, int64_t task) {
    return (words[TASK_ROW_COUNT] / words[TASK_COUNT] * task) +
           min_int64(words[TASK_ROW_COUNT] % words[TASK_COUNT], task);
}

static inline void run_task(int64_t (*stage)(const int64_t *, stage_task *), const int64_t *words, int64_t number) {
    task_report *report = (task_report *)(intptr_t)words[TASK_REPORTS] + number;
    stage_task task = {first_row(words, number),
                       first_row(words, number + 1),
                       words[TASK_SCRATCH] + (number * words[TASK_ARRAY_COUNT] * words[TASK_ARRAY_BYTES]),
                       words[TASK_ARRAY_BYTES],
                       &report->needed_bytes,
                       report->details,
                       report->place,
                       merge_sort};
    report->outcome = stage((const int64_t *)(intptr_t)words[TASK_FRAME], &task);
}

#endif
