/* Facts about dtypes, PyTorch's promotion, and single elements. */
#include "runtime/core/dtype.h"

#include "runtime/core/error.h"
#include "runtime/core/half.h"

#include <math.h>

enum { DTYPE_UNSIGNED = 1, DTYPE_WIDE = 2, DTYPE_INDEXES = 4 };

static const struct {
    const char *name;
    uint8_t size_bytes, category, digits, traits;
} facts[DTYPE_COUNT] = {
#define DTYPE(id, name, bits, category, digits, traits, ...) \
    [SERRATE_##id] = {name, (bits) / 8, DTYPE_##category, digits, traits},
#include "runtime/core/dtypes.def"
#undef DTYPE
};

/* Apart, so that a program which has no compiler does not link them. */
static const struct {
    char torch[sizeof "BFloat16"], cpp[sizeof "short unsigned int"];
} foreign_names[DTYPE_COUNT] = {
#define DTYPE(id, name, bits, category, digits, traits, torch, cpp, ...) [SERRATE_##id] = {torch, cpp},
#include "runtime/core/dtypes.def"
#undef DTYPE
};

const char *serrate_dtype_name(serrate_dtype dtype) {
    return (unsigned)dtype < DTYPE_COUNT ? facts[dtype].name : NULL;
}

int64_t serrate_dtype_size(serrate_dtype dtype) {
    return (unsigned)dtype < DTYPE_COUNT ? facts[dtype].size_bytes : 0;
}

dtype_category dtype_category_of(serrate_dtype dtype) {
    return (dtype_category)facts[dtype].category;
}

bool dtype_is_float(serrate_dtype dtype) {
    return facts[dtype].category == DTYPE_FLOATING;
}

bool dtype_is_half(serrate_dtype dtype) {
    return dtype_is_float(dtype) && dtype_bits(dtype) == 16;
}

bool dtype_is_unsigned(serrate_dtype dtype) {
    return facts[dtype].traits & DTYPE_UNSIGNED;
}

bool dtype_is_wide_unsigned(serrate_dtype dtype) {
    return facts[dtype].traits & DTYPE_WIDE;
}

bool dtype_is_index(serrate_dtype dtype) {
    return facts[dtype].traits & DTYPE_INDEXES;
}

float_limits dtype_float_limits(serrate_dtype dtype) {
    int exponent_bits = dtype_bits(dtype) - facts[dtype].digits; /* the sign takes the hidden digit's bit */
    int largest_exponent = (1 << (exponent_bits - 1)) - 1;
    double epsilon = ldexp(1, 1 - facts[dtype].digits);
    return (float_limits){ldexp(2 - epsilon, largest_exponent), ldexp(1, 1 - largest_exponent), epsilon};
}

int dtype_bits(serrate_dtype dtype) {
    return 8 * facts[dtype].size_bytes;
}

const char *dtype_torch_name(serrate_dtype dtype) {
    return foreign_names[dtype].torch;
}

const char *dtype_cpp_name(serrate_dtype dtype) {
    return foreign_names[dtype].cpp;
}

/* Whether `wide` has every value of `narrow`, which is of the same category. */
static bool holds(serrate_dtype wide, serrate_dtype narrow) {
    return wide == narrow ||
           (dtype_bits(wide) > dtype_bits(narrow) && (dtype_is_unsigned(narrow) || !dtype_is_unsigned(wide)));
}

/* The narrowest dtype that holds both. One that is signed, or a float, always does. */
static serrate_dtype narrowest_holding(serrate_dtype a, serrate_dtype b) {
    serrate_dtype best = dtype_is_float(a) ? SERRATE_FLOAT64 : SERRATE_INT64;
    for (serrate_dtype each = 0; (int)each < DTYPE_COUNT; each++)
        if (facts[each].category == facts[a].category && holds(each, a) && holds(each, b) &&
            dtype_bits(each) < dtype_bits(best))
            best = each;
    return best;
}

/* torch.promote_types, which refuses the wide unsigned dtypes where this gives int64. */
static serrate_status promote_pair(serrate_dtype a, serrate_dtype b, serrate_dtype *result, serrate_error *err) {
    if (a == b || facts[a].category != facts[b].category)
        *result = facts[a].category > facts[b].category ? a : b;
    else if (a == SERRATE_UINT64 || b == SERRATE_UINT64)
        return error_set(err, SERRATE_BAD_ARGUMENT,
                         "Promotion for uint64 is not supported, attempted to promote %s and %s; cast one of them, as "
                         "in x.long()",
                         dtype_torch_name(a), dtype_torch_name(b));
    else
        *result = dtype_is_wide_unsigned(a) || dtype_is_wide_unsigned(b) ? SERRATE_INT64 : narrowest_holding(a, b);
    return SERRATE_OK;
}

serrate_status dtype_promote(const dtype_operand *operands, int count, serrate_dtype default_float,
                             serrate_dtype *result, serrate_error *err) {
    bool is_decided = false;
    for (int priority = DTYPE_OF_TENSOR; priority >= DTYPE_OF_NUMBER; priority--) {
        bool is_present = false;
        serrate_dtype group = SERRATE_BOOL;
        for (int i = 0; i < count; i++) {
            if ((int)operands[i].priority != priority)
                continue;
            bool is_python_float = priority == DTYPE_OF_NUMBER && dtype_is_float(operands[i].dtype);
            serrate_dtype dtype = is_python_float ? default_float : operands[i].dtype;
            TRY(promote_pair(is_present ? group : dtype, dtype, &group, err));
            is_present = true;
        }
        if (is_present && (!is_decided || facts[group].category > facts[*result].category))
            *result = group;
        is_decided |= is_present;
    }
    return SERRATE_OK;
}

serrate_status dtype_choose_default(serrate_dtype option, serrate_dtype *chosen, serrate_error *err) {
    *chosen = option ? option : SERRATE_FLOAT32;
    if (!serrate_dtype_name(*chosen) || !dtype_is_float(*chosen))
        return error_set(err, SERRATE_BAD_CALL, "only floating-point types are supported as the default type");
    return SERRATE_OK;
}

bool dtype_can_cast(serrate_dtype from, serrate_dtype to) {
    return facts[from].category <= facts[to].category;
}

element element_wrap(serrate_dtype dtype, int64_t value) {
    int spare = 64 - dtype_bits(dtype);
    uint64_t high = (uint64_t)value << spare;
    return dtype_is_unsigned(dtype) || dtype_is_float(dtype) ? (int64_t)(high >> spare) : (int64_t)high >> spare;
}

/* Every supported target is little-endian, so an element's bytes come first in its int64. */
element element_load(serrate_dtype dtype, const void *data, int64_t index) {
    element value = 0;
    memcpy(&value, (const char *)data + (index * facts[dtype].size_bytes), (size_t)facts[dtype].size_bytes);
    return dtype == SERRATE_BOOL ? value != 0 : element_wrap(dtype, value);
}

void element_store(serrate_dtype dtype, void *data, int64_t index, element value) {
    memcpy((char *)data + (index * facts[dtype].size_bytes), &value, (size_t)facts[dtype].size_bytes);
}

element element_from_double(serrate_dtype dtype, double value) {
    if (dtype == SERRATE_FLOAT16)
        return float16_from_float((float)value);
    if (dtype == SERRATE_BFLOAT16)
        return bfloat16_from_float((float)value);
    if (dtype == SERRATE_FLOAT32)
        return float_to_bits((float)value);
    element bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

double element_to_double(serrate_dtype dtype, element value) {
    if (dtype == SERRATE_FLOAT16)
        return float16_to_float((uint16_t)value);
    if (dtype == SERRATE_BFLOAT16)
        return bfloat16_to_float((uint16_t)value);
    if (dtype == SERRATE_FLOAT32)
        return float_from_bits((uint32_t)value);
    double real;
    memcpy(&real, &value, sizeof real);
    return real;
}
