/* The gradients of reindexings and merges. Each element of the source gets the sum of those that read it.
 *
 * Axes that the indices do not depend on were broadcast, and are summed first. For a transpose, a slice, a flip, a
 * filter or one pick from each row, it can then be worked out which element read a given one, so the gradient is a
 * reindexing too, and fuses. What is left, such as a look-up or a sort, takes a scatter. */
#include "frontend/functions/gradients/backward.h"
#include "frontend/functions/grouping/places.h"
#include "frontend/shapes/shape.h"
#include "ir/graph/contraction.h"

#include <stdlib.h>

/* Bounds the walk over an index, which has no memory of what it has seen. */
enum { DEEPEST_INDEX = 6 };

/* A reindexing, less the axes that it broadcasts along. */
typedef struct mapping {
    domain result;
    ir_node *source;
    term indices[SERRATE_MAX_RANK]; /* as a reading has them */
    term valid;
} mapping;

/* --- Describing a reindexing --- */

/* `x` over only the dimensions that it was expanded from. */
static term narrowed(const domain *domain, term x) {
    const ir_node *node = x.node;
    if (node->rank == 0)
        return (term){x.node};
    if (node->kind != IR_REINDEX || node->operand_count > 1)
        return x;
    ir_node *inner = node->operands[0];
    uint32_t dims = 0;
    for (int dim = 0, at = 0, next = 0; dim <= dims_last(x.dims) && next < inner->rank; dim++) {
        if (!dims_have(x.dims, dim))
            continue;
        bool follows = !node->indices[next].value && node->indices[next].dim == at++;
        if (follows && (domain->shape.axes[dim].parents & ~dims) == 0) {
            dims |= dim_bit(dim);
            next++;
        }
    }
    ir_shape shape = ir_shape_keep(&domain->shape, dims);
    return shape.rank == inner->rank && ir_same_axes(shape.axes, inner->axes, inner->rank) ? (term){inner, dims} : x;
}

static uint32_t unit_dims(const ir_shape *shape) {
    uint32_t units = 0;
    for (int dim = 0; dim < shape->rank; dim++)
        units |= !shape->axes[dim].parents && ir_is_const(shape->axes[dim].length, 1) ? dim_bit(dim) : 0;
    return units;
}

/* Sets `*used` to the dimensions of `node` that the mapping keeps. */
static mapping mapping_of(ir_graph *graph, const ir_node *node, uint32_t *used) {
    mapping map = {domain_of(graph, node, node->rank), node->operands[0]};
    if (node->operand_count > 1)
        map.valid = narrowed(&map.result, term_of(node->operands[1]));
    *used = map.valid.dims | unit_dims(&map.result.shape);
    for (int dim = 0; dim < map.source->rank; dim++) {
        ir_index index = node->indices[dim];
        map.indices[dim] = index.value ? narrowed(&map.result, term_of(index.value))
                                       : (term){NULL, dim_bit(index.dim) | node->axes[index.dim].parents};
        *used |= map.indices[dim].dims;
    }
    map.result.shape = ir_shape_keep(&map.result.shape, *used);
    map.valid.dims = dims_among(*used, map.valid.dims);
    for (int dim = 0; dim < map.source->rank; dim++)
        map.indices[dim].dims = dims_among(*used, map.indices[dim].dims);
    return map;
}

/* An index as `step` times the position along some dimension, plus `start`. */
typedef struct progression {
    int64_t step;
    term start; /* without a node if the index is no such thing */
} progression;

static bool is_small_constant(term x) {
    return x.node->kind == IR_CONST && x.node->bits >= -INT32_MAX && x.node->bits <= INT32_MAX;
}

static progression progression_along(const domain *domain, term index, int dim, int depth) {
    index = narrowed(domain, index);
    const ir_node *node = index.node;
    if (!dims_have(index.dims, dim))
        return (progression){0, index};
    if (node->kind == IR_IOTA && !node->dims && dims_among(index.dims, dim_bit(dim)) == dim_bit(node->dim))
        return (progression){1, term_int(domain, 0)};
    bool is_linear = node->op == IR_OP_ADD || node->op == IR_OP_SUB || node->op == IR_OP_MUL;
    if (node->kind != IR_MAP || !is_linear || depth == DEEPEST_INDEX)
        return (progression){0};
    progression a = progression_along(domain, (term){node->operands[0], index.dims}, dim, depth + 1);
    progression b = progression_along(domain, (term){node->operands[1], index.dims}, dim, depth + 1);
    if (!a.start.node || !b.start.node || llabs(a.step) > INT32_MAX || llabs(b.step) > INT32_MAX)
        return (progression){0};
    term start = term_binary(domain, node->op, a.start, b.start);
    if (node->op != IR_OP_MUL)
        return (progression){node->op == IR_OP_ADD ? a.step + b.step : a.step - b.step, start};
    progression factor = a.step ? b : a;
    if (factor.step || !is_small_constant(factor.start))
        return (progression){0};
    return (progression){(a.step + b.step) * factor.start.node->bits, start};
}

