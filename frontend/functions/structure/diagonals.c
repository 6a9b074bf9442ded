/* Copies that keep or fill a part of a tensor: triangles, diagonals, and select_scatter and its kin. */
#include "frontend/functions/catalog.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/views/parts.h"
#include "frontend/shapes/shape.h"
#include "frontend/views/write.h"

static term number_named(const call *call, const char *name) {
    return call_scalar(call, call_argument(call, name), SERRATE_INT64);
}

static term zero_like(const call *call, const ir_node *x) {
    return term_of(ir_real(call->graph, x->dtype, 0));
}

/* The variant says whether it keeps the upper triangle. */
static serrate_value triangle(call *call) {
    ir_node *x = call_tensor(call, "input");
    if (call_rank(call, x) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s: input tensor must have at least 2 dimensions", call_name(call));
    domain whole = domain_of(call->graph, x, x->rank);
    term above =
        term_binary(&whole, IR_OP_SUB, domain_position(&whole, x->rank - 1), domain_position(&whole, x->rank - 2));
    term edge = number_named(call, "diagonal");
    term keeps = call->function->variant ? term_binary(&whole, IR_OP_LE, edge, above)
                                         : term_binary(&whole, IR_OP_LE, above, edge);
    return call_result(call, term_select(&whole, keeps, term_of(x), zero_like(call, x)).node);
}

/* Matrices along the result's `dim1` and `dim2`, with the last dimension of `x` on a diagonal of each. */
static serrate_value embedded(const call *call, ir_node *x, term offset, int dim1, int dim2) {
    int last = x->rank - 1;
    domain result = domain_of(call->graph, x, last);
    reading source = reading_start(&result, x, last);
    term zero = term_int(&result, 0);
    offset =
        term_binary(&result, IR_OP_MIN, term_binary(&result, IR_OP_MAX, offset, term_int(&result, -TENSOR_SIZE_LIMIT)),
                    term_int(&result, TENSOR_SIZE_LIMIT));
    term distance = term_binary(&result, IR_OP_MAX, offset, term_binary(&result, IR_OP_SUB, zero, offset));
    term side = term_grow(&result, IR_OP_ADD, reading_length(&source, last), distance);
    term row = domain_position(&result, domain_push(&result, side));
    term column = domain_position(&result, domain_push(&result, side));
    reading_restrict(&source, term_binary(&result, IR_OP_EQ, term_binary(&result, IR_OP_SUB, column, row), offset));
    reading_index(
        &source, last,
        term_binary(&result, IR_OP_SUB, row,
                    term_binary(&result, IR_OP_SUB, distance, term_binary(&result, IR_OP_MAX, offset, zero))));
    ir_node *matrices = reading_finish_or(&source, zero_like(call, x));
    int order[SERRATE_MAX_RANK];
    for (int dim = 0, next = 0; dim < matrices->rank; dim++)
        order[dim] = dim == dim1 || dim == dim2 ? last + (dim == dim2) : next++;
    return call_result(call, shape_permute(call->graph, matrices, order, call_name(call), call->hidden));
}

static serrate_value diag_embed(call *call) {
    ir_node *x = call_tensor(call, "input");
    int dim1 = call_wrap_dim(call, call_int(call, "dim1"), call_rank(call, x) + 1);
    int dim2 = call_wrap_dim(call, call_int(call, "dim2"), call_rank(call, x) + 1);
    if (dim1 == dim2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "diagonal dimensions cannot be identical %d, %d",
                  (int)call_int(call, "dim1"), (int)call_int(call, "dim2"));
    return embedded(call, x, number_named(call, "offset"), dim1, dim2);
}

static serrate_value diagflat(call *call) {
    ir_node *items = shape_flatten_from(call->graph, call_tensor(call, "input"), call->hidden);
    return embedded(call, items, number_named(call, call->arguments[1].name), call->hidden, call->hidden + 1);
}

static serrate_value diag(call *call) {
    view *x = call_source(call);
    int rank = call_rank(call, x->node);
    if (rank != 1 && rank != 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "diag(): Supports 1D or 2D tensors. Got %dD", rank);
    return rank == 1
               ? diagflat(call)
               : call_result(
                     call,
                     parts_diagonal(call, x, number_named(call, "diagonal"), call->hidden, call->hidden + 1)->node);
}

/* PyTorch has only the in-place form. With `wrap`, a tall matrix starts another diagonal after each gap of one row. */
static serrate_value fill_diagonal(call *call) {
    ir_node *x = call_tensor(call, "input");
    if (call_rank(call, x) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "dimensions must larger than 1");
    domain whole = domain_of(call->graph, x, x->rank);
    term row = domain_position(&whole, call->hidden);
    if (call_rank(call, x) == 2 && call_bool(call, "wrap"))
        row = term_binary(&whole, IR_OP_REM, row,
                          term_binary(&whole, IR_OP_ADD, domain_length(&whole, x->rank - 1), term_int(&whole, 1)));
    term is_on = term_binary(&whole, IR_OP_EQ, row, domain_position(&whole, call->hidden + 1));
    for (int dim = call->hidden + 1; dim < x->rank && call_rank(call, x) > 2; dim++) {
        term_require(&whole,
                     term_binary(&whole, IR_OP_EQ, domain_length(&whole, dim), domain_length(&whole, call->hidden)),
                     (term_diagnostic){SERRATE_BAD_ARGUMENT, "all dimensions of input must be of equal length"});
        is_on = term_binary(&whole, IR_OP_AND, is_on, term_binary(&whole, IR_OP_EQ, row, domain_position(&whole, dim)));
    }
    term value = call_scalar(call, call_argument(call, "fill_value"), x->dtype);
    return call_result(call, term_select(&whole, is_on, value, term_of(x)).node);
}

/* Each matrix is padded to the full width, and they are joined. */
static serrate_value block_diag(call *call) {
    int count;
    const serrate_value *given = call_items(call, "tensors", &count);
    if (count == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "block_diag(): expected at least one tensor");
    serrate_value *blocks = ARENA_NEW(&call->graph->arena, serrate_value, count);
    serrate_value *starts = ARENA_NEW(&call->graph->arena, serrate_value, count + 1);
    starts[0] = int_value(0);
    for (int i = 0; i < count; i++) {
        int rank = call_rank(call, expr_of_value(call, given[i]).node);
        if (rank > 2)
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "torch.block_diag: Input tensors must have 2 or fewer dimensions. Input %d has %d dimensions", i,
                      rank);
        blocks[i] = COMPOSE_VALUE(call, "atleast_2d", given[i]);
        starts[i + 1] =
            COMPOSE_VALUE(call, "+", starts[i], COMPOSE_VALUE(call, "Tensor.size", blocks[i], int_value(1)));
    }
    for (int i = 0; i < count; i++) {
        serrate_value margins[] = {starts[i], COMPOSE_VALUE(call, "-", starts[count], starts[i + 1])};
        blocks[i] = COMPOSE_VALUE(call, "constant_pad_nd", blocks[i],
                                  {.kind = SERRATE_KIND_TUPLE, .item_count = 2, .as.items = margins});
    }
    return COMPOSE_VALUE(call, "cat", {.kind = SERRATE_KIND_TUPLE, .item_count = count, .as.items = blocks});
}

