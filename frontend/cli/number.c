/* One element of any dtype. */
#include "frontend/cli/number.h"

#include "runtime/core/half.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

bool dtype_parse(const char *name, serrate_dtype *dtype, serrate_error *err) {
    set_message(err, "'%.60s' is not a dtype; use one of", name);
    for (serrate_dtype candidate = 0; serrate_dtype_name(candidate); candidate++) {
        if (strcmp(name, serrate_dtype_name(candidate)) == 0) {
            *dtype = candidate;
            return true;
        }
        append_choice(err, candidate, serrate_dtype_name(candidate));
    }
    return false;
}

/* The words of dtypes.def. */
enum { DTYPE_UNSIGNED = 1, DTYPE_WIDE = 2, DTYPE_INDEXES = 4 };
#define OF_BOOLEAN NUMBER_BOOL
#define OF_INTEGRAL NUMBER_INTEGER
#define OF_FLOATING NUMBER_REAL

static const struct {
    number_kind kind;
    int bits;
    bool is_unsigned;
} facts[] = {
#define DTYPE(id, name, bits, category, digits, traits, ...) \
    [SERRATE_##id] = {OF_##category, bits, (traits) & DTYPE_UNSIGNED},
#include "runtime/core/dtypes.def"
#undef DTYPE
};

number_kind dtype_number_kind(serrate_dtype dtype) {
    return facts[dtype].kind;
}

static double load_real(serrate_dtype dtype, const void *values, int64_t index) {
    if (facts[dtype].bits == 16)
        return (dtype == SERRATE_FLOAT16 ? float16_to_float : bfloat16_to_float)(((const uint16_t *)values)[index]);
    return dtype == SERRATE_FLOAT32 ? ((const float *)values)[index] : ((const double *)values)[index];
}

/* Every target is little-endian, so an integer's low bytes come first. */
number number_load(serrate_dtype dtype, const void *values, int64_t index) {
    number value = {.kind = facts[dtype].kind};
    if (value.kind == NUMBER_REAL) {
        value.real = load_real(dtype, values, index);
        return value;
    }
    int width = facts[dtype].bits;
    uint64_t bits = 0;
    memcpy(&bits, (const char *)values + (index * width / 8), (size_t)width / 8);
    bool is_negative = !facts[dtype].is_unsigned && bits >> (width - 1);
    value.integer = value.kind == NUMBER_BOOL ? bits != 0 : bits - ((__int128)is_negative << width);
    return value;
}

/* Integers wrap and floats overflow. */
static void store_unchecked(number value, serrate_dtype dtype, void *values, int64_t index) {
    int width = facts[dtype].bits;
    if (facts[dtype].kind != NUMBER_REAL)
        memcpy((char *)values + (index * width / 8), &value.integer, (size_t)width / 8);
    else if (width == 16)
        ((uint16_t *)values)[index] =
            (dtype == SERRATE_FLOAT16 ? float16_from_float : bfloat16_from_float)((float)value.real);
    else if (dtype == SERRATE_FLOAT32)
        ((float *)values)[index] = (float)value.real;
    else
        ((double *)values)[index] = value.real;
}

bool number_store(number value, serrate_dtype dtype, void *values, int64_t index) {
    bool to_real = dtype_number_kind(dtype) == NUMBER_REAL;
    if (to_real && value.kind != NUMBER_REAL)
        value.real = (double)value.integer;
    if (!to_real && value.kind == NUMBER_REAL) {
        if (!(fabs(value.real) <= 0x1p64) || value.real != trunc(value.real))
            return false;
        value.integer = (__int128)value.real;
    }
    store_unchecked(value, dtype, values, index);
    number stored = number_load(dtype, values, index);
    return to_real ? !isinf(stored.real) || isinf(value.real) : stored.integer == value.integer;
}

/* Readers either round to float32 at once or go by way of float64, and both must get the value back. */
static bool reads_back(const char *text, double value, bool is_double) {
    double wide = strtod(text, NULL);
    return is_double ? wide == value : (float)wide == (float)value && strtof(text, NULL) == (float)value;
}

static const char *format_real(double value, bool is_double, char text[NUMBER_TEXT_BYTES]) {
    if (isnan(value))
        return "NaN";
    if (isinf(value))
        return value < 0 ? "-Infinity" : "Infinity";
    if (value == trunc(value) && fabs(value) < (is_double ? 1e15 : 0x1p24)) {
        snprintf(text, NUMBER_TEXT_BYTES, "%.1f", value);
        return text;
    }
    int length = 0;
    for (int digits = is_double ? DBL_DIG : FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        length = snprintf(text, NUMBER_TEXT_BYTES, "%.*g", digits, value);
        if (reads_back(text, value, is_double))
            break;
    }
    if (!strpbrk(text, ".e"))
        memcpy(text + length, ".0", sizeof ".0");
    return text;
}

const char *number_format(number value, serrate_dtype dtype, char text[NUMBER_TEXT_BYTES]) {
    if (value.kind == NUMBER_BOOL)
        return value.integer ? "true" : "false";
    if (value.kind == NUMBER_REAL)
        return format_real(value.real, dtype == SERRATE_FLOAT64, text);
    bool negative = value.integer < 0;
    snprintf(text, NUMBER_TEXT_BYTES, "%s%" PRIu64, negative ? "-" : "",
             (uint64_t)(negative ? -value.integer : value.integer));
    return text;
}
