/* Tables of small programs over fixed dense and ragged integers. */
#ifndef SERRATE_TESTS_SUPPORT_STRUCTURE_CASES_H
#define SERRATE_TESTS_SUPPORT_STRUCTURE_CASES_H

#include "tests/support/testing.h"

/* `program` is statements joined by "; ", of which the last is the expression to return. It sees
 *
 *     x = [[1, 2, 3], [4, 5, 6]]                  r = [[3, 1, 2], [], [5, 4]]
 *     t = [[[1, 2], [3]], [], [[], [4, 5, 6]]]    n = 2
 *
 * and, if the program starts with "EXPRESSION | ", the function g(a, b=None) that returns that expression. */
typedef struct structure_case {
    const char *program;
    const char *expected;  /* the results as Python prints them, or part of the message... */
    serrate_status status; /* ...of this error */
} structure_case;

int structure_run_cases(structure_case *cases, size_t count);

#endif
