/* Building the graph's values. Equal values become one node. */
#include "ir/graph/node.h"

#include <assert.h>
#include <string.h>

enum { LONGEST_REINDEX_RUN = 16 };

void ir_graph_clear(ir_graph *graph) {
    if (graph->host.release)
        graph->host.release(graph->host.context);
    for (int i = 0; i < graph->captures.count; i++)
        serrate_tensor_release(graph->captures.items[i]);
    arena_clear(&graph->arena);
    *graph = (ir_graph){.arena = graph->arena};
}

ir_node *ir_find(ir_node *node) {
    while (node->same_as)
        node = node->same_as;
    return node;
}

bool ir_is_const(ir_node *node, int64_t value) {
    node = ir_find(node);
    return node->kind == IR_CONST && !dtype_is_float(node->dtype) && node->bits == value;
}

static void **known_node(ir_graph *graph, const ir_node *node) {
    int64_t key[8 + IR_MAX_OPERANDS + (3 * SERRATE_MAX_RANK)] = {
        node->kind | (node->dtype << 8) | (node->op << 16) | ((unsigned)node->is_required << 24),
        node->rank | (node->operand_count << 8) | (node->dim << 16) | ((int64_t)node->is_contraction << 32),
        node->input,
        node->dims,
        node->kind == IR_CONST ? node->bits : 0,
        (intptr_t)(node->message ? node->message->pattern : NULL),
        (intptr_t)node->combiner,
        (intptr_t)node->finish};
    size_t used = node->combiner ? 8 : 6;
    for (int i = 0; i < node->operand_count; i++)
        key[used++] = node->operands[i]->id;
    /* Axes that follow from the operands stay out of the key, so the node is still found after lengths are merged. */
    bool has_own_axes = node->operand_count == 0 || node->kind == IR_REINDEX || node->kind == IR_SCATTER;
    for (int dim = 0; has_own_axes && dim < node->rank; dim++)
        key[used++] = ((int64_t)node->axes[dim].length->id << 32) | node->axes[dim].parents;
    for (int dim = 0; node->indices && dim < node->operands[0]->rank; dim++)
        key[used++] = node->indices[dim].value ? node->indices[dim].value->id : -1 - node->indices[dim].dim;
    return arena_map_slot(&graph->arena, &graph->known_nodes, key, used * sizeof key[0]);
}

static bool is_host_dtype(serrate_dtype dtype) {
    return dtype == SERRATE_INT64 || dtype == SERRATE_BOOL;
}

static void work_out_example(ir_node *node) {
    if (node->kind != IR_MAP || node->rank > 0)
        return;
    element operands[3] = {0};
    node->has_example = ir_ops[node->op].max_ulp == 0;
    node->on_host = (ir_ops[node->op].traits & IR_ON_HOST) && is_host_dtype(node->dtype);
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = node->operands[i]->bits;
        node->has_example &= node->operands[i]->has_example;
        node->on_host &= node->operands[i]->on_host;
    }
    if (node->has_example)
        node->bits = ir_evaluate(node->op, node->operands[node->operand_count - 1]->dtype, node->dtype, operands);
}

ir_node *ir_intern(ir_graph *graph, const ir_node *draft) {
    ir_axis axes[SERRATE_MAX_RANK];
    ir_node *operands[IR_MAX_OPERANDS];
    ir_index indices[SERRATE_MAX_RANK];
    int index_count = draft->indices ? draft->operands[0]->rank : 0;
    for (int dim = 0; dim < draft->rank; dim++)
        axes[dim] = (ir_axis){ir_find(draft->axes[dim].length), draft->axes[dim].parents};
    for (int i = 0; i < draft->operand_count; i++)
        operands[i] = ir_find(draft->operands[i]);
    for (int dim = 0; dim < index_count; dim++)
        indices[dim] = draft->indices[dim].value ? (ir_index){ir_find(draft->indices[dim].value)} : draft->indices[dim];
    ir_node found = *draft;
    found.axes = axes;
    found.operands = operands;
    found.indices = draft->indices ? indices : NULL;

    void **slot = known_node(graph, &found);
    if (*slot)
        return ir_find(*slot);
    arena *arena = &graph->arena;
    if (graph->nodes.count == IR_MAX_NODES)
        arena_fail(arena, SERRATE_UNSUPPORTED, "the kernel is too large: it has more than %d primitive operations",
                   IR_MAX_NODES);
    ir_node *node = arena_copy(arena, &found, sizeof found);
    node->axes = arena_copy(arena, axes, (size_t)node->rank * sizeof axes[0]);
    node->operands = (ir_node **)arena_copy(arena, (void *)operands, (size_t)node->operand_count * sizeof(ir_node *));
    node->indices = draft->indices ? arena_copy(arena, indices, (size_t)index_count * sizeof indices[0]) : NULL;
    node->id = graph->nodes.count;
    node->on_host =
        (node->kind == IR_CONST || node->kind == IR_NUMBER || node->kind == IR_SIZE || node->kind == IR_STRIDE) &&
        is_host_dtype(node->dtype);
    node->is_tracked = ir_is_tracked(node);
    node->function = graph->function;
    work_out_example(node);
    LIST_PUSH(arena, graph->nodes, node);
    *slot = node;
    return node;
}

