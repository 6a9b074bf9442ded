/* The relatives of matmul that take fixed ranks, and those that add to the product: mm, addmm, linear and the like.
 * The product stays in the working dtype until the whole function is rounded. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/products/contract.h"
#include "frontend/functions/products/fit.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "frontend/symbols/value.h"

static int rank_of(expr x) {
    return call_rank(x.call, x.node);
}

static expr wide_product(expr a, expr b) {
    return COMPOSE(a.call, "matmul", tensor_value(contract_widen(a)), tensor_value(contract_widen(b)));
}

/* PyTorch's message has the two names after `start`, with `middle` between them. */
static void require_same_dtype(expr a, expr b, const char *start, const char *middle) {
    if (a.node->dtype != b.node->dtype)
        call_fail(a.call, SERRATE_BAD_ARGUMENT, "%s %s %s %s", start, dtype_torch_name(a.node->dtype), middle,
                  dtype_torch_name(b.node->dtype));
}

static void require_scalar_type(expr a, expr b) {
    require_same_dtype(a, b, "expected scalar type", "but found");
}

/* --- Plain products --- */

static serrate_value mm(call *call) {
    for (int i = 0; i < 2; i++)
        if (rank_of(operand_at(call, i)) != 2)
            call_fail(call, SERRATE_BAD_ARGUMENT, "%s must be a matrix", i ? "mat2" : "self");
    return COMPOSE_VALUE(call, "matmul", given_value(call, "input"), given_value(call, "mat2"));
}

static void require_batches(expr a, expr b) {
    if (rank_of(a) != 3 || rank_of(b) != 3)
        call_fail(a.call, SERRATE_BAD_ARGUMENT, "batch%d must be a 3D tensor", rank_of(a) != 3 ? 1 : 2);
    require_scalar_type(a, b);
    require_dtype(a.call, a.node->dtype, TAKES_NUMBERS, "bmm");
}

static expr batch_product(expr a, expr b) {
    require_batches(a, b);
    expr sizes[] = {fit_length(a, 0), fit_length(a, 2), fit_length(b, 0), fit_length(b, 1)};
    for (int i = 0; i < 2; i++)
        fit_require_sizes(sizes[i], sizes[i + 2],
                          "Expected size for first two dimensions of batch2 tensor to be: [{}, {}] but got: [{}, {}].",
                          (ir_node *[]){sizes[0].node, sizes[1].node, sizes[2].node, sizes[3].node});
    return wide_product(a, b);
}

static serrate_value bmm(call *call) {
    expr a = operand_at(call, 0);
    return tensor_result(batch_product(a, operand_at(call, 1)), a.node->dtype);
}

/* `added` has no node in mv(). */
static expr vector_product(expr added, expr matrix, expr vector) {
    const call *call = matrix.call;
    int added_rank = added.node ? rank_of(added) : 1;
    if (rank_of(matrix) != 2 || rank_of(vector) != 1 || added_rank > 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "vector + matrix @ vector expected, got %d, %d, %d", added_rank,
                  rank_of(matrix), rank_of(vector));
    require_scalar_type(matrix, vector);
    require_dtype(call, matrix.node->dtype, TAKES_NUMBERS, "addmv_impl_cpu");
    expr rows = fit_length(matrix, 0);
    expr columns = fit_length(matrix, 1);
    expr length = fit_length(vector, 0);
    fit_require_sizes(columns, length, "size mismatch, got input ({}), mat ({}x{}), vec ({})",
                      (ir_node *[]){added.node && added_rank ? fit_length(added, 0).node : rows.node, rows.node,
                                    columns.node, length.node});
    return wide_product(matrix, vector);
}

static serrate_value mv(call *call) {
    expr matrix = operand_at(call, 0);
    return tensor_result(vector_product((expr){call}, matrix, operand_at(call, 1)), matrix.node->dtype);
}

