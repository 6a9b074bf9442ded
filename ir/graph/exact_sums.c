/* Scatters that add floats, restated over integers, for GPUs.
 *
 * Threads can add integers to one bin in any order and get the same bits, which floats would not give. So one scatter
 * finds each bin's largest magnitude. Each item is then written in fixed point, as *digits* below that magnitude, and
 * a scatter for each digit adds those up. Only the total is rounded. */
#include "ir/graph/node.h"

#include <math.h>

enum {
    /* This leaves room in an int64 for the digits of 2^32 items. */
    DIGIT_BITS = 30,
    FLOAT32_DIGITS = 2,
    FLOAT64_DIGITS = 3,
    FRACTION_BITS = 52,
    EXPONENT_BIAS = 1023,
    INFINITE_EXPONENT = 2047,
};

enum { VALUES, KEYS, KEEPS };

static ir_node *with_int(ir_graph *graph, ir_op op, ir_node *x, int64_t value) {
    return ir_binary(graph, op, x, ir_int(graph, value));
}

static ir_node *real(ir_graph *graph, double value) {
    return ir_real(graph, SERRATE_FLOAT64, value);
}

static ir_node *fold_like(ir_graph *graph, const ir_node *scatter, ir_op op, ir_node *values) {
    return ir_scatter(graph, op, values, scatter->operands[KEYS], scatter->operands[KEEPS], scatter->axes[0].length);
}

/* The bits of each magnitude, which order as it does and put NaN last; but -1 for -0.0, which is the sum of no items.
 */
static ir_node *magnitude_bits(ir_graph *graph, ir_node *x) {
    ir_node *bits = ir_bitcast(graph, x, SERRATE_INT64);
    return ir_select(graph, with_int(graph, IR_OP_EQ, bits, INT64_MIN), ir_int(graph, -1),
                     with_int(graph, IR_OP_AND, bits, INT64_MAX));
}

/* The biased exponent of the first digit's unit, for a bin whose largest magnitude has these bits. */
static ir_node *unit_exponent(ir_graph *graph, ir_node *largest) {
    ir_node *exponent =
        with_int(graph, IR_OP_MIN, with_int(graph, IR_OP_SHR, largest, FRACTION_BITS), INFINITE_EXPONENT - 1);
    return with_int(graph, IR_OP_MAX, with_int(graph, IR_OP_ADD, exponent, 1 - DIGIT_BITS), 1);
}

static ir_node *power_of_two(ir_graph *graph, ir_node *biased_exponent) {
    return ir_bitcast(graph, with_int(graph, IR_OP_SHL, biased_exponent, FRACTION_BITS), SERRATE_FLOAT64);
}

static ir_node *is_finite_bin(ir_graph *graph, ir_node *largest) {
    return with_int(graph, IR_OP_LT, largest, (int64_t)INFINITE_EXPONENT << FRACTION_BITS);
}

/* In a bin that is not finite, the first two digits count the items that could make it inf, and those for -inf. A NaN
 * is both. */
static void add_digits(ir_graph *graph, const ir_node *scatter, ir_node *x, ir_node *largest, ir_node **totals,
                       int count) {
    ir_shape items = ir_shape_of(scatter->operands[KEYS]);
    ir_node *keeps = ir_is_const(scatter->operands[KEEPS], true) ? NULL : scatter->operands[KEEPS];
    largest = ir_reindex(graph, largest, &items, &(ir_index){scatter->operands[KEYS]}, keeps);
    ir_node *inverse =
        ir_binary(graph, IR_OP_SUB, ir_int(graph, 2 * (int64_t)EXPONENT_BIAS), unit_exponent(graph, largest));
    ir_node *rest = ir_binary(graph, IR_OP_MUL, x, power_of_two(graph, inverse));
    for (int i = 0; i < count; i++) {
        ir_node *digit = ir_map(graph, IR_OP_ROUND, rest, NULL, NULL);
        rest = ir_binary(graph, IR_OP_MUL, ir_binary(graph, IR_OP_SUB, rest, digit), real(graph, 1 << DIGIT_BITS));
        ir_node *is_other = i == 0 ? ir_binary(graph, IR_OP_LT, x, real(graph, INFINITY))
                                   : ir_binary(graph, IR_OP_LT, real(graph, -INFINITY), x);
        digit = ir_select(graph, is_finite_bin(graph, largest), ir_cast(graph, digit, SERRATE_INT64),
                          ir_select(graph, is_other, ir_int(graph, 0), ir_int(graph, 1)));
        totals[i] = fold_like(graph, scatter, IR_OP_ADD, digit);
    }
}

