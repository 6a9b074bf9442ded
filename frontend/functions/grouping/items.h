/* The items of a function that does not care about their order or shape, such as a histogram. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_GROUPING_ITEMS_H
#define SERRATE_FRONTEND_FUNCTIONS_GROUPING_ITEMS_H

#include "frontend/functions/formula/expr.h"

/* `weights` and `keeps` have the shape of `x`, no axes, or no node. Only the items at which `keeps` holds count. */
typedef struct loose_items {
    expr x, weights, keeps;
} loose_items;

/* The same items, over the axes that they had before they were merged or filtered. Nothing need then be stored. */
loose_items items_loosen(expr x, expr weights);

/* `x`, whose last axis is what the bool `mask` keeps, with a value for the dropped items too. It has no node if `mask`
 * is NULL, or if those values are not to be had. */
expr items_before_filter(expr x, ir_node *mask);

/* Folds all the items of each row of vmap by a monoid. */
expr items_fold(const loose_items *items, ir_op op, expr values);

/* Whether an item counts, and meets `condition`. */
expr items_where(const loose_items *items, expr condition);

#endif
