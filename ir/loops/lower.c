/* Lowering: each use that a store needs becomes instructions. It expects collapsed loops, and decides nothing. */
#include "ir/loops/lower.h"

#include "ir/graph/node.h"
#include "runtime/plan/stage.h"

/* value_of() recurses as deep as a stage is tall, so what needs much stack is kept out of it. */
#define OWN_FRAME __attribute__((noinline))

typedef struct lowering {
    const fusion *fusion;
    const fuse_stage *stage;
    bool recomputes;
    loop_program *program;
    loop_instr **values;    /* by use */
    loop **loops;           /* by fused loop */
    loop_instr **scratches; /* by scratch */
    arena_map predicates;   /* by coordinate: a pointer to its predicate, which may be NULL */
} lowering;

static loop_instr *value_of(lowering *lower, const fuse_use *use);
static loop_instr *coord_predicate(lowering *lower, const fuse_coord *coord);
static void find_indices(lowering *lower, const fuse_coord *const *coords, int count, lower_indices *indices);

static loop_instr *integer(lowering *lower, int64_t value) {
    return loop_const(lower->program, SERRATE_INT64, value);
}

static const fuse_loop *flat_start(const fuse_loop *loop) {
    while (loop->parent && loop->parent->joins_child)
        loop = loop->parent;
    return loop;
}

static loop_instr *flat_length(lowering *lower, const fuse_loop *outer) {
    loop_instr *count = value_of(lower, outer->length);
    for (int i = 0; i < outer->filtered_parents.count; i++)
        count = loop_map(
            lower->program, IR_OP_SELECT, SERRATE_INT64,
            (loop_instr *[]){coord_predicate(lower, outer->filtered_parents.items[i]), count, integer(lower, 0)});
    for (; outer->joins_child; outer = outer->children.items[0]) {
        const fuse_use *length = outer->children.items[0]->length;
        if (length->node->rank == 0) {
            count = loop_binary(lower->program, IR_OP_MUL, count, value_of(lower, length));
        } else {
            lower_indices first_row;
            find_indices(lower, length->coords, length->node->rank, &first_row);
            count = lower_item_count(lower->program, lower->fusion, lower->fusion->buffers.items[length->node->input],
                                     &first_row, length->node->dim, count);
        }
    }
    return count;
}

static loop *loop_of(lowering *lower, const fuse_loop *fused) {
    const fuse_loop *outer = flat_start(fused);
    if (lower->loops[outer->id])
        return lower->loops[outer->id];
    bool is_rows = outer == lower->stage->rows;
    loop *parent = loop_of(lower, outer->parent);
    loop *made = loop_add_loop(lower->program, parent, is_rows ? NULL : flat_length(lower, outer), outer->order);
    made->fused_id = fuse_flat_end(outer)->id;
    made->has_adjoining_runs = !outer->joins_child && !outer->leaves_gaps && !outer->misses_parent;
    made->adjoins_past_parent = !outer->joins_child && !outer->leaves_gaps && !outer->misses_grandparent &&
                                flat_start(outer->parent) == outer->parent;
    if (is_rows)
        lower->program->rows = made;
    return lower->loops[outer->id] = made;
}

static loop_instr *coord_predicate(lowering *lower, const fuse_coord *coord) {
    if (!coord || coord->kind == COORD_INDEX)
        return NULL;
    /* Coordinates share their contexts, so a chain of them has exponentially many paths. */
    arena *arena = lower->program->arena;
    loop_instr **known = *arena_map_slot(arena, &lower->predicates, &coord, sizeof(fuse_coord *));
    if (known)
        return *known;
    loop_instr *all = coord->valid ? value_of(lower, coord->valid) : NULL;
    for (int i = 0; i < coord->context_count; i++)
        all = loop_both(lower->program, all, coord_predicate(lower, coord->context[i]));
    *arena_map_slot(arena, &lower->predicates, &coord, sizeof(fuse_coord *)) =
        arena_copy(arena, &all, sizeof(loop_instr *));
    return all;
}

