/* Collapsing: a loop and its only child become one flat loop when every access runs through both contiguously.
 *
 * In the flat loop the outer counter is zero and the inner one runs on past the end of its row. That is what turns
 * elementwise work on ragged data into one loop over the values. */
#include "ir/fuse/fusion.h"

#include <string.h>

static void keep_apart_from_child(fuse_loop *loop) {
    loop->joins_child = false;
}

static void keep_apart(const fuse_coord *coord) {
    if (!coord)
        return;
    keep_apart_from_child(coord->scope);
    for (int i = 0; coord->kind == COORD_SPLIT && i < coord->context_count; i++)
        keep_apart(coord->context[i]);
    if (coord->kind == COORD_INDEX || coord->kind == COORD_KEPT)
        keep_apart_from_child(coord->scope->parent);
}

static void keep_all_apart(const fuse_coord *const *coords, int count) {
    for (int dim = 0; dim < count; dim++)
        keep_apart(coords[dim]);
}

static bool is_unit(const fuse_access *access, int dim) {
    return !access->coords[dim] && ir_is_const(access->buffer->axes[dim].length, 1);
}

/* The nearest dimension to `dim`, going by `step`, that is not of size one; -1 if there is none. */
static int neighbour(const fuse_access *access, int dim, int step) {
    for (dim += step; dim >= 0 && dim < access->rank; dim += step)
        if (!is_unit(access, dim))
            return dim;
    return -1;
}

/* Whether the access has `loop` run over the whole of dimension `dim`, and `around` over the one before. */
static bool continues(const fuse_access *access, int dim, const fuse_loop *loop, const fuse_loop *around) {
    if (dim < 0 || access->coords[dim] != &loop->index)
        return false;
    int outer = neighbour(access, dim, -1);
    const tensor_type *type = &access->buffer->type;
    ir_axis axis = access->buffer->axes[dim];
    fuse_coords parents = fuse_pick(access->coords, axis.parents);
    return outer >= 0 && access->coords[outer] == &around->index &&
           (type->packing == TENSOR_PACKED || dim <= dims_last(type->ragged)) &&
           ir_find(axis.length) == ir_find(loop->length->node) &&
           memcmp(parents.at, loop->length->coords, (size_t)dims_count(axis.parents) * sizeof(fuse_coord *)) == 0;
}

static bool continues_parent(const fuse_access *access, int dim, const fuse_loop *loop) {
    return continues(access, dim, loop, loop->parent);
}

/* A store's loops are made from its own axes, so it writes all of each row. */
static bool is_whole_filtered_row(const fuse_access *access, int dim) {
    int outer = neighbour(access, dim, -1);
    return access->buffer->input < 0 && !access->use && outer >= 0 &&
           access->coords[outer] == &access->coords[dim]->scope->parent->index;
}

/* A computed index may be just a loop's counter, under a guard. The rows that it reads are then not the loop's own. */
static void note_guarded_counter(const fuse_coord *coord) {
    while (coord && coord->kind == COORD_VALUE)
        coord = coord->value->is_index ? coord->value->index : NULL;
    if (coord)
        coord->scope->leaves_gaps = true;
    for (int i = 0; coord && coord->kind == COORD_SPLIT && i < coord->context_count; i++)
        note_guarded_counter(coord->context[i]);
}

/* A split coordinate into packed memory is as good as an index for each factor, into a buffer of that many axes. */
static fuse_access with_factors(fusion *fusion, fuse_access access) {
    const fuse_buffer *buffer = access.buffer;
    for (int dim = access.rank - 1; dim > dims_last(buffer->type.ragged) && buffer->type.packing == TENSOR_PACKED;
         dim--) {
        const fuse_coord *coord = access.coords[dim];
        if (!coord || coord->kind != COORD_SPLIT || access.rank + coord->context_count - 1 > SERRATE_MAX_RANK)
            continue;
        arena *arena = &fusion->graph->arena;
        fuse_buffer *reshaped = arena_copy(arena, access.buffer, sizeof *reshaped);
        ir_axis *axes = ARENA_NEW(arena, ir_axis, SERRATE_MAX_RANK);
        const fuse_coord **coords = ARENA_NEW(arena, const fuse_coord *, SERRATE_MAX_RANK);
        int rank = 0;
        for (int at = 0; at < access.rank; at++) {
            for (int i = 0; i < (at == dim ? coord->context_count : 1); i++, rank++) {
                axes[rank] = i > 0 ? (ir_axis){coord->lengths[i]->node} : access.buffer->axes[at];
                coords[rank] = at == dim ? coord->context[i] : access.coords[at];
            }
        }
        if (coord->whole && coord->whole == ir_find(axes[dim].length))
            axes[dim].length = coord->context[0]->scope->length->node;
        note_guarded_counter(coord);
        reshaped->axes = axes;
        access = (fuse_access){reshaped, coords, rank, access.use};
    }
    return access;
}

