/* Coordinates, uses and loops, each made once for a stage and then shared. */
#include "ir/fuse/known.h"
#include "ir/graph/contraction.h"
#include "ir/graph/node.h"

#include <string.h>

/* The order of a loop has room above its passes for how many of its parent's masks it must wait for. */
enum { MOST_FILTERS = 64, FILTER_ORDER_SHIFT = 56 };

static const fuse_coord **copy_coords(arena *arena, const fuse_coord *const *coords, int count) {
    return arena_copy(arena, coords, (size_t)count * sizeof(fuse_coord *));
}

fuse_coords fuse_pick(const fuse_coord *const *coords, uint32_t dims) {
    fuse_coords picked = {0};
    for (int dim = 0, count = 0; dim <= dims_last(dims); dim++)
        if (dims_have(dims, dim))
            picked.at[count++] = coords[dim];
    return picked;
}

static bool is_a_parent(const ir_node *node, int dim) {
    for (int later = dim + 1; later < node->rank; later++)
        if (dims_have(node->axes[later].parents, dim))
            return true;
    return false;
}

static ir_node *resolve(fuse_reader reader, ir_node *node, const fuse_coord *const *coords, fuse_coords *resolved);

/* The coordinate for the index that `reindex` computes for dimension `dim` of its operand, at `coordinates`. */
static const fuse_coord *computed_coord(fuse_reader reader, const ir_node *reindex, int dim,
                                        const fuse_coord *const *coords) {
    ir_node *index = reindex->indices[dim].value;
    bool is_guarded = reindex->operand_count > 1;
    if (!is_guarded && ir_is_const(index, 0))
        return NULL;
    fuse_coords at;
    index = resolve(reader, index, coords, &at);
    if (!is_guarded && index->kind == IR_IOTA && index->dims)
        return fuse_join_coords(reader, index->axes, index->dims, at.at, reindex->operands[0]->axes[dim].length);
    fuse_use *value = fuse_demand(reader, index, at.at);
    ir_kind kind = value->node->kind;
    /* A row that a filter drops has not had its length checked, so it must not be read. */
    bool needs_mask = kind == IR_FILTER && is_a_parent(reindex->operands[0], dim);
    if (!is_guarded && value->is_index && !needs_mask)
        return value->index;
    fuse_use *valid = is_guarded ? fuse_demand(reader, reindex->operands[1], coords) : NULL;

    /* Some indices are in range wherever they exist. The rest only are where the result has an element. */
    bool stands_alone = !is_guarded && (reindex->indices[dim].value->rank == 0 || kind == IR_CHECK ||
                                        kind == IR_FILTER || fuse_is_unrank(value->node));
    const fuse_coord *const *context = stands_alone ? value->coords : coords;
    int count = stands_alone ? value->node->rank : reindex->rank;
    void **slot = fuse_known(reader.fusion, (fuse_key){KEY_COORD, count, 0, value, valid}, context);
    if (!*slot) {
        arena *arena = &reader.fusion->graph->arena;
        fuse_coord made = {COORD_VALUE, fuse_scope_of(reader.stage, context, count), value,
                           valid,       copy_coords(arena, context, count),          count};
        *slot = arena_copy(arena, &made, sizeof made);
    }
    return *slot;
}

/* Loops that could not run over the factors go through a merged axis in order, and are best served from memory.
 * A patch must reach the argument itself. */
static int way_to_read(const ir_node *merge, const fuse_coord *coord, bool may_store) {
    bool is_counter = coord && (coord->kind == COORD_INDEX || coord->kind == COORD_KEPT);
    return merge->operand_count > IR_MERGE_DIVIDED && !(is_counter && may_store) ? IR_MERGE_DIVIDED : IR_MERGE_FLAT;
}

/* Goes through one reindex or merge. */
static ir_node *look_through(fuse_reader reader, const ir_node *node, fuse_coords *coords) {
    fuse_coords source = {0};
    if (node->kind == IR_MERGE && !fuse_split_coords(node, coords->at, &source))
        return node->operands[way_to_read(node, coords->at[node->dim], reader.stage->order >= 0)];
    for (int dim = 0; node->kind == IR_REINDEX && dim < node->operands[0]->rank; dim++) {
        ir_index index = node->indices[dim];
        source.at[dim] = index.value ? computed_coord(reader, node, dim, coords->at) : coords->at[index.dim];
    }
    *coords = source;
    return node->operands[node->kind == IR_MERGE ? IR_MERGE_SOURCE : 0];
}

