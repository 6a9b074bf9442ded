/* How C99 spells each scalar op. */
#include "codegen/c/expression.h"

#include "ir/graph/unrank.h"
#include "runtime/core/format.h"
#include "runtime/core/util.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

_Static_assert(UNRANK_BITS == 44 && UNRANK_MOST_DIGITS == 16, "runtime/plan/portable.h has these numbers too");

const char *c_type(arena *arena, serrate_dtype dtype) {
    if (dtype == SERRATE_FLOAT32 || dtype == SERRATE_FLOAT64)
        return dtype == SERRATE_FLOAT32 ? "float" : "double";
    if (dtype == SERRATE_BOOL)
        return "bool";
    return arena_format(arena, "%s_t", serrate_dtype_name(dtype_is_half(dtype) ? SERRATE_UINT16 : dtype));
}

const char *c_stored_type(arena *arena, serrate_dtype dtype) {
    return c_type(arena, dtype == SERRATE_BOOL ? SERRATE_UINT8 : dtype);
}

const char *c_operand(arena *arena, c_expression expression) {
    return expression.is_compound ? arena_format(arena, "(%s)", expression.chars) : expression.chars;
}

/* --- Constants --- */

static const char *float_literal(arena *arena, serrate_dtype dtype, element bits) {
    double value = element_to_double(dtype, bits);
    bool is_float32 = dtype == SERRATE_FLOAT32;
    if (isnan(value))
        return arena_format(arena, "%s_with_bits(0x%" PRIX64 "U) /* NaN */", serrate_dtype_name(dtype),
                            is_float32 ? (uint32_t)bits : (uint64_t)bits);
    if (isinf(value))
        return arena_format(arena, "%s%sINFINITY", value < 0 ? "-" : "", is_float32 ? "" : "(double)");
    /* Fewer digits would do for some, if a float32 were read by way of a double as it is here. */
    const char *digits = arena_format(arena, "%.*g", is_float32 ? FLT_DIG : DBL_DIG, value);
    if (element_from_double(dtype, format_read_real(digits, NULL)) != bits)
        digits = arena_format(arena, "%.*g", is_float32 ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, value);
    return arena_format(arena, "%s%s%s", digits, strpbrk(digits, ".e") ? "" : ".0", is_float32 ? "F" : "");
}

static const char *literal(arena *arena, serrate_dtype dtype, element bits) {
    if (dtype == SERRATE_BOOL)
        return bits ? "true" : "false";
    if (dtype_is_half(dtype))
        return arena_format(arena, "0x%04X", (uint16_t)bits);
    if (dtype_is_float(dtype))
        return float_literal(arena, dtype, bits);
    if (dtype_is_unsigned(dtype))
        return arena_format(arena, "%" PRIu64 "%s", (uint64_t)bits, dtype_bits(dtype) < 32 ? "" : "U");
    if (bits == ir_identity(IR_OP_MAX, dtype) || bits == ir_identity(IR_OP_MIN, dtype))
        return arena_format(arena, "INT%d_%s", dtype_bits(dtype), bits < 0 ? "MIN" : "MAX");
    return arena_format(arena, "%" PRId64, bits);
}

c_expression c_constant(arena *arena, serrate_dtype dtype, element bits) {
    const char *chars = literal(arena, dtype, bits);
    bool is_small = dtype == SERRATE_INT64 && bits > -INT16_MAX / 2 && bits < INT16_MAX / 2;
    return (c_expression){chars, *chars == '-', .size_limits = is_small};
}

/* --- Ops --- */

static c_expression call(arena *arena, const char *name, const c_expression *operands, int count) {
    text out = {arena};
    for (int i = 0; i < count; i++)
        text_append(&out, "%s%s%s", i ? "" : name, i ? ", " : "(", operands[i].chars);
    text_append(&out, ")");
    return (c_expression){out.chars};
}

