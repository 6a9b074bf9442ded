/* Chebyshev series for the special functions. tools/fit_series.py says what each stands for, and writes series.def. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_SPECIAL_SERIES_H
#define SERRATE_FRONTEND_FUNCTIONS_SPECIAL_SERIES_H

#include "frontend/functions/formula/operands.h"

typedef enum series_name {
#define SERIES(name, ...) SERIES_##name,
#include "frontend/functions/special/series.def"
#undef SERIES
} series_name;

/* The series at `x`, a float32 or a float64, to that precision. Outside its interval the value means nothing. */
expr series_at(series_name name, expr x);

#endif
