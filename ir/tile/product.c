/* A product of matrices, and what follows it elementwise.
 *
 *     for each batch, and each block of columns:
 *       for each block of rows:
 *         for each block of steps:
 *           pack the right factor into panels, unless they hold it already
 *           for each band of rows:
 *             for each tile of rows, and each panel:
 *               multiply, into the block's sums
 *               after the last steps, run the epilogue
 *
 * The panels stay in the second cache while the rows stream past them. Only the blocks of steps bear on rounding, and
 * they follow from the length of the sum. So tasks may cut rows and columns in any way. */
#include "ir/tile/few_rows.h"
#include "ir/tile/schemes.h"

enum {
    /* Of one block, for each vector register of the target: CPUs with more of those have larger caches too. */
    STEPS_PER_REGISTER = 32,
    PANEL_BYTES_PER_REGISTER = 16 << 10,
    MOST_COLUMNS = 1024,
    /* A band that is packed by steps has to stay in the first cache, since a tile uses only part of each line. */
    STEPS_OF_TRANSPOSED = 128,
    MOST_STEPS_OF_FEW_ROWS = 4096,
    /* The rows of the left factor that are packed at once. If the panels are kept, a block has no more. */
    BAND_ROWS = 8 * TILE_HEIGHT,
    /* Otherwise it has enough to pay for packing them again. */
    MOST_BLOCK_ROWS = 12 * BAND_ROWS,
};

typedef struct blocking {
    loop_instr *most_steps, *most_panels;
    loop_instr *keeps_panels; /* bool: all the steps are one block */
    loop_instr *has_few_rows; /* bool: there are no panels */
    tile_array panels, sums;
    tile_array are_packed; /* one int64 */
    tile_range rows, columns, steps;
} blocking;

static loop *step_loop(const tiler *t) {
    return t->nest->loops[t->nest->sum.last_depth];
}

static bool has_nested_sum(const tiler *t) {
    return t->nest->sum.first_depth < t->nest->sum.last_depth;
}

/* The size of the fewest pieces of at most `most` that hold `count`, as even as whole `units` allow. */
static loop_instr *even_size(tiler *t, loop_instr *count, loop_instr *most, int unit) {
    count = tile_max(t, count, tile_int(t, 1));
    loop_instr *size = tile_pieces(t, count, tile_pieces(t, count, most));
    return tile_round_up(t, size, unit);
}

/* A left factor that is packed is packed again for each block of columns, so then blocks are better short and wide. */
static int64_t most_steps_of_block(const tiler *t) {
    tile_block left = {t->nest->sum.left, step_loop(t), t->nest->rows};
    int64_t steps = (int64_t)STEPS_PER_REGISTER * t->options->vector_registers;
    if (tile_is_read_in_place(left.value, left.step_loop))
        return steps;
    return tile_runs_along_steps(t, &left) ? steps / 2 : STEPS_OF_TRANSPOSED;
}

static blocking choose_blocks(tiler *t) {
    int64_t registers = t->options->vector_registers;
    blocking blocks = {tile_int(t, most_steps_of_block(t)), .keeps_panels = tile_bool(t, false),
                       .has_few_rows = few_rows_suit(t)};
    if (!has_nested_sum(t)) {
        loop_instr *step_count = tile_value(t, step_loop(t)->length);
        loop_instr *most =
            tile_map(t, IR_OP_SELECT, blocks.has_few_rows, tile_int(t, MOST_STEPS_OF_FEW_ROWS), blocks.most_steps);
        blocks.keeps_panels = tile_map(t, IR_OP_LE, step_count, blocks.most_steps, NULL);
        if (tile_is(blocks.keeps_panels, true))
            most = blocks.most_steps;
        blocks.most_steps = even_size(t, step_count, most, t->lanes);
    }
    int64_t step_bytes = t->panel_width * serrate_dtype_size(t->dtype);
    loop_instr *fitting =
        tile_div(t, tile_int(t, PANEL_BYTES_PER_REGISTER * registers / step_bytes), blocks.most_steps);
    loop_instr *most_panels = tile_int(t, MOST_COLUMNS / t->panel_width);
    most_panels = tile_map(t, IR_OP_SELECT, blocks.has_few_rows, most_panels, tile_min(t, fitting, most_panels));
    loop_instr *column_count = tile_count(t, tile_range_of(t, t->nest->columns));
    blocks.most_panels = even_size(t, tile_pieces(t, column_count, tile_int(t, t->panel_width)), most_panels, 1);
    loop_instr *panel_rows = tile_map(t, IR_OP_SELECT, blocks.has_few_rows, tile_int(t, 0),
                                      tile_mul(t, blocks.most_panels, blocks.most_steps));
    blocks.panels = tile_scratch(t, t->dtype, panel_rows, tile_int(t, t->panel_width));
    blocks.are_packed = tile_scratch(t, SERRATE_INT64, tile_int(t, 1), tile_int(t, 1));
    return blocks;
}

