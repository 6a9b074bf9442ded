/* Giving a function a gradient other than that of its formula. Most need none. One does if its formula has other kinks
 * than PyTorch's rule, overflows on the way, or reads the bits of floats.
 *
 * A rule is a formula too, and is differentiated in turn for a second derivative. Where no gradient is taken, each of
 * these gives `value` itself, and what the rule has built is never computed. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_GRADIENTS_RULE_H
#define SERRATE_FRONTEND_FUNCTIONS_GRADIENTS_RULE_H

#include "frontend/functions/formula/expr.h"

/* Whether a gradient may be taken through `x`. */
static inline bool is_tracked(expr x) {
    return x.node->is_tracked;
}

/* `x`, as a constant. */
expr detached(expr x);

/* `value`, through which no gradient can be taken for `x`, of any shape: that is an error, which names the function. */
expr without_rule(expr value, expr x);

/* `value`, with the gradient of `model`, which is never computed for its own sake. */
expr differentiated_as(expr value, expr model);

/* `value`, whose derivative with respect to each element of `x` is `slope`. */
expr with_slope(expr value, expr x, expr slope);

/* The same for a function of two operands. */
expr with_slopes(expr value, expr a, expr slope_for_a, expr b, expr slope_for_b);

/* `value`, which has the gradient of `x` where `passes` holds, and elsewhere none. */
expr passing_where(expr value, expr passes, expr x);

/* `x`, which gets no gradient where it is zero: for the operand of a root, whose slope is infinite there. */
expr flat_at_zero(expr x);

/* extreme_of(), but as in maximum() and minimum(), operands that tie get half of the gradient each. */
expr extreme_sharing_ties(ir_op op, expr a, expr b);

/* 1 / (1 + exp(-x)), with derivatives that do not overflow. */
expr logistic(expr x);

/* |x|, whose slope at zero is one: for a formula that treats negative numbers apart, and so has no kink there. */
expr smooth_magnitude(expr x);

/* 1, -1, or 0 for zero and NaN. */
expr sign_of(expr x);

#endif
