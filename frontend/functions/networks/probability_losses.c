/* Losses that compare a probability with its target, element by element. */
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/networks/loss.h"

#include <string.h>

static expr widened(const call *call, const char *name, serrate_dtype dtype) {
    return cast(tensor_named(call, name), working_dtype(dtype));
}

/* A weight may be repeated over the elements, but may not add any. */
static expr weight_named(expr x, const char *name) {
    return (expr){x.call, call_broadcast_to(x.call, widened(x.call, name, x.node->dtype).node, x.node)};
}

static expr weighted(expr losses) {
    return call_has(losses.call, "weight") ? times(losses, weight_named(losses, "weight")) : losses;
}

static expr checked_probability(expr x, const char *reason) {
    return expr_checked(x, both(at_most(like(x, 0), x), at_most(x, like(x, 1))), SERRATE_BAD_ARGUMENT, reason);
}

static serrate_value binary_cross_entropy(call *call) {
    serrate_dtype dtype = call_tensor(call, "input")->dtype;
    serrate_dtype target_dtype = call_tensor(call, "target")->dtype;
    expr x = widened(call, "input", dtype);
    expr target = align_exactly(widened(call, "target", dtype), x,
                                (mismatch){SERRATE_BAD_VALUE,
                                           "Using a target size (torch.Size([])) that is different to the input size "
                                           "(torch.Size([])) is deprecated. Please ensure they have the same size."});
    if (target_dtype != dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Found dtype %s but expected %s", dtype_torch_name(target_dtype),
                  dtype_torch_name(dtype));
    require_dtype(call, dtype, TAKES_FLOATS, call_name(call));
    x = checked_probability(x, "all elements of input should be between 0 and 1");
    target = checked_probability(target, "all elements of target should be between 0 and 1");
    /* PyTorch's floor on the logarithms keeps the loss finite. */
    expr if_false = larger(apply(IR_OP_LOG1P, negated(x)), like(x, -100));
    expr if_true = larger(apply(IR_OP_LOG, x), like(x, -100));
    expr losses = minus(times(minus(target, like(x, 1)), if_false), times(target, if_true));
    expr spread = larger(times(minus(like(x, 1), x), x), like(x, 1e-12));
    losses = with_slopes(losses, x, over(minus(x, target), spread), target, minus(if_false, if_true));
    return loss_result(weighted(losses), dtype);
}

static expr log_sigmoid_of(expr x) {
    return COMPOSE(x.call, "logsigmoid", tensor_value(x));
}

/* As in PyTorch, the result has the target's dtype. */
static serrate_value binary_cross_entropy_with_logits(call *call) {
    serrate_dtype dtype = call_tensor(call, "target")->dtype;
    serrate_dtype input_dtype = call_tensor(call, "input")->dtype;
    require_dtype(call, input_dtype, TAKES_FLOATS, "log_sigmoid_cpu");
    if (!dtype_is_float(dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "result type %s can't be cast to the desired output type %s",
                  dtype_torch_name(input_dtype), dtype_torch_name(dtype));
    expr x = widened(call, "input", dtype);
    expr target = align_exactly(
        widened(call, "target", dtype), x,
        (mismatch){SERRATE_BAD_VALUE, "Target size (torch.Size([])) must be the same as input size (torch.Size([]))"});
    expr one = like(x, 1);
    expr if_true = log_sigmoid_of(x);
    if (call_has(call, "pos_weight"))
        if_true = times(if_true, plus(times(minus(weight_named(x, "pos_weight"), one), target), one));
    return loss_result(weighted(minus(times(minus(one, target), x), if_true)), dtype);
}

static serrate_value multilabel_soft_margin_loss(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, "log_sigmoid_cpu");
    expr x = expr_expand(in.a, in.shape);
    expr likelihood = plus(times(in.b, log_sigmoid_of(x)), times(minus(like(x, 1), in.b), log_sigmoid_of(negated(x))));
    fold labels = fold_over(x, dim_bit(call_wrap_dim(call, -1, call_rank(call, x.node))) & dims_before(x.node->rank));
    return loss_result(fold_mean(&labels, weighted(negated(likelihood))), in.dtype);
}

static serrate_value kl_div(call *call) {
    if (!is_float(operand_at(call, 0)) || !is_float(operand_at(call, 1)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "kl_div: Integral inputs not supported.");
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    expr target = expr_expand(in.b, in.shape);
    expr losses = call_bool(call, "log_target")
                      ? times(apply(IR_OP_EXP, target), minus(target, in.a))
                      : minus(COMPOSE(call, "xlogy", tensor_value(target), tensor_value(target)), times(target, in.a));
    if (strcmp(loss_reduction(call), "batchmean") != 0)
        return loss_result(losses, in.dtype);
    expr total = COMPOSE(call, "sum", tensor_value(losses));
    expr batch_size = axis_length(at_least_one_axis(tensor_named(call, "input")), call->hidden);
    return tensor_result(over(total, cast(batch_size, total.node->dtype)), in.dtype);
}

#define WEIGHTED "input: Tensor, target: Tensor, weight: Tensor = None, " REDUCTION

const function probability_loss_functions[] = {
    {"binary_cross_entropy", WEIGHTED, binary_cross_entropy},
    {"binary_cross_entropy_with_logits", WEIGHTED ", pos_weight: Tensor = None", binary_cross_entropy_with_logits},
    {"multilabel_soft_margin_loss", WEIGHTED, multilabel_soft_margin_loss},
    {"kl_div", "input: Tensor, target: Tensor, " REDUCTION ", log_target: bool = False", kl_div},
    {0},
};
