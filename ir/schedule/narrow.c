/* Narrow loops, such as the one over a point's three coordinates. They would leave most lanes idle, and keep a loop
 * around them from having any. So they are written out, and each loop inside one runs once for all of its steps. The
 * fields of the points then have a small stride in the lanes of the points' own loop. */
#include "ir/schedule/rewrites.h"

#include "ir/graph/node.h"
#include "ir/loops/strides.h"

enum {
    MOST_STEPS = 16,  /* of narrow loops inside one another */
    MOST_COST = 1024, /* of the code that is written out, in the op table's units */
    MOST_KEPT = 64,   /* elements of scratch that becomes values */
};

typedef struct unroller {
    int steps;             /* of the narrow loops around the instruction that is being copied, all together */
    loop_instr ***copies;  /* by id: what stands for it in each step around it; for scratch, each element's value */
    loop_instr ***totals;  /* by id, for a narrow loop's fold: all the parts, for each step around that loop */
    bool *stays_in_memory; /* by id, for scratch */
} unroller;

/* Zero unless the loop is narrow. */
static int narrow_width(const loop *loop) {
    const loop_instr *length = loop->length;
    bool is_few = length && length->kind == LOOP_CONST && length->number <= LOOP_LARGEST_STRIDE;
    return is_few ? (int)length->number : 0;
}

static bool is_narrow(const loop *loop) {
    return narrow_width(loop) > 0;
}

static int steps_around(const loop *loop) {
    int steps = 1;
    for (; loop && steps <= MOST_STEPS; loop = loop->parent)
        steps *= (int)max_i64(narrow_width(loop), 1);
    return steps;
}

/* --- Whether to --- */

/* Adds to `*cost` what the copies take. Steps that run together cannot each have scratch, or loops of their own. */
static bool can_write_out(const loop *loop, int *cost) {
    int steps = steps_around(loop);
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        const loop_instr *length = instr->inner ? instr->inner->length : NULL;
        if (instr->inner && ((length && steps_around(length->loop) > 1) || !can_write_out(instr->inner, cost)))
            return false;
        if (steps == 1 && !is_narrow(loop))
            continue;
        *cost += steps * (instr->kind == LOOP_MAP ? ir_ops[instr->op].cost
                          : instr->combiner       ? loop_step_cost(instr)
                                                  : 1);
        if (steps > MOST_STEPS || instr->kind == LOOP_SCRATCH || (instr->kind == LOOP_KEPT && is_narrow(loop)))
            return false;
    }
    return true;
}

/* A copy that holds an index inside a loop is not folded. */
static bool is_held(const loop_instr *map) {
    return map->op == IR_OP_CAST && map->dtype == map->operands[0]->dtype;
}

static bool becomes_constant(const loop_instr *value, int depth) {
    if (value->kind != LOOP_MAP)
        return value->kind == LOOP_CONST || (value->kind == LOOP_INDEX && is_narrow(value->loop));
    bool holds = depth < SERRATE_MAX_RANK / 2 && !dtype_is_float(value->dtype) && !is_held(value);
    for (int i = 0; holds && i < value->operand_count; i++)
        holds = becomes_constant(value->operands[i], depth + 1);
    return holds;
}

static bool is_small(const loop_instr *scratch) {
    int64_t size = 1;
    for (int i = 0; i < scratch->operand_count; i++) {
        const loop_instr *factor = scratch->operands[i];
        if (factor->kind != LOOP_CONST || factor->number > MOST_KEPT || (size *= factor->number) > MOST_KEPT)
            return false;
    }
    return true;
}

static bool has_only_narrow_loops_between(const loop *inner, const loop *outer) {
    return inner == outer || (is_narrow(inner) && has_only_narrow_loops_between(inner->parent, outer));
}

static void find_memory(const loop *loop, bool *stays_in_memory) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        const loop_instr *scratch = instr->operand_count > 0 ? instr->operands[0] : NULL;
        if (instr->inner)
            find_memory(instr->inner, stays_in_memory);
        else if (instr->kind == LOOP_SCRATCH)
            stays_in_memory[instr->id] = !is_small(instr);
        else if (scratch && scratch->kind == LOOP_SCRATCH)
            stays_in_memory[scratch->id] |=
                instr->kind == LOOP_SORT || !becomes_constant(instr->operands[1], 0) ||
                (instr->kind == LOOP_STORE && !has_only_narrow_loops_between(loop, scratch->loop));
    }
}

/* --- Copying --- */

static loop_instr *copy_at(const loop_rewriter *rewriter, const loop_instr *value, int step) {
    const unroller *unroll = rewriter->context;
    if (!unroll->copies[value->id])
        return rewriter->values[value->id];
    return unroll->copies[value->id][step / (unroll->steps / steps_around(value->loop))];
}

