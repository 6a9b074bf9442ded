/* The schedule for short rows. One row at a time fills few lanes and waits on each fold, so a block of rows goes at
 * once: what belongs to a row has the rows in lanes, and each pass runs flat over all the items of the block. */
#include "ir/schedule.h"

/* The arrays of a block are on the stack, and ought to stay in the first cache or two. */
enum { MOST_BYTES_PER_ITEM = 48 };

/* A check that fails is made again by the program for single rows, so here it needs no details. */
static int operands_read(const loop_instr *instr) {
    return instr->kind == LOOP_CHECK ? 2 : instr->operand_count;
}

/* Flat over a block, an item's counter is right only where it is added to the start of its row, or indexes scratch. */
static bool can_run_flat(const loop_instr *instr, const loop *rows) {
    for (int i = 0; i < operands_read(instr); i++) {
        const loop_instr *operand = instr->operands[i];
        bool is_placed =
            i == 1 && (instr->operands[0]->is_lane_local || (instr->is_position && instr->operands[0]->loop == rows));
        if (operand->loop == instr->loop && loop_is_counter(operand) && !is_placed)
            return false;
    }
    return instr->kind != LOOP_SCAN;
}

static bool spread_value(loop_program *program, loop *items, loop_instr *value) {
    if (!value || value->loop != program->rows || value->pattern == LOOP_UNIFORM)
        return true;
    for (int i = 0; i < items->spread.count; i++)
        if (items->spread.items[i] == value)
            return true;
    LIST_PUSH(program->arena, items->spread, value);
    return value->pattern == LOOP_VARYING;
}

/* Adds to `*item_bytes` what the loop's arrays take. */
static bool schedule_items(loop_program *program, loop *items, int64_t *item_bytes) {
    items->unroll = 1;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *instr = items->instrs.items[i];
        bool is_run = loop_is_item_position(instr);
        if (!can_run_flat(instr, program->rows) || !spread_value(program, items, instr->predicate))
            return false;
        for (int j = is_run; j < operands_read(instr); j++)
            if (!spread_value(program, items, instr->operands[j]))
                return false;
        if (is_run && instr->operands[1] == items->index)
            program->row_start = instr->operands[0];
        *item_bytes += instr->kind == LOOP_FOLD ? max_i64(serrate_dtype_size(instr->dtype), 4) : 0;
    }
    for (int i = 0; i < items->spread.count; i++)
        *item_bytes += serrate_dtype_size(items->spread.items[i]->dtype);
    return items->has_adjoining_runs;
}

bool schedule_blocks(loop_program *program) {
    loop *rows = program->rows;
    rows->lanes = SCHEDULE_BLOCK_VECTORS * rows->short_lanes;
    schedule_patterns(rows, rows);
    int64_t item_bytes = 0;
    for (int i = 0; i < rows->instrs.count; i++) {
        const loop_instr *instr = rows->instrs.items[i];
        if (instr->inner && !schedule_items(program, instr->inner, &item_bytes))
            return false;
        if (instr->kind == LOOP_SCRATCH && !instr->is_lane_local)
            return false;
        item_bytes += instr->kind == LOOP_SCRATCH ? serrate_dtype_size(instr->dtype) : 0;
    }
    /* The starts must be there before the first pass, to tell whether the block suits. */
    return program->row_start && program->row_start->order == 0 && item_bytes <= MOST_BYTES_PER_ITEM;
}
