/* Checking, in PyTorch's words, that the sizes of a product's operands fit.
 *
 * Dimensions are the user's, and count from the end if they are negative. These check only regular ones. The product
 * itself checks a ragged one row by row. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_PRODUCTS_FIT_H
#define SERRATE_FRONTEND_FUNCTIONS_PRODUCTS_FIT_H

#include "frontend/functions/formula/expr.h"

/* It has no node if the dimension is ragged. */
expr fit_length(expr x, int dim);

/* `pattern` has a "{}" for each length. */
void fit_require_equal(expr a, int a_dim, expr b, int b_dim, const char *pattern);

/* The same, but either length may be one. */
void fit_require_broadcast(expr a, int a_dim, expr b, int b_dim, const char *pattern);

/* Requires two of fit_length() to be equal, with a message as in shape_diagnostic(). If one of `nodes` is NULL, as a
 * ragged length is, the message is a plainer one. */
void fit_require_sizes(expr a, expr b, const char *pattern, ir_node *const *nodes);

#endif
