/* Products over dimensions that are named by number or by place: tensordot, inner, bilinear and multi_dot. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/products/contract.h"
#include "frontend/functions/products/fit.h"
#include "frontend/shapes/shape.h"
#include "frontend/symbols/value.h"

#include <inttypes.h>

/* Its dimensions are labelled in order, from `first` on. */
static factor numbered_from(expr x, int first) {
    factor result = {contract_widen(x)};
    for (int i = 0; i < call_rank(x.call, x.node); i++)
        labels_append(x.call, &result.labels, first + i);
    return result;
}

/* --- tensordot and inner --- */

/* Dimension `dims[0][i]` of the first operand meets `dims[1][i]` of the second. They are the user's own numbers. */
typedef struct matched_dims {
    int count;
    int64_t dims[2][SERRATE_MAX_RANK];
} matched_dims;

static serrate_value dot_along(expr a, expr b, const matched_dims *matched) {
    const call *call = a.call;
    if (a.node->dtype != b.node->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "both inputs should have same dtype");
    require_dtype(call, a.node->dtype, TAKES_NUMBERS, "addmm_impl_cpu_");
    factor factors[] = {numbered_from(a, 0), numbered_from(b, SERRATE_MAX_RANK)};
    uint32_t summed[2] = {0};
    for (int i = 0; i < matched->count; i++) {
        int at[2];
        for (int side = 0; side < 2; side++) {
            if (factors[side].labels.count == 0)
                call_fail(call, SERRATE_OUT_OF_RANGE, "Dimension specified as %" PRId64 " but tensor has no dimensions",
                          matched->dims[side][i]);
            at[side] = shape_wrap_dim(call->graph, matched->dims[side][i], factors[side].labels.count);
            if (dims_have(summed[side], at[side]))
                call_fail(call, SERRATE_BAD_ARGUMENT, "dim %d appears multiple times in the list of dims", at[side]);
            summed[side] |= dim_bit(at[side]);
        }
        fit_require_broadcast(a, at[0], b, at[1],
                              arena_format(&call->graph->arena,
                                           "contracted dimensions need to match, but first has size {} in dim %" PRId64
                                           " and second has size {} in dim %" PRId64,
                                           matched->dims[0][i], matched->dims[1][i]));
        factors[1].labels.items[at[1]] = at[0];
    }
    labels result = {0};
    for (int side = 0; side < 2; side++)
        for (int at = 0; at < factors[side].labels.count; at++)
            if (!dims_have(summed[side], at))
                labels_append(call, &result, factors[side].labels.items[at]);
    return tensor_result(contract(factors, 2, &result), a.node->dtype);
}

static bool is_integer(const serrate_value *value) {
    return value_is_number(value) && dtype_category_of(value_dtype(value)) == DTYPE_INTEGRAL;
}

static _Noreturn void refuse_dims(const call *call) {
    call_fail(
        call, SERRATE_BAD_ARGUMENT,
        "tensordot expects dims to be int or tuple[list[int], list[int]] or list[list[int]] containing two lists");
}

/* Gives how many there are. */
static int take_dim_list(const call *call, const serrate_value *list, int64_t *dims) {
    if (list->kind != SERRATE_KIND_TUPLE || list->item_count > SERRATE_MAX_RANK)
        refuse_dims(call);
    for (int i = 0; i < list->item_count; i++) {
        if (!is_integer(&list->as.items[i]))
            refuse_dims(call);
        dims[i] = call_int_of(call, &list->as.items[i]);
    }
    return list->item_count;
}

