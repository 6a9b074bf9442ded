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
    return along->dims ? (expr){x.call, ir_reduce_unmerged(x.call->graph, op_for(x, op), x.node, along->dims)} : x;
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
