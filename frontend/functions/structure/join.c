/* Putting tensors end to end: cat, stack and their kin; and diff, which may start with that. */
#include "frontend/calls/call.h"
#include "frontend/functions/catalog.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "frontend/shapes/slice.h"

#include <inttypes.h>

/* Each element of a join chooses among all the parts, so more than this many are joined a group at a time. */
enum { MOST_PARTS = 16 };

typedef struct part {
    reading source;
    term is_before_end, is_within; /* of each position along the joined dimension */
} part;

typedef struct joining {
    const call *call;
    domain result;
    part *parts;
    int count, dim;
    bool is_stack;
    int first_entry, entry_step; /* where the parts start in the caller's list */
} joining;

/* `values[k]`, wherever a position falls in part `k`. */
static term choose(const joining *joining, const term *values) {
    term chosen = values[joining->count - 1];
    for (int k = joining->count - 2; k >= 0; k--)
        chosen = term_select(&joining->result, joining->parts[k].is_before_end, values[k], chosen);
    return chosen;
}

/* The last of `starts`; or, if a sum on the way wrapped, a length that no result can be allocated with. */
static term total_length(const domain *result, const term *starts, int count) {
    if (!starts[count].dims)
        return starts[count];
    term signs = starts[count];
    for (int k = 2; k < count; k++)
        signs = term_binary(result, IR_OP_OR, signs, starts[k]);
    term has_wrapped = term_binary(result, IR_OP_LT, signs, term_int(result, 0));
    return term_select(result, has_wrapped, term_int(result, INT64_MAX), starts[count]);
}

static void join_axis(joining *joining, const term *lengths) {
    domain *result = &joining->result;
    term *starts = ARENA_NEW(&result->graph->arena, term, joining->count + 1);
    starts[0] = term_int(result, 0);
    for (int k = 0; k < joining->count; k++)
        starts[k + 1] = term_grow(result, IR_OP_ADD, starts[k], lengths[k]);
    term position = domain_position(result, domain_push(result, total_length(result, starts, joining->count)));

    for (int k = 0; k < joining->count; k++) {
        part *part = &joining->parts[k];
        part->is_before_end = part->is_within = term_binary(result, IR_OP_LT, position, starts[k + 1]);
        term has_begun = term_binary(result, IR_OP_LE, starts[k], position);
        if (k > 0)
            part->is_within =
                k + 1 < joining->count ? term_binary(result, IR_OP_AND, has_begun, part->is_before_end) : has_begun;
        if (ir_is_const(lengths[k].node, 1)) {
            reading_index(&part->source, joining->dim, starts[0]);
        } else {
            reading_index(&part->source, joining->dim, term_binary(result, IR_OP_SUB, position, starts[k]));
            part->source.valid = part->is_within;
        }
    }
}

/* An axis whose rows come from the parts along with the items of the joined one. */
static void carry_axis(joining *joining, int dim, const term *lengths) {
    term position = domain_position(&joining->result, domain_push(&joining->result, choose(joining, lengths)));
    for (int k = 0; k < joining->count; k++) {
        reading_index(&joining->parts[k].source, dim, position);
        joining->parts[k].source.valid = joining->parts[k].is_within;
    }
}

static const char *mismatch(const joining *joining, int dim, int k) {
    arena *arena = &joining->call->graph->arena;
    int hidden = joining->call->hidden;
    k = joining->first_entry + (k * joining->entry_step);
    if (joining->is_stack)
        return arena_format(arena,
                            "stack expects each tensor to be equal size, but got {} at entry 0 and {} at entry %d in "
                            "dimension %d",
                            k, dim - hidden - (dim > joining->dim));
    return arena_format(arena,
                        "Sizes of tensors must match except in dimension %d. Expected size {} but got size {} for "
                        "tensor number %d in the list.",
                        joining->dim - hidden, k);
}

static void share_axis(joining *joining, int dim, const term *lengths) {
    term length = lengths[0];
    for (int k = 1; k < joining->count; k++)
        length = term_match(&joining->result,
                            (term_diagnostic){SERRATE_BAD_ARGUMENT, mismatch(joining, dim, k), length, lengths[k]});
    domain_push(&joining->result, length);
    for (int k = 0; k < joining->count; k++)
        reading_follow(&joining->parts[k].source, dim, dim);
}

static ir_node *join_at_once(joining joining, ir_node *const *nodes, int count) {
    if (count == 1)
        return nodes[0];
    const call *call = joining.call;
    arena *arena = &call->graph->arena;
    joining.result = domain_of(call->graph, nodes[0], call->hidden);
    joining.parts = ARENA_NEW(arena, part, count);
    joining.count = count;
    for (int k = 0; k < count; k++)
        joining.parts[k].source = reading_start(&joining.result, nodes[k], call->hidden);

    term *terms = ARENA_NEW(arena, term, count);
    for (int dim = call->hidden; dim < nodes[0]->rank; dim++) {
        bool is_carried = false;
        for (int k = 0; k < count; k++) {
            terms[k] = reading_length(&joining.parts[k].source, dim);
            is_carried |= reading_is_indirect(&joining.parts[k].source, dim);
        }
        if (dim == joining.dim)
            join_axis(&joining, terms);
        else if (is_carried)
            carry_axis(&joining, dim, terms);
        else
            share_axis(&joining, dim, terms);
    }
    for (int k = 0; k < count; k++)
        terms[k] = term_of(reading_finish(&joining.parts[k].source));
    return choose(&joining, terms).node;
}

