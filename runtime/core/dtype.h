/* Facts about dtypes, PyTorch's promotion, and single elements. */
#ifndef SERRATE_RUNTIME_CORE_DTYPE_H
#define SERRATE_RUNTIME_CORE_DTYPE_H

#include <serrate/runtime.h>

enum {
#define DTYPE(id, ...) DTYPE_ROW_##id,
#include "runtime/core/dtypes.def"
#undef DTYPE
    DTYPE_COUNT
};

/* In the order of promotion. */
typedef enum dtype_category { DTYPE_BOOLEAN, DTYPE_INTEGRAL, DTYPE_FLOATING } dtype_category;

dtype_category dtype_category_of(serrate_dtype dtype);
bool dtype_is_float(serrate_dtype dtype);
bool dtype_is_half(serrate_dtype dtype);     /* float16 or bfloat16 */
bool dtype_is_unsigned(serrate_dtype dtype); /* bool too */
int dtype_bits(serrate_dtype dtype);

/* uint16, uint32 or uint64. PyTorch hardly computes in these, so their rules are Serrate's own. */
bool dtype_is_wide_unsigned(serrate_dtype dtype);

/* Whether a tensor of it may hold the positions of a look-up. */
bool dtype_is_index(serrate_dtype dtype);

/* As torch.finfo has them. */
typedef struct float_limits {
    double largest, smallest_normal, epsilon;
} float_limits;

float_limits dtype_float_limits(serrate_dtype dtype);

/* The name in PyTorch's messages: "Float", "Char". */
const char *dtype_torch_name(serrate_dtype dtype);

/* The C++ type, which others of its messages give. */
const char *dtype_cpp_name(serrate_dtype dtype);

/* An operand only decides the dtype against operands of a higher rank here if its category is higher. */
typedef enum dtype_priority { DTYPE_OF_NUMBER, DTYPE_OF_ZERO_DIM, DTYPE_OF_TENSOR } dtype_priority;

typedef struct dtype_operand {
    serrate_dtype dtype; /* a Python number's is bool, int64 or float64 */
    dtype_priority priority;
} dtype_operand;

/* torch.result_type, for at least one operand. */
serrate_status dtype_promote(const dtype_operand *operands, int count, serrate_dtype default_float,
                             serrate_dtype *result, serrate_error *err);

/* The default float that an option asks for, in which zero means float32. */
serrate_status dtype_choose_default(serrate_dtype option, serrate_dtype *chosen, serrate_error *err);

/* torch.can_cast. */
bool dtype_can_cast(serrate_dtype from, serrate_dtype to);

/* One element of a dtype known from context: an integer extended by its signedness, or a float's own bits. */
typedef int64_t element;

element element_load(serrate_dtype dtype, const void *data, int64_t index);
void element_store(serrate_dtype dtype, void *data, int64_t index, element value);

/* Keeps the low bits that an integer dtype has. */
element element_wrap(serrate_dtype dtype, int64_t value);

/* For float dtypes. A 16-bit float is rounded by way of float32, as in PyTorch. */
element element_from_double(serrate_dtype dtype, double value);
double element_to_double(serrate_dtype dtype, element value);

#endif
