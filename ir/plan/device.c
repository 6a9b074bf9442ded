/* What the runtime needs to know of a stage to launch it on a GPU. */
#include "ir/plan/pipeline.h"

typedef struct description {
    fusion *fusion;
    const fuse_stage *fused;
    arena *lasting;
    LIST(device_divided_loop) divided_loops;
    LIST(device_nest) passes;
    device_scratch *scratches;
} description;

static device_nest nest_of(const description *stage, const loop *inner, const loop *outer) {
    return (device_nest){ir_plan_loop_number(stage->fused, inner->fused_id),
                         ir_plan_loop_number(stage->fused, outer->fused_id)};
}

static bool has_item_for_each_step(const description *stage, const fuse_scratch *scratch) {
    uint32_t dims = scratch->dims;
    for (const fuse_loop *loop = scratch->fill.scope; loop != scratch->home; loop = loop->parent) {
        int dim = 0;
        while (dim < scratch->node->rank && !(dims_have(dims, dim) && scratch->lengths[dim] == loop->length))
            dim++;
        if (dim == scratch->node->rank ||
            !(loop->length->node->on_host || ir_is_length_of_guide(stage->fusion, stage->fused, loop->length)))
            return false;
        dims &= ~dim_bit(dim);
    }
    for (int dim = 0; dim < scratch->node->rank; dim++)
        if (dims_have(dims, dim) && !ir_is_const(scratch->lengths[dim]->node, 1))
            return false;
    return true;
}

/* See device_scratch.is_exact. Schedules number scratch anew, so it is known by the loops of its store. */
static bool is_exact(const description *stage, const loop *fill, const loop *home) {
    bool is_found = false;
    for (int i = 0; i < stage->fused->uses.count; i++) {
        const fuse_scratch *scratch = stage->fused->uses.items[i]->scratch;
        if (!scratch || scratch->fill.scope->id != fill->fused_id || scratch->home->id != home->fused_id)
            continue;
        if (!has_item_for_each_step(stage, scratch))
            return false;
        is_found = true;
    }
    return is_found;
}

static void describe_scratch(description *stage, const loop_instr *instr) {
    const loop_instr *scratch = instr->operands[0];
    if (scratch->kind != LOOP_SCRATCH)
        return;
    device_scratch *described = &stage->scratches[scratch->number];
    if (instr->kind == LOOP_SORT) {
        described->item_bytes *= STAGE_SORT_ROOM;
        return;
    }
    device_nest fill = nest_of(stage, instr->loop, scratch->loop);
    *described = (device_scratch){fill, (int)serrate_dtype_size(scratch->dtype), scratch->is_shared,
                                  is_exact(stage, instr->loop, scratch->loop)};
}

static void describe_loop(description *stage, const loop *loop) {
    if (loop->thread_items && loop->length && loop->fused_id != LOOP_NOT_FUSED)
        LIST_PUSH(stage->lasting, stage->divided_loops,
                  ((device_divided_loop){nest_of(stage, loop, loop->parent), loop->thread_items}));
    if (loop->is_chunked)
        LIST_PUSH(stage->lasting, stage->passes, nest_of(stage, loop, loop->parent));
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner)
            describe_loop(stage, instr->inner);
        else if (instr->kind == LOOP_STORE || instr->kind == LOOP_SORT)
            describe_scratch(stage, instr);
    }
}

/* Its scratch is not the runtime's concern. */
static void describe_tiles(description *stage, const loop_program *program) {
    for (int i = 0; i < program->tile_sides.count; i++) {
        loop_tile_side side = program->tile_sides.items[i];
        if (side.loop->length)
            LIST_PUSH(stage->lasting, stage->divided_loops,
                      ((device_divided_loop){nest_of(stage, side.loop, side.loop->parent), side.size}));
    }
}

const device_stage *ir_describe_device_stage(fusion *fusion, const fuse_stage *fused, const ir_stage *lowered,
                                             arena *lasting) {
    /* The forms have the same fused loops and slots, and each has the tags of those before it. */
    const loop_program *program = lowered->forms[FORM_PLAIN];
    for (loop_form form = 0; form < FORM_COUNT; form++)
        program = lowered->forms[form] ? lowered->forms[form] : program;
    int scratch_count = program->is_tiled ? 0 : program->scratch_count;
    description stage = {fusion, fused, lasting, .scratches = ARENA_NEW(lasting, device_scratch, scratch_count)};
    if (program->is_tiled)
        describe_tiles(&stage, program);
    else
        describe_loop(&stage, program->body);
    LIST(device_slot) slots = {0};
    for (int i = 0; i < program->body->instrs.count; i++) {
        const loop_instr *instr = program->body->instrs.items[i];
        if (loop_reads_frame(instr))
            LIST_PUSH(lasting, slots, ((device_slot){(int)instr->number, instr->kind == LOOP_ADDRESS}));
    }
    const loop *rows = lowered->forms[FORM_PLAIN]->rows;
    device_stage described = {.row_items = rows && rows->thread_items ? rows->thread_items : loop_rows_of_team(program),
                              .slot_count = slots.count,
                              .slots = slots.items,
                              .divided_loop_count = stage.divided_loops.count,
                              .divided_loops = stage.divided_loops.items,
                              .pass_count = stage.passes.count,
                              .passes = stage.passes.items,
                              .total_count = program->total_count,
                              .scratch_count = scratch_count,
                              .scratches = stage.scratches};
    return arena_copy(lasting, &described, sizeof described);
}