static loop_instr *predicate_at(const loop_rewriter *rewriter, const loop_instr *instr, int step) {
    return instr->predicate ? copy_at(rewriter, instr->predicate, step) : NULL;
}

static loop_instr *add_map(loop_program *program, loop_instr draft) {
    element numbers[3] = {0};
    bool is_constant = ir_ops[draft.op].max_ulp == 0;
    for (int i = 0; i < draft.operand_count; i++) {
        is_constant &= draft.operands[i]->kind == LOOP_CONST;
        numbers[i] = draft.operands[i]->number;
    }
    if (is_constant)
        return loop_const(program, draft.dtype,
                          ir_evaluate(draft.op, draft.operands[draft.operand_count - 1]->dtype, draft.dtype, numbers));
    if (draft.op == IR_OP_SELECT && draft.operands[0]->kind == LOOP_CONST)
        return draft.operands[numbers[0] ? 1 : 2];
    bool is_arithmetic = draft.dtype == SERRATE_INT64 && (draft.op == IR_OP_ADD || draft.op == IR_OP_MUL);
    if (is_arithmetic && (draft.operands[0]->kind == LOOP_CONST || draft.operands[1]->kind == LOOP_CONST))
        if (!draft.is_position || !loop_is_counter(draft.operands[1]))
            return loop_binary(program, draft.op, draft.operands[0], draft.operands[1]);
    draft.loop = NULL;
    return loop_add(program, &draft);
}

static loop_instr *choose(loop_program *program, loop_instr *condition, loop_instr *if_true, loop_instr *if_false) {
    loop_instr draft = {.kind = LOOP_MAP,
                        .dtype = if_true->dtype,
                        .op = IR_OP_SELECT,
                        .operand_count = 3,
                        .operands = (loop_instr *[]){condition, if_true, if_false}};
    return condition ? add_map(program, draft) : if_true;
}

static loop_instr *access_kept(loop_program *program, loop_instr **kept, const loop_instr *access) {
    int64_t element = access->operands[1]->number;
    bool exists = element >= 0 && element < MOST_KEPT;
    if (access->kind == LOOP_STORE)
        return exists ? kept[element] = access->operands[2] : NULL;
    loop_instr *zero = loop_const(program, access->dtype, 0);
    return exists && kept[element] ? choose(program, access->predicate, kept[element], zero) : zero;
}

/* A narrow counter is in range by itself. Other indices may only be so where the loops around them have steps. */
static bool may_hoist(const loop_instr *load) {
    const loop_instr *index = load->operands[1]->is_position ? load->operands[1]->operands[1] : load->operands[1];
    return load->operands[0]->kind == LOOP_ADDRESS && index->kind == LOOP_INDEX && is_narrow(index->loop);
}

static loop_instr *copy_step(loop_rewriter *rewriter, const loop_instr *instr, int step) {
    const unroller *unroll = rewriter->context;
    loop_instr draft = *instr;
    draft.operands = ARENA_NEW(rewriter->program->arena, loop_instr *, instr->operand_count);
    draft.predicate = predicate_at(rewriter, instr, step);
    if (draft.predicate && draft.predicate->kind == LOOP_CONST && draft.predicate->number && instr->kind == LOOP_LOAD)
        draft.predicate = NULL;
    bool is_kept = instr->operand_count > 0 && instr->operands[0]->kind == LOOP_SCRATCH &&
                   !unroll->stays_in_memory[instr->operands[0]->id];
    for (int i = is_kept; i < instr->operand_count; i++)
        draft.operands[i] = copy_at(rewriter, instr->operands[i], step);
    if (is_kept)
        return access_kept(rewriter->program, unroll->copies[instr->operands[0]->id], &draft);
    if (instr->kind == LOOP_MAP && !is_held(instr))
        return add_map(rewriter->program, draft);
    if (instr->kind == LOOP_LOAD && may_hoist(instr)) {
        draft.loop = NULL;
        return loop_add(rewriter->program, &draft);
    }
    return loop_put(rewriter, draft);
}

/* Takes one item into the `state` of a narrow loop's fold or scan. */
static void advance(const loop_rewriter *rewriter, const loop_instr *instr, int step, loop_instr **state) {
    loop_program *program = rewriter->program;
    int count = loop_part_count(instr);
    loop_instr *next[2 * IR_MAX_PARTS] = {0};
    for (int part = 0; part < count; part++)
        next[part] = state[part];
    for (int i = 0; i < instr->operand_count; i++)
        next[count + i] = copy_at(rewriter, instr->operands[i], step);
    if (instr->combiner) {
        loop_apply_formula(program, instr->merges ? instr->combiner->merge : instr->combiner->step, next, next);
    } else {
        loop_instr *kept = instr->operand_count > 1
                               ? loop_map(program, IR_OP_MUL, instr->dtype, (loop_instr *[]){next[0], next[2]})
                               : next[0];
        next[0] = loop_map(program, instr->op, instr->dtype, (loop_instr *[]){kept, next[1]});
    }
    for (int part = 0; part < count; part++)
        state[part] = choose(program, predicate_at(rewriter, instr, step), next[part], state[part]);
}

