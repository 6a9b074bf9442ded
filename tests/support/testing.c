/* Assertions on statuses. */
#include "tests/support/testing.h"

#include <string.h>

void assert_ok(serrate_status status, const serrate_error *err) {
    if (status != SERRATE_OK)
        fail_msg("status %d: %s", status, err->message);
}

void assert_refused(serrate_status status, const serrate_error *err, serrate_status expected, const char *phrase) {
    if (status == SERRATE_OK)
        fail_msg("succeeded, but should say \"%s\"", phrase);
    if (status != expected || !strstr(err->message, phrase))
        fail_msg("status %d, \"%s\"; should be %d, \"%s\"", status, err->message, expected, phrase);
}
