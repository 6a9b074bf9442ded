/* Loops over a merged axis that run over its factors instead.
 *
 * For y = x.T.flatten(), a store of y gets a loop for each dimension of x.T. Its coordinate along y is *split*: it is
 * counted through both loops, and still knows its parts. So x is read without a division, and nothing is stored. */
#include "ir/fuse/known.h"

uint32_t fuse_factors(const ir_axis *axes, uint32_t dims) {
    for (int dim = 0; dim <= dims_last(dims); dim++)
        dims &= dims_have(dims, dim) && ir_is_const(axes[dim].length, 1) ? ~dim_bit(dim) : UINT32_MAX;
    return dims;
}

/* --- Which axes --- */

/* An axis that is read flat for nothing keeps its one loop. */
static bool wants_factors(const ir_node *merge) {
    const ir_node *source = merge->operands[IR_MERGE_SOURCE];
    bool wants = merge->operand_count > IR_MERGE_DIVIDED && fuse_factors(source->axes, merge->dims);
    for (int dim = merge->dim; wants && dim <= dims_last(merge->dims); dim++)
        wants = ir_find(source->axes[dim].length)->on_host;
    return wants;
}

/* Gives axis `dim` of `node` the factors of `merge`, unless it has some, or is only the start of the merged axis. */
static void offer(fusion *fusion, const ir_node ***merges, const ir_node *node, int dim, const ir_node *merge) {
    if (!merge || node->axes[dim].parents || ir_find(node->axes[dim].length) != ir_find(merge->axes[merge->dim].length))
        return;
    if (!*merges)
        *merges = ARENA_NEW(&fusion->graph->arena, const ir_node *, node->rank);
    if (!(*merges)[dim])
        (*merges)[dim] = merge;
}

static const ir_node *merge_at(const fusion *fusion, ir_node *node, int dim) {
    const ir_node **merges = fusion->merges[ir_find(node)->id];
    return merges ? merges[dim] : NULL;
}

const ir_node **fuse_merges_of_operands(fusion *fusion, const ir_node *node) {
    const ir_node *shaped = node->kind == IR_REDUCE    ? node->operands[0]
                            : node->kind == IR_SCATTER ? node->operands[1]
                                                       : node;
    const ir_node **merges = NULL;
    for (int i = 0; i < node->operand_count; i++)
        for (int dim = 0; node->operands[i]->rank == shaped->rank && dim < shaped->rank; dim++)
            offer(fusion, &merges, shaped, dim, merge_at(fusion, node->operands[i], dim));
    return merges;
}

static void find_through_merge(fusion *fusion, const ir_node *node) {
    const ir_node ***own = &fusion->merges[node->id];
    for (int dim = 0; dim < node->rank; dim++) {
        int source_dim = dim < node->dim ? dim : dim + dims_count(node->dims) - 1;
        if (dim != node->dim)
            offer(fusion, own, node, dim, merge_at(fusion, node->operands[IR_MERGE_SOURCE], source_dim));
        else if (wants_factors(node))
            offer(fusion, own, node, dim, node);
    }
}

void fuse_find_merges(fusion *fusion, const ir_node *node) {
    const ir_node ***own = &fusion->merges[node->id];
    if (node->kind == IR_MERGE) {
        find_through_merge(fusion, node);
    } else if (node->kind == IR_REINDEX) {
        for (int dim = 0; dim < node->operands[0]->rank; dim++)
            if (!node->indices[dim].value)
                offer(fusion, own, node, node->indices[dim].dim, merge_at(fusion, node->operands[0], dim));
    } else if (node->kind == IR_REDUCE) {
        const ir_node **merges = fuse_merges_of_operands(fusion, node);
        for (int dim = 0, kept = 0; merges && dim < node->operands[0]->rank; dim++)
            if (!dims_have(node->dims, dim))
                offer(fusion, own, node, kept++, merges[dim]);
    } else if (node->kind != IR_PACKED && node->kind != IR_SCATTER && node->kind != IR_SORTED) {
        *own = fuse_merges_of_operands(fusion, node);
        /* These go along their axis in one loop. */
        if (*own && (node->kind == IR_SCAN || node->kind == IR_ARGSORT || node->kind == IR_FILTER))
            (*own)[node->dim] = NULL;
    }
}

/* --- Coordinates --- */

const fuse_coord *fuse_join_coords(fuse_reader reader, const ir_axis *axes, uint32_t dims,
                                   const fuse_coord *const *coords, ir_node *whole) {
    uint32_t factors = fuse_factors(axes, dims);
    int count = dims_count(factors);
    fuse_coords parts = fuse_pick(coords, factors);
    fuse_loop *scope = fuse_scope_of(reader.stage, parts.at, count);
    bool is_zero = true;
    for (int i = 0; i < count; i++)
        is_zero &= !parts.at[i];
    if (count <= 1 || is_zero)
        return parts.at[0];

    arena *arena = &reader.fusion->graph->arena;
    fuse_use **lengths = ARENA_NEW(arena, fuse_use *, count);
    int first = __builtin_ctz(factors);
    for (int dim = first + 1, i = 1; i < count; dim++)
        if (dims_have(factors, dim))
            lengths[i++] = fuse_demand_length(reader, axes[dim], coords);
    bool counts_all = whole && parts.at[0] && parts.at[0]->kind == COORD_INDEX && !axes[first].parents &&
                      ir_find(parts.at[0]->scope->length->node) == ir_find(axes[first].length);
    whole = counts_all ? ir_find(whole) : NULL;

    void **same_lengths =
        arena_map_slot(arena, &reader.fusion->known_factors, (void *)lengths, (size_t)count * sizeof(fuse_use *));
    lengths = (fuse_use **)(*same_lengths = *same_lengths ? *same_lengths : (void *)lengths);
    void **slot = fuse_known(reader.fusion, (fuse_key){KEY_SPLIT, count, 0, (void *)lengths, whole}, parts.at);
    if (!*slot) {
        fuse_coord made = {COORD_SPLIT,
                           scope,
                           .context = arena_copy(arena, parts.at, (size_t)count * sizeof(fuse_coord *)),
                           .context_count = count,
                           .lengths = lengths,
                           .whole = whole};
        *slot = arena_copy(arena, &made, sizeof made);
    }
    return *slot;
}

bool fuse_split_coords(const ir_node *merge, const fuse_coord *const *coords, fuse_coords *source) {
    const ir_node *x = merge->operands[IR_MERGE_SOURCE];
    const fuse_coord *coord = coords[merge->dim];
    uint32_t factors = fuse_factors(x->axes, merge->dims);
    if (!coord || coord->kind != COORD_SPLIT || coord->context_count != dims_count(factors))
        return false;
    for (int dim = 0, i = 0; dim < x->rank; dim++) {
        if (!dims_have(merge->dims, dim))
            source->at[dim] = coords[dim < merge->dim ? dim : dim + 1 - dims_count(merge->dims)];
        if (!dims_have(factors, dim))
            continue;
        if (i > 0 && (x->axes[dim].parents || ir_find(coord->lengths[i]->node) != ir_find(x->axes[dim].length)))
            return false;
        source->at[dim] = coord->context[i++];
    }
    return true;
}
