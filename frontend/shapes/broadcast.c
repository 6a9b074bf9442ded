/* Broadcasting over sizes that are only known at run time. */
#include "frontend/shapes/broadcast.h"

#include "frontend/shapes/shape.h"

/* In a real call, only the first dimension of an argument can be one without its type saying so. */
static bool is_never_one(const ir_node *length) {
    return length->kind == IR_CONST ? length->bits != 1
                                    : length->kind == IR_SIZE && length->dim > 0 && length->has_example;
}

/* Whether a guard can settle a question about this length. */
static bool is_decidable(const ir_node *length) {
    return length->kind == IR_CONST || (length->on_host && length->has_example);
}

/* The same, for whether it is one: a size that only a signature names is taken not to be. */
static bool can_guard_unit(const ir_graph *graph, const ir_node *length) {
    return is_decidable(length) || (length->on_host && !graph->takes_unit_sizes);
}

static void guard_units(ir_graph *graph, ir_node *condition) {
    graph->guards_unit_sizes |= !condition->has_example;
    ir_guard(graph, condition);
}

static ir_node *equals_one(ir_graph *graph, ir_node *length) {
    return ir_binary(graph, IR_OP_EQ, length, ir_int(graph, 1));
}

verdict broadcast_is_unit(ir_graph *graph, ir_axis axis) {
    ir_node *length = ir_find(axis.length);
    if (axis.parents || is_never_one(length) || is_never_one(axis.length))
        return VERDICT_NO;
    if (!can_guard_unit(graph, length))
        return VERDICT_DEPENDS_ON_DATA;
    element value;
    if (length->bits == 1 && ir_specialize(graph, length, &value))
        return VERDICT_YES;
    guard_units(graph, ir_binary(graph, IR_OP_NE, length, ir_int(graph, 1)));
    return VERDICT_NO;
}

verdict broadcast_decide(ir_graph *graph, term condition) {
    element holds;
    if (!ir_specialize(graph, condition.node, &holds))
        return VERDICT_DEPENDS_ON_DATA;
    return holds ? VERDICT_YES : VERDICT_NO;
}

bool broadcast_are_equal(ir_graph *graph, term a, term b) {
    ir_node *left = ir_find(a.node);
    ir_node *right = ir_find(b.node);
    if (a.dims == b.dims && left == right)
        return true;
    if (!is_decidable(left) || !is_decidable(right))
        return false;
    bool are_equal = left->bits == right->bits;
    ir_guard(graph, ir_binary(graph, are_equal ? IR_OP_EQ : IR_OP_NE, left, right));
    if (are_equal)
        ir_require_equal(graph, left, right, SERRATE_INTERNAL, "sizes {} and {} differ despite a guard");
    return are_equal;
}

/* How two axes meet: whether each expands, and the result's length. */
typedef struct meeting {
    verdict expands[2];
    term length; /* without a node until it is settled */
} meeting;

static bool is_one_in_example(ir_axis axis) {
    return !axis.parents && is_decidable(ir_find(axis.length)) && ir_find(axis.length)->bits == 1;
}

/* Asks as little as it can, since each answer is a guard. */
static meeting decide_expansion(ir_graph *graph, const ir_axis axes[2]) {
    meeting result = {{VERDICT_NO, VERDICT_NO}};
    ir_node *a = ir_find(axes[0].length);
    ir_node *b = ir_find(axes[1].length);
    bool are_regular = !axes[0].parents && !axes[1].parents;
    if (are_regular && a == b)
        return result;
    for (int side = 0; side < 2; side++) {
        bool is_unit = !axes[side].parents && ir_is_const(axes[side].length, 1);
        if (is_unit || (is_one_in_example(axes[side]) && !is_one_in_example(axes[1 - side]))) {
            result.expands[side] = broadcast_is_unit(graph, axes[side]);
            return result;
        }
    }
    /* One graph serves all calls in which neither expands, those with one row in both included. */
    if (are_regular && can_guard_unit(graph, a) && can_guard_unit(graph, b) && !is_never_one(a) && !is_never_one(b)) {
        guard_units(graph, ir_binary(graph, IR_OP_EQ, equals_one(graph, a), equals_one(graph, b)));
        return result;
    }
    result.expands[0] = broadcast_is_unit(graph, axes[0]);
    result.expands[1] = broadcast_is_unit(graph, axes[1]);
    return result;
}

/* The result's length, after the check that the two lengths of the diagnostic need. */
static term settle_length(const domain *domain, const verdict expands[2], term_diagnostic lengths) {
    if (expands[0] == VERDICT_YES || expands[1] == VERDICT_YES)
        return expands[0] == VERDICT_YES ? lengths.b : lengths.a;
    if (expands[0] == VERDICT_NO && expands[1] == VERDICT_NO)
        return term_match(domain, lengths);

    term a_is_one = term_binary(domain, IR_OP_EQ, lengths.a, term_int(domain, 1));
    term b_is_one = term_binary(domain, IR_OP_EQ, lengths.b, term_int(domain, 1));
    term ok = term_binary(domain, IR_OP_EQ, lengths.a, lengths.b);
    ok = expands[0] == VERDICT_NO ? ok : term_binary(domain, IR_OP_OR, ok, a_is_one);
    ok = expands[1] == VERDICT_NO ? ok : term_binary(domain, IR_OP_OR, ok, b_is_one);
    term_require(domain, ok, lengths);
    if (expands[0] != expands[1])
        return expands[0] == VERDICT_NO ? lengths.a : lengths.b;
    return term_select(domain, a_is_one, lengths.b, lengths.a);
}

