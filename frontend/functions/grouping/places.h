/* Scattering into a tensor of any shape. Its elements are numbered in order, and those *places* form a tensor of the
 * same shape. A function reads that tensor just as its counterpart reads values, with the same checks, and so learns
 * where each of its items goes. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_GROUPING_PLACES_H
#define SERRATE_FRONTEND_FUNCTIONS_GROUPING_PLACES_H

#include "frontend/functions/formula/expr.h"

/* The places of the first `rank` axes of `x`. */
expr places_of(expr x, int rank);

/* Those of a new axis of `length`, after the axes of vmap. The length has those axes, or none. */
expr places_of_bins(expr length);

/* Some items, and where they go. */
typedef struct placed_items {
    expr places; /* of the target */
    expr picked; /* read from those, for each item */
    expr keeps;  /* if it has a node, only the items at which it holds count */
} placed_items;

/* Items that go into bins by their int64 `keys`, which are in range wherever they are kept. */
placed_items places_by_key(expr bins, expr keys, expr keeps);

/* Folds each item's value into its place, as ir_scatter() does. The result has the target's shape. */
expr places_fold(const placed_items *items, ir_op op, expr values);

/* How many items each place gets. */
expr places_count(const placed_items *items);

/* `base`, with each item's value at its place; of several, the last. `base` and `values` may have more axes than the
 * places and the items, which are then regular and the same for both. `values` may also be a single one for all. */
expr places_put(const placed_items *items, expr base, expr values);

/* The fewest axes of `x`, and at least `least`, after which the rest are regular. */
int places_rank_for(expr x, int least);

/* `flat`, which has an item for each element of `model`, in the shape of that. */
expr places_unflatten(expr flat, expr model);

/* `base`, with the items of the vector `values` in turn wherever `mask`, of the same shape, holds. There are enough. */
expr places_put_in_order(expr base, expr mask, expr values);

/* `base`, with the values of the items folded into it by IR_OP_ADD, MUL, MIN or MAX. NaN spreads, as in PyTorch. The
 * result is in the working dtype. */
expr places_reduce(const placed_items *items, ir_op op, expr base, expr values);

#endif