static loop_instr *coord_value(lowering *lower, const fuse_coord *coord);

static loop_instr *split_value(lowering *lower, const fuse_coord *coord) {
    loop_instr *position = coord_value(lower, coord->context[0]);
    for (int i = 1; i < coord->context_count; i++) {
        loop_instr *start = loop_binary(lower->program, IR_OP_MUL, position, value_of(lower, coord->lengths[i]));
        position = lower_position(lower->program, start, coord_value(lower, coord->context[i]));
    }
    return position;
}

static loop_instr *coord_value(lowering *lower, const fuse_coord *coord) {
    if (!coord || (coord->kind == COORD_INDEX && coord->scope->joins_child))
        return integer(lower, 0);
    loop *scope = loop_of(lower, coord->scope);
    if (coord->kind == COORD_INDEX)
        return scope->index;
    if (coord->kind == COORD_KEPT)
        return loop_add(lower->program, &(loop_instr){.kind = LOOP_KEPT,
                                                      .dtype = SERRATE_INT64,
                                                      .predicate = coord_predicate(lower, coord),
                                                      .loop = scope});
    loop_instr *value = coord->kind == COORD_SPLIT ? split_value(lower, coord) : value_of(lower, coord->value);
    if (value->loop == scope)
        return value;
    /* A copy holds the index inside its loops, which may be empty, so that nothing is read through it outside them. */
    return loop_add(lower->program, &(loop_instr){.kind = LOOP_MAP,
                                                  .dtype = SERRATE_INT64,
                                                  .op = IR_OP_CAST,
                                                  .operand_count = 1,
                                                  .operands = &value,
                                                  .loop = scope});
}

static void find_indices(lowering *lower, const fuse_coord *const *coords, int count, lower_indices *indices) {
    for (int dim = 0; dim < count; dim++) {
        indices->at[dim] = coord_value(lower, coords[dim]);
        indices->predicates[dim] = coord_predicate(lower, coords[dim]);
    }
}

/* A load, or with a `value` a store. Stores come last in their loops, so a buffer may be written in place. */
static loop_instr *access(lowering *lower, loop_instr *address, loop_instr *element, loop_instr *predicate,
                          loop_instr *value, loop *scope) {
    return loop_add(lower->program, &(loop_instr){.kind = value ? LOOP_STORE : LOOP_LOAD,
                                                  .dtype = address->dtype,
                                                  .operand_count = value ? 3 : 2,
                                                  .operands = (loop_instr *[]){address, element, value},
                                                  .predicate = predicate,
                                                  .loop = scope,
                                                  .order = value ? UINT64_MAX : 0});
}

static loop_instr *access_buffer(lowering *lower, const fuse_buffer *buffer, const fuse_coord *const *coords,
                                 loop_instr *value, loop *scope) {
    lower_indices indices;
    find_indices(lower, coords, buffer->type.rank, &indices);
    return access(lower, lower_address(lower->program, buffer),
                  lower_element(lower->program, lower->fusion, buffer, &indices),
                  lower_predicate(lower->program, &indices, buffer->type.rank), value, scope);
}

static loop_instr *access_scratch(lowering *lower, const fuse_scratch *scratch, const fuse_coord *const *coords,
                                  loop_instr *value, loop *scope) {
    int rank = scratch->node->rank;
    lower_indices indices;
    find_indices(lower, coords, rank, &indices);
    loop_instr *element = integer(lower, 0);
    for (int dim = 0; dim < rank; dim++) {
        if (!dims_have(scratch->dims, dim))
            continue;
        element = loop_binary(lower->program, IR_OP_MUL, element, value_of(lower, scratch->lengths[dim]));
        element = loop_binary(lower->program, IR_OP_ADD, element, indices.at[dim]);
    }
    return access(lower, lower->scratches[scratch->id], element, lower_predicate(lower->program, &indices, rank), value,
                  scope);
}

