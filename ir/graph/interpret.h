/* The reference interpreter, which tests hold generated code against. */
#ifndef SERRATE_IR_GRAPH_INTERPRET_H
#define SERRATE_IR_GRAPH_INTERPRET_H

#include "ir/graph/graph.h"

/* `arguments` are the tensors and numbers, captured ones too; none is changed. `outputs` gets a new tensor for each of
 * the graph's results, and then for each of its writes. */
serrate_status ir_interpret(ir_graph *graph, const serrate_value *arguments, serrate_tensor **outputs,
                            serrate_error *err);

#endif
