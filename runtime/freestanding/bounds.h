/* What can be said of an integer value before any stage has run. The workspace query is written over these. */
#ifndef SERRATE_RUNTIME_FREESTANDING_BOUNDS_H
#define SERRATE_RUNTIME_FREESTANDING_BOUNDS_H

#include "runtime/core/util.h"
#include "runtime/plan/plan.h"

/* Every element is from `low` to `high`, and those above zero add up to no more than `total`, which stops at INT64_MAX.
 * Each `count` below is the most elements that the result may have. */
typedef struct bound {
    int64_t low, high, total;
} bound;

bound bound_between(int64_t low, int64_t high, int64_t count);

/* Of the lengths of a ragged dimension, and of a tensor's elements. */
bound bound_of_rows(const serrate_tensor *tensor, int dim);
bound bound_of_values(const serrate_tensor *tensor);

/* Of a map on int64, or on bools. Operands that it lacks are ignored. */
bound bound_of_map(plan_operator op, const bound *a, const bound *b, const bound *c, int64_t count);

/* Of `wide` in a dtype with this range, where it may wrap. */
bound bound_in_range(const bound *wide, int64_t lowest, int64_t highest, int64_t count);

/* Of folds that each take from `fewest` to `most` of `items`. Only in a scan, with `repeats`, is an item taken twice.
 */
bound bound_of_fold(plan_operator op, const bound *items, int64_t fewest, int64_t most, bool repeats, int64_t count);

#endif
