/* Measures a function's worst error, through the public API. */
#ifndef SERRATE_TOOLS_ULP_MEASURE_H
#define SERRATE_TOOLS_ULP_MEASURE_H

#include "tools/ulp/functions.h"
#include "tools/ulp/inputs.h"

#include <serrate/serrate.h>

typedef struct ulp_worst {
    /* In units in the last place of the exact result. Infinite if a NaN, an infinity or a zero's sign is wrong. */
    double error;
    double arguments[2];
    double result;
} ulp_worst;

/* The function's expression, as a kernel to pass to serrate_kernel_destroy(). */
serrate_status ulp_parse(const ulp_function *function, serrate_kernel **kernel, serrate_error *err);

/* The kernel is compiled anew, so SERRATE_TARGET applies as it stands at the call. */
serrate_status ulp_measure(const ulp_function *function, serrate_dtype dtype, int64_t sample_count, ulp_worst *worst,
                           serrate_error *err);

#endif
