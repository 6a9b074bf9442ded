/* The normal distribution, and the relatives of the error function that go with it. */
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/special/series.h"

#include <math.h>

/* erfinv(x). `tail` is 1 - |x|, which the caller may know more exactly than x tells. */
static expr inverse_erf(expr x, expr tail) {
    expr w = negated(apply(IR_OP_LOG, times(tail, minus(like(x, 2), tail))));
    expr v = negated(apply(IR_OP_LOG, tail));
    expr outer = times(apply(IR_OP_SQRT, v), series_at(SERIES_ERFINV_TAIL, apply(IR_OP_LOG, v)));
    outer = combine(IR_OP_COPYSIGN, choose(is_zero(tail), like(x, INFINITY), outer), x);
    expr value = choose(below(w, like(w, 5)), times(x, series_at(SERIES_ERFINV_MIDDLE, w)), outer);
    expr y = value;
    for (int order = 1; order <= 2; order++)
        y = with_slope(value, x, times(apply(IR_OP_EXP, squared(y)), like(x, 1 / M_2_SQRTPI)));
    return y;
}

static serrate_value erfinv(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in, inverse_erf(in.a, minus(like(in.a, 1), magnitude(in.a))));
}

static serrate_value ndtri(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr twice = plus(in.a, in.a);
    expr root = inverse_erf(minus(twice, like(twice, 1)), smaller(twice, minus(like(twice, 2), twice)));
    return operands_result(&in, times(root, like(root, M_SQRT2)));
}

/* exp(x^2) erfc(x), for an x that is not negative. */
static expr scaled_erfc(expr x) {
    expr nearness = over(like(x, 4), plus(x, like(x, 4)));
    return over(series_at(SERIES_ERFCX, nearness), plus(x, like(x, 0.5)));
}

static serrate_value erfcx(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr x = in.a;
    expr value = scaled_erfc(smooth_magnitude(x));
    return operands_result(
        &in, choose(is_negative(x), minus(times(like(x, 2), apply(IR_OP_EXP, squared(x))), value), value));
}

static serrate_value ndtr(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr x = in.a;
    return operands_result(&in, times(plus(like(x, 1), apply(IR_OP_ERF, times(x, like(x, M_SQRT1_2)))), like(x, 0.5)));
}

static serrate_value log_ndtr(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr t = times(in.a, like(in.a, M_SQRT1_2));
    expr low = minus(apply(IR_OP_LOG, times(scaled_erfc(magnitude(t)), like(t, 0.5))), squared(t));
    expr high = apply(IR_OP_LOG1P, times(apply(IR_OP_ERFC, t), like(t, -0.5)));
    return operands_result(&in, choose(below(in.a, like(t, -1)), low, high));
}

const function normal_functions[] = {
    {"erfinv", "input", erfinv},     {"erfcx", "input", erfcx}, {"ndtr", "input", ndtr},
    {"log_ndtr", "input", log_ndtr}, {"ndtri", "input", ndtri}, {0},
};
