/* softmax, log_softmax and logsumexp. Each takes the row's maximum out first, so that exp() cannot overflow.
 * That maximum skips NaN, which reaches the result through the sum instead. It cancels out, so it has no gradient. */
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"
#include "ir/graph/contraction.h"

/* Without `dim`, PyTorch guesses it from the rank. */
static fold take_softmax_rows(const call *call) {
    if (call_has(call, "dim"))
        return fold_take(call);
    expr x = tensor_named(call, "input");
    int rank = call_rank(call, x.node);
    return fold_over(x, rank == 0 ? 0 : dim_bit(call->hidden + (rank != 1 && rank != 3)));
}

/* The input less the maximum of its row. */
static expr shifted_input(const fold *along, serrate_dtype dtype) {
    const call *call = along->input.call;
    bool is_last = !along->dims || dims_last(along->dims) == along->input.node->rank - 1;
    require_dtype(call, dtype, TAKES_FLOATS,
                  is_last ? arena_format(&call->graph->arena, "%s_lastdim_kernel_impl", call->function->name)
                          : "softmax_kernel_impl");
    expr x = rounded_to(along->input, dtype);
    return minus(x, fold_expand(along, detached(fold_with(along, IR_OP_MAX, x))));
}

static serrate_value softmax(call *call) {
    fold along = take_softmax_rows(call);
    serrate_dtype dtype = call_dtype(call, "dtype", along.input.node->dtype);
    expr weight = apply(IR_OP_EXP, shifted_input(&along, dtype));
    expr scale = reciprocal_of(fold_with(&along, IR_OP_ADD, weight));
    expr result = times(weight, fold_expand(&along, scale));
    ir_mark_softmax(call->graph, result.node, rounded_to(along.input, dtype).node, dims_last(along.dims), false);
    return tensor_result(result, dtype);
}

static expr log_of_total(const fold *along, expr shifted) {
    return apply(IR_OP_LOG, fold_with(along, IR_OP_ADD, apply(IR_OP_EXP, shifted)));
}

static serrate_value log_softmax(call *call) {
    fold along = take_softmax_rows(call);
    serrate_dtype dtype = call_dtype(call, "dtype", along.input.node->dtype);
    expr shifted = shifted_input(&along, dtype);
    return tensor_result(minus(shifted, fold_expand(&along, log_of_total(&along, shifted))), dtype);
}

static serrate_value logsumexp(call *call) {
    fold along = fold_take(call);
    serrate_dtype dtype = is_float(along.input) ? along.input.node->dtype : call->graph->default_dtype;
    expr x = rounded_to(along.input, dtype);
    expr top = detached(fold_with(&along, IR_OP_MAX, x));
    top = choose(is_infinite(top), like(top, 0), top);
    return fold_result(&along, plus(log_of_total(&along, minus(x, fold_expand(&along, top))), top), dtype);
}

const function softmax_functions[] = {
    {"softmax", "input: Tensor, dim: int = None, dtype: dtype = None", softmax},
    {"log_softmax", "input: Tensor, dim: int = None, dtype: dtype = None", log_softmax},
    {"logsumexp", "input: Tensor, dim: Ints, keepdim: bool = False", logsumexp},
    {0},
};