static serrate_value dot(call *call) {
    expr a = operand_at(call, 0);
    expr b = operand_at(call, 1);
    if (rank_of(a) != 1 || rank_of(b) != 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "1D tensors expected, but got %dD and %dD tensors", rank_of(a),
                  rank_of(b));
    require_same_dtype(a, b, "dot : expected both vectors to have same dtype, but found", "and");
    require_dtype(call, a.node->dtype, TAKES_NUMBERS, "dot");
    expr lengths[] = {fit_length(a, 0), fit_length(b, 0)};
    fit_require_sizes(
        lengths[0], lengths[1],
        "inconsistent tensor size, expected tensor [{}] and src [{}] to have the same number of elements, "
        "but got {} and {} elements respectively",
        (ir_node *[]){lengths[0].node, lengths[1].node, lengths[0].node, lengths[1].node});
    return tensor_result(wide_product(a, b), a.node->dtype);
}

/* --- Products that are added to something --- */

static expr expanded_to(expr x, expr product) {
    return COMPOSE(x.call, "expand_as", tensor_value(x), tensor_value(product));
}

static expr scaled_by(expr x, expr scale) {
    return expr_is(scale, 1) ? x : times(x, scale);
}

/* beta * input + alpha * product. A beta of zero leaves the input out, with any NaN that it has. */
static serrate_value added_to_input(expr product, serrate_dtype dtype) {
    const call *call = product.call;
    expr input = expanded_to(rounded_to(tensor_named(call, "input"), dtype), product);
    expr beta = scalar_like(product, "beta");
    product = scaled_by(product, scalar_like(product, "alpha"));
    if (expr_is(beta, 0))
        return tensor_result(product, dtype);
    expr sum = plus(product, scaled_by(input, beta));
    return tensor_result(ir_find(beta.node)->kind == IR_CONST ? sum : choose(is_zero(beta), product, sum), dtype);
}

static void require_dtypes_of_addmm(expr added, expr a, expr b) {
    require_same_dtype(added, b, "self and mat2 must have the same dtype, but got", "and");
    require_same_dtype(a, b, "mat1 and mat2 must have the same dtype, but got", "and");
    require_dtype(a.call, a.node->dtype, TAKES_NUMBERS, "addmm_impl_cpu_");
}

static serrate_value addmm(call *call) {
    expr a = operand_at(call, 1);
    expr b = operand_at(call, 2);
    require_dtypes_of_addmm(operand_at(call, 0), a, b);
    for (int i = 1; i <= 2; i++)
        if (rank_of(operand_at(call, i)) != 2)
            call_fail(call, SERRATE_BAD_ARGUMENT, "mat%d must be a matrix, got %d-D tensor", i,
                      rank_of(operand_at(call, i)));
    return added_to_input(wide_product(a, b), a.node->dtype);
}

static serrate_value addmv(call *call) {
    expr matrix = operand_at(call, 1);
    return added_to_input(vector_product(operand_at(call, 0), matrix, operand_at(call, 2)), matrix.node->dtype);
}

static serrate_value baddbmm(call *call) {
    expr a = operand_at(call, 1);
    require_same_dtype(operand_at(call, 0), a, "Input dtypes must be the same, got: input", "and batch1");
    return added_to_input(batch_product(a, operand_at(call, 2)), a.node->dtype);
}

static serrate_value addbmm(call *call) {
    expr a = operand_at(call, 1);
    expr b = operand_at(call, 2);
    require_batches(a, b);
    require_dtypes_of_addmm(operand_at(call, 0), a, b);
    fit_require_equal(a, 0, b, 0, "batch1 and batch2 must have same number of batches, got {} and {}");
    expr sizes[] = {fit_length(a, 1), fit_length(a, 2), fit_length(b, 1), fit_length(b, 2)};
    fit_require_sizes(sizes[1], sizes[2], "Incompatible matrix sizes for bmm ({}x{} and {}x{})",
                      (ir_node *[]){sizes[0].node, sizes[1].node, sizes[2].node, sizes[3].node});
    enum { BATCH, ROW, INNER, COLUMN };
    factor factors[] = {{contract_widen(a), {3, {BATCH, ROW, INNER}}},
                        {contract_widen(b), {3, {BATCH, INNER, COLUMN}}}};
    return added_to_input(contract(factors, 2, &(labels){2, {ROW, COLUMN}}), a.node->dtype);
}

