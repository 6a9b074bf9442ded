/* Attention on a GPU. A tile of the result has queries down it, and the elements of a value across.
 *
 *     for each block of keys, unless a mask hides it from the queries:
 *       scores[query, key] = a tile of the product, in registers
 *       raise each query's top score, and scale its sums down to that
 *       for each quarter of the keys: stage their weights and their values, and add the product to the sums
 *
 * The threads of a query each add up their own weights, and bring those totals together at the end. */
#include "ir/tile/hidden.h"
#include "ir/tile/online.h"
#include "ir/tile/schemes.h"
#include "ir/tile/team.h"

#include <math.h>

typedef struct attention {
    team_tile tile;
    team_side keys;
    tile_array tops, totals, sums, scores; /* registers */
} attention;

static void bind_own_line(tiler *t, team_side side, int number) {
    loop_instr *line = tile_clamp(t, team_own_line(t, side, tile_int(t, number)), side.range);
    tile_bind(t, side.loop->index, tile_add(t, side.range.first, line));
}

/* Keys past the last score -inf. */
static void find_scores(tiler *t, attention *state) {
    const tile_nest *nest = t->nest;
    team_tile tile = state->tile;
    tile.across = state->keys;
    state->scores = team_registers(t, TEAM_OWN, 0);
    team_sum(t, &tile, nest->sum.right, nest->sum.left, state->scores);
    for (int i = 0; i < TEAM_OWN * TEAM_OWN; i++) {
        bind_own_line(t, tile.down, i / TEAM_OWN);
        bind_own_line(t, tile.across, i % TEAM_OWN);
        tile_bind(t, nest->sum.total, tile_load(t, state->scores, NULL, tile_int(t, i)));
        loop_instr *key = team_own_line(t, tile.across, tile_int(t, i % TEAM_OWN));
        loop_instr *exists = tile_map(t, IR_OP_LT, key, tile_count(t, tile.across.range), NULL);
        loop_instr *score = tile_value(t, online_score(nest));
        tile_store(t, state->scores, NULL, tile_int(t, i),
                   tile_map(t, IR_OP_SELECT, exists, score, tile_real(t, -INFINITY)));
    }
}

static void scale_row(tiler *t, tile_array registers, loop_instr *row, loop_instr *scale) {
    for (int64_t column = 0; column < registers.stride->number; column++) {
        loop_instr *earlier = tile_load(t, registers, row, tile_int(t, column));
        tile_store(t, registers, row, tile_int(t, column), tile_mul(t, earlier, scale));
    }
}

static void raise_tops(tiler *t, const attention *state) {
    loop_instr *earlier[TEAM_OWN];
    for (int i = 0; i < TEAM_OWN; i++) {
        loop_instr *top = earlier[i] = tile_load(t, state->tops, tile_int(t, i), NULL);
        for (int j = 0; j < TEAM_OWN; j++)
            top = tile_max(t, top, tile_load(t, state->scores, tile_int(t, i), tile_int(t, j)));
        tile_store(t, state->tops, tile_int(t, i), NULL, top);
    }
    team_fold_across(t, &state->tile, IR_OP_MAX, state->tops);
    for (int i = 0; i < TEAM_OWN; i++) {
        loop_instr *scale = online_weight(t, earlier[i], tile_load(t, state->tops, tile_int(t, i), NULL));
        scale_row(t, state->totals, tile_int(t, i), scale);
        scale_row(t, state->sums, tile_int(t, i), scale);
    }
}

/* In each quarter, a thread has the scores of one key. */
static void add_values(tiler *t, const attention *state) {
    const team_tile *tile = &state->tile;
    loop_instr *side = tile_int(t, TEAM_SIDE);
    loop_instr *quarter = tile_open(t, tile_up_to(t, tile_pieces(t, tile_count(t, state->keys.range), side)));
    for (int i = 0; i < TEAM_OWN; i++) {
        loop_instr *row = tile_int(t, i);
        loop_instr *score = team_pick(t, state->scores, i, quarter);
        loop_instr *weight = online_weight(t, score, tile_load(t, state->tops, row, NULL));
        tile_store(t, state->totals, row, NULL, tile_add(t, tile_load(t, state->totals, row, NULL), weight));
        tile_store(t, tile->left, state->keys.own, team_own_line(t, tile->down, row), weight);
    }
    team_stage(t, tile->right, online_value(t->nest), state->keys.loop, tile_piece(t, state->keys.range, quarter, side),
               tile->across);
    team_multiply(t, tile, state->sums);
    tile_close(t);
}

static void run_epilogue(tiler *t, const attention *state) {
    team_fold_across(t, &state->tile, IR_OP_ADD, state->totals);
    loop_instr *query = team_open_own(t, state->tile.down);
    loop_instr *top = tile_load(t, team_pick_row(t, state->tops, query), NULL, NULL);
    loop_instr *total = tile_load(t, team_pick_row(t, state->totals, query), NULL, NULL);
    tile_array sums = team_pick_row(t, state->sums, query);
    online_bind_state(t, top, total, team_pick(t, sums, 0, team_open_own(t, state->tile.across)));
    tile_put_stores(t);
}

void tile_attention_for_teams(tiler *t) {
    const tile_nest *nest = t->nest;
    attention state = {team_open_tiles(t, nest->columns, nest->widths)};
    const loop *of_tile = t->rewriter->open;
    state.tops = team_registers(t, 1, ir_lowest_finite(t->dtype));
    state.totals = team_registers(t, 1, 0);
    state.sums = team_registers(t, TEAM_OWN, 0);
    tile_range keys = tile_open_pieces(t, tile_range_of(t, nest->rows), tile_int(t, TEAM_TILE));
    state.keys = (team_side){nest->rows, keys, state.tile.across.own};
    if (hidden_can_be(nest, online_score(nest)))
        tile_open_if(t, hidden_is_not_all(t, online_score(nest), keys, state.tile.down.range));
    find_scores(t, &state);
    raise_tops(t, &state);
    add_values(t, &state);
    tile_close_to(t, of_tile);
    run_epilogue(t, &state);
}
