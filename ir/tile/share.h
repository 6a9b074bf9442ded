/* A CPU task's share of a tiled stage. Loops divide it in turn, so its work is one stretch of the whole in their order.
 */
#ifndef SERRATE_IR_TILE_SHARE_H
#define SERRATE_IR_TILE_SHARE_H

#include "ir/tile/builder.h"

/* Before the first loop: sets the share to the task's chunk. */
void tile_start_share(tiler *t);

/* Opens a loop over the indices of `whole` that the share touches, and narrows the share to each. */
loop_instr *tile_open_shared(tiler *t, tile_range whole);

/* The same for each of the nest's batches at these depths, which it binds. */
void tile_open_batches(tiler *t, int first_depth, int last_depth);

/* Whether the share is all the work inside the open loop, as a bool. */
loop_instr *tile_has_whole_share(tiler *t);

/* Narrows the share to `part` of `whole`. It may become empty. */
void tile_narrow_share(tiler *t, tile_range part, tile_range whole);

/* The share of `whole`, in whole pieces of `size`. */
tile_range tile_take_share(tiler *t, tile_range whole, int size);

/* Where the bool `condition` holds, the same, and the share becomes all the work on that. Otherwise `whole`. */
tile_range tile_spend_share_if(tiler *t, loop_instr *condition, tile_range whole, int size);

#endif
