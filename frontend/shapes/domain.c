/* Domains, the terms over them, and readings into them. */
#include "frontend/shapes/domain.h"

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

/* --- Domains --- */

domain domain_of(ir_graph *graph, const ir_node *x, int rank) {
    domain result = {graph, ir_shape_of(x)};
    result.shape.rank = rank;
    return result;
}

int domain_push(domain *domain, term length) {
    if (domain->shape.rank == SERRATE_MAX_RANK)
        arena_fail(&domain->graph->arena, SERRATE_BAD_ARGUMENT,
                   "a tensor can have at most %d dimensions, those of vmap included", SERRATE_MAX_RANK);
    domain->shape.axes[domain->shape.rank] = (ir_axis){length.node, length.dims};
    return domain->shape.rank++;
}

/* `dims` and their parents. */
static uint32_t lineage_of(const domain *domain, uint32_t dims) {
    uint32_t lineage = dims;
    for (int dim = 0; dim < domain->shape.rank; dim++)
        if (dims_have(dims, dim))
            lineage |= domain->shape.axes[dim].parents;
    return lineage;
}

term domain_length(const domain *domain, int dim) {
    return (term){domain->shape.axes[dim].length, domain->shape.axes[dim].parents};
}

term domain_position(const domain *domain, int dim) {
    uint32_t dims = lineage_of(domain, dim_bit(dim));
    ir_shape shape = ir_shape_keep(&domain->shape, dims);
    return (term){ir_iota(domain->graph, &shape, shape.rank - 1), dims};
}

term domain_count(const domain *domain, uint32_t dims) {
    if (!dims)
        return term_int(domain, 1);
    term count = domain_length(domain, dims_last(dims));
    for (int dim = dims_last(dims) - 1; dim >= 0 && dims_have(dims, dim); dim--)
        count = dims_have(count.dims, dim) ? term_reduce(domain, IR_OP_ADD, count, dim_bit(dim))
                                           : term_grow(domain, IR_OP_MUL, domain_length(domain, dim), count);
    return count;
}

term domain_flat_position(const domain *domain, uint32_t dims) {
    uint32_t ragged = 0;
    for (int dim = 0; dim <= dims_last(dims); dim++)
        ragged |= dims_have(dims, dim) && dims & dims_before(dim) && domain->shape.axes[dim].parents ? dim_bit(dim) : 0;
    if (dims_count(dims) > 1 && !ragged) {
        uint32_t lineage = lineage_of(domain, dims);
        ir_shape shape = ir_shape_keep(&domain->shape, lineage);
        return (term){ir_flat_iota(domain->graph, &shape, dims_among(lineage, dims)), lineage};
    }
    term position = term_int(domain, 0);
    for (int dim = 0; dim <= dims_last(dims); dim++) {
        if (!dims_have(dims, dim) || ir_is_const(domain->shape.axes[dim].length, 1))
            continue;
        term count = domain_count(domain, dims & ~dims_before(dim + 1));
        term before;
        if (dims_have(count.dims, dim)) {
            ir_node *totals = ir_scan(domain->graph, IR_OP_ADD, count.node, count.node->rank - 1, SERRATE_INT64);
            before = term_binary(domain, IR_OP_SUB, (term){totals, count.dims}, count);
        } else {
            before = term_binary(domain, IR_OP_MUL, domain_position(domain, dim), count);
        }
        position = term_binary(domain, IR_OP_ADD, position, before);
    }
    return position;
}

/* --- Terms --- */

term term_of(ir_node *node) {
    return (term){node, dims_before(node->rank)};
}

term term_int(const domain *domain, int64_t value) {
    return term_of(ir_int(domain->graph, value));
}

term term_expand(const domain *domain, term x, uint32_t dims) {
    dims = lineage_of(domain, dims | x.dims);
    if (dims == x.dims)
        return x;
    ir_shape shape = ir_shape_keep(&domain->shape, dims);
    return (term){ir_expand(domain->graph, x.node, &shape, dims_among(dims, x.dims)), dims};
}

