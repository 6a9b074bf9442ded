/* Sums, products and powers. The order of the steps, and which are fused, is that of PyTorch's vector kernels. */
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/numbers.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"

/* --- add, sub and mul --- */

enum { AS_ADD, AS_SUB, AS_RSUB };

static void refuse_bool_subtraction(const call *call) {
    int bool_count = is_bool(operand_at(call, 0)) + is_bool(operand_at(call, 1));
    if (bool_count == 2)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Subtraction, the `-` operator, with two bool tensors is not supported. Use the `^` or "
                  "`logical_xor()` operator instead.");
    if (bool_count == 1)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Subtraction, the `-` operator, with a bool tensor is not supported. If you are trying to invert a "
                  "mask, use the `~` or `logical_not()` operator instead.");
}

/* The factor of the second operand. */
static expr signed_alpha(const operands *in, bool subtracts) {
    const call *call = in->a.call;
    expr alpha = call_has(call, "alpha") ? scalar_named(call, "alpha") : (expr){call, ir_int(call->graph, 1)};
    if (is_bool(alpha) && in->dtype != SERRATE_BOOL)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Boolean alpha only supported for Boolean results.");
    if (is_float(alpha) && !dtype_is_float(in->dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "For integral input tensors, argument alpha must not be a floating point number.");
    if (subtracts)
        alpha = apply(IR_OP_NEG, cast(alpha, is_float(alpha) ? SERRATE_FLOAT64 : SERRATE_INT64));
    return rounded_to(scalar_converted(alpha, in->dtype), in->dtype);
}

static serrate_value add_scaled(call *call) {
    int form = call->function->variant;
    if (form != AS_ADD)
        refuse_bool_subtraction(call);
    operands in = operands_take(call, 2, TAKES_ALL, "add_stub");
    expr a = form == AS_RSUB ? in.b : in.a;
    expr b = form == AS_RSUB ? in.a : in.b;
    expr alpha = signed_alpha(&in, form != AS_ADD);
    if (expr_is(alpha, 1))
        return operands_result(&in, plus(a, b));
    return operands_result(&in, expr_is(alpha, -1) ? minus(a, b) : multiply_add(alpha, b, a));
}

static serrate_value multiply(call *call) {
    operands in = operands_take(call, 2, TAKES_ALL | KEEPS_SCALAR, "mul_cpu");
    return operands_result(&in, times(in.a, in.b));
}

/* --- Three operands --- */

static serrate_value addcmul(call *call) {
    operands in = operands_take(call, 3, TAKES_NUMBERS, "addcmul_cpu_out");
    expr value = scalar_converted(scalar_named(call, "value"), working_dtype(in.dtype));
    return operands_result(&in, multiply_add(times(value, in.b), in.c, in.a));
}

static serrate_value addcdiv(call *call) {
    if (!is_float(operand_at(call, 1)) && !is_float(operand_at(call, 2)))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Integer division with addcdiv is no longer supported. Write (input + value * tensor1 / tensor2), "
                  "or round the quotient with div(tensor1, tensor2, rounding_mode='trunc').");
    operands in = operands_take(call, 3, TAKES_FLOATS, NULL);
    expr value = scalar_converted(scalar_named(call, "value"), working_dtype(in.dtype));
    return operands_result(&in, plus(in.a, over(times(value, in.b), in.c)));
}

static void require_dtype_of_input(const call *call, const char *name) {
    serrate_dtype wanted = operand_at(call, 0).node->dtype;
    serrate_dtype given = call_operand(call, name).node->dtype;
    if (given != wanted)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected dtype %s for `%s` but got dtype %s", dtype_cpp_name(wanted),
                  name, dtype_cpp_name(given));
}

static serrate_value lerp(call *call) {
    dtype_priority weight_kind = call_operand(call, "weight").priority;
    require_dtype_of_input(call, "end");
    if (weight_kind == DTYPE_OF_TENSOR)
        require_dtype_of_input(call, "weight");
    bool is_number = weight_kind == DTYPE_OF_NUMBER;
    operands in =
        operands_take(call, is_number ? 2 : 3, TAKES_FLOATS, is_number ? "lerp_kernel_scalar" : "lerp_kernel_tensor");
    expr weight = is_number ? scalar_like(in.a, "weight") : in.c;
    return operands_result(&in, interpolated_between(in.a, in.b, weight));
}

