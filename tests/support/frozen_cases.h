/* A program, how to compile it and the arguments of its calls, as text that depends on no generator:
 *
 *     def f(x, k):
 *         return x * k
 *     ----
 *     stage_size 0 target 1 preference 0
 *     call
 *       tensor int32 rank 2 sizes 2 -1 strides 0 1 items 3
 *         offsets int64 3: 0 2 3
 *         values 3: 4 -1 0
 *       int 2
 *
 * A size of -1 is ragged, and has a line of offsets. The values are whole numbers, and include those in the gaps. */
#ifndef SERRATE_TESTS_SUPPORT_FROZEN_CASES_H
#define SERRATE_TESTS_SUPPORT_FROZEN_CASES_H

#include "tests/support/testing.h"

#include <stdio.h>

enum { FROZEN_SOURCE_BYTES = 8192 };

typedef struct frozen_program {
    char source[FROZEN_SOURCE_BYTES];
    int stage_size; /* for fuse_set_stage_size() */
    int target;     /* for differential_use_target() */
    int preference; /* a schedule_preference */
} frozen_program;

void frozen_write_program(FILE *out, const frozen_program *program);
void frozen_write_call(FILE *out, const serrate_value *arguments, int argument_count);

void frozen_read_program(FILE *in, frozen_program *program);

/* Returns how many arguments the next call has, or zero after the last. The tensors are yours to release. They lie on
 * guarded memory, with their start or their end against the guard. */
int frozen_read_call(FILE *in, bool guards_start, serrate_value arguments[SERRATE_MAX_ARGUMENTS]);

#endif
