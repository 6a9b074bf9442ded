/* Reading at positions that come from data: gather, embedding and masked_select. */
#include "frontend/functions/lookup/gather.h"

#include "frontend/functions/catalog.h"
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/grouping/places.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "frontend/symbols/symbol.h"

const char *lookup_pattern(const call *call, const char *prefix, int dim) {
    return arena_format(&call->graph->arena, "%s: index {} is out of bounds for dimension %d with size {}", prefix,
                        dim);
}

ir_node *lookup_filter(const call *call, const serrate_value *mask, int first) {
    uint32_t levels = mask->as.symbol->levels;
    ir_node *keeps = ir_cast(call->graph, symbol_read(mask->as.symbol, levels), SERRATE_BOOL);
    ir_node *positions = ir_filter(call->graph, shape_flatten_from(call->graph, keeps, dims_count(levels) + first));
    return symbol_read(symbol_create(call->builder, positions, levels), call->levels);
}

static term default_for(const call *call, const ir_node *x) {
    return call_scalar(call, call_argument(call, "default"), x->dtype);
}

/* Along every dimension but the gathered one, the index may be shorter than the input. */
static void follow_index(const call *call, reading *source, ir_node *index, int dim, int gathered) {
    static const char pattern[] =
        "Size does not match at dimension %d expected index %s to be no larger than self %s apart from dimension %d";
    arena *arena = &call->graph->arena;
    const domain *domain = source->domain;
    term wanted = domain_length(domain, dim);
    term length = reading_length(source, dim);
    if (!broadcast_are_equal(call->graph, wanted, length)) {
        term fits = term_binary(domain, IR_OP_LE, wanted, length);
        call_require_sizes(call, fits, SERRATE_BAD_ARGUMENT,
                           arena_format(arena, pattern, dim - call->hidden, "[]", "[]", gathered - call->hidden),
                           (ir_node *[]){index, source->source});
        const char *of_rows = arena_format(arena, pattern, dim - call->hidden, "({})", "({})", gathered - call->hidden);
        term_require(domain, fits, (term_diagnostic){SERRATE_BAD_ARGUMENT, of_rows, wanted, length});
    }
    reading_follow(source, dim, dim);
}

static ir_node *at_least_one_dim(const call *call, ir_node *x) {
    return call_rank(call, x) > 0 ? x : shape_insert_units(call->graph, x, dim_bit(call->hidden));
}