ir_shape ir_shape_of(const ir_node *node) {
    ir_shape shape = {.rank = node->rank};
    for (int dim = 0; dim < node->rank; dim++)
        shape.axes[dim] = (ir_axis){ir_find(node->axes[dim].length), node->axes[dim].parents};
    return shape;
}

bool ir_same_axis(ir_axis a, ir_axis b) {
    return a.parents == b.parents && ir_find(a.length) == ir_find(b.length);
}

bool ir_same_axes(const ir_axis *a, const ir_axis *b, int rank) {
    for (int dim = 0; dim < rank; dim++)
        if (!ir_same_axis(a[dim], b[dim]))
            return false;
    return true;
}

ir_shape ir_shape_keep(const ir_shape *shape, uint32_t kept) {
    ir_shape result = {0};
    for (int dim = 0; dim < shape->rank; dim++) {
        if (!dims_have(kept, dim))
            continue;
        assert((shape->axes[dim].parents & ~kept) == 0);
        uint32_t parents = 0;
        for (int parent = 0; parent < dim; parent++)
            if (dims_have(shape->axes[dim].parents, parent))
                parents |= dim_bit(dims_count(kept & dims_before(parent)));
        result.axes[result.rank++] = (ir_axis){shape->axes[dim].length, parents};
    }
    return result;
}

ir_node *ir_length(ir_graph *graph, const ir_shape *shape, int dim, int rank) {
    ir_shape outer = ir_shape_keep(shape, dims_before(rank));
    return ir_expand(graph, shape->axes[dim].length, &outer, shape->axes[dim].parents);
}

ir_node *ir_const(ir_graph *graph, serrate_dtype dtype, element bits) {
    return ir_intern(graph, &(ir_node){.kind = IR_CONST, .dtype = dtype, .bits = bits, .has_example = true});
}

ir_node *ir_int(ir_graph *graph, int64_t value) {
    return ir_const(graph, SERRATE_INT64, value);
}

ir_node *ir_real(ir_graph *graph, serrate_dtype dtype, double value) {
    return ir_const(graph, dtype, ir_convert(element_from_double(SERRATE_FLOAT64, value), SERRATE_FLOAT64, dtype));
}

ir_node *ir_iota(ir_graph *graph, const ir_shape *shape, int dim) {
    return ir_intern(
        graph,
        &(ir_node){.kind = IR_IOTA, .dtype = SERRATE_INT64, .rank = shape->rank, .axes = shape->axes, .dim = dim});
}

ir_node *ir_flat_iota(ir_graph *graph, const ir_shape *shape, uint32_t dims) {
    ir_node draft = {.kind = IR_IOTA,
                     .dtype = SERRATE_INT64,
                     .rank = shape->rank,
                     .axes = shape->axes,
                     .dim = dims_last(dims),
                     .dims = dims};
    return ir_intern(graph, &draft);
}

static ir_node *map_to(ir_graph *graph, ir_op op, serrate_dtype dtype, ir_node **operands) {
    ir_node draft = {.kind = IR_MAP, .dtype = dtype, .op = op, .operand_count = ir_ops[op].arity, .operands = operands};
    for (int i = draft.operand_count - 1; i >= 0; i--) {
        operands[i] = ir_find(operands[i]);
        if (operands[i]->rank > 0) {
            draft.rank = operands[i]->rank;
            draft.axes = operands[i]->axes;
        }
    }
    ir_node *simpler = ir_simplify_map(graph, &draft);
    return simpler ? simpler : ir_intern(graph, &draft);
}

