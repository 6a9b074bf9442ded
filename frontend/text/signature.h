/* Signatures: argument types written as text, such as "pool({float16,float32}[b, *, 64], float32[b, 1, d], float)". */
#ifndef SERRATE_FRONTEND_TEXT_SIGNATURE_H
#define SERRATE_FRONTEND_TEXT_SIGNATURE_H

#include "ir/graph/graph.h"

/* One choice of dtypes. */
typedef struct signature {
    const char *kernel_name; /* NULL if the text gives none */
    int argument_count;
    const serrate_value *arguments;                    /* only kinds and names */
    const ir_parameter *parameters;                    /* a number that has an example is a constant */
    const char *const (*size_names)[SERRATE_MAX_RANK]; /* for each argument; NULL where a size has no name */
} signature;

typedef LIST(signature) signature_list;

/* One signature for each combination of the text's "{}" sets. Runs under arena_try(). */
signature_list signature_parse(arena *arena, const char *source);

/* "bool", "int" or "float". */
const char *signature_number_type(serrate_kind kind);

/* Adds the arguments to `graph`, requiring sizes of one name to agree, and gives their nodes. */
ir_node **signature_declare(ir_graph *graph, const signature *signature);

#endif
