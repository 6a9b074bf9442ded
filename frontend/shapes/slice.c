/* Slices. */
#include "frontend/shapes/slice.h"

static const int64_t far = TENSOR_SIZE_LIMIT;

/* A bound's value, if it is known while tracing. */
static bool is_literal(term bound, int64_t if_absent, int64_t *value) {
    if (bound.node && bound.node->kind != IR_CONST)
        return false;
    *value = bound.node ? max_i64(-far, min_i64(bound.node->bits, far)) : if_absent;
    return true;
}

static term at_least_zero(const domain *domain, term x) {
    return term_binary(domain, IR_OP_MAX, x, term_int(domain, 0));
}

/* Where a bound lies in a row of `length`. */
static term locate(const domain *domain, term bound, term length) {
    int64_t value;
    bool is_known = is_literal(bound, 0, &value);
    term within = term_binary(domain, IR_OP_MIN, length, bound);
    term from_end = at_least_zero(domain, term_binary(domain, IR_OP_ADD, length, bound));
    if (is_known)
        return value < 0 ? from_end : within;
    return term_select(domain, term_binary(domain, IR_OP_LT, bound, term_int(domain, 0)), from_end, within);
}

/* How many items lie between the bounds. Slices that drop as many from either end, such as [1:] and [:-1], get the
 * same node, so they are known to match. */
static term span_between(const domain *domain, slice bounds, term length) {
    int64_t start;
    int64_t stop;
    bool drops_ends = is_literal(bounds.start, 0, &start) && start >= 0 && is_literal(bounds.stop, 0, &stop) &&
                      (stop < 0 || !bounds.stop.node);
    if (drops_ends && stop == start)
        return length;
    if (drops_ends)
        return at_least_zero(domain, term_binary(domain, IR_OP_ADD, length, term_int(domain, stop - start)));
    term end = bounds.stop.node ? locate(domain, bounds.stop, length) : length;
    if (!bounds.start.node)
        return end;
    return at_least_zero(domain, term_binary(domain, IR_OP_SUB, end, locate(domain, bounds.start, length)));
}

static bool is_absent_or(term bound, int64_t value) {
    return !bound.node || ir_is_const(bound.node, value);
}

bool slice_is_whole(slice bounds) {
    return is_absent_or(bounds.start, 0) && !bounds.stop.node && is_absent_or(bounds.step, 1);
}

slice_range slice_range_in(const domain *domain, slice bounds, term length) {
    if (is_absent_or(bounds.start, 0))
        bounds.start = (term){0};
    slice_range range = {.count = span_between(domain, bounds, length), .step = term_int(domain, 1)};
    if (!is_absent_or(bounds.step, 1)) {
        range.step = term_binary(domain, IR_OP_MIN, bounds.step, term_int(domain, far));
        term rounding = term_binary(domain, IR_OP_ADD, range.step, term_int(domain, -1));
        range.count = term_binary(domain, IR_OP_DIV, term_binary(domain, IR_OP_ADD, range.count, rounding), range.step);
    }
    /* A start past the end needs no clamping, as nothing is read from there. */
    int64_t start;
    bool is_from_front = is_literal(bounds.start, 0, &start) && start >= 0;
    range.start = is_from_front ? term_int(domain, start) : locate(domain, bounds.start, length);
    return range;
}

void slice_read_range(reading *reading, int dim, slice_range range) {
    domain *domain = reading->domain;
    int sliced = domain_push(domain, range.count);
    if (ir_is_const(range.step.node, 1) && ir_is_const(range.start.node, 0)) {
        reading_follow(reading, dim, sliced);
        return;
    }
    term index = term_binary(domain, IR_OP_MUL, domain_position(domain, sliced), range.step);
    reading_index(reading, dim, term_binary(domain, IR_OP_ADD, index, range.start));
}

void slice_read(reading *reading, int dim, slice bounds) {
    slice_read_range(reading, dim, slice_range_in(reading->domain, bounds, reading_length(reading, dim)));
}

void slice_read_inverse(reading *reading, int dim, slice_range range) {
    const domain *domain = reading->domain;
    term zero = term_int(domain, 0);
    term index = term_binary(domain, IR_OP_SUB, domain_position(domain, dim), range.start);
    if (!ir_is_const(range.start.node, 0))
        reading_restrict(reading, term_binary(domain, IR_OP_LE, zero, index));
    if (!ir_is_const(range.step.node, 1)) {
        reading_restrict(reading,
                         term_binary(domain, IR_OP_EQ, term_binary(domain, IR_OP_REM, index, range.step), zero));
        index = term_binary(domain, IR_OP_DIV, index, range.step);
    }
    reading_restrict(reading, term_binary(domain, IR_OP_LT, index, range.count));
    reading_index(reading, dim, index);
}

ir_node *slice_take(ir_graph *graph, ir_node *x, int dim, slice bounds) {
    domain result = domain_of(graph, x, dim);
    reading source = reading_start(&result, x, dim);
    slice_read(&source, dim, bounds);
    return reading_finish(&source);
}
