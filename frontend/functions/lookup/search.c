/* Finding values in a sorted sequence: searchsorted and bucketize; and isin, which sorts one first. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/shapes/shape.h"

#include <string.h>

/* A graph cannot repeat a step until it is done, as a binary search does. So a search always takes eight steps, and the
 * length of the sequence decides into how many parts each step cuts it: two up to 255 items, and six for a million. */
enum { ROOTS_FOR_FANOUT = 3, STEPS = 1 << ROOTS_FOR_FANOUT };

/* Up to here, comparing with every item beats sorting them. */
enum { MOST_ITEMS_UNSORTED = 64 };

typedef struct search {
    expr sequence; /* sorted along its last dimension; the others are the first ones of `wanted` */
    expr wanted;
} search;

/* A reading of the sequence that goes with each of the wanted values. The domain starts with their axes. */
static reading read_sequence(const search *task, domain *domain) {
    return reading_start(domain, task->sequence.node, task->sequence.node->rank - 1);
}

static expr sequence_length(const search *task) {
    return axis_length(task->sequence, task->sequence.node->rank - 1);
}

/* The items at `index`, which starts with the axes of `wanted`. They are read only where `valid`, if that has a node.
 */
static expr items_at(const search *task, expr index, expr valid) {
    domain whole = domain_of(index.call->graph, index.node, index.node->rank);
    reading source = read_sequence(task, &whole);
    if (valid.node)
        reading_restrict(&source, term_of(valid.node));
    reading_index(&source, task->sequence.node->rank - 1, term_of(index.node));
    return (expr){index.call, reading_finish(&source)};
}

/* How many items come before each wanted value, where `op` compares an item with it. NaN comes last. */
static expr count_before(const search *task, ir_op op) {
    const call *call = task->wanted.call;
    expr length = sequence_length(task);
    expr root = cast(length, SERRATE_FLOAT64);
    for (int i = 0; i < ROOTS_FOR_FANOUT; i++)
        root = apply(IR_OP_SQRT, root);
    expr cuts = cast(root, SERRATE_INT64);
    expr one = like(cuts, 1);
    expr strides[STEPS] = {one};
    for (int step = 1; step < STEPS; step++)
        strides[step] = times(strides[step - 1], plus(cuts, one));

    domain probes = domain_of(call->graph, task->wanted.node, task->wanted.node->rank);
    int dim = domain_push(&probes, term_of(cuts.node));
    expr cut = {call, term_fill(&probes, domain_position(&probes, dim))};
    fold along = fold_over(cut, dim_bit(dim));
    expr count = like(one, 0);
    for (int step = STEPS - 1; step >= 0; step--) {
        expr index = plus(plus(count, minus(strides[step], one)), times(cut, strides[step]));
        /* The last item stands in for those past the end. An empty sequence has no cuts, so nothing is read. */
        expr is_before = combine(op, items_at(task, smaller(index, minus(length, one)), (expr){0}), task->wanted);
        count = plus(count, times(fold_with(&along, IR_OP_ADD, cast(is_before, SERRATE_INT64)), strides[step]));
    }
    return choose(is_nan(task->wanted), length, smaller(count, length));
}

static search take_promoted(const call *call, const char *sequence, const char *wanted) {
    operand both[] = {call_operand(call, sequence), call_operand(call, wanted)};
    serrate_dtype dtype = call_promote(call, both, 2);
    return (search){rounded_to(tensor_named(call, sequence), dtype), rounded_to(tensor_named(call, wanted), dtype)};
}

/* --- searchsorted and bucketize --- */

static bool seeks_right(const call *call) {
    const char *side = call_text(call, "side");
    bool is_right = call_bool(call, "right");
    if (side && strcmp(side, "left") != 0 && strcmp(side, "right") != 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "torch.searchsorted(): side can only be 'left' or 'right' but got %s",
                  side);
    if (side && is_right && strcmp(side, "left") == 0)
        call_fail(
            call, SERRATE_BAD_ARGUMENT,
            "torch.searchsorted(): side and right can't be set to opposites, got side of left while right was True");
    return side ? strcmp(side, "right") == 0 : is_right;
}

static expr in_order_of_sorter(expr sequence) {
    const call *call = sequence.call;
    expr sorter = tensor_named(call, "sorter");
    if (sorter.node->dtype != SERRATE_INT64)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "torch.searchsorted(): sorter must be a tensor of long dtype but got dtype %s",
                  dtype_torch_name(sorter.node->dtype));
    sorter = align_exactly(sorter, sequence,
                           (mismatch){SERRATE_BAD_ARGUMENT,
                                      "torch.searchsorted(): boundary and sorter must have the same size, but got "
                                      "boundary tensor [] and got sorter tensor []",
                                      true});
    int last = sequence.node->rank - 1;
    expr is_within = both(inverted(is_negative(sorter)), below(sorter, axis_length(sequence, last)));
    expr_require(is_within, SERRATE_BAD_ARGUMENT, "torch.searchsorted(): sorter index out of range");
    return (expr){call, shape_take_along(call->graph, sequence.node, last, sorter.node)};
}

