/* The passes, in order. */
#include "ir/plan/pipeline.h"

#include "ir/loops/lower.h"

static void verify(ir_program *program) {
    ir_verify(program->graph);
}

static void fuse(ir_program *program) {
    program->fusion = ir_fuse(program->graph);
}

static void collapse(ir_program *program) {
    ir_collapse(program->fusion);
}

static void specialize(ir_program *program) {
    program->is_specialized = program->may_specialize && ir_specialize_widths(program->fusion);
}

static void lower(ir_program *program) {
    const fusion *fusion = program->fusion;
    program->stage_count = fusion->stages.count;
    program->stages = ARENA_NEW(&program->graph->arena, ir_stage, program->stage_count);
    bool is_for_gpu = program->schedule.is_for_gpu;
    for (int i = 0; i < program->stage_count; i++) {
        const fuse_stage *stage = fusion->stages.items[i];
        program->stages[i] = (ir_stage){ir_lower(fusion, stage, is_for_gpu), ir_lower(fusion, stage, true),
                                        is_for_gpu ? ir_lower(fusion, stage, true) : NULL};
        program->stages[i].chunks->is_chunked = true;
    }
}

static void add_blocks(ir_program *program, int stage) {
    loop_program *rows = program->stages[stage].rows;
    loop_program *blocks = ir_lower(program->fusion, program->fusion->stages.items[stage], false);
    schedule_prefetches(blocks, true);
    schedule_lanes(blocks, &program->schedule);
    schedule_short_rows(blocks);
    if (schedule_blocks(blocks)) {
        rows->blocks = blocks;
        rows->rows->short_length = NULL;
    }
}

static void schedule_for_cpu(ir_program *program, int number) {
    ir_stage *stage = &program->stages[number];
    schedule_prefetches(stage->rows, false);
    schedule_prefetches(stage->chunks, false);
    schedule_lanes(stage->rows, &program->schedule);
    schedule_short_rows(stage->rows);
    if (stage->rows->rows && stage->rows->rows->short_length && program->schedule.preference == SCHEDULE_CHEAPEST)
        add_blocks(program, number);
    if (schedule_chunks(stage->chunks))
        schedule_lanes(stage->chunks, &program->schedule);
    else
        stage->chunks = NULL;
}

static void schedule_for_gpu(ir_program *program, int number) {
    ir_stage *stage = &program->stages[number];
    schedule_threads(stage->rows);
    schedule_teams(stage->teams, program->schedule.preference);
    if (!stage->teams->has_teams)
        stage->teams = NULL;
    if (schedule_chunks(stage->chunks))
        schedule_teams(stage->chunks, program->schedule.preference);
    else
        stage->chunks = NULL;
}

static void schedule(ir_program *program) {
    for (int i = 0; i < program->stage_count; i++)
        (program->schedule.is_for_gpu ? schedule_for_gpu : schedule_for_cpu)(program, i);
}

static void (*const passes[])(ir_program *) = {
    verify,     /* simplification has happened as the graph was built */
    fuse,       /* stages, loops and scratch */
    collapse,   /* needs every access of a stage */
    specialize, /* after collapse: a flat loop has no width */
    lower,      /* to the loop IR */
    schedule,   /* lanes, short rows, teams and chunks */
};

void ir_compile(ir_program *program) {
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        passes[i](program);
}

void ir_print_loops(const ir_program *program, text *out) {
    for (int i = 0; i < program->stage_count; i++) {
        text_append(out, "stage %d:\n", i);
        loop_print(program->stages[i].rows, out);
        if (program->stages[i].rows->blocks) {
            text_append(out, "for a block of short rows:\n");
            loop_print(program->stages[i].rows->blocks, out);
        }
        if (program->stages[i].teams) {
            text_append(out, "for a team of threads on each row:\n");
            loop_print(program->stages[i].teams, out);
        }
        if (program->stages[i].chunks) {
            text_append(out, "for a huge row:\n");
            loop_print(program->stages[i].chunks, out);
        }
    }
}
