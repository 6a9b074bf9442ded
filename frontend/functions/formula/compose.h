/* Defining a function by others of the catalog, with the arguments that a user would pass:
 *
 *     expr shares = COMPOSE(call, "softmax", tensor_value(x), dim_value(call, dim)); */
#ifndef SERRATE_FRONTEND_FUNCTIONS_FORMULA_COMPOSE_H
#define SERRATE_FRONTEND_FUNCTIONS_FORMULA_COMPOSE_H

#include "frontend/functions/formula/expr.h"

/* What the function `name` gives. It must be one that writes nothing. */
serrate_value compose_call(const call *call, const char *name, const serrate_value *arguments, int count);

#define COMPOSE_VALUE(call, name, ...) \
    compose_call(call, name, (serrate_value[]){__VA_ARGS__}, (int)COUNT_OF(((serrate_value[]){__VA_ARGS__})))

/* The same, for a function that gives one tensor. */
#define COMPOSE(call, name, ...) expr_of_value(call, COMPOSE_VALUE(call, name, __VA_ARGS__))

expr expr_of_value(const call *call, serrate_value value);

/* --- Arguments --- */

serrate_value tensor_value(expr x);
serrate_value int_value(int64_t value);

/* A dimension of a node, as the user counts it. */
serrate_value dim_value(const call *call, int dim);

/* One of the call's own arguments, passed on by position. */
serrate_value given_value(const call *call, const char *name);

/* --- Results --- */

/* A tuple of two tensors, whose fields have these names unless they are NULL. */
serrate_value pair_result(const char *first_name, expr first, const char *second_name, expr second);

#endif
