/* Python's arithmetic on numbers: bools, ints held as int64, and floats. An int that would not fit is an error. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_FORMULA_NUMBERS_H
#define SERRATE_FRONTEND_FUNCTIONS_FORMULA_NUMBERS_H

#include "frontend/functions/formula/expr.h"

expr number_add(expr a, expr b);
expr number_subtract(expr a, expr b);
expr number_multiply(expr a, expr b);
expr number_divide(expr a, expr b);
expr number_floor_divide(expr a, expr b);
expr number_modulo(expr a, expr b);
expr number_power(expr a, expr b);
expr number_shift_left(expr a, expr b);
expr number_shift_right(expr a, expr b);

expr number_negate(expr x);
expr number_absolute(expr x);
expr number_invert(expr x);

/* Unary plus: a bool becomes an int. */
expr number_positive(expr x);

/* An int, by way of the op `rounding`. */
expr number_to_int(expr x, ir_op rounding);

serrate_value number_result(expr x);

#endif