/* Gives the sequences the very axes of the wanted values, but for the last. */
static expr with_rows_of_wanted(const search *task) {
    static const char pattern[] =
        "torch.searchsorted(): boundaries tensor should be 1 dimension or the first N-1 dimensions of boundaries "
        "tensor "
        "and input value tensor must match, but we got boundaries tensor [] and input value tensor []";
    const call *call = task->wanted.call;
    ir_node *shapes[] = {task->sequence.node, task->wanted.node};
    if (shapes[0]->rank != shapes[1]->rank)
        shape_refuse(call->graph, pattern, shapes, call->hidden);
    int last = shapes[0]->rank - 1;
    domain result = domain_of(call->graph, shapes[1], last);
    reading source = reading_start(&result, shapes[0], call->hidden);
    for (int dim = call->hidden; dim < last; dim++) {
        term_diagnostic lengths = {SERRATE_BAD_ARGUMENT,
                                   "torch.searchsorted(): the boundaries have {} rows, but the input has {}",
                                   reading_length(&source, dim), domain_length(&result, dim)};
        call_require_sizes(call, term_binary(&result, IR_OP_EQ, lengths.a, lengths.b), lengths.status, pattern, shapes);
        term_match(&result, lengths);
        reading_follow(&source, dim, dim);
    }
    return (expr){call, reading_finish(&source)};
}

static serrate_value insertion_points(const call *call, const char *sequence) {
    bool is_right = seeks_right(call);
    search task = take_promoted(call, sequence, "input");
    int rank = call_rank(call, task.sequence.node);
    if (rank == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "torch.searchsorted(): boundaries tensor should have positive dimension, but got 0 dimension");
    require_dtype(call, task.wanted.node->dtype, TAKES_NUMBERS, "searchsorted_out_cpu");
    if (call_has(call, "sorter"))
        task.sequence = in_order_of_sorter(task.sequence);
    if (rank > 1)
        task.sequence = with_rows_of_wanted(&task);
    return tensor_result(count_before(&task, is_right ? IR_OP_LE : IR_OP_LT),
                         call_bool(call, "out_int32") ? SERRATE_INT32 : SERRATE_INT64);
}

static serrate_value searchsorted(call *call) {
    return insertion_points(call, "sorted_sequence");
}

static serrate_value bucketize(call *call) {
    int rank = call_rank(call, call_tensor(call, "boundaries"));
    if (rank != 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "boundaries tensor must be 1 dimension, but got dim(%d)", rank);
    return insertion_points(call, "boundaries");
}

/* --- isin --- */

static expr equals_any(const search *task) {
    const call *call = task->wanted.call;
    domain pairs = domain_of(call->graph, task->wanted.node, task->wanted.node->rank);
    reading source = read_sequence(task, &pairs);
    expr items = {call, reading_finish(&source)};
    fold along = fold_over(items, dim_bit(items.node->rank - 1));
    return fold_with(&along, IR_OP_OR, equal(items, task->wanted));
}

static expr is_found_once_sorted(search task) {
    const call *call = task.wanted.call;
    task.sequence = expr_of_value(call, COMPOSE_VALUE(call, "sort", tensor_value(task.sequence)).as.items[0]);
    expr index = count_before(&task, IR_OP_LT);
    expr exists = below(index, sequence_length(&task));
    return both(exists, equal(items_at(&task, index, exists), task.wanted));
}

static serrate_value isin(call *call) {
    if (is_bool(operand_at(call, 0)) || is_bool(operand_at(call, 1)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "Unsupported input type encountered for isin(): Bool");
    search task = take_promoted(call, "test_elements", "elements");
    task.sequence.node = shape_flatten_from(call->graph, task.sequence.node, call->hidden);
    expr length = sequence_length(&task);
    element are_few = false;
    ir_specialize(call->graph, at_most(length, like(length, MOST_ITEMS_UNSORTED)).node, &are_few);
    expr is_found = are_few ? equals_any(&task) : is_found_once_sorted(task);
    return tensor_result(unequal(is_found, scalar_named(call, "invert")), SERRATE_BOOL);
}

static serrate_value msort(call *call) {
    serrate_value sorted = COMPOSE_VALUE(call, "sort", given_value(call, "input"), int_value(0));
    return tensor_value(expr_of_value(call, sorted.as.items[0]));
}

const function search_functions[] = {
    {"searchsorted",
     "sorted_sequence: Tensor, input, *, out_int32: bool = False, right: bool = False, side: str = None, sorter: "
     "Tensor = None",
     searchsorted},
    {"bucketize", "input, boundaries: Tensor, *, out_int32: bool = False, right: bool = False", bucketize},
    {"isin", "elements, test_elements, *, assume_unique: bool = False, invert: bool = False", isin},
    {"msort", "input: Tensor", msort},
    {0},
};
