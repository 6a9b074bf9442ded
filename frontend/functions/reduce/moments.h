/* The sum of squared deviations from the mean, which variances are made from. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_REDUCE_MOMENTS_H
#define SERRATE_FRONTEND_FUNCTIONS_REDUCE_MOMENTS_H

#include "frontend/functions/formula/fold.h"

/* Both are float64. */
typedef struct moments {
    expr count;
    expr squared_deviations; /* zero for equal items; NaN or zero for none */
} moments;

/* Of a float input. */
moments moments_of(const fold *along);

#endif