/* The nodes have one dtype and rank. They are overwritten. */
static ir_node *concatenate(const call *call, ir_node **nodes, int count, int along, bool is_stack) {
    joining joining = {call, .dim = along, .is_stack = is_stack, .entry_step = 1};
    /* Even if groups take its place, this one is the first to compare sizes, and so blames the right part. */
    ir_node *joined = join_at_once(joining, nodes, count);
    if (count <= MOST_PARTS)
        return joined;
    for (; count > MOST_PARTS; count = (int)ceil_div(count, MOST_PARTS), joining.entry_step *= MOST_PARTS) {
        for (int first = 0; first < count; first += MOST_PARTS) {
            joining.first_entry = first * joining.entry_step;
            ir_node *group = join_at_once(joining, nodes + first, (int)min_i64(count - first, MOST_PARTS));
            nodes[first / MOST_PARTS] = ir_packed(call->graph, group);
        }
    }
    joining.first_entry = 0;
    return join_at_once(joining, nodes, count);
}

/* The tensors among `values`, which may also be None, cast to their common dtype. Sets `*count` to their number. */
static ir_node **promoted(const call *call, const serrate_value *values, int *count) {
    operand *operands = ARENA_NEW(&call->graph->arena, operand, *count);
    int present_count = 0;
    for (int i = 0; i < *count; i++)
        if (values[i].kind != SERRATE_KIND_NONE)
            operands[present_count++] = (operand){call_operand_of(call, &values[i]).node, DTYPE_OF_TENSOR};
    serrate_dtype dtype = call_promote(call, operands, present_count);
    ir_node **nodes = ARENA_NEW(&call->graph->arena, ir_node *, present_count);
    for (int i = 0; i < present_count; i++)
        nodes[i] = ir_cast(call->graph, operands[i].node, dtype);
    *count = present_count;
    return nodes;
}

/* PyTorch lets torch.tensor([]) be joined with a tensor of any rank. Gives how many others there are. */
static int drop_empty_vectors(const call *call, ir_node **nodes, int count) {
    int highest = 0;
    for (int i = 0; i < count; i++) {
        if (call_rank(call, nodes[i]) == 0)
            call_fail(call, SERRATE_BAD_ARGUMENT, "zero-dimensional tensor (at position %d) cannot be concatenated", i);
        highest = (int)max_i64(highest, call_rank(call, nodes[i]));
    }
    int kept_count = 0;
    for (int i = 0; i < count; i++) {
        ir_axis first = nodes[i]->axes[call->hidden];
        if (highest > 1 && call_rank(call, nodes[i]) == 1 &&
            broadcast_are_equal(call->graph, (term){first.length, first.parents}, term_of(ir_int(call->graph, 0))))
            continue;
        nodes[kept_count++] = nodes[i];
        if (nodes[i]->rank != nodes[0]->rank)
            call_fail(call, SERRATE_BAD_ARGUMENT, "Tensors must have same number of dimensions: got %d and %d",
                      call_rank(call, nodes[0]), call_rank(call, nodes[i]));
    }
    return kept_count;
}

static serrate_value cat(call *call) {
    int count;
    const serrate_value *tensors = call_items(call, "tensors", &count);
    if (count == 0)
        call_fail(call, SERRATE_BAD_VALUE, "torch.cat(): expected a non-empty list of Tensors");
    ir_node **nodes = promoted(call, tensors, &count);
    count = drop_empty_vectors(call, nodes, count);
    return call_result(call, concatenate(call, nodes, count, call_dim(call, "dim", nodes[0]), false));
}

