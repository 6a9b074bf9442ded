/* Fusion: decides, from the last node to the first, where each is computed. It expects a verified graph. */
#include "ir/fuse/products.h"
#include "ir/fuse/stores.h"
#include "ir/graph/node.h"

#include <assert.h>
#include <stdlib.h>

enum {
    /* Recomputing is fine up to here; past it code would grow faster than the program. */
    MANY_USES = 8,
    MANY_USES_OF_A_TRIFLE = 64,
    TRIFLE_COST = 4,
    /* A value that costs this much is worth keeping between passes. */
    COSTLY = 8,
    GATHER_COST = 8,
    /* Longer chains are cut, which bounds our recursion. */
    MAX_HEIGHT = 400,
    /* Even a full stage has room for a formula of this many nodes. */
    SMALL_FORMULA = 8,
};

typedef struct node_facts {
    int passes; /* the most reductions on any path to it: reductions with equal counts cannot need each other */
    int cost;   /* of computing one element in place, counted only as far as matters */
    int size;   /* of its formula, written out down to the inputs; likewise */
    bool counts_combinations; /* it is the length of an axis of them */
    LIST(int) outputs;
} node_facts;

typedef struct placer {
    fuser fuser;
    node_facts *facts;
    bool keeps_items;
} placer;

typedef struct fuse_uses use_list;

static bool must_not_repeat(const ir_node *node) {
    return node->kind == IR_REDUCE || node->kind == IR_SCATTER || node->kind == IR_SORTED || fuse_row_dim(node) >= 0;
}

static void inherit(node_facts *facts, const ir_node *node, ir_node *source, bool adds_cost) {
    const node_facts *from = &facts[ir_find(source)->id];
    facts[node->id].passes = (int)max_i64(facts[node->id].passes, from->passes);
    /* A value with fewer axes is hoisted, so it costs little per element. */
    if (adds_cost && source->rank == node->rank)
        facts[node->id].cost += from->cost;
}

/* What is broadcast counts as an input: if anything has to be stored, that is the smaller. */
static int formula_size(const node_facts *facts, const ir_node *node) {
    int size = must_not_repeat(node) ? SMALL_FORMULA + 1 : 1;
    for (int i = 0; i < node->operand_count; i++)
        if (node->operands[i]->rank >= node->rank)
            size += facts[ir_find(node->operands[i])->id].size;
    for (int dim = 0; node->indices && dim < node->operands[0]->rank; dim++)
        size += node->indices[dim].value ? facts[ir_find(node->indices[dim].value)->id].size : 0;
    return (int)min_i64(size, SMALL_FORMULA + 1);
}

static void gather_facts(node_facts *facts, const ir_node *node) {
    node_facts *own = &facts[node->id];
    if (node->kind == IR_MERGE) {
        *own = facts[ir_find(node->operands[IR_MERGE_FLAT])->id];
        own->cost = (int)max_i64(own->cost, facts[ir_find(node->operands[IR_MERGE_SOURCE])->id].cost);
        return;
    }
    for (int i = 0; i < node->operand_count; i++)
        inherit(facts, node, node->operands[i], !must_not_repeat(node));
    for (int dim = 0; dim < node->rank; dim++)
        inherit(facts, node, node->axes[dim].length, false);
    for (int dim = 0; node->indices && dim < node->operands[0]->rank; dim++) {
        ir_node *index = node->indices[dim].value;
        if (index)
            inherit(facts, node, index, true);
        if (index && index->kind == IR_CHECK && index->rank == node->rank)
            own->cost += GATHER_COST;
    }
    if (fuse_is_unrank(node))
        facts[ir_find(node->axes[node->rank - 1].length)->id].counts_combinations = true;
    own->size = formula_size(facts, node);
    own->passes += node->kind == IR_REDUCE;
    own->cost = (int)min_i64(own->cost + (node->kind == IR_MAP ? ir_ops[node->op].cost : 0), 1000);
}