/* A product's stage may store it reordered. */
static bool is_looked_through(fuse_reader reader, const ir_node *node) {
    const ir_node *product = fuse_product_of(reader.fusion, node);
    return node->kind == IR_MERGE || (node->kind == IR_REINDEX && (!product || product == reader.stage->product));
}

/* Follows `node` through reindexing, to the node that is really read; `resolved` says where. */
static ir_node *resolve(fuse_reader reader, ir_node *node, const fuse_coord *const *coords, fuse_coords *resolved) {
    *resolved = fuse_pick(coords, dims_before(node->rank));
    for (node = ir_find(node); is_looked_through(reader, node);)
        node = ir_find(look_through(reader, node, resolved));
    ir_node *chosen = fuse_chosen_operand(node, resolved->at);
    if (chosen)
        return resolve(reader, chosen, resolved->at, resolved);
    /* A computed index stays even into a dimension of size one: it may be missing, or carry a check. */
    for (int dim = 0; dim < node->rank && node->kind != IR_PACKED; dim++)
        if (ir_is_const(node->axes[dim].length, 1) && resolved->at[dim] && resolved->at[dim]->kind == COORD_INDEX)
            resolved->at[dim] = NULL;
    return node;
}

const ir_node *fuse_locate(fuse_reader reader, ir_node *view, const fuse_coord *const *coords, fuse_coords *located) {
    const ir_node *found = resolve(reader, view, coords, located);
    return found->kind == IR_PACKED ? found->operands[0] : found;
}

/* The counter, if there is one, that is the position that `filter` gives at `coords`. */
static const fuse_coord *counter_of_filter(const ir_node *filter, const fuse_coord *const *coords) {
    const fuse_coord *last = coords[filter->dim];
    /* A later filter's position is a counter too, but under that filter's mask. */
    if (last && last->kind == COORD_VALUE && !last->valid && last->value->is_index)
        last = last->value->index;
    for (int i = 0; last && i < last->scope->filters.count; i++) {
        const fuse_filter *applied = last->scope->filters.items[i];
        if (last == &applied->kept && applied->mask == ir_find(filter->operands[0]) &&
            memcmp(applied->parents.at, coords, (size_t)filter->dim * sizeof(fuse_coord *)) == 0)
            return last->context[0];
    }
    return NULL;
}

fuse_use *fuse_private_use(fuse_reader reader, ir_node *node, const fuse_coord *const *coords) {
    arena *arena = &reader.fusion->graph->arena;
    fuse_use *use = ARENA_NEW(arena, fuse_use, 1);
    *use = (fuse_use){.id = reader.stage->uses.count,
                      .height = reader.height + 1,
                      .node = node,
                      .stage = reader.stage,
                      .coords = copy_coords(arena, coords, node->rank),
                      .scope = fuse_scope_of(reader.stage, coords, node->rank),
                      .is_hot = reader.is_hot};
    LIST_PUSH(arena, reader.stage->uses, use);
    const fuse_coord *filtering = node->kind == IR_FILTER ? counter_of_filter(node, coords) : NULL;
    if (node->kind == IR_IOTA || filtering) {
        use->is_index = true;
        use->index = filtering    ? filtering
                     : node->dims ? fuse_join_coords(reader, node->axes, node->dims, coords, NULL)
                                  : coords[node->dim];
    } else if (node->kind == IR_INPUT) {
        use->buffer = reader.fusion->buffers.items[node->input];
    }
    return use;
}

