/* The typed graph: pure tensor values over a few primitives, for one signature of one kernel.
 *
 * Constructors run under arena_try() on the graph's arena, and leave through it when they fail. They simplify as they
 * go, and return the existing node for a value that the graph already has. Their preconditions are the caller's to
 * establish, with messages for users; ir_verify() treats a broken one as our own bug. */
#ifndef SERRATE_IR_GRAPH_GRAPH_H
#define SERRATE_IR_GRAPH_GRAPH_H

#include "ir/graph/op.h"
#include "ir/support/arena.h"
#include "runtime/core/message.h"
#include "runtime/core/util.h"
#include "runtime/tensor/tensor.h"

enum { IR_MAX_NODES = 1 << 17, IR_MAX_CAPTURES = 1024 };
enum { IR_SEED_ARGUMENT = -2 };

typedef struct ir_node ir_node;
typedef struct ir_formula ir_formula;
typedef struct ir_combiner ir_combiner;

/* An axis's length is itself a value: an int64 node, never negative, whose axes are the axis's parents in order.
 * A regular axis has no parents. Parents come before the axis, and include their own parents. */
typedef struct ir_axis {
    ir_node *length;
    uint32_t parents;
} ir_axis;

typedef struct ir_shape {
    int rank;
    ir_axis axes[SERRATE_MAX_RANK];
} ir_shape;

/* Where one dimension of a reindexed operand gets its index. */
typedef struct ir_index {
    ir_node *value; /* int64, of rank zero or the result's shape; or NULL, and then... */
    int dim;        /* ...the result's own index along this dimension */
} ir_index;

typedef enum ir_kind {
    IR_CONST,      /* `bits` */
    IR_NUMBER,     /* a scalar argument: `input` */
    IR_INPUT,      /* a tensor in memory: `input` */
    IR_SIZE,       /* the size of `input`'s regular dimension `dim` */
    IR_STRIDE,     /* the stride of `input`'s dimension `dim`, in elements */
    IR_ROW_LENGTH, /* the lengths of `input`'s ragged dimension `dim` */
    IR_IOTA,       /* the index along `dim`; or, if there are `dims`, the position counted through those */
    IR_MAP,        /* `op` on the operands */
    IR_CHECK,      /* operand 0, once operand 1 is seen to hold; the rest are the details of `message` */
    IR_REINDEX,    /* operand 0 at `indices`; if there is an operand 1, only where that holds */
    IR_REDUCE,     /* `op` over `dims`; or, if there is a `combiner`, that and then `finish` */
    IR_SCAN,       /* `op` along `dim`; or ir_linear_scan(), whose operands are b and a */
    IR_ARGSORT,    /* along `dim`; operand 1 is how many are wanted */
    IR_SORTED,     /* operand 0, which the CPU's runtime can also get by sorting; see ir_sorted() */
    IR_FILTER,     /* the positions at which operand 0 holds, along its last dimension */
    IR_MERGE,      /* a value with its `dims` joined into axis `dim`; see ir_merge() */
    IR_SCATTER,    /* `op` over the items with each key; the operands are the values, the keys and which are kept */
    IR_PACKED,     /* operand 0, stored in dimension order */
    IR_MARK,       /* operand 0, with a gradient of its own; see marks.h */
    IR_VARIABLE,   /* number `input` of a combiner's formula */
} ir_kind;

struct ir_node {
    ir_kind kind;
    serrate_dtype dtype;
    int rank;
    const ir_axis *axes;
    int operand_count;
    ir_node **operands;

    ir_op op;
    int input, dim;
    uint32_t dims;
    element bits; /* of a constant; or, if `has_example`, the value in the call being traced */
    const ir_index *indices;
    const message *message;
    const ir_combiner *combiner;
    const ir_formula *finish;

    /* See ir/graph/contraction.h. */
    bool is_contraction;
    const struct ir_softmax *softmax; /* unless NULL, what it is the softmax of */
    ir_node *other_way;               /* of a contraction with a softmax: see ir_take_other_way() */