/* The tensors of hstack() and its kin, of one dtype and with at least `least_rank` dimensions. */
static ir_node **raised_to_rank(const call *call, int least_rank, int *count) {
    const serrate_value *tensors = call_items(call, "tensors", count);
    if (*count == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s expects a non-empty TensorList", call_name(call));
    ir_node **nodes = promoted(call, tensors, count);
    for (int i = 0; i < *count; i++)
        nodes[i] = shape_insert_units(call->graph, nodes[i],
                                      shape_units_for_rank(call_rank(call, nodes[i]), least_rank) << call->hidden);
    return nodes;
}

static serrate_value joined_along(const call *call, ir_node **nodes, int count, int dim) {
    count = drop_empty_vectors(call, nodes, count);
    return call_result(call,
                       concatenate(call, nodes, count, call_wrap_dim(call, dim, call_rank(call, nodes[0])), false));
}

static serrate_value hstack(call *call) {
    int count;
    ir_node **nodes = raised_to_rank(call, 1, &count);
    return joined_along(call, nodes, count, call_rank(call, nodes[0]) > 1);
}

/* The variant is the dimension. */
static serrate_value stack_rows_or_depths(call *call) {
    int count;
    int dim = call->function->variant;
    ir_node **nodes = raised_to_rank(call, dim == 0 ? 2 : 3, &count);
    return joined_along(call, nodes, count, dim);
}

static serrate_value column_stack(call *call) {
    int count;
    ir_node **nodes = raised_to_rank(call, 1, &count);
    for (int i = 0; i < count; i++)
        if (call_rank(call, nodes[i]) == 1)
            nodes[i] = shape_insert_units(call->graph, nodes[i], dim_bit(call->hidden + 1));
    return joined_along(call, nodes, count, 1);
}

static void require_same_sizes(const call *call, ir_node *first, ir_node *other, int entry) {
    ir_graph *graph = call->graph;
    const char *pattern = arena_format(
        &graph->arena, "stack expects each tensor to be equal size, but got [] at entry 0 and [] at entry %d", entry);
    if (other->rank != first->rank)
        shape_refuse(graph, pattern, (ir_node *[]){first, other}, call->hidden);
    for (int dim = call->hidden; dim < first->rank; dim++)
        if (!first->axes[dim].parents && !other->axes[dim].parents)
            call_require_sizes(call,
                               term_of(ir_binary(graph, IR_OP_EQ, first->axes[dim].length, other->axes[dim].length)),
                               SERRATE_BAD_ARGUMENT, pattern, (ir_node *[]){first, other});
}

static serrate_value stack(call *call) {
    int count;
    const serrate_value *tensors = call_items(call, "tensors", &count);
    if (count == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "stack expects a non-empty TensorList");
    ir_node **nodes = promoted(call, tensors, &count);
    ir_node *first = nodes[0];
    int dim = call_wrap_dim(call, call_int(call, "dim"), call_rank(call, first) + 1);
    for (int i = 0; i < count; i++) {
        require_same_sizes(call, first, nodes[i], i);
        nodes[i] = shape_insert_units(call->graph, nodes[i], dim_bit(dim));
    }
    return call_result(call, concatenate(call, nodes, count, dim, true));
}

static ir_node *difference(const call *call, ir_node *x, int dim) {
    ir_graph *graph = call->graph;
    ir_node *wide = dtype_is_half(x->dtype) ? ir_cast(graph, x, SERRATE_FLOAT32) : x;
    ir_node *later = slice_take(graph, wide, dim, (slice){.start = term_of(ir_int(graph, 1))});
    ir_node *earlier = slice_take(graph, wide, dim, (slice){.stop = term_of(ir_int(graph, -1))});
    return ir_cast(graph, ir_binary(graph, x->dtype == SERRATE_BOOL ? IR_OP_XOR : IR_OP_SUB, later, earlier), x->dtype);
}

static serrate_value diff(call *call) {
    ir_node *x = call_tensor(call, "input");
    int64_t order = call_int(call, "n");
    if (call_rank(call, x) == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "diff expects input to be at least one-dimensional");
    if (order < 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "order must be non-negative but got %" PRId64, order);
    int dim = call_dim(call, "dim", x);
    if (order == 0)
        return call_result(call, x);

    serrate_value pieces[] = {*call_argument(call, "prepend"), *call_argument(call, "input"),
                              *call_argument(call, "append")};
    int count = COUNT_OF(pieces);
    ir_node **nodes = promoted(call, pieces, &count);
    for (int i = 0; i < count; i++)
        if (nodes[i]->rank != x->rank)
            call_fail(call, SERRATE_BAD_ARGUMENT, "diff expects prepend or append to be the same dimension as input");
    x = concatenate(call, nodes, count, dim, false);
    call_require_independent(call, x, dim_bit(dim));
    for (int64_t i = 0; i < order; i++)
        x = difference(call, x, dim);
    return call_result(call, x);
}

const function join_functions[] = {
    {"cat", "tensors: Tensors, dim: int = 0", cat},
    {"concat", "tensors: Tensors, dim: int = 0", cat},
    {"concatenate", "tensors: Tensors, dim: int = 0", cat},
    {"hstack", "tensors: Tensors", hstack},
    {"vstack", "tensors: Tensors", stack_rows_or_depths, 0},
    {"row_stack", "tensors: Tensors", stack_rows_or_depths, 0},
    {"dstack", "tensors: Tensors", stack_rows_or_depths, 2},
    {"column_stack", "tensors: Tensors", column_stack},
    {"stack", "tensors: Tensors, dim: int = 0", stack},
    {"diff", "input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor = None, append: Tensor = None", diff},
    {0},
};
