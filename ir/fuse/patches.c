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

void fuse_prepare_patches(ir_graph *graph) {
    drop_unfit_patches(graph);
    for (int i = 0; i < graph->writes.count; i++) {
        for (int j = 0; j < graph->writes.items[i].patches.count; j++) {
            ir_patch *patch = &graph->writes.items[i].patches.items[j];
            int budget = MOST_VISITS;
            if (!is_plain(graph, patch->value, j == 0 ? patch->part : NULL, &budget))
                patch->value = ir_stored(graph, patch->value);
        }
    }
}