    int id;           /* its place in the graph; all that it refers to comes earlier */
    bool has_example; /* rank zero, and computed exactly from constants, sizes and numbers */
    bool on_host;     /* a plan can compute it before any stage has run */
    bool is_required; /* a check made in full before anything built after it, needed or not */
    ir_node
        *same_as; /* a length that is checked, before any stage, to equal this one; or the formula that a target uses */

    /* For gradients. */
    bool is_tracked;      /* it is computed from a value that a gradient may be taken for */
    bool is_user_visible; /* a function has returned it */
    const char *function; /* the one that was being traced when it was built, or NULL */
};

/* An argument as the graph sees it. */
typedef struct ir_parameter {
    bool is_number;
    bool has_example; /* `sizes` and `strides`, or `bits`, are those of a real call */
    tensor_type type; /* of a number, only the dtype: bool, int64 or float64 */
    uint32_t fixed;   /* dimensions whose sizes are compiled in, besides `type.units` */
    int64_t sizes[SERRATE_MAX_RANK], strides[SERRATE_MAX_RANK];
    element bits;
    const serrate_tensor *example; /* that call's tensor, or NULL; only to be read while tracing */
} ir_parameter;

typedef struct ir_input {
    int argument;   /* among the call's tensors and numbers, which the captured tensors follow; or IR_SEED_ARGUMENT */
    int lengths_of; /* -1 for the argument itself; else the dimension whose serrate_rows.lengths this is */
    ir_parameter parameter;
    ir_node *node;
    bool is_read_after_write; /* of any argument, which it would show if the two were one tensor */
} ir_input;

/* Something established before any stage runs, in the order of the program. */
typedef struct ir_precondition {
    enum {
        IR_GUARD,      /* `a` equals `bits`, or else this graph is the wrong one for the call */
        IR_REQUIRE,    /* the check `a` holds */
        IR_SAME_ROWS,  /* the row lengths `a` and `b` agree, or else `message` */
        IR_GUARD_ROWS, /* they agree, or else this graph is the wrong one */
    } kind;
    ir_node *a, *b;
    element bits;
    const message *message;
} ir_precondition;

/* New values for a part of an argument. `part` is a view of the argument's node, and `value` has its shape. An
 * element that is in it twice gets the same value both times. */
typedef struct ir_patch {
    ir_node *part, *value;
} ir_patch;

/* That `after` differs from `before` only in some slices. Those of its first `rank` axes are numbered in order, and
 * `places` has their numbers. */
typedef struct ir_put {
    ir_node *before, *after, *places;
    int rank;
} ir_put;

/* The final value of a tensor argument that the kernel changes. It has the argument's dtype. */
typedef struct ir_write {
    int argument;
    ir_node *value;
    bool may_resize;        /* it went through `out=`, so the shapes need not agree */
    LIST(ir_patch) patches; /* if there are any, applying them in order gives `value` too */
} ir_write;

typedef struct ir_result {
    ir_node *value;
    int argument;     /* the written argument that is returned as itself, or -1 */
    const int *order; /* unless NULL, axis `d` of `value` is dimension `order[d]` of what the caller gets */
} ir_result;

/* What decides, outside the graph, whether it holds for a call. The fields are those of a serrate_dependency. */
typedef struct ir_host {
    int (*check)(void *context, void *call_context, serrate_tensor **lent);
    void (*release)(void *context);
    void *context;
} ir_host;

typedef struct ir_graph {
    arena arena;
    int argument_count;      /* tensors and numbers, captured ones too */
    error_location location; /* in the arena; checks record it */
    const char *function;    /* the one being traced; nodes record it */
    LIST(ir_node *) nodes;
    LIST(ir_input) inputs;
    LIST(ir_precondition) preconditions;
    LIST(ir_write) writes;
    int write_count; /* so far, to any tensor */
    ir_put last_put; /* so that writing it to an argument can be a patch */
    int draw_count;  /* of random tensors, so far */
    LIST(ir_result) results;
    LIST(serrate_tensor *) captures;
    LIST(int) lent; /* the captures that `host` supplies to each call */
    ir_host host;
    serrate_dtype default_dtype; /* the float that integers promote to; set before tracing */
    bool keeps_order;            /* results lie in memory in PyTorch's order; likewise */
    arena_map known_nodes;
    const char *name; /* for profilers; NULL if the kernel has none */
    bool is_op_by_op; /* for comparison: each function gets a stage of its own, and stores its results */

    /* A size without an example may be one. The graph either guards against that, or broadcasts as it runs. */
    bool takes_unit_sizes, guards_unit_sizes;
    const struct ir_diagnostic *refusal; /* the last that ir_refuse() was given */
} ir_graph;

