/* Dealing tiles to the teams of a GPU, and multiplying through the group's memory. */
#include "ir/tile/team.h"

#include "runtime/device/device.h"

_Static_assert((TEAM_SIDE * TEAM_SIDE) == DEVICE_GROUP_SIZE, "a team is a whole group");

/* With two to spare, a warp that writes two lines down the steps meets each bank once. */
enum { STAGED_STRIDE = TEAM_TILE + 2 };

static loop_instr *remainder_of(tiler *t, loop_instr *a, loop_instr *b) {
    return tile_is(b, 1) ? tile_int(t, 0) : tile_map(t, IR_OP_REM, a, b, NULL);
}

static void barrier(tiler *t) {
    loop_put(t->rewriter, (loop_instr){.kind = LOOP_BARRIER});
}

/* --- Which tiles --- */

static int size_along(const team_tile *tile, const loop *source) {
    return source == tile->down.loop || source == tile->across.loop ? TEAM_TILE : 1;
}

/* The launch divides the stage's rows. Of the other loops over the result, each team goes through those that lengths
 * depend on. The rest span a grid of tiles, which the chunks of a row take in turn. */
static bool is_in_grid(const tile_nest *nest, const loop *source) {
    return source->length && !(nest_length_needs(nest, 1, nest->depth) & nest_bit(source));
}

static void take_piece(tiler *t, team_tile *tile, const loop *source, tile_range piece) {
    if (size_along(tile, source) == 1)
        tile_bind(t, source->index, piece.first);
    else
        (source == tile->down.loop ? &tile->down : &tile->across)->range = piece;
}

static loop_instr *count_pieces(tiler *t, const team_tile *tile, const loop *source) {
    return tile_pieces(t, tile_value(t, source->length), tile_int(t, size_along(tile, source)));
}

/* Returns how many tiles the grid has. */
static loop_instr *open_up_to_grid(tiler *t, team_tile *tile) {
    const tile_nest *nest = t->nest;
    loop_program *program = t->rewriter->program;
    loop_instr *count = tile_int(t, 1);
    for (int depth = 1; depth <= nest->store_depth; depth++) {
        const loop *source = nest->loops[depth];
        if (is_in_grid(nest, source)) {
            count = tile_mul(t, count, count_pieces(t, tile, source));
        } else if (source->length) {
            tile_bind(t, source->index, tile_open(t, tile_range_of(t, source)));
            continue;
        } else {
            take_piece(t, tile, source, tile_range_of(t, source));
        }
        LIST_PUSH(program->arena, program->tile_sides, ((loop_tile_side){source, size_along(tile, source)}));
    }
    return count;
}

static void open_grid(tiler *t, team_tile *tile, loop_instr *count) {
    const tile_nest *nest = t->nest;
    loop_instr *chunk = tile_task_value(t, TASK_CHUNK);
    loop_instr *chunk_count = tile_task_value(t, TASK_CHUNK_COUNT);
    loop_instr *turn = tile_open(t, tile_up_to(t, tile_pieces(t, tile_sub(t, count, chunk), chunk_count)));
    loop_instr *number = tile_add(t, chunk, tile_mul(t, turn, chunk_count));
    for (int depth = nest->store_depth; depth > 0; depth--) {
        const loop *source = nest->loops[depth];
        if (!is_in_grid(nest, source))
            continue;
        loop_instr *pieces = count_pieces(t, tile, source);
        loop_instr *size = tile_int(t, size_along(tile, source));
        take_piece(t, tile, source, tile_piece(t, tile_range_of(t, source), remainder_of(t, number, pieces), size));
        number = tile_div(t, number, pieces);
    }
}

static tile_array group_memory(tiler *t) {
    tile_array array = tile_scratch(t, t->dtype, tile_int(t, TEAM_SIDE), tile_int(t, STAGED_STRIDE));
    array.address->is_shared = true;
    return array;
}

team_tile team_open_tiles(tiler *t, loop *down, loop *across) {
    t->rewriter->program->has_teams = true;
    loop_instr *thread = tile_task_value(t, TASK_THREAD);
    loop_instr *side = tile_int(t, TEAM_SIDE);
    team_tile tile = {{down}, {across}};
    tile.down.own = tile_div(t, thread, side);
    tile.across.own = remainder_of(t, thread, side);
    tile.left = group_memory(t);
    tile.right = group_memory(t);
    open_grid(t, &tile, open_up_to_grid(t, &tile));
    return tile;
}

/* --- Registers --- */

static tile_array unset_registers(tiler *t, int row_count, loop_instr *column_count) {
    tile_array array = tile_scratch(t, t->dtype, tile_int(t, row_count), column_count);
    array.address->is_register = true;
    return array;
}

tile_array team_registers(tiler *t, int column_count, double value) {
    tile_array array = unset_registers(t, TEAM_OWN, tile_int(t, column_count));
    for (int i = 0; i < TEAM_OWN * column_count; i++)
        tile_store(t, array, NULL, tile_int(t, i), tile_real(t, value));
    return array;
}

/* Of the elements that are `gap` apart from `first` on. */
static loop_instr *pick(tiler *t, tile_array registers, int64_t first, int64_t gap, loop_instr *number) {
    loop_instr *picked = tile_load(t, registers, NULL, tile_int(t, first));
    for (int i = 1; i < TEAM_OWN; i++) {
        loop_instr *next = tile_load(t, registers, NULL, tile_int(t, first + (i * gap)));
        picked = tile_map(t, IR_OP_SELECT, tile_map(t, IR_OP_EQ, number, tile_int(t, i), NULL), next, picked);
    }
    return picked;
}

