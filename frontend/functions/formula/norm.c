/* The vector norm. */
#include "frontend/functions/formula/norm.h"

#include "frontend/functions/gradients/rule.h"

#include <math.h>

static expr order_is(expr order, double value) {
    return equal(order, like(order, value));
}

/* The special orders are selected, not branched on, so that a run-time order gives the bits of a constant one; for a
 * constant, all but one fall away. */
expr fold_norm(const fold *along, expr x, expr order) {
    expr size = magnitude(x);
    expr share = combine(IR_OP_POW, flat_at_zero(size), cast(order, x.node->dtype));
    share = choose(order_is(order, 0), cast(cast(x, SERRATE_BOOL), x.node->dtype), share);
    share = choose(order_is(order, 1), size, choose(order_is(order, 2), squared(x), share));

    expr total = flat_at_zero(fold_with(along, IR_OP_ADD, share));
    expr norm = combine(IR_OP_POW, total, cast(reciprocal_of(order), x.node->dtype));
    norm = choose(either(order_is(order, 0), order_is(order, 1)), total, norm);
    norm = choose(order_is(order, 2), apply(IR_OP_SQRT, total), norm);
    expr largest = larger(fold_extreme(along, IR_OP_MAX, size), like(x, 0));
    norm = choose(order_is(order, INFINITY), largest, norm);
    return choose(order_is(order, -INFINITY), fold_extreme(along, IR_OP_MIN, size), norm);
}
