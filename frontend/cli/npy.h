/* NumPy's .npy format, versions 1 to 3. */
#ifndef SERRATE_CLI_NPY_H
#define SERRATE_CLI_NPY_H

#include "frontend/cli/support.h"

/* Reads the `size_bytes` that `file` holds. */
serrate_tensor *npy_read(FILE *file, int64_t size_bytes, serrate_error *err);

serrate_tensor *npy_read_path(const char *path, serrate_error *err);

/* Writes a packed, dense array. NumPy has no bfloat16, so that is widened to float32, which is exact. */
void npy_write(const serrate_layout *array, FILE *out);

#endif
