/* What the reference interpreter answered when a library was built. */
#ifndef SERRATE_RUNTIME_SELFTEST_CASES_H
#define SERRATE_RUNTIME_SELFTEST_CASES_H

#include "runtime/selftest/sample.h"

typedef struct selftest_answer {
    int argument; /* the written argument that it describes; PLAN_NONE for the result of the answer's own number */
    uint64_t type_digest;
    int count;              /* of the elements kept: see sample_position() */
    const uint64_t *values; /* their bits */
} selftest_answer;

typedef struct selftest_case {
    const library_kernel *kernel; /* NULL ends the list */
    int variant;
    library_plan_kind plan_kind;
    sample_recipe recipe; /* of size zero if the variant's own sizes were too large to interpret */
    int64_t bench_size;
    serrate_status status;
    double tolerance; /* for floats, relative; zero asks for the same bits */
    int answer_count;
    const selftest_answer *answers;
} selftest_case;

extern const selftest_case selftest_cases[];

#endif
