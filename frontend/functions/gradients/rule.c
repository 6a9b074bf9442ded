/* The rules that functions give, as marks in the graph. */
#include "frontend/functions/gradients/rule.h"

#include "ir/graph/marks.h"

expr detached(expr x) {
    return (expr){x.call, ir_detach(x.call->graph, x.node)};
}

expr without_rule(expr value, expr x) {
    return (expr){x.call, ir_without_rule(x.call->graph, value.node, x.node)};
}

/* `parts` has the input and then the factor of each slope. */
static expr marked(expr value, const expr *parts, int count) {
    for (int i = 0; i < 2 * count; i++)
        value = expr_expand(value, parts[i]);
    ir_slope slopes[IR_MAX_SLOPES];
    for (int i = 0; i < count; i++, parts += 2)
        slopes[i] = (ir_slope){parts[0].node->rank ? expr_expand(parts[0], value).node : parts[0].node,
                               parts[1].node->rank ? expr_expand(parts[1], value).node : parts[1].node};
    return (expr){value.call, ir_with_slopes(value.call->graph, value.node, slopes, count)};
}

expr with_slope(expr value, expr x, expr slope) {
    return marked(value, (expr[]){x, slope}, 1);
}

expr with_slopes(expr value, expr a, expr slope_for_a, expr b, expr slope_for_b) {
    return marked(value, (expr[]){a, slope_for_a, b, slope_for_b}, 2);
}

expr differentiated_as(expr value, expr model) {
    return with_slope(value, model, like(model, 1));
}

expr passing_where(expr value, expr passes, expr x) {
    return differentiated_as(value, choose(passes, x, like(x, 0)));
}

expr flat_at_zero(expr x) {
    return is_tracked(x) ? passing_where(x, unequal(x, like(x, 0)), x) : x;
}

expr extreme_sharing_ties(ir_op op, expr a, expr b) {
    expr value = extreme_of(op, a, b);
    if (!is_tracked(value))
        return value;
    expr share = choose(equal(a, b), like(a, 0.5), like(a, 1));
    expr is_less = op == IR_OP_MAX ? below(a, b) : below(b, a);
    expr is_more = op == IR_OP_MAX ? below(b, a) : below(a, b);
    return with_slopes(value, choose(is_less, like(a, 0), a), share, choose(is_more, like(a, 0), b), share);
}

expr logistic(expr x) {
    expr value = reciprocal_of(plus(like(x, 1), apply(IR_OP_EXP, negated(x))));
    expr y = value;
    for (int order = 1; order <= 2 && is_tracked(x); order++)
        y = with_slope(value, x, times(y, minus(like(x, 1), y)));
    return y;
}

expr smooth_magnitude(expr x) {
    return differentiated_as(magnitude(x), choose(is_negative(x), negated(x), x));
}

expr sign_of(expr x) {
    return choose(below(like(x, 0), x), like(x, 1), choose(is_negative(x), like(x, -1), like(x, 0)));
}
