/* Facts about dtypes, PyTorch's promotion, and single elements. */
#include "runtime/core/dtype.h"

#include "runtime/core/error.h"
#include "runtime/core/half.h"

static const struct {
    const char *name, *torch_name;
    int size_bytes;
    dtype_category category;
    bool is_unsigned;
} facts[DTYPE_COUNT] = {
    [SERRATE_BOOL] = {"bool", "Bool", 1, DTYPE_BOOLEAN, true},
    [SERRATE_UINT8] = {"uint8", "Byte", 1, DTYPE_INTEGRAL, true},
    [SERRATE_INT8] = {"int8", "Char", 1, DTYPE_INTEGRAL, false},
    [SERRATE_INT16] = {"int16", "Short", 2, DTYPE_INTEGRAL, false},
    [SERRATE_INT32] = {"int32", "Int", 4, DTYPE_INTEGRAL, false},
    [SERRATE_INT64] = {"int64", "Long", 8, DTYPE_INTEGRAL, false},
    [SERRATE_FLOAT16] = {"float16", "Half", 2, DTYPE_FLOATING, false},
    [SERRATE_BFLOAT16] = {"bfloat16", "BFloat16", 2, DTYPE_FLOATING, false},
    [SERRATE_FLOAT32] = {"float32", "Float", 4, DTYPE_FLOATING, false},
    [SERRATE_FLOAT64] = {"float64", "Double", 8, DTYPE_FLOATING, false},
    [SERRATE_UINT16] = {"uint16", "UInt16", 2, DTYPE_INTEGRAL, true},
    [SERRATE_UINT32] = {"uint32", "UInt32", 4, DTYPE_INTEGRAL, true},
    [SERRATE_UINT64] = {"uint64", "UInt64", 8, DTYPE_INTEGRAL, true},
};

const char *serrate_dtype_name(serrate_dtype dtype) {
    return (unsigned)dtype < DTYPE_COUNT ? facts[dtype].name : NULL;
}

int64_t serrate_dtype_size(serrate_dtype dtype) {
    return (unsigned)dtype < DTYPE_COUNT ? facts[dtype].size_bytes : 0;
}

dtype_category dtype_category_of(serrate_dtype dtype) {
    return facts[dtype].category;
}

bool dtype_is_float(serrate_dtype dtype) {
    return facts[dtype].category == DTYPE_FLOATING;
}

bool dtype_is_half(serrate_dtype dtype) {
    return dtype == SERRATE_FLOAT16 || dtype == SERRATE_BFLOAT16;
}

bool dtype_is_unsigned(serrate_dtype dtype) {
    return facts[dtype].is_unsigned;
}

bool dtype_is_storage_only(serrate_dtype dtype) {
    return dtype >= SERRATE_UINT16;
}

int dtype_bits(serrate_dtype dtype) {
    return 8 * facts[dtype].size_bytes;
}

const char *dtype_torch_name(serrate_dtype dtype) {
    return facts[dtype].torch_name;
}

/* torch.promote_types. */
static serrate_status promote_pair(serrate_dtype a, serrate_dtype b, serrate_dtype *result, serrate_error *err) {
    serrate_dtype low = a < b ? a : b;
    serrate_dtype high = a < b ? b : a;
    if (low != high && dtype_is_storage_only(high)) {
        if (!dtype_is_float(low))
            return error_set(err, SERRATE_BAD_ARGUMENT,
                             "Promotion for uint16, uint32, uint64 types is not supported, attempted to promote %s "
                             "and %s",
                             facts[a].torch_name, facts[b].torch_name);
        *result = low;
    } else if (low == SERRATE_UINT8 && high == SERRATE_INT8) {
        *result = SERRATE_INT16;
    } else if (low == SERRATE_FLOAT16 && high == SERRATE_BFLOAT16) {
        *result = SERRATE_FLOAT32;
    } else {
        *result = high;
    }
    return SERRATE_OK;
}

serrate_status dtype_promote(const dtype_operand *operands, int count, serrate_dtype *result, serrate_error *err) {
    bool is_decided = false;
    for (int priority = DTYPE_OF_TENSOR; priority >= DTYPE_OF_NUMBER; priority--) {
        bool is_present = false;
        serrate_dtype group = SERRATE_BOOL;
        for (int i = 0; i < count; i++) {
            if ((int)operands[i].priority != priority)
                continue;
            bool is_python_float = priority == DTYPE_OF_NUMBER && dtype_is_float(operands[i].dtype);
            serrate_dtype dtype = is_python_float ? SERRATE_FLOAT32 : operands[i].dtype;
            TRY(promote_pair(is_present ? group : dtype, dtype, &group, err));
            is_present = true;
        }
        if (is_present && (!is_decided || facts[group].category > facts[*result].category))
            *result = group;
        is_decided |= is_present;
    }
    return SERRATE_OK;
}

bool dtype_can_cast(serrate_dtype from, serrate_dtype to) {
    return facts[from].category <= facts[to].category;
}

element element_wrap(serrate_dtype dtype, int64_t value) {
    int spare = 64 - dtype_bits(dtype);
    uint64_t high = (uint64_t)value << spare;
    return facts[dtype].is_unsigned || dtype_is_float(dtype) ? (int64_t)(high >> spare) : (int64_t)high >> spare;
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