ir_node *term_fill(const domain *domain, term x) {
    return term_expand(domain, x, dims_before(domain->shape.rank)).node;
}

/* As an operand of a node over `dims`, which may always have rank zero. */
static ir_node *operand_over(const domain *domain, term x, uint32_t dims) {
    return x.dims ? term_expand(domain, x, dims).node : x.node;
}

term term_binary(const domain *domain, ir_op op, term a, term b) {
    uint32_t dims = a.dims | b.dims;
    ir_node *left = operand_over(domain, a, dims);
    return (term){ir_binary(domain->graph, op, left, operand_over(domain, b, dims)), dims};
}

term term_select(const domain *domain, term condition, term if_true, term if_false) {
    uint32_t dims = condition.dims | if_true.dims | if_false.dims;
    ir_node *test = operand_over(domain, condition, dims);
    ir_node *first = operand_over(domain, if_true, dims);
    return (term){ir_select(domain->graph, test, first, operand_over(domain, if_false, dims)), dims};
}

term term_reduce(const domain *domain, ir_op op, term x, uint32_t dims) {
    if (!(x.dims & dims))
        return x;
    return (term){ir_reduce(domain->graph, op, x.node, dims_among(x.dims, x.dims & dims)), x.dims & ~dims};
}

static ir_diagnostic diagnostic_over(const domain *domain, term_diagnostic diagnostic, uint32_t dims) {
    ir_diagnostic expanded = {diagnostic.status, diagnostic.pattern};
    if (diagnostic.a.node)
        expanded.details[expanded.detail_count++] = operand_over(domain, diagnostic.a, dims);
    if (diagnostic.b.node)
        expanded.details[expanded.detail_count++] = operand_over(domain, diagnostic.b, dims);
    return expanded;
}

void term_require(const domain *domain, term ok, term_diagnostic diagnostic) {
    int count = (diagnostic.a.node != NULL) + (diagnostic.b.node != NULL);
    term_require_with(domain, ok, diagnostic.status, diagnostic.pattern, (term[]){diagnostic.a, diagnostic.b}, count);
}

void term_require_with(const domain *domain, term ok, serrate_status status, const char *pattern, const term *details,
                       int count) {
    for (int i = 0; i < count; i++)
        ok = term_expand(domain, ok, details[i].dims);
    ir_diagnostic diagnostic = {status, pattern, count};
    for (int i = 0; i < count; i++)
        diagnostic.details[i] = operand_over(domain, details[i], ok.dims);
    ir_require(domain->graph, ok.node, &diagnostic);
}

term term_grow(const domain *domain, ir_op op, term a, term b) {
    term grown = term_binary(domain, op, a, b);
    if (grown.dims || grown.node == ir_find(a.node) || grown.node == ir_find(b.node))
        return grown;
    term most = term_int(domain, TENSOR_SIZE_LIMIT - 1);
    if (op == IR_OP_MUL)
        most = term_binary(domain, IR_OP_DIV, most, term_binary(domain, IR_OP_MAX, b, term_int(domain, 1)));
    term fits = term_binary(domain, IR_OP_LE, op == IR_OP_MUL ? a : grown, most);
    term_require(domain, fits,
                 (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                   op == IR_OP_MUL ? "the size {} * {} overflows the limit of 2^61"
                                                   : "the size {} + {} overflows the limit of 2^61",
                                   a, b});
    return grown;
}

term term_check(const domain *domain, term value, term ok, term_diagnostic diagnostic) {
    if (!ok.dims && ok.node->on_host) {
        term_require(domain, ok, diagnostic);
        return value;
    }
    value = term_expand(domain, value, ok.dims | diagnostic.a.dims | diagnostic.b.dims);
    ir_diagnostic expanded = diagnostic_over(domain, diagnostic, value.dims);
    return (term){ir_check(domain->graph, value.node, operand_over(domain, ok, value.dims), &expanded), value.dims};
}

