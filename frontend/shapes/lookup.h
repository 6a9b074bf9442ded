/* Indices that come from the user: counting from the end, and checking them. */
#ifndef SERRATE_FRONTEND_SHAPES_LOOKUP_H
#define SERRATE_FRONTEND_SHAPES_LOOKUP_H

#include "frontend/shapes/domain.h"

typedef struct lookup_rule {
    bool wraps;            /* a negative index counts from the end */
    bool has_default;      /* an index out of range only makes the reading invalid; or else... */
    serrate_status status; /* ...it is this error */
    const char *pattern;   /* with a "{}" for the index and one for the length */
} lookup_rule;

/* Where an index lies in a row of `length`, counting a negative one from the end. */
term lookup_wrap(const domain *domain, term index, term length);

term lookup_is_within(const domain *domain, term position, term length);

/* Gives `dim` an int64 index that came from the user. */
void lookup_index(reading *source, int dim, term index, lookup_rule rule);

#endif
