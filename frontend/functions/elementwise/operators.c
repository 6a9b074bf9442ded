/* Python's operators: PyTorch's function if a tensor takes part, and Python's own arithmetic if not. */
#include "frontend/functions/formula/numbers.h"
#include "frontend/functions/formula/operands.h"

#include <string.h>

/* Where no formula for numbers is given, the function already has Python's meaning for them. */
static const struct {
    const char *symbol, *function;
    expr (*on_numbers)(expr a, expr b);
} infix_operators[] = {
    {"+", "add", number_add},
    {"-", "sub", number_subtract},
    {"*", "mul", number_multiply},
    {"/", "true_divide", number_divide},
    {"//", "floor_divide", number_floor_divide},
    {"%", "remainder", number_modulo},
    {"**", "pow"},
    {"<<", "bitwise_left_shift", number_shift_left},
    {">>", "bitwise_right_shift", number_shift_right},
    {"&", "bitwise_and"},
    {"|", "bitwise_or"},
    {"^", "bitwise_xor"},
    {"==", "eq"},
    {"!=", "ne"},
    {"<", "lt"},
    {"<=", "le"},
    {">", "gt"},
    {">=", "ge"},
};

static serrate_value infix(call *call) {
    size_t row = 0;
    while (strcmp(infix_operators[row].symbol, call->function->name) != 0)
        row++;
    if (infix_operators[row].on_numbers && operand_is_number(call, 0) && operand_is_number(call, 1))
        return number_result(infix_operators[row].on_numbers(operand_at(call, 0), operand_at(call, 1)));
    return call_as(call, infix_operators[row].function, call->arguments);
}

/* For `2 * x` Python asks the tensor, which computes x * 2; and for `2 / x` it computes x.reciprocal() * 2. */
static serrate_value product(call *call) {
    if (!operand_is_number(call, 0) || operand_is_number(call, 1))
        return infix(call);
    serrate_value reversed[] = {call->arguments[1], call->arguments[0]};
    if (call->function->variant == IR_OP_DIV)
        reversed[0].as = call_as(call, "reciprocal", reversed).as;
    return call_as(call, "mul", reversed);
}

static serrate_value prefix(call *call, const char *function, expr (*on_number)(expr x)) {
    if (operand_is_number(call, 0))
        return number_result(on_number(operand_at(call, 0)));
    return call_as(call, function, call->arguments);
}

static serrate_value prefix_plus(call *call) {
    return prefix(call, "positive", number_positive);
}

static serrate_value prefix_minus(call *call) {
    return prefix(call, "neg", number_negate);
}

static serrate_value prefix_invert(call *call) {
    expr x = operand_at(call, 0);
    if (is_float(x) && !operand_is_number(call, 0))
        call_fail(call, SERRATE_BAD_CALL,
                  "~ (operator.invert) is only implemented on integer and Boolean-type tensors: it is not implemented "
                  "for '%s'",
                  dtype_torch_name(x.node->dtype));
    return prefix(call, "bitwise_not", number_invert);
}

const function operator_functions[] = {
    {"+", "input, other", infix},
    {"+", "input", prefix_plus},
    {"-", "input, other", infix},
    {"-", "input", prefix_minus},
    {"~", "input", prefix_invert},
    {"*", "input, other", product, IR_OP_MUL},
    {"/", "input, other", product, IR_OP_DIV},
    {"//", "input, other", infix},
    {"%", "input, other", infix},
    {"**", "input, other", infix},
    {"<<", "input, other", infix},
    {">>", "input, other", infix},
    {"&", "input, other", infix},
    {"|", "input, other", infix},
    {"^", "input, other", infix},
    {"==", "input, other", infix},
    {"!=", "input, other", infix},
    {"<", "input, other", infix},
    {"<=", "input, other", infix},
    {">", "input, other", infix},
    {">=", "input, other", infix},
    {0},
};
