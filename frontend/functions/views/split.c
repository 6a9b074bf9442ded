/* Cutting a tensor into views along a dimension: split, chunk, tensor_split and unbind.
 *
 * How many pieces there are is compiled in. Where they start and end stays a run-time number. */
#include "frontend/functions/catalog.h"
#include "frontend/functions/views/new_shape.h"
#include "frontend/functions/views/parts.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/symbols/value.h"

#include <inttypes.h>

enum { MOST_PIECES = 1 << 14 };

typedef struct cutting {
    const call *call;
    view *x;
    int dim;
    domain whole;
    term length;
    LIST(serrate_value) pieces;
} cutting;

static cutting start_along(const call *call, int64_t dim) {
    cutting cut = {call, call_source(call)};
    const ir_node *x = cut.x->node;
    if (call_rank(call, x) == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s expects at least a 1-dimensional tensor", call_name(call));
    cut.dim = call_wrap_dim(call, dim, call_rank(call, x));
    cut.whole = domain_of(call->graph, x, x->rank);
    cut.length = domain_length(&cut.whole, cut.dim);
    return cut;
}

static cutting start(const call *call) {
    return start_along(call, call_int(call, "dim"));
}

static term compute(const cutting *cut, ir_op op, term a, term b) {
    return term_binary(&cut->whole, op, a, b);
}

static term number(const cutting *cut, int64_t value) {
    return term_int(&cut->whole, value);
}

static void add_view(cutting *cut, view *piece) {
    LIST_PUSH(&cut->call->graph->arena, cut->pieces, call_view(cut->call, piece));
}

static void add_piece(cutting *cut, term first, term count) {
    add_view(cut, call_step(cut->call, cut->x, (step){STEP_SLICE, cut->dim, .index = first, .size = count}));
}

static serrate_value finish(const cutting *cut) {
    return (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = cut->pieces.count, .as.items = cut->pieces.items};
}

static int64_t limited(const cutting *cut, int64_t count) {
    if (count > MOST_PIECES)
        call_fail(cut->call, SERRATE_UNSUPPORTED, "%s() can give at most %d pieces, not %" PRId64, call_name(cut->call),
                  MOST_PIECES, count);
    return count;
}

static int64_t settled_count(const cutting *cut, term count) {
    element value;
    if (count.dims)
        call_fail(
            cut->call, SERRATE_BAD_ARGUMENT,
            "%s(): ragged dimension %d would give each row its own number of pieces; use tensor_split() or slices",
            call_name(cut->call), cut->dim - cut->call->hidden);
    if (!ir_specialize(cut->call->graph, count.node, &value))
        call_fail(cut->call, SERRATE_UNSUPPORTED,
                  "%s(): the number of pieces must be known when the kernel is compiled, but it depends on a size that "
                  "is not; use chunk(), or give a list of sizes",
                  call_name(cut->call));
    return limited(cut, value);
}

static term rounded_up(const cutting *cut, term a, term b) {
    return compute(cut, IR_OP_ADD, compute(cut, IR_OP_DIV, a, b),
                   compute(cut, IR_OP_MIN, compute(cut, IR_OP_REM, a, b), number(cut, 1)));
}

/* A last piece that is as long as the others gets the very same length, so that they combine without a check. */
static serrate_value cut_evenly(cutting *cut, term size, int64_t count) {
    term last_start = compute(cut, IR_OP_MUL, size, number(cut, count - 1));
    term rest = compute(cut, IR_OP_SUB, cut->length, last_start);
    bool is_even = count > 1 && broadcast_decide(cut->call->graph, compute(cut, IR_OP_EQ, rest, size)) == VERDICT_YES;
    for (int64_t i = 0; i < count; i++)
        add_piece(cut, i ? compute(cut, IR_OP_MUL, size, number(cut, i)) : number(cut, 0),
                  i + 1 < count || is_even ? size : rest);
    return finish(cut);
}

static serrate_value split_with_sizes(call *call) {
    cutting cut = start(call);
    int count;
    const serrate_value *items = call_items(call, call->arguments[1].name, &count);
    term *starts = ARENA_NEW(&call->graph->arena, term, limited(&cut, count) + 1);
    starts[0] = number(&cut, 0);
    for (int i = 0; i < count; i++) {
        term size = call_scalar(call, &items[i], SERRATE_INT64);
        new_shape_require_size(&cut.whole, size,
                               "split_with_sizes expects split_sizes have only non-negative entries, but got {}");
        starts[i + 1] = term_grow(&cut.whole, IR_OP_ADD, starts[i], size);
    }
    const char *pattern = arena_format(&call->graph->arena,
                                       "split_with_sizes expects split_sizes to sum exactly to {} (input tensor's size "
                                       "at dimension %" PRId64 "), but got split_sizes that sum to {}",
                                       call_int(call, "dim"));
    term_require(&cut.whole, compute(&cut, IR_OP_EQ, cut.length, starts[count]),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, cut.length, starts[count]});
    for (int i = 0; i < count; i++)
        add_piece(&cut, starts[i], call_scalar(call, &items[i], SERRATE_INT64));
    return finish(&cut);
}