static serrate_value tensordot(call *call) {
    expr a = tensor_named(call, "a");
    expr b = tensor_named(call, "b");
    const serrate_value *dims = call_argument(call, "dims");
    matched_dims matched = {0};
    if (dims->kind == SERRATE_KIND_TUPLE && dims->item_count == 2) {
        matched.count = take_dim_list(call, &dims->as.items[0], matched.dims[0]);
        if (take_dim_list(call, &dims->as.items[1], matched.dims[1]) != matched.count)
            call_fail(call, SERRATE_BAD_ARGUMENT, "both dimension lists should have same length");
        return dot_along(a, b, &matched);
    }
    if (!is_integer(dims))
        refuse_dims(call);
    int64_t count = call_int_of(call, dims);
    if (count < 0 || count > call_rank(call, a.node) || count > call_rank(call, b.node))
        call_fail(call, SERRATE_BAD_ARGUMENT, "tensordot expects dims %s, but got dims=%" PRId64,
                  count < 0 ? ">= 0" : "< ndim_a or ndim_b", count);
    for (; matched.count < count; matched.count++) {
        matched.dims[0][matched.count] = matched.count - count;
        matched.dims[1][matched.count] = matched.count;
    }
    return dot_along(a, b, &matched);
}

static serrate_value inner(call *call) {
    expr a = tensor_named(call, "input");
    expr b = tensor_named(call, "other");
    if (call_rank(call, a.node) == 0 || call_rank(call, b.node) == 0)
        return COMPOSE_VALUE(call, "mul", given_value(call, "input"), given_value(call, "other"));
    fit_require_sizes(fit_length(a, -1), fit_length(b, -1),
                      "inner() the last dimension must match on both input tensors but got shapes [] and []",
                      (ir_node *[]){a.node, b.node});
    return dot_along(a, b, &(matched_dims){1, {{-1}, {-1}}});
}

/* --- bilinear --- */

static void require_bilinear_fit(expr first, expr second, expr weight) {
    const call *call = first.call;
    int rank = call_rank(call, first.node);
    if (rank != call_rank(call, second.node) || rank == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "bilinear(): input dimensions do not match: got %d and %d", rank,
                  call_rank(call, second.node));
    if (call_rank(call, weight.node) != 3)
        call_fail(call, SERRATE_BAD_ARGUMENT, "bilinear(): weight must have 3 dimensions, but got %d",
                  call_rank(call, weight.node));
    for (int dim = 0; dim + 1 < rank; dim++)
        fit_require_equal(first, dim, second, dim,
                          arena_format(&call->graph->arena,
                                       "bilinear(): input batch dimensions do not match at dim %d: got {} and {}",
                                       dim));
    fit_require_equal(first, -1, weight, 1,
                      "bilinear(): input1 size does not match weight size: got {} but expected {}");
    fit_require_equal(second, -1, weight, 2,
                      "bilinear(): input2 size does not match weight size: got {} but expected {}");
}

static serrate_value bilinear(call *call) {
    expr first = tensor_named(call, "input1");
    expr second = tensor_named(call, "input2");
    expr weight = tensor_named(call, "weight");
    expr bias = tensor_named(call, "bias");
    require_bilinear_fit(first, second, weight);
    serrate_dtype dtype = first.node->dtype;
    for (int i = 1; i < 3 + (bias.node != NULL); i++)
        if (operand_at(call, i).node->dtype != dtype)
            call_fail(call, SERRATE_BAD_ARGUMENT, "All tensors must have the same dtype, got input1: %s, %s: %s",
                      dtype_torch_name(dtype), call->arguments[i].name,
                      dtype_torch_name(operand_at(call, i).node->dtype));
    require_dtype(call, dtype, TAKES_NUMBERS, "bmm");

    /* The weight's labels come after the inputs' leading ones. */
    int last = call_rank(call, first.node) - 1;
    factor factors[] = {numbered_from(first, 0), numbered_from(weight, last), numbered_from(second, 0)};
    labels result = factors[0].labels;
    factors[0].labels.items[last] = last + 1;
    factors[2].labels.items[last] = last + 2;
    expr total = contract(factors, 3, &result);
    if (!bias.node)
        return tensor_result(total, dtype);
    if (call_rank(call, bias.node) > 0)
        fit_require_equal(bias, 0, weight, 0,
                          "bilinear(): bias size does not match weight size: got {} but expected {}");
    return tensor_result(align_and_combine(IR_OP_ADD, total, contract_widen(bias)), dtype);
}

/* --- Chains of matrices --- */