/* Two values being read into their common shape. */
typedef struct pair {
    domain domain;
    reading sides[2];
    int hidden, rank;
    const contraction *contracted;
} pair;

/* The dimension of one side that lines up with the result's `dim`; one of the hidden, or less, if there is none. */
static int side_dim(const pair *pair, int side, int dim) {
    return dim - (pair->rank - pair->sides[side].source->rank);
}

static ir_axis side_axis(const pair *pair, int side, int dim) {
    int own = side_dim(pair, side, dim);
    return own >= pair->hidden ? pair->sides[side].source->axes[own] : (ir_axis){ir_int(pair->domain.graph, 1)};
}

static term side_length(const pair *pair, int side, int dim) {
    ir_axis axis = side_axis(pair, side, dim);
    if (!axis.parents)
        return term_of(axis.length);
    int own = side_dim(pair, side, dim);
    term length = reading_length(&pair->sides[side], own);
    /* It stays ragged when all its parents expand. */
    return length.dims ? length : term_expand(&pair->domain, length, dim_bit(dims_last(axis.parents) + dim - own));
}

static meeting meet(const pair *pair, int dim) {
    ir_graph *graph = pair->domain.graph;
    bool is_contracted = pair->contracted && dim == pair->rank - pair->contracted->from_end;
    ir_axis axes[2] = {side_axis(pair, 0, dim), side_axis(pair, 1, dim)};
    meeting result = is_contracted ? (meeting){{VERDICT_NO, VERDICT_NO}} : decide_expansion(graph, axes);
    term_diagnostic lengths = {SERRATE_BAD_ARGUMENT};
    lengths.pattern = is_contracted ? pair->contracted->pattern
                                    : arena_format(&graph->arena,
                                                   "The size of tensor a ({}) must match the size of tensor b ({}) at "
                                                   "non-singleton dimension %d",
                                                   dim - pair->hidden);
    lengths.a = side_length(pair, 0, dim);
    lengths.b = side_length(pair, 1, dim);
    result.length = settle_length(&pair->domain, result.expands, lengths);
    return result;
}

static void index_side(pair *pair, int side, int dim, verdict expands) {
    const domain *domain = &pair->domain;
    reading *source = &pair->sides[side];
    int own = side_dim(pair, side, dim);
    if (own < pair->hidden)
        return;
    term zero = term_int(domain, 0);
    if (expands == VERDICT_NO) {
        reading_follow(source, own, dim);
    } else if (expands == VERDICT_YES) {
        reading_index(source, own, zero);
    } else {
        term is_one = term_of(equals_one(domain->graph, source->source->axes[own].length));
        reading_index(source, own, term_select(domain, is_one, zero, domain_position(domain, dim)));
    }
}

/* Broadcasts `nodes[last]` against `nodes[first]`, whose shape those in between share. */
static void broadcast_pair(pair *pair, ir_node **nodes, int first, int last) {
    pair->sides[0] = reading_start(&pair->domain, nodes[first], pair->hidden);
    pair->sides[1] = reading_start(&pair->domain, nodes[last], pair->hidden);
    pair->rank = (int)max_i64(nodes[first]->rank, nodes[last]->rank);

    /* PyTorch reports the last mismatch, but a ragged axis can only be checked after its parents. */
    meeting meetings[SERRATE_MAX_RANK] = {0};
    for (int dim = pair->rank - 1; dim >= pair->hidden; dim--)
        if (!side_axis(pair, 0, dim).parents && !side_axis(pair, 1, dim).parents)
            meetings[dim] = meet(pair, dim);
    for (int dim = pair->hidden; dim < pair->rank; dim++) {
        meeting met = meetings[dim].length.node ? meetings[dim] : meet(pair, dim);
        domain_push(&pair->domain, met.length);
        index_side(pair, 0, dim, met.expands[0]);
        index_side(pair, 1, dim, met.expands[1]);
    }

    for (int i = first; i <= last; i++) {
        if (!nodes[i] || nodes[i]->rank == 0)
            continue;
        reading *source = &pair->sides[i == last];
        source->source = nodes[i];
        nodes[i] = reading_finish(source);
    }
}

void broadcast_nodes(ir_graph *graph, ir_node **nodes, int count, int hidden, const contraction *contracted) {
    for (int first = -1, i = 0; i < count; i++) {
        if (!nodes[i] || nodes[i]->rank == 0)
            continue;
        if (first < 0)
            first = i;
        if (shape_is_same(nodes[first], nodes[i]))
            continue;
        pair pair = {domain_of(graph, nodes[first], hidden), .hidden = hidden, .contracted = contracted};
        broadcast_pair(&pair, nodes, first, i);
    }
}

ir_node *broadcast_conform(ir_graph *graph, ir_node *x, ir_node *target, int hidden) {
    if (shape_is_same(x, target))
        return x;
    ir_diagnostic diagnostic =
        shape_diagnostic(graph, SERRATE_BAD_ARGUMENT, "output with shape [] doesn't match the broadcast shape []",
                         (ir_node *[]){target, x}, hidden);
    if (x->rank != target->rank)
        ir_refuse(graph, &diagnostic);
    domain result = domain_of(graph, target, target->rank);
    reading source = reading_start(&result, x, hidden);
    for (int dim = hidden; dim < x->rank; dim++) {
        term wanted = domain_length(&result, dim);
        term found = reading_length(&source, dim);
        if (!broadcast_are_equal(graph, wanted, found))
            ir_require(graph, term_binary(&result, IR_OP_EQ, wanted, found).node, &diagnostic);
        reading_follow(&source, dim, dim);
    }
    return reading_finish(&source);
}