static void examine_access(const fuse_access *access) {
    for (int dim = 0; dim < access->rank; dim++) {
        const fuse_coord *coord = access->coords[dim];
        if (coord && coord->kind == COORD_KEPT) {
            coord->scope->misses_parent |= !is_whole_filtered_row(access, dim);
            coord->scope->misses_grandparent = true;
        }
        if (coord && (coord->kind == COORD_VALUE || coord->kind == COORD_SPLIT))
            note_guarded_counter(coord);
        if (!coord || coord->kind != COORD_INDEX) {
            keep_apart(coord);
            continue;
        }
        fuse_loop *loop = coord->scope;
        if (!continues_parent(access, dim, loop)) {
            keep_apart_from_child(loop->parent);
            loop->misses_parent = true;
        }
        loop->misses_grandparent |= !loop->parent->parent || !continues(access, dim, loop, loop->parent->parent);
        if (!loop->joins_child)
            continue;
        const fuse_loop *child = loop->children.items[0];
        int inner = neighbour(access, dim, 1);
        bool is_only_childs_length = inner < 0 && access->use == child->length && access->use->reader_count == 1;
        if (!is_only_childs_length && !continues_parent(access, inner, child))
            keep_apart_from_child(loop);
    }
}

/* Whether the flat length can be found: by multiplying, or from an argument's offsets. */
static bool has_flat_length(const fusion *fusion, const fuse_stage *stage, const fuse_loop *outer) {
    const fuse_use *length = outer->children.items[0]->length;
    if (length->node->rank == 0)
        return length->node->on_host;
    if (length->node->kind != IR_ROW_LENGTH || length->buffer)
        return false;
    fuse_access offsets = {fusion->buffers.items[length->node->input], length->coords, length->node->rank};
    int dim = neighbour(&offsets, offsets.rank, -1);
    if (dim < 0 || offsets.coords[dim] != &outer->index)
        return false;
    /* Each loop that may join in from outside must have a dimension here, or the lengths would repeat. */
    for (; outer->parent->joins_child; outer = outer->parent, dim = neighbour(&offsets, dim, -1))
        if (!continues_parent(&offsets, dim, outer))
            return false;
    /* The plan counts rows by the argument's positions, so the rows must be all of them. */
    return outer != stage->rows || (neighbour(&offsets, dim, -1) < 0 &&
                                    ir_find(offsets.buffer->axes[dim].length) == ir_find(outer->length->node));
}

/* Only a tensor that spans both loops shows that the product of their lengths does not overflow. */
static void keep_unspanned_apart(fusion *fusion, const fuse_stage *stage, fuse_access_list accesses) {
    bool *is_spanned = ARENA_NEW(&fusion->graph->arena, bool, stage->loops.count);
    for (int i = 0; i < accesses.count; i++)
        for (int dim = 0; dim < accesses.items[i].rank; dim++)
            if (accesses.items[i].coords[dim])
                is_spanned[accesses.items[i].coords[dim]->scope->id] = true;
    for (int i = 1; i < stage->loops.count; i++)
        if (!is_spanned[i] && stage->loops.items[i]->length->node->rank == 0)
            keep_apart_from_child(stage->loops.items[i]->parent);
}

static void collapse_stage(fusion *fusion, fuse_stage *stage) {
    for (int i = 1; i < stage->loops.count; i++) {
        fuse_loop *loop = stage->loops.items[i];
        const fuse_loop *child = loop->children.count == 1 ? loop->children.items[0] : NULL;
        loop->joins_child = child && !loop->ends_nest && !child->starts_nest &&
                            loop->filters.count + child->filters.count == 0 && child->filtered_parents.count == 0;
    }
    for (int i = 0; i < stage->uses.count; i++) {
        const fuse_use *use = stage->uses.items[i];
        bool is_computed = !use->buffer && !use->is_index;
        if (use->is_index)
            keep_apart(use->index);
        /* It is lowered as a position, but no access shows whether its rows adjoin. */
        if (use->is_index && use->index && use->index->kind == COORD_SPLIT)
            note_guarded_counter(use->index);
        /* A check reports its place, a scan restarts with each row, and scratch is laid out by axis. */
        if (use->scratch || (is_computed && (use->node->kind == IR_CHECK || use->node->kind == IR_SCAN)))
            keep_all_apart(use->coords, use->node->rank);
        if (use->scratch)
            keep_all_apart(use->scratch->fill.coords.at, use->node->rank);
    }
    fuse_access_list accesses = fuse_accesses(fusion, stage);
    for (int i = 0; i < accesses.count; i++) {
        accesses.items[i] = with_factors(fusion, accesses.items[i]);
        examine_access(&accesses.items[i]);
    }
    keep_unspanned_apart(fusion, stage, accesses);
    for (int i = 1; i < stage->loops.count; i++)
        if (stage->loops.items[i]->joins_child && !has_flat_length(fusion, stage, stage->loops.items[i]))
            keep_apart_from_child(stage->loops.items[i]);
}

void ir_collapse(fusion *fusion) {
    for (int i = 0; i < fusion->stages.count; i++)
        collapse_stage(fusion, fusion->stages.items[i]);
}