static ir_node *exact_sum(ir_graph *graph, const ir_node *scatter) {
    ir_node *x = ir_cast(graph, scatter->operands[VALUES], SERRATE_FLOAT64);
    ir_node *largest = fold_like(graph, scatter, IR_OP_MAX, magnitude_bits(graph, x));
    int count = scatter->dtype == SERRATE_FLOAT32 ? FLOAT32_DIGITS : FLOAT64_DIGITS;
    ir_node *totals[FLOAT64_DIGITS];
    add_digits(graph, scatter, x, largest, totals, count);

    ir_node *sum = ir_cast(graph, totals[count - 1], SERRATE_FLOAT64);
    for (int i = count - 2; i >= 0; i--)
        sum = ir_binary(graph, IR_OP_ADD, ir_cast(graph, totals[i], SERRATE_FLOAT64),
                        ir_binary(graph, IR_OP_MUL, sum, real(graph, 1.0 / (1 << DIGIT_BITS))));
    sum = ir_binary(graph, IR_OP_MUL, sum, power_of_two(graph, unit_exponent(graph, largest)));
    ir_node *unless_negative =
        ir_select(graph, with_int(graph, IR_OP_EQ, totals[1], 0), real(graph, INFINITY), real(graph, NAN));
    ir_node *infinite =
        ir_select(graph, with_int(graph, IR_OP_EQ, totals[0], 0), real(graph, -INFINITY), unless_negative);
    sum = ir_select(graph, is_finite_bin(graph, largest), sum, infinite);
    return ir_cast(graph, ir_select(graph, with_int(graph, IR_OP_LT, largest, 0), real(graph, -0.0), sum),
                   scatter->dtype);
}

/* --- Putting the new nodes before those that read them --- */

typedef struct ordering {
    ir_node **nodes;
    int count;
    bool *is_listed; /* by the old id */
} ordering;

static bool adds_floats(const ir_node *node) {
    return node->kind == IR_SCATTER && node->op == IR_OP_ADD && dtype_is_float(node->dtype) &&
           node->operands[KEYS]->rank > 0;
}

static void list_after_its_sources(ordering *order, ir_node *node) {
    if (order->is_listed[node->id])
        return;
    order->is_listed[node->id] = true;
    for (int i = 0; i < node->operand_count; i++)
        list_after_its_sources(order, node->operands[i]);
    for (int dim = 0; dim < node->rank; dim++)
        list_after_its_sources(order, node->axes[dim].length);
    for (int dim = 0; node->indices && dim < node->operands[0]->rank; dim++)
        if (node->indices[dim].value)
            list_after_its_sources(order, node->indices[dim].value);
    if (adds_floats(node))
        list_after_its_sources(order, node->same_as);
    order->nodes[order->count++] = node;
}

void ir_make_sums_exact(ir_graph *graph) {
    int old_count = graph->nodes.count;
    for (int id = 0; id < old_count; id++) {
        ir_node *node = graph->nodes.items[id];
        if (adds_floats(node) && !node->same_as)
            node->same_as = exact_sum(graph, node);
    }
    int count = graph->nodes.count;
    if (count == old_count)
        return;
    ordering order = {ARENA_NEW(&graph->arena, ir_node *, count), 0, ARENA_NEW(&graph->arena, bool, count)};
    for (int id = 0; id < count; id++)
        list_after_its_sources(&order, graph->nodes.items[id]);
    for (int id = 0; id < count; id++) {
        graph->nodes.items[id] = order.nodes[id];
        order.nodes[id]->id = id;
    }
    /* Its keys hold the old ids. */
    graph->known_nodes = (arena_map){0};
}
