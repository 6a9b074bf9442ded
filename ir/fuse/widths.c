/* Compiling in inner widths. A known width becomes whole vectors with no loop, and accumulators in registers. */
#include "ir/fuse/fusion.h"

enum { MAX_COMPILED_WIDTH = 256 };

static bool is_inner_width(const ir_graph *graph, const ir_node *length) {
    return length->kind == IR_SIZE && length->has_example && length->bits > 1 && length->bits <= MAX_COMPILED_WIDTH &&
           length->dim > 0 && length->dim == graph->inputs.items[length->input].parameter.type.rank - 1;
}

/* A lone pass over a row gains too little to be worth a compile for each width. */
static bool is_nested(const fuse_stage *stage, const fuse_loop *loop) {
    bool is_flat = loop->joins_child || loop->parent->joins_child;
    const fuse_loop *row = stage->rows ? fuse_flat_end(stage->rows) : stage->body;
    return !is_flat && loop != stage->rows && (loop->children.count > 0 || loop->parent != row);
}

bool ir_specialize_widths(fusion *fusion) {
    bool found = false;
    for (int i = 0; i < fusion->stages.count; i++) {
        const fuse_stage *stage = fusion->stages.items[i];
        for (int j = 1; j < stage->loops.count; j++) {
            const fuse_loop *loop = stage->loops.items[j];
            ir_node *length = ir_find(loop->length->node);
            element width;
            if (is_inner_width(fusion->graph, length) && is_nested(stage, loop))
                found |= ir_specialize(fusion->graph, length, &width);
        }
    }
    return found;
}
