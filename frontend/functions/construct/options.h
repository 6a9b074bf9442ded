/* The keywords with which PyTorch's functions say where a new tensor goes, and how it lies in memory.
 *
 * A kernel's tensors are all on the device that runs it, and it chooses their layout itself. So but for `dtype`, these
 * change nothing: they are only checked. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_CONSTRUCT_OPTIONS_H
#define SERRATE_FRONTEND_FUNCTIONS_CONSTRUCT_OPTIONS_H

#include "frontend/calls/call.h"

#define TENSOR_OPTIONS \
    "dtype: dtype = None, layout: str = None, device: str | int = None, requires_grad: bool = False, " \
    "pin_memory: bool | None = False"
#define MEMORY_FORMAT "memory_format: str = None"

/* Checks those of the keywords that the function has, and gives the dtype. */
serrate_dtype options_dtype(const call *call, serrate_dtype if_none);

/* Checks `memory_format` for a result of the shape of `x`. */
void options_check_format(const call *call, const ir_node *x);

#endif
