/* What every C test includes: cmocka, sampling, and assertions on statuses. */
#ifndef SERRATE_TESTS_SUPPORT_TESTING_H
#define SERRATE_TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/core/util.h"

#include <serrate/serrate.h>

/* SERRATE_TEST_EVERY, or one. A loop over seeds takes steps of this size. */
int sample_step(void);

/* Tests that follow each other with the same function are the rows of a table, and only a sample of those run. */
int run_sampled_tests(const char *group, const struct CMUnitTest *tests, size_t count, CMFixtureFunction setup,
                      CMFixtureFunction teardown);
#undef cmocka_run_group_tests
#define cmocka_run_group_tests(tests, setup, teardown) \
    run_sampled_tests(#tests, tests, COUNT_OF(tests), setup, teardown)

/* Fails the test, showing the message, unless `status` is SERRATE_OK. */
void assert_ok(serrate_status status, const serrate_error *err);

/* Fails the test unless `status` is `expected` and the message contains `phrase`. */
void assert_refused(serrate_status status, const serrate_error *err, serrate_status expected, const char *phrase);

#endif