/* --- A copy, with `src` written to a view of it --- */

static view *copy_of_input(const call *call) {
    return view_create_base(call->graph, call_tensor(call, "input"));
}

static serrate_value scattered(const call *call, view *part) {
    ir_node *values = ir_cast(call->graph, call_tensor(call, "src"), part->node->dtype);
    const char *pattern = "expected src to have a size equal to the slice of self. src size = [], slice size = []";
    ir_node *both[] = {values, part->node};
    if (values->rank != part->node->rank)
        shape_refuse(call->graph, pattern, both, call->hidden);
    domain result = domain_of(call->graph, part->node, part->node->rank);
    reading source = reading_start(&result, values, call->hidden);
    for (int dim = call->hidden; dim < values->rank; dim++) {
        term_diagnostic lengths = {SERRATE_BAD_ARGUMENT,
                                   "expected src to have a size equal to the slice of self, but got {} for {}",
                                   reading_length(&source, dim), domain_length(&result, dim)};
        call_require_sizes(call, term_binary(&result, IR_OP_EQ, lengths.a, lengths.b), lengths.status, pattern, both);
        term_match(&result, lengths);
        reading_follow(&source, dim, dim);
    }
    return call_result(call, write_prepare(call->graph, part, reading_finish(&source), false).value);
}

static int existing_dim(const call *call, const view *x) {
    if (call_rank(call, x->node) == 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "%s() cannot be applied to a 0-dim tensor.", call_name(call));
    return call_dim(call, "dim", x->node);
}

static serrate_value select_scatter(call *call) {
    view *x = copy_of_input(call);
    return scattered(call, parts_select(call, x, existing_dim(call, x), number_named(call, "index")));
}

static serrate_value slice_scatter(call *call) {
    view *x = copy_of_input(call);
    int dim = existing_dim(call, x);
    slice bounds = {number_named(call, "start"), number_named(call, "end"), number_named(call, "step")};
    domain whole = domain_of(call->graph, x->node, x->node->rank);
    term_require(&whole, term_binary(&whole, IR_OP_LT, term_int(&whole, 0), bounds.step),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT, "slice step must be positive"});
    return scattered(call, call_step(call, x, (step){STEP_SLICE, dim, .bounds = bounds}));
}

static serrate_value diagonal_scatter(call *call) {
    view *x = copy_of_input(call);
    int dim1 = call_dim(call, "dim1", x->node);
    return scattered(call,
                     parts_diagonal(call, x, number_named(call, "offset"), dim1, call_dim(call, "dim2", x->node)));
}

const function diagonals_functions[] = {
    {"tril", "input: Tensor, diagonal: int = 0", triangle, false},
    {"triu", "input: Tensor, diagonal: int = 0", triangle, true},
    {"diag", "input: Tensor, diagonal: int = 0", diag},
    {"diagflat", "input: Tensor, offset: int = 0", diagflat},
    {"diag_embed", "input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1", diag_embed},
    {"Tensor.fill_diagonal", "input: Tensor, fill_value: Number, wrap: bool = False", fill_diagonal},
    {"block_diag", "tensors: Tensors | Tensor", block_diag},
    {"select_scatter", "input: Tensor, src: Tensor, dim: int, index: int", select_scatter},
    {"slice_scatter", "input: Tensor, src: Tensor, dim: int = 0, start: int = None, end: int = None, step: int = 1",
     slice_scatter},
    {"diagonal_scatter", "input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1", diagonal_scatter},
    {0},
};
