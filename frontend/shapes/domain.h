/* Building a result's shape axis by axis, and reading other values into it.
 *
 * A length or an index is kept over only the dimensions that it depends on. That keeps the parents of a ragged axis
 * as few as they truly are, and has an index checked once however many elements it selects. */
#ifndef SERRATE_FRONTEND_SHAPES_DOMAIN_H
#define SERRATE_FRONTEND_SHAPES_DOMAIN_H

#include "ir/graph/graph.h"

typedef struct domain {
    ir_graph *graph;
    ir_shape shape;
} domain;

/* A value whose axes are the domain's `dims`, which include their parents. */
typedef struct term {
    ir_node *node;
    uint32_t dims;
} term;

/* `count` dimensions, from `first` on. */
static inline uint32_t dims_from(int first, int count) {
    return dims_before(count) << first;
}

/* `subset`, numbered among `dims`. */
uint32_t dims_among(uint32_t dims, uint32_t subset);

/* A domain that starts with the first `rank` axes of `x`. */
domain domain_of(ir_graph *graph, const ir_node *x, int rank);

/* Appends an axis, and gives its dimension. It is ragged if `length` has dimensions. */
int domain_push(domain *domain, term length);

term domain_length(const domain *domain, int dim);
term domain_position(const domain *domain, int dim);

/* The position among all the indices that the adjacent `dims` have together, in order. */
term domain_flat_position(const domain *domain, uint32_t dims);

/* How many indices `dims` have together. They are adjacent. */
term domain_count(const domain *domain, uint32_t dims);

/* A node whose axes are the domain's first ones. */
term term_of(ir_node *node);
term term_int(const domain *domain, int64_t value);

/* `x` over `dims` too. */
term term_expand(const domain *domain, term x, uint32_t dims);

/* A node of the domain's whole shape. */
ir_node *term_fill(const domain *domain, term x);

term term_binary(const domain *domain, ir_op op, term a, term b);
term term_select(const domain *domain, term condition, term if_true, term if_false);

/* Reduces those of `dims` that `x` has. None of them is the parent of another dimension of `x`. */
term term_reduce(const domain *domain, ir_op op, term x, uint32_t dims);

/* A message with a "{}" for each of `a` and `b` that is given. */
typedef struct term_diagnostic {
    serrate_status status;
    const char *pattern;
    term a, b;
} term_diagnostic;

/* As ir_check(), but made up front if sizes alone decide it. */
term term_check(const domain *domain, term value, term ok, term_diagnostic diagnostic);

/* `a + b` or `a * b`, for two sizes. A regular size past the limit is refused. A ragged length is not checked row by
 * row: it can only get there in a value that is too large to be computed. */
term term_grow(const domain *domain, ir_op op, term a, term b);

/* As ir_require(). */
void term_require(const domain *domain, term ok, term_diagnostic diagnostic);

/* The same, with a "{}" in `pattern` for each of any number of `details`. */
void term_require_with(const domain *domain, term ok, serrate_status status, const char *pattern, const term *details,
                       int count);

/* Requires the lengths `a` and `b` of a diagnostic to be equal. Gives a ragged one if there is one. */
term term_match(const domain *domain, term_diagnostic lengths);

/* A value being read into a domain. Give each of its dimensions an index, after those of its parents. */
typedef struct reading {
    domain *domain;
    ir_node *source;
    uint32_t given;
    term indices[SERRATE_MAX_RANK]; /* without a node, the domain's own index along the last of `dims` */
    term valid;                     /* if it has a node, computed indices are in range only where this holds */
} reading;

/* The first `shared` dimensions of `source` are the domain's. */
reading reading_start(domain *domain, ir_node *source, int shared);

/* The length of the source's `dim`, at the indices of its parents; zero where those are not valid. */
term reading_length(const reading *reading, int dim);

/* Whether a computed index picks the row of `dim`. */
bool reading_is_indirect(const reading *reading, int dim);

/* An index for a dimension past the source's last is ignored. */
void reading_index(reading *reading, int dim, term index);

/* Indexes `dim` by the domain's `domain_dim`, which is no longer. */
void reading_follow(reading *reading, int dim, int domain_dim);

/* Indexes `dim` by the domain's adjacent `domain_dims`, taken as one. */
void reading_merged(reading *reading, int dim, uint32_t domain_dims);

/* Appends `dim` to the domain as it is. */
void reading_keep(reading *reading, int dim);

/* Appends `dim` of two sources to their domain, as one axis. `pattern` has a "{}" for each length, should they differ.
 */
void reading_match(reading *a, reading *b, int dim, serrate_status status, const char *pattern);

/* Narrows `valid`. */
void reading_restrict(reading *reading, term condition);

/* Keeps the dimensions that have no index yet, and reads the source: over the dimensions that its indices have... */
term reading_term(reading *reading);

/* ...or over the whole domain. */
ir_node *reading_finish(reading *reading);

/* The same, with `otherwise` wherever the reading is not valid. */
ir_node *reading_finish_or(reading *reading, term otherwise);

#endif
