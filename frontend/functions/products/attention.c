/* scaled_dot_product_attention, as two products around a softmax. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/products/contract.h"
#include "frontend/functions/random/noise.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "ir/graph/contraction.h"

#include <math.h>

static void require_attendable(const call *call, expr query, expr key, expr value) {
    serrate_dtype dtype = query.node->dtype;
    if (key.node->dtype != dtype || value.node->dtype != dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Expected query, key, and value to have the same dtype, but got query.dtype: %s key.dtype: %s and "
                  "value.dtype: %s instead.",
                  dtype_torch_name(dtype), dtype_torch_name(key.node->dtype), dtype_torch_name(value.node->dtype));
    int ranks[] = {call_rank(call, query.node), call_rank(call, key.node), call_rank(call, value.node)};
    if (ranks[0] < 2 || ranks[1] < 2 || ranks[2] < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Expected query, key, and value to all be  at least 2 dimensional, but got query.dim: %d key.dim: %d "
                  "and value.dim: %d instead.",
                  ranks[0], ranks[1], ranks[2]);
    if (!is_float(query))
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected scalar type Float but found %s", dtype_torch_name(dtype));
    const ir_node *mask = call_tensor(call, "attn_mask");
    if (mask && mask->dtype != SERRATE_BOOL && mask->dtype != SERRATE_FLOAT32 && mask->dtype != dtype)
        call_fail(
            call, SERRATE_BAD_ARGUMENT,
            "Expected attn_mask dtype to be bool or float or to match query dtype, but got attn_mask.dtype: %s and "
            " query.dtype: %s instead.",
            dtype_torch_name(mask->dtype), dtype_torch_name(dtype));
}

static term head_count(expr x) {
    const call *call = x.call;
    ir_axis axis = x.node->axes[call_wrap_dim(call, -3, call_rank(call, x.node))];
    if (axis.parents)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): with enable_gqa, the heads cannot be a ragged dimension",
                  call_name(call));
    return term_of(axis.length);
}

/* Keys or values with a head for each of the query's. A group of adjacent ones reads the same. */
static expr for_each_query_head(expr x, expr query) {
    ir_graph *graph = x.call->graph;
    term wanted = head_count(query);
    term own = head_count(x);
    if (broadcast_are_equal(graph, wanted, own))
        return x;
    int dim = x.node->rank - 3;
    domain result = domain_of(graph, x.node, dim);
    term one = term_int(&result, 1);
    term group = term_binary(&result, IR_OP_DIV, wanted, term_binary(&result, IR_OP_MAX, own, one));
    term_require(&result, term_binary(&result, IR_OP_EQ, term_binary(&result, IR_OP_MUL, group, own), wanted),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                   "Number of heads in key and value must divide the number of heads in query, but "
                                   "they are {} and {}",
                                   own, wanted});
    if (broadcast_is_unit(graph, x.node->axes[dim]) == VERDICT_YES)
        return x;
    reading source = reading_start(&result, x.node, dim);
    term head = domain_position(&result, domain_push(&result, wanted));
    reading_index(&source, dim, term_binary(&result, IR_OP_DIV, head, term_binary(&result, IR_OP_MAX, group, one)));
    return (expr){x.call, reading_finish(&source)};
}

static expr scale_of(expr query) {
    if (call_has(query.call, "scale"))
        return scalar_like(query, "scale");
    expr width = axis_length(query, query.node->rank - 1);
    width = cast(larger(width, like(width, 1)), SERRATE_FLOAT64);
    return cast(reciprocal_of(apply(IR_OP_SQRT, width)), query.node->dtype);
}

/* A mask is added, as in PyTorch, so it does not hide a NaN. A key that lies in a query's future is never looked at. */
static expr masked(expr scores) {
    const call *call = scores.call;
    expr hidden = like(scores, -INFINITY);
    expr mask = tensor_named(call, "attn_mask");
    if (mask.node) {
        mask = is_bool(mask) ? choose(mask, like(scores, 0), hidden) : cast(mask, scores.node->dtype);
        scores = plus(scores, (expr){call, call_broadcast_to(call, mask.node, scores.node)});
    }
    if (!call_bool(call, "is_causal"))
        return scores;
    int rank = scores.node->rank;
    return choose(at_most(axis_positions(scores, rank - 1), axis_positions(scores, rank - 2)), scores, hidden);
}

static expr with_dropout(expr weights) {
    const call *call = weights.call;
    if (expr_is(scalar_named(call, "dropout_p"), 0))
        return weights;
    return COMPOSE(call, "dropout", tensor_value(weights), given_value(call, "dropout_p"));
}

static serrate_value attention(call *call) {
    /* A zero that comes at run time would otherwise use up a seed, and have the weights stored. */
    ir_node *dropped_share = ir_find(scalar_named(call, "dropout_p").node);
    if (dropped_share->has_example && dropped_share->bits == 0)
        ir_specialize(call->graph, dropped_share, &(element){0});
    if (!expr_is(scalar_named(call, "dropout_p"), 0))
        noise_begin(call);
    expr query = tensor_named(call, "query");
    expr key = tensor_named(call, "key");
    expr value = tensor_named(call, "value");
    serrate_dtype dtype = query.node->dtype;
    require_attendable(call, query, key, value);
    query = contract_widen(query);
    key = contract_widen(key);
    value = contract_widen(value);
    if (call_bool(call, "enable_gqa")) {
        key = for_each_query_head(key, query);
        value = for_each_query_head(value, query);
    }

    serrate_value keys = COMPOSE_VALUE(call, "transpose", tensor_value(key), int_value(-2), int_value(-1));
    expr scores = COMPOSE(call, "matmul", tensor_value(query), keys);
    scores = masked(times(scores, scale_of(query)));

    /* A query that may attend to no key gives zeros. */
    fold along = fold_over(scores, dim_bit(scores.node->rank - 1));
    expr top = detached(fold_with(&along, IR_OP_MAX, scores));
    top = choose(equal(top, like(top, -INFINITY)), like(top, 0), top);
    expr weights = apply(IR_OP_EXP, minus(scores, top));
    expr total = fold_with(&along, IR_OP_ADD, weights);
    weights = times(weights, choose(is_zero(total), total, reciprocal_of(total)));
    ir_mark_softmax(call->graph, weights.node, scores.node, scores.node->rank - 1, true);
    return tensor_result(COMPOSE(call, "matmul", tensor_value(with_dropout(weights)), tensor_value(value)), dtype);
}

const function attention_functions[] = {
    {"scaled_dot_product_attention",
     "query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor = None, dropout_p: float = 0.0, "
     "is_causal: bool = False, *, scale: float = None, enable_gqa: bool = False",
     attention},
    {0},
};