static void require_link(expr x, int number, int count) {
    const call *call = x.call;
    int rank = call_rank(call, x.node);
    bool is_end = (number == 0 || number == count - 1) && !call->function->variant;
    if (rank == 2 || (rank == 1 && is_end))
        return;
    if (call->function->variant)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Tensor dimension is %d, expected 2 instead.", rank);
    if (is_end)
        call_fail(call, SERRATE_BAD_ARGUMENT, "multi_dot(): the %s tensor must be 1D or 2D but got %dD",
                  number ? "last" : "first", rank);
    call_fail(call, SERRATE_BAD_ARGUMENT, "multi_dot(): tensor %d must be 2D but got %dD", number, rank);
}

/* The variant is chain_matmul, which takes a lone matrix too, and no vectors. */
static serrate_value multi_dot(call *call) {
    int count;
    const serrate_value *given = call_items(call, call->arguments[0].name, &count);
    int least = call->function->variant ? 1 : 2;
    if (count < least || count >= CONTRACT_MAX_LABELS)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): expected at %s %d tensors but got %d", call_name(call),
                  count < least ? "least" : "most", count < least ? least : CONTRACT_MAX_LABELS - 1, count);
    factor *factors = ARENA_NEW(&call->graph->arena, factor, count);
    labels result = {0};
    expr before = {0};
    for (int i = 0; i < count; i++) {
        expr x = expr_of_value(call, given[i]);
        require_link(x, i, count);
        bool is_matrix = call_rank(call, x.node) == 2;
        factors[i] = numbered_from(x, i == 0 && !is_matrix ? 1 : i);
        if (i == 0 && is_matrix)
            labels_append(call, &result, 0);
        if (i == count - 1 && is_matrix)
            labels_append(call, &result, count);
        if (i > 0 && x.node->dtype != before.node->dtype)
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "multi_dot(): all tensors must have be the same dtype but tensor 0 is %s and tensor %d %s",
                      dtype_torch_name(before.node->dtype), i, dtype_torch_name(x.node->dtype));
        if (i > 0)
            fit_require_sizes(fit_length(before, -1), fit_length(x, 0),
                              arena_format(&call->graph->arena,
                                           "multi_dot(): tensors %d and %d with shapes [] and [] cannot be multiplied",
                                           i - 1, i),
                              (ir_node *[]){before.node, x.node});
        before = x;
    }
    require_dtype(call, before.node->dtype, count > 1 ? TAKES_NUMBERS : TAKES_ALL, "addmm_impl_cpu_");
    return tensor_result(contract(factors, count, &result), before.node->dtype);
}

/* By repeated squaring. */
static serrate_value matrix_power(call *call) {
    expr x = tensor_named(call, "input");
    int64_t exponent = call_int(call, "n");
    if (call_rank(call, x.node) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "linalg.matrix_power: The input tensor A must have at least 2 dimensions.");
    if (exponent < 0)
        call_fail(call, SERRATE_UNSUPPORTED, "matrix_power(): a negative power needs an inverse, which Serrate lacks");
    int rank = x.node->rank;
    domain whole = domain_of(call->graph, x.node, rank);
    term_match(&whole, (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                         "linalg.matrix_power: A must be batches of square matrices, but they are {} "
                                         "by {} matrices",
                                         domain_length(&whole, rank - 2), domain_length(&whole, rank - 1)});
    expr power = {0};
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2)
            power = power.node ? COMPOSE(call, "matmul", tensor_value(power), tensor_value(x)) : x;
        if (exponent > 1)
            x = COMPOSE(call, "matmul", tensor_value(x), tensor_value(x));
    }
    return tensor_result(power.node ? power : equal(axis_positions(x, rank - 2), axis_positions(x, rank - 1)),
                         x.node->dtype);
}

const function tensordot_functions[] = {
    {"tensordot", "a: Tensor, b: Tensor, dims: Any = 2", tensordot},
    {"inner", "input: Tensor, other: Tensor", inner},
    {"bilinear", "input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor = None", bilinear},
    {"multi_dot", "tensors: Tensors", multi_dot},
    {"matrix_power", "input: Tensor, n: int", matrix_power},
    {"chain_matmul", "matrices: Tensors | Tensor", multi_dot, true},
    {0},
};
