/* The schedule for rows too long for one task or team: which loops are passes, and what a rehearsal needs. */
#include "ir/schedule/schedule.h"

static bool is_ragged(const loop_program *program, const loop *loop) {
    return loop->length && loop->length->loop != program->body;
}

static bool has_ragged_loop(const loop_program *program, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->inner && has_ragged_loop(program, loop->instrs.items[i]->inner))
            return true;
    return is_ragged(program, loop);
}

static void number_pass(loop_program *program, loop *pass) {
    for (int i = 0; i < pass->instrs.count; i++)
        pass->carries |= loop_is_carry(pass->instrs.items[i]);
    program->pass_count += pass->carries;
    pass->pass = pass->last_pass = program->pass_count++;
}

static bool mark_inputs(const loop_instr *instr, const loop *pass);

/* Marks what a rehearsal of `pass` needs for `value`. Returns false if that takes another carry, or the pass's own
 * scratch. */
static bool mark_for_rehearsal(loop_instr *value, const loop *pass) {
    if (!value || !loop_is_within(value->loop, pass))
        return true;
    if (value->kind == LOOP_SCRATCH || (value->loop == pass && loop_is_carry(value)))
        return false;
    if (value->feeds_carry)
        return true;
    value->feeds_carry = true;
    return mark_inputs(value, pass) && (value->loop == pass || mark_for_rehearsal(value->loop->length, pass));
}

static bool mark_inputs(const loop_instr *instr, const loop *pass) {
    for (int i = 0; i < instr->operand_count; i++)
        if (!mark_for_rehearsal(instr->operands[i], pass))
            return false;
    return mark_for_rehearsal(instr->predicate, pass);
}

/* The passes are the outermost ragged loops of a row or, if `only_ragged` is false, simply its outermost loops. */
static void number_passes(loop_program *program, loop *loop, bool only_ragged) {
    for (int i = 0; i < loop->instrs.count; i++) {
        struct loop *inner = loop->instrs.items[i]->inner;
        if (!inner)
            continue;
        if (inner == program->rows || (only_ragged && !is_ragged(program, inner)))
            number_passes(program, inner, only_ragged);
        else
            number_pass(program, inner);
        if (inner->last_pass != LOOP_NO_PASS)
            loop->last_pass = inner->last_pass;
    }
}

/* `pass` is the one that `loop` is or lies in, or NULL. */
static bool chunks_are_independent(const loop_program *program, const loop *loop, const struct loop *pass) {
    const struct loop *row = program->rows ? program->rows : program->body;
    for (int i = 0; i < loop->instrs.count; i++) {
        loop_instr *instr = loop->instrs.items[i];
        if (instr->inner &&
            !chunks_are_independent(program, instr->inner, instr->inner->pass != LOOP_NO_PASS ? instr->inner : pass))
            return false;
        if (loop == pass && loop_is_carry(instr)) {
            instr->feeds_carry = true;
            if (!loop_can_regroup(instr) || !mark_inputs(instr, pass))
                return false;
        }
        if (instr->kind == LOOP_SORT && instr->operands[0]->is_shared)
            return false;
        loop_instr *address = instr->kind == LOOP_STORE ? instr->operands[0] : NULL;
        if (pass && address && address->kind == LOOP_SCRATCH && !loop_is_within(address->loop, pass)) {
            /* Scratch of a loop within the row would be overwritten before the next phase reads it. */
            if (address->loop != row)
                return false;
            address->is_shared = true;
        }
    }
    return true;
}

bool schedule_chunks(loop_program *program) {
    number_passes(program, program->body, program->rows && has_ragged_loop(program, program->rows));
    return program->pass_count > 0 && chunks_are_independent(program, program->body, NULL);
}
