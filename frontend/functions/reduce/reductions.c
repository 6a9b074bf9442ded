/* Reductions that total their items: sums, products, truth, and moments. */
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/reduce/moments.h"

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

static serrate_value variance(call *call) {
    if (!is_float(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "std and var only support floating point and complex dtypes");
    fold along = fold_take(call);
    moments found = moments_of(&along);
    expr count = found.count;
    const char *correction = call_has(call, "unbiased") ? "unbiased" : "correction";
    expr freedom = minus(count, call_has(call, correction) ? scalar_like(count, correction) : like(count, 1));
    freedom = choose(is_zero(count), count, combine(IR_OP_MAX, freedom, like(count, 0)));
    expr result = over(found.squared_deviations, freedom);
    return fold_result(&along, call->function->variant ? apply(IR_OP_SQRT, flat_at_zero(result)) : result,
                       along.input.node->dtype);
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
