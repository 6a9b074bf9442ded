/* Lining up expressions of different shapes, so that a formula can combine them. Dimensions are the node's. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_FORMULA_ALIGN_H
#define SERRATE_FRONTEND_FUNCTIONS_FORMULA_ALIGN_H

#include "frontend/functions/formula/expr.h"

/* Broadcasts two values, which then both have all the axes of their common shape. */
void align_pair(expr *a, expr *b);

/* `op` on two values, with broadcasting. */
expr align_and_combine(ir_op op, expr a, expr b);

/* What to say of shapes that do not match. The pattern has either two "{}" for the lengths that differ, or two "[]" for
 * the whole shapes. */
typedef struct mismatch {
    serrate_status status;
    const char *pattern;
    bool names_model_first;
} mismatch;

/* `x`, whose visible dimensions must match the `dims` of `model` without broadcasting, in the whole shape of that. */
expr align_along(expr x, expr model, uint32_t dims, mismatch otherwise);

/* The same, for all the visible dimensions. */
expr align_exactly(expr x, expr model, mismatch otherwise);

/* `x` with a new axis of length one, which is its `dim`. */
expr with_unit_axis(expr x, int dim);

/* A tensor with no visible dimensions gets one. */
expr at_least_one_axis(expr x);

/* The int64 length of `dim`, over the axes before it if it is ragged. */
expr axis_length(expr x, int dim);

/* The int64 index along `dim`, in the shape of `x`. */
expr axis_positions(expr x, int dim);

/* x[start:stop] along `dim`. A bound is an int64 over axes before `dim`, or has no node. */
expr axis_slice(expr x, int dim, expr start, expr stop);

#endif
