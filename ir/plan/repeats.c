/* Finding the stages that are alike but for the slots that they read, as the layers of a model are. It expects
 * scheduled stages. Each that has a like is left reading a frame of its own, in which they all have their slots in one
 * order. */
#include "ir/plan/pipeline.h"

typedef struct numbering {
    arena *arena;
    ir_stage *stage;
    int *own_slots; /* by the call's slot, as in loop_instr */
} numbering;

static void number_slots(numbering *numbering, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        loop_instr *instr = loop->instrs.items[i];
        if (instr->inner)
            number_slots(numbering, instr->inner);
        if (!loop_reads_frame(instr))
            continue;
        if (!numbering->own_slots[instr->number]) {
            LIST_PUSH(numbering->arena, numbering->stage->slots, (int)instr->number);
            numbering->own_slots[instr->number] = numbering->stage->slots.count;
        }
        instr->own_slot = numbering->own_slots[instr->number];
    }
}

static void forget_slots(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        loop->instrs.items[i]->own_slot = 0;
        if (loop->instrs.items[i]->inner)
            forget_slots(loop->instrs.items[i]->inner);
    }
}

static void give_own_frame(numbering *numbering) {
    const ir_stage *stage = numbering->stage;
    for (loop_form form = 0; form < FORM_COUNT; form++)
        if (stage->forms[form])
            number_slots(numbering, stage->forms[form]->body);
    for (int i = 0; i < stage->slots.count; i++)
        numbering->own_slots[stage->slots.items[i]] = 0;
}

void ir_find_repeats(ir_program *program) {
    arena *arena = &program->graph->arena;
    if (program->stage_count < 2 || program->schedule.is_for_gpu)
        return;
    int *own_slots = ARENA_NEW(arena, int, program->fusion->slot_count);
    arena_map originals = {0};
    text code = {.arena = arena};
    for (int number = 0; number < program->stage_count; number++) {
        ir_stage *stage = &program->stages[number];
        give_own_frame(&(numbering){arena, stage, own_slots});
        code.length = 0;
        ir_print_forms(stage, &code);
        void **found = arena_map_slot(arena, &originals, code.length ? code.chars : "", code.length);
        ir_stage *original = *found;
        stage->original = original;
        if (original)
            LIST_PUSH(arena, original->repeats, number);
        else
            *found = stage;
    }
    for (int number = 0; number < program->stage_count; number++) {
        const ir_stage *stage = &program->stages[number];
        for (loop_form form = 0; form < FORM_COUNT && !ir_shares_code(stage); form++)
            if (stage->forms[form])
                forget_slots(stage->forms[form]->body);
    }
}
