/* The arguments at which a function's error is measured. */
#ifndef SERRATE_TOOLS_ULP_INPUTS_H
#define SERRATE_TOOLS_ULP_INPUTS_H

#include <serrate/runtime.h>

/* `sample_count` for every float32 there is. */
#define ULP_EXHAUSTIVE (INT64_C(1) << 32)

typedef struct ulp_inputs {
    serrate_dtype dtype; /* float32 or float64 */
    int arity;
    int64_t sample_count; /* after the hard cases */
} ulp_inputs;

int64_t ulp_input_count(const ulp_inputs *inputs);

/* Sets the two values of `arguments`, which the dtype holds exactly. They are the same on every run. */
void ulp_input_at(const ulp_inputs *inputs, int64_t index, double *arguments);

#endif
