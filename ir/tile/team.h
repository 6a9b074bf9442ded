/* Tiles on a GPU. A team of 16 by 16 threads computes 64 by 64 sums, so each thread has four by four of them in its
 * registers, 16 apart. The factors pass through the group's memory, 16 steps at a time.
 *
 * The program is that of one thread. Every loop with a barrier inside has the same length for the whole team. */
#ifndef SERRATE_IR_TILE_TEAM_H
#define SERRATE_IR_TILE_TEAM_H

#include "ir/tile/builder.h"

enum { TEAM_SIDE = 16, TEAM_OWN = 4, TEAM_TILE = TEAM_SIDE * TEAM_OWN };

/* One side of a tile. */
typedef struct team_side {
    loop *loop; /* the source's */
    tile_range range;
    loop_instr *own; /* this thread's first line, counted from the range's */
} team_side;

typedef struct team_tile {
    team_side down, across;
    tile_array left, right; /* in the group's memory, with a row for each step */
} team_tile;

/* Opens the loops over the tiles that fall to this team, and binds the batches. */
team_tile team_open_tiles(tiler *t, loop *down, loop *across);

/* A thread's own array, all of one value, with a row for each of its lines down. Its indices must be constants. */
tile_array team_registers(tiler *t, int column_count, double value);

/* The element of `row` there, at a `column` that need not be constant. */
loop_instr *team_pick(tiler *t, tile_array registers, int row, loop_instr *column);

/* Line `number` of this thread's, within the tile. */
static inline loop_instr *team_own_line(tiler *t, team_side side, loop_instr *number) {
    return tile_add(t, side.own, tile_times(t, number, TEAM_SIDE));
}

/* Copies `value` at some steps, and at the lines of `side`, to the group's memory. Missing steps become zero. */
void team_stage(tiler *t, tile_array to, const loop_instr *value, loop *step_loop, tile_range steps, team_side side);

/* Waits until both factors are staged, adds their product to `sums`, and waits until the whole team has done so. */
void team_multiply(tiler *t, const team_tile *tile, tile_array sums);

/* Adds the nest's sum to `sums`. The factors are those that change down the tile, and across it. */
void team_sum(tiler *t, const team_tile *tile, const loop_instr *down, const loop_instr *across, tile_array sums);

/* Folds the one column of `registers` by `op`, over the threads that have the same lines down. Each gets the totals. */
void team_fold_across(tiler *t, const team_tile *tile, ir_op op, tile_array registers);

/* Opens the loop over this thread's lines of a side, and binds the source's. Returns their number. */
loop_instr *team_open_own(tiler *t, team_side side);

/* That `row` of `registers`, which need not be constant, as an array of one row. */
tile_array team_pick_row(tiler *t, tile_array registers, loop_instr *row);

#endif
