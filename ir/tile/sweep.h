/* A *sweep* takes a group of panels down all the rows of a product, a block of rows at a time, to fold them.
 *
 * Each column has a lane, so the folds need nothing from other lanes. */
#ifndef SERRATE_IR_TILE_SWEEP_H
#define SERRATE_IR_TILE_SWEEP_H

#include "ir/tile/panels.h"

enum { SWEEP_ROWS = 64, SWEEP_MOST_PACKED = 4 };

/* Scratch with `height` rows for each panel of the group. */
typedef struct sweep_array {
    tile_array all;
    loop_instr *height;
} sweep_array;

typedef struct tile_sweep {
    tile_range group;
    sweep_array panels; /* the right factor */

    loop_instr *block; /* the number of the open block of rows */
    tile_range rows;
    tile_factor left;

    loop_instr *panel; /* the number of the open one */
    tile_range columns;
    tile_array sums; /* the product, at those rows and columns */

    /* Values that the folds need and that run along the rows in memory, as a mask does; and their blocks. */
    int packed_count;
    const loop_instr *packed[SWEEP_MOST_PACKED];
    tile_array blocks[SWEEP_MOST_PACKED];
} tile_sweep;

/* --- The loops, from the outermost inwards --- */

/* Over the task's groups, each of which it packs; and inside that, over the batches from `first_depth` on. */
tile_sweep sweep_open_groups(tiler *t, int first_depth);

/* Over blocks of rows. Even a sweep of no rows has one. */
void sweep_open_blocks(tiler *t, tile_sweep *sweep);

void sweep_open_panels(tiler *t, tile_sweep *sweep);

/* Two loops, which go through the panel's columns in lanes, and bind them. Returns the column within the panel. */
loop_instr *sweep_open_columns(tiler *t, const tile_sweep *sweep);

/* Over the rows of the block. It binds them and the product, and returns the row within the block. */
loop_instr *sweep_open_rows(tiler *t, const tile_sweep *sweep, loop_instr *column);

/* --- In a block, and in its panels --- */

void sweep_pack_left(tiler *t, tile_sweep *sweep);

/* Sets `sums`. */
void sweep_multiply(tiler *t, tile_sweep *sweep);

/* All the lines of the left factor of `product`, times the open panel's columns. It ignores `first_line`. */
void sweep_multiply_lines(tiler *t, const tile_sweep *sweep, tile_product product);

/* It has room for the last tile to reach past `row_count`. */
sweep_array sweep_scratch(tiler *t, serrate_dtype dtype, loop_instr *row_count);

/* The open panel's part. */
static inline tile_array sweep_own(tiler *t, const tile_sweep *sweep, sweep_array array) {
    return tile_from(t, array.all, tile_mul(t, sweep->panel, array.height), NULL);
}

#endif
