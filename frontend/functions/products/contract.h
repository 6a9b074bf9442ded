/* Sums of products of tensors whose dimensions are matched by labels, as in einsum(). */
#ifndef SERRATE_FRONTEND_FUNCTIONS_PRODUCTS_CONTRACT_H
#define SERRATE_FRONTEND_FUNCTIONS_PRODUCTS_CONTRACT_H

#include "frontend/functions/formula/expr.h"

enum { CONTRACT_MAX_LABELS = 64 };

/* A label for each visible dimension of a tensor. They differ, and are below CONTRACT_MAX_LABELS. */
typedef struct labels {
    int count;
    int items[SERRATE_MAX_RANK];
} labels;

typedef struct factor {
    expr value;
    labels labels;
} factor;

/* Refuses a result of too many dimensions. */
void labels_append(const call *call, labels *list, int label);

/* Where `label` is in the list, or -1. */
int labels_find(const labels *list, int label);

/* Multiplies the factors, which share a working dtype, and sums over the labels that `result` lacks. Dimensions with
 * one label broadcast. The factors are used up. */
expr contract(factor *factors, int count, const labels *result);

/* `x` in its working dtype. */
expr contract_widen(expr x);

#endif