term term_match(const domain *domain, term_diagnostic lengths) {
    term a = lengths.a;
    term b = lengths.b;
    if (a.dims != b.dims || ir_find(a.node) != ir_find(b.node)) {
        ir_node *left = operand_over(domain, a, b.dims);
        ir_require_equal(domain->graph, left, operand_over(domain, b, a.dims), lengths.status, lengths.pattern);
    }
    /* The fewer its parents, the more can be done with the result. */
    return b.dims && (!a.dims || dims_count(b.dims) < dims_count(a.dims)) ? b : a;
}

/* --- Readings --- */

reading reading_start(domain *domain, ir_node *source, int shared) {
    reading result = {domain, source};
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

/* Reads `x`, whose axes are the source's `source_dims`, over at least the domain's `dims`. */
static term read_part(const reading *reading, ir_node *x, uint32_t source_dims, uint32_t dims) {
    assert((reading->given & source_dims) == source_dims);
    const domain *domain = reading->domain;
    term valid = has_computed_index(reading, source_dims) ? reading->valid : (term){0};
    dims |= valid.dims;
    for (int dim = 0; dim < reading->source->rank; dim++)
        dims |= dims_have(source_dims, dim) ? reading->indices[dim].dims : 0;

    ir_index indices[SERRATE_MAX_RANK];
    int count = 0;
    for (int dim = 0; dim < reading->source->rank; dim++) {
        term index = reading->indices[dim];
        if (dims_have(source_dims, dim))
            indices[count++] = index.node ? (ir_index){.value = operand_over(domain, index, dims)}
                                          : (ir_index){.dim = place_among(dims, dims_last(index.dims))};
    }
    ir_shape shape = ir_shape_keep(&domain->shape, dims);
    ir_node *condition = valid.node ? operand_over(domain, valid, dims) : NULL;
    return (term){ir_reindex(domain->graph, x, &shape, indices, condition), dims};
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
        return term_select(reading->domain, reading->valid, length, term_int(reading->domain, 0));
    return length;
}

void reading_index(reading *reading, int dim, term index) {
    if (dim >= reading->source->rank)
        return;
    reading->indices[dim] = index;
    reading->given |= dim_bit(dim);
}

void reading_follow(reading *reading, int dim, int domain_dim) {
    reading_index(reading, dim, (term){NULL, lineage_of(reading->domain, dim_bit(domain_dim))});
}

void reading_merged(reading *reading, int dim, uint32_t domain_dims) {
    uint32_t varying = domain_dims;
    for (int at = 0; at <= dims_last(domain_dims); at++)
        if (ir_is_const(reading->domain->shape.axes[at].length, 1))
            varying &= ~dim_bit(at);
    if (dims_count(varying) == 1)
        reading_follow(reading, dim, dims_last(varying));
    else
        reading_index(reading, dim,
                      !varying ? term_int(reading->domain, 0) : domain_flat_position(reading->domain, domain_dims));
}

void reading_keep(reading *reading, int dim) {
    reading_follow(reading, dim, domain_push(reading->domain, reading_length(reading, dim)));
}

void reading_match(reading *a, reading *b, int dim, serrate_status status, const char *pattern) {
    term length = reading_length(a, dim);
    int matched = domain_push(
        a->domain, term_match(a->domain, (term_diagnostic){status, pattern, length, reading_length(b, dim)}));
    reading_follow(a, dim, matched);
    reading_follow(b, dim, matched);
}

void reading_restrict(reading *reading, term condition) {
    term valid = reading->valid;
    reading->valid = valid.node ? term_binary(reading->domain, IR_OP_AND, valid, condition) : condition;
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
    return read_part(reading, reading->source, reading->given, dims_before(reading->domain->shape.rank)).node;
}

ir_node *reading_finish_or(reading *reading, term otherwise) {
    term value = term_of(reading_finish(reading));
    return reading->valid.node ? term_select(reading->domain, reading->valid, value, otherwise).node : value.node;
}
