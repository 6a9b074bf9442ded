/* The schedule for short rows. One row at a time fills few lanes and waits on each fold, so a block of rows goes at
 * once: what belongs to a row has the rows in lanes, and a pass runs flat over all the items of the block, or row by
 * row. */
#include "ir/schedule/rewrites.h"

#include "ir/loops/strides.h"

enum {
    /* The rows of a block fill this many vectors. */
    BLOCK_VECTORS = 2,
    /* The most vectors of items in a row; fewer where a fold is always flat, and so pays for the longest in every row.
     */
    ROW_VECTORS = 4,
    FEWER_ROW_VECTORS = 2,
    /* The arrays of a block are on the stack, and ought to stay in the first cache or two. This is for one row. */
    MOST_BYTES_PER_LANE = 96,
    /* A step that costs more than this gains more from full lanes than its folds lose. */
    LIGHT_STEP = 12,
    /* The mean lengths from which row by row is usually faster: a compromise between SSE2, AVX2 and AVX-512. */
    ONE_FOLD_LENGTH = 9,
    SEVERAL_FOLDS_LENGTH = 6,
};

/* A check that fails is made again by the plain form, so here it needs no details. */
static int operands_read(const loop_instr *instr) {
    return instr->kind == LOOP_CHECK ? 2 : instr->operand_count;
}

/* Flat over a block, an item's counter is right only where it is added to the start of its row, or indexes scratch.
 * A tuple is folded afterwards, a position at a time, so it may take the counter too. */
static bool misreads_counter(const loop_instr *instr, int number, const loop *rows) {
    const loop_instr *operand = instr->operands[number];
    bool is_placed =
        number == 1 && (instr->operands[0]->is_lane_local || (instr->is_position && instr->operands[0]->loop == rows));
    bool is_position = instr->combiner && operand->kind == LOOP_INDEX;
    return operand->loop == instr->loop && loop_is_counter(operand) && !is_placed && !is_position;
}

static loop_instr *add_row_position(loop_program *program, loop *items) {
    loop_instr *position = loop_append(program, &(loop_instr){.kind = LOOP_MAP,
                                                              .dtype = SERRATE_INT64,
                                                              .op = IR_OP_CAST,
                                                              .operand_count = 1,
                                                              .operands = &items->index,
                                                              .loop = items,
                                                              .is_row_position = true});
    for (int i = items->instrs.count - 1; items->instrs.items[i - 1] != items->index; i--) {
        items->instrs.items[i] = items->instrs.items[i - 1];
        items->instrs.items[i - 1] = position;
    }
    return position;
}

/* Gives the other readers of the counter the item's position in its row. Returns false if one reads a count instead. */
static bool use_row_positions(loop_program *program, loop *items) {
    loop_instr *position = NULL;
    for (int i = 0; i < items->instrs.count; i++) {
        loop_instr *instr = items->instrs.items[i];
        for (int j = 0; j < operands_read(instr) && instr != position; j++) {
            if (!misreads_counter(instr, j, program->rows))
                continue;
            if (instr->operands[j] != items->index)
                return false;
            instr->operands[j] = position = position ? position : add_row_position(program, items);
        }
    }
    items->needs_positions = position || loop_count(items, LOOP_SCAN) > 0;
    return true;
}

static int step_cost(const loop *items) {
    int cost = 0;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *instr = items->instrs.items[i];
        cost += instr->kind == LOOP_MAP && instr->pattern == LOOP_VARYING ? ir_ops[instr->op].cost : 0;
    }
    return cost;
}

/* The accesses that need no gather or scatter, in a pass. */
static int run_count(const loop *loop) {
    int count = 0;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->kind == LOOP_LOAD || instr->kind == LOOP_STORE)
            count += instr->operands[1]->pattern != LOOP_VARYING || loop_small_stride(instr);
    }
    return count;
}

