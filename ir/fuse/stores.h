/* Stages, and the buffers that they write: the part of ir_fuse() that does not decide anything. */
#ifndef SERRATE_IR_FUSE_STORES_H
#define SERRATE_IR_FUSE_STORES_H

#include "ir/fuse/fusion.h"

typedef struct fuser {
    fusion *fusion;
    int *host_order; /* by node: if above zero, the plan reads it, before the stages of a lower order */
    int highest_order;
} fuser;

/* The axis that a scan, sort or filter works along; -1 for other nodes. */
int fuse_row_dim(const ir_node *node);

/* Whether what the stage still needs had better come from earlier ones. */
bool fuse_is_full(const fuse_stage *stage);

void fuse_add_inputs(fuser *fuser);

/* Has a stage of `order` compute all of `node` into a new buffer. An output's buffer outlives the call. */
fuse_buffer *fuse_store_value(fuser *fuser, ir_node *node, int order, bool is_output);

/* Before fusion: keeps the patches that can be written directly, and has values stored first where they must be. */
void fuse_prepare_patches(ir_graph *graph);

/* Whether a node can fail, or needs memory that may run out, so that a patch's stage has to load it. */
bool fuse_must_precede_patches(const ir_node *node);

/* Has the runtime sort into `buffer`, and earlier stages store what that reads. */
void fuse_add_sort(fuser *fuser, const ir_node *node, fuse_buffer *buffer, int order);

/* Gives each patch its stage. */
void fuse_add_patches(fuser *fuser);

/* Has a stage compute all of the check `node`, before every stage that exists so far. */
void fuse_require(fuser *fuser, ir_node *node);

#endif