ir_node *ir_map(ir_graph *graph, ir_op op, ir_node *a, ir_node *b, ir_node *c) {
    serrate_dtype dtype = op == IR_OP_SELECT ? b->dtype : a->dtype;
    return map_to(graph, op, ir_ops[op].traits & IR_COMPARES ? SERRATE_BOOL : dtype, (ir_node *[]){a, b, c});
}

ir_node *ir_binary(ir_graph *graph, ir_op op, ir_node *a, ir_node *b) {
    return ir_map(graph, op, a, b, b);
}

ir_node *ir_select(ir_graph *graph, ir_node *condition, ir_node *if_true, ir_node *if_false) {
    return ir_map(graph, IR_OP_SELECT, condition, if_true, if_false);
}

ir_node *ir_cast(ir_graph *graph, ir_node *x, serrate_dtype dtype) {
    return map_to(graph, IR_OP_CAST, dtype, (ir_node *[]){x, x, x});
}

ir_node *ir_bitcast(ir_graph *graph, ir_node *x, serrate_dtype dtype) {
    return map_to(graph, IR_OP_BITCAST, dtype, (ir_node *[]){x, x, x});
}

ir_node *ir_map_like(ir_graph *graph, const ir_node *model, ir_node **operands) {
    return map_to(graph, model->op, model->dtype, operands);
}

/* A cast that is not simplified away. */
static ir_node *lasting_cast(ir_graph *graph, ir_node *x, serrate_dtype dtype) {
    return ir_intern(graph, &(ir_node){.kind = IR_MAP,
                                       .dtype = dtype,
                                       .rank = x->rank,
                                       .axes = x->axes,
                                       .operand_count = 1,
                                       .operands = &x,
                                       .op = IR_OP_CAST});
}

ir_node *ir_copy(ir_graph *graph, ir_node *x) {
    return lasting_cast(graph, x, x->dtype);
}

/* Fusion sees through any run of reindexing at once. A copy in a long run gives it a place to cut. */
static ir_node *end_long_run(ir_graph *graph, ir_node *x) {
    int length = 0;
    for (const ir_node *view = x; view->kind == IR_REINDEX || view->kind == IR_MERGE;
         view = view->operands[view->kind == IR_MERGE ? IR_MERGE_SOURCE : 0])
        length++;
    return length < LONGEST_REINDEX_RUN ? x : ir_copy(graph, x);
}

/* Behind a copy, fusion can pack a row's kept items once, rather than the positions that each filter keeps. */
static bool reorders_filtered_items(const ir_node *x, const ir_index *indices) {
    if (x->kind != IR_REINDEX || x->rank == 0 || x->operands[0]->rank == 0 ||
        !x->indices[x->operands[0]->rank - 1].value)
        return false;
    const ir_node *index = indices[x->rank - 1].value;
    return index && index->rank > 0 && index->kind != IR_FILTER &&
           ir_counted_mask(ir_find(x->axes[x->rank - 1].length));
}

ir_node *ir_reindex(ir_graph *graph, ir_node *x, const ir_shape *shape, const ir_index *indices, ir_node *valid) {
    ir_node draft = {.kind = IR_REINDEX,
                     .dtype = x->dtype,
                     .rank = shape->rank,
                     .axes = shape->axes,
                     .operand_count = valid && !ir_is_const(valid, true) ? 2 : 1,
                     .operands = (ir_node *[]){ir_find(x), valid},
                     .indices = x->rank > 0 ? indices : &(ir_index){0}};
    ir_node *simpler = ir_simplify_reindex(graph, &draft);
    if (simpler)
        return simpler;
    x = draft.operands[0];
    draft.operands[0] = reorders_filtered_items(x, indices) ? ir_copy(graph, x) : end_long_run(graph, x);
    return ir_intern(graph, &draft);
}

