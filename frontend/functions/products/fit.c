/* Checking that the sizes of a product's operands fit. */
#include "frontend/functions/products/fit.h"

#include "frontend/shapes/shape.h"

expr fit_length(expr x, int dim) {
    ir_axis axis = x.node->axes[dim < 0 ? x.node->rank + dim : x.call->hidden + dim];
    return (expr){x.call, axis.parents ? NULL : axis.length};
}

void fit_require_equal(expr a, int a_dim, expr b, int b_dim, const char *pattern) {
    a = fit_length(a, a_dim);
    b = fit_length(b, b_dim);
    if (a.node && b.node)
        ir_require_equal(a.call->graph, a.node, b.node, SERRATE_BAD_ARGUMENT, pattern);
}

void fit_require_broadcast(expr a, int a_dim, expr b, int b_dim, const char *pattern) {
    a = fit_length(a, a_dim);
    b = fit_length(b, b_dim);
    if (!a.node || !b.node || ir_find(a.node) == ir_find(b.node))
        return;
    expr ok = either(equal(a, b), either(equal(a, like(a, 1)), equal(b, like(b, 1))));
    ir_require(a.call->graph, ok.node, &(ir_diagnostic){SERRATE_BAD_ARGUMENT, pattern, 2, {a.node, b.node}});
}

static bool has_all_details(const char *pattern, ir_node *const *nodes) {
    for (; *pattern; pattern++)
        if ((pattern[0] == '{' || (pattern[0] == '[' && pattern[1] == ']')) && !*nodes++)
            return false;
    return true;
}

void fit_require_sizes(expr a, expr b, const char *pattern, ir_node *const *nodes) {
    const call *call = a.call;
    if (!a.node || !b.node || ir_find(a.node) == ir_find(b.node))
        return;
    if (has_all_details(pattern, nodes))
        call_require_sizes(call, term_of(equal(a, b).node), SERRATE_BAD_ARGUMENT, pattern, nodes);
    ir_require_equal(call->graph, a.node, b.node, SERRATE_BAD_ARGUMENT,
                     arena_format(&call->graph->arena,
                                  "%s(): shapes cannot be multiplied: the sizes {} and {} must match",
                                  call_name(call)));
}
