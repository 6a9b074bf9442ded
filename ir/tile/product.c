/* A product of matrices, and what follows it elementwise.
 *
 *     for each batch, and each block of columns:
 *       for each block of rows:
 *         for each block of steps:
 *           pack the right factor into panels, unless they hold it already
 *           for each tile of rows, and each panel: multiply, into the block's sums
 *         run the epilogue over the sums
 *
 * The panels stay in the second cache while the rows stream past them. Only the blocks of steps bear on rounding, and
 * they follow from the length of the sum. So tasks may cut rows and columns in any way. */
#include "ir/tile/schemes.h"

enum {
    /* Of one block, for each vector register of the target: CPUs with more of those have larger caches too. */
    STEPS_PER_REGISTER = 16,
    PANEL_BYTES_PER_REGISTER = 16 << 10,
    MOST_COLUMNS = 1024,
    /* The rows of the left factor that are packed at once. If the panels are kept, a block has no more. */
    BAND_ROWS = 8 * TILE_HEIGHT,
    /* Otherwise it has enough to pay for packing them again. */
    MOST_BLOCK_ROWS = 12 * BAND_ROWS,
};

typedef struct blocking {
    loop_instr *most_steps, *most_panels;
    loop_instr *keeps_panels; /* bool: all the steps are one block */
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

static blocking choose_blocks(tiler *t) {
    int registers = t->options->vector_registers;
    blocking blocks = {tile_int(t, (int64_t)STEPS_PER_REGISTER * registers)};
    blocks.keeps_panels = loop_const(t->rewriter->program, SERRATE_BOOL, false);
    if (!has_nested_sum(t)) {
        loop_instr *step_count = tile_value(t, step_loop(t)->length);
        blocks.keeps_panels = tile_map(t, IR_OP_LE, step_count, blocks.most_steps, NULL);
        blocks.most_steps = even_size(t, step_count, blocks.most_steps, t->lanes);
    }
    int64_t step_bytes = t->panel_width * serrate_dtype_size(t->dtype);
    loop_instr *fitting =
        tile_div(t, tile_int(t, (int64_t)PANEL_BYTES_PER_REGISTER * registers / step_bytes), blocks.most_steps);
    loop_instr *column_count = tile_count(t, tile_range_of(t, t->nest->columns));
    blocks.most_panels = even_size(t, tile_pieces(t, column_count, tile_int(t, t->panel_width)),
                                   tile_min(t, fitting, tile_int(t, MOST_COLUMNS / t->panel_width)), 1);
    blocks.panels =
        tile_scratch(t, t->dtype, tile_mul(t, blocks.most_panels, blocks.most_steps), tile_int(t, t->panel_width));
    blocks.are_packed = tile_scratch(t, SERRATE_INT64, tile_int(t, 1), tile_int(t, 1));
    return blocks;
}

static void pack_right(tiler *t, const blocking *blocks) {
    tile_factor right = {t->nest->sum.right, step_loop(t), t->nest->columns, blocks->steps, blocks->columns};
    tile_open_if(t, tile_map(t, IR_OP_EQ, tile_load(t, blocks->are_packed, NULL, NULL), tile_int(t, 0), NULL));
    tile_pack_panels(t, &right, blocks->panels, blocks->most_steps);
    tile_store(t, blocks->are_packed, NULL, NULL, loop_cast(t->rewriter->program, blocks->keeps_panels, SERRATE_INT64));
    tile_close(t);
}

/* The tiles of `width` columns, `count` of them from the start of the product's panel on. */
static void multiply_across(tiler *t, tile_product product, loop_instr *count, int width, tile_array panel_step) {
    if (count->kind == LOOP_CONST && count->number == 0)
        return;
    loop_instr *number = tile_open_brief(t, count);
    product.panel =
        tile_from(t, product.panel, tile_mul(t, number, panel_step.stride), tile_mul(t, number, panel_step.start));
    product.sums = tile_from(t, product.sums, NULL, tile_times(t, number, width));
    tile_multiply(t, &product, TILE_HEIGHT, width);
    tile_close(t);
}

/* What is left of the last panel goes a vector at a time. */
static void multiply_rows(tiler *t, const blocking *blocks, tile_product product) {
    loop_instr *zero = tile_int(t, 0);
    loop_instr *vectors = tile_pieces(t, tile_count(t, blocks->columns), tile_int(t, t->lanes));
    int per_panel = t->panel_width / t->lanes;
    loop_instr *whole = tile_div(t, vectors, tile_int(t, per_panel));
    multiply_across(t, product, whole, t->panel_width, (tile_array){NULL, zero, blocks->most_steps});
    product.panel = tile_from(t, product.panel, tile_mul(t, whole, blocks->most_steps), NULL);
    product.sums = tile_from(t, product.sums, NULL, tile_times(t, whole, t->panel_width));
    multiply_across(t, product, tile_sub(t, vectors, tile_times(t, whole, per_panel)), t->lanes,
                    (tile_array){NULL, tile_int(t, t->lanes), zero});
}

static void multiply_block(tiler *t, const blocking *blocks, loop_instr *adds) {
    tile_range band = tile_open_pieces(t, blocks->rows, tile_int(t, BAND_ROWS));
    tile_factor left = {t->nest->sum.left, step_loop(t), t->nest->rows, blocks->steps, band};
    if (!tile_is_loaded(&left) || nest_gather_count(t->nest, left.value, left.step_loop))
        tile_pack_left(t, &left, tile_int(t, BAND_ROWS), blocks->most_steps);
    tile_range lines = tile_open_pieces(t, tile_up_to(t, tile_count(t, band)), tile_int(t, TILE_HEIGHT));
    loop_instr *row = tile_add(t, tile_sub(t, band.first, blocks->rows.first), lines.first);
    multiply_rows(t, blocks,
                  (tile_product){&left, lines.first, blocks->panels, tile_from(t, blocks->sums, row, NULL), adds});
}

static void clear_sums(tiler *t, const blocking *blocks) {
    loop_instr *count = tile_mul(t, tile_count(t, blocks->rows), blocks->sums.stride);
    tile_store(t, blocks->sums, NULL, tile_open_lanes(t, tile_up_to(t, count), t->lanes), tile_real(t, 0));
    tile_close(t);
}

/* A lone loop always has a first block, which sets the sums even if it is empty. */
static void sum_block(tiler *t, blocking *blocks) {
    const tile_nest *nest = t->nest;
    const loop *outer = t->rewriter->open;
    loop_instr *adds = loop_const(t->rewriter->program, SERRATE_BOOL, has_nested_sum(t));
    if (has_nested_sum(t))
        clear_sums(t, blocks);
    for (int depth = nest->sum.first_depth; depth < nest->sum.last_depth; depth++)
        tile_bind(t, nest->loops[depth]->index, tile_open(t, tile_range_of(t, nest->loops[depth])));
    blocks->steps = tile_range_of(t, step_loop(t));
    if (blocks->keeps_panels->kind != LOOP_CONST || !blocks->keeps_panels->number) {
        loop_instr *count = tile_pieces(t, blocks->steps.end, blocks->most_steps);
        loop_instr *number = tile_open(t, tile_up_to(t, tile_max(t, count, tile_int(t, !has_nested_sum(t)))));
        blocks->steps = tile_piece(t, blocks->steps, number, blocks->most_steps);
        adds = has_nested_sum(t) ? adds : tile_map(t, IR_OP_NE, number, tile_int(t, 0), NULL);
    }
    pack_right(t, blocks);
    multiply_block(t, blocks, adds);
    tile_close_to(t, outer);
}

static void run_epilogue(tiler *t, const blocking *blocks) {
    const tile_nest *nest = t->nest;
    loop_instr *row = tile_open_brief(t, tile_count(t, blocks->rows));
    tile_array sums = tile_from(t, blocks->sums, row, tile_sub(t, tile_int(t, 0), blocks->columns.first));
    loop_instr *column = tile_open_lanes(t, blocks->columns, t->options->lanes);
    /* The emitter streams only rows whose length it knows to be the same for all. */
    if (column->loop->first)
        column->loop->length = tile_range_of(t, nest->columns).end;
    column->loop->unroll = 2;
    tile_bind(t, nest->rows->index, tile_add(t, blocks->rows.first, row));
    tile_bind(t, nest->columns->index, column);
    tile_bind(t, nest->sum.total, tile_load(t, sums, NULL, column));
    tile_put_stores(t);
}

void tile_matrix_product(tiler *t) {
    const tile_nest *nest = t->nest;
    int batch_depth = nest_last_batch_of_right(nest);
    tile_open_batches(t, 1, batch_depth);
    blocking blocks = choose_blocks(t);
    tile_range all_columns = tile_range_of(t, nest->columns);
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
    sum_block(t, &blocks);
    run_epilogue(t, &blocks);
}
