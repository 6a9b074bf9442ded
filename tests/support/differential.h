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

/* Traces and interprets one call, and fails if any check does. It leaves the arguments as they are. */
serrate_status differential_interpret(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                      serrate_tensor **results, int *result_count, serrate_error *err);

/* What the interpreter asks of generated code. A call may fail if only items that no output needs fail their checks. */
typedef enum differential_verdict { MUST_SUCCEED, MAY_FAIL, MUST_FAIL } differential_verdict;

differential_verdict differential_judge(serrate_kernel *kernel, const serrate_value *arguments, int argument_count);

/* Fails the test, showing `about`, unless the call gives the interpreter's shapes and values: the same bits, or floats
 * within `tolerance`, relative to their size or to one. It must succeed or fail as the verdict says.
 * Afterwards the arguments must hold what the kernel
 * writes, and be unchanged everywhere else or after an error. They then get their old values back. The kernel may not
 * resize them. Returns whether the call succeeded. */
bool differential_check(serrate_kernel *kernel, const serrate_value *arguments, int argument_count, double tolerance,
                        const char *about);

#endif
