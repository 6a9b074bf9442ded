/* The logarithm of the gamma function, and its derivative. Below one half, both are reflected about it. */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/special/series.h"

#include <math.h>

/* From here on, Stirling's series is used. */
static const double far = 8;

static expr is_reflected(expr x) {
    return below(x, like(x, 0.5));
}

static expr reflected(expr x) {
    return choose(is_reflected(x), minus(like(x, 1), x), x);
}

/* pi * x, less a whole number of half turns. That is taken off first, where it is exact. */
static expr angle_of(expr x) {
    return times(minus(x, apply(IR_OP_ROUND, x)), like(x, M_PI));
}

static expr digamma_at(expr x) {
    expr y = reflected(x);
    expr logarithm = apply(IR_OP_LOG, y);
    expr inverse = reciprocal_of(y);
    expr lag = choose(below(y, like(y, far)), series_at(SERIES_DIGAMMA_NEAR, logarithm),
                      series_at(SERIES_DIGAMMA_FAR, inverse));
    expr value = minus(logarithm, times(lag, inverse));

    expr angle = angle_of(x);
    expr mirrored = minus(value, over(times(like(x, M_PI), apply(IR_OP_COS, angle)), apply(IR_OP_SIN, angle)));
    expr at_pole = choose(is_zero(x), negated(reciprocal_of(x)), like(x, NAN));
    at_pole = with_slope(at_pole, x, like(x, INFINITY));
    return choose(is_reflected(x), choose(is_zero(angle), at_pole, mirrored), value);
}

static expr log_gamma(expr x) {
    expr y = reflected(x);
    expr logarithm = apply(IR_OP_LOG, y);
    expr near = times(times(minus(y, like(y, 2)), minus(y, like(y, 1))), series_at(SERIES_LOG_GAMMA_NEAR, logarithm));
    expr inverse = reciprocal_of(y);
    expr rest =
        plus(like(y, (log(2 * M_PI) - 1) / 2), times(inverse, series_at(SERIES_LOG_GAMMA_FAR, squared(inverse))));
    expr stirling = plus(times(minus(y, like(y, 0.5)), minus(logarithm, like(y, 1))), rest);
    /* Adding zero makes the root at 1 positive. */
    expr value = choose(below(y, like(y, far)), plus(near, like(y, 0)), stirling);

    expr angle = angle_of(x);
    expr mirrored = minus(minus(like(x, log(M_PI)), apply(IR_OP_LOG, magnitude(apply(IR_OP_SIN, angle)))), value);
    mirrored = choose(either(is_zero(angle), is_infinite(x)), like(x, INFINITY), mirrored);
    value = choose(is_reflected(x), mirrored, value);
    return is_tracked(x) ? with_slope(value, x, digamma_at(x)) : value;
}

static serrate_value lgamma_of(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in, log_gamma(in.a));
}

static serrate_value digamma(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, "digamma");
    return operands_result(&in, digamma_at(in.a));
}

/* The sum runs along an axis, so that the kernel does not grow with `p`. */
static serrate_value mvlgamma(call *call) {
    if (is_bool(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "The input tensor may not be a boolean tensor.");
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    domain terms = domain_of(call->graph, in.a.node, in.a.node->rank);
    expr count = cast(scalar_named(call, "p"), SERRATE_INT64);
    expr_require(below(like(count, 0), count), SERRATE_BAD_ARGUMENT, "p has to be greater than or equal to 1");
    extent_push_named(call, &terms, "p", "p has to be greater than or equal to 1");
    expr steps = cast(extent_positions(call, &terms, call_rank(call, in.a.node)), in.a.node->dtype);
    expr total =
        COMPOSE(call, "sum", tensor_value(log_gamma(minus(in.a, times(steps, like(steps, 0.5))))), int_value(-1));
    expr p = cast(count, SERRATE_FLOAT64);
    return operands_result(
        &in, plus(total, cast(times(times(p, minus(p, like(p, 1))), like(p, log(M_PI) / 4)), total.node->dtype)));
}

const function gamma_functions[] = {
    {"lgamma", "input", lgamma_of},
    {"gammaln", "input", lgamma_of},
    {"digamma", "input", digamma},
    {"psi", "input", digamma},
    {"mvlgamma", "input: Tensor, p: int", mvlgamma},
    {"multigammaln", "input: Tensor, p: int", mvlgamma},
    {0},
};