OWN_FRAME static void fill_scratch(lowering *lower, const fuse_scratch *scratch) {
    loop_instr *room[SERRATE_MAX_RANK + 1];
    int count = 0;
    for (int dim = 0; dim < scratch->node->rank; dim++)
        if (dims_have(scratch->dims, dim))
            room[count++] = value_of(lower, scratch->lengths[dim]);
    bool sorts = scratch->node->kind == IR_ARGSORT;
    if (sorts)
        room[count++] = integer(lower, STAGE_SORT_ROOM);
    const fuse_loop *outermost = scratch->fill.scope;
    while (outermost->parent != scratch->home)
        outermost = outermost->parent;
    loop *home = loop_of(lower, scratch->home);
    loop_instr *address = lower->scratches[scratch->id] =
        loop_add(lower->program, &(loop_instr){.kind = LOOP_SCRATCH,
                                               .dtype = scratch->node->dtype,
                                               .number = scratch->id,
                                               .operand_count = count,
                                               .operands = room,
                                               .loop = home,
                                               .order = outermost->order});
    loop_instr *value = value_of(lower, scratch->fill.value);
    access_scratch(lower, scratch, scratch->fill.coords.at, value, loop_of(lower, scratch->fill.scope));
    if (sorts)
        loop_add(lower->program,
                 &(loop_instr){.kind = LOOP_SORT,
                               .operand_count = 3,
                               .operands = (loop_instr *[]){address, room[0], value_of(lower, scratch->wanted)},
                               .loop = home});
}

static loop_instr *load_scratch(lowering *lower, const fuse_use *use) {
    if (!lower->scratches[use->scratch->id])
        fill_scratch(lower, use->scratch);
    return access_scratch(lower, use->scratch, use->coords, NULL, NULL);
}

/* What a monoid makes of a single item. */
static loop_instr *fold_one(lowering *lower, ir_op op, loop_instr *item) {
    loop_instr *identity = loop_const(lower->program, item->dtype, ir_identity(op, item->dtype));
    return loop_map(lower->program, op, item->dtype, (loop_instr *[]){identity, item});
}

/* Replaces the `values` of a single item by the state that it makes. */
static void step_once(lowering *lower, const ir_node *node, loop_instr **values) {
    const ir_combiner *combiner = node->combiner;
    if (!combiner) {
        values[0] = fold_one(lower, node->op, values[0]);
        return;
    }
    loop_instr *variables[2 * IR_MAX_PARTS];
    for (int part = 0; part < combiner->part_count; part++)
        variables[part] = loop_const(lower->program, combiner->dtypes[part], combiner->init[part]);
    for (int i = 0; i < node->operand_count; i++)
        variables[combiner->part_count + i] = values[i];
    loop_apply_formula(lower->program, combiner->step, variables, values);
}

/* Replaces `values` by the state that they make over a loop. The innermost loop takes in items, and the others take in
 * the states of the loop inside. */
static void fold_over(lowering *lower, const fuse_use *use, const fuse_loop *fused, loop_instr **values) {
    const ir_node *node = use->node;
    const ir_combiner *combiner = node->combiner;
    bool merges = combiner && fused != use->fold;
    loop *over = loop_of(lower, fused);
    loop_instr *fold =
        loop_add(lower->program, &(loop_instr){.kind = LOOP_FOLD,
                                               .dtype = combiner ? combiner->dtypes[0] : node->dtype,
                                               .op = node->op,
                                               .operand_count = merges ? combiner->part_count : node->operand_count,
                                               .operands = values,
                                               .predicate = coord_predicate(lower, fuse_counter(fused)),
                                               .combiner = combiner,
                                               .merges = merges,
                                               .loop = over});
    for (int part = 0; part < loop_part_count(fold); part++)
        values[part] = loop_add(lower->program, &(loop_instr){.kind = LOOP_TOTAL,
                                                              .dtype = loop_part_dtype(fold, part),
                                                              .number = part,
                                                              .operand_count = 1,
                                                              .operands = &fold,
                                                              .loop = over->parent,
                                                              .order = flat_start(fused)->order});
}