/* --- pow --- */

/* The powers that PyTorch computes without pow(). They are selected, not branched on, so that a run-time exponent
 * gives the bits of a constant one; for a constant, all but one fall away. */
static expr float_power(expr x, expr exponent, serrate_dtype dtype) {
    expr square = dtype == SERRATE_BFLOAT16 ? rounded_to(squared(x), dtype) : squared(x);
    expr root = apply(IR_OP_SQRT, x);
    if (dtype == SERRATE_FLOAT16) /* here PyTorch has pow()'s answers for -0 and -inf */
        root = choose(either(is_zero(x), is_infinite(x)), apply(IR_OP_ABS, x), root);
    const struct {
        double exponent;
        expr value;
    } special[] = {
        {0, like(x, 1)},
        {1, x},
        {2, squared(x)},
        {3, times(square, x)},
        {0.5, root},
        {-0.5, reciprocal_of(root)},
        {-1, reciprocal_of(x)},
        {-2, reciprocal_of(square)},
    };
    expr converted = dtype == SERRATE_FLOAT16 ? scalar_converted(exponent, dtype) : exponent;
    expr result = combine(IR_OP_POW, x, rounded_to(converted, dtype));
    exponent = cast(exponent, SERRATE_FLOAT64);
    for (size_t i = 0; i < COUNT_OF(special); i++)
        result = choose(equal(exponent, like(exponent, special[i].exponent)), special[i].value, result);
    return result;
}

static expr differentiable_power(expr x, expr exponent, serrate_dtype dtype) {
    expr value = float_power(x, exponent, dtype);
    if (!is_tracked(x))
        return value;
    exponent = cast(exponent, SERRATE_FLOAT64);
    expr lower = float_power(x, minus(exponent, like(exponent, 1)), x.node->dtype);
    return with_slope(value, choose(is_zero(exponent), like(x, 0), x), times(cast(exponent, x.node->dtype), lower));
}

static expr integer_power(expr x, expr exponent) {
    if (is_bool(x))
        return either(x, inverted(exponent));
    exponent = expr_checked(exponent, inverted(is_negative(exponent)), SERRATE_BAD_ARGUMENT,
                            "Integers to negative integer powers are not allowed.");
    exponent = scalar_converted(exponent, x.node->dtype);
    if (expr_is(exponent, 2) || expr_is(exponent, 3))
        return expr_is(exponent, 2) ? squared(x) : times(squared(x), x);
    return combine(IR_OP_IPOW, x, exponent);
}

static serrate_value power(call *call) {
    expr exponent = operand_at(call, 1);
    bool is_by_number = operand_is_number(call, 1);
    if (is_by_number && operand_is_number(call, 0))
        return number_result(number_power(operand_at(call, 0), exponent));
    operands in = operands_take(call, 2, is_by_number ? TAKES_ALL : TAKES_NUMBERS, "pow");
    if (!is_by_number)
        return operands_result(&in, combine(is_float(in.a) ? IR_OP_POW : IR_OP_IPOW, in.a, in.b));
    return operands_result(&in, is_float(in.a) ? differentiable_power(in.a, exponent, in.dtype)
                                               : integer_power(in.a, exponent));
}

static serrate_value as_float64(const call *call, int index) {
    expr x = cast(operand_at(call, index), SERRATE_FLOAT64);
    return operand_is_number(call, index) ? number_result(x) : tensor_value(x);
}

static serrate_value power_in_float64(call *call) {
    return COMPOSE_VALUE(call, "pow", as_float64(call, 0), as_float64(call, 1));
}

const function arithmetic_functions[] = {
    {"add", "input, other, *, alpha: Number = 1", add_scaled, AS_ADD},
    {"sub", "input, other, *, alpha: Number = 1", add_scaled, AS_SUB},
    {"subtract", "input, other, *, alpha: Number = 1", add_scaled, AS_SUB},
    {"rsub", "input, other, *, alpha: Number = 1", add_scaled, AS_RSUB},
    {"mul", "input, other", multiply},
    {"multiply", "input, other", multiply},
    {"pow", "input, exponent", power},
    {"float_power", "input, exponent", power_in_float64},
    {"addcmul", "input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1", addcmul},
    {"addcdiv", "input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1", addcdiv},
    {"lerp", "input: Tensor, end: Tensor, weight", lerp},
    {0},
};