/* The order of a loop that needs `passes` passes to be over. A fill comes before the folds that might read it. */
static uint64_t loop_order(int passes, const ir_node *filled) {
    return ((uint64_t)(passes + 1) << 32) | (filled ? (uint32_t)filled->id : UINT32_MAX);
}

static fuse_reader reader_of(placer *placer, const fuse_use *use) {
    return (fuse_reader){placer->fuser.fusion, use->stage, use->height, use->is_hot};
}

/* Makes `use` a computed one, by asking for its operands. */
static void expand(placer *placer, fuse_use *use) {
    const ir_node *node = use->node;
    if (use->is_index || node->operand_count == 0)
        return;
    fuse_reader reader = reader_of(placer, use);
    fuse_coords coords = fuse_pick(use->coords, dims_before(node->rank));
    if (node->kind == IR_REDUCE) {
        const ir_node *x = node->operands[0];
        for (int dim = 0, kept = 0; dim < x->rank; dim++)
            coords.at[dim] = dims_have(node->dims, dim) ? NULL : use->coords[kept++];
        uint64_t order = loop_order(placer->facts[node->id].passes - 1, NULL);
        use->fold =
            fuse_open_nest(reader, use->scope, order,
                           (fuse_nest){x->axes, node->dims, -1, fuse_merges_of_operands(reader.fusion, node)}, &coords);
    }
    use->stage->fold_count += node->kind == IR_REDUCE || node->kind == IR_SCAN;
    if (node->kind == IR_CHECK) {
        use->check_number = use->stage->checks.count;
        LIST_PUSH(&reader.fusion->graph->arena, use->stage->checks, node);
    }
    use->operands = ARENA_NEW(&reader.fusion->graph->arena, fuse_use *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        use->operands[i] = fuse_demand(reader, node->operands[i], coords.at);
}

/* The innermost loop in which some uses all read one part of a value, and under no loop that the part is blind to. */
typedef struct home {
    fuse_loop *loop;
    uint32_t free_dims; /* those that still vary within it */
} home;

static fuse_loop *ancestor_at(fuse_loop *loop, int depth) {
    while (loop->depth > depth)
        loop = loop->parent;
    return loop;
}

/* Whether a coordinate counts through `loop`, or through a run of loops that starts there. */
static bool starts_at(const fuse_coord *coord, const fuse_loop *loop) {
    if (!coord || coord->kind != COORD_SPLIT)
        return fuse_counts(coord, loop);
    const fuse_loop *inner = coord->scope;
    for (int i = coord->context_count - 1; i > 0; i--, inner = inner->parent)
        if (coord->context[i] != &inner->index || !inner->parent)
            return false;
    return inner == loop && coord->context[0] == &loop->index;
}

static int dim_bound_by(const ir_node *node, use_list uses, const fuse_loop *loop, uint32_t free_dims) {
    for (int dim = 0; dim < node->rank; dim++) {
        const fuse_coord *coord = uses.items[0]->coords[dim];
        bool binds = dims_have(free_dims, dim) && dim != fuse_row_dim(node) && starts_at(coord, loop) &&
                     (node->axes[dim].parents & free_dims) == 0;
        for (int i = 1; i < uses.count && binds; i++)
            binds = uses.items[i]->coords[dim] == coord;
        if (binds)
            return dim;
    }
    return -1;
}

static home home_of(const ir_node *node, use_list uses) {
    const fuse_use *first = uses.items[0];
    home found = {first->stage->body, 0};
    for (int dim = 0; dim < node->rank; dim++) {
        bool varies = !ir_is_const(node->axes[dim].length, 1);
        for (int i = 0; i < uses.count; i++)
            varies |= uses.items[i]->coords[dim] != NULL;
        found.free_dims |= varies ? dim_bit(dim) : 0;
    }
    while (found.loop != first->scope) {
        fuse_loop *next = ancestor_at(first->scope, found.loop->depth + 1);
        int dim = dim_bound_by(node, uses, next, found.free_dims);
        if (dim < 0)
            break;
        found = (home){first->coords[dim]->scope, found.free_dims & ~dim_bit(dim)};
    }
    return found;
}

static bool in_one_stage(use_list uses) {
    for (int i = 1; i < uses.count; i++)
        if (uses.items[i]->stage != uses.items[0]->stage)
            return false;
    return true;
}

/* Whether the only use computes each element once, as its loops come to it. */
static bool fits_in_place(const ir_node *node, use_list uses, home home) {
    if (uses.count > 1)
        return false;
    const fuse_use *use = uses.items[0];
    bool is_in_row = !use->stage->rows || home.loop != use->stage->body;
    if (home.free_dims == 0)
        return is_in_row;
    return node->kind == IR_SCAN && home.free_dims == dim_bit(node->dim) && is_in_row &&
           use->scope->parent == home.loop && fuse_counts(use->coords[node->dim], use->scope);
}

static bool fits_in_scratch(const ir_node *node, use_list uses, home home) {
    const fuse_stage *stage = uses.items[0]->stage;
    if (stage->rows && home.loop == stage->body)
        return false;
    for (int dim = 0; dim < node->rank; dim++)
        if (dims_have(home.free_dims, dim) && (node->axes[dim].parents & home.free_dims))
            return false;
    /* A sort takes one row at a time, and scratch needs a loop to fill it. */
    uint32_t filled = home.free_dims;
    for (int dim = 0; dim < node->rank; dim++)
        filled &= ir_is_const(node->axes[dim].length, 1) ? ~dim_bit(dim) : UINT32_MAX;
    return filled != 0 && (node->kind != IR_ARGSORT || home.free_dims == dim_bit(node->dim));
}

/* Such a value can be far larger than the arguments, so it is recomputed wherever that is possible. */
static bool is_of_combinations(const placer *placer, const ir_node *node) {
    for (int dim = 0; dim < node->rank; dim++)
        if (placer->facts[ir_find(node->axes[dim].length)->id].counts_combinations)
            return true;
    return false;
}

static bool is_overused(const placer *placer, const ir_node *node, use_list uses) {
    bool is_trifle = placer->facts[node->id].cost < TRIFLE_COST || is_of_combinations(placer, node);
    return node->operand_count > 0 && uses.count > (is_trifle ? MANY_USES_OF_A_TRIFLE : MANY_USES);
}

/* Whether every use is indexed by plain counters, and yet repeats for each row. */
static bool repeats_for_every_row(const ir_node *node, use_list uses) {
    for (int i = 0; i < uses.count; i++) {
        const fuse_use *use = uses.items[i];
        if (!use->stage->rows || use->scope == use->stage->body)
            return false;
        for (int dim = 0; dim < node->rank; dim++)
            if (use->coords[dim] &&
                (use->coords[dim]->kind != COORD_INDEX || use->coords[dim]->scope == use->stage->rows))
                return false;
    }
    return true;
}

static bool has_no_room(const placer *placer, const fuse_use *use) {
    bool is_small = placer->facts[use->node->id].size <= SMALL_FORMULA;
    return use->height > MAX_HEIGHT || (!is_small && fuse_is_full(use->stage));
}

static bool is_scanned(const fuse_coord *coord, const fuse_stage *stage) {
    for (int i = 0; i < stage->uses.count; i++) {
        const fuse_use *use = stage->uses.items[i];
        if (use->node->kind == IR_SCAN && use->coords[use->node->dim] == coord)
            return true;
    }
    return false;
}

/* Whether the totals of ragged rows are read down the rows, by a scan or one column at a time. Tasks could not share
 * those rows, nor take them in blocks, so a stage of their own is worth the few values that it stores for each. */
static bool is_read_down_rows(const placer *placer, const fuse_use *use) {
    const ir_node *node = use->node;
    if (node->kind != IR_REDUCE || node->is_contraction || node->rank == 0 || node->rank > 2 ||
        !node->operands[0]->axes[dims_last(node->dims)].parents || node->axes[node->rank - 1].parents ||
        is_of_combinations(placer, node->operands[0]))
        return false;
    const fuse_coord *row = use->coords[0];
    if (!row || row->kind != COORD_INDEX || row->scope == use->stage->rows)
        return false;
    return row->scope->depth > 1 || is_scanned(row, use->stage);
}

static bool needs_buffer(const placer *placer, const ir_node *node, use_list uses) {
    if (uses.count == 0 || node->operand_count == 0)
        return false;
    if (fuse_tiles_need_buffer(placer->fuser.fusion, node, must_not_repeat(node) || is_overused(placer, node, uses)))
        return true;
    for (int i = 0; i < uses.count; i++)
        if (has_no_room(placer, uses.items[i]) ||
            (uses.items[i]->stage->order < 0 && (fuse_must_precede_patches(node) || is_overused(placer, node, uses))))
            return true;
    if (fuse_product_of(placer->fuser.fusion, node))
        return false;
    if (!must_not_repeat(node) && !is_overused(placer, node, uses))
        return node->kind == IR_PACKED || (placer->facts[node->id].cost >= COSTLY && repeats_for_every_row(node, uses));
    if (node->kind == IR_PACKED || node->kind == IR_SCATTER || node->kind == IR_SORTED || !in_one_stage(uses))
        return true;
    if (is_read_down_rows(placer, uses.items[0]))
        return true;
    home home = home_of(node, uses);
    return !fits_in_place(node, uses, home) && !fits_in_scratch(node, uses, home);
}

static fuse_scratch *add_scratch(placer *placer, use_list uses, home home) {
    const fuse_use *first = uses.items[0];
    ir_node *node = first->node;
    fuse_scratch *scratch = ARENA_NEW(&placer->fuser.fusion->graph->arena, fuse_scratch, 1);
    *scratch =
        (fuse_scratch){.id = first->stage->scratch_count++, .node = node, .home = home.loop, .dims = home.free_dims};
    for (int dim = 0; dim < node->rank; dim++)
        scratch->fill.coords.at[dim] = dims_have(home.free_dims, dim) ? NULL : first->coords[dim];
    for (int dim = 0; dim < node->rank; dim++) {
        if (!dims_have(home.free_dims, dim))
            continue;
        /* Room for a filtered axis is that of the whole, which saves counting; a sort has to know the count. */
        fuse_reader reader = {placer->fuser.fusion, first->stage, first->height, true};
        bool is_exact = node->kind == IR_ARGSORT || dims_count(home.free_dims) > 1 || first->stage->product;
        scratch->lengths[dim] =
            (is_exact ? fuse_demand_length : fuse_demand_room)(reader, node->axes[dim], scratch->fill.coords.at);
    }
    for (int i = 0; i < uses.count; i++)
        uses.items[i]->scratch = scratch;
    return scratch;
}

static void fill_in_own_loops(placer *placer, fuse_scratch *scratch, use_list uses) {
    ir_node *node = scratch->node;
    fuse_store *fill = &scratch->fill;
    fuse_reader reader = {placer->fuser.fusion, uses.items[0]->stage, 0, true};
    for (int i = 0; i < uses.count; i++)
        reader.height = (int)max_i64(reader.height, uses.items[i]->height);
    uint64_t order = loop_order(placer->facts[node->id].passes, node);
    fill->scope = fuse_open_nest(reader, scratch->home, order,
                                 (fuse_nest){node->axes, scratch->dims, fuse_row_dim(node)}, &fill->coords);
    if (node->kind == IR_ARGSORT) {
        fill->value = fuse_demand(reader, node->operands[0], fill->coords.at);
        scratch->wanted = fuse_demand(reader, node->operands[1], fill->coords.at);
    } else {
        fill->value = fuse_private_use(reader, node, fill->coords.at);
        expand(placer, fill->value);
    }
}

/* The use, if there is one, that goes through the whole row before any other begins. */
static fuse_use *first_full_pass(const fuse_scratch *scratch, use_list uses) {
    int dim = dims_last(scratch->dims);
    int depth = scratch->home->depth + 1;
    fuse_use *first = uses.items[0];
    for (int i = 1; i < uses.count; i++)
        if (ancestor_at(uses.items[i]->scope, depth)->order < ancestor_at(first->scope, depth)->order)
            first = uses.items[i];
    for (int i = 0; i < uses.count; i++)
        if (uses.items[i] != first && ancestor_at(uses.items[i]->scope, depth)->order <= first->scope->order)
            return NULL;
    return first->scope->depth == depth && first->scope->length == scratch->lengths[dim] ? first : NULL;
}

/* Keeps a costly value of one row between the passes that read it. Only its last axis may be left free: scratch
 * inside a loop keeps that loop from using lanes. */
static void keep_between_passes(placer *placer, const ir_node *node, use_list uses) {
    use_list hot = {uses.items}; /* moved to the front */
    for (int i = 0; i < uses.count; i++) {
        fuse_use *use = uses.items[i];
        assert(use);
        if (use->is_hot) {
            uses.items[i] = hot.items[hot.count];
            hot.items[hot.count++] = use;
        }
    }
    /* Wrapping and checking an index is not worth a pass, and keeping it would hide the index from prefetching. */
    int least_cost = dtype_is_float(node->dtype) ? COSTLY : 3 * COSTLY;
    if (hot.count == 0 || placer->facts[node->id].cost < least_cost || !in_one_stage(hot) ||
        hot.items[0]->stage->order < 0 || hot.items[0]->stage->product || is_of_combinations(placer, node))
        return;
    home home = home_of(node, hot);
    int dim = dims_last(home.free_dims);
    bool applies = dims_count(home.free_dims) == 1 && fits_in_scratch(node, hot, home);
    for (int later = dim + 1; applies && later < node->rank; later++)
        applies = ir_is_const(node->axes[later].length, 1);
    for (int i = 0; applies && i < hot.count; i++) {
        const fuse_coord *coord = hot.items[i]->coords[dim];
        applies = coord && coord->kind == COORD_INDEX && coord->scope->depth > home.loop->depth;
    }
    if (!applies)
        return;
    fuse_scratch *scratch = add_scratch(placer, hot, home);
    scratch->is_optional = true;
    fuse_use *first = hot.count > 1 ? first_full_pass(scratch, hot) : NULL;
    for (int i = 0; i < hot.count; i++)
        hot.items[i]->is_hot = first && hot.items[i] == first;
    if (first) {
        first->scratch = NULL;
        scratch->fill = (fuse_store){NULL, fuse_pick(first->coords, dims_before(node->rank)), first, first->scope};
    } else {
        fill_in_own_loops(placer, scratch, hot);
    }
}

/* Whether `use` reads the members of combinations along `dim`, or the items that a filter kept in another order. */
static bool picks_items(const fuse_use *use, int dim) {
    const fuse_coord *coord = use->coords[dim];
    if (!coord || coord->kind != COORD_VALUE)
        return false;
    if (fuse_is_unrank(coord->value->node))
        return use->node->op == IR_OP_CAST;
    return dim == use->node->rank - 1 && ir_counted_mask(ir_find(use->node->axes[dim].length)) &&
           !coord->value->is_index && use->stage->order >= 0 && !use->stage->product;
}

/* The only dimension along which it does, if counters and constants pick its row. */
static int picked_dim(const fuse_use *use) {
    int found = -1;
    for (int dim = 0; dim < use->node->rank; dim++) {
        const fuse_coord *coord = use->coords[dim];
        if (found < 0 && picks_items(use, dim))
            found = dim;
        else if (!fuse_is_constant(coord) && !fuse_counts(coord, coord->scope))
            return -1;
    }
    return found;
}

static bool reads_same_row(const fuse_use *use, const fuse_use *other, int picked) {
    bool is_same = other->stage == use->stage && picked_dim(other) == picked;
    for (int dim = 0; dim < use->node->rank; dim++)
        is_same &= dim == picked || other->coords[dim] == use->coords[dim];
    return is_same;
}

/* The loop in which the row that `use` reads is fixed, if a loop inside picks its items; else NULL. */
static fuse_loop *home_of_items(const fuse_use *use, int picked) {
    fuse_loop *home = use->stage->body;
    int counter_count = 0;
    for (int dim = 0; dim < use->node->rank; dim++) {
        counter_count += dim != picked && !fuse_is_constant(use->coords[dim]);
        if (dims_have(use->node->axes[dim].parents, picked))
            return NULL;
        if (dim != picked && !fuse_is_constant(use->coords[dim]) && use->coords[dim]->scope->depth > home->depth)
            home = use->coords[dim]->scope;
    }
    /* Even a constant may be held inside a loop, and is not there outside it. */
    for (int dim = 0; dim < use->node->rank; dim++)
        if (dim != picked && use->coords[dim] && use->coords[dim]->scope->depth > home->depth)
            return NULL;
    bool is_in_row = !use->stage->rows || home != use->stage->body;
    /* A filter's positions can be kept outside a loop that the row is blind to. */
    bool repeats = home->depth > counter_count && !fuse_is_unrank(use->coords[picked]->value->node);
    return is_in_row && !repeats && use->coords[picked]->scope->depth > home->depth ? home : NULL;
}

/* An item is a member of many combinations, and a filtered one is only found by a pass. So each row's items are
 * computed once, into scratch, and the uses that read them there leave the list. */
static void keep_picked_items(placer *placer, const ir_node *node, use_list *uses) {
    use_list row = {ARENA_NEW(&placer->fuser.fusion->graph->arena, fuse_use *, uses->count)};
    for (int i = 0; i < uses->count; i++) {
        const fuse_use *use = uses->items[i];
        int dim = use->scratch ? -1 : picked_dim(use);
        fuse_loop *loop = dim < 0 || ir_is_const(node->axes[dim].length, 1) ? NULL : home_of_items(use, dim);
        if (!loop)
            continue;
        row.count = 0;
        for (int j = 0; j < uses->count; j++)
            if (reads_same_row(use, uses->items[j], dim))
                row.items[row.count++] = uses->items[j];
        fill_in_own_loops(placer, add_scratch(placer, row, (home){loop, dim_bit(dim)}), row);
    }
    int left_count = 0;
    for (int i = 0; i < uses->count; i++)
        if (!uses->items[i]->scratch)
            uses->items[left_count++] = uses->items[i];
    uses->count = left_count;
}

static void place_within_stages(placer *placer, const ir_node *node, use_list uses) {
    if (uses.count == 0 || node->operand_count == 0)
        return;
    if (must_not_repeat(node) || is_overused(placer, node, uses)) {
        home home = home_of(node, uses);
        if (!fuse_product_of(placer->fuser.fusion, node) && !fits_in_place(node, uses, home)) {
            assert(fits_in_scratch(node, uses, home));
            fill_in_own_loops(placer, add_scratch(placer, uses, home), uses);
            return;
        }
    } else {
        keep_between_passes(placer, node, uses);
    }
    for (int i = 0; i < uses.count; i++)
        expand(placer, uses.items[i]);
}

static int highest_reader(use_list uses) {
    int order = -1;
    for (int i = 0; i < uses.count; i++)
        order = (int)max_i64(order, uses.items[i]->stage->order);
    return order;
}

/* Gives `node` to an earlier stage, and leaves its uses to load it. */
static fuse_buffer *store_earlier(placer *placer, ir_node *node, bool is_output) {
    fusion *fusion = placer->fuser.fusion;
    use_list uses = fusion->uses[node->id];
    fusion->uses[node->id] = (use_list){0};
    int order = (int)max_i64(highest_reader(uses) + 1, placer->fuser.host_order[node->id]);
    if (fusion->graph->is_op_by_op)
        order = (int)max_i64(order, placer->fuser.highest_order + 1);
    fuse_buffer *buffer = fusion->stored[node->id] = fuse_store_value(&placer->fuser, node, order, is_output);
    for (int i = 0; i < uses.count; i++)
        uses.items[i]->buffer = buffer;
    return buffer;
}

/* The stages of `order` store `node` as they compute it, and the later ones load that. */
static void store_in_passing(placer *placer, ir_node *node, int order) {
    use_list *uses = &placer->fuser.fusion->uses[node->id];
    fuse_buffer *buffer = fuse_store_value(&placer->fuser, node, order, false);
    int kept_count = 0;
    for (int i = 0; i < uses->count; i++) {
        if (uses->items[i]->stage->order < order)
            uses->items[i]->buffer = buffer;
        else
            uses->items[kept_count++] = uses->items[i];
    }
    uses->count = kept_count;
}

/* If a stage before those with no room computes `node` anyway, that one stores it for them. A stage before all its
 * readers would make a chain of such values into a chain of stages. */
static void store_for_full_stages(placer *placer, ir_node *node) {
    use_list *uses = &placer->fuser.fusion->uses[node->id];
    int order = highest_reader(*uses);
    int highest_full = -1;
    for (int i = 0; i < uses->count; i++)
        if (has_no_room(placer, uses->items[i]))
            highest_full = (int)max_i64(highest_full, uses->items[i]->stage->order);
    if (highest_full >= 0 && highest_full != order)
        store_in_passing(placer, node, order);
}

/* Whether `use` reads one element for each of its stage's rows, in a stage that could store it too. */
static bool is_of_own_row(const fuse_use *use) {
    const fuse_stage *stage = use->stage;
    const ir_node *node = use->node;
    return stage->rows && !stage->scatters && !stage->product && !fuse_is_full(stage) &&
           fuse_factors(node->axes, dims_before(node->rank)) == 1 && use->coords[0] == &stage->rows->index &&
           use->scope == stage->rows && stage->rows->length->node == ir_find(node->axes[0].length);
}

/* A row's total that several stages read is left to the first of them, which then finds the row in cache. So the
 * statistics that a backward pass shares among its stages take one sweep of memory, and not one each. */
static void store_for_later_stages(placer *placer, ir_node *node) {
    fusion *fusion = placer->fuser.fusion;
    use_list uses = fusion->uses[node->id];
    int order = highest_reader(uses);
    int first_count = 0;
    bool suits = order > 0 && !fusion->graph->is_op_by_op && !fuse_product_of(fusion, node);
    for (int i = 0; suits && i < uses.count; i++) {
        first_count += uses.items[i]->stage->order == order;
        suits = uses.items[i]->stage->order < order ||
                (is_of_own_row(uses.items[i]) && !has_no_room(placer, uses.items[i]));
    }
    if (suits && first_count == 1 && uses.count > 1)
        store_in_passing(placer, node, order);
}

static void read_packed_input(fusion *fusion, const ir_node *node) {
    const ir_node *x = node->operands[0];
    if (!ir_is_in_packed_memory(fusion->graph, x))
        return;
    use_list *uses = &fusion->uses[node->id];
    for (int i = 0; i < uses->count; i++)
        uses->items[i]->buffer = fusion->buffers.items[x->input];
    *uses = (use_list){0};
}

static void place(placer *placer, ir_node *node) {
    fusion *fusion = placer->fuser.fusion;
    const use_list *uses = &fusion->uses[node->id];
    const node_facts *facts = &placer->facts[node->id];
    if (node->kind == IR_PACKED)
        read_packed_input(fusion, node);
    if (node->is_required && !node->on_host)
        fuse_require(&placer->fuser, node);

    /* A result that is needed early can be its own temporary. */
    int first_unstored = 0;
    bool is_result = facts->outputs.count > 0 && facts->outputs.items[0] < fusion->graph->results.count;
    if (is_result && (needs_buffer(placer, node, *uses) || (fusion->graph->is_op_by_op && node->kind == IR_PACKED)))
        fusion->outputs[facts->outputs.items[first_unstored++]] = store_earlier(placer, node, true);
    for (int i = first_unstored; i < facts->outputs.count; i++) {
        int order = must_not_repeat(node) ? (int)max_i64(highest_reader(*uses), 0) : 0;
        fusion->outputs[facts->outputs.items[i]] = fuse_store_value(&placer->fuser, node, order, true);
    }
    if (node->kind == IR_MAP && placer->keeps_items)
        keep_picked_items(placer, node, &fusion->uses[node->id]);
    if (node->kind == IR_MAP && !node->on_host)
        store_for_full_stages(placer, node);
    if (node->kind == IR_REDUCE && placer->fuser.host_order[node->id] == 0)
        store_for_later_stages(placer, node);
    if (needs_buffer(placer, node, *uses) || (placer->fuser.host_order[node->id] > 0))
        store_earlier(placer, node, false);
    place_within_stages(placer, node, *uses);
}

static void note_outputs(placer *placer) {
    ir_graph *graph = placer->fuser.fusion->graph;
    for (int i = 0; i < graph->results.count; i++)
        if (graph->results.items[i].argument < 0)
            LIST_PUSH(&graph->arena, placer->facts[graph->results.items[i].value->id].outputs, i);
    for (int i = 0; i < graph->writes.count; i++)
        if (graph->writes.items[i].patches.count == 0)
            LIST_PUSH(&graph->arena, placer->facts[graph->writes.items[i].value->id].outputs, graph->results.count + i);
}

static int runs_earlier(const void *first, const void *second) {
    const fuse_stage *a = *(fuse_stage *const *)first;
    const fuse_stage *b = *(fuse_stage *const *)second;
    return a->order != b->order ? b->order - a->order : b->id - a->id;
}

fusion *ir_fuse(ir_graph *graph, bool keeps_items, bool tiles) {
    arena *arena = &graph->arena;
    fuse_prepare_patches(graph);
    const ir_node **products = tiles ? fuse_choose_products(graph) : NULL;
    int count = graph->nodes.count;
    fusion *fused = ARENA_NEW(arena, fusion, 1);
    *fused = (fusion){.graph = graph,
                      .outputs = ARENA_NEW(arena, fuse_buffer *, graph->results.count + graph->writes.count),
                      .stored = ARENA_NEW(arena, fuse_buffer *, count),
                      .uses = ARENA_NEW(arena, use_list, count),
                      .run_dims = ARENA_NEW(arena, uint32_t, count),
                      .merges = ARENA_NEW(arena, const ir_node **, count),
                      .products = products};
    placer placer = {{fused, ARENA_NEW(arena, int, count), -1}, ARENA_NEW(arena, node_facts, count), keeps_items};
    fuse_add_inputs(&placer.fuser);
    for (int id = 0; id < count; id++) {
        gather_facts(placer.facts, graph->nodes.items[id]);
        fuse_find_runs(fused, graph->nodes.items[id]);
        fuse_find_merges(fused, graph->nodes.items[id]);
    }
    fuse_add_patches(&placer.fuser);
    note_outputs(&placer);
    for (int id = count - 1; id >= 0; id--)
        place(&placer, graph->nodes.items[id]);
    if (fused->stages.count > 1)
        qsort(fused->stages.items, (size_t)fused->stages.count, sizeof(fuse_stage *), runs_earlier);
    return fused;
}
