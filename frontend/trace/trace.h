/* What a kernel needs of the builder: running a trace function against a graph. */
#ifndef SERRATE_FRONTEND_TRACE_TRACE_H
#define SERRATE_FRONTEND_TRACE_TRACE_H

#include "ir/graph/graph.h"

#include <serrate/serrate.h>

/* Every serrate_trace_fn is called through this. Whatever it returns and leaves in its `err`, a failure comes back with
 * a true status and a message. */
serrate_status trace_call(serrate_trace_fn trace, void *context, serrate_builder *builder,
                          const serrate_value *arguments, int argument_count, serrate_value *result,
                          serrate_error *err);

/* Runs `trace` on `arguments`, and fills in the results and writes of `graph`.
 *
 * `nodes` has one entry for each tensor or number in `arguments`, depth first, which takes its place as a symbol; of
 * those values only the kinds and names are read. A node that occurs twice is one tensor passed twice. */
serrate_status trace_kernel(ir_graph *graph, serrate_trace_fn trace, void *context, const serrate_value *arguments,
                            int argument_count, ir_node *const *nodes, serrate_error *err);

#endif
