/* Arguments as nodes of the graph. */
#include "ir/graph/node.h"

#include <string.h>

ir_parameter ir_parameter_of(const serrate_value *argument) {
    ir_parameter parameter = {.is_number = argument->kind != SERRATE_KIND_TENSOR, .has_example = true};
    if (argument->kind == SERRATE_KIND_TENSOR) {
        parameter.type = argument->as.tensor->type;
        parameter.example = argument->as.tensor;
        memcpy(parameter.sizes, argument->as.tensor->sizes, sizeof parameter.sizes);
        memcpy(parameter.strides, argument->as.tensor->strides, sizeof parameter.strides);
    } else if (argument->kind == SERRATE_KIND_FLOAT) {
        parameter.type.dtype = SERRATE_FLOAT64;
        parameter.bits = element_from_double(SERRATE_FLOAT64, argument->as.real);
    } else {
        bool is_bool = argument->kind == SERRATE_KIND_BOOL;
        parameter.type.dtype = is_bool ? SERRATE_BOOL : SERRATE_INT64;
        parameter.bits = is_bool ? argument->as.boolean : argument->as.integer;
    }
    return parameter;
}

static int add_input(ir_graph *graph, int lengths_of, const ir_parameter *parameter) {
    LIST_PUSH(&graph->arena, graph->inputs, {graph->argument_count, lengths_of, *parameter});
    return graph->inputs.count - 1;
}

static ir_node *tensor_node(ir_graph *graph, int input, const ir_shape *shape) {
    serrate_dtype dtype = graph->inputs.items[input].parameter.type.dtype;
    ir_node draft = {.kind = IR_INPUT, .dtype = dtype, .rank = shape->rank, .axes = shape->axes, .input = input};
    return graph->inputs.items[input].node = ir_intern(graph, &draft);
}

/* Where a row has no items, offsets say nothing about the axes after it, so lengths that skip a dimension are a tensor
 * of their own. */
static ir_node *recorded_lengths(ir_graph *graph, const ir_shape *shape, int dim, uint32_t parents) {
    ir_shape over = ir_shape_keep(shape, parents);
    ir_parameter parameter = {.type = {.dtype = SERRATE_INT64, .rank = (uint8_t)over.rank}};
    for (int parent = 0; parent < over.rank; parent++)
        if (over.axes[parent].parents)
            parameter.type.ragged |= (uint16_t)dim_bit(parent);
    return tensor_node(graph, add_input(graph, dim, &parameter), &over);
}

static ir_axis next_axis(ir_graph *graph, int input, const ir_parameter *parameter, const ir_shape *shape) {
    int dim = shape->rank;
    ir_node draft = {.dtype = SERRATE_INT64, .input = input, .dim = dim};
    if (dims_have(parameter->type.ragged, dim)) {
        uint32_t parents = parameter->type.parents[dim];
        if (parents != dims_before(dim))
            return (ir_axis){recorded_lengths(graph, shape, dim, parents), parents};
        draft.kind = IR_ROW_LENGTH;
        draft.rank = dim;
        draft.axes = shape->axes;
        return (ir_axis){ir_intern(graph, &draft), parents};
    }
    if (dims_have(parameter->type.units, dim))
        return (ir_axis){ir_int(graph, 1)};
    if (dims_have(parameter->fixed, dim))
        return (ir_axis){ir_int(graph, parameter->sizes[dim])};
    draft.kind = IR_SIZE;
    draft.has_example = parameter->has_example;
    draft.bits = parameter->sizes[dim];
    return (ir_axis){ir_intern(graph, &draft)};
}

ir_node *ir_argument(ir_graph *graph, const ir_parameter *parameter) {
    int input = add_input(graph, -1, parameter);
    ir_node *node;
    if (parameter->is_number) {
        node = graph->inputs.items[input].node = ir_intern(graph, &(ir_node){.kind = IR_NUMBER,
                                                                             .dtype = parameter->type.dtype,
                                                                             .input = input,
                                                                             .bits = parameter->bits,
                                                                             .has_example = parameter->has_example});
    } else {
        ir_shape shape = {0};
        for (; shape.rank < parameter->type.rank; shape.rank++)
            shape.axes[shape.rank] = next_axis(graph, input, parameter, &shape);
        node = tensor_node(graph, input, &shape);
    }
    graph->argument_count++;
    return node;
}

ir_node *ir_seed(ir_graph *graph) {
    for (int i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i].argument == IR_SEED_ARGUMENT)
            return graph->inputs.items[i].node;
    int input = add_input(graph, -1, &(ir_parameter){.is_number = true, .type.dtype = SERRATE_INT64});
    graph->inputs.items[input].argument = IR_SEED_ARGUMENT;
    return graph->inputs.items[input].node =
               ir_intern(graph, &(ir_node){.kind = IR_NUMBER, .dtype = SERRATE_INT64, .input = input});
}

ir_node *ir_stride(ir_graph *graph, const ir_node *input, int dim) {
    const ir_parameter *parameter = &graph->inputs.items[input->input].parameter;
    if (parameter->type.packing == TENSOR_UNIT_STRIDE + dim)
        return ir_int(graph, 1);
    if (parameter->has_example && dims_have(parameter->fixed, dim))
        return ir_int(graph, parameter->strides[dim]);
    return ir_intern(graph, &(ir_node){.kind = IR_STRIDE,
                                       .dtype = SERRATE_INT64,
                                       .input = input->input,
                                       .dim = dim,
                                       .bits = parameter->strides[dim],
                                       .has_example = parameter->has_example});
}

ir_node *ir_capture(ir_graph *graph, serrate_tensor *tensor) {
    int first_capture = graph->argument_count - graph->captures.count;
    for (int i = 0; i < graph->inputs.count; i++) {
        const ir_input *input = &graph->inputs.items[i];
        if (input->argument >= first_capture && input->lengths_of < 0 &&
            graph->captures.items[input->argument - first_capture] == tensor)
            return input->node;
    }
    if (graph->captures.count == IR_MAX_CAPTURES)
        arena_fail(&graph->arena, SERRATE_UNSUPPORTED, "the kernel is too large: it captures more than %d tensors",
                   IR_MAX_CAPTURES);
    ir_parameter parameter = ir_parameter_of(&(serrate_value){.kind = SERRATE_KIND_TENSOR, .as.tensor = tensor});
    ir_node *node = ir_argument(graph, &parameter);
    LIST_PUSH(&graph->arena, graph->captures, tensor);
    serrate_tensor_retain(tensor);
    return node;
}
