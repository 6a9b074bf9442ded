/* Marking contractions, and finding attention among them. */
#include "ir/graph/contraction.h"

#include "ir/graph/combiner.h"
#include "ir/graph/node.h"

#include <float.h>

typedef struct ir_softmax {
    ir_node *scores;
    int dim;
    bool is_safe;
} ir_softmax;

void ir_mark_softmax(ir_graph *graph, ir_node *weights, ir_node *scores, int dim, bool is_safe) {
    if (weights->kind == IR_MAP && weights->rank == scores->rank)
        weights->softmax = arena_copy(&graph->arena, &(ir_softmax){scores, dim, is_safe}, sizeof(ir_softmax));
}

double ir_lowest_finite(serrate_dtype dtype) {
    return dtype == SERRATE_FLOAT64 ? -DBL_MAX : -FLT_MAX;
}

static const ir_formula *merged(ir_graph *graph, ir_node *const *a, ir_node *const *b) {
    ir_node *parts[IR_MAX_PARTS];
    ir_node *top = parts[IR_ATTENTION_TOP] = ir_binary(graph, IR_OP_MAX, a[IR_ATTENTION_TOP], b[IR_ATTENTION_TOP]);
    for (int part = IR_ATTENTION_TOTAL; part <= IR_ATTENTION_SUM; part++) {
        ir_node *scaled[2];
        for (int i = 0; i < 2; i++) {
            ir_node *const *state = i ? b : a;
            ir_node *gap = ir_binary(graph, IR_OP_SUB, state[IR_ATTENTION_TOP], top);
            scaled[i] = ir_binary(graph, IR_OP_MUL, state[part], ir_map(graph, IR_OP_EXP, gap, gap, gap));
        }
        parts[part] = ir_binary(graph, IR_OP_ADD, scaled[0], scaled[1]);
    }
    parts[IR_ATTENTION_ANY] = ir_binary(graph, IR_OP_OR, a[IR_ATTENTION_ANY], b[IR_ATTENTION_ANY]);
    return ir_formula_of(graph, parts, IR_MAX_PARTS);
}

static ir_node *online_attention(ir_graph *graph, ir_node *scores, ir_node *values, int dim, bool is_safe) {
    serrate_dtype dtype = scores->dtype;
    ir_node *zero = ir_real(graph, dtype, 0);
    ir_node *one = ir_real(graph, dtype, 1);
    ir_node *init[] = {ir_real(graph, dtype, ir_lowest_finite(dtype)), zero, zero,
                       ir_const(graph, SERRATE_BOOL, false)};
    ir_node *state[IR_MAX_PARTS];
    ir_node *other[IR_MAX_PARTS];
    for (int part = 0; part < IR_MAX_PARTS; part++) {
        state[part] = ir_variable(graph, init[part]->dtype, part);
        other[part] = ir_variable(graph, init[part]->dtype, IR_MAX_PARTS + part);
    }
    ir_node *item[] = {other[0], one, other[1], ir_const(graph, SERRATE_BOOL, true)};
    const ir_formula *step = merged(graph, state, item);
    const ir_combiner *combiner = ir_combiner_of(graph, init, step, merged(graph, state, other));

    ir_node *total = state[IR_ATTENTION_TOTAL];
    ir_node *divides = is_safe ? ir_binary(graph, IR_OP_NE, total, zero) : state[IR_ATTENTION_ANY];
    ir_node *share = ir_select(graph, divides, ir_binary(graph, IR_OP_DIV, one, total), zero);
    ir_node *mean = ir_binary(graph, IR_OP_MUL, state[IR_ATTENTION_SUM], share);
    return ir_reduce_tuple(graph, combiner, ir_formula_of(graph, &mean, 1), (ir_node *[]){scores, values}, 2,
                           dim_bit(dim));
}

