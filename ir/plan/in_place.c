/* When an argument can be written directly, instead of through a temporary. */
#include "ir/plan/pipeline.h"

#include <string.h>

static const fuse_store *store_of(const fuse_stage *stage, const fuse_buffer *buffer) {
    for (int i = 0; i < stage->stores.count; i++)
        if (stage->stores.items[i].buffer == buffer)
            return &stage->stores.items[i];
    return NULL;
}

/* The chunks of a huge row save their folds and running counts in memory that they ask for as they go. */
static bool carries_values(const fuse_stage *stage) {
    for (int i = 0; i < stage->uses.count; i++) {
        const fuse_use *use = stage->uses.items[i];
        if (!use->buffer && (use->node->kind == IR_REDUCE || use->node->kind == IR_SCAN))
            return true;
    }
    for (int i = 0; i < stage->loops.count; i++)
        if (stage->loops.items[i]->filters.count > 0)
            return true;
    return false;
}

/* Nothing may fail once writing has begun, and each element must be read only by the iteration that writes it. */
bool ir_can_write_in_place(fusion *fusion, int write) {
    const ir_graph *graph = fusion->graph;
    const fuse_stage *stage = fusion->stages.items[fusion->stages.count - 1];
    const fuse_store *store = store_of(stage, fusion->outputs[graph->results.count + write]);
    bool is_one_nest = store && stage->loops.count == store->scope->depth + 1;
    if (!is_one_nest || stage->scatters || stage->checks.count > 0 || stage->scratch_count > 0 || carries_values(stage))
        return false;
    for (int i = 0; i < fusion->sorts.count; i++)
        if (fusion->sorts.items[i].order < stage->order)
            return false;
    fuse_access_list accesses = fuse_accesses(fusion, stage);
    for (int i = 0; i < accesses.count; i++) {
        const fuse_access *access = &accesses.items[i];
        int input = access->buffer->input;
        if (input < 0 || !access->use->buffer || graph->inputs.items[input].lengths_of >= 0 ||
            graph->inputs.items[input].argument != graph->writes.items[write].argument)
            continue;
        if (access->rank != store->buffer->type.rank ||
            memcmp(access->coords, store->coords.at, (size_t)access->rank * sizeof(fuse_coord *)) != 0)
            return false;
    }
    return true;
}
