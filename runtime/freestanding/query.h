/* Adding up the workspace that a call needs. A library has a library_sizes_fn for each plan, which calls back here. */
#ifndef SERRATE_RUNTIME_FREESTANDING_QUERY_H
#define SERRATE_RUNTIME_FREESTANDING_QUERY_H

#include "runtime/aot/library.h"
#include "runtime/freestanding/bounds.h"
#include "runtime/freestanding/launch.h"

/* The most elements of a buffer that the plan allocates, and the most bytes in any one scratch of a stage. */
void query_add_buffer(library_query *query, int buffer, int64_t count);
void query_add_scratch(library_query *query, int stage, int64_t size_bytes);

/* serrate_library_call(), or the query that is under way; and if the workspace is too small, its size. */
serrate_status query_or_call(const library_kernel *kernel, const serrate_value *arguments, int argument_count,
                             serrate_tensor **results, int result_capacity, const serrate_call_options *options,
                             serrate_error *err);

#endif
