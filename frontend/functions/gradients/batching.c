/* Backward passes for many cotangents at once, as in vmap(vjp_fn), which gives the rows of a Jacobian. The forward pass
 * lacks the axes of that vmap. So the backward pass is built for one cotangent, and whatever depends on that is then
 * built again with those axes in front. */
#include "frontend/functions/gradients/backward.h"
#include "frontend/shapes/shape.h"
#include "ir/graph/contraction.h"
#include "ir/graph/marks.h"

typedef struct batching {
    backward stand_ins; /* which nodes depend on the one cotangent */
    ir_graph *graph;
    ir_shape batch;
    ir_node **batched; /* for each of those, from the first on */
} batching;

static ir_shape batched_shape(const batching *all, const ir_node *node) {
    domain shape = {all->graph, all->batch};
    for (int dim = 0; dim < node->rank; dim++)
        domain_push(&shape, (term){node->axes[dim].length, node->axes[dim].parents << all->batch.rank});
    return shape.shape;
}

/* An operand of `user`, in the batched shape of that; or as it is, if it has no axes and is the same for all. */
static ir_node *batched_like(const batching *all, ir_node *operand, const ir_node *user) {
    ir_shape shape = batched_shape(all, user);
    if (!backward_wants(&all->stand_ins, operand))
        return operand->rank ? ir_expand(all->graph, operand, &shape, dims_from(all->batch.rank, operand->rank))
                             : operand;
    ir_node *batched = all->batched[operand->id - all->stand_ins.first_id];
    return ir_expand(all->graph, batched, &shape, dims_before(batched->rank));
}

static ir_node *batched_operand(const batching *all, const ir_node *node, int index) {
    return batched_like(all, node->operands[index], node->operands[index]);
}

static ir_node *batch_map(const batching *all, const ir_node *node) {
    ir_node *operands[3] = {0};
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = batched_like(all, node->operands[i], node);
    return ir_map_like(all->graph, node, operands);
}

static ir_node *batch_reindex(const batching *all, const ir_node *node) {
    int added = all->batch.rank;
    ir_node *source = batched_operand(all, node, 0);
    ir_shape shape = batched_shape(all, node);
    ir_index indices[SERRATE_MAX_RANK];
    for (int dim = 0; dim < source->rank; dim++) {
        ir_index index = dim < added ? (ir_index){.dim = dim - added} : node->indices[dim - added];
        indices[dim] =
            index.value ? (ir_index){batched_like(all, index.value, node)} : (ir_index){.dim = added + index.dim};
    }
    return ir_reindex(all->graph, source, &shape, indices,
                      node->operand_count > 1 ? batched_like(all, node->operands[1], node) : NULL);
}

static ir_node *batch_reduce(const batching *all, const ir_node *node) {
    ir_node *items = batched_operand(all, node, 0);
    uint32_t dims = node->dims << all->batch.rank;
    if (node->is_contraction && items->kind == IR_MAP && items->op == IR_OP_MUL)
        return ir_contract(all->graph, items->operands[0], items->operands[1], dims);
    return ir_reduce(all->graph, node->op, items, dims);
}

static ir_node *batch_scan(const batching *all, const ir_node *node) {
    ir_node *items = batched_operand(all, node, 0);
    int dim = all->batch.rank + node->dim;
    return node->operand_count > 1 ? ir_linear_scan(all->graph, batched_operand(all, node, 1), items, dim, node->dtype)
                                   : ir_scan(all->graph, node->op, items, dim, node->dtype);
}

/* Each cotangent has bins of its own, after those of the one before it. */
static ir_node *batch_scatter(const batching *all, const ir_node *node) {
    const ir_node *items = node->operands[1];
    uint32_t batch_dims = dims_before(all->batch.rank);
    domain whole = {all->graph, batched_shape(all, items)};
    term length = term_of(node->axes[0].length);
    term first = term_binary(&whole, IR_OP_MUL, domain_flat_position(&whole, batch_dims), length);
    term keys = term_binary(&whole, IR_OP_ADD, first, term_of(batched_operand(all, node, 1)));
    ir_node *bins = ir_scatter(all->graph, node->op, batched_like(all, node->operands[0], items),
                               term_fill(&whole, keys), batched_like(all, node->operands[2], items),
                               term_grow(&whole, IR_OP_MUL, domain_count(&whole, batch_dims), length).node);
    domain result = {all->graph, batched_shape(all, node)};
    reading source = reading_start(&result, bins, 0);
    reading_merged(&source, 0, dims_before(result.shape.rank));
    return reading_finish(&source);
}

