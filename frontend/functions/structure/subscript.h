/* What stands between square brackets, sorted out. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_STRUCTURE_SUBSCRIPT_H
#define SERRATE_FRONTEND_FUNCTIONS_STRUCTURE_SUBSCRIPT_H

#include "frontend/calls/call.h"
#include "frontend/shapes/shape.h"
#include "frontend/shapes/slice.h"

typedef struct subscript {
    enum { SUBSCRIPT_NEW_AXIS, SUBSCRIPT_INTEGER, SUBSCRIPT_SLICE, SUBSCRIPT_POSITIONS, SUBSCRIPT_MASK } kind;
    int dim, dim_count;   /* the dimensions that it indexes, as the user counts */
    term integer;         /* over the hidden axes, as are... */
    slice bounds;         /* ...these */
    serrate_value tensor; /* the positions or the mask */
} subscript;

typedef LIST(subscript) subscript_list;

/* The subscripts of the call's "index" into `x`. Whole slices stand for `...` and for the dimensions left over. */
subscript_list subscripts_of(const call *call, const ir_node *x);

/* Those of the call's "indices", a tuple with a tensor for each of the first dimensions of `x`, or None to skip one. */
subscript_list subscripts_of_tensors(const call *call, const ir_node *x);

#endif
