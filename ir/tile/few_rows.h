/* A product of so few rows that packing its right factor would take longer than multiplying it, as in decoding.
 *
 * That factor is read where it is, in the order that it lies in memory. */
#ifndef SERRATE_IR_TILE_FEW_ROWS_H
#define SERRATE_IR_TILE_FEW_ROWS_H

#include "ir/tile/panels.h"

/* A bool, for the open batch. It does not depend on the task's share, since the two ways round differently. */
loop_instr *few_rows_suit(tiler *t);

/* Multiplies all the lines of `left` by `right`. `adds` is as in tile_product. */
void few_rows_multiply(tiler *t, const tile_factor *left, const tile_block *right, tile_array sums, loop_instr *adds);

#endif
