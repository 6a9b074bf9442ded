/* matmul, as a contraction of its operands, broadcast to one shape. */
#include "frontend/calls/call.h"
#include "frontend/functions/catalog.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "ir/graph/contraction.h"

static void require_multipliable(const call *call, const ir_node *a, const ir_node *b) {
    if (call_rank(call, a) == 0 || call_rank(call, b) == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "both arguments to matmul need to be at least 1D, but they are %dD and %dD", call_rank(call, a),
                  call_rank(call, b));
    if (a->dtype != b->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected m1 and m2 to have the same dtype, but got: %s != %s",
                  dtype_torch_name(a->dtype), dtype_torch_name(b->dtype));
    if (a->dtype == SERRATE_BOOL)
        call_fail(call, SERRATE_UNSUPPORTED, "\"matmul\" not implemented for '%s'", dtype_torch_name(a->dtype));
    if (call_rank(call, b) > 1)
        call_require_independent(call, b, dim_bit(b->rank - 2));
}

/* For two dense matrices, PyTorch's message gives all four sizes. */
static void require_matrices_fit(const call *call, const ir_node *a, const ir_node *b) {
    if (call_rank(call, a) != 2 || call_rank(call, b) != 2)
        return;
    ir_diagnostic diagnostic = {SERRATE_BAD_ARGUMENT, "mat1 and mat2 shapes cannot be multiplied ({}x{} and {}x{})", 4};
    for (int i = 0; i < 4; i++) {
        ir_axis axis = (i < 2 ? a : b)->axes[call->hidden + (i % 2)];
        if (axis.parents)
            return;
        diagnostic.details[i] = axis.length;
    }
    ir_require(call->graph, ir_binary(call->graph, IR_OP_EQ, diagnostic.details[1], diagnostic.details[2]),
               &diagnostic);
}

/* The products are laid out as [..., n, k, m], which moves no axis of either operand, so any of them may be ragged. */
static serrate_value matmul(call *call) {
    ir_graph *graph = call->graph;
    ir_node *a = call_tensor(call, "input");
    ir_node *b = call_tensor(call, "other");
    require_multipliable(call, a, b);
    require_matrices_fit(call, a, b);

    serrate_dtype wide = dtype_is_half(a->dtype) ? SERRATE_FLOAT32 : a->dtype;
    ir_node *factors[] = {ir_cast(graph, a, wide), ir_cast(graph, b, wide)};
    bool has_columns = call_rank(call, b) > 1;
    if (has_columns)
        factors[0] = shape_insert_units(graph, factors[0], dim_bit(a->rank));
    if (has_columns && call_rank(call, a) > 1)
        factors[1] = shape_insert_units(graph, factors[1], dim_bit(b->rank - 2));
    contraction inner = {has_columns ? 2 : 1,
                         "mat1 and mat2 shapes cannot be multiplied: their inner sizes are {} and {}"};
    broadcast_nodes(graph, factors, 2, call->hidden, &inner);

    ir_node *sums = ir_contract(graph, factors[0], factors[1], dim_bit(factors[0]->rank - inner.from_end));
    return call_result(call, ir_cast(graph, sums, a->dtype));
}

const function matmul_functions[] = {
    {"matmul", "input: Tensor, other: Tensor", matmul},
    {"@", "input: Tensor, other: Tensor", matmul},
    {"@=", "input: Tensor, other: Tensor", matmul}, /* as in PyTorch, it makes a new tensor */
    {0},
};