static c_expression call_for_dtype(arena *arena, const char *name, serrate_dtype dtype, const c_expression *operands,
                                   int count) {
    return call(arena, arena_format(arena, "%s_%s", name, serrate_dtype_name(dtype)), operands, count);
}

static c_expression infix(arena *arena, const char *sign, const c_expression *operands) {
    return (c_expression){
        arena_format(arena, "%s %s %s", c_operand(arena, operands[0]), sign, c_operand(arena, operands[1])), true};
}

static c_expression cast(arena *arena, serrate_dtype to, c_expression value) {
    return (c_expression){arena_format(arena, "(%s)%s", c_type(arena, to), c_operand(arena, value))};
}

static c_expression convert(arena *arena, c_expression value, serrate_dtype from, serrate_dtype to) {
    if (from == to)
        return value;
    if (dtype_is_half(from)) {
        value = call(arena, arena_format(arena, "%s_to_float", serrate_dtype_name(from)), &value, 1);
        return convert(arena, value, SERRATE_FLOAT32, to);
    }
    if (dtype_is_half(to)) {
        value = convert(arena, value, from, SERRATE_FLOAT32);
        return call(arena, arena_format(arena, "%s_from_float", serrate_dtype_name(to)), &value, 1);
    }
    if (to == SERRATE_BOOL)
        return infix(arena, "!=", (c_expression[]){value, {"0"}});
    if (dtype_is_float(to) || !dtype_is_float(from)) {
        c_expression converted = cast(arena, to, value);
        converted.size_limits = to == SERRATE_INT64 && dtype_bits(from) < 64;
        return converted;
    }
    serrate_dtype clamp = dtype_bits(to) == 64 ? to : to == SERRATE_UINT32 ? SERRATE_INT64 : SERRATE_INT32;
    const char *name = arena_format(arena, "%s_from", serrate_dtype_name(clamp));
    return convert(arena, call_for_dtype(arena, name, from, &value, 1), clamp, to);
}

static c_expression keep_bits(arena *arena, c_expression value, serrate_dtype from, serrate_dtype to) {
    if (from == SERRATE_FLOAT32 || from == SERRATE_FLOAT64)
        value = call_for_dtype(arena, "bits_of", from, &value, 1);
    if (to != SERRATE_FLOAT32 && to != SERRATE_FLOAT64)
        return cast(arena, to, value);
    value = cast(arena, to == SERRATE_FLOAT32 ? SERRATE_UINT32 : SERRATE_UINT64, value);
    return call(arena, arena_format(arena, "%s_with_bits", serrate_dtype_name(to)), &value, 1);
}

/* Positions are sums of a few sizes, which cannot overflow, and read best with C's own operator. */
static c_expression add_or_subtract(arena *arena, ir_op op, serrate_dtype dtype, const c_expression *operands) {
    int size_limits = operands[0].size_limits + operands[1].size_limits;
    bool are_sizes = operands[0].size_limits && operands[1].size_limits && size_limits <= 3;
    if (!dtype_is_float(dtype) && !are_sizes)
        return call_for_dtype(arena, ir_ops[op].name, dtype, operands, 2);
    c_expression result = infix(arena, op == IR_OP_ADD ? "+" : "-", operands);
    result.size_limits = size_limits;
    return result;
}

static c_expression from_libm(arena *arena, const char *name, serrate_dtype dtype, const c_expression *operands,
                              int count) {
    return call(arena, arena_format(arena, "%s%s", name, dtype == SERRATE_FLOAT32 ? "f" : ""), operands, count);
}