/* Returns false if reading at positions in the row, as a flip does, would then take a gather in place of a run. */
static bool put_rows_in_lanes(loop_program *program) {
    loop *rows = program->rows;
    int *run_counts = ARENA_NEW(program->arena, int, rows->instrs.count);
    for (int i = 0; i < rows->instrs.count; i++) {
        loop *items = rows->instrs.items[i]->inner;
        run_counts[i] = items ? run_count(items) : 0;
        if (items && !use_row_positions(program, items))
            return false;
    }
    rows->lanes = BLOCK_VECTORS * rows->short_lanes;
    schedule_patterns(rows, rows);
    for (int i = 0; i < rows->instrs.count; i++) {
        const loop *items = rows->instrs.items[i]->inner;
        if (items && items->needs_positions && run_count(items) < run_counts[i])
            return false;
    }
    return true;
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

/* A flat pass stores each fold's items, unless they are a buffer's own, and goes over them again. So row by row is
 * faster from some mean length on; zero if never. */
static int by_row_length(const loop *items) {
    const loop_instr *fold = NULL;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *instr = items->instrs.items[i];
        if (instr->kind == LOOP_STORE || instr->kind == LOOP_KEPT || instr->combiner ||
            (instr->kind == LOOP_LOAD && !loop_is_run(instr)))
            return 0;
        fold = instr->kind == LOOP_FOLD ? instr : fold;
    }
    if (step_cost(items) > LIGHT_STEP || !fold || items->needs_positions)
        return 0;
    if (loop_count(items, LOOP_FOLD) > 1)
        return SEVERAL_FOLDS_LENGTH;
    return fold->predicate || fold->operands[0]->kind != LOOP_LOAD ? ONE_FOLD_LENGTH : 0;
}

/* What a flat pass keeps of each item of a fold. A tuple's items are then transposed into a second array. */
static int64_t kept_bytes(const loop_instr *fold) {
    int64_t size_bytes = 0;
    for (int i = 0; i < fold->operand_count; i++)
        size_bytes += max_i64(serrate_dtype_size(fold->operands[i]->dtype), 4);
    return fold->combiner ? 2 * size_bytes : size_bytes;
}

/* Adds to `*item_bytes` what the loop's arrays take. */
static bool schedule_items(loop_program *program, loop *items, int64_t *item_bytes) {
    items->unroll = 1;
    items->by_row_length = by_row_length(items);
    if (!items->by_row_length && loop_count(items, LOOP_FOLD) > 0)
        program->longest_row = FEWER_ROW_VECTORS * items->lanes;
    int64_t own_bytes = 0;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *instr = items->instrs.items[i];
        bool is_run = loop_is_item_position(instr);
        if (!spread_value(program, items, instr->predicate))
            return false;
        for (int j = is_run; j < operands_read(instr); j++)
            if (!spread_value(program, items, instr->operands[j]))
                return false;
        if (is_run && instr->operands[1] == items->index)
            program->row_start = instr->operands[0];
        own_bytes += instr->kind == LOOP_FOLD ? kept_bytes(instr) : 0;
    }
    for (int i = 0; i < items->spread.count; i++)
        own_bytes += serrate_dtype_size(items->spread.items[i]->dtype);
    /* One that can go row by row has arrays for few items, which take about a quarter as much. */
    *item_bytes += items->by_row_length ? own_bytes / 4 : own_bytes;
    return items->has_adjoining_runs;
}

/* Whether the starts of the rows are there before the first pass, if any pass has runs. */
static bool has_starts_early(const loop_program *program) {
    if (!program->row_start)
        return true;
    loop_instr *const *next = program->rows->instrs.items;
    while (*next != program->row_start && !(*next)->inner)
        next++;
    return *next == program->row_start;
}

loop_program *schedule_blocks(loop_program *program, const schedule_options *options) {
    loop *rows = program->rows;
    if (!rows || !rows->short_length || options->preference != SCHEDULE_CHEAPEST || !put_rows_in_lanes(program))
        return NULL;
    program->longest_row = ROW_VECTORS * rows->short_lanes;
    int64_t item_bytes = 0;
    for (int i = 0; i < rows->instrs.count; i++) {
        const loop_instr *instr = rows->instrs.items[i];
        if (instr->inner && !schedule_items(program, instr->inner, &item_bytes))
            return NULL;
        if (instr->kind == LOOP_SCRATCH && !instr->is_lane_local)
            return NULL;
        item_bytes += instr->kind == LOOP_SCRATCH ? serrate_dtype_size(instr->dtype) : 0;
    }
    if (item_bytes * ROW_VECTORS > MOST_BYTES_PER_LANE)
        program->longest_row = FEWER_ROW_VECTORS * rows->short_lanes;
    return has_starts_early(program) && item_bytes * FEWER_ROW_VECTORS <= MOST_BYTES_PER_LANE ? program : NULL;
}
