/* The steps that give a tensor another shape with the same elements in the same order. Runs under arena_try(). */
#ifndef SERRATE_FRONTEND_VIEWS_REGROUP_H
#define SERRATE_FRONTEND_VIEWS_REGROUP_H

#include "frontend/views/step.h"

/* One item of a new shape. */
typedef struct wanted_size {
    enum { SIZE_GIVEN, SIZE_INFERRED /* -1 */, SIZE_RAGGED /* None */ } kind;
    term size; /* if it is given: over the hidden axes, and not negative */
} wanted_size;

typedef struct regrouping {
    ir_graph *graph;
    const ir_node *x;
    int hidden;     /* how many axes are vmap's; a length that depends only on those counts as regular */
    int first, end; /* the dimensions to replace */
    const wanted_size *sizes;
    int count;
    /* What to say if the counts of elements differ: a "{}" for each given size, and then one for the source's count. */
    const char *mismatch;
} regrouping;

typedef LIST(step) step_list;

/* Dimensions that need not be joined are not, so that the loops over them stay as they were. At most one size is
 * inferred. Refuses to cut through a ragged dimension. */
step_list regroup_steps(const regrouping *request);

/* The sizes as messages show them, with a "{}" for each that is given: "[{}, -1]". */
const char *regroup_show(arena *arena, const wanted_size *sizes, int count);

#endif
