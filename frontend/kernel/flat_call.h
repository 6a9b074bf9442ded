/* A call's arguments, as dispatch needs them. */
#ifndef SERRATE_FRONTEND_KERNEL_FLAT_CALL_H
#define SERRATE_FRONTEND_KERNEL_FLAT_CALL_H

#include "runtime/tensor/aliasing.h"
#include "runtime/tensor/tensor.h"

#include <serrate/serrate.h>

typedef struct flat_call {
    const serrate_value *arguments;
    int argument_count;
    serrate_dtype default_dtype;
    bool keeps_order;

    /* The tensors and numbers, depth first. Captured tensors are put after them. */
    serrate_value *leaves;
    int leaf_count, leaf_capacity;

    /* All that a variant is chosen by, short of its guards. */
    char *signature;
    size_t signature_bytes, signature_capacity;

    /* Most calls fit here, and allocate nothing. */
    serrate_value few_leaves[16];
    char short_signature[512];
} flat_call;

/* Call flat_call_end() whether or not this succeeds. */
serrate_status flat_call_begin(flat_call *call, const serrate_value *arguments, int argument_count,
                               serrate_dtype default_dtype, serrate_error *err);
void flat_call_end(flat_call *call);

/* See serrate_kernel_options. */
serrate_status flat_call_keep_order(flat_call *call, serrate_error *err);

serrate_status flat_call_set_captures(flat_call *call, serrate_tensor *const *captures, int count, serrate_error *err);

/* A hash of the signature. */
uint64_t flat_call_digest(const flat_call *call);

/* The first leaf that is the very same tensor as `leaf`. */
int flat_call_first_mention(const flat_call *call, int leaf);

/* The argument that is `leaf`, or holds it. */
int flat_call_argument_of(const flat_call *call, int leaf);

#endif
