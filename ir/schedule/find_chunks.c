/* Rows too long for one task or team: which loops their chunks divide, and whether chunks can run side by side. */
#include "ir/schedule/rewrites.h"

static bool is_ragged(const loop_program *program, const loop *loop) {
    return loop->length && loop->length->loop != program->body;
}

static bool has_ragged_loop(const loop_program *program, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->inner && has_ragged_loop(program, loop->instrs.items[i]->inner))
            return true;
    return is_ragged(program, loop);
}

static bool mark_inputs(const loop_instr *instr, const loop *pass, bool *is_needed);

static bool mark_value(const loop_instr *value, const loop *pass, bool *is_needed) {
    if (!value || !loop_is_within(value->loop, pass))
        return true;
    if (value->kind == LOOP_SCRATCH || (value->loop == pass && loop_is_carry(value)))
        return false;
    if (is_needed[value->id])
        return true;
    is_needed[value->id] = true;
    return mark_inputs(value, pass, is_needed) &&
           (value->loop == pass ||
            (mark_value(value->loop->index, pass, is_needed) && mark_value(value->loop->length, pass, is_needed)));
}

static bool mark_inputs(const loop_instr *instr, const loop *pass, bool *is_needed) {
    for (int i = 0; i < instr->operand_count; i++)
        if (!mark_value(instr->operands[i], pass, is_needed))
            return false;
    return mark_value(instr->predicate, pass, is_needed);
}

bool schedule_mark_rehearsal(const loop *pass, bool *is_needed) {
    for (int i = 0; i < pass->instrs.count; i++) {
        const loop_instr *instr = pass->instrs.items[i];
        if (!loop_is_carry(instr))
            continue;
        is_needed[instr->id] = true;
        if (!(loop_can_regroup(instr) || loop_is_recurrence(instr)) || !mark_inputs(instr, pass, is_needed))
            return false;
    }
    return true;
}

/* Chunks divide the outermost ragged loops of a row or, if `only_ragged` is false, simply its outermost loops. Returns
 * whether there are any. */
static bool tag_passes(const loop_program *program, const loop *loop, bool only_ragged) {
    bool found = false;
    for (int i = 0; i < loop->instrs.count; i++) {
        struct loop *inner = loop->instrs.items[i]->inner;
        if (!inner)
            continue;
        inner->is_chunked = inner != program->rows && (!only_ragged || is_ragged(program, inner));
        found |= inner->is_chunked || tag_passes(program, inner, only_ragged);
    }
    return found;
}

/* `pass` is the chunked one that `loop` is or lies in, or NULL. */
static bool chunks_are_independent(const loop_program *program, const loop *loop, const struct loop *pass) {
    const struct loop *row = program->rows ? program->rows : program->body;
    if (pass && loop == pass && !schedule_mark_rehearsal(pass, ARENA_NEW(program->arena, bool, program->instr_count)))
        return false;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner &&
            !chunks_are_independent(program, instr->inner, instr->inner->is_chunked ? instr->inner : pass))
            return false;
        /* What lies outside the passes may be run by every chunk, in every phase. */
        if (instr->accumulates && !pass)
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

static bool sorts_shared_scratch(const loop_program *program) {
    const loop *row = program->rows ? program->rows : program->body;
    for (int i = 0; i < row->instrs.count; i++)
        if (row->instrs.items[i]->kind == LOOP_SORT && row->instrs.items[i]->operands[0]->is_shared)
            return true;
    return false;
}

loop_program *schedule_find_chunks(loop_program *program, const schedule_options *options) {
    /* A CPU's runtime gives bins of their own only to tasks of whole rows, and has its own sort for a huge one. */
    if (program->accumulates && !options->is_for_gpu)
        return NULL;
    bool found = tag_passes(program, program->body, program->rows && has_ragged_loop(program, program->rows));
    if (!found || !chunks_are_independent(program, program->body, NULL))
        return NULL;
    return options->is_for_gpu || !sorts_shared_scratch(program) ? program : NULL;
}
