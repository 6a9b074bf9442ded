/* The builder and its symbols: the tensors and run-time numbers of a kernel that is being traced. */
#ifndef SERRATE_FRONTEND_SYMBOL_H
#define SERRATE_FRONTEND_SYMBOL_H

#include "ir/graph.h"

#include <serrate/serrate.h>

/* One enclosing vmap. The parents of its axis are other levels. */
typedef struct vmap_level {
    ir_axis axis;
    bool has_ended;
} vmap_level;

struct serrate_builder {
    ir_graph *graph;
    int level_count;
    vmap_level *levels[SERRATE_MAX_RANK]; /* outermost first */
    arena_map arguments;                  /* the symbol of each argument's node */
};

/* A mutable cell: every name for one tensor holds the same symbol, and so sees a write to it. */
struct serrate_symbol {
    ir_node *node;
    bool is_number;
    uint32_t levels; /* of vmap; they are the node's first axes, in order */
};

#endif
