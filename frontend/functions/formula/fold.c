/* Folding some dimensions of a value away, and expanding the outcome back over them. */
#include "frontend/functions/formula/fold.h"

#include "frontend/shapes/shape.h"

#include <math.h>

fold fold_over(expr input, uint32_t dims) {
    call_require_independent(input.call, input.node, dims);
    return (fold){input, dims};
}

fold fold_take(const call *call) {
    expr input = tensor_named(call, "input");
    return fold_over(input, call_dims(call, "dim", input.node));
}

expr fold_with(const fold *along, ir_op op, expr x) {
    x = expr_expand(x, along->input);
    ir_node *unrolled = along->dims ? ir_reduce_unrolled(x.call->graph, op_for(x, op), x.node, along->dims) : NULL;
    if (unrolled)
        return (expr){x.call, unrolled};
    return along->dims ? (expr){x.call, ir_reduce_unmerged(x.call->graph, op_for(x, op), x.node, along->dims)} : x;
}

static int count_parts(const fold_tuple *tuple) {
    int count = 0;
    while (count < IR_MAX_PARTS && tuple->parts[count].node)
        count++;
    return count;
}

/* With the dtypes of `model`, and numbered from `first` on. */
static fold_tuple variables_like(fold_tuple model, int first) {
    for (int i = 0; i < count_parts(&model); i++)
        model.parts[i].node = ir_variable(model.parts[i].call->graph, model.parts[i].node->dtype, first + i);
    return model;
}

/* Returns how many there are. */
static int nodes_of(const fold_tuple *tuple, ir_node *nodes[IR_MAX_PARTS]) {
    for (int i = 0; i < IR_MAX_PARTS; i++)
        nodes[i] = tuple->parts[i].node;
    return count_parts(tuple);
}

static const ir_formula *formula_of(ir_graph *graph, fold_tuple results) {
    ir_node *nodes[IR_MAX_PARTS];
    int count = nodes_of(&results, nodes);
    return ir_formula_of(graph, nodes, count);
}

/* If `is_filtered`, the last part of an item says whether it counts. */
static const ir_combiner *combiner_of(const fold_rule *rule, fold_tuple init, fold_tuple item, bool is_filtered) {
    ir_node *constants[IR_MAX_PARTS];
    int count = nodes_of(&init, constants);
    fold_tuple state = variables_like(init, 0);
    fold_tuple stepped = state;
    item = variables_like(item, count);
    rule->step(stepped.parts, item.parts);
    for (int i = 0; is_filtered && i < count; i++)
        stepped.parts[i] = choose(item.parts[count_parts(&item) - 1], stepped.parts[i], state.parts[i]);
    fold_tuple other = variables_like(init, count);
    rule->merge(state.parts, other.parts);
    ir_graph *graph = init.parts[0].call->graph;
    return ir_combiner_of(graph, constants, formula_of(graph, stepped), formula_of(graph, state));
}

expr fold_by_rule(const fold *along, const fold_rule *rule, fold_tuple init, fold_tuple item) {
    const call *call = along->input.call;
    for (int i = 0; i < count_parts(&item); i++)
        item.parts[i] = expr_expand(item.parts[i], along->input);
    ir_items items = {.dims = along->dims};
    if (along->dims && count_parts(&item) == 1) {
        items = ir_unmerge(call->graph, item.parts[0].node, along->dims);
        item.parts[0].node = items.x;
    }
    if (items.keeps) {
        expr keeps = {call, items.keeps};
        item = (fold_tuple){{expr_expand(item.parts[0], keeps), expr_expand(keeps, item.parts[0])}};
    }
    const ir_combiner *combiner = combiner_of(rule, init, item, items.keeps != NULL);
    fold_tuple state = variables_like(init, 0);
    const ir_formula *finish = formula_of(call->graph, (fold_tuple){{rule->finish(state.parts)}});
    ir_node *operands[IR_MAX_PARTS];
    int count = nodes_of(&item, operands);
    return (expr){call, ir_reduce_tuple(call->graph, combiner, finish, operands, count, items.dims)};
}

expr fold_expand(const fold *along, expr x) {
    ir_shape shape = ir_shape_of(along->input.node);
    return (expr){x.call, ir_expand(x.call->graph, x.node, &shape, dims_before(shape.rank) & ~along->dims)};
}

expr fold_count(const fold *along, serrate_dtype dtype) {
    const call *call = along->input.call;
    ir_shape shape = ir_shape_of(along->input.node);
    expr one = {call, ir_int(call->graph, 1)};
    expr count = one;
    for (int dim = 0; dim < shape.rank; dim++) {
        if (!dims_have(along->dims, dim))
            continue;
        if (shape.axes[dim].parents & along->dims)
            return cast(fold_with(along, IR_OP_ADD, one), dtype);
        /* With the other folded axes gone, this one's length is a value over those that stay. */
        uint32_t kept = ~along->dims | dim_bit(dim);
        ir_shape with_axis = ir_shape_keep(&shape, kept);
        int place = dims_count(kept & dims_before(dim));
        count =
            times(count, (expr){call, ir_length(call->graph, &with_axis, place, shape.axes[dim].parents ? place : 0)});
    }
    return cast(count, dtype);
}

expr fold_mean(const fold *along, expr x) {
    return over(fold_with(along, IR_OP_ADD, x), fold_count(along, x.node->dtype));
}

expr fold_extreme(const fold *along, ir_op op, expr x) {
    expr extreme = fold_with(along, op, x);
    return is_float(x) ? choose(fold_with(along, IR_OP_OR, is_nan(x)), like(x, NAN), extreme) : extreme;
}

expr fold_has_items(const fold *along, uint32_t dims) {
    const call *call = along->input.call;
    expr has_items = {call, ir_const(call->graph, SERRATE_BOOL, true)};
    for (int dim = 0; dim < along->input.node->rank; dim++) {
        expr length = {call, along->input.node->axes[dim].length};
        if (dims_have(dims, dim) && !along->input.node->axes[dim].parents)
            has_items = both(has_items, below(like(length, 0), length));
    }
    return has_items;
}

expr fold_finish(const fold *along, expr value, serrate_dtype dtype) {
    const call *call = value.call;
    value = cast(value, dtype);
    if (along->dims && call_bool(call, "keepdim"))
        value.node = shape_insert_units(call->graph, value.node, along->dims);
    return value;
}

serrate_value fold_result(const fold *along, expr value, serrate_dtype dtype) {
    return call_result(value.call, fold_finish(along, value, dtype).node);
}

expr fold_positions(const fold *along) {
    const call *call = along->input.call;
    ir_shape shape = ir_shape_of(along->input.node);
    return (expr){call, along->dims ? ir_iota(call->graph, &shape, dims_last(along->dims)) : ir_int(call->graph, 0)};
}

serrate_dtype fold_total_dtype(const fold *along) {
    return call_dtype(along->input.call, "dtype", is_float(along->input) ? along->input.node->dtype : SERRATE_INT64);
}
