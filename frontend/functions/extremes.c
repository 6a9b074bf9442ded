/* Reductions to the largest or smallest item, and to its position. NaN beats every number. */
#include "frontend/functions/fold.h"
#include "frontend/shape.h"

static ir_op op_of(const call *call) {
    return (ir_op)call->function->variant;
}

/* `if_whole` is the status when no dimension was named, which PyTorch varies by function. */
static void require_items(const fold *along, serrate_status if_whole) {
    const call *call = along->input.call;
    arena *arena = &call->graph->arena;
    const char *name = call->function->name;
    const serrate_value *named = call_argument(call, "dim");
    bool is_whole = named->kind == SERRATE_KIND_NONE || (named->kind == SERRATE_KIND_TUPLE && named->item_count == 0);
    const char *advice = if_whole == SERRATE_OUT_OF_RANGE ? "" : " Specify the reduction dim with the 'dim' argument.";
    expr never = {call, ir_const(call->graph, SERRATE_BOOL, false)};
    for (int dim = call->hidden; dim < along->input.node->rank; dim++) {
        const char *reason =
            is_whole ? arena_format(arena, "%s(): Expected reduction dim to be specified for input.numel() == 0.%s",
                                    name, advice)
                     : arena_format(arena, "%s(): Expected reduction dim %d to have non-zero size.", name,
                                    dim - call->hidden);
        fold_require_items(along, dim, never, is_whole ? if_whole : SERRATE_OUT_OF_RANGE, reason);
    }
}

static expr widened_input(const fold *along) {
    serrate_dtype dtype = along->input.node->dtype;
    require_dtype(along->input.call, dtype, TAKES_ALL, NULL);
    return rounded_to(along->input, dtype);
}

/* A second pass, so that both are plain vector folds. An empty row gives -1. */
static expr first_position(const fold *along, expr x, expr extreme) {
    expr positions = fold_positions(along);
    expr nowhere = identity_like(positions, IR_OP_MIN);
    expr is_hit = either(equal(x, fold_spread(along, extreme)), is_nan(x));
    expr first = fold_with(along, IR_OP_MIN, choose(is_hit, positions, nowhere));
    return choose(equal(first, nowhere), like(first, -1), first);
}

static serrate_value extreme_value(call *call) {
    fold along = fold_take(call);
    serrate_dtype dtype = along.input.node->dtype;
    expr extreme = fold_extreme(&along, op_of(call), widened_input(&along));
    if (call_has(call, "initial"))
        extreme =
            extreme_of(op_of(call), extreme, rounded_to(scalar_converted(scalar_named(call, "initial"), dtype), dtype));
    else
        require_items(&along, SERRATE_BAD_ARGUMENT);
    return fold_result(&along, extreme, dtype);
}

static serrate_value extreme_position(call *call) {
    if (is_bool(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): does not support bool input", call->function->name);
    fold along = fold_take(call);
    require_items(&along, SERRATE_OUT_OF_RANGE);
    expr x = widened_input(&along);
    expr extreme = fold_extreme(&along, op_of(call), x);
    fold flat = along;
    if (dims_count(along.dims) > 1) {
        expr items = {call, shape_flatten(call->graph, along.input.node, call->hidden, x.node->rank - 1)};
        flat = fold_over(items, dim_bit(call->hidden));
    }
    return fold_result(&along, first_position(&flat, widened_input(&flat), extreme), SERRATE_INT64);
}

static serrate_value value_and_position(call *call) {
    fold along = fold_take(call);
    require_items(&along, SERRATE_OUT_OF_RANGE);
    expr x = widened_input(&along);
    expr extreme = fold_extreme(&along, op_of(call), x);
    expr values = fold_finish(&along, extreme, along.input.node->dtype);
    expr indices = fold_finish(&along, first_position(&along, x, extreme), SERRATE_INT64);
    return call_values_and_indices(call, values.node, indices.node);
}

static serrate_value extreme_of_pair(call *call) {
    return call_as(call, op_of(call) == IR_OP_MAX ? "maximum" : "minimum", call->arguments);
}

#define VALUE "input: Tensor, dim: Ints = None, keepdim: bool = False, *, initial: Number = None"
#define POSITION "input: Tensor, dim: int = None, keepdim: bool = False"

const function extreme_functions[] = {
    {"amax", VALUE, extreme_value, IR_OP_MAX},
    {"amin", VALUE, extreme_value, IR_OP_MIN},
    {"argmax", POSITION, extreme_position, IR_OP_MAX},
    {"argmin", POSITION, extreme_position, IR_OP_MIN},
    {"max", "input: Tensor", extreme_value, IR_OP_MAX},
    {"max", "input: Tensor, other: Tensor", extreme_of_pair, IR_OP_MAX},
    {"max", "input: Tensor, dim: int, keepdim: bool = False", value_and_position, IR_OP_MAX},
    {"max", "input: Number, other: Number", extreme_of_pair, IR_OP_MAX},
    {"min", "input: Tensor", extreme_value, IR_OP_MIN},
    {"min", "input: Tensor, other: Tensor", extreme_of_pair, IR_OP_MIN},
    {"min", "input: Tensor, dim: int, keepdim: bool = False", value_and_position, IR_OP_MIN},
    {"min", "input: Number, other: Number", extreme_of_pair, IR_OP_MIN},
    {0},
};
