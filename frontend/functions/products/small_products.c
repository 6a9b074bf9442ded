/* Products of vectors and matrices that need no blocking: outer, kron, cross and vecdot; and trace. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"

static serrate_value outer(call *call) {
    for (int i = 0; i < 2; i++) {
        int rank = call_rank(call, operand_at(call, i).node);
        if (rank != 1)
            call_fail(call, SERRATE_BAD_ARGUMENT, "outer: Expected 1-D argument %s, but got %d-D", i ? "vec2" : "self",
                      rank);
    }
    return COMPOSE_VALUE(call, "mul", tensor_value(with_unit_axis(operand_at(call, 0), call->hidden + 1)),
                         given_value(call, "vec2"));
}

static serrate_value kron(call *call) {
    expr a = tensor_named(call, "input");
    expr b = tensor_named(call, "other");
    while (a.node->rank < b.node->rank)
        a = with_unit_axis(a, call->hidden);
    while (b.node->rank < a.node->rank)
        b = with_unit_axis(b, call->hidden);
    domain result = domain_of(call->graph, a.node, call->hidden);
    reading blocks = reading_start(&result, a.node, call->hidden);
    reading within = reading_start(&result, b.node, call->hidden);
    for (int dim = call->hidden; dim < a.node->rank; dim++) {
        term size = reading_length(&within, dim);
        term position = domain_position(
            &result, domain_push(&result, term_grow(&result, IR_OP_MUL, reading_length(&blocks, dim), size)));
        term block = term_binary(&result, IR_OP_DIV, position, size);
        reading_index(&blocks, dim, block);
        reading_index(&within, dim,
                      term_binary(&result, IR_OP_SUB, position, term_binary(&result, IR_OP_MUL, block, size)));
    }
    serrate_value first = call_result(call, reading_finish(&blocks));
    return COMPOSE_VALUE(call, "mul", first, call_result(call, reading_finish(&within)));
}

static void require_one_dtype(const call *call, const char *pattern) {
    serrate_dtype first = operand_at(call, 0).node->dtype;
    serrate_dtype second = operand_at(call, 1).node->dtype;
    if (first != second)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s %s but found %s", pattern, dtype_torch_name(first),
                  dtype_torch_name(second));
}

/* Without `dim`, torch.cross takes the first dimension of size 3. */
static int cross_dim(const call *call, expr x) {
    if (call_has(call, "dim"))
        return call_dim(call, "dim", x.node);
    for (int dim = call->hidden; dim < x.node->rank; dim++)
        if (broadcast_are_equal(call->graph, term_of(axis_length(x, dim).node), term_of(ir_int(call->graph, 3))))
            return dim;
    call_fail(call, SERRATE_BAD_ARGUMENT, "no dimension of size 3 in input");
}

/* The item `steps` further along `dim`, going round. */
static expr turned(expr x, int dim, int steps) {
    expr index = axis_positions(x, dim);
    index = plus(index, choose(below(index, like(index, 3 - steps)), like(index, steps), like(index, steps - 3)));
    return (expr){x.call, shape_take_along(x.call->graph, x.node, dim, index.node)};
}

static serrate_value cross(call *call) {
    expr given[] = {tensor_named(call, "input"), tensor_named(call, "other")};
    if (given[0].node->rank != given[1].node->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT, "linalg.cross: inputs must have the same number of dimensions.");
    int dim = cross_dim(call, given[0]);
    if (dim < 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "cross(): the inputs have no dimensions");
    require_one_dtype(call, "cross(): expected scalar type");
    for (int i = 0; i < 2; i++) {
        expr length = axis_length(given[i], dim);
        const char *pattern = arena_format(
            &call->graph->arena, "linalg.cross: inputs dimension %d must have length 3. Got {}", dim - call->hidden);
        ir_require(call->graph, equal(length, like(length, 3)).node,
                   &(ir_diagnostic){SERRATE_BAD_ARGUMENT, pattern, 1, {length.node}});
    }
    operands in = operands_take(call, 2, TAKES_NUMBERS, "cross");
    call_require_independent(call, in.shape.node, dim_bit(dim));
    return operands_result(&in, minus(times(turned(in.a, dim, 1), turned(in.b, dim, 2)),
                                      times(turned(in.a, dim, 2), turned(in.b, dim, 1))));
}

static serrate_value vecdot(call *call) {
    require_one_dtype(call, "linalg.vecdot: Expected x and y to have the same dtype: expected");
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    fold along = fold_over(in.shape, call_dims(call, "dim", in.shape.node));
    return tensor_result(fold_with(&along, IR_OP_ADD, times(in.a, in.b)), in.dtype);
}

static serrate_value trace(call *call) {
    int rank = call_rank(call, call_tensor(call, "input"));
    if (rank != 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "trace: expected a matrix, but got tensor with dim %d", rank);
    return COMPOSE_VALUE(call, "sum", COMPOSE_VALUE(call, "diagonal", given_value(call, "input")));
}

const function small_product_functions[] = {
    {"outer", "input: Tensor, vec2: Tensor", outer},
    {"ger", "input: Tensor, vec2: Tensor", outer},
    {"kron", "input: Tensor, other: Tensor", kron},
    {"cross", "input: Tensor, other: Tensor, dim: int = None", cross},
    {"linalg.cross", "input: Tensor, other: Tensor, *, dim: int = -1", cross},
    {"vecdot", "x: Tensor, y: Tensor, *, dim: int = -1", vecdot},
    {"trace", "input: Tensor", trace},
    {0},
};
