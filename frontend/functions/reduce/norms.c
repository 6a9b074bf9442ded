/* Vector norms, and dividing by them. */
#include "frontend/functions/formula/norm.h"

#include <math.h>
#include <string.h>

static serrate_dtype norm_dtype(const call *call) {
    serrate_dtype given = call_tensor(call, "input")->dtype;
    serrate_dtype dtype = call_dtype(call, "dtype", given);
    if (!dtype_is_float(given))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "linalg.vector_norm: Expected a floating point or complex tensor as input. Got %s",
                  dtype_torch_name(given));
    if (!dtype_is_float(dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "linalg.vector_norm: dtype should be floating point or complex, but got %s", dtype_torch_name(dtype));
    if (dtype != given && dtype_bits(dtype) <= dtype_bits(given))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "linalg.vector_norm: the dtype of the input (%s) should be convertible without narrowing to the "
                  "specified dtype (%s)",
                  dtype_torch_name(given), dtype_torch_name(dtype));
    return dtype;
}

/* The second argument, as a float64. */
static expr order_of(const call *call) {
    const serrate_value *order = &call->arguments[1];
    if (order->kind == SERRATE_KIND_TEXT && strcmp(order->as.text, "fro") != 0)
        call_fail(call, SERRATE_UNSUPPORTED, "%s(): the only named norm is 'fro', but got '%s'", call->function->name,
                  order->as.text);
    if (order->kind == SERRATE_KIND_TEXT || order->kind == SERRATE_KIND_NONE)
        return (expr){call, ir_real(call->graph, SERRATE_FLOAT64, 2)};
    return cast(operand_at(call, 1), SERRATE_FLOAT64);
}

static void require_identity(const fold *along, expr order) {
    expr has_identity = inverted(either(is_negative(order), equal(order, like(order, INFINITY))));
    if (ir_is_const(has_identity.node, true))
        return;
    ir_require(order.call->graph, either(has_identity, fold_has_items(along, along->dims)).node,
               &(ir_diagnostic){SERRATE_BAD_ARGUMENT,
                                "linalg.vector_norm cannot compute an infinite or negative norm on an "
                                "empty tensor because the operation does not have an identity"});
}

static expr norm_of(const fold *along, serrate_dtype dtype) {
    expr order = order_of(along->input.call);
    require_identity(along, order);
    return fold_norm(along, rounded_to(along->input, dtype), order);
}

static serrate_value vector_norm(call *call) {
    serrate_dtype dtype = norm_dtype(call);
    fold along = fold_take(call);
    return fold_result(&along, norm_of(&along, dtype), dtype);
}

/* Unlike torch.norm, this takes an order over two dimensions to mean a matrix norm. */
static serrate_value linalg_norm(call *call) {
    int dim_count = call_rank(call, call_tensor(call, "input"));
    if (call_has(call, "dim"))
        call_items(call, "dim", &dim_count);
    if (call_has(call, "ord") && dim_count != 1)
        call_fail(call, SERRATE_UNSUPPORTED, "matrix norms are not supported; give one `dim`, or use vector_norm()");
    return vector_norm(call);
}

static serrate_value normalize(call *call) {
    serrate_dtype dtype = norm_dtype(call);
    fold along = fold_take(call);
    expr least = rounded_to(scalar_named(call, "eps"), dtype);
    expr divisor = extreme_of(IR_OP_MAX, rounded_to(norm_of(&along, dtype), dtype), least);
    return tensor_result(over(rounded_to(along.input, dtype), fold_expand(&along, divisor)), dtype);
}

const function norm_functions[] = {
    {"vector_norm", "input: Tensor, ord: Number = 2, dim: Ints = None, keepdim: bool = False, *, dtype: dtype = None",
     vector_norm},
    {"norm", "input: Tensor, p: Number | str = None, dim: Ints = None, keepdim: bool = False, *, dtype: dtype = None",
     vector_norm},
    {"linalg.norm",
     "input: Tensor, ord: Number | str = None, dim: Ints = None, keepdim: bool = False, *, dtype: dtype = None",
     linalg_norm},
    {"normalize", "input: Tensor, p: Number = 2.0, dim: Ints = 1, eps: float = 1e-12", normalize},
    {0},
};
