/* Instructions on floats. Narrower ones are computed as doubles, which have enough bits to round twice harmlessly.
 * An approximate instruction gives the nearest value here, where a device is a unit or two off. */
#include "tests/cuda/ptx/program.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static double double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint64_t double_to_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The two 16-bit formats are worked out here, so as to share no mistake with the runtime's conversions. */
typedef struct short_format {
    int fraction_bits, bias;
} short_format;

static short_format format_of(ptx_type type) {
    return type.kind == KIND_BFLOAT ? (short_format){7, 127} : (short_format){10, 15};
}

static double short_value(short_format format, uint64_t bits) {
    int one = 1 << format.fraction_bits, fraction = (int)bits & (one - 1), exponent = (int)(bits & 0x7FFF) / one;
    double magnitude = exponent == 2 * format.bias + 1 ? (fraction ? NAN : INFINITY)
                                                       : ldexp(exponent ? one + fraction : 2 * fraction,
                                                               exponent - format.bias - format.fraction_bits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static uint64_t short_bits(short_format format, double value) {
    uint64_t sign = signbit(value) ? 0x8000 : 0, infinity = (uint64_t)(2 * format.bias + 1) << format.fraction_bits;
    if (value == 0 || isinf(value))
        return sign | (value == 0 ? 0 : infinity);
    int exponent = ilogb(value) > 1 - format.bias ? ilogb(value) : 1 - format.bias;
    uint64_t units = (uint64_t)fabs(nearbyint(ldexp(value, format.fraction_bits - exponent)));
    uint64_t bits = ((uint64_t)(exponent + format.bias - 1) << format.fraction_bits) + units;
    bool stays_finite = fegetround() == FE_TOWARDZERO || fegetround() == (sign ? FE_UPWARD : FE_DOWNWARD);
    return sign | (bits < infinity ? bits : infinity - stays_finite);
}

static double flush(const ptx_instruction *instruction, double value, double smallest) {
    return instruction->flags & FLAG_FTZ && fabs(value) < smallest ? copysign(0, value) : value;
}

static double value_of(const ptx_instruction *instruction, uint64_t bits) {
    ptx_type type = instruction->source;
    if (type.bits == 64)
        return flush(instruction, double_from_bits(bits), DBL_MIN);
    if (type.bits == 16)
        return short_value(format_of(type), bits);
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
    return flush(instruction, value, FLT_MIN);
}

/* Only doubles keep the sign and payload of a NaN. */
static uint64_t bits_of(const ptx_instruction *instruction, double value) {
    ptx_type type = instruction->type;
    if (instruction->flags & FLAG_SAT)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (type.bits == 64)
        return double_to_bits(flush(instruction, value, DBL_MIN));
    if (isnan(value))
        return (UINT64_C(1) << (type.bits - 1)) - 1;
    if (type.bits == 16)
        return short_bits(format_of(type), value);
    float rounded = (float)flush(instruction, (float)value, FLT_MIN);
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    return bits;
}

static uint64_t to_integer(const ptx_instruction *instruction, double value) {
    ptx_type type = instruction->type;
    bool is_signed = type.kind == KIND_SIGNED;
    if (isnan(value))
        return type.bits == 64 || instruction->source.bits == 64 ? ptx_extend(type, UINT64_C(1) << (type.bits - 1)) : 0;
    uint64_t highest = UINT64_MAX >> (64 - type.bits + is_signed);
    double limit = ldexp(1, type.bits - is_signed);
    value = nearbyint(value);
    if (value >= limit)
        return highest;
    if (value <= (is_signed ? -limit : 0))
        return is_signed ? ~highest : 0;
    return is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
}

/* A long double holds every integer. Bits that a double would lose leave a mark in its last place, to round once. */
static uint64_t from_integer(const ptx_instruction *instruction, uint64_t bits) {
    bits = ptx_extend(instruction->source, bits);
    long double exact = instruction->source.kind == KIND_SIGNED ? (long double)(int64_t)bits : (long double)bits;
    double value = (double)exact;
    if (instruction->type.bits < 64 && value != exact && double_to_bits(value) % 2 == 0)
        value = nextafter(value, value < exact ? INFINITY : -INFINITY);
    return bits_of(instruction, value);
}

static double extreme(const ptx_instruction *instruction, double a, double b) {
    if (isnan(a) || isnan(b))
        return instruction->flags & FLAG_NAN ? NAN : isnan(a) ? b : a;
    bool is_a_lower = a < b || (a == b && signbit(a));
    return is_a_lower == (instruction->op == OP_MIN) ? a : b;
}

/* The coarse reciprocals of a double see and give only its upper word. */
static double coarse(const ptx_instruction *instruction, double value) {
    unsigned both = FLAG_APPROX | FLAG_FTZ;
    bool is_coarse = instruction->type.bits == 64 && (instruction->flags & both) == both;
    return is_coarse ? double_from_bits(double_to_bits(value) >> 32 << 32) : value;
}

static uint64_t compute(const ptx_instruction *instruction, const uint64_t *in) {
    if (instruction->source.kind < KIND_FLOAT)
        return from_integer(instruction, in[0]);
    double a = value_of(instruction, in[0]), b = value_of(instruction, in[1]), result;
    uint64_t sign = UINT64_C(1) << (instruction->type.bits - 1);
    switch (instruction->op) {
    case OP_ADD: result = a + b; break;
    case OP_SUB: result = a - b; break;
    case OP_MUL: result = a * b; break;
    case OP_DIV: result = a / b; break;
    case OP_FMA:
        result = value_of(instruction, in[2]);
        result = instruction->type.bits == 32 ? fmaf((float)a, (float)b, (float)result) : fma(a, b, result);
        break;
    case OP_ABS: result = fabs(a); break;
    case OP_NEG: result = -a; break;
    case OP_MIN:
    case OP_MAX: result = extreme(instruction, a, b); break;
    case OP_RCP: result = coarse(instruction, 1 / coarse(instruction, a)); break;
    case OP_RSQRT: result = coarse(instruction, 1 / sqrt(coarse(instruction, a))); break;
    case OP_SQRT: result = sqrt(a); break;
    case OP_EX2: result = exp2(a); break;
    case OP_LG2: result = log2(a); break;
    case OP_SIN: result = sin(a); break;
    case OP_COS: result = cos(a); break;
    case OP_TANH: result = tanh(a); break;
    case OP_COPYSIGN: return (in[0] & sign) | (in[1] & (sign - 1));
    case OP_SETP:
        return (instruction->mode & (a < b ? IS_LESS : a > b ? IS_GREATER : a == b ? IS_EQUAL : IS_UNORDERED)) != 0;
    case OP_CVT:
        if (instruction->type.kind < KIND_FLOAT)
            return to_integer(instruction, a);
        if (instruction->flags & FLAG_PAIR)
            return bits_of(instruction, a) << 16 | bits_of(instruction, b);
        result = instruction->flags & FLAG_INTEGRAL ? nearbyint(a) : a;
        break;
    default: abort(); /* the decoder lets no other through */
    }
    return bits_of(instruction, result);
}

uint64_t ptx_float_result(const ptx_instruction *instruction, const uint64_t *in) {
    static const int modes[] = {[ROUND_ZERO] = FE_TOWARDZERO, [ROUND_DOWN] = FE_DOWNWARD, [ROUND_UP] = FE_UPWARD};
    /* Through a pointer that the compiler cannot see into, or it would move arithmetic past the change of mode. */
    static uint64_t (*const volatile opaque_compute)(const ptx_instruction *, const uint64_t *) = compute;
    if (instruction->rounding <= ROUND_NEAREST)
        return compute(instruction, in);
    fesetround(modes[instruction->rounding]);
    uint64_t result = opaque_compute(instruction, in);
    fesetround(FE_TONEAREST);
    return result;
}
