/* Tensors that share memory, while a kernel is traced.
 *
 * A *base* is a tensor with memory of its own. Any other tensor is a *view*: a source, and one step from it. Only a
 * base holds a value. A write through a view changes the base's, and a view is read afresh once that has happened.
 * Everything here runs under arena_try(). */
#ifndef SERRATE_FRONTEND_VIEWS_VIEW_H
#define SERRATE_FRONTEND_VIEWS_VIEW_H

#include "frontend/views/strides.h"

typedef struct view view;

struct view {
    ir_node *node; /* a base's value; or a view's when it was last read, which still has its dtype and shape */
    view *source;  /* NULL for a base */
    const step *step;
    ir_node *seen;   /* the source's value when `node` was read from it */
    int write_count; /* the graph's at that time */

    /* contiguous() and reshape() copy, or not, depending on strides. That only matters once something is written, so
     * until then the result is a view that remembers the question. */
    enum { VIEW_SHARES, VIEW_IF_CONTIGUOUS, VIEW_IF_STEPS_FIT } sharing;
    int hidden;      /* how many dimensions are vmap's */
    view *last_step; /* of those that have to fit */

    /* Of a base. */
    ir_node *input;       /* the argument's node; NULL for a temporary */
    view *model;          /* the operand whose dimension order PyTorch would give it, if any */
    bool has_known_order; /* without a model, it is packed for certain */
    bool is_written;
    bool is_in_doubt; /* a write may have reached it, depending on strides that are not known */

    const strides *strides; /* once they have been asked for */
};

view *view_create_base(ir_graph *graph, ir_node *node);

/* The view one step from `source`. Neither the step nor its axes need outlive the call. */
view *view_take(ir_graph *graph, view *source, const step *step);

/* The result of contiguous(). */
view *view_contiguous(ir_graph *graph, view *source, int hidden);

/* The view that `steps` give; or, if PyTorch's strides would not allow them, a copy of it. */
view *view_take_or_copy(ir_graph *graph, view *source, const step *steps, int count);

/* The view that `steps` give, or PyTorch's error if its strides would not allow them. */
view *view_take_or_refuse(ir_graph *graph, view *source, const step *steps, int count);

typedef LIST(view *) view_list;

/* The base, and then each view on the way to this one. */
view_list view_path(ir_graph *graph, view *view);

/* The base, taking any view that may be a copy not to be one. */
const view *view_first_source(const view *view);

/* The base, once it is settled which of the views on the way are copies. Where strides that are not known would decide,
 * it stops early, at a view whose `sharing` is still open. */
view *view_settle(ir_graph *graph, view *view);

/* Makes a view into a base, with the value that it has. */
void view_detach(view *view);

/* The present value. */
ir_node *view_read(ir_graph *graph, view *view);

const strides *view_strides(ir_graph *graph, view *view);

/* Refuses what would depend on strides that are not known. */
_Noreturn void view_refuse_unknown_strides(ir_graph *graph);

#endif