static serrate_value split(call *call) {
    if (call->arguments[1].kind == SERRATE_KIND_TUPLE)
        return split_with_sizes(call);
    cutting cut = start(call);
    term size = call_scalar(call, &call->arguments[1], SERRATE_INT64);
    term zero = number(&cut, 0);
    term_require(&cut.whole, compute(&cut, IR_OP_LE, zero, size),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                   "split expects split_size be non-negative, but got split_size={}", size});
    term_require(
        &cut.whole,
        compute(&cut, IR_OP_LE, compute(&cut, IR_OP_EQ, size, zero), compute(&cut, IR_OP_EQ, cut.length, zero)),
        (term_diagnostic){SERRATE_BAD_ARGUMENT,
                          "split_size can only be 0 if dimension size is 0, but got dimension size of {}", cut.length});
    return cut_evenly(
        &cut, size, settled_count(&cut, compute(&cut, IR_OP_MAX, rounded_up(&cut, cut.length, size), number(&cut, 1))));
}

/* Where the trace cannot tell, there must be as many pieces as were asked for. */
static serrate_value chunk(call *call) {
    cutting cut = start(call);
    int64_t wanted = call_int(call, "chunks");
    if (wanted <= 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "chunk expects `chunks` to be greater than 0, got: %" PRId64, wanted);
    term size = rounded_up(&cut, cut.length, number(&cut, wanted));
    term count = term_select(&cut.whole, compute(&cut, IR_OP_EQ, size, number(&cut, 0)), number(&cut, wanted),
                             rounded_up(&cut, cut.length, size));
    element known;
    if (ir_specialize(call->graph, count.node, &known))
        return cut_evenly(&cut, size, limited(&cut, known));
    const char *pattern =
        arena_format(&call->graph->arena,
                     "chunk(): a length of {} gives {} pieces, but a ragged dimension, or a size that "
                     "is not known when the kernel is compiled, must give all %" PRId64,
                     wanted);
    term_require(&cut.whole, compute(&cut, IR_OP_EQ, count, number(&cut, wanted)),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, cut.length, count});
    return cut_evenly(&cut, size, limited(&cut, wanted));
}

static serrate_value cut_into_sections(cutting *cut, int64_t count) {
    if (count <= 0)
        call_fail(cut->call, SERRATE_BAD_ARGUMENT, "number of sections must be larger than 0, got %" PRId64, count);
    term least = compute(cut, IR_OP_DIV, cut->length, number(cut, limited(cut, count)));
    term spare = compute(cut, IR_OP_REM, cut->length, number(cut, count));
    for (int64_t i = 0; i < count; i++) {
        term first = compute(cut, IR_OP_ADD, compute(cut, IR_OP_MUL, least, number(cut, i)),
                             compute(cut, IR_OP_MIN, spare, number(cut, i)));
        term is_longer = compute(cut, IR_OP_LT, number(cut, i), spare);
        add_piece(cut, first,
                  term_select(&cut->whole, is_longer, compute(cut, IR_OP_ADD, least, number(cut, 1)), least));
    }
    return finish(cut);
}

static term index_at(const cutting *cut, const serrate_value *indices, int i) {
    const call *call = cut->call;
    if (indices->kind == SERRATE_KIND_TUPLE)
        return call_scalar(call, &indices->as.items[i], SERRATE_INT64);
    return term_of(parts_select(call, call_view_of(call, indices), call->hidden, number(cut, i))->node);
}