static serrate_value gather(call *call) {
    ir_node *x = at_least_one_dim(call, call_tensor(call, "input"));
    ir_node *given = call_tensor(call, "index");
    int gathered = call_dim(call, "dim", x);
    if (!dtype_is_index(given->dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "gather(): Expected dtype int32/int64 for index");
    ir_node *index = at_least_one_dim(call, ir_cast(call->graph, given, SERRATE_INT64));
    if (index->rank != x->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Index tensor must have the same number of dimensions as input tensor");

    domain result = domain_of(call->graph, index, index->rank);
    reading source = reading_start(&result, x, call->hidden);
    for (int dim = call->hidden; dim < x->rank; dim++) {
        lookup_rule rule = {false, call_has(call, "default"), SERRATE_BAD_ARGUMENT,
                            lookup_pattern(call, "gather(): index out of range", dim - call->hidden)};
        if (dim == gathered)
            lookup_index(&source, dim, term_of(index), rule);
        else if (reading_is_indirect(&source, dim))
            lookup_index(&source, dim, domain_position(&result, dim), rule);
        else
            follow_index(call, &source, index, dim, gathered);
    }
    ir_node *values = reading_finish_or(&source, default_for(call, x));
    return call_result(call,
                       shape_remove_units(call->graph, values, dims_before(index->rank) & ~dims_before(given->rank)));
}

ir_node *lookup_weigh_gradient(const call *call, ir_node *rows, ir_node *ids, const ir_node *table) {
    expr x = {call, rows};
    if (!is_tracked(x))
        return rows;
    expr id = cast((expr){call, ids}, SERRATE_INT64);
    expr row_count = axis_length((expr){call, (ir_node *)table}, call->hidden);
    if (call_bool(call, "scale_grad_by_freq")) {
        expr is_within = both(at_most(like(id, 0), id), below(id, row_count));
        placed_items items = places_by_key(places_of_bins(row_count), id, is_within);
        expr counts = places_count(&items);
        domain all = domain_of(call->graph, ids, ids->rank);
        reading count = reading_start(&all, counts.node, call->hidden);
        reading_restrict(&count, term_of(is_within.node));
        reading_index(&count, call->hidden, term_of(id.node));
        x = with_slope(x, x, reciprocal_of(cast((expr){call, reading_finish(&count)}, working_dtype(rows->dtype))));
    }
    if (!call_has(call, "padding_idx"))
        return x.node;
    expr padding = scalar_like(id, "padding_idx");
    return passing_where(x, unequal(id, choose(is_negative(padding), plus(padding, row_count), padding)), x).node;
}

/* The parameters after `weight` only matter to gradients, but for `max_norm`. */
static serrate_value embedding(call *call) {
    ir_node *ids = call_tensor(call, "input");
    ir_node *table = call_tensor(call, "weight");
    if (call_rank(call, table) != 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "'weight' must be 2-D");
    if (!dtype_is_index(ids->dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Expected tensor for argument #1 'indices' to have one of the following scalar types: Long, Int; but "
                  "got %s instead (while checking arguments for embedding)",
                  dtype_torch_name(ids->dtype));
    if (call_has(call, "max_norm"))
        call_fail(call, SERRATE_UNSUPPORTED, "embedding(): max_norm, which changes the weights, is not supported");

    domain result = domain_of(call->graph, ids, ids->rank);
    reading source = reading_start(&result, table, call->hidden);
    lookup_rule rule = {.status = SERRATE_OUT_OF_RANGE,
                        .pattern = lookup_pattern(call, "embedding(): index out of range in self", 0)};
    lookup_index(&source, call->hidden, term_of(ir_cast(call->graph, ids, SERRATE_INT64)), rule);
    return call_result(call, lookup_weigh_gradient(call, reading_finish(&source), ids, table));
}

/* PyTorch's own form: every element kept, in one dimension. */
static ir_node *select_elements(const call *call, ir_node *x, ir_node *mask) {
    ir_graph *graph = call->graph;
    ir_node *both[] = {x, mask};
    call_broadcast(call, both, 2);
    ir_node *widest = both[both[1]->rank > 0];
    domain whole = domain_of(graph, widest, widest->rank);
    ir_node *keeps = term_fill(&whole, term_of(both[1]));
    ir_node *positions = keeps == mask ? lookup_filter(call, call_argument(call, "mask"), 0)
                                       : ir_filter(graph, shape_flatten_from(graph, keeps, call->hidden));
    ir_node *values = shape_flatten_from(graph, term_fill(&whole, term_of(both[0])), call->hidden);
    return shape_take_along(graph, values, call->hidden, positions);
}

static const char *mask_mismatch(const call *call, int dim) {
    return arena_format(&call->graph->arena,
                        "masked_select(): The size of tensor a ({}) must match the size of tensor b ({}) at "
                        "non-singleton dimension %d",
                        dim - call->hidden);
}

static ir_node *select_items(const call *call, ir_node *x, ir_node *mask, int dim) {
    if (dim < 0 || mask->rank != dim + 1)
        shape_refuse(call->graph,
                     "masked_select(): the mask must have the shape input.shape[:dim + 1], but its shape is [] and the "
                     "input's []",
                     (ir_node *[]){mask, x}, call->hidden);
    /* The result's axis comes from the mask alone, so all that one mask filters shares it. */
    domain result = domain_of(call->graph, x, call->hidden);
    reading source = reading_start(&result, x, call->hidden);
    reading kept =
        reading_start(&result, lookup_filter(call, call_argument(call, "mask"), dim - call->hidden), call->hidden);
    for (int outer = call->hidden; outer < dim; outer++)
        reading_match(&source, &kept, outer, SERRATE_BAD_ARGUMENT, mask_mismatch(call, outer));

    reading tested = kept;
    tested.source = mask;
    term length = reading_length(&source, dim);
    term_match(&result,
               (term_diagnostic){SERRATE_BAD_ARGUMENT, mask_mismatch(call, dim), length, reading_length(&tested, dim)});
    reading_index(&source, dim, reading_term(&kept));
    return reading_finish(&source);
}

static serrate_value masked_select(call *call) {
    ir_node *x = call_tensor(call, "input");
    ir_node *mask = call_tensor(call, "mask");
    if (mask->dtype != SERRATE_BOOL)
        call_fail(call, SERRATE_BAD_ARGUMENT, "masked_select: expected BoolTensor for mask");
    return call_result(call, call_has(call, "dim") ? select_items(call, x, mask, call_dim(call, "dim", x))
                                                   : select_elements(call, x, mask));
}

const function lookup_functions[] = {
    {"gather", "input: Tensor, dim: int, index: Tensor, default: Number = None, *, sparse_grad: bool = False", gather},
    {"embedding",
     "input: Tensor, weight: Tensor, padding_idx: int = None, max_norm: float = None, norm_type: float = 2.0, "
     "scale_grad_by_freq: bool = False, sparse: bool = False",
     embedding},
    {"masked_select", "input: Tensor, mask: Tensor, dim: int = None", masked_select},
    {0},
};