/* A zeroed graph is empty. This makes one empty again, and releases its captures and its host. */
void ir_graph_clear(ir_graph *graph);

/* --- Inputs --- */

/* Of a tensor or a number. */
ir_parameter ir_parameter_of(const serrate_value *argument);

/* Adds the next argument. Its number is `graph->inputs.items[node->input].argument`. */
ir_node *ir_argument(ir_graph *graph, const ir_parameter *parameter);

/* Adds an argument that is `tensor` in every call, unless it is one already. */
ir_node *ir_capture(ir_graph *graph, serrate_tensor *tensor);

/* The int64 that each call's random numbers come from. The interpreter takes it to be zero. */
ir_node *ir_seed(ir_graph *graph);

/* The stride of the tensor argument `input` along `dim`, which is not before its last ragged dimension. */
ir_node *ir_stride(ir_graph *graph, const ir_node *input, int dim);

/* --- Shapes --- */

ir_shape ir_shape_of(const ir_node *node);

/* The node that stands for all those known to equal `node`. */
ir_node *ir_find(ir_node *node);

/* Whether `node` is known to be this integer or bool constant. */
bool ir_is_const(ir_node *node, int64_t value);

/* Whether two axes are known to match, given that the axes before them do. */
bool ir_same_axis(ir_axis a, ir_axis b);
bool ir_same_axes(const ir_axis *a, const ir_axis *b, int rank);

/* The axes `kept`, renumbered. They include their parents. */
ir_shape ir_shape_keep(const ir_shape *shape, uint32_t kept);

/* The lengths of axis `dim`, as a value over the first `rank` axes, which include its parents. */
ir_node *ir_length(ir_graph *graph, const ir_shape *shape, int dim, int rank);

/* --- Values --- */

ir_node *ir_const(ir_graph *graph, serrate_dtype dtype, element bits);
ir_node *ir_int(ir_graph *graph, int64_t value); /* int64 */

/* `value`, cast to any dtype. */
ir_node *ir_real(ir_graph *graph, serrate_dtype dtype, double value);

ir_node *ir_iota(ir_graph *graph, const ir_shape *shape, int dim);

/* The position counted through the adjacent `dims`, all of which but the first are regular. Reading an axis there
 * splits it. */
ir_node *ir_flat_iota(ir_graph *graph, const ir_shape *shape, uint32_t dims);

/* Each operand has rank zero or the result's shape, which is that of the first to have axes. Unused ones are NULL. */
ir_node *ir_map(ir_graph *graph, ir_op op, ir_node *a, ir_node *b, ir_node *c);
ir_node *ir_binary(ir_graph *graph, ir_op op, ir_node *a, ir_node *b);
ir_node *ir_select(ir_graph *graph, ir_node *condition, ir_node *if_true, ir_node *if_false);
ir_node *ir_cast(ir_graph *graph, ir_node *x, serrate_dtype dtype);
ir_node *ir_bitcast(ir_graph *graph, ir_node *x, serrate_dtype dtype);

/* The value `x` as a node of its own, which fusion does not see through and so may keep in scratch. */
ir_node *ir_copy(ir_graph *graph, ir_node *x);

/* The op of the map `model`, on other operands of the same dtypes. */
ir_node *ir_map_like(ir_graph *graph, const ir_node *model, ir_node **operands);

