/* Reductions to the largest or smallest item, and to its position. NaN beats every number. */
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/shapes/shape.h"

static ir_op op_of(const call *call) {
    return (ir_op)call->function->variant;
}

/* The details of the diagnostic are PyTorch's: they differ between functions that give values and positions. */
static void require_items(const fold *along, bool gives_position) {
    const call *call = along->input.call;
    arena *arena = &call->graph->arena;
    int count;
    const serrate_value *named = call_items(call, "dim", &count);
    for (int i = 0; i < count && along->dims; i++) {
        int given = (int)call_int_of(call, &named[i]);
        int dim = call_wrap_dim(call, given, call_rank(call, along->input.node));
        const char *reason = arena_format(arena, "%s(): Expected reduction dim %d to have non-zero size.",
                                          call_name(call), gives_position ? dim - call->hidden : given);
        ir_require(call->graph, fold_has_items(along, dim_bit(dim)).node,
                   &(ir_diagnostic){SERRATE_OUT_OF_RANGE, reason});
    }
    if (count > 0)
        return;
    ir_diagnostic diagnostic = {gives_position ? SERRATE_OUT_OF_RANGE : SERRATE_BAD_ARGUMENT};
    diagnostic.pattern =
        arena_format(arena, "%s(): Expected reduction dim to be specified for input.numel() == 0.%s", call_name(call),
                     gives_position ? "" : " Specify the reduction dim with the 'dim' argument.");
    ir_require(call->graph, fold_has_items(along, along->dims).node, &diagnostic);
}

static expr widened_input(const fold *along) {
    serrate_dtype dtype = along->input.node->dtype;
    require_dtype(along->input.call, dtype, TAKES_ALL, NULL);
    return rounded_to(along->input, dtype);
}

/* --- The position of the first extreme item, in one pass --- */

enum { BEST, POSITION_OF_BEST };

static expr beats(expr a, expr b) {
    bool wants_largest = op_of(a.call) == IR_OP_MAX;
    if (!is_float(a))
        return wants_largest ? below(b, a) : below(a, b);
    return both(inverted(wants_largest ? at_most(a, b) : at_most(b, a)), equal(b, b));
}

static void replace_best(expr *state, const expr *other, expr is_better) {
    state[BEST] = choose(is_better, other[BEST], state[BEST]);
    state[POSITION_OF_BEST] = choose(is_better, other[POSITION_OF_BEST], state[POSITION_OF_BEST]);
}

static void step_best(expr *state, const expr *item) {
    replace_best(state, item, beats(item[BEST], state[BEST]));
}

static void merge_best(expr *state, const expr *other) {
    expr is_earlier = below(other[POSITION_OF_BEST], state[POSITION_OF_BEST]);
    expr wins_tie = both(is_earlier, inverted(beats(state[BEST], other[BEST])));
    replace_best(state, other, either(beats(other[BEST], state[BEST]), wins_tie));
}

static expr finish_best(const expr *state) {
    return state[POSITION_OF_BEST];
}

/* An empty row gives -1. */
static expr first_position(const fold *along) {
    static const fold_rule rule = {step_best, merge_best, finish_best};
    expr x = widened_input(along);
    expr positions = fold_positions(along);
    fold_tuple init = {{identity_like(x, op_for(x, op_of(x.call))), like(positions, -1)}};
    expr found = fold_by_rule(along, &rule, init, (fold_tuple){{x, positions}});
    /* If no item beats the identity then all are equal to it, and the first one wins. */
    expr count = fold_count(along, SERRATE_INT64);
    return combine(IR_OP_MAX, found, choose(is_zero(count), like(count, -1), like(count, 0)));
}

/* --- The functions --- */

static serrate_value extreme_value(call *call) {
    fold along = fold_take(call);
    serrate_dtype dtype = along.input.node->dtype;
    expr extreme = fold_extreme(&along, op_of(call), widened_input(&along));
    if (call_has(call, "initial"))
        extreme =
            extreme_of(op_of(call), extreme, rounded_to(scalar_converted(scalar_named(call, "initial"), dtype), dtype));
    else
        require_items(&along, false);
    return fold_result(&along, extreme, dtype);
}

static serrate_value extreme_position(call *call) {
    if (is_bool(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): does not support bool input", call->function->name);
    fold along = fold_take(call);
    require_items(&along, true);
    fold flat = along;
    if (dims_count(along.dims) > 1) {
        expr items = {call, shape_flatten(call->graph, along.input.node, call->hidden, along.input.node->rank - 1)};
        flat = fold_over(items, dim_bit(call->hidden));
    }
    return fold_result(&along, first_position(&flat), SERRATE_INT64);
}

static serrate_value value_and_position(call *call) {
    fold along = fold_take(call);
    require_items(&along, true);
    expr extreme = fold_extreme(&along, op_of(call), widened_input(&along));
    expr position = first_position(&along);
    if (is_tracked(extreme)) { /* of items that tie, only the one at `position` gets a gradient */
        expr is_picked = equal(fold_positions(&along), fold_expand(&along, position));
        expr x = widened_input(&along);
        extreme = differentiated_as(extreme, fold_with(&along, IR_OP_ADD, choose(is_picked, x, like(x, 0))));
    }
    expr values = fold_finish(&along, extreme, along.input.node->dtype);
    expr indices = fold_finish(&along, position, SERRATE_INT64);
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
