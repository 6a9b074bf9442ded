/* Losses that want scores or embeddings a margin apart. A target is 1 or -1. */
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/networks/loss.h"

static expr positive_part(expr x) {
    return larger(x, like(x, 0));
}

static expr take_labels(const call *call) {
    expr target = tensor_named(call, "target");
    return cast(target, target.node->dtype == SERRATE_FLOAT64 ? SERRATE_FLOAT64 : SERRATE_FLOAT32);
}

static expr is_label(expr target, double label) {
    return equal(target, like(target, label));
}

static serrate_value soft_margin_loss(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    expr losses = apply(IR_OP_LOG1P, apply(IR_OP_EXP, negated(times(in.a, in.b))));
    return loss_result(losses, call_tensor(call, "input")->dtype);
}

static serrate_value margin_ranking_loss(call *call) {
    int rank = operand_at(call, 0).node->rank;
    if (operand_at(call, 1).node->rank != rank || operand_at(call, 2).node->rank != rank)
        call_fail(call, SERRATE_BAD_ARGUMENT, "margin_ranking_loss : All input tensors should have same dimension");
    operands in = operands_take(call, 3, MAKES_FLOATS, NULL);
    return loss_result(positive_part(minus(scalar_like(in.a, "margin"), times(in.c, minus(in.a, in.b)))), in.dtype);
}

static serrate_value hinge_embedding_loss(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr x = in.a;
    expr target = take_labels(call);
    align_pair(&x, &target);
    expr if_apart = choose(is_label(target, 1), like(x, 0), positive_part(minus(scalar_like(x, "margin"), x)));
    return loss_result(plus(if_apart, choose(is_label(target, -1), like(x, 0), x)), in.dtype);
}

static serrate_value cosine_embedding_loss(call *call) {
    expr target = take_labels(call);
    int rank = call_rank(call, target.node);
    if (rank > 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "0D or 1D target tensor expected, multi-target not supported");
    if (operand_at(call, 0).node->rank != target.node->rank + 1 ||
        operand_at(call, 1).node->rank != target.node->rank + 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%dD target tensor expects %dD input tensors", rank, rank + 1);
    operands in = operands_take(call, 2, MAKES_FLOATS, NULL);
    fold along = fold_over(in.shape, dim_bit(target.node->rank));
    expr least = like(in.a, 1e-12);
    expr squares = times(plus(fold_with(&along, IR_OP_ADD, squared(in.a)), least),
                         plus(fold_with(&along, IR_OP_ADD, squared(in.b)), least));
    expr cosine = over(fold_with(&along, IR_OP_ADD, times(in.a, in.b)), apply(IR_OP_SQRT, squares));
    align_pair(&cosine, &target);
    expr if_apart =
        choose(is_label(target, -1), positive_part(minus(cosine, scalar_like(cosine, "margin"))), like(cosine, 0));
    return loss_result(choose(is_label(target, 1), minus(like(cosine, 1), cosine), if_apart), in.dtype);
}

static expr distance_between(const call *call, int first, int second, serrate_dtype dtype) {
    return COMPOSE(call, "pairwise_distance", tensor_value(rounded_to(operand_at(call, first), dtype)),
                   tensor_value(rounded_to(operand_at(call, second), dtype)), given_value(call, "p"),
                   given_value(call, "eps"));
}

static serrate_value triplet_margin_loss(call *call) {
    enum { ANCHOR, POSITIVE, NEGATIVE };
    int ranks[3];
    for (int i = 0; i < 3; i++)
        ranks[i] = call_rank(call, operand_at(call, i).node);
    if (ranks[ANCHOR] != ranks[POSITIVE] || ranks[ANCHOR] != ranks[NEGATIVE])
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "The anchor, positive, and negative tensors are expected to have the same number of dimensions, but "
                  "got: anchor %dD, positive %dD, and negative %dD inputs",
                  ranks[ANCHOR], ranks[POSITIVE], ranks[NEGATIVE]);
    serrate_dtype dtype = operands_take(call, 3, MAKES_FLOATS, NULL).dtype;
    expr near = distance_between(call, ANCHOR, POSITIVE, dtype);
    expr far = distance_between(call, ANCHOR, NEGATIVE, dtype);
    if (call_bool(call, "swap")) {
        expr other = distance_between(call, POSITIVE, NEGATIVE, dtype);
        align_pair(&far, &other);
        far = extreme_sharing_ties(IR_OP_MIN, far, other);
    }
    expr margin = scalar_like(near, "margin");
    expr_require(below(like(margin, 0), margin), SERRATE_BAD_VALUE, "margin must be greater than 0");
    return loss_result(positive_part(align_and_combine(IR_OP_SUB, plus(margin, near), far)), dtype);
}

#define TWO_INPUTS "input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, " REDUCTION

const function margin_loss_functions[] = {
    {"soft_margin_loss", "input: Tensor, target: Tensor, " REDUCTION, soft_margin_loss},
    {"hinge_embedding_loss", "input: Tensor, target: Tensor, margin: float = 1.0, " REDUCTION, hinge_embedding_loss},
    {"margin_ranking_loss", TWO_INPUTS, margin_ranking_loss},
    {"cosine_embedding_loss", TWO_INPUTS, cosine_embedding_loss},
    {"triplet_margin_loss",
     "anchor: Tensor, positive: Tensor, negative: Tensor, margin: float = 1.0, p: float = 2, eps: float = 1e-06, swap: "
     "bool = False, " REDUCTION,
     triplet_margin_loss},
    {0},
};
