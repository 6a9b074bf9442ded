/* What the runtime needs to know of a stage to cut it into even tasks. None of it bears on the results. */
#include "ir/plan/pipeline.h"

#include "ir/graph/contraction.h"

enum { ACCESS_COST = 4, LOOP_OVERHEAD = 32 };

static int cost_of(const fuse_use *use) {
    if (use->buffer)
        return ACCESS_COST;
    return use->node->kind == IR_MAP && !use->scratch ? ir_ops[use->node->op].cost : 1;
}

static bool is_driven_by(const fuse_coord *coord, const fuse_loop *loop) {
    return coord && coord->scope == loop;
}

/* A dimension that `loop` walks along tells its mean length. */
static void find_similar_dim(fuse_access_list accesses, const fuse_loop *loop, plan_loop *described) {
    for (int i = 0; i < accesses.count; i++) {
        const fuse_access *access = &accesses.items[i];
        for (int dim = 0; dim < access->rank; dim++) {
            const fuse_coord *coord = access->coords[dim];
            bool is_better = described->buffer == PLAN_NONE || coord == &loop->index;
            if (is_driven_by(coord, loop) && is_better &&
                (coord->kind != COORD_VALUE || access->buffer->axes[dim].parents)) {
                described->buffer = access->buffer->id;
                described->dim = dim;
            }
        }
    }
}

/* How many leading dimensions of the access are exactly the stage's rows; zero if they are not. */
static int row_rank(const fuse_stage *stage, const fuse_access *access) {
    const fuse_loop *expected = stage->rows;
    for (int dim = 0; dim < access->rank; dim++) {
        if (!access->coords[dim] && ir_is_const(access->buffer->axes[dim].length, 1))
            continue;
        if (access->coords[dim] != &expected->index)
            return 0;
        if (!expected->joins_child)
            return dim + 1;
        expected = expected->children.items[0];
    }
    return 0;
}

static const fuse_access *find_guide(const fuse_stage *stage, fuse_access_list accesses) {
    for (int i = 0; i < accesses.count && stage->rows; i++) {
        const fuse_access *access = &accesses.items[i];
        int rank = row_rank(stage, access);
        int last_ragged = dims_last(access->buffer->type.ragged);
        if (rank == 0 || last_ragged < rank || last_ragged >= access->rank)
            continue;
        const fuse_coord *item = access->coords[last_ragged];
        if (item && item->scope->depth > fuse_flat_end(stage->rows)->depth)
            return access;
    }
    return NULL;
}

bool ir_is_length_of_guide(fusion *fusion, const fuse_stage *stage, const fuse_use *length) {
    const fuse_access *guide = find_guide(stage, fuse_accesses(fusion, stage));
    int rank = guide ? row_rank(stage, guide) : 0;
    if (!guide || length->node != guide->buffer->axes[rank].length)
        return false;
    for (int dim = 0; dim < length->node->rank; dim++)
        if (length->coords[dim] && (dim >= rank || length->coords[dim] != guide->coords[dim]))
            return false;
    return true;
}

static const fuse_loop *row_of(const fuse_stage *stage) {
    return stage->rows ? fuse_flat_end(stage->rows) : stage->body;
}

int ir_plan_loop_number(const fuse_stage *stage, int fused_id) {
    int row_depth = row_of(stage)->depth;
    int number = 0;
    for (int i = 0; i < fused_id; i++)
        number += stage->loops.items[i]->depth > row_depth;
    return stage->loops.items[fused_id]->depth > row_depth ? number : PLAN_NONE;
}

void ir_estimate_stage(fusion *fusion, const fuse_stage *stage, arena *lasting, plan_stage *described,
                       int (*slot_of)(void *context, ir_node *length), void *context) {
    fuse_access_list accesses = fuse_accesses(fusion, stage);
    const fuse_loop *row = row_of(stage);
    int *costs = ARENA_NEW(&fusion->graph->arena, int, stage->loops.count);
    for (int i = 0; i < stage->uses.count; i++)
        costs[stage->uses.items[i]->scope->id] += stage->uses.items[i]->is_hot ? cost_of(stage->uses.items[i]) : 0;
    for (int i = 0; i < stage->stores.count; i++)
        costs[stage->stores.items[i].scope->id] += ACCESS_COST;
    for (int i = 1; i < stage->loops.count; i++)
        costs[stage->loops.items[i]->parent->id] += stage->loops.items[i]->parent->joins_child ? 0 : LOOP_OVERHEAD;

    plan_loop *loops = ARENA_NEW(lasting, plan_loop, stage->loops.count);
    for (int i = 0; i < stage->loops.count; i++) {
        const fuse_loop *loop = stage->loops.items[i];
        if (loop->depth <= row->depth)
            continue;
        plan_loop *entry = &loops[described->loop_count++];
        *entry = (plan_loop){ir_plan_loop_number(stage, loop->parent->id), costs[i], PLAN_NONE, PLAN_NONE};
        /* Tiles compute a score once, and not for each column of the values. */
        if (ir_is_online_attention(stage->product) && loop->children.count == 0)
            entry->cost = 0;
        if (loop->length->node->on_host)
            entry->slot = slot_of(context, loop->length->node);
        else
            find_similar_dim(accesses, loop, entry);
    }
    described->loops = loops;
    described->row_cost = costs[row->id];
    const fuse_access *guide = find_guide(stage, accesses);
    described->guide = guide ? guide->buffer->id : PLAN_NONE;
    described->guide_rank = guide ? row_rank(stage, guide) : 0;
}
