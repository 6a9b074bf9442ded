/* vmap: a mapped dimension becomes a hidden leading axis, which functions leave alone, and is then put back. */
#include "frontend/shapes/shape.h"
#include "frontend/symbols/value.h"
#include "frontend/trace/trace.h"

#include <inttypes.h>

typedef struct mapping {
    serrate_builder *builder;
    serrate_value arguments, in_dims, out_dims, result;
    term length; /* of the mapped dimension, over the enclosing levels */
} mapping;

/* What is done to each leaf of a tree that has a dimension other than None. */
typedef serrate_value (*leaf_fn)(mapping *mapping, const serrate_value *leaf, const serrate_value *dim);

static arena *arena_of(const mapping *mapping) {
    return &mapping->builder->graph->arena;
}

/* Applies `visit` to the leaves of `tree`. `dims` has the tree's structure, but may stop early. */
static serrate_value walk(mapping *mapping, serrate_value tree, const serrate_value *dims, const char *which,
                          leaf_fn visit) {
    bool is_split = dims->kind == SERRATE_KIND_TUPLE;
    if (is_split && (tree.kind != SERRATE_KIND_TUPLE || tree.item_count != dims->item_count))
        arena_fail(arena_of(mapping), SERRATE_BAD_VALUE,
                   "vmap: %s_dims is not compatible with the structure of `%sputs`", which, which);
    if (!is_split && dims->kind != SERRATE_KIND_NONE && !(value_is_number(dims) && value_dtype(dims) == SERRATE_INT64))
        arena_fail(arena_of(mapping), SERRATE_BAD_VALUE,
                   "vmap: `%s_dims` must be an int, None or a tuple of these, but it holds a %s", which,
                   value_type_name(dims));

    const char *name = tree.name;
    if (tree.kind == SERRATE_KIND_TUPLE) {
        serrate_value *items = ARENA_NEW(arena_of(mapping), serrate_value, tree.item_count);
        for (int i = 0; i < tree.item_count; i++)
            items[i] = walk(mapping, tree.as.items[i], is_split ? &dims->as.items[i] : dims, which, visit);
        tree.as.items = items;
    } else {
        serrate_value dim = value_specialize(mapping->builder, dims, "vmap: a dimension");
        tree = visit(mapping, &tree, &dim);
    }
    tree.name = name;
    return tree;
}

/* --- On the way in --- */

/* The mapped dimension, as the user counts but from zero. */
static int mapped_dim(const mapping *mapping, const serrate_value *leaf, int64_t dim) {
    if (!value_is_tensor(leaf))
        arena_fail(arena_of(mapping), SERRATE_BAD_VALUE,
                   "vmap: Got in_dim=%" PRId64 " for an input but the input is of type %s. We cannot vmap over "
                   "non-Tensor arguments, please use None as the respective in_dim",
                   dim, value_type_name(leaf));
    int rank = symbol_rank(leaf->as.symbol);
    if (dim < -rank || dim >= rank)
        arena_fail(arena_of(mapping), SERRATE_BAD_VALUE,
                   "vmap: Got in_dim=%" PRId64 " for some input, but that input is a Tensor of dimensionality %d so "
                   "expected in_dim to satisfy -%d <= in_dim < %d.",
                   dim, rank, rank, rank);
    return (int)(dim < 0 ? dim + rank : dim);
}

static serrate_value measure_argument(mapping *mapping, const serrate_value *leaf, const serrate_value *in_dim) {
    if (in_dim->kind == SERRATE_KIND_NONE)
        return *leaf;
    int dim = mapped_dim(mapping, leaf, in_dim->as.integer);
    const serrate_symbol *symbol = leaf->as.symbol;
    int hidden = dims_count(symbol->levels);
    uint32_t parents = symbol->view->node->axes[hidden + dim].parents >> hidden;
    if (parents)
        arena_fail(arena_of(mapping), SERRATE_BAD_ARGUMENT,
                   "vmap: cannot map over ragged dimension %d before dimension %d, on which its lengths depend", dim,
                   dims_last(parents));

    domain levels = {mapping->builder->graph, mapping->builder->levels};
    reading source = symbol_start_reading(symbol, &levels, dims_before(levels.shape.rank));
    term length = reading_length(&source, hidden + dim);
    if (mapping->length.node)
        length = term_match(&levels, (term_diagnostic){SERRATE_BAD_VALUE,
                                                       "vmap: Expected all tensors to have the same size in the mapped "
                                                       "dimension, got sizes [{}, {}] for the mapped dimension",
                                                       mapping->length, length});
    mapping->length = length;
    return *leaf;
}

/* `levels`, the innermost one, and its parents. */
static uint32_t with_innermost(const serrate_builder *builder, uint32_t levels) {
    int innermost = builder->levels.rank - 1;
    return levels | dim_bit(innermost) | builder->levels.axes[innermost].parents;
}

static serrate_value hide_dimension(mapping *mapping, const serrate_value *leaf, const serrate_value *in_dim) {
    if (in_dim->kind == SERRATE_KIND_NONE)
        return *leaf;
    int dim = mapped_dim(mapping, leaf, in_dim->as.integer);
    serrate_symbol *outside = leaf->as.symbol;
    uint32_t levels = with_innermost(mapping->builder, outside->levels);
    step step = symbol_step_to_levels(outside, levels, dims_count(outside->levels) + dim);
    return symbol_value(
        symbol_of_view(mapping->builder, view_take(mapping->builder->graph, outside->view, &step), levels));
}

