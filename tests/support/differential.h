/* Holding generated code against the reference interpreter. */
#ifndef SERRATE_TESTS_SUPPORT_DIFFERENTIAL_H
#define SERRATE_TESTS_SUPPORT_DIFFERENTIAL_H

#include "ir/schedule/schedule.h"
#include "tests/support/testing.h"

enum { DIFFERENTIAL_MOST_RESULTS = 128, DIFFERENTIAL_TARGET_COUNT = 3 };

/* Makes kernels compile for the host (0), AVX2 (1) or baseline x86-64 (2). False if this CPU cannot run that.
 * If SERRATE_TEST_DEVICE names a device, differential_check() runs them there instead, and that is the only target. */
bool differential_use_target(int number);

/* Makes tasks and chunks tiny, so that most rows count as huge; zero restores them. `work` is for the CPU. */
void differential_cut_finely(int64_t work);

serrate_kernel *differential_parse(const char *source, schedule_preference preference);

/* Traces and interprets one call of a kernel that writes no argument. */
serrate_status differential_interpret(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                      serrate_tensor **results, int *result_count, serrate_error *err);

/* Fails the test, showing `about`, unless the call gives the interpreter's shapes and values: the same bits, or floats
 * within `tolerance`, relative to their size or to one. Returns false if the interpreter reports an error; generated
 * code need not, since it may skip the checks of items that no result needs, but it still runs. */
bool differential_check(serrate_kernel *kernel, const serrate_value *arguments, int argument_count, double tolerance,
                        const char *about);

#endif