static fuse_use *shared_use(fuse_reader reader, ir_node *node, const fuse_coord *const *coords) {
    void **slot = fuse_known(reader.fusion, (fuse_key){KEY_USE, node->rank, 0, reader.stage, node}, coords);
    fuse_use *use = *slot;
    if (!use) {
        *slot = use = fuse_private_use(reader, node, coords);
        if (!use->is_index && !use->buffer)
            LIST_PUSH(&reader.fusion->graph->arena, reader.fusion->uses[node->id], use);
    }
    use->reader_count++;
    use->is_hot |= reader.is_hot;
    use->height = (int)max_i64(use->height, reader.height + 1);
    return use;
}

fuse_use *fuse_demand(fuse_reader reader, ir_node *node, const fuse_coord *const *coords) {
    fuse_coords resolved;
    node = resolve(reader, node, coords, &resolved);
    return shared_use(reader, node, resolved.at);
}

fuse_use *fuse_demand_length(fuse_reader reader, ir_axis axis, const fuse_coord *const *coords) {
    fuse_coords parents = fuse_pick(coords, axis.parents);
    return fuse_demand(reader, axis.length, parents.at);
}

fuse_use *fuse_demand_room(fuse_reader reader, ir_axis axis, const fuse_coord *const *coords) {
    fuse_coords at;
    ir_node *length = resolve(reader, axis.length, fuse_pick(coords, axis.parents).at, &at);
    const ir_node *mask = ir_counted_mask(length);
    return mask ? fuse_demand_room(reader, mask->axes[length->rank], at.at) : shared_use(reader, length, at.at);
}

fuse_loop *fuse_new_loop(fuse_reader reader, fuse_loop *parent, uint64_t order) {
    arena *arena = &reader.fusion->graph->arena;
    fuse_loop *loop = ARENA_NEW(arena, fuse_loop, 1);
    *loop = (fuse_loop){.id = reader.stage->loops.count,
                        .depth = parent ? parent->depth + 1 : 0,
                        .parent = parent,
                        .order = order,
                        .index = {COORD_INDEX, loop}};
    LIST_PUSH(arena, reader.stage->loops, loop);
    if (parent)
        LIST_PUSH(arena, parent->children, loop);
    return loop;
}

/* Has `loop` run over `length`, which is resolved to `at`. */
static void run_over(fuse_reader reader, fuse_loop *loop, ir_node *length, fuse_coords at, int filters_left) {
    ir_node *mask = filters_left > 0 ? ir_counted_mask(length) : NULL;
    if (!mask) {
        loop->length = shared_use(reader, length, at.at);
        return;
    }
    ir_axis unfiltered = mask->axes[length->rank];
    fuse_coords unfiltered_at;
    ir_node *unfiltered_length =
        resolve(reader, unfiltered.length, fuse_pick(at.at, unfiltered.parents).at, &unfiltered_at);
    run_over(reader, loop, unfiltered_length, unfiltered_at, filters_left - 1);

    arena *arena = &reader.fusion->graph->arena;
    const fuse_coord *counter = fuse_counter(loop);
    fuse_filter *filter = ARENA_NEW(arena, fuse_filter, 1);
    *filter = (fuse_filter){
        {COORD_KEPT, loop, .context = copy_coords(arena, &counter, 1), .context_count = 1}, ir_find(mask), at};
    at.at[length->rank] = counter;
    filter->kept.valid = fuse_demand(reader, mask, at.at);
    LIST_PUSH(arena, loop->filters, filter);
}

/* Loops of one order and length under one parent are one loop: that is how sibling folds share a pass. */
static fuse_loop *open_loop(fuse_reader reader, fuse_loop *parent, uint64_t order, ir_axis axis,
                            const fuse_coord *const *coords) {
    fuse_coords parents = fuse_pick(coords, axis.parents);
    fuse_coords at;
    ir_node *length = resolve(reader, axis.length, parents.at, &at);
    const fuse_coord *key_coords[2 * SERRATE_MAX_RANK];
    int count = length->rank;
    memcpy(key_coords, at.at, sizeof at.at);
    for (int dim = 0; dim < dims_count(axis.parents); dim++)
        if (parents.at[dim] && parents.at[dim]->kind == COORD_KEPT)
            key_coords[count++] = parents.at[dim];
    void **slot = fuse_known(reader.fusion, (fuse_key){KEY_LOOP, count, order, parent, length}, key_coords);
    if (*slot)
        return *slot;
    fuse_loop *loop = *slot = fuse_new_loop(reader, parent, order);
    for (int i = length->rank; i < count; i++)
        LIST_PUSH(&reader.fusion->graph->arena, loop->filtered_parents, key_coords[i]);
    reader.is_hot = true;
    /* Tiles take their indices in any order, so they read a filter's positions from an earlier stage. */
    run_over(reader, loop, length, at, reader.stage->product ? 0 : MOST_FILTERS);
    return loop;
}

