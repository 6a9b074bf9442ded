/* The workspace of a library from `serrate build --freestanding`, whose header includes this one. No other runtime has
 * these functions. The conventions of <serrate/runtime.h> hold, except that only one thread may be in Serrate at a
 * time. */
#ifndef SERRATE_FREESTANDING_H
#define SERRATE_FREESTANDING_H

#include <serrate/library.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Takes all memory for later tensors and calls from these bytes, which need no alignment.
 *
 *  Tensors from an earlier workspace stay there, so it must last until they are released. Giving the present address
 *  again only changes the size, and fails with SERRATE_BAD_CALL if that would cut off a tensor. */
serrate_status serrate_workspace_set(void *memory, size_t size_bytes, serrate_error *err);

/** Gives a size of workspace that is enough for this call of `function`, beside the tensors that the workspace holds
 *  now. It runs no kernel. Where a size depends on values, as a filter's does, it allows for the largest.
 *
 *  It refuses the arguments whose types or shapes the call would, and returns SERRATE_UNSUPPORTED if it finds no limit
 * to some size. `options` may be NULL. */
serrate_status serrate_workspace_query(serrate_library_fn *function, const serrate_value *arguments, int argument_count,
                                       const serrate_call_options *options, size_t *size_bytes, serrate_error *err);

#ifdef __cplusplus
}
#endif
#endif