loop_instr *team_pick(tiler *t, tile_array registers, int row, loop_instr *column) {
    return pick(t, registers, row * registers.stride->number, 1, column);
}

tile_array team_pick_row(tiler *t, tile_array registers, loop_instr *row) {
    int64_t width = registers.stride->number;
    tile_array picked = unset_registers(t, 1, registers.stride);
    for (int64_t column = 0; column < width; column++)
        tile_store(t, picked, NULL, tile_int(t, column), pick(t, registers, column, width, row));
    return picked;
}

loop_instr *team_open_own(tiler *t, team_side side) {
    loop_instr *left_over = tile_sub(t, tile_count(t, side.range), side.own);
    loop_instr *number = tile_open(t, tile_up_to(t, tile_pieces(t, left_over, tile_int(t, TEAM_SIDE))));
    tile_bind(t, side.loop->index, tile_add(t, side.range.first, team_own_line(t, side, number)));
    return number;
}

/* --- The group's memory --- */

/* Neighbouring threads read neighbouring memory. Missing lines repeat the last, so that no load needs a branch. */
void team_stage(tiler *t, tile_array to, const loop_instr *value, loop *step_loop, tile_range steps, team_side side) {
    tile_block block = {value, step_loop, side.loop, steps, side.range};
    bool along_steps = tile_runs_along_steps(t, &block);
    int run = along_steps ? TEAM_SIDE : TEAM_TILE;
    loop_instr *thread = tile_task_value(t, TASK_THREAD);
    loop_instr *along = remainder_of(t, thread, tile_int(t, run));
    for (int first = 0; first < TEAM_SIDE * TEAM_TILE; first += DEVICE_GROUP_SIZE) {
        loop_instr *other = tile_add(t, tile_div(t, thread, tile_int(t, run)), tile_int(t, first / run));
        loop_instr *step = along_steps ? along : other;
        loop_instr *line = along_steps ? other : along;
        loop_instr *item = tile_block_at(t, &block, tile_clamp(t, line, side.range), tile_clamp(t, step, steps));
        loop_instr *exists = tile_map(t, IR_OP_LT, step, tile_count(t, steps), NULL);
        tile_store(t, to, step, line, tile_map(t, IR_OP_SELECT, exists, item, tile_real(t, 0)));
    }
}

static void load_own_lines(tiler *t, tile_array staged, team_side side, loop_instr *step, loop_instr **items) {
    for (int i = 0; i < TEAM_OWN; i++)
        items[i] = tile_load(t, staged, step, team_own_line(t, side, tile_int(t, i)));
}

void team_multiply(tiler *t, const team_tile *tile, tile_array sums) {
    barrier(t);
    loop_instr *step = tile_open(t, tile_up_to(t, tile_int(t, TEAM_SIDE)));
    loop_instr *lefts[TEAM_OWN];
    loop_instr *rights[TEAM_OWN];
    load_own_lines(t, tile->left, tile->down, step, lefts);
    load_own_lines(t, tile->right, tile->across, step, rights);
    loop_instr *folds[TEAM_OWN * TEAM_OWN];
    for (int i = 0; i < TEAM_OWN * TEAM_OWN; i++)
        folds[i] = tile_fold(t, IR_OP_ADD, lefts[i / TEAM_OWN], rights[i % TEAM_OWN]);
    tile_close(t);
    for (int i = 0; i < TEAM_OWN * TEAM_OWN; i++) {
        loop_instr *earlier = tile_load(t, sums, NULL, tile_int(t, i));
        tile_store(t, sums, NULL, tile_int(t, i), tile_add(t, earlier, tile_total(t, folds[i], 0)));
    }
    barrier(t);
}

void team_sum(tiler *t, const team_tile *tile, const loop_instr *down, const loop_instr *across, tile_array sums) {
    const tile_nest *nest = t->nest;
    const loop *outer = t->rewriter->open;
    for (int depth = nest->sum.first_depth; depth < nest->sum.last_depth; depth++)
        tile_bind(t, nest->loops[depth]->index, tile_open(t, tile_range_of(t, nest->loops[depth])));
    loop *step_loop = nest->loops[nest->sum.last_depth];
    tile_range steps = tile_open_pieces(t, tile_range_of(t, step_loop), tile_int(t, TEAM_SIDE));
    team_stage(t, tile->left, down, step_loop, steps, tile->down);
    team_stage(t, tile->right, across, step_loop, steps, tile->across);
    team_multiply(t, tile, sums);
    tile_close_to(t, outer);
}

void team_fold_across(tiler *t, const team_tile *tile, ir_op op, tile_array registers) {
    for (int i = 0; i < TEAM_OWN; i++)
        tile_store(t, tile->left, tile->across.own, team_own_line(t, tile->down, tile_int(t, i)),
                   tile_load(t, registers, tile_int(t, i), NULL));
    barrier(t);
    loop_instr *folds[TEAM_OWN];
    load_own_lines(t, tile->left, tile->down, tile_open(t, tile_up_to(t, tile_int(t, TEAM_SIDE))), folds);
    for (int i = 0; i < TEAM_OWN; i++)
        folds[i] = tile_fold(t, op, folds[i], NULL);
    tile_close(t);
    for (int i = 0; i < TEAM_OWN; i++)
        tile_store(t, registers, tile_int(t, i), NULL, tile_total(t, folds[i], 0));
    barrier(t);
}
