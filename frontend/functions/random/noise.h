/* Random numbers, as formulas of the call's seed and of each item's position.
 *
 * They have no state, so any thread may compute any of them, and a backward pass computes them again instead of
 * saving them. Each function here that takes a domain makes a draw that is independent of all others. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_RANDOM_NOISE_H
#define SERRATE_FRONTEND_FUNCTIONS_RANDOM_NOISE_H

#include "frontend/functions/formula/expr.h"

/* Gives the call the axes of every enclosing vmap, so that each row draws its own numbers even where no argument
 * varies. It comes before any argument is read. */
void noise_begin(call *call);

/* 64 bits for each item, as uint64. */
expr noise_bits(const call *call, const domain *items);

/* In [0, 1), with as many bits as the float `dtype` holds. The result has the working dtype. */
expr noise_uniform(const call *call, const domain *items, serrate_dtype dtype);

/* Of mean zero and variance one, in the working dtype of `dtype`. */
expr noise_normal(const call *call, const domain *items, serrate_dtype dtype);

/* Of mean one and above zero, likewise. */
expr noise_exponential(const call *call, const domain *items, serrate_dtype dtype);

/* True with probability `p`, a float that has the domain's first axes. */
expr noise_below(const domain *items, expr p);

/* What dropout multiplies by: zero with probability `p`, and else 1 / (1 - p). It is in the working dtype. */
expr noise_dropout_factor(const domain *items, expr p, serrate_dtype dtype);

#endif
