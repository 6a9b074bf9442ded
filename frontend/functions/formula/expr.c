/* Expressions: graph nodes that know their call. */
#include "frontend/functions/formula/expr.h"

expr expr_expand(expr x, expr model) {
    if (x.node->rank >= model.node->rank)
        return x;
    ir_shape shape = ir_shape_of(model.node);
    return (expr){x.call, ir_expand(x.call->graph, x.node, &shape, dims_before(x.node->rank))};
}

/* The graph takes values with no axes as they are. */
static ir_node *aligned(expr x, expr model) {
    return x.node->rank == 0 ? x.node : expr_expand(x, model).node;
}

expr expr_map(ir_op op, expr a, expr b, expr c) {
    expr widest = a.node->rank >= b.node->rank ? a : b;
    widest = widest.node->rank >= c.node->rank ? widest : c;
    return (expr){a.call, ir_map(a.call->graph, op, aligned(a, widest), aligned(b, widest), aligned(c, widest))};
}

expr expr_checked(expr value, expr ok, serrate_status status, const char *reason) {
    ir_graph *graph = value.call->graph;
    ir_diagnostic diagnostic = {status, reason};
    if (ir_is_const(ok.node, true))
        return value;
    value = expr_expand(value, ok);
    if (value.node->rank > 0)
        return (expr){value.call, ir_check(graph, value.node, aligned(ok, value), &diagnostic)};
    /* Settled before the loops start, it leaves them free to write arguments in place. */
    ir_require(graph, ok.node, &diagnostic);
    return value;
}

void expr_require(expr ok, serrate_status status, const char *reason) {
    ir_require(ok.call->graph, ok.node, &(ir_diagnostic){status, reason});
}

bool expr_is(expr x, double value) {
    ir_node *node = ir_find(x.node);
    return node->kind == IR_CONST && node->bits == like(x, value).node->bits;
}
