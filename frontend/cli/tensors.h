/* Making and walking the command's tensors. All are packed and own their memory, with offsets from zero. */
#ifndef SERRATE_CLI_TENSORS_H
#define SERRATE_CLI_TENSORS_H

#include "frontend/cli/support.h"

typedef struct tensor_shape {
    int rank;
    int64_t sizes[SERRATE_MAX_RANK];
} tensor_shape;

serrate_layout layout_of(const serrate_tensor *tensor);

tensor_shape shape_of(const serrate_layout *layout);

/* Releases `*tensor` for `replacement`, unless that is NULL, which stands for a failure. */
bool replace_tensor(serrate_tensor **tensor, serrate_tensor *replacement);

/* Replaces `*tensor` by its copy on `device`, unless both are the CPU. */
bool move_tensor(serrate_tensor **tensor, const char *device, serrate_error *err);

/* Replaces `*tensor` by one that has it as its only row. */
bool enclose_tensor(serrate_tensor **tensor, serrate_error *err);

/* serrate_tensor_create(), which also fills in `struct_size`. */
serrate_tensor *create_tensor(serrate_layout layout, serrate_error *err);

/* The rows of dimension `dim`; NULL if it is regular. */
const serrate_rows *layout_rows(const serrate_layout *layout, int dim);

/* Where the items of `position`, among the positions before `dim`, start among the positions that include `dim`. */
int64_t layout_row_start(const serrate_layout *layout, int dim, int64_t position);

/* How many indices the first `rank` dimensions have together. */
int64_t layout_position_count(const serrate_layout *layout, int rank);

/* The last ragged dimension; 0 if there is none. */
int layout_last_ragged(const serrate_layout *layout);

/* Replaces `*tensor` by a copy of another dtype, unless some value does not fit. */
bool convert_tensor(serrate_tensor **tensor, serrate_dtype dtype, serrate_error *err);

/* Offsets for several ragged dimensions, outermost first. */
typedef struct offset_levels {
    int count;
    serrate_tensor *offsets[SERRATE_MAX_RANK];
    serrate_rows rows[SERRATE_MAX_RANK];
} offset_levels;

/* Takes over `offsets`, a vector of integers. NULL stands for a failure that `err` already describes. */
bool levels_add(offset_levels *levels, serrate_tensor *offsets, serrate_error *err);

void levels_release(offset_levels *levels);

/* Divides the first dimension of `values` into rows, once for each level. */
serrate_tensor *nest_values(const serrate_tensor *values, const offset_levels *levels, serrate_error *err);

#endif