/* --- Inverting one --- */

typedef struct inversion {
    const mapping *map;
    domain source;
    reading result; /* for each element of the source, the one that read it */
    uint32_t spent; /* the source's dimensions whose indices are accounted for */
    term is_kept;   /* by a filter */
} inversion;

/* Starts to read a value over the result's `dims`, or over those and more. */
static reading reading_at(const inversion *inverse, ir_node *x, uint32_t dims) {
    reading part = reading_start(inverse->result.domain, x, 0);
    part.valid = inverse->result.valid;
    for (int dim = 0, next = 0; dim <= dims_last(dims); dim++)
        if (dims_have(dims, dim))
            reading_index(&part, next++, inverse->result.indices[dim]);
    return part;
}

static term value_at(const inversion *inverse, term x) {
    reading part = reading_at(inverse, x.node, x.dims);
    return reading_term(&part);
}

/* Indexes `dim` by the domain's `domain_dim`, which may be the longer. */
static void follow_while_it_lasts(reading *reading, int dim, int domain_dim) {
    const domain *domain = reading->domain;
    term length = reading_length(reading, dim);
    term wanted = domain_length(domain, domain_dim);
    if (length.dims == wanted.dims && ir_find(length.node) == ir_find(wanted.node)) {
        reading_follow(reading, dim, domain_dim);
        return;
    }
    reading_index(reading, dim, domain_position(domain, domain_dim));
    reading_restrict(reading, term_binary(domain, IR_OP_LT, domain_position(domain, domain_dim), length));
}

static void invert_progression(inversion *inverse, int dim, int source_dim, progression index) {
    const domain *source = &inverse->source;
    term zero = term_int(source, 0);
    term length = reading_length(&inverse->result, dim);
    term position = domain_position(source, source_dim);
    term start = value_at(inverse, index.start);
    term steps = index.step > 0 ? term_binary(source, IR_OP_SUB, position, start)
                                : term_binary(source, IR_OP_SUB, start, position);
    term is_read = term_binary(source, IR_OP_LE, zero, steps);
    if (llabs(index.step) > 1) {
        term step = term_int(source, llabs(index.step));
        term rest = term_binary(source, IR_OP_REM, steps, step);
        is_read = term_binary(source, IR_OP_AND, is_read, term_binary(source, IR_OP_EQ, rest, zero));
        steps = term_binary(source, IR_OP_DIV, steps, step);
    }
    is_read = term_binary(source, IR_OP_AND, is_read, term_binary(source, IR_OP_LT, steps, length));
    /* As many different positions as there are must be all of them. */
    term whole = domain_length(source, source_dim);
    if (inverse->map->valid.node || length.dims != whole.dims || ir_find(length.node) != ir_find(whole.node))
        reading_restrict(&inverse->result, is_read);
    reading_index(&inverse->result, dim, steps);
}

/* A kept item's place is the number of those kept before it. */
static void invert_filter(inversion *inverse, int dim, int source_dim, term positions) {
    const domain *source = &inverse->source;
    ir_graph *graph = source->graph;
    ir_node *mask = positions.node->operands[0];
    reading item = reading_at(inverse, mask, positions.dims & ~dim_bit(dim));
    follow_while_it_lasts(&item, mask->rank - 1, source_dim);
    inverse->result.valid = item.valid;
    reading_restrict(&inverse->result, reading_term(&item));
    inverse->is_kept = inverse->result.valid;
    item.source = ir_scan(graph, IR_OP_ADD, ir_cast(graph, mask, SERRATE_INT64), mask->rank - 1, SERRATE_INT64);
    reading_index(&inverse->result, dim, term_binary(source, IR_OP_SUB, reading_term(&item), term_int(source, 1)));
}

