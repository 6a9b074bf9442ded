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

void slice_read(reading *reading, int dim, slice bounds) {
    domain *domain = reading->domain;
    if (bounds.start.node && ir_is_const(bounds.start.node, 0))
        bounds.start = (term){0};
    term length = reading_length(reading, dim);
    term count = span_between(domain, bounds, length);
    bool skips = bounds.step.node && !ir_is_const(bounds.step.node, 1);
    term step = skips ? term_binary(domain, IR_OP_MIN, bounds.step, term_int(domain, far)) : (term){0};
    if (skips) {
        term rounding = term_binary(domain, IR_OP_ADD, step, term_int(domain, -1));
        count = term_binary(domain, IR_OP_DIV, term_binary(domain, IR_OP_ADD, count, rounding), step);
    }
    int sliced = domain_push(domain, count);
    if (!skips && !bounds.start.node) {
        reading_follow(reading, dim, sliced);
        return;
    }

    term index = domain_position(domain, sliced);
    if (skips)
        index = term_binary(domain, IR_OP_MUL, index, step);
    /* A start past the end needs no clamping, as nothing is read from there. */
    int64_t start;
    bool is_from_front = is_literal(bounds.start, 0, &start) && start >= 0;
    term offset = is_from_front ? term_int(domain, start) : locate(domain, bounds.start, length);
    reading_index(reading, dim, term_binary(domain, IR_OP_ADD, index, offset));
}

void slice_read_inverse(reading *reading, int dim, int domain_dim, slice bounds) {
    const domain *domain = reading->domain;
    if (!bounds.start.node && !bounds.stop.node && !bounds.step.node && !reading->valid.node) {
        reading_follow(reading, dim, domain_dim);
        return;
    }
    term zero = term_int(domain, 0);
    term index = domain_position(domain, domain_dim);
    term length = domain_length(domain, domain_dim);
    if (bounds.stop.node)
        reading_restrict(reading, term_binary(domain, IR_OP_LT, index, locate(domain, bounds.stop, length)));
    if (bounds.start.node) {
        index = term_binary(domain, IR_OP_SUB, index, locate(domain, bounds.start, length));
        reading_restrict(reading, term_binary(domain, IR_OP_LE, zero, index));
    }
    if (bounds.step.node) {
        reading_restrict(reading,
                         term_binary(domain, IR_OP_EQ, term_binary(domain, IR_OP_REM, index, bounds.step), zero));
        index = term_binary(domain, IR_OP_DIV, index, bounds.step);
    }
    reading_index(reading, dim, index);
}

ir_node *slice_take(ir_graph *graph, ir_node *x, int dim, slice bounds) {
    domain result = domain_of(graph, x, dim);
    reading source = reading_start(&result, x, dim);
    slice_read(&source, dim, bounds);
    return reading_finish(&source);
}
