/* Made-up arguments for a variant. The build and the device make the same ones, so only answers need storing. */
#ifndef SERRATE_RUNTIME_SELFTEST_SAMPLE_H
#define SERRATE_RUNTIME_SELFTEST_SAMPLE_H

#include "runtime/aot/library.h"

typedef enum sample_values {
    SAMPLE_SIGNED,
    SAMPLE_INDICES,  /* integers are 0 or 1 */
    SAMPLE_POSITIVE, /* integers are from 1 to 4, and floats between 0 and 1 */
    SAMPLE_ZEROS,    /* integers are 0, and floats between 0 and 1 */
} sample_values;

typedef enum sample_sizes {
    SAMPLE_DISTINCT, /* sizes of different names differ, and some rows are empty */
    SAMPLE_EQUAL,    /* named sizes are all the same */
    SAMPLE_REGULAR,  /* and so are the rows' lengths */
} sample_sizes;

typedef struct sample_recipe {
    int64_t size; /* roughly that of named and ragged dimensions */
    sample_sizes sizes;
    sample_values values;
    int unit_parameter;            /* the one whose named sizes are one, or PLAN_NONE */
    const int64_t *required_sizes; /* by name: the only size that the kernel takes, or zero for any */
} sample_recipe;

/* Fills an argument for each parameter. Call sample_release() whether or not this succeeds. */
serrate_status sample_create(const library_variant *variant, const sample_recipe *recipe, serrate_value *arguments,
                             serrate_error *err);
void sample_release(const library_variant *variant, serrate_value *arguments);

/* A hash of a tensor's dtype, sizes and row lengths. */
uint64_t sample_digest_type(const serrate_tensor *tensor);

/* Which of a tensor's elements is number `index` of `count` that are spread from its first to its last. */
int64_t sample_position(const serrate_tensor *tensor, int64_t index, int64_t count);

#endif