/* Whether the position along the source's `source_dim` settles that along the result's `dim`. If so, it now has. */
static bool try_to_invert(inversion *inverse, int dim, int source_dim) {
    term index = inverse->map->indices[source_dim];
    if ((index.dims & ~inverse->result.given) != dim_bit(dim) || dims_have(inverse->spent, source_dim))
        return false;
    if (!index.node) {
        follow_while_it_lasts(&inverse->result, dim, source_dim);
    } else if (index.node->kind == IR_FILTER && dims_last(index.dims) == dim) {
        invert_filter(inverse, dim, source_dim, index);
    } else {
        progression line = progression_along(&inverse->map->result, index, dim, 0);
        if (!line.start.node || line.step == 0)
            return false;
        invert_progression(inverse, dim, source_dim, line);
    }
    inverse->spent |= dim_bit(source_dim);
    return true;
}

/* An index that settled nothing, such as that of x[:, -1], has to be the element's own. */
static void require_other_indices(inversion *inverse) {
    const mapping *map = inverse->map;
    const domain *source = &inverse->source;
    if (map->valid.node)
        reading_restrict(&inverse->result, value_at(inverse, map->valid));
    for (int dim = 0; dim < source->shape.rank; dim++) {
        term index = map->indices[dim];
        bool is_trivial = dims_have(unit_dims(&source->shape), dim) && (!index.node || ir_is_const(index.node, 0));
        if (dims_have(inverse->spent, dim) || is_trivial)
            continue;
        index = value_at(inverse, index.node ? index : domain_position(&map->result, dims_last(index.dims)));
        reading_restrict(&inverse->result, term_binary(source, IR_OP_EQ, index, domain_position(source, dim)));
    }
}

static bool invert(inversion *inverse, ir_node *g) {
    const mapping *map = inverse->map;
    inverse->source = domain_of(map->result.graph, map->source, map->source->rank);
    inverse->result = reading_start(&inverse->source, g, 0);
    for (int dim = 0; dim < g->rank; dim++)
        if (dims_have(unit_dims(&map->result.shape), dim))
            reading_index(&inverse->result, dim, term_int(&inverse->source, 0));
    for (bool has_advanced = true; has_advanced;) {
        has_advanced = false;
        for (int dim = 0; dim < g->rank; dim++)
            for (int source_dim = 0; source_dim < map->source->rank; source_dim++)
                has_advanced |=
                    (g->axes[dim].parents & ~inverse->result.given) == 0 && try_to_invert(inverse, dim, source_dim);
    }
    if (inverse->result.given != dims_before(g->rank))
        return false;
    require_other_indices(inverse);
    return true;
}

/* The adjacent dimensions, if there are two or more, through which `index` is the flat position. */
static uint32_t dims_counted_by(const domain *domain, term index) {
    bool may_count = index.node->kind == IR_IOTA || (index.node->kind == IR_MAP && index.node->op == IR_OP_ADD);
    int last = dims_last(index.dims);
    for (int first = last - 1; may_count && first >= 0 && dims_have(index.dims, first); first--) {
        uint32_t dims = dims_from(first, last + 1 - first);
        term position = domain_flat_position(domain, dims);
        if (position.node == index.node && position.dims == index.dims)
            return dims;
    }
    return 0;
}

/* If the mapping splits an axis, and otherwise only moves axes, this joins it again in both the mapping and `*g`. */
static bool join_split_axes(mapping *map, ir_node **g) {
    uint32_t joined = 0;
    int split_dim = -1;
    for (int dim = 0; dim < map->source->rank; dim++) {
        term index = map->indices[dim];
        if (!index.node || !index.dims)
            continue;
        if (joined || map->valid.node)
            return false;
        split_dim = dim;
        joined = dims_counted_by(&map->result, index);
        if (!joined)
            return false;
    }
    if (!joined)
        return false;
    int last = dims_last(joined);
    int first = last + 1 - dims_count(joined);
    for (int dim = 0; dim < map->source->rank; dim++)
        if (!map->indices[dim].node && dims_have(joined, dims_last(map->indices[dim].dims)))
            return false;
    *g = shape_flatten(map->result.graph, *g, first, last);
    map->result.shape = ir_shape_of(*g);
    for (int dim = 0; dim < map->source->rank; dim++) {
        int followed = dim == split_dim ? first : dims_last(map->indices[dim].dims);
        followed -= followed > last ? last - first : 0;
        if (followed >= 0)
            map->indices[dim] = (term){NULL, dim_bit(followed) | (*g)->axes[followed].parents};
    }
    return true;
}

