/* Reducing a merged axis by reducing the axes that it was merged from. Merging a computed value stores it, which for
 * the pairs of a long row is more than there is memory for. */
#include "ir/graph/node.h"

/* Bounds the walk over an expression, which has no memory of what it has seen. */
enum { MOST_VISITS = 512 };

typedef struct unmerging {
    ir_graph *graph;
    ir_node *model; /* a computed value from before the merge */
    int visits;
} unmerging;

static bool merges_last_axes(const ir_node *node) {
    return node->merged && dims_last(node->merged) == node->operands[0]->rank - 1;
}

static ir_node *before_merge(const ir_node *node) {
    return node->operands[0]->operands[0];
}

/* The filter whose positions `node` reads its operand's last axis at, if it does only that; else NULL. */
static ir_node *applied_filter(const ir_node *node) {
    int last = node->rank - 1;
    if (node->kind != IR_REINDEX || node->operand_count > 1 || last < 0 || node->operands[0]->rank != node->rank)
        return NULL;
    for (int dim = 0; dim < last; dim++)
        if (node->indices[dim].value || node->indices[dim].dim != dim)
            return NULL;
    ir_node *positions = node->indices[last].value;
    return positions && positions->kind == IR_FILTER ? positions : NULL;
}

static bool is_blind_to_last_axis(const ir_node *node) {
    bool is_blind = node->kind == IR_REINDEX && node->operand_count == 1;
    for (int dim = 0; is_blind && dim < node->operands[0]->rank; dim++) {
        ir_index index = node->indices[dim];
        is_blind = index.value ? index.value->rank == 0 : index.dim < node->rank - 1;
    }
    return is_blind;
}

/* Looks through elementwise ops, and one filter, for the merge of a computed value. */
static void find_model(unmerging *walk, const ir_node *node, ir_node **filter) {
    if (walk->model || ++walk->visits > MOST_VISITS)
        return;
    if (merges_last_axes(node) && before_merge(node)->kind != IR_INPUT) {
        walk->model = before_merge(node);
    } else if (applied_filter(node) && !*filter) {
        *filter = applied_filter(node);
        find_model(walk, node->operands[0], filter);
        find_model(walk, (*filter)->operands[0], filter);
    }
    for (int i = 0; node->kind == IR_MAP && node->rank > 0 && i < node->operand_count; i++)
        find_model(walk, node->operands[i], filter);
}

/* `node` in the model's shape, or NULL. Unless `filter` is NULL, the last axis of `node` is what that keeps. */
static ir_node *unmerged(unmerging *walk, ir_node *node, const ir_node *filter) {
    const ir_node *model = walk->model;
    if (node->rank == 0)
        return node;
    if (++walk->visits > MOST_VISITS)
        return NULL;
    if (filter && applied_filter(node) == filter)
        return unmerged(walk, node->operands[0], NULL);
    if (!filter && merges_last_axes(node)) {
        ir_node *source = before_merge(node);
        return source->rank == model->rank && ir_same_axes(source->axes, model->axes, model->rank) ? source : NULL;
    }
    if (is_blind_to_last_axis(node)) {
        ir_shape shape = ir_shape_of(model);
        return ir_reindex(walk->graph, node->operands[0], &shape, node->indices, NULL);
    }
    if (node->kind != IR_MAP)
        return NULL;
    ir_node *operands[3] = {0};
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = unmerged(walk, node->operands[i], filter);
        if (!operands[i])
            return NULL;
    }
    return ir_map_like(walk->graph, node, operands);
}

ir_items ir_unmerge(ir_graph *graph, ir_node *x, uint32_t dims) {
    unmerging walk = {graph};
    ir_node *filter = NULL;
    int last = x->rank - 1;
    if (dims_have(dims, last))
        find_model(&walk, x, &filter);
    walk.visits = 0;
    bool has_model = walk.model && ir_same_axes(x->axes, walk.model->axes, last);
    ir_node *items = has_model ? unmerged(&walk, x, filter) : NULL;
    ir_node *keeps = items && filter ? unmerged(&walk, filter->operands[0], NULL) : NULL;
    if (!items || (filter && !keeps) || (items->rank == 0 && (!keeps || keeps->rank == 0)))
        return (ir_items){x, NULL, dims};
    return (ir_items){items, keeps, dims | (dims_before(walk.model->rank) & ~dims_before(last))};
}

ir_node *ir_reduce_unmerged(ir_graph *graph, ir_op op, ir_node *x, uint32_t dims) {
    ir_items items = ir_unmerge(graph, x, dims);
    if (items.keeps)
        items.x = ir_select(graph, items.keeps, items.x, ir_const(graph, x->dtype, ir_identity(op, x->dtype)));
    return ir_reduce(graph, op, items.x, items.dims);
}
