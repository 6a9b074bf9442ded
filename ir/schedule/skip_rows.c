/* Skipping the work on rows that a mask drops. Lowering only gives predicates to what must not happen, so a dropped row
 * would still run all its passes. Here a serial loop computes its mask first, and ends the step if that fails. */
#include "ir/schedule/rewrites.h"

enum { MOST_CONDITIONS = 8 };

/* The bools of a row that a predicate joins with `and`; past the limit, only some of them. */
typedef struct conditions {
    int count;
    const loop_instr *items[MOST_CONDITIONS];
} conditions;

typedef struct cut {
    const loop *rows;
    const loop_instr *mask;
    bool *is_needed; /* by id, for the instructions directly in `rows`: even a dropped row runs it */
    bool is_unsafe;
} cut;

static void add_conditions(conditions *found, const loop *rows, const loop_instr *value, int depth) {
    if (!value || value->loop->depth < rows->depth || found->count == MOST_CONDITIONS)
        return;
    if (value->kind == LOOP_MAP && value->op == IR_OP_AND && depth < MOST_CONDITIONS) {
        add_conditions(found, rows, value->operands[0], depth + 1);
        add_conditions(found, rows, value->operands[1], depth + 1);
    } else if (value->loop == rows) {
        found->items[found->count++] = value;
    }
}

static bool waits_for_mask(const cut *cut, const loop_instr *instr) {
    conditions all = {0};
    add_conditions(&all, cut->rows, instr->predicate, 0);
    for (int i = 0; i < all.count; i++)
        if (all.items[i] == cut->mask)
            return true;
    return false;
}

static bool writes(const loop_instr *instr) {
    return instr->kind == LOOP_STORE || instr->kind == LOOP_SORT;
}

static bool writes_own_scratch(const cut *cut, const loop_instr *instr) {
    return writes(instr) && instr->operands[0]->kind == LOOP_SCRATCH &&
           loop_is_within(instr->operands[0]->loop, cut->rows);
}

/* Whether it does something that outlasts the step. */
static bool has_effect(const cut *cut, const loop_instr *instr) {
    bool is_carried = instr->kind == LOOP_FOLD || loop_is_carry(instr);
    return instr->kind == LOOP_CHECK || (writes(instr) && !writes_own_scratch(cut, instr)) ||
           (is_carried && (instr->loop == cut->rows || instr->twin || loop_is_branch(instr->loop)));
}

/* Whether `instr`, or something inside it, has to run for a dropped row. */
static bool must_run(cut *cut, const loop_instr *instr) {
    bool must = has_effect(cut, instr) && !waits_for_mask(cut, instr);
    /* A buffer that is written in place must be read first. */
    cut->is_unsafe |= must && writes(instr);
    must |= writes_own_scratch(cut, instr) && cut->is_needed[instr->operands[0]->id];
    for (int i = 0; instr->inner && i < instr->inner->instrs.count; i++)
        must |= must_run(cut, instr->inner->instrs.items[i]);
    return must;
}

/* A value in a loop inside needs all of that loop, which its counter stands for. */
static void need(const cut *cut, const loop_instr *value) {
    while (value && value->loop->depth > cut->rows->depth + 1)
        value = value->loop->parent->index;
    if (value)
        cut->is_needed[value->loop->depth > cut->rows->depth && value->loop->index ? value->loop->index->id
                                                                                   : value->id] = true;
}

static void need_inputs(const cut *cut, const loop_instr *instr) {
    for (int i = 0; i < instr->operand_count; i++)
        need(cut, instr->operands[i]);
    need(cut, instr->predicate);
    if (instr->inner)
        need(cut, instr->inner->length);
    for (int i = 0; instr->inner && i < instr->inner->instrs.count; i++)
        need_inputs(cut, instr->inner->instrs.items[i]);
}

/* Returns whether a dropped row could skip a loop. A branch stands for the rest of the step, so nothing may move ahead
 * of one. */
