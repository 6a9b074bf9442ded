/* Skipping costly values that a choice made once for the whole call discards: x ** n needs pow() only for some n. */
#include "ir/loops/loops.h"

enum { WORTH_A_BRANCH = 12, LONGEST_CHAIN = 16 };

typedef struct readers {
    int count;
    const loop_instr *last;
} readers;

static void find_readers(const loop *loop, readers *by_id) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        for (int j = 0; j < instr->operand_count; j++)
            by_id[instr->operands[j]->id] = (readers){by_id[instr->operands[j]->id].count + 1, instr};
        /* Being a predicate or a length counts as being read by many. */
        if (instr->predicate)
            by_id[instr->predicate->id].count += 2;
        if (instr->inner && instr->inner->length)
            by_id[instr->inner->length->id].count += 2;
        if (instr->inner)
            find_readers(instr->inner, by_id);
    }
}

/* NULL if it always is. */
static loop_instr *when_needed(loop_program *program, const loop_instr *value, const readers *by_id) {
    loop_instr *needed = NULL;
    for (int step = 0; step < LONGEST_CHAIN && by_id[value->id].count == 1; step++) {
        const loop_instr *reader = by_id[value->id].last;
        if (reader->kind != LOOP_MAP)
            break;
        loop_instr *choice = reader->operands[0];
        if (reader->op == IR_OP_SELECT && choice->loop == program->body && choice->order == 0) {
            if (value == reader->operands[2])
                choice = loop_binary(program, IR_OP_XOR, choice, loop_const(program, SERRATE_BOOL, true));
            needed = loop_both(program, needed, choice);
        }
        value = reader;
    }
    return needed;
}

static void skip_within(loop_program *program, const loop *loop, const readers *by_id) {
    for (int i = 0; i < loop->instrs.count; i++) {
        loop_instr *instr = loop->instrs.items[i];
        if (instr->inner)
            skip_within(program, instr->inner, by_id);
        else if (loop != program->body && instr->kind == LOOP_MAP && ir_ops[instr->op].cost >= WORTH_A_BRANCH)
            instr->predicate = when_needed(program, instr, by_id);
    }
}

void loop_skip_unused(loop_program *program) {
    readers *by_id = ARENA_NEW(program->arena, readers, program->instr_count);
    find_readers(program->body, by_id);
    skip_within(program, program->body, by_id);
}
