/* Packing factors, and multiplying tiles. */
#include "ir/tile/panels.h"

enum { MOST_HEIGHT = 8, MOST_VECTORS = 4, CACHE_LINE_BYTES = 64 };

static loop_instr *open_vectors(tiler *t, loop_instr *count) {
    return tile_open_lanes(t, tile_up_to(t, count), t->lanes);
}

/* An odd number of cache lines. Rows that are a power of two apart would all compete for the same few sets. */
static loop_instr *padded(tiler *t, loop_instr *stride) {
    int per_line = CACHE_LINE_BYTES / (int)serrate_dtype_size(t->dtype);
    loop_instr *lines = tile_pieces(t, stride, tile_int(t, per_line));
    return tile_times(t, tile_map(t, IR_OP_OR, lines, tile_int(t, 1), NULL), per_line);
}

void tile_transpose(tiler *t, tile_array to, tile_array from) {
    loop_instr *operands[] = {to.address, to.start, to.stride, from.address, from.start, from.stride};
    loop_put(t->rewriter, (loop_instr){.kind = LOOP_TRANSPOSE,
                                       .dtype = t->dtype,
                                       .number = t->lanes,
                                       .operand_count = COUNT_OF(operands),
                                       .operands = operands});
}

static void pack_by_steps(tiler *t, const tile_block *block, tile_array panels, loop_instr *most_steps) {
    loop_instr *line_count = tile_count(t, block->lines);
    loop_instr *width = tile_int(t, t->panel_width);
    loop_instr *step = tile_open_brief(t, tile_count(t, block->steps));
    loop_instr *panel = tile_open_brief(t, tile_pieces(t, line_count, width));
    tile_range lines = tile_piece(t, tile_up_to(t, line_count), panel, width);
    loop_instr *column = open_vectors(t, tile_count(t, lines));
    tile_store(t, tile_from(t, panels, tile_mul(t, panel, most_steps), NULL), step, column,
               tile_block_at(t, block, tile_add(t, lines.first, column), step));
}

/* A vector's worth of lines is read along the steps, and then turned. */
static void pack_by_lines(tiler *t, const tile_block *block, tile_array panels, loop_instr *most_steps) {
    loop_instr *lanes = tile_int(t, t->lanes);
    loop_instr *step_count = tile_count(t, block->steps);
    tile_array strip = tile_scratch(t, t->dtype, lanes, padded(t, most_steps));
    loop_instr *first = tile_mul(t, tile_open_brief(t, tile_pieces(t, tile_count(t, block->lines), lanes)), lanes);

    loop_instr *line = tile_open_brief(t, lanes);
    loop_instr *step = open_vectors(t, step_count);
    tile_store(t, strip, line, step,
               tile_block_at(t, block, tile_clamp(t, tile_add(t, first, line), block->lines), step));
    tile_close(t);
    tile_close(t);

    loop_instr *panel = tile_div(t, first, tile_int(t, t->panel_width));
    panels =
        tile_from(t, panels, tile_mul(t, panel, most_steps), tile_sub(t, first, tile_times(t, panel, t->panel_width)));
    step = tile_mul(t, tile_open_brief(t, tile_pieces(t, step_count, lanes)), lanes);
    tile_transpose(t, tile_from(t, panels, step, NULL), tile_from(t, strip, NULL, step));
}

void tile_pack_panels(tiler *t, const tile_block *block, tile_array panels, loop_instr *most_steps) {
    const loop *outer = t->rewriter->open;
    (tile_runs_along_steps(t, block) ? pack_by_lines : pack_by_steps)(t, block, panels, most_steps);
    tile_close_to(t, outer);
}

tile_factor tile_pack_left(tiler *t, tile_block block, loop_instr *most_lines, loop_instr *most_steps) {
    loop_instr *line_count = tile_count(t, block.lines);
    loop_instr *step_count = tile_count(t, block.steps);
    bool by_step = !tile_runs_along_steps(t, &block);
    tile_array copy =
        tile_scratch(t, t->dtype, by_step ? most_steps : most_lines, padded(t, by_step ? most_lines : most_steps));
    loop_instr *row = tile_open_brief(t, by_step ? step_count : line_count);
    loop_instr *column = open_vectors(t, by_step ? line_count : step_count);
    tile_store(t, copy, row, column, tile_block_at(t, &block, by_step ? column : row, by_step ? row : column));
    tile_close(t);
    tile_close(t);
    return (tile_factor){block, copy, by_step};
}

