/* Reductions that total their items: sums, products, truth, and moments. */
#include "frontend/functions/formula/fold.h"

/* --- Sums and products --- */

static expr without_nan(expr x) {
    x = rounded_to(x, x.node->dtype);
    return choose(is_nan(x), like(x, 0), x);
}

static serrate_value total(call *call, ir_op op, bool skips_nan) {
    fold along = fold_take(call);
    serrate_dtype dtype = fold_total_dtype(&along);
    require_dtype(call, dtype, TAKES_ALL, NULL);
    expr x = rounded_to(skips_nan ? without_nan(along.input) : along.input, dtype);
    return fold_result(&along, fold_with(&along, op, x), dtype);
}

static serrate_value sum(call *call) {
    return total(call, IR_OP_ADD, false);
}

static serrate_value nansum(call *call) {
    return total(call, IR_OP_ADD, is_float(operand_at(call, 0)));
}

static serrate_value prod(call *call) {
    return total(call, IR_OP_MUL, false);
}

static serrate_value mean(call *call) {
    serrate_dtype dtype = call_dtype(call, "dtype", call_tensor(call, "input")->dtype);
    if (!dtype_is_float(dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "mean(): could not infer output dtype. %s dtype must be either a floating point or complex dtype. "
                  "Got: %s",
                  call_has(call, "dtype") ? "Optional" : "Input", dtype_torch_name(dtype));
    fold along = fold_take(call);
    return fold_result(&along, fold_mean(&along, cast(along.input, working_dtype(dtype))), dtype);
}

/* --- Truth --- */

static serrate_value any_or_all(call *call) {
    fold along = call_is_empty_tuple(call, "dim") ? fold_over(tensor_named(call, "input"), 0) : fold_take(call);
    expr truth = fold_with(&along, (ir_op)call->function->variant, cast(along.input, SERRATE_BOOL));
    return fold_result(&along, truth, along.input.node->dtype == SERRATE_UINT8 ? SERRATE_UINT8 : SERRATE_BOOL);
}

static serrate_value count_nonzero(call *call) {
    fold along = fold_take(call);
    expr ones = cast(cast(along.input, SERRATE_BOOL), SERRATE_INT64);
    return fold_result(&along, fold_with(&along, IR_OP_ADD, ones), SERRATE_INT64);
}

/* --- Moments --- */

/* The first item of each fold along one dimension; unspecified where there is none. */
static expr first_items(const fold *along) {
    const call *call = along->input.call;
    ir_node *x = along->input.node;
    ir_shape whole = ir_shape_of(x);
    ir_shape kept = ir_shape_keep(&whole, ~along->dims);
    ir_index indices[SERRATE_MAX_RANK];
    for (int dim = 0, next = 0; dim < x->rank; dim++)
        indices[dim] = dims_have(along->dims, dim) ? (ir_index){ir_int(call->graph, 0)} : (ir_index){.dim = next++};
    expr count = fold_count(along, SERRATE_INT64);
    expr exists = expr_expand(below(like(count, 0), count),
                              (expr){call, ir_expand(call->graph, ir_int(call->graph, 0), &kept, 0)});
    return (expr){call, ir_reindex(call->graph, x, &kept, indices, exists.node)};
}

/* One pass, about the first item. No item is further from the mean than sqrt(n) standard deviations, so the
 * subtraction loses at most log2(n) bits, which float64 has to spare for narrower floats. */
static expr squared_deviations_at_once(const fold *along) {
    expr origin = fold_expand(along, cast(first_items(along), SERRATE_FLOAT64));
    expr distance = minus(cast(along->input, SERRATE_FLOAT64), origin);
    expr excess = times(fold_with(along, IR_OP_ADD, distance), fold_mean(along, distance));
    return extreme_of(IR_OP_MAX, like(excess, 0), minus(fold_with(along, IR_OP_ADD, squared(distance)), excess));
}

/* In two passes, in float64, so that neither a large mean nor squares beyond float32's range do harm. */
static expr squared_deviations(const fold *along) {
    /* Only an argument's first items are to be had for free. */
    const ir_node *input = along->input.node;
    if (input->kind == IR_INPUT && input->dtype != SERRATE_FLOAT64 && dims_count(along->dims) == 1)
        return squared_deviations_at_once(along);
    expr x = cast(along->input, SERRATE_FLOAT64);
    expr deviation = minus(x, fold_expand(along, fold_mean(along, x)));
    expr squares = fold_with(along, IR_OP_ADD, squared(deviation));
    if (along->input.node->dtype != SERRATE_FLOAT64)
        return squares;
    /* With no digits to spare, take out what the mean's own rounding added: equal items must give zero. */
    expr excess = times(fold_with(along, IR_OP_ADD, deviation), fold_mean(along, deviation));
    return choose(is_infinite(squares), squares, combine(IR_OP_MAX, minus(squares, excess), like(x, 0)));
}

static serrate_value variance(call *call) {
    if (!is_float(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "std and var only support floating point and complex dtypes");
    fold along = fold_take(call);
    expr count = fold_count(&along, SERRATE_FLOAT64);
    const char *correction = call_has(call, "unbiased") ? "unbiased" : "correction";
    expr freedom = minus(count, call_has(call, correction) ? scalar_like(count, correction) : like(count, 1));
    freedom = choose(is_zero(count), count, combine(IR_OP_MAX, freedom, like(count, 0)));
    expr result = over(squared_deviations(&along), freedom);
    return fold_result(&along, call->function->variant ? apply(IR_OP_SQRT, result) : result, along.input.node->dtype);
}

#define TOTAL "input: Tensor, dim: Ints = None, keepdim: bool = False, *, dtype: dtype = None"
#define TRUTH "input: Tensor, dim: Ints = None, keepdim: bool = False"
#define CORRECTED "input: Tensor, dim: Ints = None, *, correction: Number = None, keepdim: bool = False"
#define UNBIASED "input: Tensor, dim: Ints = None, unbiased: bool = True, keepdim: bool = False"

const function reduction_functions[] = {
    {"sum", TOTAL, sum},
    {"nansum", TOTAL, nansum},
    {"mean", TOTAL, mean},
    {"prod", TOTAL, prod},
    {"any", TRUTH, any_or_all, IR_OP_OR},
    {"all", TRUTH, any_or_all, IR_OP_AND},
    {"count_nonzero", "input: Tensor, dim: Ints = None", count_nonzero},
    {"var", CORRECTED, variance, 0},
    {"var", UNBIASED, variance, 0},
    {"var", "input: Tensor, unbiased: bool", variance, 0},
    {"std", CORRECTED, variance, 1},
    {"std", UNBIASED, variance, 1},
    {"std", "input: Tensor, unbiased: bool", variance, 1},
    {0},
};
