/* Broadcasting, and the other questions about lengths that a kernel's shapes turn on.
 *
 * Sizes are run-time values. Where the shape of a result depends on one, the call being traced decides, and a guard
 * sends calls that would decide otherwise to another graph. */
#ifndef SERRATE_FRONTEND_SHAPES_BROADCAST_H
#define SERRATE_FRONTEND_SHAPES_BROADCAST_H

#include "frontend/shapes/domain.h"

typedef enum verdict { VERDICT_NO, VERDICT_YES, VERDICT_DEPENDS_ON_DATA } verdict;

/* Whether an axis has length one. A ragged one never has. */
verdict broadcast_is_unit(ir_graph *graph, ir_axis axis);

/* Whether a bool holds in the call being traced, which a guard then makes true of every call that this graph serves.
 * VERDICT_DEPENDS_ON_DATA, and no guard, if the trace cannot tell. */
verdict broadcast_decide(ir_graph *graph, term condition);

/* Whether two lengths are equal in every call that this graph will serve. If they are, that becomes known. */
bool broadcast_are_equal(ir_graph *graph, term a, term b);

/* An axis that matmul() sums over: its two lengths must match without expanding. */
typedef struct contraction {
    int from_end;        /* 1 for the last axis */
    const char *pattern; /* with a "{}" for each length */
} contraction;

/* Brings the nodes, which start with the same `hidden` axes, to one shape. NULL ones and those of rank zero are left
 * as they are. `contracted` may be NULL. */
void broadcast_nodes(ir_graph *graph, ir_node **nodes, int count, int hidden, const contraction *contracted);

/* `x`, which must have the lengths of `target`, with that one's very axes. The error is that of an in-place form. */
ir_node *broadcast_conform(ir_graph *graph, ir_node *x, ir_node *target, int hidden);

#endif