static void pack_right(tiler *t, const blocking *blocks, const tile_block *right) {
    loop_instr *is_stale = tile_map(t, IR_OP_EQ, tile_load(t, blocks->are_packed, NULL, NULL), tile_int(t, 0), NULL);
    tile_open_if(t, tile_map(t, IR_OP_SELECT, blocks->has_few_rows, tile_bool(t, false), is_stale));
    tile_pack_panels(t, right, blocks->panels, blocks->most_steps);
    tile_store(t, blocks->are_packed, NULL, NULL, loop_cast(t->rewriter->program, blocks->keeps_panels, SERRATE_INT64));
    tile_close(t);
}

static void multiply_if(tiler *t, const tile_product *product, loop_instr *vectors, int count) {
    tile_open_if(t, tile_map(t, IR_OP_EQ, vectors, tile_int(t, count), NULL));
    tile_multiply(t, product, TILE_HEIGHT, count);
    tile_close(t);
}

static void multiply_by_panel(tiler *t, const tile_product *product, loop_instr *vectors) {
    int whole = t->panel_width / t->lanes;
    const loop_instr *column_count = tile_count(t, tile_range_of(t, t->nest->columns));
    int64_t known = column_count->kind == LOOP_CONST ? ceil_div(column_count->number, t->lanes) : -1;
    if (known < 0 || known >= whole)
        multiply_if(t, product, vectors, whole);
    if (known >= 0) {
        if (known % whole != 0)
            multiply_if(t, product, vectors, (int)(known % whole));
        return;
    }
    for (int count = whole / 2; count > 0; count /= 2) {
        tile_product part = tile_open_part(t, *product, vectors, count);
        tile_multiply(t, &part, TILE_HEIGHT, count);
        tile_close(t);
    }
}

static void run_epilogue(tiler *t, tile_range rows, tile_range columns, tile_array sums) {
    const tile_nest *nest = t->nest;
    loop_instr *row = tile_open_brief(t, tile_count(t, rows));
    loop_instr *column = tile_open_lanes(t, tile_up_to(t, tile_count(t, columns)), t->options->lanes);
    tile_bind(t, nest->rows->index, tile_add(t, rows.first, row));
    tile_bind(t, nest->columns->index, tile_add(t, columns.first, column));
    tile_bind(t, nest->sum.total, tile_load(t, sums, row, column));
    tile_put_stores(t);
}

/* Each tile runs its own epilogue, whose stores then reach memory while the next tile multiplies. */
static void multiply_band(tiler *t, const blocking *blocks, tile_product band, loop_instr *is_last) {
    tile_range lines = band.left->block.lines;
    loop_instr *height = tile_int(t, TILE_HEIGHT);
    loop_instr *width = tile_int(t, t->panel_width);
    loop_instr *tile = tile_open(t, tile_up_to(t, tile_pieces(t, tile_count(t, lines), height)));
    loop_instr *panel = tile_open_brief(t, tile_pieces(t, tile_count(t, blocks->columns), width));
    tile_range columns = tile_piece(t, blocks->columns, panel, width);
    tile_product product = band;
    product.first_line = tile_mul(t, tile, height);
    product.panel = tile_from(t, band.panel, tile_mul(t, panel, blocks->most_steps), NULL);
    product.sums = tile_from(t, band.sums, product.first_line, tile_mul(t, panel, width));
    loop_instr *vectors = tile_pieces(t, tile_count(t, columns), tile_int(t, t->lanes));
    multiply_by_panel(t, &product, tile_map(t, IR_OP_SELECT, blocks->has_few_rows, tile_int(t, 0), vectors));
    if (!is_last)
        return;
    tile_open_if(t, is_last);
    run_epilogue(t, tile_piece(t, lines, tile, height), columns, product.sums);
}

