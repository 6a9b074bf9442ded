/* Timing the phases of a compile. */
#ifndef SERRATE_IR_SUPPORT_STOPWATCH_H
#define SERRATE_IR_SUPPORT_STOPWATCH_H

#include <time.h>

typedef enum compile_phase {
    PHASE_TRACE,
    PHASE_LOWER,
    PHASE_EMIT,
    PHASE_PASSES,
    PHASE_MACHINE_CODE,
    PHASE_LINK,   /* for the CPU */
    PHASE_DRIVER, /* for a device */
    PHASE_COUNT,
} compile_phase;

typedef struct stopwatch {
    double lap_start;
    double seconds[PHASE_COUNT];
} stopwatch;

static inline double stopwatch_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (1e-9 * (double)now.tv_nsec);
}

/* Charges the time since the last lap to `phase`. Accepts NULL. */
static inline void stopwatch_lap(stopwatch *watch, compile_phase phase) {
    if (!watch)
        return;
    double now = stopwatch_now();
    watch->seconds[phase] += now - watch->lap_start;
    watch->lap_start = now;
}

#endif
