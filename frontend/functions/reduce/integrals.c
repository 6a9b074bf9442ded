/* Integrals by the trapezoid rule. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"

/* `op` on each item along `dim` and the one before it. */
static expr of_neighbours(ir_op op, expr x, int dim) {
    expr one = {x.call, ir_int(x.call->graph, 1)};
    return combine(op, axis_slice(x, dim, one, (expr){0}), axis_slice(x, dim, (expr){0}, negated(one)));
}

/* The distances between the sample points, for broadcasting against the sums of neighbours in `y`. */
static expr widths_for(expr y, int dim) {
    const call *call = y.call;
    if (!call_has(call, "x"))
        return scalar_like(y, "dx");
    expr x = cast(tensor_named(call, "x"), y.node->dtype);
    if (call_rank(call, x.node) == 1)
        x = align_along(x, y, dim_bit(dim),
                        (mismatch){SERRATE_BAD_ARGUMENT,
                                   "trapezoid: There must be one `x` value for each sample point, but got {} for {}"});
    while (x.node->rank < y.node->rank)
        x = with_unit_axis(x, call->hidden);
    return of_neighbours(IR_OP_SUB, x, dim);
}

enum { WHOLE, CUMULATIVE };

static serrate_value trapezoid(call *call) {
    operand typed[] = {call_operand(call, "y"), call_operand(call, "x")};
    if (is_bool(operand_at(call, 0)) || (typed[1].node && typed[1].node->dtype == SERRATE_BOOL))
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s: received a bool input for `x` or `y`, but bool is not supported",
                  call_name(call));
    serrate_dtype dtype = call_promote(call, typed, 2);
    dtype = dtype_is_float(dtype) ? dtype : call->graph->default_dtype;
    expr y = rounded_to(tensor_named(call, "y"), dtype);
    int dim = call_dim(call, "dim", y.node);
    if (dim < 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "%s(): the input has no dimensions", call_name(call));
    call_require_independent(call, y.node, dim_bit(dim));
    expr areas = align_and_combine(IR_OP_MUL, of_neighbours(IR_OP_ADD, y, dim), widths_for(y, dim));
    expr total =
        COMPOSE(call, call->function->variant == WHOLE ? "sum" : "cumsum", tensor_value(areas), dim_value(call, dim));
    return tensor_result(times(total, like(total, 0.5)), dtype);
}

#define SAMPLES "y: Tensor, x: Tensor = None, *, dx: Number = 1, dim: int = -1"

const function integral_functions[] = {
    {"trapezoid", SAMPLES, trapezoid, WHOLE},
    {"trapz", SAMPLES, trapezoid, WHOLE},
    {"cumulative_trapezoid", SAMPLES, trapezoid, CUMULATIVE},
    {0},
};
