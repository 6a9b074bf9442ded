/* What every C test includes: cmocka, and assertions on statuses. */
#ifndef SERRATE_TESTS_SUPPORT_TESTING_H
#define SERRATE_TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/core/util.h"

#include <serrate/serrate.h>

/* Fails the test, showing the message, unless `status` is SERRATE_OK. */
void assert_ok(serrate_status status, const serrate_error *err);

/* Fails the test unless `status` is `expected` and the message contains `phrase`. */
void assert_refused(serrate_status status, const serrate_error *err, serrate_status expected, const char *phrase);

#endif
