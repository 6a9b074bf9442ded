/* Uses, coordinates and loops are each made once for a stage. This is how they are found again. */
#ifndef SERRATE_IR_FUSE_KNOWN_H
#define SERRATE_IR_FUSE_KNOWN_H

#include "ir/fuse/fusion.h"

typedef struct fuse_key {
    enum { KEY_USE, KEY_COORD, KEY_SPLIT, KEY_LOOP } kind;
    int count;
    uint64_t number;
    const void *first, *second;
    const fuse_coord *coords[2 * SERRATE_MAX_RANK];
} fuse_key;

/* The slot for `wanted`, with the first `wanted.count` of `coords`. */
static inline void **fuse_known(fusion *fusion, fuse_key wanted, const fuse_coord *const *coords) {
    for (int dim = 0; dim < wanted.count; dim++)
        wanted.coords[dim] = coords[dim];
    return arena_map_slot(&fusion->graph->arena, &fusion->known, &wanted,
                          offsetof(fuse_key, coords) + ((size_t)wanted.count * sizeof(fuse_coord *)));
}

/* The innermost loop that any of `coords` depends on. */
static inline fuse_loop *fuse_scope_of(const fuse_stage *stage, const fuse_coord *const *coords, int count) {
    fuse_loop *scope = stage->body;
    for (int dim = 0; dim < count; dim++)
        if (coords[dim] && coords[dim]->scope->depth > scope->depth)
            scope = coords[dim]->scope;
    return scope;
}

#endif