/* A backward pass is linear in its cotangent, so it meets few kinds of node. */
static ir_node *batch_node(const batching *all, const ir_node *node) {
    int added = all->batch.rank;
    if (node->kind == IR_MAP)
        return batch_map(all, node);
    if (node->kind == IR_REINDEX)
        return batch_reindex(all, node);
    if (node->kind == IR_REDUCE && !node->combiner)
        return batch_reduce(all, node);
    if (node->kind == IR_SCAN)
        return batch_scan(all, node);
    if (node->kind == IR_SCATTER)
        return batch_scatter(all, node);
    if (node->kind == IR_MERGE)
        return shape_flatten(all->graph, batched_operand(all, node, IR_MERGE_SOURCE), added + node->dim,
                             added + dims_last(node->dims));
    backward_refuse(&all->stand_ins, node);
}

/* Builds those of the nodes that `roots` need. */
static void batch_all(batching *all, ir_node *const *roots, int root_count) {
    const backward *pass = &all->stand_ins;
    ir_node *const *nodes = arena_copy(&all->graph->arena, (void *)(all->graph->nodes.items + pass->first_id),
                                       (size_t)pass->count * sizeof(ir_node *));
    bool *is_needed = ARENA_NEW(&all->graph->arena, bool, pass->count);
    for (int i = 0; i < root_count; i++)
        if (backward_wants(pass, roots[i]))
            is_needed[roots[i]->id - pass->first_id] = true;
    for (int at = pass->count - 1; at >= 0; at--)
        for (int i = 0; is_needed[at] && i < nodes[at]->operand_count; i++)
            if (dims_have(ir_differentiable_operands(nodes[at]), i) && backward_wants(pass, nodes[at]->operands[i]))
                is_needed[nodes[at]->operands[i]->id - pass->first_id] = true;
    for (int at = 0; at < pass->count; at++)
        if (is_needed[at] && !all->batched[at])
            all->batched[at] = batch_node(all, nodes[at]);
}

/* Exchanges the first `count` axes of `x` with the `other_count` that follow them. */
static ir_node *exchanged(ir_graph *graph, ir_node *x, int count, int other_count) {
    int order[SERRATE_MAX_RANK];
    for (int dim = 0; dim < x->rank; dim++)
        order[dim] = dim < count + other_count ? (dim + count) % (count + other_count) : dim;
    return shape_permute(graph, x, order, "vmap", 0);
}

/* In the shape of `x` without its `dims`. */
static ir_node *zeros_without(ir_graph *graph, ir_node *x, uint32_t dims) {
    ir_shape whole = ir_shape_of(x);
    ir_shape shape = ir_shape_keep(&whole, ~dims);
    return ir_expand(graph, ir_real(graph, x->dtype, 0), &shape, 0);
}

void backward_run_batched(const call *call, int shared, ir_node *const *results, ir_node *const *seeds,
                          int result_count, ir_node *const *variables, ir_node **gradients, int variable_count) {
    ir_graph *graph = call->graph;
    int added = call->hidden - shared;
    uint32_t batch_dims = dims_from(shared, added);
    ir_node **stand_ins = ARENA_NEW(&graph->arena, ir_node *, result_count);
    for (int i = 0; i < result_count; i++)
        stand_ins[i] = ir_track(graph, zeros_without(graph, seeds[i], batch_dims));
    backward_run(call, results, stand_ins, result_count, variables, gradients, variable_count);

    ir_shape levels = ir_shape_of(seeds[0]);
    batching all = {backward_start(call, stand_ins, result_count), graph, ir_shape_keep(&levels, batch_dims)};
    all.batched = ARENA_NEW(&graph->arena, ir_node *, all.stand_ins.count);
    for (int i = 0; i < result_count; i++)
        all.batched[stand_ins[i]->id - all.stand_ins.first_id] = exchanged(graph, seeds[i], shared, added);
    batch_all(&all, gradients, variable_count);
    for (int i = 0; i < variable_count; i++) {
        ir_node *gradient = gradients[i];
        domain whole = {graph, batched_shape(&all, gradient)};
        gradients[i] =
            exchanged(graph, term_fill(&whole, term_of(batched_like(&all, gradient, gradient))), added, shared);
    }
}
