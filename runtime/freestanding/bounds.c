/* Interval arithmetic. A result that may have overflowed could be anything. */
#include "runtime/freestanding/bounds.h"

#include "runtime/run/run.h"

static int64_t above_zero(int64_t number) {
    return max_i64(number, 0);
}

bound bound_between(int64_t low, int64_t high, int64_t count) {
    return (bound){low, high, saturating_mul(above_zero(high), count)};
}

static bound anything(int64_t count) {
    return bound_between(INT64_MIN, INT64_MAX, count);
}

static bound with_total(int64_t low, int64_t high, int64_t total, int64_t count) {
    bound made = bound_between(low, high, count);
    made.total = min_i64(made.total, total);
    return made;
}

static void take_in(bound *seen, int64_t value, bool is_first) {
    seen->low = is_first ? value : min_i64(seen->low, value);
    seen->high = is_first ? value : max_i64(seen->high, value);
    seen->total = saturating_add(seen->total, above_zero(value));
}

bound bound_of_rows(const serrate_tensor *tensor, int dim) {
    const row_partition *rows = tensor->partitions[dim];
    bound seen = {0};
    for (int64_t row = rows->first; row < rows->last; row++)
        take_in(&seen, partition_length(rows, row), row == rows->first);
    return seen;
}

bound bound_of_values(const serrate_tensor *tensor) {
    int rank = tensor->type.rank;
    int64_t index[SERRATE_MAX_RANK];
    bound seen = {0};
    bool is_first = true;
    for (bool more = tensor_first_index(tensor, rank, index); more; more = tensor_next_index(tensor, rank, index)) {
        take_in(&seen, element_load(tensor->type.dtype, tensor->data, tensor_element_offset(tensor, index)), is_first);
        is_first = false;
    }
    return seen;
}

static bound sum_of(const bound *a, const bound *b, int64_t count) {
    int64_t low;
    int64_t high;
    if (__builtin_add_overflow(a->low, b->low, &low) || __builtin_add_overflow(a->high, b->high, &high))
        return anything(count);
    return with_total(low, high, saturating_add(a->total, b->total), count);
}

static bound negated(const bound *a, int64_t count) {
    return a->low == INT64_MIN ? anything(count) : bound_between(-a->high, -a->low, count);
}

static bound product_of(const bound *a, const bound *b, int64_t count) {
    bound corners = {0};
    for (int i = 0; i < 4; i++) {
        int64_t corner;
        if (__builtin_mul_overflow(i < 2 ? a->low : a->high, i % 2 ? b->low : b->high, &corner))
            return anything(count);
        take_in(&corners, corner, i == 0);
    }
    int64_t total =
        min_i64(saturating_mul(a->total, above_zero(b->high)), saturating_mul(b->total, above_zero(a->high)));
    return with_total(corners.low, corners.high, a->low < 0 && b->low < 0 ? INT64_MAX : total, count);
}

static bound quotient_of(const bound *a, const bound *b, int64_t count) {
    if (b->low < 0)
        return anything(count);
    int64_t least = max_i64(b->low, 1);
    int64_t low = a->low < 0 ? a->low / least : b->low ? a->low / b->high : 0;
    return with_total(low, above_zero(a->high) / least, a->total < INT64_MAX ? a->total / least : INT64_MAX, count);
}

static bound either(const bound *a, const bound *b, int64_t count) {
    return with_total(min_i64(a->low, b->low), max_i64(a->high, b->high), saturating_add(a->total, b->total), count);
}

static bound larger_of(const bound *a, const bound *b, int64_t count) {
    bound made = either(a, b, count);
    made.low = max_i64(a->low, b->low);
    return made;
}

static bool is_known(const bound *a) {
    return a->low == a->high;
}

bound bound_of_map(plan_operator op, const bound *a, const bound *b, const bound *c, int64_t count) {
    if (op == PLAN_SELECT)
        return is_known(a) ? *(a->low ? b : c) : either(b, c, count);
    if (is_known(a) && is_known(b)) {
        int64_t value = plan_compute(op, a->low, b->low, 0);
        return bound_between(value, value, count);
    }
    bound minus = negated(op == PLAN_SUB ? b : a, count);
    switch (op) {
    case PLAN_ADD: return sum_of(a, b, count);
    case PLAN_SUB: return sum_of(a, &minus, count);
    case PLAN_MUL: return product_of(a, b, count);
    case PLAN_DIV: return quotient_of(a, b, count);
    case PLAN_REM:
        if (b->low <= 0)
            break;
        return with_total(a->low < 0 ? 1 - b->high : 0, min_i64(above_zero(a->high), b->high - 1), a->total, count);
    case PLAN_MIN:
        return with_total(min_i64(a->low, b->low), min_i64(a->high, b->high), min_i64(a->total, b->total), count);
    case PLAN_MAX: return larger_of(a, b, count);
    case PLAN_NEG: return minus;
    case PLAN_ABS: return larger_of(a, &minus, count);
    case PLAN_AND:
        if (a->low < 0 && b->low < 0)
            break;
        return bound_between(0, min_i64(a->low < 0 ? INT64_MAX : a->high, b->low < 0 ? INT64_MAX : b->high), count);
    case PLAN_OR:
    case PLAN_XOR:
        if (a->low < 0 || b->low < 0)
            break;
        return bound_between(0, saturating_add(a->high, b->high), count);
    case PLAN_EQ:
    case PLAN_NE: return bound_between(0, 1, count);
    case PLAN_LT: return bound_between(a->high < b->low, a->low < b->high, count);
    case PLAN_LE: return bound_between(a->high <= b->low, a->low <= b->high, count);
    case PLAN_SELECT: break;
    }
    return anything(count);
}

bound bound_in_range(const bound *wide, int64_t lowest, int64_t highest, int64_t count) {
    return wide->low >= lowest && wide->high <= highest ? *wide : bound_between(lowest, highest, count);
}

bound bound_of_fold(plan_operator op, const bound *items, int64_t fewest, int64_t most, bool repeats, int64_t count) {
    int64_t total = repeats ? INT64_MAX : items->total;
    if (op == PLAN_ADD) {
        bound sums = product_of(items, &(bound){fewest, most, INT64_MAX}, count);
        return sums.low == INT64_MIN ? sums : with_total(sums.low, min_i64(sums.high, items->total), total, count);
    }
    if (op == PLAN_MAX)
        return with_total(fewest ? items->low : INT64_MIN, items->high, total, count);
    return op == PLAN_MIN && fewest ? with_total(items->low, items->high, total, count) : anything(count);
}
