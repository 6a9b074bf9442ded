/* Writing through a view, and what must hold for that to have one meaning. Runs under arena_try(). */
#ifndef SERRATE_FRONTEND_VIEWS_WRITE_H
#define SERRATE_FRONTEND_VIEWS_WRITE_H

#include "frontend/views/view.h"

/* A write that has passed every check, but has not yet changed anything. */
typedef struct pending_write {
    view *base;
    view *doubted;  /* the tensor that `base` may or may not be a view of; or NULL */
    ir_node *value; /* the base's, afterwards */
    bool may_resize;
    ir_patch patch; /* the same write, if it is to a part of an argument; else empty */
} pending_write;

/* `value` has the dtype of `target`, and its shape unless `may_resize`, which is only for a base. */
pending_write write_prepare(ir_graph *graph, view *target, ir_node *value, bool may_resize);

void write_commit(ir_graph *graph, const pending_write *write);

/* Requires that a function which writes `target` can read `operand` in any order: the two have no element in common,
 * or are the same elements in the same places. Returns whether they share a base. */
bool write_require_no_overlap(ir_graph *graph, view *target, view *operand);

#endif
