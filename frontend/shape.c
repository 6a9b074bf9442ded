/* Rearranging a node's axes. */
#include "frontend/shape.h"

enum { MAX_FLATTENED_OPS = 256 };

static const int64_t far = TENSOR_SIZE_LIMIT;

ir_node *shape_insert_units(ir_graph *graph, ir_node *x, uint32_t dims) {
    frame result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0, next = 0; dim < x->rank + dims_count(dims); dim++) {
        if (dims_have(dims, dim))
            frame_push(&result, term_int(&result, 1));
        else
            reading_keep(&source, next++);
    }
    return reading_finish(&source);
}

ir_node *shape_remove_units(ir_graph *graph, ir_node *x, uint32_t dims) {
    frame result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < x->rank; dim++)
        if (dims_have(dims, dim))
            reading_index(&source, dim, term_int(&result, 0));
    return reading_finish(&source);
}

ir_node *shape_permute(ir_graph *graph, ir_node *x, const int *order, const char *who, int hidden) {
    frame result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < x->rank; dim++) {
        uint32_t missing = x->axes[order[dim]].parents & ~source.given;
        if (missing)
            arena_fail(&graph->arena, SERRATE_BAD_ARGUMENT,
                       "%s: ragged dimension %d cannot come before dimension %d, on which its lengths depend", who,
                       order[dim] - hidden, dims_last(missing) - hidden);
        reading_keep(&source, order[dim]);
    }
    return reading_finish(&source);
}

ir_node *shape_flip(ir_graph *graph, ir_node *x, uint32_t dims) {
    frame result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < x->rank; dim++) {
        reading_keep(&source, dim);
        if (!dims_have(dims, dim))
            continue;
        term last = term_binary(&result, IR_OP_ADD, frame_length(&result, dim), term_int(&result, -1));
        reading_index(&source, dim, term_binary(&result, IR_OP_SUB, last, frame_position(&result, dim)));
    }
    return reading_finish(&source);
}

/* The lengths of `dim`, which follow the `merged` axes that `source` reads as one. They are flattened alike. */
static term flattened_length(const reading *source, const frame *before, uint32_t merged, int dim) {
    term length = frame_length(before, dim);
    if (!(length.dims & merged))
        return reading_length(source, dim);
    length = term_spread(before, length, merged);
    reading lengths = reading_start(source->frame, ir_packed(before->graph, length.node), 0);
    for (int parent = 0, next = 0; parent < dim; parent++)
        if (dims_have(length.dims, parent))
            reading_index(&lengths, next++, source->indices[parent]);
    return reading_term(&lengths);
}

/* Whether `x` is elementwise over arguments that are already packed, within a budget of visits. */
static bool is_over_packed_inputs(const ir_graph *graph, const ir_node *x, int *budget) {
    if (x->kind == IR_INPUT && x->rank > 0)
        return graph->inputs.items[x->input].parameter.type.packing == TENSOR_PACKED;
    bool holds = x->rank == 0 || (x->kind == IR_MAP && --*budget >= 0);
    for (int i = 0; holds && x->rank > 0 && i < x->operand_count; i++)
        holds = is_over_packed_inputs(graph, x->operands[i], budget);
    return holds;
}

static ir_node *read_merged(reading *source, ir_node *x, uint32_t merged) {
    source->source = ir_packed(source->frame->graph, x);
    ir_node *node = reading_finish(source);
    if (node->kind == IR_REINDEX && node->operands[0] == source->source && x->kind != IR_PACKED)
        node->merged = merged;
    return node;
}

/* The expression `x`, with each of its arguments read as `source` reads. */
static ir_node *read_each_input(reading *source, ir_node *x, uint32_t merged) {
    ir_graph *graph = source->frame->graph;
    if (x->rank == 0)
        return x;
    if (x->kind == IR_INPUT)
        return read_merged(source, x, merged);
    ir_node *operands[3] = {0};
    for (int i = 0; i < x->operand_count; i++)
        operands[i] = read_each_input(source, x->operands[i], merged);
    return ir_map_like(graph, x, operands);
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

    frame before = frame_of(graph, x, x->rank);
    frame result = frame_of(graph, x, first);
    reading source = reading_start(&result, ir_packed(graph, x), first);
    for (int dim = first; dim < last; dim++)
        reading_index(&source, dim, term_int(&result, 0));
    reading_index(&source, last, frame_position(&result, frame_push(&result, frame_count(&before, merged))));
    for (int dim = last + 1; dim < x->rank; dim++)
        reading_follow(&source, dim, frame_push(&result, flattened_length(&source, &before, merged, dim)));
    /* Packing a computed value stores it, but packing such an argument is free. */
    int budget = MAX_FLATTENED_OPS;
    return (is_over_packed_inputs(graph, x, &budget) ? read_each_input : read_merged)(&source, x, merged);
}

ir_node *shape_flatten_from(ir_graph *graph, ir_node *x, int first) {
    return shape_flatten(graph, x, first, x->rank - 1);
}

ir_node *shape_take_along(ir_graph *graph, ir_node *x, int dim, ir_node *positions) {
    frame result = frame_of(graph, positions, positions->rank);
    reading source = reading_start(&result, x, x->rank);
    reading_index(&source, dim, term_of(positions));
    return reading_finish(&source);
}

/* A bound's value, if it is known while tracing. */
static bool is_literal(term bound, int64_t if_absent, int64_t *value) {
    if (bound.node && bound.node->kind != IR_CONST)
        return false;
    *value = bound.node ? max_i64(-far, min_i64(bound.node->bits, far)) : if_absent;
    return true;
}

