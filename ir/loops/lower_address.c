/* From indices to places in buffers. */
#include "ir/loops/lower.h"

#include "runtime/plan/stage.h"

loop_instr *lower_predicate(loop_program *program, const lower_indices *indices, int rank) {
    loop_instr *all = NULL;
    for (int dim = 0; dim < rank; dim++)
        all = loop_both(program, all, indices->predicates[dim]);
    return all;
}

loop_instr *lower_slot(loop_program *program, serrate_dtype dtype, int slot) {
    return loop_add(program, &(loop_instr){.kind = LOOP_SLOT, .dtype = dtype, .number = slot});
}

loop_instr *lower_address(loop_program *program, const fuse_buffer *buffer) {
    return loop_add(
        program,
        &(loop_instr){.kind = LOOP_ADDRESS, .dtype = buffer->type.dtype, .number = buffer->slot, .is_values = true});
}

/* Sizes that are known to be equal come from one slot, so that buffers share their index arithmetic. */
static loop_instr *size_of(loop_program *program, const fusion *fusion, const fuse_buffer *buffer, int dim) {
    const ir_node *length = ir_find(buffer->axes[dim].length);
    if (length->kind == IR_CONST)
        return loop_const(program, SERRATE_INT64, length->bits);
    int slot = length->kind == IR_SIZE ? frame_size_slot(fusion->buffers.items[length->input]->slot, length->dim)
                                       : frame_size_slot(buffer->slot, dim);
    return lower_slot(program, SERRATE_INT64, slot);
}

static loop_instr *row_start(loop_program *program, const fuse_buffer *buffer, int dim, loop_instr *row,
                             loop_instr *predicate) {
    serrate_dtype dtype = dims_have(buffer->type.narrow_offsets, dim) ? SERRATE_INT32 : SERRATE_INT64;
    loop_instr *offsets = loop_add(
        program, &(loop_instr){.kind = LOOP_ADDRESS, .dtype = dtype, .number = frame_size_slot(buffer->slot, dim)});
    loop_instr *start = loop_add(program, &(loop_instr){.kind = LOOP_LOAD,
                                                        .dtype = dtype,
                                                        .operand_count = 2,
                                                        .operands = (loop_instr *[]){offsets, row},
                                                        .predicate = predicate});
    return loop_cast(program, start, SERRATE_INT64);
}

/* An index that is itself a position, as into a split axis, gives its start to the row's, so the loop adds only one. */
loop_instr *lower_position(loop_program *program, loop_instr *start, loop_instr *index) {
    if (index->is_position && index->operands[1]->kind == LOOP_INDEX) {
        start = loop_binary(program, IR_OP_ADD, start, index->operands[0]);
        index = index->operands[1];
    }
    loop_instr *position = loop_binary(program, IR_OP_ADD, start, index);
    position->is_position |= position->kind == LOOP_MAP && position != start && position != index;
    return position;
}

/* Where the first `rank` indices lie among all that those dimensions have. */
static loop_instr *position_of(loop_program *program, const fusion *fusion, const fuse_buffer *buffer,
                               const lower_indices *indices, int rank) {
    loop_instr *position = rank > 0 ? indices->at[0] : loop_const(program, SERRATE_INT64, 0);
    for (int dim = 1; dim < rank; dim++) {
        loop_instr *start = dims_have(buffer->type.ragged, dim)
                                ? row_start(program, buffer, dim, position, lower_predicate(program, indices, dim))
                                : loop_binary(program, IR_OP_MUL, position, size_of(program, fusion, buffer, dim));
        position = lower_position(program, start, indices->at[dim]);
    }
    return position;
}

loop_instr *lower_element(loop_program *program, const fusion *fusion, const fuse_buffer *buffer,
                          const lower_indices *indices) {
    const tensor_type *type = &buffer->type;
    if (type->packing == TENSOR_PACKED)
        return position_of(program, fusion, buffer, indices, type->rank);
    int first = type->ragged ? dims_last(type->ragged) : 0;
    loop_instr *element = loop_const(program, SERRATE_INT64, 0);
    for (int dim = first; dim < type->rank; dim++) {
        loop_instr *index = dim == first ? position_of(program, fusion, buffer, indices, dim + 1) : indices->at[dim];
        int64_t stride = type->packing == TENSOR_UNIT_STRIDE + dim ? 1 : buffer->strides[dim];
        index = loop_binary(program, IR_OP_MUL, index,
                            stride ? loop_const(program, SERRATE_INT64, stride)
                                   : lower_slot(program, SERRATE_INT64, frame_stride_slot(buffer->slot, dim)));
        element = loop_binary(program, IR_OP_ADD, element, index);
    }
    return element;
}

loop_instr *lower_item_count(loop_program *program, const fusion *fusion, const fuse_buffer *buffer,
                             const lower_indices *indices, int dim, loop_instr *row_count) {
    loop_instr *predicate = lower_predicate(program, indices, dim);
    loop_instr *row = position_of(program, fusion, buffer, indices, dim);
    loop_instr *start = row_start(program, buffer, dim, row, predicate);
    loop_instr *end = row_start(program, buffer, dim, loop_binary(program, IR_OP_ADD, row, row_count), predicate);
    return loop_binary(program, IR_OP_SUB, end, start);
}
