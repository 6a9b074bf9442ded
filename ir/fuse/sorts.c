/* Sorts that are left to the runtime.
 *
 * Within a stage, a row is sorted in scratch by one thread. The runtime is faster, since it sorts the items as they are
 * and can give one row to all the threads. But it reads and writes whole buffers, so it is only chosen where those
 * exist anyway, or are no larger than the scratch would be. */
#include "ir/fuse/stores.h"

#include "runtime/plan/plan.h"

static plan_sort_gives gives_of(const ir_node *node) {
    return plan_sort_kind_of(node->input).gives;
}

static bool is_result(const ir_graph *graph, const ir_node *node) {
    for (int i = 0; i < graph->results.count; i++)
        if (graph->results.items[i].value == node && graph->results.items[i].argument < 0)
            return true;
    return false;
}

static bool is_written(const ir_graph *graph, const ir_node *node) {
    for (int i = 0; i < graph->writes.count; i++)
        if (graph->writes.items[i].value == node)
            return true;
    return false;
}

/* Each payload takes a sort of its own, so together they should be no larger than the positions that they could share.
 */
static bool has_small_payloads(const ir_graph *graph, const ir_node *keys) {
    int64_t item_bytes = 0;
    for (int id = keys->id; id < graph->nodes.count; id++) {
        const ir_node *node = graph->nodes.items[id];
        if (node->kind == IR_SORTED && gives_of(node) == PLAN_SORT_PAYLOAD && node->operands[IR_SORTED_ITEMS] == keys)
            item_bytes += serrate_dtype_size(node->dtype);
    }
    return item_bytes <= (int64_t)sizeof(int64_t);
}

static bool suits_runtime(const ir_graph *graph, const ir_node *node, const bool *is_needed) {
    const ir_node *items = node->operands[IR_SORTED_ITEMS];
    int last = node->rank - 1;
    if (is_written(graph, node) ||
        (gives_of(node) == PLAN_SORT_VALUES && is_needed[node->operands[IR_SORTED_EXTRA]->id]))
        return false;
    if (gives_of(node) == PLAN_SORT_PAYLOAD)
        return has_small_payloads(graph, items);
    bool is_part = !ir_same_axis(node->axes[last], items->axes[last]);
    return !fuse_factors(node->axes, dims_before(last)) ||
           (items->kind == IR_INPUT && (is_part || is_result(graph, node)));
}

static void mark_sources(const ir_node *node, bool *is_needed) {
    bool is_left_to_runtime = node->kind == IR_SORTED && !node->same_as;
    for (int i = 0; i < node->operand_count; i++)
        if (node->kind != IR_SORTED || is_left_to_runtime == (i == IR_SORTED_ITEMS))
            is_needed[node->operands[i]->id] = true;
    for (int dim = 0; dim < node->rank; dim++)
        is_needed[node->axes[dim].length->id] = true;
    for (int dim = 0; node->kind == IR_REINDEX && dim < node->operands[0]->rank; dim++)
        if (node->indices[dim].value)
            is_needed[node->indices[dim].value->id] = true;
}

void ir_choose_sorts(ir_graph *graph, bool may) {
    bool *is_needed = ARENA_NEW(&graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < graph->results.count; i++)
        is_needed[graph->results.items[i].value->id] = true;
    for (int i = 0; i < graph->writes.count; i++)
        is_needed[graph->writes.items[i].value->id] = true;
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        ir_node *node = graph->nodes.items[id];
        if (node->kind == IR_SORTED)
            node->same_as = may && suits_runtime(graph, node, is_needed) ? NULL : node->operands[IR_SORTED_FORMULA];
        if (is_needed[id] || node->is_required)
            mark_sources(node, is_needed);
    }
    /* So that a formula which is a result may be its own temporary. */
    for (int i = 0; i < graph->results.count; i++)
        if (graph->results.items[i].value->kind == IR_SORTED)
            graph->results.items[i].value = ir_find(graph->results.items[i].value);
}

static const ir_node *stored_operand(const ir_graph *graph, const ir_node *node, int operand) {
    if (operand >= node->operand_count || (operand == IR_SORTED_EXTRA && gives_of(node) == PLAN_SORT_VALUES))
        return NULL;
    const ir_node *source = node->operands[operand];
    /* What another sort leaves in a temporary needs no copy. */
    const ir_node *inner = source->kind == IR_PACKED ? source->operands[0] : source;
    return inner->kind == IR_SORTED && !inner->same_as && !is_result(graph, inner) ? inner : source;
}

void fuse_add_sort(fuser *fuser, const ir_node *node, fuse_buffer *buffer, int order) {
    LIST_PUSH(&fuser->fusion->graph->arena, fuser->fusion->sorts, {node, buffer, order});
    fuser->highest_order = (int)max_i64(fuser->highest_order, order);
    for (int operand = IR_SORTED_ITEMS; operand <= IR_SORTED_EXTRA; operand++) {
        const ir_node *source = stored_operand(fuser->fusion->graph, node, operand);
        if (source && source->kind != IR_INPUT)
            fuser->host_order[source->id] = (int)max_i64(fuser->host_order[source->id], order + 1);
    }
}

const fuse_buffer *fuse_sort_source(const fusion *fusion, const fuse_sort *sort, int operand) {
    const ir_node *source = stored_operand(fusion->graph, sort->node, operand);
    if (!source)
        return NULL;
    return source->kind == IR_INPUT ? fusion->buffers.items[source->input] : fusion->stored[source->id];
}