bool tile_is_read_in_place(const loop_instr *left, loop *step_loop) {
    return left->kind == LOOP_LOAD && !left->predicate && nest_counts_up(left->operands[1], step_loop);
}

tile_factor tile_take_left(tiler *t, tile_block block, loop_instr *most_lines, loop_instr *most_steps) {
    if (tile_is_read_in_place(block.value, block.step_loop))
        return (tile_factor){block};
    return tile_pack_left(t, block, most_lines, most_steps);
}

loop_instr *tile_factor_at(tiler *t, const tile_factor *left, loop_instr *line, loop_instr *step) {
    if (!left->copy.address)
        return tile_block_at(t, &left->block, line, step);
    return left->has_row_for_each_step ? tile_load(t, left->copy, step, line) : tile_load(t, left->copy, line, step);
}

static loop_instr *added_to_earlier(tiler *t, const tile_product *product, loop_instr *sum, loop_instr *row,
                                    loop_instr *column, loop_instr *scale) {
    if (!product->adds || (product->adds->kind == LOOP_CONST && !product->adds->number))
        return sum;
    loop_instr *earlier = tile_load(t, product->sums, row, column);
    loop_instr *both = tile_add(t, scale ? tile_mul(t, earlier, scale) : earlier, sum);
    return tile_map(t, IR_OP_SELECT, product->adds, both, sum);
}

void tile_multiply(tiler *t, const tile_product *product, int height, int vector_count) {
    const tile_factor *left = product->left;
    const loop_instr *line_count = tile_count(t, left->block.lines);
    bool has_tail = line_count->kind != LOOP_CONST || line_count->number % height != 0;
    loop_instr *lane = tile_open_lanes(t, tile_up_to(t, tile_int(t, t->lanes)), t->lanes);
    loop_instr *step = tile_open_brief(t, tile_count(t, left->block.steps));
    loop_instr *columns[MOST_VECTORS];
    loop_instr *rights[MOST_VECTORS];
    for (int i = 0; i < vector_count; i++) {
        columns[i] = tile_add(t, lane, tile_int(t, (int64_t)i * t->lanes));
        rights[i] = tile_load(t, product->panel, step, columns[i]);
    }
    loop_instr *folds[MOST_HEIGHT][MOST_VECTORS];
    for (int row = 0; row < height; row++) {
        loop_instr *line = tile_add(t, product->first_line, tile_int(t, row));
        loop_instr *item =
            tile_factor_at(t, left, row && has_tail ? tile_clamp(t, line, left->block.lines) : line, step);
        for (int i = 0; i < vector_count; i++)
            folds[row][i] = tile_fold(t, IR_OP_ADD, item, rights[i]);
    }
    tile_close(t);
    for (int i = 0; i < vector_count; i++) {
        loop_instr *scale = product->scales.address ? tile_load(t, product->scales, NULL, columns[i]) : NULL;
        for (int row = 0; row < height; row++) {
            loop_instr *sum = tile_total(t, folds[row][i], 0);
            tile_store(t, product->sums, tile_int(t, row), columns[i],
                       added_to_earlier(t, product, sum, tile_int(t, row), columns[i], scale));
        }
    }
    tile_close(t);
}

tile_product tile_open_part(tiler *t, tile_product product, loop_instr *vectors, int count) {
    tile_open_if(
        t, tile_map(t, IR_OP_NE, tile_map(t, IR_OP_AND, vectors, tile_int(t, count), NULL), tile_int(t, 0), NULL));
    loop_instr *column = tile_times(t, tile_map(t, IR_OP_AND, vectors, tile_int(t, -2L * count), NULL), t->lanes);
    product.panel = tile_from(t, product.panel, NULL, column);
    product.sums = tile_from(t, product.sums, NULL, column);
    if (product.scales.address)
        product.scales = tile_from(t, product.scales, NULL, column);
    return product;
}
