/* Checking dtypes, promoting and widening operands, and rounding the result. */
#include "frontend/functions/formula/operands.h"

#include "frontend/functions/catalog.h"
#include "frontend/shapes/broadcast.h"

#include <assert.h>

enum { MAX_OPERANDS = 3 };

void require_dtype(const call *call, serrate_dtype dtype, unsigned rules, const char *kernel) {
    if (!(rules & (1U << dtype_category_of(dtype))))
        call_fail(call, SERRATE_UNSUPPORTED, "\"%s%s\" not implemented for '%s'", kernel ? kernel : call_name(call),
                  kernel ? "" : "_cpu", dtype_torch_name(dtype));
}

expr operand_at(const call *call, int index) {
    return (expr){call, call_operand_of(call, &call->arguments[index]).node};
}

bool operand_is_number(const call *call, int index) {
    return call_operand_of(call, &call->arguments[index]).priority == DTYPE_OF_NUMBER;
}

expr tensor_named(const call *call, const char *name) {
    return (expr){call, call_tensor(call, name)};
}

expr scalar_named(const call *call, const char *name) {
    return (expr){call, call_operand(call, name).node};
}

expr scalar_like(expr model, const char *name) {
    return cast(scalar_named(model.call, name), model.node->dtype);
}

bool operand_is_single(const call *call, int index) {
    const ir_node *x = operand_at(call, index).node;
    for (int dim = x->rank - 1; dim >= call->hidden; dim--)
        if (broadcast_is_unit(call->graph, x->axes[dim]) != VERDICT_YES)
            return false;
    return true;
}

operands operands_take(const call *call, int count, unsigned rules, const char *kernel) {
    assert(count >= 1 && count <= MAX_OPERANDS);
    operand given[MAX_OPERANDS];
    operands in = {.are_numbers = true};
    for (int i = 0; i < count; i++) {
        given[i] = call_operand_of(call, &call->arguments[i]);
        in.are_numbers &= given[i].priority == DTYPE_OF_NUMBER;
    }
    in.dtype = call_promote(call, given, count);
    if ((rules & MAKES_FLOATS) == MAKES_FLOATS && !dtype_is_float(in.dtype))
        in.dtype = call->graph->default_dtype;
    if (in.are_numbers && (dtype_is_float(in.dtype) || !(rules & TAKES_BITS)))
        in.dtype = SERRATE_FLOAT64;
    bool keeps_scalar = (rules & KEEPS_SCALAR) && dtype_is_half(in.dtype) &&
                        operand_at(call, 1).node->dtype != in.dtype && operand_is_single(call, 1);

    ir_node *nodes[MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++)
        nodes[i] = rounded_to(operand_at(call, i), i == 1 && keeps_scalar ? working_dtype(in.dtype) : in.dtype).node;
    call_broadcast(call, nodes, count);
    require_dtype(call, in.dtype, rules, kernel);

    in.shape = in.a = (expr){call, nodes[0]};
    in.b = (expr){call, nodes[1]};
    in.c = (expr){call, nodes[2]};
    for (int i = 1; i < count; i++)
        in.shape.node = nodes[i]->rank > in.shape.node->rank ? nodes[i] : in.shape.node;
    return in;
}

serrate_value tensor_result(expr value, serrate_dtype dtype) {
    return call_result(value.call, cast(value, dtype).node);
}

serrate_value operands_result(const operands *in, expr value) {
    value = expr_expand(is_bool(value) ? value : cast(value, in->dtype), in->shape);
    return in->are_numbers ? call_number(value.call, value.node) : call_result(value.call, value.node);
}

serrate_value call_as(const call *call, const char *name, const serrate_value *arguments) {
    struct call inner = *call;
    inner.function = catalog_find(name).overloads;
    inner.arguments = arguments;
    return inner.function->body(&inner);
}

/* Of an int64 or a float64. */
static expr fits_integer(expr x, serrate_dtype dtype) {
    bool is_unsigned = dtype_is_unsigned(dtype);
    if (!is_float(x) && dtype_bits(dtype) == 64)
        return equal(x, x);
    double highest = (double)(UINT64_MAX >> (64 - dtype_bits(dtype) + !is_unsigned));
    /* PyTorch lets a negative integer wrap into an unsigned dtype. */
    double lowest = !is_unsigned ? -highest - 1 : is_float(x) ? 0 : -highest;
    return both(at_most(like(x, lowest), x), at_most(x, like(x, highest)));
}

static expr fits_float(expr x, serrate_dtype dtype) {
    expr limit = like(x, dtype_float_limits(dtype).largest);
    if (is_float(x))
        return either(inverted(below(limit, apply(IR_OP_ABS, x))), is_infinite(x));
    return at_most(apply(IR_OP_ABS, x), limit);
}

static bool needs_range_check(expr scalar, serrate_dtype dtype) {
    if (is_bool(scalar) || scalar.node->dtype == dtype || dtype == SERRATE_BOOL || dtype == SERRATE_FLOAT64)
        return false;
    if (dtype == SERRATE_FLOAT16 || !dtype_is_float(dtype))
        return true;
    /* Checking a run-time float takes a launch of its own, too dear for a case as remote as 1e39. */
    return is_float(scalar) && scalar.node->kind == IR_CONST;
}

expr scalar_converted(expr scalar, serrate_dtype dtype) {
    if (!needs_range_check(scalar, dtype))
        return cast(scalar, dtype);
    expr exact = cast(scalar, is_float(scalar) ? SERRATE_FLOAT64 : SERRATE_INT64);
    bool has_cpp_name = dtype_is_float(dtype) || dtype == SERRATE_INT32;
    const char *reason =
        arena_format(&scalar.call->graph->arena, "value cannot be converted to type %s%s without overflow",
                     has_cpp_name ? dtype_cpp_name(dtype) : serrate_dtype_name(dtype), has_cpp_name ? "" : "_t");
    expr ok = dtype_is_float(dtype) ? fits_float(exact, dtype) : fits_integer(exact, dtype);
    return expr_checked(cast(scalar, dtype), ok, SERRATE_BAD_ARGUMENT, reason);
}
