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

number_kind dtype_number_kind(serrate_dtype dtype) {
    if (dtype == SERRATE_FLOAT16 || dtype == SERRATE_BFLOAT16 || dtype == SERRATE_FLOAT32 || dtype == SERRATE_FLOAT64)
        return NUMBER_REAL;
    return dtype == SERRATE_BOOL ? NUMBER_BOOL : NUMBER_INTEGER;
}

number number_load(serrate_dtype dtype, const void *values, int64_t index) {
    number value = {.kind = dtype_number_kind(dtype)};
    switch (dtype) {
    case SERRATE_BOOL: value.integer = ((const uint8_t *)values)[index] != 0; break;
    case SERRATE_UINT8: value.integer = ((const uint8_t *)values)[index]; break;
    case SERRATE_UINT16: value.integer = ((const uint16_t *)values)[index]; break;
    case SERRATE_UINT32: value.integer = ((const uint32_t *)values)[index]; break;
    case SERRATE_UINT64: value.integer = ((const uint64_t *)values)[index]; break;
    case SERRATE_INT8: value.integer = (__int128)((const int8_t *)values)[index]; break;
    case SERRATE_INT16: value.integer = ((const int16_t *)values)[index]; break;
    case SERRATE_INT32: value.integer = ((const int32_t *)values)[index]; break;
    case SERRATE_INT64: value.integer = ((const int64_t *)values)[index]; break;
    case SERRATE_FLOAT16: value.real = float16_to_float(((const uint16_t *)values)[index]); break;
    case SERRATE_BFLOAT16: value.real = bfloat16_to_float(((const uint16_t *)values)[index]); break;
    case SERRATE_FLOAT32: value.real = ((const float *)values)[index]; break;
    case SERRATE_FLOAT64: value.real = ((const double *)values)[index]; break;
    }
    return value;
}

/* Integers wrap and floats overflow. */
static void store_unchecked(number value, serrate_dtype dtype, void *values, int64_t index) {
    switch (dtype) {
    case SERRATE_BOOL:
    case SERRATE_UINT8:
    case SERRATE_INT8: ((uint8_t *)values)[index] = (uint8_t)value.integer; break;
    case SERRATE_UINT16:
    case SERRATE_INT16: ((uint16_t *)values)[index] = (uint16_t)value.integer; break;
    case SERRATE_UINT32:
    case SERRATE_INT32: ((uint32_t *)values)[index] = (uint32_t)value.integer; break;
    case SERRATE_UINT64:
    case SERRATE_INT64: ((uint64_t *)values)[index] = (uint64_t)value.integer; break;
    case SERRATE_FLOAT16: ((uint16_t *)values)[index] = float16_from_float((float)value.real); break;
    case SERRATE_BFLOAT16: ((uint16_t *)values)[index] = bfloat16_from_float((float)value.real); break;
    case SERRATE_FLOAT32: ((float *)values)[index] = (float)value.real; break;
    case SERRATE_FLOAT64: ((double *)values)[index] = value.real; break;
    }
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
