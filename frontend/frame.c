/* Frames, the terms over them, and readings into them. */
#include "frontend/frame.h"

#include <assert.h>

/* Where `dim` is among `dims`. */
static int place_among(uint32_t dims, int dim) {
    return dims_count(dims & dims_before(dim));
}

uint32_t dims_among(uint32_t dims, uint32_t subset) {
    uint32_t places = 0;
    for (int dim = 0; dim <= dims_last(subset); dim++)
        if (dims_have(subset, dim))
            places |= dim_bit(place_among(dims, dim));
    return places;
}

/* --- Frames --- */

frame frame_of(ir_graph *graph, const ir_node *x, int rank) {
    frame result = {graph, ir_shape_of(x)};
    result.shape.rank = rank;
    return result;
}

int frame_push(frame *frame, term length) {
    if (frame->shape.rank == SERRATE_MAX_RANK)
        arena_fail(&frame->graph->arena, SERRATE_BAD_ARGUMENT,
                   "a tensor can have at most %d dimensions, those of vmap included", SERRATE_MAX_RANK);
    frame->shape.axes[frame->shape.rank] = (ir_axis){length.node, length.dims};
    return frame->shape.rank++;
}

/* `dims` and their parents. */
static uint32_t lineage_of(const frame *frame, uint32_t dims) {
    uint32_t lineage = dims;
    for (int dim = 0; dim < frame->shape.rank; dim++)
        if (dims_have(dims, dim))
            lineage |= frame->shape.axes[dim].parents;
    return lineage;
}

term frame_length(const frame *frame, int dim) {
    return (term){frame->shape.axes[dim].length, frame->shape.axes[dim].parents};
}

term frame_position(const frame *frame, int dim) {
    uint32_t dims = lineage_of(frame, dim_bit(dim));
    ir_shape shape = ir_shape_keep(&frame->shape, dims);
    return (term){ir_iota(frame->graph, &shape, shape.rank - 1), dims};
}

term frame_count(const frame *frame, uint32_t dims) {
    if (!dims)
        return term_int(frame, 1);
    term count = frame_length(frame, dims_last(dims));
    for (int dim = dims_last(dims) - 1; dim >= 0 && dims_have(dims, dim); dim--)
        count = dims_have(count.dims, dim) ? term_reduce(frame, IR_OP_ADD, count, dim_bit(dim))
                                           : term_grow(frame, IR_OP_MUL, frame_length(frame, dim), count);
    return count;
}

/* --- Terms --- */

term term_of(ir_node *node) {
    return (term){node, dims_before(node->rank)};
}

term term_int(const frame *frame, int64_t value) {
    return term_of(ir_int(frame->graph, value));
}

term term_spread(const frame *frame, term x, uint32_t dims) {
    dims = lineage_of(frame, dims | x.dims);
    if (dims == x.dims)
        return x;
    ir_shape shape = ir_shape_keep(&frame->shape, dims);
    return (term){ir_expand(frame->graph, x.node, &shape, dims_among(dims, x.dims)), dims};
}

ir_node *term_fill(const frame *frame, term x) {
    return term_spread(frame, x, dims_before(frame->shape.rank)).node;
}

/* As an operand of a node over `dims`, which may always have rank zero. */
static ir_node *operand_over(const frame *frame, term x, uint32_t dims) {
    return x.dims ? term_spread(frame, x, dims).node : x.node;
}

term term_binary(const frame *frame, ir_op op, term a, term b) {
    uint32_t dims = a.dims | b.dims;
    ir_node *left = operand_over(frame, a, dims);
    return (term){ir_binary(frame->graph, op, left, operand_over(frame, b, dims)), dims};
}

term term_select(const frame *frame, term condition, term if_true, term if_false) {
    uint32_t dims = condition.dims | if_true.dims | if_false.dims;
    ir_node *test = operand_over(frame, condition, dims);
    ir_node *first = operand_over(frame, if_true, dims);
    return (term){ir_select(frame->graph, test, first, operand_over(frame, if_false, dims)), dims};
}

term term_reduce(const frame *frame, ir_op op, term x, uint32_t dims) {
    if (!(x.dims & dims))
        return x;
    return (term){ir_reduce(frame->graph, op, x.node, dims_among(x.dims, x.dims & dims)), x.dims & ~dims};
}

static ir_complaint complaint_over(const frame *frame, objection objection, uint32_t dims) {
    ir_complaint complaint = {objection.status, objection.pattern};
    if (objection.a.node)
        complaint.details[complaint.detail_count++] = operand_over(frame, objection.a, dims);
    if (objection.b.node)
        complaint.details[complaint.detail_count++] = operand_over(frame, objection.b, dims);
    return complaint;
}

void term_require(const frame *frame, term ok, objection objection) {
    ok = term_spread(frame, ok, objection.a.dims | objection.b.dims);
    ir_complaint complaint = complaint_over(frame, objection, ok.dims);
    ir_require(frame->graph, ok.node, &complaint);
}

term term_grow(const frame *frame, ir_op op, term a, term b) {
    term grown = term_binary(frame, op, a, b);
    if (grown.dims || grown.node == ir_find(a.node) || grown.node == ir_find(b.node))
        return grown;
    term most = term_int(frame, TENSOR_SIZE_LIMIT - 1);
    if (op == IR_OP_MUL)
        most = term_binary(frame, IR_OP_DIV, most, term_binary(frame, IR_OP_MAX, b, term_int(frame, 1)));
    term fits = term_binary(frame, IR_OP_LE, op == IR_OP_MUL ? a : grown, most);
    term_require(frame, fits,
                 (objection){SERRATE_BAD_ARGUMENT,
                             op == IR_OP_MUL ? "the size {} * {} overflows the limit of 2^61"
                                             : "the size {} + {} overflows the limit of 2^61",
                             a, b});
    return grown;
}

