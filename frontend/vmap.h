/* What the rest of the builder needs of vmap. */
#ifndef SERRATE_FRONTEND_VMAP_H
#define SERRATE_FRONTEND_VMAP_H

#include "frontend/symbol.h"

/* The value of `argument->mapped_from` that the present value of `argument` stands for. Runs under arena_try(). */
ir_node *vmap_restore_argument(const serrate_symbol *argument);

#endif