/* Whether an index may run on into the rows that follow. */
static bool may_overrun(const mapping *map) {
    bool computes = false;
    for (int dim = 0; dim < map->source->rank; dim++)
        computes |= map->indices[dim].node != NULL;
    return computes && map->source->kind == IR_PACKED;
}

/* --- Scattering --- */

static expr scattered(mapping map, expr g) {
    const call *call = g.call;
    placed_items items = {places_of((expr){call, map.source}, map.source->rank)};
    reading places = reading_start(&map.result, items.places.node, 0);
    if (may_overrun(&map))
        places.source = ir_packed(call->graph, places.source);
    for (int dim = 0; dim < map.source->rank; dim++)
        reading_index(&places, dim, map.indices[dim]);
    places.valid = map.valid;
    items.picked = (expr){call, reading_finish(&places)};
    items.keeps = (expr){call, map.valid.node ? term_fill(&map.result, map.valid) : NULL};
    /* An empty bin holds -0.0. */
    return plus(places_fold(&items, IR_OP_ADD, g), like(g, 0));
}

/* --- The rules --- */

/* Takes out a mask that has no axes, and so can be passed on as it is. */
static expr take_uniform(expr *mask) {
    expr taken = mask->node && mask->node->rank == 0 ? *mask : (expr){0};
    *mask = taken.node ? (expr){0} : *mask;
    return taken;
}

static cotangent read_back(inversion *inverse, expr g, expr is_kept) {
    const call *call = g.call;
    cotangent share = {{call, reading_finish_or(&inverse->result, term_of(like(g, 0).node))}};
    if (is_kept.node) {
        inverse->result.source = is_kept.node;
        ir_node *never = ir_const(call->graph, SERRATE_BOOL, false);
        share.is_kept = (expr){call, reading_finish_or(&inverse->result, term_of(never))};
    } else if (inverse->is_kept.node) {
        share.is_kept = (expr){call, term_fill(&inverse->source, inverse->is_kept)};
    }
    return share;
}

void backward_reindex(backward *pass, ir_node *node, cotangent g) {
    ir_graph *graph = pass->call->graph;
    if (node->kind != IR_REINDEX) {
        backward_give(pass, node, node, (cotangent){g.value, g.is_chosen, g.is_kept});
        return;
    }
    uint32_t used;
    mapping map = mapping_of(graph, node, &used);
    expr is_chosen = take_uniform(&g.is_chosen);
    expr total = cotangent_filled(g, node);
    uint32_t summed = dims_before(node->rank) & ~used;
    if (summed && g.is_product && total.node->kind == IR_MAP && total.node->op == IR_OP_MUL)
        total.node = ir_contract(graph, total.node->operands[0], total.node->operands[1], summed);
    else if (summed)
        total.node = ir_reduce(graph, IR_OP_ADD, total.node, summed);

    inversion inverse = {&map};
    bool may_invert = !may_overrun(&map);
    bool is_joined = may_invert && join_split_axes(&map, &total.node);
    bool keeps_mask = g.is_kept.node && g.is_kept.node->rank > 0 && !summed && !is_joined;
    cotangent share = may_invert && invert(&inverse, total.node)
                          ? read_back(&inverse, total, keeps_mask ? g.is_kept : (expr){0})
                          : (cotangent){scattered(map, total)};
    share.is_chosen = is_chosen;
    backward_give(pass, map.source, map.source, share);
}

static expr split_again(const ir_node *merge, expr x) {
    if (!x.node || x.node->rank == 0)
        return x;
    const ir_node *source = merge->operands[IR_MERGE_SOURCE];
    domain factors = domain_of(x.call->graph, source, source->rank);
    reading merged = reading_start(&factors, x.node, merge->dim);
    reading_merged(&merged, merge->dim, merge->dims);
    for (int dim = dims_last(merge->dims) + 1; dim < source->rank; dim++)
        reading_follow(&merged, dim + 1 - dims_count(merge->dims), dim);
    return (expr){x.call, reading_finish(&merged)};
}

void backward_merge(backward *pass, ir_node *node, cotangent g) {
    ir_node *source = node->operands[IR_MERGE_SOURCE];
    backward_give(
        pass, source, source,
        (cotangent){split_again(node, g.value), split_again(node, g.is_chosen), split_again(node, g.is_kept)});
}
