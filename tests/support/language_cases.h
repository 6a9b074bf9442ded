/* Running kernel text on fixed arguments, for the tests of the language. */
#ifndef SERRATE_TESTS_SUPPORT_LANGUAGE_CASES_H
#define SERRATE_TESTS_SUPPORT_LANGUAGE_CASES_H

#include "tests/support/testing.h"

/* A def's body. A text that is to be one expression starts with '='. */
#define F "def f(x, n):\n    "

typedef struct language_outcome {
    serrate_status status;
    serrate_error err;
    char values[1024]; /* the results as Python prints their tolist(), with ", " between them */
} language_outcome;

/* Parses `source` as "k.py", and calls it with x = [[1., 2., 3.], [4., 5., 6.]] and n = 3.
 * It asserts nothing, so it may run on any thread. */
void language_run(const char *source, language_outcome *outcome);

/* Calls any kernel, and fills the `values` or the `err` of `outcome`. */
serrate_status language_call(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                             language_outcome *outcome);

#endif
