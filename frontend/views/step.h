/* The steps that views are made of. Every function that gives a view is a few of these.
 *
 * A step maps each index of the view to an index of its source. It holds no values, so it can be taken again once the
 * source has changed, and it can be run backwards to carry a write to the source. */
#ifndef SERRATE_FRONTEND_VIEWS_STEP_H
#define SERRATE_FRONTEND_VIEWS_STEP_H

#include "frontend/shapes/lookup.h"
#include "frontend/shapes/slice.h"

enum { STEP_NEW_AXIS = -1 };

typedef struct step_axis {
    int source;        /* the source's dimension, or STEP_NEW_AXIS for one that repeats the items */
    term length;       /* over the view's earlier dimensions; without a node, the source's own */
    bool may_be_short; /* the source's length is either `length` or one, and only the call will show which */
} step_axis;

/* Dimensions are the nodes' own, so they count the hidden axes of vmap. Terms are over the dimensions before `dim`. */
typedef struct step {
    enum {
        STEP_SAME,    /* changes nothing */
        STEP_AXES,    /* the view has `axes`; any dimension of the source that they leave out has length one */
        STEP_SELECT,  /* drops `dim`, at `index`, which is checked by `rule` */
        STEP_SLICE,   /* keeps `bounds` of `dim`; or `size` items from `index` on, if `size` has a node */
        STEP_REGROUP, /* joins `count` dimensions from `dim` on, and splits them into `axes`, which have only lengths */
        STEP_DIAGONAL, /* replaces `dim` and `other` by a last dimension that runs along both */
        STEP_WINDOWS,  /* `dim` counts windows of `size` items, `stride` apart; a new last dimension runs within one */
        STEP_BITCAST,  /* reads the bits as `dtype`, which has the same size */
    } kind;
    int dim, other, count;
    int axis_count;
    const step_axis *axes;
    term index, size, stride;
    lookup_rule rule;
    slice bounds;
    serrate_dtype dtype;
    bool detaches; /* a STEP_SAME that passes no gradient */
} step;

/* STEP_AXES steps for a source like `x`. In the first, dimension `d` of the view is the source's `order[d]`. */
step step_permuting(ir_graph *graph, const ir_node *x, const int *order);
step step_inserting_units(ir_graph *graph, const ir_node *x, uint32_t view_dims);
step step_removing_units(ir_graph *graph, const ir_node *x, uint32_t dims);

/* The view's value, where the source's is `x`. */
ir_node *step_read(ir_graph *graph, const step *step, ir_node *x);

/* The positions that a STEP_SELECT or STEP_SLICE picks from a row of `length`. They are not checked. */
slice_range step_range(const domain *domain, const step *step, term length);

/* Whether two steps from one source are known to give the same view. */
bool step_is_same(const step *a, const step *b);

/* New values for some elements of a tensor. Both nodes have its shape. */
typedef struct patch {
    ir_node *values; /* unspecified where `mask` is false */
    ir_node *mask;   /* NULL for all of them */
} patch;

/* What a patch to the view amounts to in its source, which has the shape of `x`. */
patch step_write(ir_graph *graph, const step *step, const ir_node *x, patch written);

#endif
