/* Distances and angles between vectors. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/norm.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/shapes/broadcast.h"

static expr order_of(const call *call) {
    return cast(scalar_named(call, "p"), SERRATE_FLOAT64);
}

static fold along_last(expr x) {
    return fold_over(x, call_rank(x.call, x.node) > 0 ? dim_bit(x.node->rank - 1) : 0);
}

/* As in PyTorch, the gradient does not see the floor. */
static expr floored_length(const fold *along, expr x) {
    expr length = apply(IR_OP_SQRT, flat_at_zero(fold_with(along, IR_OP_ADD, squared(x))));
    return differentiated_as(larger(length, scalar_like(x, "eps")), length);
}

static serrate_value cosine_similarity(call *call) {
    operand typed[] = {call_operand(call, "x1"), call_operand(call, "x2")};
    serrate_dtype dtype = call_promote(call, typed, 2);
    if (!dtype_is_float(dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected common dtype to be floating point, yet common dtype is %s",
                  dtype_torch_name(dtype));
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    fold along = fold_over(in.shape, call_dims(call, "dim", in.shape.node));
    expr first = floored_length(&along, in.a);
    expr second = floored_length(&along, in.b);
    return tensor_result(over(over(fold_with(&along, IR_OP_ADD, times(in.a, in.b)), first), second), dtype);
}

static serrate_value pairwise_distance(call *call) {
    operands in = operands_take(call, 2, MAKES_FLOATS, NULL);
    fold along = along_last(plus(minus(in.a, in.b), scalar_like(in.a, "eps")));
    return fold_result(&along, fold_norm(&along, along.input, order_of(call)), in.dtype);
}

static serrate_value dist(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    return tensor_result(COMPOSE(call, "vector_norm", tensor_value(minus(in.a, in.b)), given_value(call, "p")),
                         in.dtype);
}

static serrate_value distances_result(expr differences, serrate_dtype dtype) {
    const call *call = differences.call;
    expr order = order_of(call);
    expr_require(inverted(is_negative(order)), SERRATE_BAD_ARGUMENT,
                 arena_format(&call->graph->arena, "%s only supports non-negative p values", call_name(call)));
    fold along = along_last(differences);
    return tensor_result(fold_norm(&along, differences, order), dtype);
}

static expr take_points(const call *call, int index) {
    expr x = operand_at(call, index);
    if (call_rank(call, x.node) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "cdist only supports at least 2D tensors, X%d got: %dD", index + 1,
                  call_rank(call, x.node));
    if (!is_float(x))
        call_fail(call, SERRATE_BAD_ARGUMENT, "cdist only supports floating-point dtypes, X%d got: %s", index + 1,
                  dtype_torch_name(x.node->dtype));
    return x;
}

/* Always from the differences, which is the most accurate of PyTorch's ways: `compute_mode` changes nothing. */
static serrate_value cdist(call *call) {
    expr a = take_points(call, 0);
    expr b = take_points(call, 1);
    serrate_dtype dtype = a.node->dtype;
    if (b.node->dtype != dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected scalar type %s but found %s", dtype_torch_name(dtype),
                  dtype_torch_name(b.node->dtype));
    ir_node *nodes[] = {with_unit_axis(rounded_to(a, dtype), a.node->rank - 1).node,
                        with_unit_axis(rounded_to(b, dtype), b.node->rank - 2).node};
    contraction columns = {1, "X1 and X2 must have the same number of columns. X1: {} X2: {}"};
    broadcast_nodes(call->graph, nodes, 2, call->hidden, &columns);
    return distances_result(minus((expr){call, nodes[0]}, (expr){call, nodes[1]}), dtype);
}

static serrate_value pdist(call *call) {
    expr x = tensor_named(call, "input");
    serrate_dtype dtype = x.node->dtype;
    if (call_rank(call, x.node) != 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "pdist only supports 2D tensors, got: %dD", call_rank(call, x.node));
    if (!is_float(x))
        call_fail(call, SERRATE_BAD_ARGUMENT, "pdist only supports floating-point dtypes");
    serrate_value points = tensor_value(rounded_to(x, dtype));
    serrate_value count = COMPOSE_VALUE(call, "Tensor.len", points);
    serrate_value pairs = COMPOSE_VALUE(call, "triu_indices", count, count, int_value(1));
    expr ends[2];
    for (int i = 0; i < 2; i++) {
        serrate_value rows = COMPOSE_VALUE(call, "select", pairs, int_value(0), int_value(i));
        ends[i] = COMPOSE(call, "index_select", points, int_value(0), rows);
    }
    return distances_result(align_and_combine(IR_OP_SUB, ends[0], ends[1]), dtype);
}

const function distance_functions[] = {
    {"cosine_similarity", "x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-08", cosine_similarity},
    {"pairwise_distance", "x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-06, keepdim: bool = False",
     pairwise_distance},
    {"dist", "input: Tensor, other: Tensor, p: float = 2", dist},
    {"cdist", "x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str | int = None", cdist},
    {"pdist", "input: Tensor, p: float = 2", pdist},
    {0},
};
