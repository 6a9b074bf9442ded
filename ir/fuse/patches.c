/* Writing a part of an argument in the time that the part takes.
 *
 * Each patch is a stage of its own that stores straight into the argument. These stages run last, in the order of the
 * program, so nothing in them may fail, and none may read what another has written. */
#include "ir/fuse/stores.h"

#include "ir/graph/node.h"

/* A larger formula is stored first, whatever it reads. */
enum { MOST_VISITS = 256 };

/* Whether every element of a view of an argument can be addressed, with nothing stored on the way. */
static bool has_addresses(const ir_graph *graph, const ir_node *view) {
    while (view->kind == IR_REINDEX || view->kind == IR_MERGE)
        view = view->operands[view->kind == IR_MERGE && view->operand_count > IR_MERGE_DIVIDED ? IR_MERGE_DIVIDED : 0];
    return view->kind == IR_INPUT || (view->kind == IR_PACKED && ir_is_in_packed_memory(graph, view->operands[0]));
}

static void mark_indices(const ir_node *node, bool *is_marked) {
    for (int dim = 0; dim < node->rank; dim++)
        is_marked[node->axes[dim].length->id] = true;
    for (int dim = 0; node->indices && dim < node->operands[0]->rank; dim++)
        if (node->indices[dim].value)
            is_marked[node->indices[dim].value->id] = true;
}

/* By node: whether the place of some patch depends on it. */
static const bool *find_what_places_patches(ir_graph *graph) {
    bool *is_marked = ARENA_NEW(&graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < graph->writes.count; i++)
        for (int j = 0; j < graph->writes.items[i].patches.count; j++)
            for (const ir_node *view = graph->writes.items[i].patches.items[j].part;
                 view->kind == IR_REINDEX || view->kind == IR_MERGE;
                 view = view->operands[view->kind == IR_MERGE ? IR_MERGE_SOURCE : 0])
                mark_indices(view, is_marked);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const ir_node *node = graph->nodes.items[id];
        for (int i = 0; is_marked[id] && i < node->operand_count; i++)
            is_marked[node->operands[i]->id] = true;
        if (is_marked[id])
            mark_indices(node, is_marked);
    }
    return is_marked;
}

static ir_write *write_of(const ir_graph *graph, const ir_node *node) {
    const ir_input *input = node->kind == IR_INPUT ? &graph->inputs.items[node->input] : NULL;
    for (int i = 0; input && input->lengths_of < 0 && i < graph->writes.count; i++)
        if (graph->writes.items[i].argument == input->argument)
            return &graph->writes.items[i];
    return NULL;
}

/* An argument that says where a patch goes is written whole instead, which happens after all the patches. */
static void drop_unfit_patches(ir_graph *graph) {
    const bool *places_patches = find_what_places_patches(graph);
    for (int i = 0; i < graph->inputs.count; i++) {
        ir_write *write = write_of(graph, graph->inputs.items[i].node);
        bool fits = write && !places_patches[graph->inputs.items[i].node->id];
        for (int j = 0; fits && j < write->patches.count; j++)
            fits = has_addresses(graph, write->patches.items[j].part);
        if (write && !fits)
            write->patches.count = 0;
    }
}

/* Whether a patch's own stage can compute `node`. It may read `part`, if that is given, element for element. */
static bool is_plain(const ir_graph *graph, const ir_node *node, const ir_node *part, int *budget) {
    if (node == part)
        return true;
    const ir_write *write = write_of(graph, node);
    if (--*budget < 0 || fuse_must_precede_patches(node) || (write && write->patches.count > 0))
        return false;
    bool plain = true;
    for (int i = 0; plain && i < node->operand_count; i++)
        plain = is_plain(graph, node->operands[i], node->kind == IR_MAP ? part : NULL, budget);
    for (int dim = 0; plain && node->indices && dim < node->operands[0]->rank; dim++)
        plain = !node->indices[dim].value || is_plain(graph, node->indices[dim].value, NULL, budget);
    return plain;
}

bool fuse_must_precede_patches(const ir_node *node) {
    return node->kind == IR_CHECK || node->kind == IR_REDUCE || fuse_row_dim(node) >= 0;
}

/* A temporary could not stand in for an argument that is not packed, and would have to be copied to it. */
static void patch_strided_arguments(ir_graph *graph) {
    for (int i = 0; i < graph->inputs.count; i++) {
        ir_node *input = graph->inputs.items[i].node;
        ir_write *write = write_of(graph, input);
        if (write && write->patches.count == 0 && !write->may_resize && !ir_is_in_packed_memory(graph, input) &&
            write->value->rank == input->rank && ir_same_axes(write->value->axes, input->axes, input->rank))
            LIST_PUSH(&graph->arena, write->patches, {input, write->value});
    }
}

/* `x`, with the dimension moved to the end along which `part` lies in memory, if that is a whole dense argument. */
static ir_node *in_memory_order(ir_graph *graph, ir_node *x, const ir_node *part) {
    const tensor_type *type = part->kind == IR_INPUT ? &graph->inputs.items[part->input].parameter.type : NULL;
    if (!type || type->ragged || type->packing < TENSOR_UNIT_STRIDE || x->rank == 0)
        return x;
    int moved = type->packing - TENSOR_UNIT_STRIDE;
    ir_shape shape = {x->rank};
    ir_index indices[SERRATE_MAX_RANK];
    for (int dim = 0; dim < x->rank; dim++) {
        indices[dim] = (ir_index){.dim = dim == moved ? x->rank - 1 : dim - (dim > moved)};
        shape.axes[indices[dim].dim] = part->axes[dim];
    }
    return ir_reindex(graph, x, &shape, indices, NULL);
}

void fuse_prepare_patches(ir_graph *graph) {
    patch_strided_arguments(graph);
    drop_unfit_patches(graph);
    for (int i = 0; i < graph->writes.count; i++) {
        for (int j = 0; j < graph->writes.items[i].patches.count; j++) {
            ir_patch *patch = &graph->writes.items[i].patches.items[j];
            int budget = MOST_VISITS;
            bool needs_storing = !is_plain(graph, patch->value, j == 0 ? patch->part : NULL, &budget);
            ir_node *value = in_memory_order(graph, patch->value, patch->part);
            *patch = (ir_patch){in_memory_order(graph, patch->part, patch->part),
                                needs_storing ? ir_stored(graph, value) : value};
        }
    }
}
