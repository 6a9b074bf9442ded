/* Changing a tensor's dtype. */
#include "frontend/functions/construct/options.h"
#include "frontend/functions/formula/numbers.h"
#include "frontend/functions/formula/operands.h"

static serrate_value converted(const call *call, serrate_dtype dtype) {
    expr x = tensor_named(call, "input");
    options_check_format(call, x.node);
    bool must_copy = call_bool(call, "copy");
    return x.node->dtype == dtype && !must_copy ? call_self(call) : tensor_result(x, dtype);
}

static serrate_value to_dtype(call *call) {
    return converted(call, call_dtype(call, "dtype", call_tensor(call, "input")->dtype));
}

static serrate_value to_dtype_of_other(call *call) {
    return converted(call, call_tensor(call, "other")->dtype);
}

/* Of a number, float(), int() and bool() are Python's. */
static serrate_value to_named_dtype(call *call) {
    serrate_dtype dtype = (serrate_dtype)call->function->variant;
    if (!operand_is_number(call, 0))
        return converted(call, dtype);
    expr number = operand_at(call, 0);
    if (dtype == SERRATE_INT32)
        return number_result(number_to_int(number, IR_OP_TRUNC));
    return number_result(cast(number, dtype == SERRATE_BOOL ? SERRATE_BOOL : SERRATE_FLOAT64));
}

/* A kernel has one device, which is also what `device=None` means. */
static serrate_value device_of(call *call) {
    (void)call;
    return (serrate_value){SERRATE_KIND_NONE};
}

#define HOW_TO_COPY "non_blocking: bool = False, copy: bool = False, *, " MEMORY_FORMAT

const function cast_functions[] = {
    {"to", "input: Tensor, dtype: dtype = None, " HOW_TO_COPY, to_dtype},
    {"to", "input: Tensor, device: None, dtype: dtype = None, " HOW_TO_COPY, to_dtype},
    {"to", "input: Tensor, other: Tensor, " HOW_TO_COPY, to_dtype_of_other},
    {"type_as", "input: Tensor, other: Tensor", to_dtype_of_other},
    {"bool", "input, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_BOOL},
    {"byte", "input: Tensor, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_UINT8},
    {"char", "input: Tensor, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_INT8},
    {"short", "input: Tensor, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_INT16},
    {"int", "input, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_INT32},
    {"long", "input: Tensor, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_INT64},
    {"half", "input: Tensor, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_FLOAT16},
    {"bfloat16", "input: Tensor, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_BFLOAT16},
    {"float", "input, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_FLOAT32},
    {"double", "input: Tensor, *, " MEMORY_FORMAT, to_named_dtype, SERRATE_FLOAT64},
    {".device", "input: Tensor", device_of},
    {0},
};