static c_expression spell(arena *arena, ir_op op, serrate_dtype dtype, serrate_dtype result_dtype,
                          const c_expression *operands) {
    const char *name = ir_ops[op].name;
    int arity = ir_ops[op].arity;
    bool is_float = dtype_is_float(dtype);
    bool is_bool = dtype == SERRATE_BOOL;
    switch (op) {
    case IR_OP_ADD:
    case IR_OP_SUB: return add_or_subtract(arena, op, dtype, operands);
    case IR_OP_MUL:
    case IR_OP_DIV:
        if (is_float)
            return infix(arena, op == IR_OP_MUL ? "*" : "/", operands);
        break;
    case IR_OP_REM:
    case IR_OP_ABS:
        if (is_float)
            return from_libm(arena, op == IR_OP_REM ? "fmod" : "fabs", dtype, operands, arity);
        break;
    case IR_OP_NEG:
        if (is_float)
            return (c_expression){arena_format(arena, "-%s", c_operand(arena, operands[0])), true};
        break;
    case IR_OP_AND: return infix(arena, is_bool ? "&&" : "&", operands);
    case IR_OP_OR: return infix(arena, is_bool ? "||" : "|", operands);
    case IR_OP_XOR: return infix(arena, is_bool ? "!=" : "^", operands);
    case IR_OP_EQ: return infix(arena, "==", operands);
    case IR_OP_NE: return infix(arena, "!=", operands);
    case IR_OP_LT:
    case IR_OP_LE:
        /* GCC warns of any comparison with a bool that it can decide. */
        if (is_bool)
            return infix(arena, op == IR_OP_LT ? "&&" : "||",
                         (c_expression[]){{arena_format(arena, "!%s", c_operand(arena, operands[0]))}, operands[1]});
        return infix(arena, op == IR_OP_LT ? "<" : "<=", operands);
    case IR_OP_SELECT:
        return (c_expression){arena_format(arena, "%s ? %s : %s", c_operand(arena, operands[0]),
                                           c_operand(arena, operands[1]), c_operand(arena, operands[2])),
                              true};
    case IR_OP_CAST: return convert(arena, operands[0], dtype, result_dtype);
    case IR_OP_BITCAST: return keep_bits(arena, operands[0], dtype, result_dtype);
    case IR_OP_ROUND: return from_libm(arena, "nearbyint", dtype, operands, arity);
    case IR_OP_FMA:
    case IR_OP_COPYSIGN:
    case IR_OP_FLOOR:
    case IR_OP_CEIL:
    case IR_OP_TRUNC:
    case IR_OP_SQRT:
    case IR_OP_EXP:
    case IR_OP_EXP2:
    case IR_OP_EXPM1:
    case IR_OP_LOG:
    case IR_OP_LOG2:
    case IR_OP_LOG10:
    case IR_OP_LOG1P:
    case IR_OP_SIN:
    case IR_OP_COS:
    case IR_OP_TAN:
    case IR_OP_ASIN:
    case IR_OP_ACOS:
    case IR_OP_ATAN:
    case IR_OP_SINH:
    case IR_OP_COSH:
    case IR_OP_TANH:
    case IR_OP_ASINH:
    case IR_OP_ACOSH:
    case IR_OP_ATANH:
    case IR_OP_ERF:
    case IR_OP_ERFC:
    case IR_OP_POW:
    case IR_OP_ATAN2:
    case IR_OP_HYPOT: return from_libm(arena, name, dtype, operands, arity);
    /* An op that is listed here needs a function in runtime/plan/portable.h, for each of its dtypes. */
    case IR_OP_MIN:
    case IR_OP_MAX:
    case IR_OP_SHL:
    case IR_OP_SHR:
    case IR_OP_IPOW:
    case IR_OP_GCD:
    case IR_OP_UNRANK: break;
    }
    return call_for_dtype(arena, name, dtype, operands, arity);
}

c_expression c_apply(arena *arena, ir_op op, serrate_dtype dtype, serrate_dtype result_dtype,
                     const c_expression *operands) {
    c_expression result = spell(arena, op, dtype, result_dtype, operands);
    for (int i = 0; i < ir_ops[op].arity; i++)
        result.reads_memory |= operands[i].reads_memory;
    return result;
}