/* What is indexed by a loop's kept count has to wait for that mask, and so for every loop that the mask may need. */
static uint64_t after_mask(const fuse_loop *parent, const fuse_coords *coords) {
    for (int count = parent->filters.count; count > 0; count--)
        for (int dim = 0; dim < SERRATE_MAX_RANK; dim++)
            if (coords->at[dim] == &parent->filters.items[count - 1]->kept)
                return (uint64_t)count << FILTER_ORDER_SHIFT;
    return 0;
}

/* A nest being opened. */
typedef struct opening {
    fuse_reader reader;
    fuse_loop *parent, *loop;
    uint64_t order;
    fuse_coords *coords;
} opening;

static const fuse_coord *open_axis(opening *nest, ir_axis axis) {
    fuse_loop *loop = nest->loop =
        open_loop(nest->reader, nest->loop, nest->order | after_mask(nest->loop, nest->coords), axis, nest->coords->at);
    loop->starts_nest |= loop->parent == nest->parent && nest->order != FUSE_STORE_ORDER;
    return fuse_counter(loop);
}

static const fuse_coord *open_factors(opening *nest, const ir_node *merge, bool is_begun) {
    const ir_node *source = merge->operands[IR_MERGE_SOURCE];
    uint32_t factors = fuse_factors(source->axes, merge->dims);
    fuse_coords parts = {0};
    for (int dim = 0; dim < source->rank; dim++)
        if (dims_have(factors, dim))
            parts.at[dim] =
                is_begun && !(factors & dims_before(dim)) ? &nest->parent->index : open_axis(nest, source->axes[dim]);
    return fuse_join_coords(nest->reader, source->axes, factors, parts.at, merge->axes[merge->dim].length);
}

fuse_loop *fuse_open_nest(fuse_reader reader, fuse_loop *parent, uint64_t order, fuse_nest nest, fuse_coords *coords) {
    opening opened = {reader, parent, parent, order, coords};
    uint32_t late = nest.last_dim < 0 ? nest.late_dims : dim_bit(nest.last_dim);
    int count = dims_last(nest.dims) + 1;
    for (int step = 0; step < 2 * count; step++) {
        int dim = step % count;
        if (!dims_have(nest.dims & (step < count ? ~late : late), dim) || ir_is_const(nest.axes[dim].length, 1))
            continue;
        const ir_node *merge = nest.merges && !ir_is_online_attention(reader.stage->product) ? nest.merges[dim] : NULL;
        if (merge)
            coords->at[dim] = open_factors(&opened, merge, nest.is_begun);
        else
            coords->at[dim] = nest.is_begun ? &parent->index : open_axis(&opened, nest.axes[dim]);
        nest.is_begun = false;
    }
    opened.loop->ends_nest = true;
    return opened.loop;
}

fuse_access_list fuse_accesses(fusion *fusion, const fuse_stage *stage) {
    arena *arena = &fusion->graph->arena;
    fuse_access_list accesses = {0};
    for (int i = 0; i < stage->uses.count; i++) {
        const fuse_use *use = stage->uses.items[i];
        const fuse_buffer *buffer = use->buffer;
        if (!buffer && use->node->kind == IR_ROW_LENGTH)
            buffer = fusion->buffers.items[use->node->input];
        if (buffer)
            LIST_PUSH(arena, accesses, {buffer, use->coords, use->node->rank, use});
    }
    for (int i = 0; i < stage->stores.count; i++) {
        const fuse_store *store = &stage->stores.items[i];
        if (store->buffer && !store->scatter)
            LIST_PUSH(arena, accesses, {store->buffer, store->coords.at, store->buffer->type.rank});
    }
    return accesses;
}
