/* Which of a call's tensors share memory, and whether one may be written. `values` are its tensors and numbers. */
#ifndef SERRATE_RUNTIME_TENSOR_ALIASING_H
#define SERRATE_RUNTIME_TENSOR_ALIASING_H

#include <serrate/runtime.h>

/* The first value that is the same tensor as the one at `index`, which may be that one. */
int aliasing_first_twin(const serrate_value *values, int index);

/* Fails unless the tensor at `written` may be changed while the first `count` values are in use. Only the first
 * `argument_count` may be twins of each other. */
serrate_status aliasing_check_writable(const serrate_value *values, int written, int argument_count, int count,
                                       serrate_error *err);

#endif
