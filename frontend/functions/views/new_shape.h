/* Reading a shape that the user asks for. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_VIEWS_NEW_SHAPE_H
#define SERRATE_FRONTEND_FUNCTIONS_VIEWS_NEW_SHAPE_H

#include "frontend/calls/call.h"
#include "frontend/views/regroup.h"

typedef struct new_shape {
    const wanted_size *sizes;
    int count;
} new_shape;

/* Of a Shape argument. Sizes stay run-time numbers; only whether each is -1 is compiled in. Where the trace cannot
 * tell, it is taken not to be. */
new_shape new_shape_of(const call *call, const char *name);

/* Requires a size to be neither negative nor past the limit. `if_negative` has a "{}" for it, or none. */
void new_shape_require_size(const domain *domain, term size, const char *if_negative);

#endif
