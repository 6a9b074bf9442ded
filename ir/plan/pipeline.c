/* The steps from a graph to scheduled loops, in order. */
#include "ir/plan/pipeline.h"

#include "ir/loops/lower.h"
#include "ir/tile/tile.h"

static void restate(ir_program *program) {
    if (program->schedule.is_for_gpu)
        ir_make_sums_exact(program->graph);
    ir_choose_sorts(program->graph, !program->schedule.is_for_gpu && !program->sorts_only_in_stages);
}

static void verify(ir_program *program) {
    ir_verify(program->graph);
}

static void fuse(ir_program *program) {
    program->fusion = ir_fuse(program->graph, !program->schedule.is_for_gpu, tile_is_wanted(&program->schedule));
}

static void collapse(ir_program *program) {
    ir_collapse(program->fusion);
}

static void specialize(ir_program *program) {
    program->fusion->varied_widths = program->varied_widths;
    program->is_specialized = program->may_specialize && ir_specialize_widths(program->fusion);
}

static void lower(ir_program *program) {
    const fusion *fusion = program->fusion;
    program->stage_count = fusion->stages.count;
    program->stages = ARENA_NEW(&program->graph->arena, ir_stage, program->stage_count);
    for (int i = 0; i < program->stage_count; i++) {
        for (loop_form form = 0; form < FORM_COUNT; form++) {
            /* Scratch for a huge row, or for each of a GPU's many rows, would cost more than it saves. */
            bool recomputes = form == FORM_CHUNKS || program->schedule.is_for_gpu;
            if (schedule_has_form(&program->schedule, form))
                program->stages[i].forms[form] = ir_lower(fusion, fusion->stages.items[i], form, recomputes);
        }
        if (program->lowered_log) {
            text_append(program->lowered_log, "stage %d:\n", i);
            loop_print(program->stages[i].forms[FORM_PLAIN], program->lowered_log);
        }
    }
}

static void schedule(ir_program *program) {
    for (int i = 0; i < program->stage_count; i++) {
        if (program->rewrite_log)
            text_append(program->rewrite_log, "stage %d:\n", i);
        const ir_node *product = program->fusion->stages.items[i]->product;
        if (!product || !tile_stage(program->stages[i].forms, product, &program->schedule, program->rewrite_log))
            schedule_stage(program->stages[i].forms, program->schedule, program->rewrite_log);
    }
}

static void (*const steps[])(ir_program *) = {
    restate,         /* sorts and scatters, in the ways that suit the target */
    verify,          /* simplification has happened as the graph was built */
    fuse,            /* stages, loops and scratch */
    collapse,        /* needs every access of a stage */
    specialize,      /* after collapse: a flat loop has no width */
    lower,           /* to the loop IR */
    schedule,        /* the rewrites that ir/schedule/schedule.c lists */
    ir_find_repeats, /* last, since it compares all that code is generated from */
};

void ir_compile(ir_program *program) {
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        steps[i](program);
}

void ir_print_forms(const ir_stage *stage, text *out) {
    for (loop_form form = 0; form < FORM_COUNT; form++) {
        if (!stage->forms[form])
            continue;
        if (form != FORM_PLAIN)
            text_append(out, "%s:\n", schedule_form_title(form));
        loop_print(stage->forms[form], out);
    }
}

void ir_print_loops(const ir_program *program, text *out) {
    for (int number = 0; number < program->stage_count; number++) {
        const ir_stage *stage = &program->stages[number];
        text_append(out, "stage %d", number);
        if (stage->original)
            text_append(out, " repeats stage %d", (int)(stage->original - program->stages));
        for (int i = 0; ir_shares_code(stage) && i < stage->slots.count; i++)
            text_append(out, "%s %d", i ? "" : ", with a frame of the slots", stage->slots.items[i]);
        text_append(out, stage->original ? "\n" : ":\n");
        if (!stage->original)
            ir_print_forms(stage, out);
    }
}