/* `adds` and `is_last` are bools about the block of steps. If the second is NULL, there is no epilogue. */
static void multiply_block(tiler *t, const blocking *blocks, loop_instr *adds, loop_instr *is_last) {
    const tile_nest *nest = t->nest;
    tile_block right = {nest->sum.right, step_loop(t), nest->columns, blocks->steps, blocks->columns};
    pack_right(t, blocks, &right);
    tile_range lines = tile_open_pieces(t, blocks->rows, tile_int(t, BAND_ROWS));
    tile_factor left = tile_take_left(t, (tile_block){nest->sum.left, step_loop(t), nest->rows, blocks->steps, lines},
                                      tile_int(t, BAND_ROWS), blocks->most_steps);
    tile_array sums = tile_from(t, blocks->sums, tile_sub(t, lines.first, blocks->rows.first), NULL);
    if (!tile_is(blocks->has_few_rows, false)) {
        tile_open_if(t, blocks->has_few_rows);
        few_rows_multiply(t, &left, &right, sums, adds);
        tile_close(t);
    }
    multiply_band(t, blocks, (tile_product){&left, .panel = blocks->panels, .sums = sums, .adds = adds}, is_last);
}

/* There is always a first block, which sets the sums even if it is empty. */
static void sum_over_one_loop(tiler *t, blocking *blocks) {
    blocks->steps = tile_range_of(t, step_loop(t));
    loop_instr *count = tile_max(t, tile_pieces(t, blocks->steps.end, blocks->most_steps), tile_int(t, 1));
    loop_instr *number = tile_int(t, 0);
    if (!tile_is(count, 1)) {
        number = tile_open(t, tile_up_to(t, count));
        blocks->steps = tile_piece(t, blocks->steps, number, blocks->most_steps);
    }
    multiply_block(t, blocks, tile_map(t, IR_OP_NE, number, tile_int(t, 0), NULL),
                   tile_map(t, IR_OP_EQ, tile_add(t, number, tile_int(t, 1)), count, NULL));
}

/* Any of the loops may be empty, so no block is known to be the first or the last. */
static void sum_over_nest(tiler *t, blocking *blocks) {
    const tile_nest *nest = t->nest;
    const loop *outer = t->rewriter->open;
    loop_instr *count = tile_mul(t, tile_count(t, blocks->rows), blocks->sums.stride);
    tile_store(t, blocks->sums, NULL, tile_open_lanes(t, tile_up_to(t, count), t->lanes), tile_real(t, 0));
    tile_close(t);
    for (int depth = nest->sum.first_depth; depth < nest->sum.last_depth; depth++)
        tile_bind(t, nest->loops[depth]->index, tile_open(t, tile_range_of(t, nest->loops[depth])));
    blocks->steps = tile_open_pieces(t, tile_range_of(t, step_loop(t)), blocks->most_steps);
    multiply_block(t, blocks, tile_bool(t, true), NULL);
    tile_close_to(t, outer);
    run_epilogue(t, blocks->rows, blocks->columns, blocks->sums);
}

void tile_matrix_product(tiler *t) {
    const tile_nest *nest = t->nest;
    int batch_depth = nest_last_batch_of_right(nest);
    tile_start_share(t);
    tile_open_batches(t, 1, batch_depth);
    blocking blocks = choose_blocks(t);
    tile_range all_columns =
        tile_spend_share_if(t, blocks.has_few_rows, tile_range_of(t, nest->columns), t->panel_width);
    loop_instr *most_columns = tile_times(t, blocks.most_panels, t->panel_width);
    blocks.columns = tile_open_pieces(t, all_columns, most_columns);
    tile_narrow_share(t, blocks.columns, all_columns);
    tile_store(t, blocks.are_packed, NULL, NULL, tile_int(t, 0));

    tile_open_batches(t, batch_depth + 1, nest->store_depth);
    tile_range own_rows = tile_take_share(t, tile_range_of(t, nest->rows), TILE_HEIGHT);
    loop_instr *most_rows = tile_map(t, IR_OP_SELECT, blocks.keeps_panels, tile_int(t, BAND_ROWS),
                                     even_size(t, tile_count(t, own_rows), tile_int(t, MOST_BLOCK_ROWS), TILE_HEIGHT));
    blocks.sums = tile_scratch(t, t->dtype, most_rows, most_columns);
    blocks.rows = tile_open_pieces(t, own_rows, most_rows);
    (has_nested_sum(t) ? sum_over_nest : sum_over_one_loop)(t, &blocks);
}