/* If `factor` is a view of a softmax that has each row of it, whole, along `dim`: the same view of its scores. */
static ir_node *scores_behind(ir_graph *graph, const ir_node *factor, int dim, bool *is_safe) {
    if (factor->softmax) {
        *is_safe = factor->softmax->is_safe;
        return factor->softmax->dim == dim ? factor->softmax->scores : NULL;
    }
    if (factor->kind != IR_REINDEX || factor->operand_count > 1)
        return NULL;
    const ir_node *source = factor->operands[0];
    uint32_t along = 0;
    for (int at = 0; at < source->rank; at++) {
        ir_index index = factor->indices[at];
        if (index.value ? dims_have(ir_varying_dims(index.value), dim) : index.dim == dim)
            along |= index.value ? UINT32_MAX : dim_bit(at);
    }
    if (dims_count(along) != 1 || ir_find(source->axes[dims_last(along)].length) != ir_find(factor->axes[dim].length))
        return NULL;
    ir_node *scores = scores_behind(graph, source, dims_last(along), is_safe);
    ir_shape shape = ir_shape_of(factor);
    return scores ? ir_reindex(graph, scores, &shape, factor->indices, NULL) : NULL;
}

static ir_node *as_online_attention(ir_graph *graph, const ir_node *products, int dim) {
    for (int i = 0; i < 2; i++) {
        bool is_safe;
        ir_node *values = products->operands[1 - i];
        ir_node *scores = scores_behind(graph, products->operands[i], dim, &is_safe);
        if (scores && values->rank == scores->rank)
            return online_attention(graph, scores, values, dim, is_safe);
    }
    return NULL;
}

ir_node *ir_contract(ir_graph *graph, ir_node *a, ir_node *b, uint32_t dims) {
    ir_node *products = ir_binary(graph, IR_OP_MUL, a, b);
    /* Simplification may have left just one of the two. */
    if (products->kind != IR_MAP || products->op != IR_OP_MUL || products->operands[0] != ir_find(a))
        return ir_reduce(graph, IR_OP_ADD, products, dims);
    ir_shape whole = ir_shape_of(products);
    ir_shape kept = ir_shape_keep(&whole, ~dims);
    ir_node *online = dims_count(dims) == 1 ? as_online_attention(graph, products, dims_last(dims)) : NULL;
    online = online ? arena_copy(&graph->arena, online, sizeof *online) : NULL;
    return ir_intern(graph, &(ir_node){.kind = IR_REDUCE,
                                       .dtype = products->dtype,
                                       .rank = kept.rank,
                                       .axes = kept.axes,
                                       .operand_count = 1,
                                       .operands = &products,
                                       .op = IR_OP_ADD,
                                       .dims = dims,
                                       .is_contraction = true,
                                       .other_way = online});
}

/* The other way is a copy, outside the graph, that keeps the formula which is not in use. */
void ir_take_other_way(ir_node *attention) {
    ir_node *other = attention->other_way;
    ir_node *spare = &(ir_node){0};
    ir_node *const moves[][2] = {{spare, attention}, {attention, other}, {other, spare}};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        moves[i][0]->operand_count = moves[i][1]->operand_count;
        moves[i][0]->operands = moves[i][1]->operands;
        moves[i][0]->op = moves[i][1]->op;
        moves[i][0]->combiner = moves[i][1]->combiner;
        moves[i][0]->finish = moves[i][1]->finish;
    }
}

/* `budget` bounds the walk, which has no memory of what it has seen. */
static uint32_t varying_dims(const ir_node *node, int *budget) {
    uint32_t dims = 0;
    if (node->kind == IR_IOTA)
        return node->dims | dim_bit(node->dim);
    if ((node->kind != IR_REINDEX && node->kind != IR_MAP) || node->rank == 0 || --*budget < 0)
        return dims_before(node->rank);
    for (int i = node->kind == IR_REINDEX; i < node->operand_count; i++)
        dims |= varying_dims(node->operands[i], budget);
    if (node->kind == IR_MAP)
        return dims;
    const ir_node *source = node->operands[0];
    uint32_t read = source->kind == IR_REINDEX ? varying_dims(source, budget) : UINT32_MAX;
    for (int dim = 0; dim < source->rank; dim++) {
        ir_index index = node->indices[dim];
        if (dims_have(read, dim) && !ir_is_const(source->axes[dim].length, 1))
            dims |= index.value ? varying_dims(index.value, budget) : dim_bit(index.dim);
    }
    return dims;
}

uint32_t ir_varying_dims(const ir_node *node) {
    enum { MOST_VISITS = 256 };
    return varying_dims(node, &(int){MOST_VISITS});
}
