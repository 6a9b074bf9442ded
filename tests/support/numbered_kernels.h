/* Any number of kernels that share no code, with answers that are easy to know. These make no assertions, so any
 * thread or process may use them. */
#ifndef SERRATE_TESTS_SUPPORT_NUMBERED_KERNELS_H
#define SERRATE_TESTS_SUPPORT_NUMBERED_KERNELS_H

#include <serrate/serrate.h>

/* An int64 [row_count, *] of ones, with one long row. It has memory of its own. NULL if that fails. */
serrate_tensor *numbered_input(int row_count);

/* It gives `x * number`, and the sum of that in each row. NULL if it cannot be made. */
serrate_kernel *numbered_kernel(int number);

/* Calls it on a numbered_input(), and says whether every result is right. If not, it prints why. */
bool numbered_call(serrate_kernel *kernel, int number, serrate_tensor *x);

/* Makes it, calls it and destroys it. */
bool numbered_run(int number, serrate_tensor *x);

#endif
