/* Combinations. They are one axis, and a position along it says by itself which items it combines. So nothing is
 * stored, and whatever works on an axis works on this one. */
#include "frontend/calls/call.h"
#include "frontend/functions/catalog.h"
#include "frontend/shapes/shape.h"
#include "ir/graph/node.h"
#include "ir/graph/unrank.h"

#include <inttypes.h>

typedef struct choice {
    int size;
    bool replaces;
    term pool; /* choosing with replacement from n items is choosing without from n + size - 1 */
} choice;

static term plus_int(const domain *domain, term a, int64_t b) {
    return term_binary(domain, IR_OP_ADD, a, term_int(domain, b));
}

static choice choice_among(const domain *domain, term length, int size, bool replaces) {
    choice chosen = {size, replaces, plus_int(domain, length, replaces && size > 0 ? size - 1 : 0)};
    if (size < 2)
        return chosen;
    const char *pattern =
        arena_format(&domain->graph->arena,
                     "combinations(): {} items have too many combinations of %d: the limit is 2^%d", size, UNRANK_BITS);
    term fits = term_binary(domain, IR_OP_LE, chosen.pool, term_int(domain, unrank_most_items(size)));
    chosen.pool = term_check(domain, chosen.pool, fits, (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, length});
    return chosen;
}

static term count_of(const domain *domain, const choice *chosen) {
    term count = term_int(domain, 1);
    for (int i = 0; i < chosen->size; i++) {
        count = term_binary(domain, IR_OP_MUL, count, plus_int(domain, chosen->pool, -i));
        count = term_binary(domain, IR_OP_DIV, count, term_int(domain, i + 1));
    }
    return count;
}

/* The position of member `place` in each combination along `dim`. */
static term member_position(const domain *result, int dim, const choice *chosen, int place) {
    term rank =
        term_binary(result, IR_OP_SUB, plus_int(result, domain_length(result, dim), -1), domain_position(result, dim));
    term last = plus_int(result, chosen->pool, chosen->replaces ? -1 - place : -1);
    ir_node *digit = ir_int(result->graph, unrank_encode((unrank_digit){chosen->size, place}));
    return (term){ir_map(result->graph, IR_OP_UNRANK, rank.node, term_expand(result, last, rank.dims).node, digit),
                  rank.dims};
}

static term member_positions(const domain *result, int dim, const choice *chosen) {
    if (chosen->size < 2)
        return term_expand(result, domain_position(result, dim), dim_bit(dim + 1));
    term positions = member_position(result, dim, chosen, chosen->size - 1);
    for (int place = chosen->size - 2; place >= 0; place--) {
        term is_here = term_binary(result, IR_OP_EQ, domain_position(result, dim + 1), term_int(result, place));
        positions = term_select(result, is_here, member_position(result, dim, chosen, place), positions);
    }
    return positions;
}

/* `x`, with nothing in the rows that are too short for a combination, so that no work is spent on those. A filtered row
 * keeps its length, since that is how loops know it. */
static ir_node *usable_items(ir_graph *graph, ir_node *x, int dim, const choice *chosen) {
    if (!x->axes[dim].parents || chosen->replaces || ir_counted_mask(ir_find(x->axes[dim].length)))
        return x;
    domain items = domain_of(graph, x, dim);
    reading source = reading_start(&items, x, dim);
    term length = reading_length(&source, dim);
    term is_short = term_binary(&items, IR_OP_LT, length, term_int(&items, chosen->size));
    reading_follow(&source, dim, domain_push(&items, term_select(&items, is_short, term_int(&items, 0), length)));
    return reading_finish(&source);
}

static ir_node *combine_along(ir_graph *graph, ir_node *x, int dim, int size, bool replaces) {
    domain result = domain_of(graph, x, dim);
    choice chosen = choice_among(&result, (term){x->axes[dim].length, x->axes[dim].parents}, size, replaces);
    ir_node *items = size < 2 ? x : ir_copy(graph, usable_items(graph, x, dim, &chosen));
    reading source = reading_start(&result, items, dim);
    domain_push(&result, count_of(&result, &chosen));
    domain_push(&result, term_int(&result, size));
    reading_index(&source, dim, member_positions(&result, dim, &chosen));
    return reading_finish(&source);
}

static serrate_value combinations(call *call) {
    ir_node *x = call_tensor(call, "input");
    bool has_dim = call_has(call, "dim");
    if (!has_dim && call_rank(call, x) != 1)
        shape_refuse(call->graph, "Expect a 1D vector, but got shape []", &x, call->hidden);
    if (call_rank(call, x) == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "combinations() cannot be applied to a 0-dim tensor");
    int64_t size = call_int(call, "r");
    if (size < 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Expect a non-negative number, but got %" PRId64, size);
    if (size > UNRANK_MOST_DIGITS)
        call_fail(call, SERRATE_UNSUPPORTED, "combinations(): r is %" PRId64 ", but it can be at most %d", size,
                  UNRANK_MOST_DIGITS);
    int dim = has_dim ? call_dim(call, "dim", x) : call->hidden;
    ir_node *all = combine_along(call->graph, x, dim, (int)size, call_bool(call, "with_replacement"));
    /* For no items at a time, PyTorch gives an empty vector. */
    return call_result(call, size == 0 && !has_dim ? shape_remove_units(call->graph, all, dim_bit(dim)) : all);
}

const function combination_functions[] = {
    {"combinations", "input: Tensor, r: int = 2, with_replacement: bool = False, *, dim: int = None", combinations},
    {0},
};
