/* Sampling, and assertions on statuses. */
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

int sample_step(void) {
    const char *every = getenv("SERRATE_TEST_EVERY");
    return every ? (int)max_i64(strtol(every, NULL, 10), 1) : 1;
}

int run_sampled_tests(const char *group, const struct CMUnitTest *tests, size_t count, CMFixtureFunction setup,
                      CMFixtureFunction teardown) {
    struct CMUnitTest *sample = calloc(count, sizeof *sample);
    if (!sample)
        abort();
    size_t sample_count = 0;
    int row = 0;
    for (size_t i = 0; i < count; i++) {
        row = i > 0 && tests[i].test_func == tests[i - 1].test_func ? row + 1 : 0;
        if (row % sample_step() == 0)
            sample[sample_count++] = tests[i];
    }
    int failure_count = _cmocka_run_group_tests(group, sample, sample_count, setup, teardown);
    free(sample);
    return failure_count;
}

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
