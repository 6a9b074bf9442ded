/* Functions that pick among values and compute nothing: where, masked_fill and clamp. */
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"

static expr chosen(ir_node **nodes, const call *call) {
    return choose((expr){call, nodes[0]}, (expr){call, nodes[1]}, (expr){call, nodes[2]});
}

/* Only tensors may wrap around, and PyTorch lets a number overflow a 16-bit float here. */
static ir_node *branch(const call *call, operand given, serrate_dtype dtype) {
    expr value = {call, given.node};
    bool is_checked = given.priority == DTYPE_OF_NUMBER && !dtype_is_half(dtype);
    return (is_checked ? scalar_converted(value, dtype) : cast(value, dtype)).node;
}

static serrate_value where(call *call) {
    expr condition = tensor_named(call, "condition");
    if (!is_bool(condition) && condition.node->dtype != SERRATE_UINT8)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "where expected condition to be a boolean tensor, but got a tensor with dtype %s",
                  dtype_torch_name(condition.node->dtype));
    operand branches[] = {call_operand(call, "input"), call_operand(call, "other")};
    serrate_dtype dtype = call_promote(call, branches, 2);
    ir_node *nodes[] = {cast(condition, SERRATE_BOOL).node, branch(call, branches[0], dtype),
                        branch(call, branches[1], dtype)};
    call_broadcast(call, nodes, 3);
    require_dtype(call, dtype, TAKES_ALL, "where_cpu");
    return tensor_result(chosen(nodes, call), dtype);
}

static serrate_value where_it_holds(call *call) {
    serrate_value as_tuple = {SERRATE_KIND_BOOL, .name = "as_tuple", .as.boolean = true};
    return COMPOSE_VALUE(call, "nonzero", given_value(call, "condition"), as_tuple);
}

static serrate_value masked_fill(call *call) {
    ir_node *x = call_tensor(call, "input");
    ir_node *mask = call_tensor(call, "mask");
    operand value = call_operand(call, "value");
    if (value.priority == DTYPE_OF_TENSOR)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "masked_fill_ only supports a 0-dimensional value tensor, but got tensor with %d dimension(s).",
                  call_rank(call, value.node));
    if (mask->dtype != SERRATE_BOOL)
        call_fail(call, SERRATE_BAD_ARGUMENT, "masked_fill_ only supports boolean masks, but got mask with dtype %s",
                  dtype_cpp_name(mask->dtype));
    require_dtype(call, x->dtype, TAKES_ALL, "masked_fill");
    ir_node *nodes[] = {mask, scalar_converted((expr){call, value.node}, x->dtype).node, x};
    call_broadcast(call, nodes, 3);
    return tensor_result(chosen(nodes, call), x->dtype);
}

static operand optional_operand(const call *call, const char *name) {
    return call_has(call, name) ? call_operand(call, name) : (operand){0};
}

/* PyTorch has a kernel for each combination of limits, and only those for one tensor take bools. */
static void require_clamp_dtype(const call *call, operand low, operand high, serrate_dtype dtype) {
    bool has_tensor = low.priority != DTYPE_OF_NUMBER || high.priority != DTYPE_OF_NUMBER;
    if (low.node && high.node)
        require_dtype(call, dtype, TAKES_NUMBERS, has_tensor ? "clamp_cpu" : "clamp_scalar_cpu");
    else if (has_tensor)
        require_dtype(call, dtype, TAKES_ALL, low.node ? "maximum_cpu" : "minimum_cpu");
    else
        require_dtype(call, dtype, TAKES_NUMBERS, low.node ? "clamp_min_scalar_cpu" : "clamp_max_scalar_cpu");
}

/* A negative limit would wrap around. As a minimum it binds no wide unsigned value, and as a maximum none can meet it.
 */
static expr limit_converted(expr limit, serrate_dtype dtype, bool is_minimum) {
    if (dtype_is_wide_unsigned(dtype) && is_minimum)
        limit = combine(op_for(limit, IR_OP_MAX), limit, like(limit, 0));
    else if (dtype_is_wide_unsigned(dtype))
        limit = expr_checked(limit, inverted(is_negative(limit)), SERRATE_BAD_ARGUMENT,
                             "clamp(): an unsigned tensor cannot have a negative maximum");
    return scalar_converted(limit, dtype);
}

static serrate_value clamp(call *call) {
    operand given[] = {call_operand(call, "input"), optional_operand(call, "min"), optional_operand(call, "max")};
    if (!given[1].node && !given[2].node)
        call_fail(call, SERRATE_BAD_ARGUMENT, "torch.clamp: At least one of 'min' or 'max' must not be None");
    serrate_dtype dtype = call_promote(call, given, 3);
    require_clamp_dtype(call, given[1], given[2], dtype);
    ir_node *nodes[3] = {0};
    for (int i = 0; i < 3; i++) {
        expr value = {call, given[i].node};
        if (value.node)
            nodes[i] =
                rounded_to(given[i].priority == DTYPE_OF_NUMBER ? limit_converted(value, dtype, i == 1) : value, dtype)
                    .node;
    }
    call_broadcast(call, nodes, 3);
    expr x = {call, nodes[0]};
    for (int i = 1; i < 3; i++) {
        ir_op op = i == 1 ? IR_OP_MAX : IR_OP_MIN;
        expr limit = {call, nodes[i]};
        /* PyTorch's clamp() overlooks a NaN if that number is its only limit. clamp_min() and clamp_max() do not. */
        bool overlooks_nan = call->argument_count == 3 && !nodes[3 - i] && given[i].priority == DTYPE_OF_NUMBER;
        if (limit.node && given[i].priority == DTYPE_OF_NUMBER)
            x = passing_where(overlooks_nan ? combine(op, x, limit) : extreme_of(op, x, limit),
                              i == 1 ? below(limit, x) : below(x, limit), x);
        else if (limit.node)
            x = extreme_sharing_ties(op, x, limit);
    }
    return tensor_result(x, dtype);
}

const function selection_functions[] = {
    {"where", "condition: Tensor, input, other", where},
    {"where", "condition: Tensor", where_it_holds},
    {"Tensor.where", "input: Tensor, condition: Tensor, other", where},
    {"masked_fill", "input: Tensor, mask: Tensor, value", masked_fill},
    {"clamp", "input: Tensor, min = None, max = None", clamp},
    {"clip", "input: Tensor, min = None, max = None", clamp},
    {"clamp_min", "input: Tensor, min", clamp},
    {"clamp_max", "input: Tensor, max", clamp},
    {0},
};
