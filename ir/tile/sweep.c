/* Sweeping a panel down the rows of a product. */
#include "ir/tile/sweep.h"

enum {
    /* A tile of one vector needs this many sums to keep the multipliers busy. */
    NARROW_HEIGHT = 8,
    LOW_HEIGHT = 4,
    /* Enough columns to pay for packing each block of rows. */
    GROUP_COLUMNS = 256,
    /* Columns that tasks share come in at least this many groups, if they can. */
    SHARED_GROUPS = 16,
};

static loop *step_loop(const tiler *t) {
    return t->nest->loops[t->nest->depth];
}

sweep_array sweep_scratch(tiler *t, serrate_dtype dtype, loop_instr *row_count) {
    loop_instr *height = tile_is(row_count, 1)
                             ? row_count
                             : tile_round_up(t, tile_add(t, row_count, tile_int(t, NARROW_HEIGHT)), t->lanes);
    loop_instr *rows = tile_times(t, height, GROUP_COLUMNS / t->panel_width);
    return (sweep_array){tile_scratch(t, dtype, rows, tile_int(t, t->panel_width)), height};
}

static tile_array block_scratch(tiler *t) {
    return tile_scratch(t, t->dtype, tile_int(t, SWEEP_ROWS + NARROW_HEIGHT), tile_int(t, t->panel_width));
}

/* They go from both ends to the middle, so that any stretch of them is a fair share under a causal mask. */
static tile_range open_own_groups(tiler *t, bool has_batches_inside) {
    tile_range all = tile_range_of(t, t->nest->columns);
    loop_instr *width = tile_int(t, GROUP_COLUMNS);
    if (!has_batches_inside) {
        loop_instr *shared =
            tile_round_up(t, tile_pieces(t, tile_count(t, all), tile_int(t, SHARED_GROUPS)), t->panel_width);
        width = tile_map(t, IR_OP_SELECT, tile_has_whole_share(t), width, tile_min(t, width, shared));
    }
    tile_range turns = tile_up_to(t, tile_pieces(t, tile_count(t, all), width));
    loop_instr *turn = has_batches_inside ? tile_open_shared(t, turns) : tile_open(t, tile_take_share(t, turns, 1));
    loop_instr *half = tile_map(t, IR_OP_SHR, turn, tile_int(t, 1), NULL);
    loop_instr *is_even = tile_map(t, IR_OP_EQ, tile_add(t, half, half), turn, NULL);
    loop_instr *from_end = tile_sub(t, tile_sub(t, turns.end, tile_int(t, 1)), half);
    return tile_piece(t, all, tile_map(t, IR_OP_SELECT, is_even, half, from_end), width);
}

tile_sweep sweep_open_groups(tiler *t, int first_depth) {
    const tile_nest *nest = t->nest;
    bool has_batches = false;
    for (int depth = first_depth; depth <= nest->store_depth; depth++)
        has_batches |= nest_is_batch(nest, depth);
    tile_sweep sweep = {open_own_groups(t, has_batches), .sums = block_scratch(t)};
    tile_block right = {nest->sum.right, step_loop(t), nest->columns, tile_range_of(t, step_loop(t)), sweep.group};
    sweep.panels = sweep_scratch(t, t->dtype, tile_max(t, right.steps.end, tile_int(t, t->lanes)));
    tile_pack_panels(t, &right, sweep.panels.all, sweep.panels.height);
    if (!has_batches)
        return sweep;
    /* Each batch is one piece of work, for the task whose share it ends in. */
    tile_open_batches(t, first_depth, nest->store_depth);
    tile_open(t, tile_take_share(t, tile_up_to(t, tile_int(t, 1)), 1));
    return sweep;
}

void sweep_open_panels(tiler *t, tile_sweep *sweep) {
    loop_instr *width = tile_int(t, t->panel_width);
    loop_instr *count = tile_pieces(t, tile_count(t, sweep->group), width);
    sweep->panel = tile_open_brief(t, count);
    sweep->columns = tile_piece(t, sweep->group, sweep->panel, width);
}

void sweep_open_blocks(tiler *t, tile_sweep *sweep) {
    tile_range all = tile_range_of(t, t->nest->rows);
    loop_instr *size = tile_int(t, SWEEP_ROWS);
    sweep->block = tile_open(t, tile_up_to(t, tile_max(t, tile_pieces(t, all.end, size), tile_int(t, 1))));
    sweep->rows = tile_piece(t, all, sweep->block, size);
}

static void multiply_down(tiler *t, tile_product product, int height, int vector_count) {
    loop_instr *count = tile_pieces(t, tile_count(t, product.left->block.lines), tile_int(t, height));
    product.first_line = tile_times(t, tile_open_brief(t, count), height);
    product.sums = tile_from(t, product.sums, product.first_line, NULL);
    tile_multiply(t, &product, height, vector_count);
    tile_close(t);
}

