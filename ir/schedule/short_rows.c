/* The schedule for rows that fit one vector. */
#include "ir/schedule/schedule.h"

/* Whether a loop is safe to run as one masked step, even with no lane active. */
static bool can_be_one_step(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner || (instr->kind == LOOP_LOAD && instr->pattern == LOOP_UNIFORM))
            return false;
    }
    return loop->lanes > 0 && loop->length && loop->length->kind != LOOP_CONST;
}

static void find_short_length(loop *loop) {
    const struct loop *first = NULL;
    for (int i = 0; i < loop->instrs.count; i++) {
        const struct loop *inner = loop->instrs.items[i]->inner;
        if (inner && (!can_be_one_step(inner) || (first && inner->length != first->length)))
            return;
        first = first ? first : inner;
    }
    if (first && loop->parent) {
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
            instr->is_lane_local = instr->operand_count == 1;
        else if (instr->inner)
            examine_for_short_rows(instr->inner);
        else if (address && address->kind == LOOP_SCRATCH)
            address->is_lane_local &=
                loop->lanes && loop->parent == address->loop && instr->operands[1] == loop->index && !instr->predicate;
    }
}

void schedule_short_rows(loop_program *program) {
    examine_for_short_rows(program->body);
}
