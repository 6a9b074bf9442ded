/* The modified Bessel functions of the first kind, of orders zero and one. */
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/special/series.h"

enum { ORDER_ONE = 1, SCALED = 2 /* by exp(-|x|) */ };

static serrate_value bessel_i(call *call) {
    bool is_odd = call->function->variant & ORDER_ONE;
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr size = is_odd ? smooth_magnitude(in.a) : magnitude(in.a);
    expr near = is_odd ? times(size, series_at(SERIES_I1_NEAR, size)) : series_at(SERIES_I0_NEAR, size);
    near = over(near, plus(size, like(size, 1)));
    expr far = over(series_at(is_odd ? SERIES_I1_FAR : SERIES_I0_FAR, reciprocal_of(size)), apply(IR_OP_SQRT, size));
    expr value = choose(at_most(size, like(size, 8)), near, far);
    if (!(call->function->variant & SCALED))
        value = times(value, apply(IR_OP_EXP, size));
    if (is_odd)
        value =
            differentiated_as(combine(IR_OP_COPYSIGN, value, in.a), choose(is_negative(in.a), negated(value), value));
    return operands_result(&in, value);
}

const function bessel_functions[] = {
    {"i0", "input", bessel_i, 0},
    {"i0e", "input", bessel_i, SCALED},
    {"i1", "input", bessel_i, ORDER_ONE},
    {"i1e", "input", bessel_i, ORDER_ONE | SCALED},
    {0},
};
