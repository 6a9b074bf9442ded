/* Cutting a loop into pieces. */
#include "ir/schedule/pieces.h"

static loop_instr *task_value(const loop_rewriter *rewriter, loop_task_value which) {
    return loop_add(rewriter->program, &(loop_instr){.kind = LOOP_TASK, .dtype = SERRATE_INT64, .number = which});
}

piece piece_of_loop(const loop_rewriter *rewriter, const loop *source) {
    loop_instr *first = loop_rewritten(rewriter, source->first);
    if (first)
        return (piece){first, loop_binary(rewriter->program, IR_OP_SUB, loop_rewritten(rewriter, source->end), first)};
    if (source->length)
        return (piece){loop_integer(rewriter, 0), loop_rewritten(rewriter, source->length)};
    return (piece){task_value(rewriter, TASK_FIRST_ROW), task_value(rewriter, TASK_ROW_COUNT)};
}

loop_instr *piece_end(const loop_rewriter *rewriter, piece range) {
    return loop_binary(rewriter->program, IR_OP_ADD, range.first, range.count);
}

piece piece_open_all(loop_rewriter *rewriter, piece whole, int64_t size) {
    loop_program *program = rewriter->program;
    loop_instr *padded = loop_binary(program, IR_OP_ADD, whole.count, loop_integer(rewriter, size - 1));
    loop *pieces = loop_open(rewriter, loop_binary(program, IR_OP_DIV, padded, loop_integer(rewriter, size)));
    loop_instr *skipped = loop_binary(program, IR_OP_MUL, pieces->index, loop_integer(rewriter, size));
    loop_instr *left = loop_binary(program, IR_OP_SUB, whole.count, skipped);
    return (piece){loop_binary(program, IR_OP_ADD, whole.first, skipped),
                   loop_binary(program, IR_OP_MIN, left, loop_integer(rewriter, size))};
}

loop *piece_open(loop_rewriter *rewriter, const loop *source, piece range) {
    loop_instr *end = piece_end(rewriter, range);
    loop *part = loop_open_like(rewriter, source);
    part->first = range.first;
    part->end = end;
    part->length = part->length ? part->length : end;
    if (rewriter->program->rows == part)
        rewriter->program->rows = NULL;
    return part;
}

loop_instr *piece_put_array(loop_rewriter *rewriter, serrate_dtype dtype, int64_t count) {
    return loop_put(rewriter, (loop_instr){.kind = LOOP_SCRATCH,
                                           .dtype = dtype,
                                           .operand_count = 1,
                                           .operands = (loop_instr *[]){loop_integer(rewriter, count)},
                                           .is_on_stack = true});
}

loop_instr *piece_put_access(loop_rewriter *rewriter, loop_instr *address, loop_instr *element, loop_instr *value) {
    return loop_put(rewriter, (loop_instr){.kind = value ? LOOP_STORE : LOOP_LOAD,
                                           .dtype = address->dtype,
                                           .operand_count = value ? 3 : 2,
                                           .operands = (loop_instr *[]){address, element, value}});
}

static bool has_only_whole_loops(const loop *outer) {
    for (int i = 0; i < outer->instrs.count; i++) {
        const loop *inner = outer->instrs.items[i]->inner;
        if (inner && (loop_is_branch(inner) || inner->first || !has_only_whole_loops(inner)))
            return false;
    }
    return true;
}

const loop *piece_find_rows(const loop *outer) {
    for (int i = 0; i < outer->instrs.count; i++) {
        const loop *inner = outer->instrs.items[i]->inner;
        if (!inner || inner->lanes)
            continue;
        const loop *found = loop_is_branch(inner) || inner->has_pieces ? piece_find_rows(inner) : NULL;
        bool is_long = !inner->length || inner->length->kind != LOOP_CONST;
        bool is_plain = !loop_has_carries(inner) && has_only_whole_loops(inner) && !inner->folds_in_order;
        if (found || (inner->index && !inner->has_pieces && is_long && is_plain && loop_count(inner, LOOP_FOR) > 0))
            return found ? found : inner;
    }
    return NULL;
}
