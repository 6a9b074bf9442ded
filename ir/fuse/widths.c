/* Compiling in inner widths and small strides. A known width becomes whole vectors with no loop, and accumulators in
 * registers. */
#include "ir/fuse/fusion.h"

enum { MAX_COMPILED_WIDTH = 256, MOST_VISITS = 128 };

/* One that has varied does not count. */
static bool is_last_size(const fusion *fusion, const ir_node *node) {
    const ir_input *input = node->kind == IR_SIZE ? &fusion->graph->inputs.items[node->input] : NULL;
    if (!input || node->dim == 0 || node->dim != input->parameter.type.rank - 1)
        return false;
    return input->argument < 0 || input->argument >= FUSE_WATCHED_WIDTHS ||
           !(fusion->varied_widths >> input->argument & 1);
}

/* Whether `node` is computed from constants and arguments' last sizes alone, within a budget of visits. */
static bool comes_from_last_sizes(const fusion *fusion, ir_node *node, int *budget, bool *divides) {
    node = ir_find(node);
    bool holds = node->kind == IR_CONST || is_last_size(fusion, node) || (node->kind == IR_MAP && --*budget >= 0);
    *divides |= node->kind == IR_MAP && node->op == IR_OP_DIV;
    for (int i = 0; holds && i < node->operand_count; i++)
        holds = comes_from_last_sizes(fusion, node->operands[i], budget, divides);
    return holds;
}

/* An argument's last size; or a share of one, such as the width of an attention head. */
static bool is_inner_width(const fusion *fusion, ir_node *length) {
    int budget = MOST_VISITS;
    bool divides = false;
    return length->has_example && length->bits > 1 && length->bits <= MAX_COMPILED_WIDTH &&
           (is_last_size(fusion, length) || (comes_from_last_sizes(fusion, length, &budget, &divides) && divides));
}

/* A lone pass over a row gains too little to be worth a compile for each width. */
static bool is_nested(const fuse_stage *stage, const fuse_loop *loop) {
    bool is_flat = loop->joins_child || loop->parent->joins_child;
    const fuse_loop *row = stage->rows ? fuse_flat_end(stage->rows) : stage->body;
    return !is_flat && loop != stage->rows && (loop->children.count > 0 || loop->parent != row);
}

static bool is_narrow(const ir_node *number) {
    return number->kind != IR_CONST && number->has_example && number->bits > 1 && number->bits <= FUSE_NARROW;
}

static bool is_flat(const fuse_coord *coord) {
    return coord && coord->kind == COORD_INDEX && coord->scope->parent->joins_child;
}

/* As over the channels of an image that is being put in channels-last order, or over the first few columns. A first
 * dimension may count rows, so it is only compiled in if it has one. */
static bool is_narrow_leaf(const fusion *fusion, const fuse_stage *stage, const fuse_loop *loop) {
    ir_node *length = ir_find(loop->length->node);
    if (loop == stage->rows || loop->children.count > 0 || is_flat(&loop->index))
        return false;
    if (length->kind == IR_SIZE && length->dim == 0)
        return length->has_example && length->bits == 1 && loop->depth > 1;
    return is_narrow(length) &&
           (length->kind == IR_SIZE || comes_from_last_sizes(fusion, length, &(int){MOST_VISITS}, &(bool){false}));
}

/* Shuffles can pick the elements of an argument whose rows are narrow or whose stride is small, once that is known. */
static bool specialize_strides(fusion *fusion, const fuse_access *access) {
    fuse_buffer *buffer = fusion->buffers.items[access->buffer->id];
    int last = access->rank - 1;
    if (buffer->input < 0 || !access->use || !access->use->buffer || last < 0)
        return false;
    ir_graph *graph = fusion->graph;
    element number;
    ir_node *width = ir_find(buffer->axes[last].length);
    bool found = is_last_size(fusion, width) && is_narrow(width) && !is_flat(access->coords[last]) &&
                 ir_specialize(graph, width, &number);
    for (int dim = (int)max_i64(dims_last(buffer->type.ragged), 0);
         dim <= last && buffer->type.packing != TENSOR_PACKED; dim++) {
        ir_node *stride = ir_find(ir_stride(graph, graph->inputs.items[buffer->input].node, dim));
        if (access->coords[dim] && is_narrow(stride))
            found |= ir_specialize(graph, stride, &buffer->strides[dim]);
    }
    return found;
}

/* Whether `node` is computed from constants alone, now that sizes have become some. */
static bool has_become_constant(ir_node *node, int *budget) {
    node = ir_find(node);
    bool holds = node->kind == IR_CONST || (node->kind == IR_MAP && --*budget >= 0);
    for (int i = 0; holds && i < node->operand_count; i++)
        holds = has_become_constant(node->operands[i], budget);
    return holds;
}

bool ir_specialize_widths(fusion *fusion) {
    bool found = false;
    for (int i = 0; i < fusion->stages.count; i++) {
        const fuse_stage *stage = fusion->stages.items[i];
        fuse_access_list accesses = fuse_accesses(fusion, stage);
        for (int j = 0; j < accesses.count; j++)
            found |= specialize_strides(fusion, &accesses.items[j]);
        for (int j = 1; j < stage->loops.count; j++) {
            const fuse_loop *loop = stage->loops.items[j];
            ir_node *length = ir_find(loop->length->node);
            element width;
            if ((is_inner_width(fusion, length) && is_nested(stage, loop)) || is_narrow_leaf(fusion, stage, loop))
                found |= ir_specialize(fusion->graph, length, &width);
            else if (length->on_host && length->bits <= FUSE_NARROW && has_become_constant(length, &(int){MOST_VISITS}))
                ir_specialize(fusion->graph, length, &width);
        }
    }
    return found;
}