static term at_least_zero(const frame *frame, term x) {
    return term_binary(frame, IR_OP_MAX, x, term_int(frame, 0));
}

/* Where a bound lies in a row of `length`. */
static term locate(const frame *frame, term bound, term length) {
    int64_t value;
    bool is_known = is_literal(bound, 0, &value);
    term within = term_binary(frame, IR_OP_MIN, length, bound);
    term from_end = at_least_zero(frame, term_binary(frame, IR_OP_ADD, length, bound));
    if (is_known)
        return value < 0 ? from_end : within;
    return term_select(frame, term_binary(frame, IR_OP_LT, bound, term_int(frame, 0)), from_end, within);
}

/* How many items lie between the bounds. Slices that drop as many from either end, such as [1:] and [:-1], get the
 * same node, so they are known to match. */
static term span_between(const frame *frame, slice bounds, term length) {
    int64_t start;
    int64_t stop;
    bool drops_ends = is_literal(bounds.start, 0, &start) && start >= 0 && is_literal(bounds.stop, 0, &stop) &&
                      (stop < 0 || !bounds.stop.node);
    if (drops_ends && stop == start)
        return length;
    if (drops_ends)
        return at_least_zero(frame, term_binary(frame, IR_OP_ADD, length, term_int(frame, stop - start)));
    term end = bounds.stop.node ? locate(frame, bounds.stop, length) : length;
    if (!bounds.start.node)
        return end;
    return at_least_zero(frame, term_binary(frame, IR_OP_SUB, end, locate(frame, bounds.start, length)));
}

void shape_read_slice(reading *reading, int dim, slice bounds) {
    frame *frame = reading->frame;
    if (bounds.start.node && ir_is_const(bounds.start.node, 0))
        bounds.start = (term){0};
    term length = reading_length(reading, dim);
    term count = span_between(frame, bounds, length);
    bool skips = bounds.step.node && !ir_is_const(bounds.step.node, 1);
    term step = skips ? term_binary(frame, IR_OP_MIN, bounds.step, term_int(frame, far)) : (term){0};
    if (skips) {
        term rounding = term_binary(frame, IR_OP_ADD, step, term_int(frame, -1));
        count = term_binary(frame, IR_OP_DIV, term_binary(frame, IR_OP_ADD, count, rounding), step);
    }
    int sliced = frame_push(frame, count);
    if (!skips && !bounds.start.node) {
        reading_follow(reading, dim, sliced);
        return;
    }

    term index = frame_position(frame, sliced);
    if (skips)
        index = term_binary(frame, IR_OP_MUL, index, step);
    /* A start past the end needs no clamping, as nothing is read from there. */
    int64_t start;
    bool is_from_front = is_literal(bounds.start, 0, &start) && start >= 0;
    term offset = is_from_front ? term_int(frame, start) : locate(frame, bounds.start, length);
    reading_index(reading, dim, term_binary(frame, IR_OP_ADD, index, offset));
}

void shape_read_unslice(reading *reading, int dim, int frame_dim, slice bounds) {
    const frame *frame = reading->frame;
    if (!bounds.start.node && !bounds.stop.node && !bounds.step.node && !reading->valid.node) {
        reading_follow(reading, dim, frame_dim);
        return;
    }
    term zero = term_int(frame, 0);
    term index = frame_position(frame, frame_dim);
    term length = frame_length(frame, frame_dim);
    if (bounds.stop.node)
        reading_restrict(reading, term_binary(frame, IR_OP_LT, index, locate(frame, bounds.stop, length)));
    if (bounds.start.node) {
        index = term_binary(frame, IR_OP_SUB, index, locate(frame, bounds.start, length));
        reading_restrict(reading, term_binary(frame, IR_OP_LE, zero, index));
    }
    if (bounds.step.node) {
        reading_restrict(reading,
                         term_binary(frame, IR_OP_EQ, term_binary(frame, IR_OP_REM, index, bounds.step), zero));
        index = term_binary(frame, IR_OP_DIV, index, bounds.step);
    }
    reading_index(reading, dim, index);
}

ir_node *shape_slice(ir_graph *graph, ir_node *x, int dim, slice bounds) {
    frame result = frame_of(graph, x, dim);
    reading source = reading_start(&result, x, dim);
    shape_read_slice(&source, dim, bounds);
    return reading_finish(&source);
}

ir_complaint shape_complaint(ir_graph *graph, serrate_status status, const char *pattern, ir_node *const *nodes,
                             int first) {
    ir_complaint complaint = {status};
    text out = {.arena = &graph->arena};
    for (; *pattern; pattern++) {
        text_append(&out, "%c", *pattern);
        if (*pattern == '{')
            complaint.details[complaint.detail_count++] = *nodes++;
        const ir_node *x = pattern[0] == '[' && pattern[1] == ']' ? *nodes++ : NULL;
        for (int dim = first; x && dim < x->rank; dim++) {
            text_append(&out, "%s%s", dim > first ? ", " : "", x->axes[dim].parents ? "*" : "{}");
            if (!x->axes[dim].parents)
                complaint.details[complaint.detail_count++] = x->axes[dim].length;
        }
    }
    complaint.pattern = out.chars;
    return complaint;
}

void shape_refuse(ir_graph *graph, const char *pattern, ir_node *const *nodes, int first) {
    ir_complaint complaint = shape_complaint(graph, SERRATE_BAD_ARGUMENT, pattern, nodes, first);
    ir_refuse(graph, &complaint);
}
