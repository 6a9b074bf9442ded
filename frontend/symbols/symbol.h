/* The builder and its symbols: the tensors and run-time numbers of a kernel that is being traced.
 * The functions here run under arena_try(). */
#ifndef SERRATE_FRONTEND_SYMBOLS_SYMBOL_H
#define SERRATE_FRONTEND_SYMBOLS_SYMBOL_H

#include "frontend/views/view.h"

#include <serrate/serrate.h>

struct serrate_builder {
    ir_graph *graph;
    ir_shape levels;                     /* an axis for each enclosing vmap, outermost first */
    int level_serials[SERRATE_MAX_RANK]; /* which vmap of this kernel each is */
    int vmap_count, call_count;
    arena_map arguments; /* the symbol of each tensor argument's node */
};

/* Every name for one tensor holds the same symbol. */
struct serrate_symbol {
    serrate_builder *builder;
    view *view;
    bool is_number;
    uint32_t levels;  /* of vmap, with their parents; they are the node's first axes, in order */
    int level_serial; /* of the innermost */
};

/* A tensor with memory of its own. */
serrate_symbol *symbol_create(serrate_builder *builder, ir_node *node, uint32_t levels);

/* A tensor that may share its memory with others. */
serrate_symbol *symbol_of_view(serrate_builder *builder, view *view, uint32_t levels);

/* The one symbol of the tensor argument `node`. */
serrate_symbol *symbol_of_argument(serrate_builder *builder, ir_node *node);

serrate_value symbol_value(serrate_symbol *symbol);

/* How many dimensions the user sees. */
int symbol_rank(const serrate_symbol *symbol);

/* The axes of the vmap `levels`, which include their parents. */
domain symbol_level_domain(const serrate_builder *builder, uint32_t levels);

/* Starts to read a symbol into the domain of `levels`, which include its own. */
reading symbol_start_reading(const serrate_symbol *symbol, domain *domain, uint32_t levels);

/* The step that gives a symbol the axes of `levels`, which include its own. Unless `mapped` is -1, that dimension of
 * its node becomes the last of them. */
step symbol_step_to_levels(const serrate_symbol *symbol, uint32_t levels, int mapped);

/* The symbol's view, with the axes of `levels`. */
view *symbol_view(const serrate_symbol *symbol, uint32_t levels);

/* The present value, with the axes of `levels`. */
ir_node *symbol_read(const serrate_symbol *symbol, uint32_t levels);

#endif
