/* The reference meaning of each scalar op. */
#include "ir/graph/op.h"

#include "ir/graph/unrank.h"
#include "runtime/core/half.h"
#include "runtime/core/util.h"

#include <assert.h>
#include <math.h>

const ir_op_facts ir_ops[] = {
#define IR_OP(id, text, arity, traits, cost, max_ulp) [IR_OP_##id] = {text, arity, traits, cost, max_ulp},
#include "ir/graph/ops.def"
#undef IR_OP
};

const int ir_op_count = COUNT_OF(ir_ops);

bool ir_op_accepts(ir_op op, serrate_dtype dtype) {
    unsigned needed = dtype == SERRATE_INT64 ? IR_ON_INTEGERS | IR_ON_POSITIONS : IR_ON_INTEGERS;
    if (dtype == SERRATE_BOOL)
        needed = IR_ON_BOOL;
    else if (dtype_is_float(dtype))
        needed = dtype_is_half(dtype) ? IR_ON_HALVES : IR_ON_FLOATS;
    return (ir_ops[op].traits & needed) != 0;
}

static int64_t truncate_to_integer(double value, serrate_dtype to) {
    if (isnan(value))
        return 0;
    if (to == SERRATE_UINT64 && value >= 0x1p63)
        return value >= 0x1p64 ? -1 : (int64_t)(uint64_t)value;
    if (dtype_bits(to) < 64 && to != SERRATE_UINT32)
        return (int64_t)fmax(fmin(value, INT32_MAX), INT32_MIN);
    return value >= 0x1p63 ? INT64_MAX : (int64_t)fmax(value, -0x1p63);
}

element ir_convert(element value, serrate_dtype from, serrate_dtype to) {
    if (from == to)
        return value;
    if (dtype_is_float(from)) {
        double real = element_to_double(from, value);
        if (dtype_is_float(to))
            return element_from_double(to, real);
        return to == SERRATE_BOOL ? real != 0 : element_wrap(to, truncate_to_integer(real, to));
    }
    if (to == SERRATE_FLOAT64)
        return element_from_double(to, from == SERRATE_UINT64 ? (double)(uint64_t)value : (double)value);
    if (dtype_is_float(to))
        return element_from_double(to, from == SERRATE_UINT64 ? (float)(uint64_t)value : (float)value);
    return to == SERRATE_BOOL ? value != 0 : element_wrap(to, value);
}

static element extreme(serrate_dtype dtype, bool highest) {
    if (dtype_is_float(dtype))
        return element_from_double(dtype, highest ? INFINITY : -INFINITY);
    if (dtype_is_unsigned(dtype))
        return highest ? element_wrap(dtype, -1) : 0;
    int64_t top = INT64_MAX >> (64 - dtype_bits(dtype));
    return highest ? top : -top - 1;
}

element ir_identity(ir_op op, serrate_dtype dtype) {
    assert(ir_ops[op].traits & IR_MONOID);
    if (op == IR_OP_MIN || op == IR_OP_MAX)
        return extreme(dtype, op == IR_OP_MIN);
    if (op == IR_OP_AND)
        return ir_convert(-1, SERRATE_INT64, dtype);
    return ir_convert(op == IR_OP_MUL, SERRATE_INT64, dtype);
}

/* Operands in every form that an op may want. */
typedef struct operands {
    serrate_dtype dtype;
    bool is_float;
    int64_t a, b;
    uint64_t ua, ub; /* for arithmetic that wraps */
    double x, y, z;
} operands;

/* float64 has over twice the digits of float32, so rounding twice is harmless for + - * / and sqrt. */
static element real(const operands *in, double value) {
    return element_from_double(in->dtype, value);
}

static element wrapped(const operands *in, uint64_t value) {
    return element_wrap(in->dtype, (int64_t)value);
}

static element either(const operands *in, double if_float, uint64_t if_integer) {
    return in->is_float ? real(in, if_float) : wrapped(in, if_integer);
}

static bool less(const operands *in, bool swapped) {
    if (in->is_float)
        return swapped ? in->y < in->x : in->x < in->y;
    if (dtype_is_unsigned(in->dtype))
        return swapped ? in->ub < in->ua : in->ua < in->ub;
    return swapped ? in->b < in->a : in->a < in->b;
}

static bool equal(const operands *in) {
    return in->is_float ? in->x == in->y : in->a == in->b;
}

static uint64_t quotient(const operands *in) {
    if (in->b == 0)
        return 0;
    if (dtype_is_unsigned(in->dtype))
        return in->ua / in->ub;
    return in->b == -1 ? -in->ua : (uint64_t)(in->a / in->b);
}

static uint64_t shift_right(const operands *in) {
    bool is_signed = !dtype_is_unsigned(in->dtype);
    if (in->ub >= (uint64_t)dtype_bits(in->dtype))
        return is_signed && in->a < 0 ? UINT64_MAX : 0;
    return is_signed ? (uint64_t)(in->a >> in->b) : in->ua >> in->ub;
}

static uint64_t integer_power(const operands *in) {
    if (in->b < 0 && !dtype_is_unsigned(in->dtype) && in->a != 1 && in->a != -1)
        return 0;
    uint64_t power = 1;
    for (uint64_t base = in->ua, rest = in->ub; rest; rest >>= 1, base *= base)
        power *= rest & 1 ? base : 1;
    return power;
}

