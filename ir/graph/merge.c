/* Merged axes: making them, and folding one by folding its factors instead. */
#include "ir/graph/node.h"

/* Bounds the walks over an expression, which have no memory of what they have seen. */
enum { MOST_VISITS = 512 };

bool ir_is_in_packed_memory(const ir_graph *graph, const ir_node *x) {
    return x->kind == IR_INPUT && graph->inputs.items[x->input].parameter.type.packing == TENSOR_PACKED;
}

/* Whether `x` is elementwise over arguments that are packed. */
static bool is_flat(const ir_graph *graph, const ir_node *x, int *visits) {
    if (x->kind == IR_MARK)
        return is_flat(graph, x->operands[0], visits);
    if (x->rank == 0 || ir_is_in_packed_memory(graph, x))
        return true;
    bool holds = x->kind == IR_MAP && ++*visits <= MOST_VISITS;
    for (int i = 0; holds && i < x->operand_count; i++)
        holds = is_flat(graph, x->operands[i], visits);
    return holds;
}

/* Indices into `x` that pass through every dimension but the merged ones, which they leave at zero. */
static void start_indices(ir_graph *graph, const ir_node *x, uint32_t dims, ir_index *indices) {
    for (int dim = 0; dim < x->rank; dim++)
        indices[dim] = dims_have(dims, dim)
                           ? (ir_index){ir_int(graph, 0)}
                           : (ir_index){.dim = dim > dims_last(dims) ? dim + 1 - dims_count(dims) : dim};
}

/* The last merged dimension runs on past its end. With `each_operand`, it does so in each argument under `x`. */
static ir_node *read_flat(ir_graph *graph, ir_node *x, uint32_t dims, const ir_shape *shape, bool each_operand) {
    if (x->rank == 0)
        return x;
    if (x->kind == IR_MARK) /* gradients pass through IR_MERGE_SOURCE */
        return read_flat(graph, x->operands[0], dims, shape, each_operand);
    if (each_operand && x->kind == IR_MAP) {
        ir_node *operands[3] = {0};
        for (int i = 0; i < x->operand_count; i++)
            operands[i] = read_flat(graph, x->operands[i], dims, shape, true);
        return ir_map_like(graph, x, operands);
    }
    ir_index indices[SERRATE_MAX_RANK];
    start_indices(graph, x, dims, indices);
    indices[dims_last(dims)] = (ir_index){.dim = dims_last(dims) + 1 - dims_count(dims)};
    return ir_reindex(graph, ir_packed(graph, x), shape, indices, NULL);
}

static ir_node *read_divided(ir_graph *graph, ir_node *x, uint32_t dims, const ir_shape *shape) {
    int first = dims_last(dims) + 1 - dims_count(dims);
    ir_shape over = {1, {shape->axes[first]}};
    ir_index indices[SERRATE_MAX_RANK];
    start_indices(graph, x, dims, indices);
    ir_node *rest = ir_iota(graph, &over, 0);
    for (int dim = dims_last(dims); dim >= first; dim--) {
        ir_node *quotient = dim > first ? ir_binary(graph, IR_OP_DIV, rest, x->axes[dim].length) : NULL;
        ir_node *index =
            quotient ? ir_binary(graph, IR_OP_SUB, rest, ir_binary(graph, IR_OP_MUL, quotient, x->axes[dim].length))
                     : rest;
        if (!ir_is_const(x->axes[dim].length, 1))
            indices[dim].value = ir_expand(graph, index, shape, dim_bit(first));
        rest = quotient;
    }
    return ir_reindex(graph, x, shape, indices, NULL);
}

static bool are_regular(const ir_node *x, uint32_t dims) {
    for (int dim = 0; dim < x->rank; dim++)
        if (dims_have(dims, dim) && x->axes[dim].parents)
            return false;
    return true;
}

ir_node *ir_merge(ir_graph *graph, ir_node *x, uint32_t dims, const ir_shape *shape) {
    int visits = 0;
    bool is_free = is_flat(graph, x, &visits);
    ir_node *operands[3] = {[IR_MERGE_FLAT] = read_flat(graph, x, dims, shape, is_free), [IR_MERGE_SOURCE] = x};
    if (!is_free && x->kind != IR_PACKED && are_regular(x, dims))
        operands[IR_MERGE_DIVIDED] = read_divided(graph, x, dims, shape);
    return ir_intern(graph, &(ir_node){.kind = IR_MERGE,
                                       .dtype = x->dtype,
                                       .rank = shape->rank,
                                       .axes = shape->axes,
                                       .operand_count = operands[IR_MERGE_DIVIDED] ? 3 : 2,
                                       .operands = operands,
                                       .dim = dims_last(dims) + 1 - dims_count(dims),
                                       .dims = dims});
}

/* --- Folding ---
 *
 * Fusion has a fold run over regular factors. Ragged ones give no position without a running sum, and a filter counts
 * along one loop, so there the formula is restated over the factors. The pairs of a long row could not be stored. */

typedef struct unmerging {
    ir_graph *graph;
    ir_node *model; /* a computed value from before the merge */
    int visits;
} unmerging;

static bool merges_last_axes(const ir_node *node) {
    return node->kind == IR_MERGE && node->dim == node->rank - 1;
}

static ir_node *before_merge(const ir_node *node) {
    return node->operands[IR_MERGE_SOURCE];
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
    int visits = 0;
    if (merges_last_axes(node) && !is_flat(walk->graph, before_merge(node), &visits) &&
        before_merge(node)->kind != IR_INPUT) {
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
    /* A gradient has to see the filter, which guards the items that it drops. */
    bool has_model = walk.model && !(filter && x->is_tracked) && ir_same_axes(x->axes, walk.model->axes, last);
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