/* A value of `shape` that reads `x` at `indices`, one for each of its axes. Nothing is checked: the indices must be
 * in range, if need be by coming out of ir_check(). An index of rank zero must be in range even if the result is empty.
 *
 * `valid`, unless NULL, is a bool of rank zero or of `shape`. Where it is false the computed indices may be anything,
 * nothing is read or checked through them, and the result is unspecified: select something else there. Indices that
 * pass a dimension through must be in range regardless. */
ir_node *ir_reindex(ir_graph *graph, ir_node *x, const ir_shape *shape, const ir_index *indices, ir_node *valid);

/* A value of `shape` whose axes `dims` are, in order, those of `x`. */
ir_node *ir_expand(ir_graph *graph, ir_node *x, const ir_shape *shape, uint32_t dims);

/* Folds `dims` away with a monoid, in the dtype of `x`. No remaining axis may have one of them as a parent.
 * Long float sums keep their subtotals in float64, so they are accurate without widening. */
ir_node *ir_reduce(ir_graph *graph, ir_op op, ir_node *x, uint32_t dims);

/* ir_reduce() as a chain of maps, if `dims` is one short axis whose items are separate values; else NULL. */
ir_node *ir_reduce_unrolled(ir_graph *graph, ir_op op, ir_node *x, uint32_t dims);

/* What a fold takes in. Unless `keeps` is NULL, only the items at which that bool holds count. */
typedef struct ir_items {
    ir_node *x, *keeps;
    uint32_t dims;
} ir_items;

/* If the last axis of `x` is one of `dims`, and was merged from several and perhaps filtered, the same items over those
 * axes where that is possible; else `x` and `dims`. A fold of them needs nothing stored. */
ir_items ir_unmerge(ir_graph *graph, ir_node *x, uint32_t dims);

/* ir_reduce() of ir_unmerge(). */
ir_node *ir_reduce_unmerged(ir_graph *graph, ir_op op, ir_node *x, uint32_t dims);

/* An inclusive scan in the dtype of `x`, each result cast to `dtype`. Axis `dim` is no other's parent. */
ir_node *ir_scan(ir_graph *graph, ir_op op, ir_node *x, int dim, serrate_dtype dtype);

/* h[i] = a[i] * h[i - 1] + b[i], from zero; otherwise as ir_scan(). `a` and `b` share a shape and a dtype. */
ir_node *ir_linear_scan(ir_graph *graph, ir_node *a, ir_node *b, int dim, serrate_dtype dtype);

/* The int64 positions that put int64 `keys` in ascending order, stably. Axis `dim` is no other's parent.
 * All but the first `wanted` of a row, an int64 of rank zero, are unspecified. */
ir_node *ir_argsort(ir_graph *graph, ir_node *keys, int dim, ir_node *wanted);

/* The int64 positions along its last axis at which `mask` holds. That axis gets their count as its length, and all
 * earlier axes as parents. Reindexing by these positions is what lowers to a predicate. */
ir_node *ir_filter(ir_graph *graph, ir_node *mask);

/* The value `x`, but reindexing it may run an index past the end of its row, on into the rows that follow. To merge
 * adjacent axes, index all but the last of them with constant zero. */
ir_node *ir_packed(ir_graph *graph, ir_node *x);

/* The value `x`, from memory of its own that an earlier stage has filled, even if it is an argument. */
ir_node *ir_stored(ir_graph *graph, ir_node *x);

/* --- Merged axes --- */

/* `x` with its adjacent `dims` joined into one axis. `shape` is the result's.
 *
 * The node keeps `x`, whose axes are the new one's *factors*. Loops over a merged axis run over the factors where they
 * can, and so does a split that undoes the merge: `x` is then read as it is. Its operands are the ways to read it. */
ir_node *ir_merge(ir_graph *graph, ir_node *x, uint32_t dims, const ir_shape *shape);

enum {
    IR_MERGE_FLAT,    /* through ir_packed(), which stores `x` unless it is in packed memory already */
    IR_MERGE_SOURCE,  /* `x` itself, for indices that come as factors */
    IR_MERGE_DIVIDED, /* by dividing the index; only if the factors are regular, and reading flat would store */
};