OWN_FRAME static loop_instr *reduce(lowering *lower, const fuse_use *use) {
    loop_instr *values[IR_MAX_PARTS] = {value_of(lower, use->operands[0])};
    for (int i = 1; i < use->node->operand_count; i++)
        values[i] = value_of(lower, use->operands[i]);
    if (use->fold == use->scope)
        step_once(lower, use->node, values);
    for (const fuse_loop *fused = use->fold; fused != use->scope; fused = flat_start(fused)->parent)
        fold_over(lower, use, fused, values);
    if (use->node->combiner)
        loop_apply_formula(lower->program, use->node->finish, values, values);
    return values[0];
}

OWN_FRAME static loop_instr *scan(lowering *lower, const fuse_use *use) {
    const ir_node *node = use->node;
    const fuse_coord *along = use->coords[node->dim];
    loop_instr *operands[2] = {value_of(lower, use->operands[0])};
    if (!along)
        return loop_cast(lower->program, fold_one(lower, node->op, operands[0]), node->dtype);
    if (node->operand_count > 1)
        operands[1] = value_of(lower, use->operands[1]);
    loop_instr *total = loop_add(lower->program, &(loop_instr){.kind = LOOP_SCAN,
                                                               .dtype = operands[0]->dtype,
                                                               .op = node->op,
                                                               .operand_count = node->operand_count,
                                                               .operands = operands,
                                                               .predicate = coord_predicate(lower, along),
                                                               .loop = loop_of(lower, along->scope)});
    return loop_cast(lower->program, total, node->dtype);
}

/* It stays inside the loops of its coordinates: an empty row has nothing to check. */
OWN_FRAME static loop_instr *check(lowering *lower, const fuse_use *use) {
    const ir_node *node = use->node;
    loop_instr *operands[IR_MAX_OPERANDS + SERRATE_MAX_RANK];
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = value_of(lower, use->operands[i]);
    lower_indices place;
    find_indices(lower, use->coords, node->rank, &place);
    for (int dim = 0; dim < node->rank; dim++)
        operands[node->operand_count + dim] = place.at[dim];
    return loop_add(lower->program, &(loop_instr){.kind = LOOP_CHECK,
                                                  .dtype = node->dtype,
                                                  .number = use->check_number,
                                                  .operand_count = node->operand_count + node->rank,
                                                  .detail_count = node->operand_count - 2,
                                                  .operands = operands,
                                                  .predicate = lower_predicate(lower->program, &place, node->rank),
                                                  .loop = loop_of(lower, use->scope)});
}

OWN_FRAME static loop_instr *from_input(lowering *lower, const fuse_use *use) {
    const ir_node *node = use->node;
    const fuse_buffer *input = lower->fusion->buffers.items[node->input];
    if (node->kind == IR_SIZE)
        return lower_slot(lower->program, SERRATE_INT64, frame_size_slot(input->slot, node->dim));
    if (node->kind == IR_STRIDE)
        return lower_slot(lower->program, SERRATE_INT64, frame_stride_slot(input->slot, node->dim));
    if (node->kind == IR_NUMBER) {
        serrate_dtype held = node->dtype == SERRATE_BOOL ? SERRATE_INT64 : node->dtype;
        return loop_cast(lower->program, lower_slot(lower->program, held, input->slot), node->dtype);
    }
    lower_indices row;
    find_indices(lower, use->coords, node->rank, &row);
    return lower_item_count(lower->program, lower->fusion, input, &row, node->dim, integer(lower, 1));
}

