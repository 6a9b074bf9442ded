/* The schedules: tags on a lowered program's loops. An untagged loop is serial, so any program can run. */
#ifndef SERRATE_IR_SCHEDULE_SCHEDULE_H
#define SERRATE_IR_SCHEDULE_SCHEDULE_H

#include "ir/loops/loops.h"

typedef enum schedule_preference {
    SCHEDULE_CHEAPEST,
    /* For tests, which hold every legal choice against the interpreter. */
    SCHEDULE_SERIAL,
    SCHEDULE_OUTERMOST,
    SCHEDULE_INNERMOST,
} schedule_preference;

typedef struct schedule_options {
    int lanes; /* 32-bit values in one of the target's vectors */
    schedule_preference preference;
    bool is_for_gpu;
} schedule_options;

/* Whether to divide a loop that can be divided, given whether that looks cheaper. */
static inline bool schedule_prefers(schedule_preference preference, const loop *loop, bool is_cheaper) {
    bool divides[] = {[SCHEDULE_CHEAPEST] = is_cheaper,
                      [SCHEDULE_SERIAL] = false,
                      [SCHEDULE_OUTERMOST] = true,
                      [SCHEDULE_INNERMOST] = loop_count(loop, LOOP_FOR) == 0};
    return divides[preference];
}

/* --- For CPUs --- */

/* Adds prefetches for streams, and for look-ups of whole rows. Only those that end up in lanes are emitted. */
void schedule_prefetches(loop_program *program, bool is_for_blocks);

/* Gives lanes to at most one loop on each path, and sets every instruction's pattern. */
void schedule_lanes(loop_program *program, const schedule_options *options);

/* Finds the rows that one vector may hold, and the scratch that can then stay in registers. After schedule_lanes(). */
void schedule_short_rows(loop_program *program);

/* Schedules a program for blocks of short rows: rows in lanes, and each pass over all the block's items. It
 * expects the two calls above to have been made, and returns false if the program does not allow it. */
bool schedule_blocks(loop_program *program);

/* --- For GPUs --- */

enum { SCHEDULE_THREAD_ITEMS = 4 };

/* A thread for each row, or for a few if they have no loops. */
void schedule_threads(loop_program *program);

/* A team for each row, which divides at most one loop on each path. After schedule_chunks(), if that is called. */
void schedule_teams(loop_program *program, schedule_preference preference);

/* --- For both --- */

/* Sets the patterns within `loop` for the lanes of `wide`, or makes them uniform if that is NULL. */
void schedule_patterns(loop *loop, const struct loop *wide);

/* Numbers the passes that the chunks of a huge row divide. Returns false if a row cannot be split. */
bool schedule_chunks(loop_program *program);

#endif
