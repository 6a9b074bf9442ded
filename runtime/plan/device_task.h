/* The contract between the runtime and C that is generated for a plug-in's device, which has a copy of this file.
 *
 * Each thread of a launch is a task: it runs the stage on its share of the rows, as a CPU's thread would. */
#ifndef SERRATE_RUNTIME_PLAN_DEVICE_TASK_H
#define SERRATE_RUNTIME_PLAN_DEVICE_TASK_H

#include <stdint.h>

/* A kernel's arguments. */
enum {
    TASK_FRAME,   /* its address */
    TASK_REPORTS, /* the address of a task_report for each task */
    TASK_ROW_COUNT,
    TASK_COUNT,
    TASK_SCRATCH, /* the address of each task's arrays, which all have one size */
    TASK_ARRAY_COUNT,
    TASK_ARRAY_BYTES,
    TASK_WORD_COUNT
};

/* The device's copy cannot include the headers that these come from. */
enum { TASK_DONE = 0, TASK_NO_ROOM = -1, TASK_MOST_DETAILS = 32, TASK_MOST_DIMS = 16 };

typedef struct task_report {
    int64_t outcome;      /* what the stage returned */
    int64_t needed_bytes; /* of an array, if that was TASK_NO_ROOM */
    int64_t details[TASK_MOST_DETAILS], place[TASK_MOST_DIMS];
} task_report;

#endif
