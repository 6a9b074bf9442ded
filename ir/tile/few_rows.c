/* Multiplying two rows at a time by a right factor that is not packed. */
#include "ir/tile/few_rows.h"

enum {
    MOST_ROWS = 12,
    PAIR = 2,
    /* The runs of memory that are read side by side. */
    COLUMNS_AT_ONCE = 4,
    STEPS_AT_ONCE = 8,
};

static bool runs_along_steps(tiler *t, const loop_instr *factor, loop *lines) {
    return tile_runs_along_steps(t, &(tile_block){factor, t->nest->loops[t->nest->depth], lines});
}

loop_instr *few_rows_suit(tiler *t) {
    const tile_nest *nest = t->nest;
    bool suits = nest->sum.first_depth == nest->depth && runs_along_steps(t, nest->sum.left, nest->rows);
    /* Further batches would share the panels. */
    for (int depth = nest_last_batch_of_right(nest) + 1; depth <= nest->store_depth; depth++)
        suits &= !nest_is_batch(nest, depth);
    if (!suits)
        return tile_bool(t, false);
    loop_instr *most = tile_int(t, MOST_ROWS);
    /* Each dot product ends by adding up its lanes, which only a long one pays for. */
    if (runs_along_steps(t, nest->sum.right, nest->columns)) {
        loop_instr *vectors = tile_div(t, tile_value(t, nest->loops[nest->depth]->length), tile_int(t, t->lanes));
        most = tile_min(t, most, tile_max(t, vectors, tile_int(t, PAIR)));
    }
    return tile_map(t, IR_OP_LE, tile_count(t, tile_range_of(t, nest->rows)), most, NULL);
}

/* Opens a loop over `range`, and sets `indices` to `count` of them. Those past its end repeat the last. */
static loop_instr *open_several(tiler *t, tile_range range, int count, loop_instr **indices) {
    loop_instr *number = tile_open_brief(t, tile_pieces(t, tile_count(t, range), tile_int(t, count)));
    loop_instr *first = indices[0] = tile_times(t, number, count);
    for (int i = 1; i < count; i++)
        indices[i] = tile_clamp(t, tile_add(t, first, tile_int(t, i)), range);
    return first;
}

static void put_sum(tiler *t, tile_array place, loop_instr *fold, loop_instr *adds) {
    loop_instr *sum = tile_total(t, fold, 0);
    if (!tile_is(adds, false))
        sum = tile_map(t, IR_OP_SELECT, adds, tile_add(t, tile_load(t, place, NULL, NULL), sum), sum);
    tile_store(t, place, NULL, NULL, sum);
}

/* With the steps in the lanes. */
static void take_dot_products(tiler *t, const tile_factor *left, const tile_block *right, tile_array sums,
                              loop_instr *adds) {
    loop_instr *columns[COLUMNS_AT_ONCE];
    loop_instr *rows[PAIR];
    loop_instr *first_column = open_several(t, right->lines, COLUMNS_AT_ONCE, columns);
    sums = tile_from(t, sums, open_several(t, left->block.lines, PAIR, rows), first_column);
    loop_instr *step = tile_open_lanes(t, tile_up_to(t, tile_count(t, right->steps)), t->lanes);
    loop_instr *lefts[] = {tile_factor_at(t, left, rows[0], step), tile_factor_at(t, left, rows[1], step)};
    loop_instr *folds[COLUMNS_AT_ONCE * PAIR];
    for (int i = 0; i < COLUMNS_AT_ONCE * PAIR; i++)
        folds[i] = tile_fold(t, IR_OP_ADD, lefts[i % PAIR], tile_block_at(t, right, columns[i / PAIR], step));
    tile_close(t);
    for (int i = 0; i < COLUMNS_AT_ONCE * PAIR; i++)
        put_sum(t, tile_from(t, sums, tile_int(t, i % PAIR), tile_int(t, i / PAIR)), folds[i], adds);
}

/* With the columns in the lanes. There is always a first pass, which sets the sums. */
static void add_multiples(tiler *t, const tile_factor *left, const tile_block *right, tile_array sums,
                          loop_instr *adds) {
    tile_range all_steps = tile_up_to(t, tile_count(t, right->steps));
    loop_instr *size = tile_int(t, STEPS_AT_ONCE);
    loop_instr *pass = tile_open_brief(t, tile_max(t, tile_pieces(t, all_steps.end, size), tile_int(t, 1)));
    tile_range steps = tile_piece(t, all_steps, pass, size);
    adds = tile_map(t, IR_OP_OR, adds, tile_map(t, IR_OP_NE, pass, tile_int(t, 0), NULL), NULL);
    loop_instr *rows[PAIR];
    loop_instr *first_row = open_several(t, left->block.lines, PAIR, rows);
    loop_instr *column = tile_open_lanes(t, tile_up_to(t, tile_count(t, right->lines)), t->panel_width);
    loop_instr *step = tile_add(t, steps.first, tile_open_brief(t, tile_count(t, steps)));
    loop_instr *folds[PAIR];
    for (int i = 0; i < PAIR; i++)
        folds[i] =
            tile_fold(t, IR_OP_ADD, tile_factor_at(t, left, rows[i], step), tile_block_at(t, right, column, step));
    tile_close(t);
    for (int i = 0; i < PAIR; i++)
        put_sum(t, tile_from(t, sums, tile_add(t, first_row, tile_int(t, i)), column), folds[i], adds);
}

void few_rows_multiply(tiler *t, const tile_factor *left, const tile_block *right, tile_array sums, loop_instr *adds) {
    const loop *outer = t->rewriter->open;
    (tile_runs_along_steps(t, right) ? take_dot_products : add_multiples)(t, left, right, sums, adds);
    tile_close_to(t, outer);
}
