/* Functions of how floats are stored and spaced: frexp, ldexp, nextafter, and the tests for closeness and equality. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/shapes/broadcast.h"

#include <float.h>
#include <math.h>

static expr bits_of(expr x) {
    int bits = dtype_bits(x.node->dtype);
    return (expr){x.call, ir_bitcast(x.call->graph, x.node,
                                     bits == 16   ? SERRATE_INT16
                                     : bits == 32 ? SERRATE_INT32
                                                  : SERRATE_INT64)};
}

static expr float_of(expr bits, serrate_dtype dtype) {
    return (expr){bits.call, ir_bitcast(bits.call->graph, bits.node, dtype)};
}

static serrate_value fraction_and_exponent(call *call) {
    if (!is_float(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "torch.frexp() only supports floating-point dtypes");
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    expr x = in.a;
    serrate_dtype working = x.node->dtype;
    int digits = working == SERRATE_FLOAT32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    expr is_subnormal = below(magnitude(x), like(x, dtype_float_limits(working).smallest_normal));
    expr bits = bits_of(choose(is_subnormal, times(x, like(x, ldexp(1, digits))), x));

    /* Infinity has just the exponent's bits set, and the fraction has the exponent of a half. */
    expr excess = minus(both(bits, bits_of(like(x, INFINITY))), bits_of(like(x, 0.5)));
    expr exponent = combine(IR_OP_SHR, excess, like(bits, digits - 1));
    exponent = minus(exponent, choose(is_subnormal, like(bits, digits), like(bits, 0)));
    expr is_ordinary = both(is_finite(x), inverted(is_zero(x)));
    expr fraction = float_of(minus(bits, excess), working);
    fraction = with_slope(fraction, x, detached(over(fraction, x)));
    return pair_result("mantissa", cast(choose(is_ordinary, fraction, x), in.dtype), "exponent",
                       cast(choose(is_ordinary, exponent, like(bits, 0)), SERRATE_INT32));
}

/* x * 2^n, for an int64 n. The power itself may overflow where the product does not, so it is applied in parts. The
 * largest comes last, so that a subnormal result is rounded once. */
static expr scaled_exactly(expr x, expr n) {
    enum { PARTS = 3 };
    bool is_narrow = x.node->dtype == SERRATE_FLOAT32;
    int highest = (is_narrow ? FLT_MAX_EXP : DBL_MAX_EXP) - 1;
    expr one = bits_of(like(x, 1));
    expr factors[PARTS];
    for (int i = 0; i < PARTS; i++) {
        expr part = smaller(larger(n, like(n, 1 - highest)), like(n, highest));
        expr shifted =
            combine(IR_OP_SHL, cast(part, one.node->dtype), like(one, (is_narrow ? FLT_MANT_DIG : DBL_MANT_DIG) - 1));
        factors[i] = float_of(plus(one, shifted), x.node->dtype);
        n = minus(n, part);
    }
    for (int i = PARTS - 1; i >= 0; i--)
        x = times(x, factors[i]);
    return x;
}

static serrate_value times_power_of_two(call *call) {
    expr x = tensor_named(call, "input");
    expr n = tensor_named(call, "other");
    if (is_float(x) && !is_float(n)) {
        serrate_dtype dtype = x.node->dtype;
        x = rounded_to(x, dtype);
        n = cast(n, SERRATE_INT64);
        align_pair(&x, &n);
        return tensor_result(scaled_exactly(x, n), dtype);
    }
    serrate_value two = {SERRATE_KIND_FLOAT, .as.real = 2};
    return COMPOSE_VALUE(call, "mul", given_value(call, "input"),
                         COMPOSE_VALUE(call, "pow", two, given_value(call, "other")));
}

static serrate_value next_float(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    expr bits = bits_of(cast(in.a, in.dtype));
    expr grows = equal(below(in.a, in.b), below(like(in.a, 0), in.a));
    expr next = rounded_to(float_of(plus(bits, choose(grows, like(bits, 1), like(bits, -1))), in.dtype), in.dtype);
    expr least = rounded_to(float_of(like(bits, 1), in.dtype), in.dtype);
    next = choose(is_zero(in.a), combine(IR_OP_COPYSIGN, least, in.b), next);
    next = choose(equal(in.a, in.b), in.b, next);
    next = choose(either(is_nan(in.a), is_nan(in.b)), like(next, NAN), next);
    return operands_result(&in, passing_where(next, unequal(in.a, in.b), in.a));
}