term term_check(const frame *frame, term value, term ok, objection objection) {
    if (!ok.dims && ok.node->on_host) {
        term_require(frame, ok, objection);
        return value;
    }
    value = term_spread(frame, value, ok.dims | objection.a.dims | objection.b.dims);
    ir_complaint complaint = complaint_over(frame, objection, value.dims);
    return (term){ir_check(frame->graph, value.node, operand_over(frame, ok, value.dims), &complaint), value.dims};
}

term term_match(const frame *frame, objection lengths) {
    term a = lengths.a;
    term b = lengths.b;
    if (a.dims != b.dims || ir_find(a.node) != ir_find(b.node)) {
        ir_node *left = operand_over(frame, a, b.dims);
        ir_require_equal(frame->graph, left, operand_over(frame, b, a.dims), lengths.status, lengths.pattern);
    }
    /* The fewer its parents, the more can be done with the result. */
    return b.dims && (!a.dims || dims_count(b.dims) < dims_count(a.dims)) ? b : a;
}

/* --- Readings --- */

reading reading_start(frame *frame, ir_node *source, int shared) {
    reading result = {frame, source};
    for (int dim = 0; dim < shared; dim++)
        reading_follow(&result, dim, dim);
    return result;
}

static bool has_computed_index(const reading *reading, uint32_t source_dims) {
    for (int dim = 0; dim < reading->source->rank; dim++)
        if (dims_have(source_dims, dim) && reading->indices[dim].node)
            return true;
    return false;
}

/* Reads `x`, whose axes are the source's `source_dims`, over at least the frame's `dims`. */
static term read_part(const reading *reading, ir_node *x, uint32_t source_dims, uint32_t dims) {
    assert((reading->given & source_dims) == source_dims);
    const frame *frame = reading->frame;
    term valid = has_computed_index(reading, source_dims) ? reading->valid : (term){0};
    dims |= valid.dims;
    for (int dim = 0; dim < reading->source->rank; dim++)
        dims |= dims_have(source_dims, dim) ? reading->indices[dim].dims : 0;

    ir_index indices[SERRATE_MAX_RANK];
    int count = 0;
    for (int dim = 0; dim < reading->source->rank; dim++) {
        term index = reading->indices[dim];
        if (dims_have(source_dims, dim))
            indices[count++] = index.node ? (ir_index){.value = operand_over(frame, index, dims)}
                                          : (ir_index){.dim = place_among(dims, dims_last(index.dims))};
    }
    ir_shape shape = ir_shape_keep(&frame->shape, dims);
    ir_node *condition = valid.node ? operand_over(frame, valid, dims) : NULL;
    return (term){ir_reindex(frame->graph, x, &shape, indices, condition), dims};
}

bool reading_is_indirect(const reading *reading, int dim) {
    return has_computed_index(reading, reading->source->axes[dim].parents);
}

term reading_length(const reading *reading, int dim) {
    ir_axis axis = reading->source->axes[dim];
    if (!axis.parents)
        return term_of(axis.length);
    term length = read_part(reading, axis.length, axis.parents, 0);
    if (reading->valid.node && reading_is_indirect(reading, dim))
        return term_select(reading->frame, reading->valid, length, term_int(reading->frame, 0));
    return length;
}

void reading_index(reading *reading, int dim, term index) {
    if (dim >= reading->source->rank)
        return;
    reading->indices[dim] = index;
    reading->given |= dim_bit(dim);
}

void reading_follow(reading *reading, int dim, int frame_dim) {
    reading_index(reading, dim, (term){NULL, lineage_of(reading->frame, dim_bit(frame_dim))});
}

void reading_keep(reading *reading, int dim) {
    reading_follow(reading, dim, frame_push(reading->frame, reading_length(reading, dim)));
}

void reading_match(reading *a, reading *b, int dim, serrate_status status, const char *pattern) {
    term length = reading_length(a, dim);
    int matched =
        frame_push(a->frame, term_match(a->frame, (objection){status, pattern, length, reading_length(b, dim)}));
    reading_follow(a, dim, matched);
    reading_follow(b, dim, matched);
}

void reading_restrict(reading *reading, term condition) {
    term valid = reading->valid;
    reading->valid = valid.node ? term_binary(reading->frame, IR_OP_AND, valid, condition) : condition;
}

static void keep_the_rest(reading *reading) {
    for (int dim = 0; dim < reading->source->rank; dim++)
        if (!dims_have(reading->given, dim))
            reading_keep(reading, dim);
}

term reading_term(reading *reading) {
    keep_the_rest(reading);
    return read_part(reading, reading->source, reading->given, 0);
}

ir_node *reading_finish(reading *reading) {
    keep_the_rest(reading);
    return read_part(reading, reading->source, reading->given, dims_before(reading->frame->shape.rank)).node;
}

ir_node *reading_finish_or(reading *reading, term otherwise) {
    term value = term_of(reading_finish(reading));
    return reading->valid.node ? term_select(reading->frame, reading->valid, value, otherwise).node : value.node;
}
