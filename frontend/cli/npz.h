/* NumPy's .npz format, a zip archive of .npy files, and the layout that results have in it.
 *
 * Version 1 of that layout has the scalars `serrate_format` (the version) and `result_count`, and for each tensor:
 *   values                  packed; the dimensions up to the last ragged one are merged into one
 *   offsets, offsets_1...   one for each ragged dimension, outermost first
 *   shape                   with -1 for a ragged dimension
 *   dtype                   the number of its serrate_dtype, since bfloat16 is stored as float32
 *   parents, parents_1...   only where lengths depend on just some dimensions, which this mask gives;
 *   lengths/, lengths_1/... then these folders hold the lengths, as a tensor over those dimensions
 * One result's members are at the top. Several are in the folders 0/, 1/ and so on. */
#ifndef SERRATE_CLI_NPZ_H
#define SERRATE_CLI_NPZ_H

#include "frontend/cli/support.h"

/* `selector` is the text after '#', or NULL: a member, "values,offsets...", or the number of a saved result. */
serrate_tensor *npz_read(const char *path, const char *selector, serrate_error *err);

bool npz_write(serrate_tensor *const *results, int count, FILE *out, serrate_error *err);

typedef struct member_name {
    char text[320];
} member_name;

/* "1/offsets_2", from "1/", "offsets", 2 and no `suffix`. Level 0 adds nothing. */
member_name npz_member_name(const char *folder, const char *stem, int level, const char *suffix);

/* The folder of result `index`. */
member_name npz_result_folder(int64_t index, int64_t count);

#endif
