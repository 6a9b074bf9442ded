/* Finding the known name that is nearest to a misspelt one. */
#ifndef SERRATE_FRONTEND_TEXT_NEAREST_H
#define SERRATE_FRONTEND_TEXT_NEAREST_H

#include "ir/support/arena.h"

/* Set `wanted` and zero the rest to start. */
typedef struct nearest_name {
    const char *wanted, *best;
    int distance;
} nearest_name;

/* Of equally near candidates, the first is kept. */
void nearest_offer(nearest_name *search, const char *candidate);

/* The end of a message, such as "; did you mean 'softmax'?". It is empty if nothing was offered. */
const char *nearest_advice(arena *memory, const nearest_name *search);

#endif