ir_node *ir_expand(ir_graph *graph, ir_node *x, const ir_shape *shape, uint32_t dims) {
    assert(dims_count(dims) == x->rank);
    ir_index indices[SERRATE_MAX_RANK];
    for (int dim = 0, count = 0; dim < shape->rank; dim++)
        if (dims_have(dims, dim))
            indices[count++] = (ir_index){.dim = dim};
    return ir_reindex(graph, x, shape, indices, NULL);
}

ir_node *ir_reduce(ir_graph *graph, ir_op op, ir_node *x, uint32_t dims) {
    ir_shape whole = ir_shape_of(x);
    ir_shape kept = ir_shape_keep(&whole, ~dims);
    return ir_intern(graph, &(ir_node){.kind = IR_REDUCE,
                                       .dtype = x->dtype,
                                       .rank = kept.rank,
                                       .axes = kept.axes,
                                       .operand_count = 1,
                                       .operands = &x,
                                       .op = op,
                                       .dims = dims});
}

/* The draft of a node that has the shape of its first operand. */
static ir_node shaped_like(ir_kind kind, serrate_dtype dtype, ir_node **operands, int operand_count, int dim) {
    return (ir_node){.kind = kind,
                     .dtype = dtype,
                     .rank = operands[0]->rank,
                     .axes = operands[0]->axes,
                     .operand_count = operand_count,
                     .operands = operands,
                     .dim = dim};
}

ir_node *ir_scan(ir_graph *graph, ir_op op, ir_node *x, int dim, serrate_dtype dtype) {
    ir_node draft = shaped_like(IR_SCAN, dtype, &x, 1, dim);
    draft.op = op;
    return ir_intern(graph, &draft);
}

ir_node *ir_linear_scan(ir_graph *graph, ir_node *a, ir_node *b, int dim, serrate_dtype dtype) {
    ir_node draft = shaped_like(IR_SCAN, dtype, (ir_node *[]){b, a}, 2, dim);
    draft.op = IR_OP_ADD;
    return ir_intern(graph, &draft);
}

ir_node *ir_argsort(ir_graph *graph, ir_node *keys, int dim, ir_node *wanted) {
    ir_node *operands[] = {keys, wanted};
    ir_node draft = shaped_like(IR_ARGSORT, SERRATE_INT64, operands, 2, dim);
    return ir_intern(graph, &draft);
}

ir_node *ir_sorted(ir_graph *graph, ir_node *formula, ir_node *x, int kind, ir_node *extra) {
    ir_node *operands[] = {formula, ir_is_in_packed_memory(graph, x) ? x : ir_packed(graph, x), extra};
    return ir_intern(graph, &(ir_node){.kind = IR_SORTED,
                                       .dtype = formula->dtype,
                                       .rank = formula->rank,
                                       .axes = formula->axes,
                                       .operand_count = extra ? 3 : 2,
                                       .operands = operands,
                                       .input = kind});
}

ir_node *ir_filter(ir_graph *graph, ir_node *mask) {
    int last = mask->rank - 1;
    ir_shape shape = ir_shape_of(mask);
    /* ir_counted_mask() has to find the mask in the count, even if it is a constant. */
    ir_node *count = ir_reduce(graph, IR_OP_ADD, lasting_cast(graph, mask, SERRATE_INT64), dim_bit(last));
    shape.axes[last] = (ir_axis){count, dims_before(last)};
    ir_node draft = shaped_like(IR_FILTER, SERRATE_INT64, &mask, 1, last);
    draft.axes = shape.axes;
    return ir_intern(graph, &draft);
}

ir_node *ir_counted_mask(const ir_node *length) {
    if (length->kind != IR_REDUCE || length->op != IR_OP_ADD || length->dims != dim_bit(length->rank))
        return NULL;
    const ir_node *ones = length->operands[0];
    bool is_count = ones->kind == IR_MAP && ones->op == IR_OP_CAST && ones->operands[0]->dtype == SERRATE_BOOL;
    return is_count ? ones->operands[0] : NULL;
}

ir_node *ir_packed(ir_graph *graph, ir_node *x) {
    if (x->kind == IR_PACKED)
        return x;
    ir_node draft = shaped_like(IR_PACKED, x->dtype, &x, 1, 0);
    return ir_intern(graph, &draft);
}

ir_node *ir_stored(ir_graph *graph, ir_node *x) {
    return ir_packed(graph, lasting_cast(graph, x, x->dtype));
}
