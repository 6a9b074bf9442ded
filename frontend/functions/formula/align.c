/* Lining up expressions of different shapes. */
#include "frontend/functions/formula/align.h"

#include "frontend/shapes/shape.h"
#include "frontend/shapes/slice.h"

#include <string.h>

void align_pair(expr *a, expr *b) {
    ir_node *nodes[] = {a->node, b->node};
    call_broadcast(a->call, nodes, 2);
    a->node = nodes[0];
    b->node = nodes[1];
    *a = expr_expand(*a, *b);
    *b = expr_expand(*b, *a);
}

expr align_and_combine(ir_op op, expr a, expr b) {
    align_pair(&a, &b);
    return combine(op_for(a, op), a, b);
}

expr align_along(expr x, expr model, uint32_t dims, mismatch otherwise) {
    const call *call = x.call;
    arena *arena = &call->graph->arena;
    bool shows_shapes = strstr(otherwise.pattern, "[]") != NULL;
    int first = otherwise.names_model_first;
    ir_node *shapes[2];
    shapes[first] = x.node;
    shapes[!first] = model.node;
    if (call_rank(call, x.node) != dims_count(dims)) {
        const char *pattern = shows_shapes
                                  ? otherwise.pattern
                                  : arena_format(arena, "%s(): the shapes [] and [] do not match", call_name(call));
        ir_diagnostic diagnostic = shape_diagnostic(call->graph, otherwise.status, pattern, shapes, call->hidden);
        ir_refuse(call->graph, &diagnostic);
    }

    domain whole = domain_of(call->graph, model.node, model.node->rank);
    reading source = reading_start(&whole, x.node, call->hidden);
    for (int dim = call->hidden, own = dim; dim < model.node->rank; dim++) {
        if (!dims_have(dims, dim))
            continue;
        term lengths[2];
        lengths[first] = reading_length(&source, own);
        lengths[!first] = domain_length(&whole, dim);
        const char *pattern = otherwise.pattern;
        if (shows_shapes) {
            call_require_sizes(call, term_binary(&whole, IR_OP_EQ, lengths[0], lengths[1]), otherwise.status, pattern,
                               shapes);
            pattern = arena_format(arena, "%s(): the sizes {} and {} must match at dimension %d", call_name(call),
                                   dim - call->hidden);
        }
        term_match(&whole, (term_diagnostic){otherwise.status, pattern, lengths[0], lengths[1]});
        reading_follow(&source, own++, dim);
    }
    return (expr){call, reading_finish(&source)};
}

expr align_exactly(expr x, expr model, mismatch otherwise) {
    return align_along(x, model, call_visible_dims(x.call, model.node), otherwise);
}

expr with_unit_axis(expr x, int dim) {
    return (expr){x.call, shape_insert_units(x.call->graph, x.node, dim_bit(dim))};
}

expr at_least_one_axis(expr x) {
    return call_rank(x.call, x.node) > 0 ? x : with_unit_axis(x, x.call->hidden);
}

expr axis_length(expr x, int dim) {
    ir_shape shape = ir_shape_of(x.node);
    return (expr){x.call, ir_length(x.call->graph, &shape, dim, dims_last(shape.axes[dim].parents) + 1)};
}

expr axis_positions(expr x, int dim) {
    ir_shape shape = ir_shape_of(x.node);
    return (expr){x.call, ir_iota(x.call->graph, &shape, dim)};
}

expr axis_slice(expr x, int dim, expr start, expr stop) {
    slice bounds = {start.node ? term_of(start.node) : (term){0}, stop.node ? term_of(stop.node) : (term){0}};
    return (expr){x.call, slice_take(x.call->graph, x.node, dim, bounds)};
}
