/* The part of ir_fuse() that gives large products stages of their own, which ir/tile/ then schedules. */
#ifndef SERRATE_IR_FUSE_PRODUCTS_H
#define SERRATE_IR_FUSE_PRODUCTS_H

#include "ir/fuse/fusion.h"

/* Before fusion; it may add nodes and guards. Gives the entries of `fusion->products`. */
const ir_node **fuse_choose_products(ir_graph *graph);

/* Whether tiles need `node` from an earlier stage. `needs_loops` says that it could not be computed at each use. */
bool fuse_tiles_need_buffer(const fusion *fusion, const ir_node *node, bool needs_loops);

#endif