static bool plan_cut(cut *cut) {
    bool skips_a_loop = false;
    bool needs_later = false;
    cut->is_needed[cut->mask->id] = true;
    for (int i = cut->rows->instrs.count - 1; i >= 0; i--) {
        const loop_instr *instr = cut->rows->instrs.items[i];
        bool is_read = instr->kind == LOOP_FOR && cut->is_needed[instr->inner->index->id];
        cut->is_needed[instr->id] |= must_run(cut, instr) || is_read;
        if (cut->is_needed[instr->id])
            need_inputs(cut, instr);
        needs_later |= cut->is_needed[instr->id];
        cut->is_unsafe |= instr->kind == LOOP_BRANCH && needs_later;
        skips_a_loop |= instr->inner && !cut->is_needed[instr->id];
    }
    return skips_a_loop && !cut->is_unsafe;
}

/* The mask of a loop is the predicate of its folds, counts and stores. */
static const loop_instr *mask_of(const loop *rows) {
    for (int i = rows->instrs.count - 1; i >= 0; i--) {
        const loop_instr *instr = rows->instrs.items[i];
        bool is_masked = instr->kind == LOOP_FOLD || instr->kind == LOOP_KEPT || instr->kind == LOOP_STORE;
        if (is_masked && instr->predicate && instr->predicate->loop == rows)
            return instr->predicate;
    }
    return NULL;
}

loop_instr_list schedule_skipping_masks(const loop_program *program, const loop *rows) {
    conditions masks = {0};
    add_conditions(&masks, rows, mask_of(rows), 0);
    loop_instr_list found = {0};
    for (int i = 0; i < masks.count; i++)
        if (plan_cut(&(cut){rows, masks.items[i], ARENA_NEW(program->arena, bool, program->instr_count)}))
            LIST_PUSH(program->arena, found, (loop_instr *)masks.items[i]);
    return found;
}

static bool is_serial(const loop *loop) {
    return !loop || (!loop->lanes && is_serial(loop->parent));
}

static void skip_dropped_rows(loop_rewriter *rewriter, const loop_instr *instr);

/* Copies what `is_wanted`, or all if that is NULL, unless it has been copied. */
static void copy_part(loop_rewriter *rewriter, const loop *rows, const bool *is_wanted, bool *is_copied) {
    for (int i = 0; i < rows->instrs.count; i++) {
        const loop_instr *next = rows->instrs.items[i];
        if (next == rows->index || is_copied[next->id] || (is_wanted && !is_wanted[next->id]))
            continue;
        is_copied[next->id] = true;
        skip_dropped_rows(rewriter, next);
    }
}

static void skip_dropped_rows(loop_rewriter *rewriter, const loop_instr *instr) {
    const loop *rows = instr->inner;
    conditions masks = {0};
    if (instr->kind == LOOP_FOR && is_serial(rows) && loop_count(rows, LOOP_FOR) > 0)
        add_conditions(&masks, rows, mask_of(rows), 0);
    if (masks.count == 0) {
        loop_copy(rewriter, instr);
        return;
    }
    loop_program *program = rewriter->program;
    size_t count = (size_t)rewriter->source->instr_count;
    bool *is_copied = ARENA_NEW(program->arena, bool, count);
    loop_open_like(rewriter, rows);
    for (int i = 0; i < masks.count; i++) {
        cut cut = {rows, masks.items[i], arena_copy(program->arena, is_copied, count * sizeof(bool))};
        if (!plan_cut(&cut))
            continue;
        copy_part(rewriter, rows, cut.is_needed, is_copied);
        loop_instr *is_dropped = loop_binary(program, IR_OP_XOR, loop_rewritten(rewriter, cut.mask),
                                             loop_const(program, SERRATE_BOOL, true));
        loop_open_branch(rewriter);
        loop_close_branch(rewriter, is_dropped);
        loop_replace(rewriter, cut.mask, loop_const(program, SERRATE_BOOL, true));
    }
    copy_part(rewriter, rows, NULL, is_copied);
    loop_close(rewriter);
}

static bool has_masked_nest(const loop *loop) {
    bool found = loop_count(loop, LOOP_FOR) > 0 && mask_of(loop);
    for (int i = 0; i < loop->instrs.count && !found; i++)
        found = loop->instrs.items[i]->inner && has_masked_nest(loop->instrs.items[i]->inner);
    return found;
}

loop_program *schedule_skip_rows(loop_program *program, const schedule_options *options) {
    (void)options;
    return has_masked_nest(program->body) ? loop_rewrite(program, skip_dropped_rows, NULL) : program;
}