static void write_out_carried(const loop_rewriter *rewriter, const loop_instr *instr, loop_instr **copies) {
    const unroller *unroll = rewriter->context;
    int width = (int)instr->loop->length->number;
    loop_instr **totals = unroll->totals[instr->id] =
        ARENA_NEW(rewriter->program->arena, loop_instr *, (size_t)unroll->steps * IR_MAX_PARTS);
    for (int step = 0; step < unroll->steps; step++) {
        loop_instr **state = &totals[(ptrdiff_t)step / width * IR_MAX_PARTS];
        for (int part = 0; step % width == 0 && part < loop_part_count(instr); part++)
            state[part] =
                loop_const(rewriter->program, loop_part_dtype(instr, part),
                           instr->combiner ? instr->combiner->init[part] : ir_identity(instr->op, instr->dtype));
        advance(rewriter, instr, step, state);
        copies[step] = state[0];
    }
}

static loop_instr *copy_total(loop_rewriter *rewriter, const loop_instr *total, int step) {
    const unroller *unroll = rewriter->context;
    int fold = total->operands[0]->id;
    if (unroll->totals[fold])
        return unroll->totals[fold][((int64_t)step * IR_MAX_PARTS) + total->number];
    loop_instr draft = *total;
    draft.operands = &unroll->copies[fold][step];
    return loop_put(rewriter, draft);
}

static void write_out_loop(loop_rewriter *rewriter, const loop *narrow) {
    unroller *unroll = rewriter->context;
    int width = (int)narrow->length->number;
    unroll->steps *= width;
    loop_instr **indices = unroll->copies[narrow->index->id] =
        ARENA_NEW(rewriter->program->arena, loop_instr *, unroll->steps);
    for (int step = 0; step < unroll->steps; step++)
        indices[step] = loop_const(rewriter->program, SERRATE_INT64, step % width);
    loop_rewrite_body(rewriter, narrow);
    unroll->steps /= width;
}

static void unroll_narrow(loop_rewriter *rewriter, const loop_instr *instr) {
    const unroller *unroll = rewriter->context;
    if (instr->inner && is_narrow(instr->inner)) {
        write_out_loop(rewriter, instr->inner);
    } else if (instr->inner) {
        loop *copy = loop_open_like(rewriter, instr->inner);
        if (is_narrow(instr->loop))
            copy->has_adjoining_runs = copy->adjoins_past_parent && !is_narrow(instr->loop->parent);
        loop_rewrite_body(rewriter, instr->inner);
        loop_close(rewriter);
    } else if (instr->kind == LOOP_CONST) {
        loop_copy(rewriter, instr);
    } else if (instr->kind == LOOP_SCRATCH && !unroll->stays_in_memory[instr->id]) {
        unroll->copies[instr->id] = ARENA_NEW(rewriter->program->arena, loop_instr *, MOST_KEPT);
    } else {
        loop_instr **copies = ARENA_NEW(rewriter->program->arena, loop_instr *, unroll->steps);
        bool is_carried = (instr->kind == LOOP_FOLD || instr->kind == LOOP_SCAN) && is_narrow(instr->loop);
        if (is_carried)
            write_out_carried(rewriter, instr, copies);
        /* One prefetch covers all the fields. */
        int count = instr->kind == LOOP_PREFETCH ? 1 : unroll->steps;
        for (int step = 0; step < count && !is_carried; step++)
            copies[step] =
                instr->kind == LOOP_TOTAL ? copy_total(rewriter, instr, step) : copy_step(rewriter, instr, step);
        unroll->copies[instr->id] = copies;
        loop_replace(rewriter, instr, copies[0]);
    }
}

loop_program *schedule_narrow_loops(loop_program *program, const schedule_options *options) {
    int cost = 0;
    /* A scatter of floats has to keep the order of its items. */
    if (program->accumulates || !can_write_out(program->body, &cost) || cost == 0 || cost > MOST_COST)
        return program;
    size_t count = (size_t)program->instr_count;
    unroller unroll = {1, ARENA_NEW(program->arena, loop_instr **, count),
                       ARENA_NEW(program->arena, loop_instr **, count), ARENA_NEW(program->arena, bool, count)};
    find_memory(program->body, unroll.stays_in_memory);
    loop_program *unrolled = loop_rewrite(program, unroll_narrow, &unroll);
    if (options->preference != SCHEDULE_CHEAPEST)
        return options->preference == SCHEDULE_OUTERMOST ? unrolled : program;
    return schedule_cost(unrolled, options) < schedule_cost(program, options) ? unrolled : program;
}
