/* Rows that fit one vector. Their passes need no loops, so they get a second copy of the row's code that has none. */
#include "ir/schedule/rewrites.h"

bool schedule_can_be_one_step(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner || (instr->kind == LOOP_LOAD && instr->pattern == LOOP_UNIFORM))
            return false;
    }
    return loop->lanes > 0 && !loop->is_chunked && !loop->first && loop->length && loop->length->kind != LOOP_CONST;
}

static void find_short_length(loop *loop) {
    const struct loop *first = NULL;
    for (int i = 0; i < loop->instrs.count; i++) {
        const struct loop *inner = loop->instrs.items[i]->inner;
        if (inner && (!schedule_can_be_one_step(inner) || (first && inner->length != first->length)))
            return;
        first = first ? first : inner;
    }
    if (first && loop->index) {
        loop->short_length = first->length;
        loop->short_lanes = first->lanes;
    }
}

static void examine_for_short_rows(loop *loop) {
    find_short_length(loop);
    for (int i = 0; i < loop->instrs.count; i++) {
        loop_instr *instr = loop->instrs.items[i];
        loop_instr *address = instr->operand_count > 0 ? instr->operands[0] : NULL;
        if (instr->kind == LOOP_SCRATCH)
            instr->is_lane_local = instr->operand_count == 1 && !instr->is_shared;
        else if (instr->inner)
            examine_for_short_rows(instr->inner);
        else if (address && address->kind == LOOP_SCRATCH)
            address->is_lane_local &=
                loop->lanes && loop->parent == address->loop && instr->operands[1] == loop->index && !instr->predicate;
    }
}

loop_program *schedule_find_short_rows(loop_program *program, const schedule_options *options) {
    (void)options;
    examine_for_short_rows(program->body);
    return program;
}

/* Where the copy of a loop's body starts: at its first pass, or at the scratch that this fills. */
static int first_copied(const loop *row) {
    int first = 0;
    while (row->instrs.items[first]->kind != LOOP_FOR && row->instrs.items[first]->kind != LOOP_SCRATCH)
        first++;
    return first;
}

static void add_short_copy(loop_rewriter *rewriter, const loop *row, int first) {
    loop_program *program = rewriter->program;
    loop_instr *is_short = loop_compare(program, IR_OP_LE, loop_rewritten(rewriter, row->short_length),
                                        loop_const(program, SERRATE_INT64, row->short_lanes));
    loop_open_branch(rewriter);
    for (int i = first; i < row->instrs.count; i++)
        loop_copy(rewriter, row->instrs.items[i]);
    for (int i = 0; i < rewriter->open->instrs.count; i++) {
        loop_instr *copy = rewriter->open->instrs.items[i];
        copy->is_register = copy->is_lane_local;
        if (copy->inner)
            copy->inner->is_one_step = true;
    }
    loop_close_branch(rewriter, is_short);
}

static void copy_short_rows(loop_rewriter *rewriter, const loop_instr *instr) {
    const loop *row = instr->inner;
    if (!row || !row->short_length) {
        loop_copy(rewriter, instr);
        return;
    }
    int first = first_copied(row);
    loop_open_like(rewriter, row);
    for (int i = 0; i < row->instrs.count; i++) {
        const loop_instr *next = row->instrs.items[i];
        if (i == first)
            add_short_copy(rewriter, row, first);
        if (next == row->index)
            continue;
        const loop_instr *in_branch = loop_rewritten(rewriter, next);
        loop_copy(rewriter, next);
        if (next->kind == LOOP_FOLD || loop_is_carry(next))
            loop_rewritten(rewriter, next)->twin = in_branch;
    }
    loop_close(rewriter);
}

static bool has_short_rows(const loop *loop) {
    bool found = loop->short_length != NULL;
    for (int i = 0; i < loop->instrs.count && !found; i++)
        found = loop->instrs.items[i]->inner && has_short_rows(loop->instrs.items[i]->inner);
    return found;
}

loop_program *schedule_copy_short_rows(loop_program *program, const schedule_options *options) {
    return options->has_blocks || !has_short_rows(program->body) ? program
                                                                 : loop_rewrite(program, copy_short_rows, NULL);
}
