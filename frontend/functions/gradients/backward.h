/* The backward pass. It goes through the graph from the last node to the first, and each primitive hands the gradient
 * of its own value, its *cotangent*, on to its operands. What it builds is ordinary graph. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_GRADIENTS_BACKWARD_H
#define SERRATE_FRONTEND_FUNCTIONS_GRADIENTS_BACKWARD_H

#include "frontend/functions/formula/expr.h"

/* Zero times an infinite slope is NaN. So a cotangent remembers where it is zero for lack of any use, and there its
 * `value` may be anything. Each part has rank zero or the shape of the node. A mask without a node holds everywhere. */
typedef struct cotangent {
    expr value;      /* in the node's working dtype; without a node, there is no gradient */
    expr is_chosen;  /* by a select within a function. It ends with the function: `where` guards nothing */
    expr is_kept;    /* by a filter */
    bool is_product; /* of a contraction's gradient and one of its operands, so that a sum of it is a contraction too */
} cotangent;

typedef struct backward {
    const call *call;
    int first_id, count;   /* of the nodes between the variables and the results */
    bool *is_wanted;       /* whether each of those is computed from a variable */
    cotangent *cotangents; /* what each has been given so far */
} backward;

/* Sets `gradients[i]` for each of `variables`, which come from ir_track(). A seed has the shape of its result. */
void backward_run(const call *call, ir_node *const *results, ir_node *const *seeds, int result_count,
                  ir_node *const *variables, ir_node **gradients, int variable_count);

/* The same for seeds, and so gradients, that have more axes of vmap than the results do: all of the call's, of which
 * the results have the first `shared`. The others are regular. There is at least one result. */
void backward_run_batched(const call *call, int shared, ir_node *const *results, ir_node *const *seeds,
                          int result_count, ir_node *const *variables, ir_node **gradients, int variable_count);

/* --- For the rules of primitives --- */

/* Finds what is computed from `variables`. */
backward backward_start(const call *call, ir_node *const *variables, int variable_count);

bool backward_wants(const backward *pass, const ir_node *node);

/* Adds to the cotangent of `operand`, which has rank zero or the shape of `model`, as the parts of `share` do. */
void backward_give(backward *pass, const ir_node *operand, const ir_node *model, cotangent share);

/* Fails, and names the function that built `node`. */
_Noreturn void backward_refuse(const backward *pass, const ir_node *node);

/* The value of a node, in its working dtype. */
static inline expr backward_read(const backward *pass, ir_node *node) {
    return cast((expr){pass->call, node}, working_dtype(node->dtype));
}

/* With the masks of `model`. */
static inline cotangent cotangent_like(cotangent model, expr value) {
    model.value = value;
    return model;
}

/* Only where `condition` holds as well. */
cotangent cotangent_where(cotangent g, expr condition);

/* Its value, with zeros where the masks do not hold, in the shape of `model`. */
expr cotangent_filled(cotangent g, const ir_node *model);

/* Each takes the cotangent `g` of `node`, or a part of it. backward_reindex() also takes a node that is no reindexing,
 * and then only adds to its cotangent. */
void backward_map(backward *pass, ir_node *node, cotangent g);     /* scalar_ops.c */
void backward_reindex(backward *pass, ir_node *node, cotangent g); /* reindexing.c */
void backward_merge(backward *pass, ir_node *node, cotangent g);
void backward_reduce(backward *pass, ir_node *node, cotangent g); /* folds.c */
void backward_scan(backward *pass, ir_node *node, cotangent g);
void backward_scatter(backward *pass, ir_node *node, cotangent g);

#endif
