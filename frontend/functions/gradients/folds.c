/* The gradients of reductions, scans and scatters. */
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/backward.h"
#include "frontend/shapes/shape.h"

/* --- Along one axis --- */

static expr scanned(ir_op op, expr x, int dim) {
    return (expr){x.call, ir_scan(x.call->graph, op, x.node, dim, x.node->dtype)};
}

static expr flipped(expr x, int dim) {
    return (expr){x.call, shape_flip(x.call->graph, x.node, dim_bit(dim))};
}

static expr positions_along(expr x, int dim) {
    domain whole = domain_of(x.call->graph, x.node, x.node->rank);
    return (expr){x.call, term_fill(&whole, domain_position(&whole, dim))};
}

/* The item before each one, and `first` before the first. */
static expr delayed(expr x, int dim, double first) {
    domain whole = domain_of(x.call->graph, x.node, x.node->rank);
    term position = domain_position(&whole, dim);
    reading source = reading_start(&whole, x.node, x.node->rank);
    reading_index(&source, dim, term_binary(&whole, IR_OP_SUB, position, term_int(&whole, 1)));
    reading_restrict(&source, term_binary(&whole, IR_OP_LT, term_int(&whole, 0), position));
    return (expr){x.call, reading_finish_or(&source, term_of(like(x, first).node))};
}

/* --- Reductions --- */

static expr spread(const fold *along, expr x) {
    return x.node && x.node->rank > 0 ? fold_expand(along, x) : x;
}

/* For each item, the product of the others. It takes no division, so zeros are no special case. */
static expr product_of_others(fold along) {
    int dim = dims_last(along.dims);
    expr x = along.input;
    expr after = flipped(delayed(scanned(IR_OP_MUL, flipped(x, dim), dim), dim, 1), dim);
    expr others = times(delayed(scanned(IR_OP_MUL, x, dim), dim, 1), after);
    if (along.dims == dim_bit(dim))
        return others;
    fold rows = {x, dim_bit(dim)};
    fold rest = {{x.call, ir_reduce(x.call->graph, IR_OP_MUL, x.node, rows.dims)}, along.dims & ~rows.dims};
    return times(others, fold_expand(&rows, product_of_others(rest)));
}

/* Each operand's broadcast is undone at once. Added to the share of another contraction first, it would be none. */
static void backward_contraction(backward *pass, const fold *along, expr g) {
    ir_node *const *operands = along->input.node->operands;
    for (int i = 0; i < 2; i++) {
        expr other = {pass->call, operands[1 - i]};
        if (backward_wants(pass, operands[i]))
            backward_reindex(pass, operands[i], (cotangent){times(fold_expand(along, g), other), .is_product = true});
    }
}

void backward_reduce(backward *pass, ir_node *node, cotangent g) {
    if (node->combiner)
        backward_refuse(pass, node);
    fold along = {{pass->call, node->operands[0]}, node->dims};
    if (node->is_contraction && along.input.node->operands[0]->rank == along.input.node->operands[1]->rank) {
        backward_contraction(pass, &along, cotangent_filled(g, node));
        return;
    }
    expr is_extreme = {0};
    if (node->op == IR_OP_MIN || node->op == IR_OP_MAX) {
        /* Items that tie share the gradient. */
        is_extreme = equal(along.input, fold_expand(&along, (expr){pass->call, node}));
        ir_node *count = ir_reduce(pass->call->graph, IR_OP_ADD, cast(is_extreme, node->dtype).node, node->dims);
        g.value = over(g.value, (expr){pass->call, count});
    }
    g = (cotangent){spread(&along, g.value), spread(&along, g.is_chosen), spread(&along, g.is_kept)};
    if (node->op == IR_OP_MUL)
        g.value = times(g.value, product_of_others(along));
    backward_give(pass, along.input.node, along.input.node, is_extreme.node ? cotangent_where(g, is_extreme) : g);
}

/* --- Scans --- */

/* A running extreme is a look-up of the latest item that equals it. */
static void backward_running_extreme(backward *pass, ir_node *node, cotangent g) {
    expr x = {pass->call, node->operands[0]};
    expr positions = positions_along(x, node->dim);
    expr is_record = equal(cast(x, node->dtype), (expr){pass->call, node});
    expr latest = scanned(IR_OP_MAX, choose(is_record, positions, like(positions, 0)), node->dim);
    backward_reindex(pass, shape_take_along(pass->call->graph, x.node, node->dim, latest.node), g);
}

/* Sums and products are both of the form h[i] = a[i] * h[i - 1] + b[i]. The gradient of `h` obeys the same recurrence,
 * from the other end. */
void backward_scan(backward *pass, ir_node *node, cotangent g) {
    if (node->op == IR_OP_MIN || node->op == IR_OP_MAX) {
        backward_running_extreme(pass, node, g);
        return;
    }
    ir_graph *graph = pass->call->graph;
    int dim = node->dim;
    serrate_dtype item_dtype = node->operands[0]->dtype;
    bool adds = node->op == IR_OP_ADD;
    ir_node *b = adds ? node->operands[0] : NULL;
    ir_node *a = node->operand_count > 1 ? node->operands[1] : adds ? NULL : node->operands[0];
    serrate_dtype dtype = g.value.node->dtype;
    ir_node *items = flipped(cast(cotangent_filled(g, node), item_dtype), dim).node;
    ir_node *totals =
        a ? ir_linear_scan(graph, delayed(flipped((expr){pass->call, a}, dim), dim, 0).node, items, dim, dtype)
          : ir_scan(graph, IR_OP_ADD, items, dim, dtype);
    expr total = flipped((expr){pass->call, totals}, dim);
    if (b)
        backward_give(pass, b, node, (cotangent){total});
    if (a)
        backward_give(pass, a, node, (cotangent){times(total, delayed(backward_read(pass, node), dim, b ? 0 : 1))});
}

/* --- Scatters --- */

enum { VALUES, KEYS, KEEPS };

/* What the bin of each kept item holds. */
static expr picked(const ir_node *scatter, expr bins) {
    ir_shape shape = ir_shape_of(scatter->operands[KEYS]);
    ir_index key = {scatter->operands[KEYS]};
    return (expr){bins.call, ir_reindex(bins.call->graph, bins.node, &shape, &key, scatter->operands[KEEPS])};
}

static expr folded_with_neighbours(const ir_node *scatter, ir_op op, expr values) {
    ir_node *bins = ir_scatter(values.call->graph, op, values.node, scatter->operands[KEYS], scatter->operands[KEEPS],
                               scatter->axes[0].length);
    return picked(scatter, (expr){values.call, bins});
}

/* For each item, the product of the others in its bin. */
static expr product_of_neighbours(const ir_node *scatter, expr x) {
    expr nonzero = choose(is_zero(x), like(x, 1), x);
    expr zeros = cast(is_zero(x), SERRATE_INT64);
    expr has_no_other_zero = equal(folded_with_neighbours(scatter, IR_OP_ADD, zeros), zeros);
    return choose(has_no_other_zero, over(folded_with_neighbours(scatter, IR_OP_MUL, nonzero), nonzero), like(x, 0));
}

void backward_scatter(backward *pass, ir_node *node, cotangent g) {
    expr values = {pass->call, node->operands[VALUES]};
    cotangent share = {picked(node, cotangent_filled(g, node))};
    if (node->op == IR_OP_MUL)
        share.value = times(share.value, product_of_neighbours(node, values));
    if (!ir_is_const(node->operands[KEEPS], true))
        share.is_kept = (expr){pass->call, node->operands[KEEPS]};
    backward_give(pass, values.node, node->operands[KEYS], share);
}