static void push_level(mapping *mapping) {
    serrate_builder *builder = mapping->builder;
    if (!mapping->length.node)
        arena_fail(arena_of(mapping), SERRATE_BAD_VALUE, "vmap: Expected at least one Tensor to vmap over");
    domain levels = {builder->graph, builder->levels};
    builder->level_serials[domain_push(&levels, mapping->length)] = ++builder->vmap_count;
    builder->levels = levels.shape;
}

static void enter(void *context) {
    mapping *mapping = context;
    uint32_t levels = 0;
    mapping->in_dims = value_adopt(mapping->builder, &mapping->in_dims, &levels);
    mapping->out_dims = value_adopt(mapping->builder, &mapping->out_dims, &levels);
    serrate_value all = value_adopt(mapping->builder, &mapping->arguments, &levels);

    /* As in PyTorch, keyword arguments are not mapped. */
    serrate_value positional = all;
    while (positional.item_count > 0 && all.as.items[positional.item_count - 1].name)
        positional.item_count--;
    walk(mapping, positional, &mapping->in_dims, "in", measure_argument);
    push_level(mapping);
    positional = walk(mapping, positional, &mapping->in_dims, "in", hide_dimension);

    serrate_value *items = ARENA_NEW(arena_of(mapping), serrate_value, all.item_count);
    for (int i = 0; i < all.item_count; i++)
        items[i] = i < positional.item_count ? positional.as.items[i] : all.as.items[i];
    mapping->arguments.as.items = items;
}

/* --- On the way out --- */

/* Makes the last of the `hidden` axes the user's dimension `dim`. */
static view *reveal(ir_graph *graph, view *inside, int hidden, int dim) {
    const ir_node *x = inside->node;
    int order[SERRATE_MAX_RANK];
    int from = hidden - 1;
    for (int at = 0; at < x->rank; at++)
        order[at] = at >= from && at < from + dim ? at + 1 : at;
    order[from + dim] = from;
    shape_require_order(graph, x, order, "vmap", from);
    step step = step_permuting(graph, x, order);
    return view_take(graph, inside, &step);
}

static serrate_value reveal_dimension(mapping *mapping, const serrate_value *leaf, const serrate_value *out_dim) {
    serrate_builder *builder = mapping->builder;
    int level = builder->levels.rank - 1;
    const serrate_symbol *inside = leaf->kind == SERRATE_KIND_SYMBOL ? leaf->as.symbol : NULL;
    bool is_batched = inside && dims_have(inside->levels, level);
    if (out_dim->kind == SERRATE_KIND_NONE) {
        if (is_batched)
            arena_fail(arena_of(mapping), SERRATE_BAD_VALUE,
                       "vmap: the function can not return a BatchedTensor when out_dim is None");
        return *leaf;
    }
    if (!inside && !value_is_number(leaf))
        arena_fail(arena_of(mapping), SERRATE_BAD_VALUE,
                   "vmap: the function must only return Tensors, got type %s. Did you mean to set out_dims= to None "
                   "for output?",
                   value_type_name(leaf));

    int dim = shape_wrap_dim(builder->graph, out_dim->as.integer, (inside ? symbol_rank(inside) : 0) + 1);
    uint32_t levels = with_innermost(builder, inside ? inside->levels : 0);
    domain hidden = symbol_level_domain(builder, levels);
    view *batch =
        value_is_tensor(leaf)
            ? symbol_view(inside, levels)
            : view_create_base(builder->graph, term_fill(&hidden, term_of(value_read(builder, leaf, levels))));
    batch = reveal(builder->graph, batch, hidden.shape.rank, dim);
    return symbol_value(symbol_of_view(builder, batch, levels & ~dim_bit(level)));
}

static void leave(void *context) {
    mapping *mapping = context;
    uint32_t levels = 0;
    serrate_value result = value_adopt(mapping->builder, &mapping->result, &levels);
    const serrate_value *dims = &mapping->out_dims;
    if (result.kind != SERRATE_KIND_TUPLE && dims->kind == SERRATE_KIND_TUPLE && dims->item_count == 1)
        dims = dims->as.items;
    mapping->result = walk(mapping, result, dims, "out", reveal_dimension);
}

serrate_status serrate_builder_vmap(serrate_builder *builder, serrate_trace_fn body, void *context,
                                    const serrate_value *arguments, int argument_count, const serrate_value *in_dims,
                                    const serrate_value *out_dims, serrate_value *result, serrate_error *err) {
    if (!builder || !body || !result)
        return error_set(err, SERRATE_BAD_CALL, "serrate_builder_vmap() needs a builder, a body and a result");
    serrate_value zero = value_of_constant(SERRATE_INT64, 0);
    mapping mapping = {.builder = builder,
                       .arguments = {SERRATE_KIND_TUPLE, argument_count, .as.items = arguments},
                       .in_dims = in_dims ? *in_dims : zero,
                       .out_dims = out_dims ? *out_dims : zero};
    int outer_count = builder->levels.rank;
    serrate_status status = arena_try(arena_of(&mapping), enter, &mapping, err);
    if (status == SERRATE_OK)
        status = trace_call(body, context, builder, mapping.arguments.as.items, argument_count, &mapping.result, err);
    if (status == SERRATE_OK)
        status = arena_try(arena_of(&mapping), leave, &mapping, err);
    builder->levels.rank = outer_count;
    if (status == SERRATE_OK)
        *result = mapping.result;
    return status;
}
