/* Division that rounds down, which PyTorch's tensors and Python's numbers share. Zero divisors are the caller's. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_FORMULA_DIVISION_H
#define SERRATE_FRONTEND_FUNCTIONS_FORMULA_DIVISION_H

#include "frontend/functions/formula/expr.h"

/* a // b. For floats, each step is rounded to `dtype`. */
expr floor_quotient(expr a, expr b, serrate_dtype dtype);

/* a % b, which has the sign of `b` unless it is zero. */
expr floor_remainder(expr a, expr b);

#endif
