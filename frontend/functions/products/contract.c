/* Sums of products over labelled dimensions. Factors are multiplied two at a time, and a label is summed over as soon
 * as nothing else needs it, so three matrices cost two products and not one loop over all four sizes. */
#include "frontend/functions/products/contract.h"

#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "ir/graph/contraction.h"

enum {
    MOST_ORDERED = 8,    /* choosing among more factors would take too many guards; the first are taken as they come */
    NOMINAL_LENGTH = 64, /* stands for a length that is ragged, or unknown while tracing */
};

typedef uint64_t label_set;

static label_set label_bit(int label) {
    return (label_set)1 << label;
}

static label_set set_of(const labels *list) {
    label_set set = 0;
    for (int i = 0; i < list->count; i++)
        set |= label_bit(list->items[i]);
    return set;
}

void labels_append(const call *call, labels *list, int label) {
    if (call->hidden + list->count == SERRATE_MAX_RANK)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): a product can span at most %d dimensions, those of vmap included",
                  call_name(call), SERRATE_MAX_RANK);
    list->items[list->count++] = label;
}

int labels_find(const labels *list, int label) {
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == label)
            return i;
    return -1;
}

expr contract_widen(expr x) {
    return cast(x, working_dtype(x.node->dtype));
}

/* --- One factor --- */

/* The labels that the lengths of the dimensions in `set` depend on. */
static label_set parents_in(const factor *x, label_set set) {
    int hidden = x->value.call->hidden;
    label_set parents = 0;
    for (int i = 0; i < x->labels.count; i++)
        for (int j = 0; j < i && set & label_bit(x->labels.items[i]); j++)
            if (dims_have(x->value.node->axes[hidden + i].parents, hidden + j))
                parents |= label_bit(x->labels.items[j]);
    return parents;
}

/* `x` with a dimension for each of `order`, which has its labels, each after its parents. */
static ir_node *laid_out(const factor *x, const labels *order) {
    const call *call = x->value.call;
    domain result = domain_of(call->graph, x->value.node, call->hidden);
    reading source = reading_start(&result, x->value.node, call->hidden);
    for (int i = 0; i < order->count; i++) {
        int at = labels_find(&x->labels, order->items[i]);
        if (at < 0)
            domain_push(&result, term_int(&result, 1));
        else
            reading_keep(&source, call->hidden + at);
    }
    return reading_finish(&source);
}

/* Removes the labels that are not `needed`, and gives their dimensions. One that a kept dimension depends on stays. */
static uint32_t drop_labels(factor *x, label_set needed) {
    needed |= parents_in(x, needed);
    labels kept = {0};
    uint32_t dims = 0;
    for (int i = 0; i < x->labels.count; i++) {
        if (needed & label_bit(x->labels.items[i]))
            kept.items[kept.count++] = x->labels.items[i];
        else
            dims |= dim_bit(x->value.call->hidden + i);
    }
    x->labels = kept;
    return dims;
}

static void sum_unneeded(factor *x, label_set needed) {
    uint32_t dims = drop_labels(x, needed);
    if (dims)
        x->value.node = ir_reduce(x->value.call->graph, IR_OP_ADD, x->value.node, dims);
}

/* --- Two factors --- */

/* The order of matmul(): shared labels, those of `a`, the summed ones, those of `b`. But a parent always comes first.
 */
static labels order_of_products(const factor *a, const factor *b, label_set needed) {
    const call *call = a->value.call;
    label_set in_a = set_of(&a->labels);
    label_set in_b = set_of(&b->labels);
    const label_set groups[] = {in_a & in_b & needed, in_a & ~in_b, in_a, in_b};
    labels order = {0};
    for (label_set placed = 0; placed != (in_a | in_b); placed = set_of(&order)) {
        int next = -1;
        for (size_t group = 0; group < COUNT_OF(groups) && next < 0; group++) {
            const labels *list = group + 1 < COUNT_OF(groups) ? &a->labels : &b->labels;
            for (int i = 0; i < list->count && next < 0; i++) {
                label_set bit = label_bit(list->items[i]);
                if (bit & groups[group] & ~placed && !((parents_in(a, bit) | parents_in(b, bit)) & ~placed))
                    next = list->items[i];
            }
        }
        if (next < 0)
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "%s(): the operands disagree on which ragged dimension depends on which", call_name(call));
        labels_append(call, &order, next);
    }
    return order;
}

