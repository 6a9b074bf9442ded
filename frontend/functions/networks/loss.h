/* What the losses share: the choice of a reduction. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_NETWORKS_LOSS_H
#define SERRATE_FRONTEND_FUNCTIONS_NETWORKS_LOSS_H

#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/fold.h"

/* The first two are the older way to choose. PyTorch keeps them, and their places among the parameters. */
#define SIZE_AVERAGE "size_average: bool = None"
#define REDUCE "reduce: bool = None, reduction: str = 'mean'"
#define REDUCTION SIZE_AVERAGE ", " REDUCE

/* "none", "sum", "mean", or whatever else the user asked for. */
const char *loss_reduction(const call *call);

/* The function's result, from the loss of each element. A mean divides by the sum of `weights`, which has the same
 * shape; or by the number of elements, if that has no node. */
serrate_value loss_weighted_result(expr losses, expr weights, serrate_dtype dtype);

serrate_value loss_result(expr losses, serrate_dtype dtype);

#endif
