/* Scans: running sums, products and extremes, and the linear recurrence. */
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/shapes/shape.h"

#include <math.h>

/* A running total has no subtotals to keep it accurate, so it is carried one size up, as in PyTorch. */
static serrate_dtype carrying_dtype(serrate_dtype dtype) {
    return dtype == SERRATE_FLOAT32 ? SERRATE_FLOAT64 : working_dtype(dtype);
}

static expr scan_with(const fold *along, ir_op op, expr x, serrate_dtype dtype) {
    x = expr_expand(x, along->input);
    if (!along->dims)
        return cast(x, dtype);
    return (expr){x.call, ir_scan(x.call->graph, op_for(x, op), x.node, dims_last(along->dims), dtype)};
}

/* h[i] = a[i] * h[i - 1] + b[i]. Both have the shape of the input. */
static expr recur(const fold *along, expr a, expr b, serrate_dtype dtype) {
    if (!along->dims)
        return cast(b, dtype);
    return (expr){a.call, ir_linear_scan(a.call->graph, a.node, b.node, dims_last(along->dims), dtype)};
}

static const char *kernel_name(const call *call) {
    return arena_format(&call->graph->arena, "%s_out_cpu", call->function->name);
}

static serrate_value running_total(call *call) {
    fold along = fold_take(call);
    serrate_dtype dtype = fold_total_dtype(&along);
    require_dtype(call, dtype, TAKES_NUMBERS, kernel_name(call));
    expr x = cast(cast(along.input, dtype), carrying_dtype(dtype));
    return tensor_result(scan_with(&along, (ir_op)call->function->variant, x, dtype), dtype);
}

/* Once a NaN is seen it stays. Among equals, and among NaNs, the index is that of the latest. */
static serrate_value running_extreme(call *call) {
    fold along = fold_take(call);
    serrate_dtype dtype = along.input.node->dtype;
    require_dtype(call, dtype, TAKES_ALL, NULL);
    expr x = rounded_to(along.input, dtype);
    expr values = scan_with(&along, (ir_op)call->function->variant, x, x.node->dtype);
    if (is_float(x))
        values = choose(scan_with(&along, IR_OP_OR, is_nan(x), SERRATE_BOOL), like(x, NAN), values);
    expr positions = fold_positions(&along);
    expr records = choose(either(equal(x, values), is_nan(x)), positions, like(positions, 0));
    return call_values_and_indices(call, cast(values, dtype).node,
                                   scan_with(&along, IR_OP_MAX, records, SERRATE_INT64).node);
}

/* The item before each one, and -inf before the first. */
static expr previous_items(const fold *along, expr x) {
    expr positions = fold_positions(along);
    expr before = combine(IR_OP_MAX, minus(positions, like(positions, 1)), like(positions, 0));
    expr items = {x.call, shape_take_along(x.call->graph, x.node, dims_last(along->dims), before.node)};
    return choose(is_zero(positions), like(x, -INFINITY), items);
}

/* logcumsumexp() without kinks, for its gradient. The running maximum cancels out. */
static expr smooth_log_of_totals(const fold *along, expr x) {
    expr top = detached(scan_with(along, IR_OP_MAX, x, x.node->dtype));
    expr rescaling = exp_of_gap(previous_items(along, top), top);
    expr share = apply(IR_OP_EXP, choose(is_infinite(top), like(x, 0), minus(x, top)));
    return apply(IR_OP_LOG, recur(along, rescaling, share, x.node->dtype));
}

/* The result is top + log1p(rest), where `top` is the running maximum and `rest` sums exp(item - top) over the other
 * items. An item adds its share to `rest`; a new maximum instead rescales `rest`, and adds the old maximum's share. */
static serrate_value logcumsumexp(call *call) {
    fold along = fold_take(call);
    serrate_dtype dtype = along.input.node->dtype;
    require_dtype(call, dtype, TAKES_FLOATS, kernel_name(call));
    if (!along.dims)
        return tensor_result(along.input, dtype);
    expr x = rounded_to(along.input, dtype);
    expr old_top = scan_with(&along, IR_OP_MAX, previous_items(&along, x), x.node->dtype);
    /* On a rising row the shares are multiplied together, errors and all. */
    expr share = exp_of_gap(cast(x, carrying_dtype(dtype)), cast(old_top, carrying_dtype(dtype)));
    expr rest = recur(&along, choose(below(old_top, x), share, like(share, 1)), share, x.node->dtype);
    expr total = plus(combine(IR_OP_MAX, old_top, x), apply(IR_OP_LOG1P, rest));
    /* On a long row a step can be smaller than the rounding of those two terms, and must still not go down. */
    total = choose(is_nan(total), total, scan_with(&along, IR_OP_MAX, total, x.node->dtype));
    return tensor_result(differentiated_as(total, smooth_log_of_totals(&along, x)), dtype);
}

static expr flipped_if(bool is_wanted, const fold *along, expr x) {
    return is_wanted && along->dims ? (expr){x.call, shape_flip(x.call->graph, x.node, along->dims)} : x;
}

static serrate_value linear_scan(call *call) {
    operands in = operands_take(call, 2, TAKES_NUMBERS, "linear_scan");
    fold along = fold_over(in.shape, call_dims(call, "dim", in.shape.node));
    bool reverse = call_bool(call, "reverse");
    /* A discount such as 0.99 would not survive rounding to 16 bits. */
    expr factor = operand_is_number(call, 0) ? cast(operand_at(call, 0), in.a.node->dtype) : in.a;
    expr a = flipped_if(reverse, &along, expr_expand(cast(factor, carrying_dtype(in.dtype)), in.shape));
    expr b = flipped_if(reverse, &along, expr_expand(cast(in.b, carrying_dtype(in.dtype)), in.shape));
    return operands_result(&in, flipped_if(reverse, &along, recur(&along, a, b, in.dtype)));
}

const function scan_functions[] = {
    {"cumsum", "input: Tensor, dim: int, *, dtype: dtype = None", running_total, IR_OP_ADD},
    {"cumprod", "input: Tensor, dim: int, *, dtype: dtype = None", running_total, IR_OP_MUL},
    {"cummax", "input: Tensor, dim: int", running_extreme, IR_OP_MAX},
    {"cummin", "input: Tensor, dim: int", running_extreme, IR_OP_MIN},
    {"logcumsumexp", "input: Tensor, dim: int", logcumsumexp},
    {"linear_scan", "a, b, dim: int, reverse: bool = False", linear_scan},
    {0},
};