/* --- Closeness --- */

static expr tolerance_named(expr model, const char *name) {
    expr tolerance = scalar_named(model.call, name);
    expr_require(at_most(like(tolerance, 0), tolerance), SERRATE_BAD_ARGUMENT,
                 arena_format(&model.call->graph->arena, "%s must be greater than or equal to zero", name));
    return cast(tolerance, model.node->dtype);
}

/* Each step is rounded as PyTorch rounds it, since that may decide the answer. */
static expr are_close(const call *call) {
    serrate_dtype first = operand_at(call, 0).node->dtype;
    serrate_dtype second = operand_at(call, 1).node->dtype;
    if (first != second)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s did not match %s", dtype_torch_name(first), dtype_torch_name(second));
    operands in = operands_take(call, 2, TAKES_ALL, NULL);
    serrate_dtype dtype = is_float(in.a) ? in.dtype : call->graph->default_dtype;
    expr b = rounded_to(in.b, dtype);
    expr error = magnitude(rounded_to(minus(rounded_to(in.a, dtype), b), dtype));
    expr relative = magnitude(rounded_to(times(tolerance_named(b, "rtol"), b), dtype));
    expr allowed = rounded_to(plus(rounded_to(tolerance_named(b, "atol"), dtype), relative), dtype);
    expr are_nan = both(scalar_named(call, "equal_nan"), both(is_nan(in.a), is_nan(in.b)));
    return either(either(equal(in.a, in.b), are_nan), both(is_finite(error), at_most(error, allowed)));
}

static serrate_value isclose(call *call) {
    return tensor_value(are_close(call));
}

static expr holds_everywhere(expr truth) {
    fold all = fold_over(truth, call_visible_dims(truth.call, truth.node));
    return fold_with(&all, IR_OP_AND, truth);
}

static serrate_value allclose(call *call) {
    return call_number(call, holds_everywhere(are_close(call)).node);
}

/* The shapes may differ, even row by row, so `other` is read only where it has an element. */
static serrate_value same_tensor(call *call) {
    operand typed[] = {call_operand(call, "input"), call_operand(call, "other")};
    serrate_dtype dtype = call_promote(call, typed, 2);
    expr a = rounded_to(tensor_named(call, "input"), dtype);
    expr b = rounded_to(tensor_named(call, "other"), dtype);
    expr is_same = {call, ir_const(call->graph, SERRATE_BOOL, a.node->rank == b.node->rank)};
    if (a.node->rank != b.node->rank)
        return call_number(call, is_same.node);
    domain whole = domain_of(call->graph, a.node, a.node->rank);
    reading other = reading_start(&whole, b.node, call->hidden);
    for (int dim = call->hidden; dim < a.node->rank; dim++) {
        term length = reading_length(&other, dim);
        if (!other.valid.node && broadcast_are_equal(call->graph, length, domain_length(&whole, dim))) {
            reading_follow(&other, dim, dim);
            continue;
        }
        term matches = term_binary(&whole, IR_OP_EQ, length, domain_length(&whole, dim));
        matches = term_reduce(&whole, IR_OP_AND, matches, ~dims_before(call->hidden));
        is_same = both(is_same, (expr){call, term_expand(&whole, matches, dims_before(call->hidden)).node});
        reading_restrict(&other, term_binary(&whole, IR_OP_LT, domain_position(&whole, dim), length));
        reading_index(&other, dim, domain_position(&whole, dim));
    }
    expr items = {call, reading_finish_or(&other, term_of(like(a, 0).node))};
    return call_number(call, both(is_same, holds_everywhere(equal(a, items))).node);
}

#define CLOSENESS "input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False"

const function float_functions[] = {
    {"frexp", "input: Tensor", fraction_and_exponent},
    {"ldexp", "input: Tensor, other: Tensor", times_power_of_two},
    {"nextafter", "input: Tensor, other: Tensor", next_float},
    {"isclose", CLOSENESS, isclose},
    {"allclose", CLOSENESS, allclose},
    {"equal", "input: Tensor, other: Tensor", same_tensor},
    {0},
};
