/* A *sweep* takes one panel of columns down all the rows of a product, a block at a time, to fold them.
 *
 * Each column has a lane, so the folds need nothing from other lanes. The left factor is read where it is. */
#ifndef SERRATE_IR_TILE_SWEEP_H
#define SERRATE_IR_TILE_SWEEP_H

#include "ir/tile/panels.h"

enum { SWEEP_ROWS = 64, SWEEP_MOST_PACKED = 4 };

typedef struct tile_sweep {
    tile_range columns, rows;
    loop_instr *block; /* the number of `rows` */
    tile_array panel;  /* the right factor */
    tile_array sums;   /* the block of the product */

    /* Values that the folds need and that run along the rows in memory, as a mask does; and their blocks. */
    int packed_count;
    const loop_instr *packed[SWEEP_MOST_PACKED];
    tile_array blocks[SWEEP_MOST_PACKED];
} tile_sweep;

/* Opens the loop over the task's panels and packs each; and inside it, the batches from `first_depth` on. */
tile_sweep sweep_open_panels(tiler *t, int first_depth);

/* Opens the loop over blocks of rows. Even a sweep of no rows has one. */
void sweep_open_blocks(tiler *t, tile_sweep *sweep);

/* Computes the block of the product. */
void sweep_multiply(tiler *t, tile_sweep *sweep);

/* Opens two loops, to go through the panel's columns in lanes, and binds them. Returns the column within the panel. */
loop_instr *sweep_open_columns(tiler *t, const tile_sweep *sweep);

/* Opens the loop over the rows of the block, and binds them and the product. Returns the row within the block. */
loop_instr *sweep_open_rows(tiler *t, const tile_sweep *sweep, loop_instr *column);

/* Scratch with a column for each of the panel's, and room for the last tile to reach past `row_count`. */
tile_array sweep_scratch(tiler *t, serrate_dtype dtype, loop_instr *row_count);

/* All the tiles of the left factor of `product` times the panel's columns. It ignores `first_line`. */
void sweep_multiply_lines(tiler *t, const tile_sweep *sweep, tile_product product);

#endif