static uint64_t greatest_common_divisor(const operands *in) {
    bool is_signed = !dtype_is_unsigned(in->dtype);
    uint64_t a = is_signed && in->a < 0 ? -in->ua : in->ua;
    uint64_t b = is_signed && in->b < 0 ? -in->ub : in->ub;
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static element fused_multiply_add(const operands *in) {
    return real(in, in->dtype == SERRATE_FLOAT32 ? fmaf((float)in->x, (float)in->y, (float)in->z)
                                                 : fma(in->x, in->y, in->z));
}

static operands unpack(ir_op op, serrate_dtype dtype, const element *given) {
    element padded[3] = {0};
    for (int i = 0; i < ir_ops[op].arity; i++)
        padded[i] = given[i];
    operands in = {dtype, dtype_is_float(dtype), padded[0], padded[1], (uint64_t)padded[0], (uint64_t)padded[1]};
    if (in.is_float) {
        in.x = element_to_double(dtype, padded[0]);
        in.y = element_to_double(dtype, padded[1]);
        in.z = element_to_double(dtype, padded[2]);
    }
    return in;
}

element ir_evaluate(ir_op op, serrate_dtype dtype, serrate_dtype result_dtype, const element *given) {
    const operands unpacked = unpack(op, dtype, given);
    const operands *in = &unpacked;
    switch (op) {
    case IR_OP_ADD: return either(in, in->x + in->y, in->ua + in->ub);
    case IR_OP_SUB: return either(in, in->x - in->y, in->ua - in->ub);
    case IR_OP_MUL: return either(in, in->x * in->y, in->ua * in->ub);
    case IR_OP_DIV: return in->is_float ? real(in, in->x / in->y) : wrapped(in, quotient(in));
    case IR_OP_REM: return either(in, fmod(in->x, in->y), in->b ? in->ua - (quotient(in) * in->ub) : 0);
    case IR_OP_MIN: return less(in, true) ? in->b : in->a;
    case IR_OP_MAX: return less(in, false) ? in->b : in->a;
    case IR_OP_NEG: return either(in, -in->x, -in->ua);
    case IR_OP_ABS: return either(in, fabs(in->x), in->a < 0 && !dtype_is_unsigned(dtype) ? -in->ua : in->ua);
    case IR_OP_AND: return in->a & in->b;
    case IR_OP_OR: return in->a | in->b;
    case IR_OP_XOR: return in->a ^ in->b;
    case IR_OP_SHL: return in->ub < (uint64_t)dtype_bits(dtype) ? wrapped(in, in->ua << in->ub) : 0;
    case IR_OP_SHR: return wrapped(in, shift_right(in));
    case IR_OP_EQ: return equal(in);
    case IR_OP_NE: return !equal(in);
    case IR_OP_LT: return less(in, false);
    case IR_OP_LE: return less(in, false) || equal(in);
    case IR_OP_SELECT: return given[0] ? given[1] : given[2];
    case IR_OP_CAST: return ir_convert(in->a, dtype, result_dtype);
    case IR_OP_BITCAST: return element_wrap(result_dtype, in->a);
    case IR_OP_FMA: return fused_multiply_add(in);
    case IR_OP_COPYSIGN: return real(in, copysign(in->x, in->y));
    case IR_OP_FLOOR: return real(in, floor(in->x));
    case IR_OP_CEIL: return real(in, ceil(in->x));
    case IR_OP_ROUND: return real(in, nearbyint(in->x));
    case IR_OP_TRUNC: return real(in, trunc(in->x));
    case IR_OP_SQRT: return real(in, sqrt(in->x));
    case IR_OP_IPOW: return wrapped(in, integer_power(in));
    case IR_OP_GCD: return wrapped(in, greatest_common_divisor(in));
    case IR_OP_UNRANK: return unrank_evaluate(in->a, in->b, unrank_decode(given[2]));
    case IR_OP_EXP: return real(in, exp(in->x));
    case IR_OP_EXP2: return real(in, exp2(in->x));
    case IR_OP_EXPM1: return real(in, expm1(in->x));
    case IR_OP_LOG: return real(in, log(in->x));
    case IR_OP_LOG2: return real(in, log2(in->x));
    case IR_OP_LOG10: return real(in, log10(in->x));
    case IR_OP_LOG1P: return real(in, log1p(in->x));
    case IR_OP_SIN: return real(in, sin(in->x));
    case IR_OP_COS: return real(in, cos(in->x));
    case IR_OP_TAN: return real(in, tan(in->x));
    case IR_OP_ASIN: return real(in, asin(in->x));
    case IR_OP_ACOS: return real(in, acos(in->x));
    case IR_OP_ATAN: return real(in, atan(in->x));
    case IR_OP_SINH: return real(in, sinh(in->x));
    case IR_OP_COSH: return real(in, cosh(in->x));
    case IR_OP_TANH: return real(in, tanh(in->x));
    case IR_OP_ASINH: return real(in, asinh(in->x));
    case IR_OP_ACOSH: return real(in, acosh(in->x));
    case IR_OP_ATANH: return real(in, atanh(in->x));
    case IR_OP_ERF: return real(in, erf(in->x));
    case IR_OP_ERFC: return real(in, erfc(in->x));
    case IR_OP_POW: return real(in, pow(in->x, in->y));
    case IR_OP_ATAN2: return real(in, atan2(in->x, in->y));
    case IR_OP_HYPOT: return real(in, hypot(in->x, in->y));
    }
    __builtin_unreachable();
}
