/* Python's slices, of axes whose lengths may differ from row to row. */
#ifndef SERRATE_FRONTEND_SHAPES_SLICE_H
#define SERRATE_FRONTEND_SHAPES_SLICE_H

#include "frontend/shapes/domain.h"

/* The int64 parts of a Python slice, as terms of the domain. An absent one has no node. The step is positive. */
typedef struct slice {
    term start, stop, step;
} slice;

/* Appends to the domain what a slice leaves of `dim`. */
void slice_read(reading *reading, int dim, slice bounds);

/* The inverse: gives the slice's `dim` the index that lands on the domain's `domain_dim`, valid where one does. */
void slice_read_inverse(reading *reading, int dim, int domain_dim, slice bounds);

/* slice_read() for a whole node. The terms are over axes before `dim`. */
ir_node *slice_take(ir_graph *graph, ir_node *x, int dim, slice bounds);

#endif
