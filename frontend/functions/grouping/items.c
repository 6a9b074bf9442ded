/* Undoing the filters and merges that lie between items and what they were computed from. */
#include "frontend/functions/grouping/items.h"

#include "ir/graph/node.h"

/* Bounds the walk over an expression, which has no memory of what it has seen. */
enum { MOST_VISITS = 512, PART_COUNT = 3 };

typedef struct unfiltering {
    ir_graph *graph;
    ir_node *mask;
    int visits;
} unfiltering;

static bool is_own_filter(const unfiltering *walk, const ir_node *node) {
    return node->kind == IR_FILTER && ir_find(node->operands[0]) == ir_find(walk->mask);
}

/* `node`, whose last axis is what the mask keeps, in the shape of the mask; NULL if that is not to be had. */
static ir_node *unfiltered(unfiltering *walk, ir_node *node) {
    ir_shape shape = ir_shape_of(walk->mask);
    int last = shape.rank - 1;
    if (node->rank == 0)
        return node;
    if (++walk->visits > MOST_VISITS)
        return NULL;
    if (is_own_filter(walk, node))
        return ir_iota(walk->graph, &shape, last);
    if (node->kind == IR_MAP) {
        ir_node *operands[3] = {0};
        for (int i = 0; i < node->operand_count; i++)
            if (!(operands[i] = unfiltered(walk, node->operands[i])))
                return NULL;
        return ir_map_like(walk->graph, node, operands);
    }
    if (node->kind != IR_REINDEX || node->operand_count > 1)
        return NULL;
    ir_index indices[SERRATE_MAX_RANK];
    for (int dim = 0; dim < node->operands[0]->rank; dim++) {
        ir_index index = indices[dim] = node->indices[dim];
        if (index.value && is_own_filter(walk, index.value))
            indices[dim] = (ir_index){.dim = last};
        else if (index.value ? index.value->rank > 0 : index.dim == last)
            return NULL;
    }
    return ir_reindex(walk->graph, node->operands[0], &shape, indices, NULL);
}

expr items_before_filter(expr x, ir_node *mask) {
    ir_node *found = mask ? unfiltered(&(unfiltering){x.call->graph, mask}, x.node) : NULL;
    return found ? expr_expand((expr){x.call, found}, (expr){x.call, mask}) : (expr){0};
}

static bool varies(expr x) {
    return x.node && x.node->rank > 0;
}

/* Takes the three parts of `items` as they are after a step, and the mask that the step undid, which may be NULL. */
static void adopt(loose_items *items, ir_node *const *parts, ir_node *mask) {
    const call *call = items->x.call;
    expr shape = {call, parts[0]->rank > 0 ? parts[0] : mask};
    *items = (loose_items){expr_expand((expr){call, parts[0]}, shape), {call, parts[1]}, {call, parts[2]}};
    if (mask)
        items->keeps = items_where(items, (expr){call, mask});
}

static bool unfilter(loose_items *items) {
    const ir_node *x = items->x.node;
    ir_axis axis = x->axes[x->rank - 1];
    unfiltering walk = {items->x.call->graph, ir_counted_mask(ir_find(axis.length))};
    if (!walk.mask || walk.mask->rank != x->rank || !ir_same_axes(walk.mask->axes, x->axes, x->rank - 1))
        return false;
    ir_node *parts[PART_COUNT] = {items->x.node, items->weights.node, items->keeps.node};
    for (int i = 0; i < PART_COUNT; i++)
        if (parts[i] && !(parts[i] = unfiltered(&walk, parts[i])))
            return false;
    adopt(items, parts, walk.mask);
    return true;
}

/* All the parts must come out with the same axes and the same mask. */
static bool unmerge(loose_items *items) {
    ir_graph *graph = items->x.call->graph;
    uint32_t last = dim_bit(items->x.node->rank - 1);
    ir_items x = ir_unmerge(graph, items->x.node, last);
    if (x.dims == last || x.x->rank == 0)
        return false;
    ir_node *parts[PART_COUNT] = {x.x, items->weights.node, items->keeps.node};
    for (int i = 1; i < PART_COUNT; i++) {
        if (!parts[i] || parts[i]->rank == 0)
            continue;
        ir_items other = ir_unmerge(graph, parts[i], last);
        if (other.keeps != x.keeps || other.x->rank != x.x->rank || !ir_same_axes(other.x->axes, x.x->axes, x.x->rank))
            return false;
        parts[i] = other.x;
    }
    adopt(items, parts, x.keeps);
    return true;
}

loose_items items_loosen(expr x, expr weights) {
    loose_items items = {x, weights};
    bool has_changed = varies(x) && call_rank(x.call, x.node) > 0;
    while (has_changed)
        has_changed = unmerge(&items) || unfilter(&items);
    return items;
}

expr items_where(const loose_items *items, expr condition) {
    return items->keeps.node ? both(items->keeps, condition) : condition;
}

expr items_fold(const loose_items *items, ir_op op, expr values) {
    const call *call = values.call;
    if (items->keeps.node)
        values = choose(items->keeps, values, identity_like(values, op));
    values = expr_expand(values, items->x);
    uint32_t dims = call_visible_dims(call, values.node);
    return dims ? (expr){call, ir_reduce(call->graph, op, values.node, dims)} : values;
}