static void require_scalar_fits(const call *call, const char *name, serrate_dtype dtype) {
    serrate_dtype given = value_dtype(call_argument(call, name));
    if (given == SERRATE_BOOL && dtype != SERRATE_BOOL)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Boolean %s only supported for Boolean results.", name);
    if (dtype_is_float(given) && !dtype_is_float(dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "For integral input tensors, argument %s must not be a floating point number.", name);
}

static serrate_value addr(call *call) {
    operand typed[] = {call_operand(call, "input"), call_operand(call, "vec1"), call_operand(call, "vec2")};
    for (int i = 1; i <= 2; i++)
        if (call_rank(call, typed[i].node) != 1)
            call_fail(call, SERRATE_BAD_ARGUMENT, "addr: Expected 1-D argument vec%d, but got %d-D", i,
                      call_rank(call, typed[i].node));
    typed[0].priority = DTYPE_OF_TENSOR;
    serrate_dtype dtype = call_promote(call, typed, 3);
    require_scalar_fits(call, "beta", dtype);
    require_scalar_fits(call, "alpha", dtype);
    return added_to_input(COMPOSE(call, "outer", tensor_value(rounded_to(operand_at(call, 1), dtype)),
                                  tensor_value(rounded_to(operand_at(call, 2), dtype))),
                          dtype);
}

/* --- linear --- */

/* PyTorch's message takes the input as one matrix. */
static void require_features_fit(expr x, expr weight) {
    const call *call = x.call;
    expr rows = {call, ir_int(call->graph, 1)};
    for (int dim = 0; dim + 1 < rank_of(x) && rows.node; dim++)
        rows = fit_length(x, dim).node ? times(rows, fit_length(x, dim)) : (expr){call};
    expr given = fit_length(x, -1);
    expr wanted = fit_length(weight, 1);
    fit_require_sizes(given, wanted, "mat1 and mat2 shapes cannot be multiplied ({}x{} and {}x{})",
                      (ir_node *[]){rows.node, given.node, wanted.node, fit_length(weight, 0).node});
}

static serrate_value linear(call *call) {
    expr x = tensor_named(call, "input");
    expr weight = tensor_named(call, "weight");
    expr bias = tensor_named(call, "bias");
    if (rank_of(x) == 0 || rank_of(weight) == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "both arguments to linear need to be at least 1D, but they are %dD and %dD", rank_of(x),
                  rank_of(weight));
    serrate_value transposed = COMPOSE_VALUE(call, "t", given_value(call, "weight"));
    if (bias.node)
        require_dtypes_of_addmm(bias, x, weight);
    if (rank_of(weight) == 2)
        require_features_fit(x, weight);
    if (!bias.node)
        return COMPOSE_VALUE(call, "matmul", given_value(call, "input"), transposed);
    expr product = wide_product(x, expr_of_value(call, transposed));
    return tensor_result(plus(product, expanded_to(contract_widen(bias), product)), x.node->dtype);
}

#define SCALES ", *, beta: Number = 1, alpha: Number = 1"

const function matrix_product_functions[] = {
    {"mm", "input: Tensor, mat2: Tensor", mm},
    {"bmm", "input: Tensor, mat2: Tensor", bmm},
    {"mv", "input: Tensor, vec: Tensor", mv},
    {"dot", "input: Tensor, tensor: Tensor", dot},
    {"vdot", "input: Tensor, other: Tensor", dot},
    {"addmm", "input: Tensor, mat1: Tensor, mat2: Tensor" SCALES, addmm},
    {"addmv", "input: Tensor, mat: Tensor, vec: Tensor" SCALES, addmv},
    {"addr", "input: Tensor, vec1: Tensor, vec2: Tensor" SCALES, addr},
    {"baddbmm", "input: Tensor, batch1: Tensor, batch2: Tensor" SCALES, baddbmm},
    {"addbmm", "input: Tensor, batch1: Tensor, batch2: Tensor" SCALES, addbmm},
    {"linear", "input: Tensor, weight: Tensor, bias: Tensor = None", linear},
    {0},
};