static factor product_of(const factor *a, const factor *b, label_set needed) {
    const call *call = a->value.call;
    labels order = order_of_products(a, b, needed);
    ir_node *nodes[] = {laid_out(a, &order), laid_out(b, &order)};
    call_broadcast(call, nodes, 2);
    factor product = {times((expr){call, nodes[0]}, (expr){call, nodes[1]}), order};
    uint32_t dims = drop_labels(&product, needed);
    if (dims)
        product.value.node = ir_contract(call->graph, nodes[0], nodes[1], dims);
    return product;
}

/* --- The order of the products --- */

/* What the result, and the factors other than numbers `i` and `j`, have. */
static label_set needed_elsewhere(const factor *factors, int count, int i, int j, const labels *result) {
    label_set needed = set_of(result);
    for (int other = 0; other < count; other++)
        needed |= other == i || other == j ? 0 : set_of(&factors[other].labels);
    return needed;
}

/* How many elements `x` has along the labels of `set`. */
static expr size_along(const factor *x, label_set set) {
    const call *call = x->value.call;
    expr size = {call, ir_int(call->graph, 1)};
    for (int i = 0; i < x->labels.count; i++) {
        ir_axis axis = x->value.node->axes[call->hidden + i];
        ir_node *length = ir_find(axis.length);
        bool is_known = !axis.parents && (length->kind == IR_CONST || (length->on_host && length->has_example));
        if (set & label_bit(x->labels.items[i]))
            size = times(size, is_known ? (expr){call, length} : like(size, NOMINAL_LENGTH));
    }
    return size;
}

/* How many more elements there are once `a` and `b` have become their product. */
static expr growth_of(const factor *a, const factor *b, label_set needed) {
    expr product = times(size_along(a, needed), size_along(b, needed & ~set_of(&a->labels)));
    return minus(product, plus(size_along(a, ~(label_set)0), size_along(b, ~(label_set)0)));
}

/* The greedy choice: the pair that leaves the fewest elements. It is guarded, so that the order of the sums depends on
 * a call's own shapes, and not on those of the call that was traced. */
static void choose_pair(const factor *factors, int count, const labels *result, int pair[2]) {
    pair[0] = 0;
    pair[1] = 1;
    if (count == 2 || count > MOST_ORDERED)
        return;
    expr growths[MOST_ORDERED][MOST_ORDERED];
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count; j++) {
            growths[i][j] = growth_of(&factors[i], &factors[j], needed_elsewhere(factors, count, i, j, result));
            if (growths[i][j].node->bits < growths[pair[0]][pair[1]].node->bits) {
                pair[0] = i;
                pair[1] = j;
            }
        }
    }
    expr least = growths[pair[0]][pair[1]];
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count; j++) {
            bool is_earlier = i < pair[0] || (i == pair[0] && j < pair[1]);
            expr holds = is_earlier ? below(least, growths[i][j]) : at_most(least, growths[i][j]);
            broadcast_decide(least.call->graph, term_of(holds.node));
        }
    }
}

expr contract(factor *factors, int count, const labels *result) {
    const call *call = factors[0].value.call;
    for (int i = 0; i < count; i++)
        sum_unneeded(&factors[i], needed_elsewhere(factors, count, i, i, result));
    for (; count > 1; count--) {
        int pair[2];
        choose_pair(factors, count, result, pair);
        label_set needed = needed_elsewhere(factors, count, pair[0], pair[1], result);
        factors[pair[0]] = product_of(&factors[pair[0]], &factors[pair[1]], needed);
        for (int i = pair[1]; i + 1 < count; i++)
            factors[i] = factors[i + 1];
    }

    const factor *total = &factors[0];
    if (total->labels.count > result->count)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "%s(): cannot sum over a dimension and keep a ragged dimension whose lengths depend on it",
                  call_name(call));
    for (int i = 0; i < result->count; i++) {
        labels earlier = *result;
        earlier.count = i;
        if (parents_in(total, label_bit(result->items[i])) & ~set_of(&earlier))
            call_fail(
                call, SERRATE_BAD_ARGUMENT,
                "%s(): ragged dimension %d of the result cannot come before a dimension on which its lengths depend",
                call_name(call), i);
    }
    return (expr){call, laid_out(total, result)};
}
