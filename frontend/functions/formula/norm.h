/* The vector norm, which the norms and distances share. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_FORMULA_NORM_H
#define SERRATE_FRONTEND_FUNCTIONS_FORMULA_NORM_H

#include "frontend/functions/formula/fold.h"

/* The norm of `x`, which has the shape of the input, of the float64 `order`. That of no items is zero, or infinity for
 * a negative order. */
expr fold_norm(const fold *along, expr x, expr order);

#endif
