/* Rearranging a node's axes. */
#include "frontend/shapes/shape.h"

#include <inttypes.h>

int shape_wrap_dim(ir_graph *graph, int64_t dim, int rank) {
    if (dim < -rank || dim >= rank)
        arena_fail(&graph->arena, SERRATE_OUT_OF_RANGE,
                   "Dimension out of range (expected to be in range of [%d, %d], but got %" PRId64 ")", -rank, rank - 1,
                   dim);
    return (int)(dim < 0 ? dim + rank : dim);
}

bool shape_is_same(const ir_node *a, const ir_node *b) {
    return a->rank == b->rank && ir_same_axes(a->axes, b->axes, a->rank);
}

ir_node *shape_insert_units(ir_graph *graph, ir_node *x, uint32_t dims) {
    domain result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0, next = 0; dim < x->rank + dims_count(dims); dim++) {
        if (dims_have(dims, dim))
            domain_push(&result, term_int(&result, 1));
        else
            reading_keep(&source, next++);
    }
    return reading_finish(&source);
}

uint32_t shape_units_for_rank(int rank, int least_rank) {
    if (rank == 0 || rank >= least_rank)
        return rank == 0 ? dims_before(least_rank) : 0;
    return (rank == 1 ? dim_bit(0) : 0) | (least_rank == 3 ? dim_bit(2) : 0);
}

ir_node *shape_remove_units(ir_graph *graph, ir_node *x, uint32_t dims) {
    domain result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < x->rank; dim++)
        if (dims_have(dims, dim))
            reading_index(&source, dim, term_int(&result, 0));
    return reading_finish(&source);
}

void shape_swap_order(int *order, int rank, int a, int b) {
    for (int dim = 0; dim < rank; dim++)
        order[dim] = dim == a || dim == b ? a + b - dim : dim;
}

void shape_require_order(ir_graph *graph, const ir_node *x, const int *order, const char *who, int hidden) {
    uint32_t placed = 0;
    for (int dim = 0; dim < x->rank; placed |= dim_bit(order[dim++])) {
        uint32_t missing = x->axes[order[dim]].parents & ~placed;
        if (missing)
            arena_fail(&graph->arena, SERRATE_BAD_ARGUMENT,
                       "%s: ragged dimension %d cannot come before dimension %d, on which its lengths depend", who,
                       order[dim] - hidden, dims_last(missing) - hidden);
    }
}

ir_node *shape_permute(ir_graph *graph, ir_node *x, const int *order, const char *who, int hidden) {
    shape_require_order(graph, x, order, who, hidden);
    domain result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < x->rank; dim++)
        reading_keep(&source, order[dim]);
    return reading_finish(&source);
}

ir_node *shape_flip(ir_graph *graph, ir_node *x, uint32_t dims) {
    domain result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < x->rank; dim++) {
        reading_keep(&source, dim);
        if (!dims_have(dims, dim))
            continue;
        term last = term_binary(&result, IR_OP_ADD, domain_length(&result, dim), term_int(&result, -1));
        reading_index(&source, dim, term_binary(&result, IR_OP_SUB, last, domain_position(&result, dim)));
    }
    return reading_finish(&source);
}

/* The lengths of `dim`, which follow the `merged` axes that `source` reads as one. They are flattened alike. */
static term flattened_length(const reading *source, const domain *before, uint32_t merged, int dim) {
    term length = domain_length(before, dim);
    if (!(length.dims & merged))
        return reading_length(source, dim);
    length = term_expand(before, length, merged);
    reading lengths = reading_start(source->domain, ir_packed(before->graph, length.node), 0);
    for (int parent = 0, next = 0; parent < dim; parent++)
        if (dims_have(length.dims, parent))
            reading_index(&lengths, next++, source->indices[parent]);
    return reading_term(&lengths);
}

ir_node *shape_flatten(ir_graph *graph, ir_node *x, int first, int last) {
    if (last < first)
        return shape_insert_units(graph, x, dim_bit(first));
    uint32_t merged = dims_before(last + 1) & ~dims_before(first);
    uint32_t units = 0;
    for (int dim = first; dim <= last; dim++)
        units |= !x->axes[dim].parents && ir_is_const(x->axes[dim].length, 1) ? dim_bit(dim) : 0;
    if (dims_count(merged & ~units) <= 1)
        return shape_remove_units(graph, x, units == merged ? units & ~dim_bit(last) : units);

    domain before = domain_of(graph, x, x->rank);
    domain result = domain_of(graph, x, first);
    reading source = reading_start(&result, x, first);
    for (int dim = first; dim < last; dim++)
        reading_index(&source, dim, term_int(&result, 0));
    reading_index(&source, last, domain_position(&result, domain_push(&result, domain_count(&before, merged))));
    for (int dim = last + 1; dim < x->rank; dim++)
        reading_follow(&source, dim, domain_push(&result, flattened_length(&source, &before, merged, dim)));
    return ir_merge(graph, x, merged, &result.shape);
}

ir_node *shape_flatten_from(ir_graph *graph, ir_node *x, int first) {
    return shape_flatten(graph, x, first, x->rank - 1);
}

ir_node *shape_unflatten(ir_graph *graph, ir_node *x, int dim, const term *lengths, int count) {
    domain result = domain_of(graph, x, dim);
    reading source = reading_start(&result, x, dim);
    for (int i = 0; i < count; i++)
        domain_push(&result, lengths[i]);
    reading_merged(&source, dim, dims_from(dim, count));
    return reading_finish(&source);
}

ir_node *shape_take_along(ir_graph *graph, ir_node *x, int dim, ir_node *positions) {
    domain result = domain_of(graph, positions, positions->rank);
    reading source = reading_start(&result, x, x->rank);
    reading_index(&source, dim, term_of(positions));
    return reading_finish(&source);
}

ir_diagnostic shape_diagnostic(ir_graph *graph, serrate_status status, const char *pattern, ir_node *const *nodes,
                               int first) {
    ir_diagnostic diagnostic = {status};
    text out = {.arena = &graph->arena};
    for (; *pattern; pattern++) {
        text_append(&out, "%c", *pattern);
        if (*pattern == '{')
            diagnostic.details[diagnostic.detail_count++] = *nodes++;
        const ir_node *x = pattern[0] == '[' && pattern[1] == ']' ? *nodes++ : NULL;
        for (int dim = first; x && dim < x->rank; dim++) {
            text_append(&out, "%s%s", dim > first ? ", " : "", x->axes[dim].parents ? "*" : "{}");
            if (!x->axes[dim].parents)
                diagnostic.details[diagnostic.detail_count++] = x->axes[dim].length;
        }
    }
    diagnostic.pattern = out.chars;
    return diagnostic;
}

void shape_refuse(ir_graph *graph, const char *pattern, ir_node *const *nodes, int first) {
    ir_diagnostic diagnostic = shape_diagnostic(graph, SERRATE_BAD_ARGUMENT, pattern, nodes, first);
    ir_refuse(graph, &diagnostic);
}
