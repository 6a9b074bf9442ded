/* Where the elements of a real tensor lie, and where those of its views do. Runs under arena_try(). */
#ifndef SERRATE_FRONTEND_VIEWS_PLACEMENT_H
#define SERRATE_FRONTEND_VIEWS_PLACEMENT_H

#include "frontend/views/step.h"

/* A serrate_layout that holds its own arrays. */
typedef struct placement {
    serrate_layout layout;
    int64_t sizes[SERRATE_MAX_RANK], strides[SERRATE_MAX_RANK];
    serrate_rows rows[SERRATE_MAX_RANK];
} placement;

void placement_start(placement *place, const serrate_tensor *tensor);

/* An argument of the graph with this very layout, compiled in. */
ir_node *placement_argument(ir_graph *graph, const placement *place);

/* Moves on to the view that a step with constant terms gives. Returns false if no layout describes that, which happens
 * where rows would have gaps between them. */
bool placement_take(ir_graph *graph, placement *place, const step *step);

#endif
