/* The strides that a tensor would have in PyTorch. No value depends on them: they decide what shares memory.
 *
 * They are nodes of rank zero, so asking about them costs a guard only where the answer matters. */
#ifndef SERRATE_FRONTEND_VIEWS_STRIDES_H
#define SERRATE_FRONTEND_VIEWS_STRIDES_H

#include "frontend/views/step.h"

typedef struct strides {
    int rank;
    /* A ragged dimension has a made-up size. That is enough to show whether a view leaves gaps between rows. */
    ir_node *sizes[SERRATE_MAX_RANK];
    ir_node *at[SERRATE_MAX_RANK];
    ir_node *offset; /* of the first element, from that of the base */
    bool is_guess;   /* PyTorch may have laid the base out otherwise */
} strides;

/* For the shape of `x`, in dimension order without gaps. */
strides strides_packed(ir_graph *graph, const ir_node *x);

/* Of the tensor argument `input`. */
strides strides_of_argument(ir_graph *graph, const ir_node *input);

/* Without gaps, but in the order of `model`, as PyTorch lays out an elementwise result. */
strides strides_like(ir_graph *graph, const strides *model);

/* The dimensions of `x` from the outermost in memory inwards, by guarding on its strides. NULL if that is dimension
 * order, if `x` is ragged, or if only the call will show. */
const int *strides_settle_order(ir_graph *graph, const strides *strides, const ir_node *x);

/* `if_true` where the bool `condition` holds, and otherwise packed. */
strides strides_or_packed(ir_graph *graph, ir_node *condition, const strides *if_true);

/* The strides of `view`, which is one step from `x`. They only mean something if strides_allow() holds. */
strides strides_after(ir_graph *graph, const strides *source, const step *step, const ir_node *x, const ir_node *view);

/* A bool: whether some strides give the `view`. Only joining dimensions can make it false. */
ir_node *strides_allow(ir_graph *graph, const strides *source, const step *step, const strides *view);

/* Bools about the dimensions from `first` on: whether they are packed, and whether one has a stride of zero. */
ir_node *strides_are_contiguous(ir_graph *graph, const strides *strides, int first);
ir_node *strides_repeat(ir_graph *graph, const strides *strides, int first);

#endif