/* Lower tiles are a little slower, but may waste fewer lines. */
static int whole_height(tiler *t, const tile_factor *left) {
    const loop_instr *count = tile_count(t, left->block.lines);
    int64_t padded = ceil_div(count->number, TILE_HEIGHT) * TILE_HEIGHT;
    bool is_wasteful = count->kind == LOOP_CONST && count->number % LOW_HEIGHT == 0 && padded * 15 > count->number * 16;
    return is_wasteful ? LOW_HEIGHT : TILE_HEIGHT;
}

void sweep_multiply_lines(tiler *t, const tile_sweep *sweep, tile_product product) {
    loop_instr *vectors = tile_pieces(t, tile_count(t, sweep->columns), tile_int(t, t->lanes));
    int whole = t->panel_width / t->lanes;
    tile_open_if(t, tile_map(t, IR_OP_EQ, vectors, tile_int(t, whole), NULL));
    multiply_down(t, product, whole_height(t, product.left), whole);
    tile_close(t);

    for (int count = whole / 2; count > 0; count /= 2) {
        multiply_down(t, tile_open_part(t, product, vectors, count), NARROW_HEIGHT, count);
        tile_close(t);
    }
}

/* Marks what depends on the product, and packs the values that those read if that saves gathers. */
static void pack_other_operands(tiler *t, tile_sweep *sweep) {
    const tile_nest *nest = t->nest;
    bool *follows = ARENA_NEW(nest->program->arena, bool, nest->program->instr_count);
    follows[nest->sum.total->id] = true;
    for (int i = 0; i < nest->rows->instrs.count; i++) {
        const loop_instr *instr = nest->rows->instrs.items[i];
        for (int j = 0; j < instr->operand_count; j++)
            follows[instr->id] |= follows[instr->operands[j]->id];
        for (int j = 0; j < instr->operand_count && instr->kind == LOOP_MAP && follows[instr->id]; j++) {
            const loop_instr *value = instr->operands[j];
            if (follows[value->id] || sweep->packed_count == SWEEP_MOST_PACKED || value->loop != nest->rows ||
                (value->dtype != t->dtype && value->dtype != SERRATE_BOOL) ||
                nest_gather_count(nest, value, nest->rows) >= nest_gather_count(nest, value, nest->columns))
                continue;
            tile_array block = sweep->blocks[sweep->packed_count] = block_scratch(t);
            sweep->packed[sweep->packed_count++] = value;
            tile_pack_panels(t, &(tile_block){value, nest->rows, nest->columns, sweep->rows, sweep->columns}, block,
                             tile_int(t, SWEEP_ROWS));
        }
    }
}

/* The keys of one head are short runs that lie far apart, and would evict each other. */
void sweep_pack_left(tiler *t, tile_sweep *sweep) {
    const tile_nest *nest = t->nest;
    tile_block left = {nest->sum.left, step_loop(t), nest->rows, tile_range_of(t, step_loop(t)), sweep->rows};
    sweep->left = (t->nest->widths ? tile_pack_left : tile_take_left)(t, left, tile_int(t, SWEEP_ROWS), left.steps.end);
}

void sweep_multiply(tiler *t, tile_sweep *sweep) {
    sweep_multiply_lines(
        t, sweep, (tile_product){&sweep->left, .panel = sweep_own(t, sweep, sweep->panels), .sums = sweep->sums});
    pack_other_operands(t, sweep);
}

loop_instr *sweep_open_columns(tiler *t, const tile_sweep *sweep) {
    loop_instr *lanes = tile_int(t, t->lanes);
    tile_range all = tile_up_to(t, tile_count(t, sweep->columns));
    tile_range vector = tile_piece(t, all, tile_open_brief(t, tile_pieces(t, all.end, lanes)), lanes);
    loop_instr *lane = tile_open_vector(t, tile_count(t, vector));
    tile_bind(t, t->nest->columns->index, tile_add(t, tile_add(t, sweep->columns.first, vector.first), lane));
    return tile_add(t, vector.first, lane);
}

loop_instr *sweep_open_rows(tiler *t, const tile_sweep *sweep, loop_instr *column) {
    loop_instr *row = tile_open_brief(t, tile_count(t, sweep->rows));
    tile_bind(t, t->nest->rows->index, tile_add(t, sweep->rows.first, row));
    tile_bind(t, t->nest->sum.total, tile_load(t, sweep->sums, row, column));
    for (int i = 0; i < sweep->packed_count; i++)
        tile_bind(
            t, sweep->packed[i],
            loop_cast(t->rewriter->program, tile_load(t, sweep->blocks[i], row, column), sweep->packed[i]->dtype));
    return row;
}
