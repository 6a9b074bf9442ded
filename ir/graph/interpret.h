/* The reference interpreter, which tests hold generated code against. */
#ifndef SERRATE_IR_GRAPH_INTERPRET_H
#define SERRATE_IR_GRAPH_INTERPRET_H

#include "ir/graph/graph.h"

/* `arguments` are the tensors and numbers, captured ones too; none is changed. `outputs` gets a new tensor for each of
 * the graph's results, and then for each of its writes. */
serrate_status ir_interpret(ir_graph *graph, const serrate_value *arguments, serrate_tensor **outputs,
                            serrate_error *err);

/* The same, but it fails only where generated code must: if an output or a required check needs an element whose check
 * failed. `any_failed` is set if some check failed, needed or not. Generated code may then fail too. */
serrate_status ir_interpret_needed(ir_graph *graph, const serrate_value *arguments, serrate_tensor **outputs,
                                   bool *any_failed, serrate_error *err);

#endif