static loop_instr *compute(lowering *lower, const fuse_use *use) {
    const ir_node *node = use->node;
    loop_instr *operands[3];
    switch (node->kind) {
    case IR_NUMBER:
    case IR_SIZE:
    case IR_STRIDE:
    case IR_ROW_LENGTH: return from_input(lower, use);
    case IR_MAP:
        for (int i = 0; i < node->operand_count; i++)
            operands[i] = value_of(lower, use->operands[i]);
        return loop_map(lower->program, node->op, node->dtype, operands);
    case IR_CHECK: return check(lower, use);
    case IR_REDUCE: return reduce(lower, use);
    case IR_SCAN: return scan(lower, use);
    case IR_ARGSORT: return integer(lower, 0); /* only a row of one is sorted in place */
    case IR_CONST:
    case IR_INPUT:
    case IR_IOTA:
    case IR_REINDEX:
    case IR_FILTER:
    case IR_SCATTER:
    case IR_VARIABLE:
    case IR_MERGE:
    case IR_SORTED:
    case IR_MARK:
    case IR_PACKED: break;
    }
    arena_fail(lower->program->arena, SERRATE_INTERNAL, "fusion left %%%d to be computed", node->id);
}

static loop_instr *value_of(lowering *lower, const fuse_use *use) {
    loop_instr **value = &lower->values[use->id];
    if (*value)
        return *value;
    const ir_node *known = ir_find(use->node);
    if (known->kind == IR_CONST)
        return *value = loop_const(lower->program, known->dtype, known->bits);
    if (use->is_index)
        return *value = coord_value(lower, use->index);
    if (use->buffer)
        return *value = access_buffer(lower, use->buffer, use->coords, NULL, NULL);
    if (use->scratch && !(use->scratch->is_optional && lower->recomputes))
        return *value = load_scratch(lower, use);
    return *value = compute(lower, use);
}

static void scatter(lowering *lower, const fuse_store *store, loop_instr *value, loop *scope) {
    loop_instr *key = value_of(lower, store->key);
    loop_instr *predicate = ir_is_const(store->keeps->node, true) ? NULL : value_of(lower, store->keeps);
    for (int dim = 0; dim < store->scatter->operands[1]->rank; dim++)
        predicate = loop_both(lower->program, predicate, coord_predicate(lower, store->coords.at[dim]));
    loop_instr *operands[] = {lower_address(lower->program, store->buffer), key, value};
    loop_add(lower->program, &(loop_instr){.kind = LOOP_STORE,
                                           .dtype = value->dtype,
                                           .op = store->scatter->op,
                                           .operand_count = 3,
                                           .operands = operands,
                                           .predicate = predicate,
                                           .accumulates = true,
                                           .loop = scope,
                                           .order = UINT64_MAX});
    lower->program->accumulates = true;
}

loop_program *ir_lower(const fusion *fusion, const fuse_stage *stage, loop_form form, bool recomputes) {
    arena *arena = &fusion->graph->arena;
    lowering lower = {fusion,
                      stage,
                      recomputes,
                      loop_create_program(arena, form),
                      ARENA_NEW(arena, loop_instr *, stage->uses.count),
                      ARENA_NEW(arena, loop *, stage->loops.count),
                      ARENA_NEW(arena, loop_instr *, stage->scratch_count)};
    lower.program->must_not_fail = stage->order < 0;
    lower.program->body->fused_id = stage->body->id;
    lower.loops[stage->body->id] = lower.program->body;
    for (int i = 0; i < stage->stores.count; i++) {
        const fuse_store *store = &stage->stores.items[i];
        loop *scope = loop_of(&lower, store->scope);
        loop_instr *value = value_of(&lower, store->value);
        if (store->scatter)
            scatter(&lower, store, value, scope);
        else if (store->buffer)
            access_buffer(&lower, store->buffer, store->coords.at, value, scope);
    }
    loop_skip_unused(lower.program);
    loop_sort(lower.program);
    loop_verify(lower.program);
    return lower.program;
}
