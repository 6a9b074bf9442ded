/* Views of a part of a tensor, for the functions that are made from them. Dimensions are the node's. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_VIEWS_PARTS_H
#define SERRATE_FRONTEND_FUNCTIONS_VIEWS_PARTS_H

#include "frontend/calls/call.h"

view *parts_select(const call *call, view *x, int dim, term index);
view *parts_diagonal(const call *call, view *x, term offset, int dim1, int dim2);

#endif
