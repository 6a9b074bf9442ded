/* What the body of a catalog function sees: its arguments by name, PyTorch's rules for combining them, its results.
 *
 * Bodies run under arena_try(). Every tensor's node starts with the same `hidden` axes, those of vmap; a number's node
 * has those alone, or none. Dimensions given out and taken here are the node's, so a body only has to leave the axes
 * that it was not asked about where they are. */
#ifndef SERRATE_FRONTEND_CALLS_CALL_H
#define SERRATE_FRONTEND_CALLS_CALL_H

#include "frontend/calls/function.h"
#include "frontend/views/view.h"

struct call {
    serrate_builder *builder;
    ir_graph *graph;
    const function *function;
    int argument_count;
    const serrate_value *arguments; /* one for each parameter, in order and under its name; defaults are filled in */
    uint32_t levels;                /* of vmap, among all the arguments */
    int hidden;                     /* how many those are */
};

/* A tensor or a number. A number's dtype is bool, int64 or float64, and a literal's node is an IR_CONST. */
typedef struct operand {
    ir_node *node;
    dtype_priority priority;
} operand;

_Noreturn void call_fail(const call *call, serrate_status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* The function as messages name it: "softmax". */
const char *call_name(const call *call);

/* --- Arguments --- */

/* None, if the function has no such parameter. */
const serrate_value *call_argument(const call *call, const char *name);

/* Whether the argument is other than None. */
bool call_has(const call *call, const char *name);

bool call_is_empty_tuple(const call *call, const char *name);

operand call_operand(const call *call, const char *name);

/* Of one of `call->arguments`, or of an item of one. */
operand call_operand_of(const call *call, const serrate_value *value);

/* The node of a tensor, or of a number taken as a tensor with no dimensions: it has the hidden axes. */
ir_node *call_tensor(const call *call, const char *name);

/* A number or a tensor with no dimensions, cast to `dtype`, over only those hidden axes that it varies along.
 * Its node is NULL for None. */
term call_scalar(const call *call, const serrate_value *value, serrate_dtype dtype);

/* These give compile-time constants, so the kernel is traced again for each value. Prefer call_operand(). */
int64_t call_int(const call *call, const char *name);
bool call_bool(const call *call, const char *name);

/* NULL for None. */
const char *call_text(const call *call, const char *name);

serrate_dtype call_dtype(const call *call, const char *name, serrate_dtype if_none);

/* --- Dimensions --- */

/* How many dimensions the user sees, and which of the node's they are. */
int call_rank(const call *call, const ir_node *x);
uint32_t call_visible_dims(const call *call, const ir_node *x);

/* The node's dimension for the user's `dim` among `rank` of them, or PyTorch's error. Rank zero counts as one. */
int call_wrap_dim(const call *call, int64_t dim, int rank);

/* The dimension of `x` that an argument names; -1 if `x` has none, as PyTorch then still accepts 0 and -1. */
int call_dim(const call *call, const char *name, const ir_node *x);

/* The items of an Ints argument, which may be a lone int. */
const serrate_value *call_items(const call *call, const char *name, int *count);

/* Of one of those. */
int64_t call_int_of(const call *call, const serrate_value *value);

/* The dimensions of `x` that an int or a tuple names, each at most once. None and () name them all. */
uint32_t call_dims(const call *call, const char *name, const ir_node *x);

/* Refuses to reduce, scan or reorder `dims` if the rows of another, ragged dimension depend on one of them. */
void call_require_independent(const call *call, const ir_node *x, uint32_t dims);

/* Requires `ok`, if sizes alone decide it, with a message as in shape_diagnostic(). PyTorch's messages show whole
 * shapes, which say too little about a ragged row: a check that names the two lengths must follow. */
void call_require_sizes(const call *call, term ok, serrate_status status, const char *pattern, ir_node *const *nodes);

/* --- Promotion and broadcasting --- */

/* torch.result_type. Operands whose node is NULL are left out. */
serrate_dtype call_promote(const call *call, const operand *operands, int count);

/* Brings the nodes to one shape, as ir_map() wants: those of rank zero stay so, and NULL ones are left out.
 * Cast first, so that the cast is not repeated along the new axes. */
void call_broadcast(const call *call, ir_node **nodes, int count);

/* Broadcasts `x` to exactly the shape of `target`, or fails as PyTorch's in-place functions do. */
ir_node *call_broadcast_to(const call *call, ir_node *x, ir_node *target);

/* --- Results --- */

/* A new tensor. */
serrate_value call_result(const call *call, ir_node *node);

/* A Python number: bool, int64 or float64. A constant becomes a plain value again. */
serrate_value call_number(const call *call, ir_node *node);

/* The named tuple (values, indices). */
serrate_value call_values_and_indices(const call *call, ir_node *values, ir_node *indices);

/* The first argument itself, as `x.to(x.dtype)` gives: a write to either is a write to both. */
serrate_value call_self(const call *call);

/* --- Views --- */

/* The view of a tensor among `call->arguments`, or of an item of one, with the hidden axes. It is up to date. */
view *call_view_of(const call *call, const serrate_value *tensor);

/* That of the first argument. */
view *call_source(const call *call);

/* The view one step further. */
view *call_step(const call *call, view *source, step step);

/* The `variant` of a row such as "view_copy", which shares the body of a view function and gives a copy. */
enum { CALL_COPIES = 1 << 8 };

/* A view as a result. */
serrate_value call_view(const call *call, view *view);

/* Notes that PyTorch lays a new `result` out in the dimension order of the call's tensors. */
void call_keep_order(const call *call, const serrate_value *result);

#endif
