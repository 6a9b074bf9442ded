/* Schedules. Each form of a stage has a list of rewrites, in schedule.c, that take its lowered program to what an
 * emitter translates. A loop that no rewrite has tagged is serial, so any program can run. */
#ifndef SERRATE_IR_SCHEDULE_SCHEDULE_H
#define SERRATE_IR_SCHEDULE_SCHEDULE_H

#include "ir/loops/loops.h"

/* How many iterations a GPU's thread takes at once, if it takes more than one. */
enum { SCHEDULE_THREAD_ITEMS = 4 };

/* The steps of a sort that chunks share: each sorts its part, parts are merged in pairs, and the result is copied. */
enum { SCHEDULE_SORT_MERGES = 10, SCHEDULE_SORT_STEPS = SCHEDULE_SORT_MERGES + 2 };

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
    bool is_for_c;        /* the program stays as it was lowered, and has only the plain form */
    bool lacks_teams;     /* it is for a GPU whose threads cannot wait for each other */
    bool has_blocks;      /* set by schedule_stage(), for the forms that it schedules after that one */
    int vector_registers; /* for tiles; zero if the target has none */
} schedule_options;

/* Whether the target has this form at all. */
bool schedule_has_form(const schedule_options *options, loop_form form);

/* Replaces each lowered program of a stage by the scheduled one, or by NULL if its form does not suit the stage. Unless
 * `log` is NULL, the program is printed there after each rewrite. */
void schedule_stage(loop_program *forms[FORM_COUNT], schedule_options options, text *log);

const char *schedule_form_title(loop_form form);

#endif
