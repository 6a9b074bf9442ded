/* Attention, as a sweep of the queries down the keys, with an online softmax.
 *
 *     for each block of keys and each panel of queries, unless a mask hides them from each other:
 *       scores[key, query] = keys times the panel
 *       raise each query's top score, and turn the scores into weights
 *       sums[width, query] = the sums so far, scaled down to the new top, plus the values times the weights
 *     transpose the sums, and run the epilogue
 *
 * With the queries in the lanes, the weights are a panel as they stand, and neither keys nor values are transposed. */
#include "ir/tile/hidden.h"
#include "ir/tile/online.h"
#include "ir/tile/schemes.h"
#include "ir/tile/sweep.h"

typedef struct attention {
    tile_sweep sweep;
    const loop_instr *score, *value;
    tile_range widths;
    sweep_array tops, totals, sums;
    tile_array scales;
    bool skips; /* then the first block may not run, so the sums start from zero */
} attention;

static attention start_group(tiler *t, tile_sweep sweep) {
    const loop *outer = t->rewriter->open;
    attention state = {sweep, online_score(t->nest), online_value(t->nest), tile_range_of(t, t->nest->widths)};
    state.tops = sweep_scratch(t, t->dtype, tile_int(t, 1));
    state.totals = sweep_scratch(t, t->dtype, tile_int(t, 1));
    state.sums = sweep_scratch(t, t->dtype, tile_max(t, tile_count(t, state.widths), tile_int(t, 2)));
    state.scales = tile_scratch(t, t->dtype, tile_int(t, 1), tile_int(t, t->panel_width));
    state.skips = hidden_can_be(t->nest, state.score);
    sweep_open_panels(t, &sweep);
    loop_instr *query = sweep_open_columns(t, &sweep);
    tile_store(t, sweep_own(t, &sweep, state.tops), NULL, query, tile_real(t, ir_lowest_finite(t->dtype)));
    tile_store(t, sweep_own(t, &sweep, state.totals), NULL, query, tile_real(t, 0));
    if (state.skips)
        tile_store(t, sweep_own(t, &sweep, state.sums), tile_open_brief(t, tile_count(t, state.widths)), query,
                   tile_real(t, 0));
    tile_close_to(t, outer);
    return state;
}

static void weigh_scores(tiler *t, const attention *state) {
    const loop *outer = t->rewriter->open;
    const tile_sweep *sweep = &state->sweep;
    tile_array tops = sweep_own(t, sweep, state->tops);
    tile_array totals = sweep_own(t, sweep, state->totals);
    loop_instr *query = sweep_open_columns(t, sweep);
    loop_instr *key = sweep_open_rows(t, sweep, query);
    loop_instr *score = tile_value(t, state->score);
    tile_store(t, sweep->sums, key, query, score);
    loop_instr *highest = tile_fold(t, IR_OP_MAX, score, NULL);
    tile_close(t);
    loop_instr *earlier_top = tile_load(t, tops, NULL, query);
    loop_instr *top = tile_map(t, IR_OP_MAX, earlier_top, tile_total(t, highest, 0), NULL);
    loop_instr *scale = online_weight(t, earlier_top, top);
    tile_store(t, tops, NULL, query, top);
    tile_store(t, state->scales, NULL, query, scale);

    key = tile_open_brief(t, tile_count(t, sweep->rows));
    loop_instr *weight = online_weight(t, tile_load(t, sweep->sums, key, query), top);
    tile_store(t, sweep->sums, key, query, weight);
    loop_instr *total = tile_fold(t, IR_OP_ADD, weight, NULL);
    tile_close(t);
    loop_instr *earlier_total = tile_mul(t, tile_load(t, totals, NULL, query), scale);
    tile_store(t, totals, NULL, query, tile_add(t, earlier_total, tile_total(t, total, 0)));
    tile_close_to(t, outer);
}

static void add_values(tiler *t, const attention *state, const tile_factor *values) {
    const tile_sweep *sweep = &state->sweep;
    loop_instr *adds = state->skips ? tile_bool(t, true) : tile_map(t, IR_OP_NE, sweep->block, tile_int(t, 0), NULL);
    sweep_multiply_lines(
        t, sweep, (tile_product){values, NULL, sweep->sums, sweep_own(t, sweep, state->sums), adds, state->scales});
}

static void run_epilogue(tiler *t, attention *state) {
    const tile_nest *nest = t->nest;
    sweep_open_panels(t, &state->sweep);
    loop_instr *lanes = tile_int(t, t->lanes);
    loop_instr *width = tile_count(t, state->widths);
    tile_array turned = tile_scratch(t, t->dtype, lanes, tile_round_up(t, width, t->lanes));
    tile_range queries = tile_open_pieces(t, tile_up_to(t, tile_count(t, state->sweep.columns)), lanes);
    loop_instr *first = tile_mul(t, tile_open_brief(t, tile_pieces(t, width, lanes)), lanes);
    tile_transpose(t, tile_from(t, turned, NULL, first),
                   tile_from(t, sweep_own(t, &state->sweep, state->sums), first, queries.first));
    tile_close(t);

    loop_instr *row = tile_open_brief(t, tile_count(t, queries));
    loop_instr *query = tile_add(t, queries.first, row);
    loop_instr *top = tile_load(t, sweep_own(t, &state->sweep, state->tops), NULL, query);
    loop_instr *total = tile_load(t, sweep_own(t, &state->sweep, state->totals), NULL, query);
    loop_instr *column = tile_open_lanes(t, tile_up_to(t, width), t->lanes);
    tile_bind(t, nest->columns->index, tile_add(t, state->sweep.columns.first, query));
    tile_bind(t, nest->widths->index, tile_add(t, state->widths.first, column));
    online_bind_state(t, top, total, tile_load(t, turned, row, column));
    tile_put_stores(t);
}

static void skip_if_hidden(tiler *t, const attention *state, tile_range queries) {
    if (state->skips)
        tile_open_if(t, hidden_is_not_all(t, state->score, state->sweep.rows, queries));
}

void tile_attention(tiler *t) {
    const tile_nest *nest = t->nest;
    tile_start_share(t);
    tile_open_batches(t, 1, nest->store_depth);
    attention state = start_group(t, sweep_open_groups(t, nest->store_depth + 1));
    tile_sweep *sweep = &state.sweep;
    const loop *group = t->rewriter->open;
    sweep_open_blocks(t, sweep);
    skip_if_hidden(t, &state, sweep->group);
    sweep_pack_left(t, sweep);
    tile_factor values =
        tile_pack_left(t, (tile_block){state.value, nest->rows, nest->widths, sweep->rows, state.widths},
                       tile_count(t, state.widths), tile_int(t, SWEEP_ROWS));
    sweep_open_panels(t, sweep);
    skip_if_hidden(t, &state, sweep->columns);
    sweep_multiply(t, sweep);
    weigh_scores(t, &state);
    add_values(t, &state, &values);
    tile_close_to(t, group);
    run_epilogue(t, &state);
}
