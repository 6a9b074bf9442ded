/* Calling one plan of a library on sample arguments, and the two uses that selftest has for that. */
#ifndef SERRATE_RUNTIME_SELFTEST_TRIAL_H
#define SERRATE_RUNTIME_SELFTEST_TRIAL_H

#include "runtime/selftest/cases.h"

/* A kernel that has only the plan which a case is about, and the arguments for it. */
typedef struct trial {
    library_kernel kernel;
    library_variant variant;
    const library_variant *only_variant;
    serrate_value arguments[LIBRARY_MAX_VALUES];
    serrate_tensor *results[LIBRARY_MAX_VALUES]; /* of the last call */
} trial;

/* Where trials run. */
typedef struct trial_place {
    device *device; /* NULL for the CPU */
    int target;     /* of the library */
} trial_place;

/* Call trial_end() whether or not this succeeds. */
serrate_status trial_begin(trial *run, const selftest_case *test, trial_place place, const sample_recipe *recipe,
                           serrate_error *err);
serrate_status trial_call(trial *run, serrate_error *err);
void trial_end(trial *run);

/* Only for a freestanding library (freestanding.c). The call gets just the workspace that its query asks for. */
void trial_take_workspace(void);
serrate_status trial_call_within_query(trial *run, serrate_error *err);

/* Both print a report, and return whether all went well. The first tries the targets below `best` too. */
bool selftest_check_all(trial_place best); /* check.c */
bool selftest_bench_all(trial_place best); /* bench.c */

#endif