static int64_t count_indices(const cutting *cut, const serrate_value *indices) {
    if (indices->kind == SERRATE_KIND_TUPLE)
        return limited(cut, indices->item_count);
    const ir_node *list = call_view_of(cut->call, indices)->node;
    if (list->dtype != SERRATE_INT64 || call_rank(cut->call, list) != 1)
        call_fail(cut->call, SERRATE_BAD_ARGUMENT,
                  "tensor_split expected tensor_indices_or_sections to be a zero-dimensional or one-dimensional tensor "
                  "with dtype of long");
    return settled_count(cut, (term){list->axes[list->rank - 1].length, list->axes[list->rank - 1].parents});
}

static bool counts_sections(const serrate_value *given) {
    return given->kind != SERRATE_KIND_TUPLE && (!value_is_tensor(given) || symbol_rank(given->as.symbol) == 0);
}

static serrate_value cut_as_given(cutting *cut) {
    const serrate_value *given = &cut->call->arguments[1];
    if (counts_sections(given))
        return cut_into_sections(cut, call_int_of(cut->call, given));
    int64_t count = count_indices(cut, given);
    slice bounds = {0};
    for (int i = 0; i <= count; i++) {
        bounds = (slice){bounds.stop, i < count ? index_at(cut, given, i) : (term){0}};
        add_view(cut, call_step(cut->call, cut->x, (step){STEP_SLICE, cut->dim, .bounds = bounds}));
    }
    return finish(cut);
}

static serrate_value tensor_split(call *call) {
    cutting cut = start(call);
    return cut_as_given(&cut);
}

/* The variant is the dimension, but hsplit() takes the only one of a vector. */
static serrate_value split_exactly(call *call) {
    int dim = call->function->variant;
    int rank = call_rank(call, call_source(call)->node);
    int least_rank = dim == 1 ? 1 : (int)max_i64(dim + 1, 2);
    if (rank < least_rank)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "torch.%s requires a tensor with at least %d dimension, but got a tensor with %d dimensions!",
                  call_name(call), least_rank, rank);
    cutting cut = start_along(call, min_i64(dim, rank - 1));
    if (counts_sections(&call->arguments[1])) {
        term count = number(&cut, call_int_of(call, &call->arguments[1]));
        const char *pattern = arena_format(&call->graph->arena,
                                           "torch.%s attempted to split along dimension %d, but the size of the "
                                           "dimension {} is not divisible by the split_size {}!",
                                           call_name(call), cut.dim - call->hidden);
        term_require(&cut.whole, compute(&cut, IR_OP_EQ, compute(&cut, IR_OP_REM, cut.length, count), number(&cut, 0)),
                     (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, cut.length, count});
    }
    return cut_as_given(&cut);
}

static serrate_value unbind(call *call) {
    if (call_rank(call, call_source(call)->node) == 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "Dimension specified as %" PRId64 " but tensor has no dimensions",
                  call_int(call, "dim"));
    cutting cut = start(call);
    for (int64_t i = 0, count = settled_count(&cut, cut.length); i < count; i++)
        add_view(&cut, parts_select(call, cut.x, cut.dim, number(&cut, i)));
    return finish(&cut);
}

const function split_functions[] = {
    {"split", "input: Tensor, split_size_or_sections: Ints, dim: int = 0", split},
    {"split", "input: Tensor, split_size: Ints, dim: int = 0", split},
    {"split_copy", "input: Tensor, split_size: Ints, dim: int = 0", split, CALL_COPIES},
    {"split_with_sizes", "input: Tensor, split_sizes: Ints, dim: int = 0", split_with_sizes},
    {"split_with_sizes_copy", "input: Tensor, split_sizes: Ints, dim: int = 0", split_with_sizes, CALL_COPIES},
    {"chunk", "input: Tensor, chunks: int, dim: int = 0", chunk},
    {"tensor_split", "input: Tensor, indices_or_sections: Ints | Tensor, dim: int = 0", tensor_split},
    {"vsplit", "input: Tensor, indices_or_sections: Ints", split_exactly, 0},
    {"hsplit", "input: Tensor, indices_or_sections: Ints", split_exactly, 1},
    {"dsplit", "input: Tensor, indices_or_sections: Ints", split_exactly, 2},
    {"unbind", "input: Tensor, dim: int = 0", unbind},
    {"unbind_copy", "input: Tensor, dim: int = 0", unbind, CALL_COPIES},
    {0},
};