/* Whether `x` is an argument in dimension order, without gaps. */
bool ir_is_in_packed_memory(const ir_graph *graph, const ir_node *x);

/* --- Sorts that the runtime can do --- */

/* The value `formula`, which is also what sort_rows() makes of `x` for this `kind`, a plan_sort_number(). Fusion
 * chooses between the two. `x` is of int32, int64, float32 or float64, and has the axes of `formula` but for the last.
 *
 * `extra` may be NULL. For values it is the positions that `formula` reads them at: if those are needed anyway, there
 * is no second sort. Otherwise it is sort_rows()'s, and a payload is an argument in packed memory. */
ir_node *ir_sorted(ir_graph *graph, ir_node *formula, ir_node *x, int kind, ir_node *extra);

enum { IR_SORTED_FORMULA, IR_SORTED_ITEMS, IR_SORTED_EXTRA };

/* --- Scatters --- */

/* One axis of `length` bins, each of which folds the `values` whose int64 key is its position. Only the items at which
 * the bool `keeps` holds count, and their keys must be in range. `values` and `keeps` have rank zero or the shape of
 * `keys`. The values are int64, for IR_OP_ADD, MUL, MIN or MAX, or else float32 or float64, for the first two. */
ir_node *ir_scatter(ir_graph *graph, ir_op op, ir_node *values, ir_node *keys, ir_node *keeps, ir_node *length);

/* Makes each scatter that adds floats the same as a formula whose scatters are all of int64. It renumbers the nodes. */
void ir_make_sums_exact(ir_graph *graph);

/* What a bin with no items holds. For a sum of floats that is -0.0, which added to any number leaves it as it is. */
element ir_empty_bin(ir_op op, serrate_dtype dtype);

/* --- Checks --- */

typedef struct ir_diagnostic {
    serrate_status status;
    const char *pattern; /* static or in the arena; each "{}" stands for the next detail; the place is appended */
    int detail_count;
    ir_node *details[MESSAGE_MAX_DETAILS]; /* int64, of rank zero or the check's shape */
} ir_diagnostic;

/* A check on data: `value`, but the call fails if it needs an element at which `ok` is false.
 * `ok` has rank zero or the shape of `value`. */
ir_node *ir_check(ir_graph *graph, ir_node *value, ir_node *ok, const ir_diagnostic *diagnostic);

/* A check on shapes: `ok` holds everywhere, before anything built later runs.
 * If the call being traced is already known to fail it, it fails here. */
void ir_require(ir_graph *graph, ir_node *ok, const ir_diagnostic *diagnostic);

/* Fails here, with "?" for each detail that has no example, and keeps the diagnostic as `graph->refusal`. */
_Noreturn void ir_refuse(ir_graph *graph, const ir_diagnostic *diagnostic);

/* Makes a graph whose trace failed into one that fails each call in the same way, once its preconditions have held. If
 * it has no `refusal` that a plan can word, that last step is the caller's. */
void ir_defer_refusal(ir_graph *graph);

/* Requires two lengths to be equal. Each has rank zero or their common shape. Where this can be checked before any
 * stage runs, ir_find() merges them. `pattern` has two "{}", for `a` and `b`. */
void ir_require_equal(ir_graph *graph, ir_node *a, ir_node *b, serrate_status status, const char *pattern);

/* Commits this graph to calls in which `node` has its present value, and gives that. `node` must be a constant, an
 * IR_NUMBER or on the host. Returns false, and commits to nothing, if it is not, or if the value is unknown. */
bool ir_specialize(ir_graph *graph, ir_node *node, element *value);

/* Commits this graph to calls in which the bool `condition`, which is on the host, holds. */
void ir_guard(ir_graph *graph, ir_node *condition);

/* --- Whole graphs --- */

/* Fails with SERRATE_INTERNAL if a node breaks a rule above. */
void ir_verify(ir_graph *graph);

void ir_print(const ir_graph *graph, text *out);
void ir_print_node(const ir_node *node, text *out);
void ir_print_element(serrate_dtype dtype, element bits, text *out);

#endif
