/* Python's slices, of axes whose lengths may differ from row to row. */
#ifndef SERRATE_FRONTEND_SHAPES_SLICE_H
#define SERRATE_FRONTEND_SHAPES_SLICE_H

#include "frontend/shapes/domain.h"

/* The int64 parts of a Python slice, as terms of the domain. An absent one has no node. The step is positive. */
typedef struct slice {
    term start, stop, step;
} slice;

/* The positions that a slice picks from a row. If there are none, `start` may be past the row's end. */
typedef struct slice_range {
    term start, count, step;
} slice_range;

/* Whether it is known to pick every item of any row. */
bool slice_is_whole(slice bounds);

slice_range slice_range_in(const domain *domain, slice bounds, term length);

/* Appends to the domain what a slice leaves of `dim`. */
void slice_read(reading *reading, int dim, slice bounds);

/* The same for positions that are known to be in the row. */
void slice_read_range(reading *reading, int dim, slice_range range);

/* The inverse: gives the slice's `dim` the index that lands on the domain's, valid where one does. */
void slice_read_inverse(reading *reading, int dim, slice_range range);

/* slice_read() for a whole node. The terms are over axes before `dim`. */
ir_node *slice_take(ir_graph *graph, ir_node *x, int dim, slice bounds);

#endif
