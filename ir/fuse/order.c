/* The order of a store's loops. The innermost goes along the result's last dimension. If an argument lies in memory
 * along another, that one's loop comes just outside it, where a schedule can transpose tiles of the two. */
#include "ir/fuse/fusion.h"

static uint32_t runs_of_input(const ir_graph *graph, const ir_node *input) {
    int packing = graph->inputs.items[input->input].parameter.type.packing;
    int dim = packing == TENSOR_PACKED ? dims_last(fuse_factors(input->axes, dims_before(input->rank)))
                                       : packing - TENSOR_UNIT_STRIDE;
    return dim < 0 ? 0 : dim_bit(dim);
}

void fuse_find_runs(fusion *fusion, const ir_node *node) {
    uint32_t *own = &fusion->run_dims[node->id];
    if (node->kind == IR_INPUT)
        *own = runs_of_input(fusion->graph, node);
    for (int i = 0; node->kind == IR_MAP && i < node->operand_count; i++)
        *own |= fusion->run_dims[node->operands[i]->id];
    if (node->kind != IR_REINDEX)
        return;
    /* What is broadcast along the last dimension is read once for a whole run. */
    const ir_node *x = node->operands[0];
    int last = dims_last(fuse_factors(node->axes, dims_before(node->rank)));
    bool follows_last = false;
    for (int dim = 0; dim < x->rank; dim++) {
        ir_index index = node->indices[dim];
        *own |= !index.value && dims_have(fusion->run_dims[x->id], dim) ? dim_bit(index.dim) : 0;
        follows_last |= index.value ? index.value->rank > 0 : index.dim == last;
    }
    *own = follows_last ? *own : 0;
}

uint32_t fuse_late_dims(const fusion *fusion, const ir_node *node) {
    uint32_t dims = fuse_factors(node->axes, dims_before(node->rank));
    for (int dim = 0; dim < node->rank; dim++)
        if (!ir_find(node->axes[dim].length)->on_host)
            return 0;
    if (dims_count(dims) < 3 || fusion->merges[node->id])
        return 0;
    uint32_t last = dim_bit(dims_last(dims));
    uint32_t others = fusion->run_dims[node->id] & dims & ~last;
    return others ? dim_bit(dims_last(others)) | last : 0;
}
