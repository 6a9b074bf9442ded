/* Scatters: folds into bins that keys pick. */
#include "ir/graph/node.h"

ir_node *ir_scatter(ir_graph *graph, ir_op op, ir_node *values, ir_node *keys, ir_node *keeps, ir_node *length) {
    return ir_intern(graph, &(ir_node){.kind = IR_SCATTER,
                                       .dtype = values->dtype,
                                       .rank = 1,
                                       .axes = &(ir_axis){length},
                                       .operand_count = 3,
                                       .operands = (ir_node *[]){values, keys, keeps},
                                       .op = op});
}

element ir_empty_bin(ir_op op, serrate_dtype dtype) {
    return op == IR_OP_ADD && dtype_is_float(dtype) ? element_from_double(dtype, -0.0) : ir_identity(op, dtype);
}
