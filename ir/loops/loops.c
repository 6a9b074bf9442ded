/* Building the loop IR. Each value goes to the outermost loop that it can, and is computed there once. */
#include "ir/loops/loops.h"

#include "ir/graph/node.h"

#include <stdlib.h>

static loop *create_loop(loop_program *program, loop *parent) {
    loop *made = ARENA_NEW(program->arena, loop, 1);
    *made = (loop){.depth = parent ? parent->depth + 1 : 0, .parent = parent};
    return made;
}

loop_program *loop_create_program(arena *arena, loop_form form) {
    loop_program *program = ARENA_NEW(arena, loop_program, 1);
    program->form = form;
    program->arena = arena;
    program->body = create_loop(program, NULL);
    return program;
}

static void follow(loop_instr *instr, const loop_instr *source) {
    if (!source || instr->kind == LOOP_TOTAL)
        return;
    if (source->loop->depth > instr->loop->depth) {
        instr->loop = source->loop;
        instr->order = source->order;
    } else if (source->loop == instr->loop && source->order > instr->order) {
        instr->order = source->order;
    }
}

loop_instr *loop_append(loop_program *program, const loop_instr *draft) {
    loop_instr *instr = arena_copy(program->arena, draft, sizeof *draft);
    instr->id = program->instr_count++;
    instr->operands = arena_copy(program->arena, draft->operands, (size_t)draft->operand_count * sizeof(loop_instr *));
    LIST_PUSH(program->arena, instr->loop->instrs, instr);
    return instr;
}

loop_instr *loop_add(loop_program *program, const loop_instr *draft) {
    loop_instr placed = *draft;
    placed.loop = draft->loop ? draft->loop : program->body;
    for (int i = 0; i < draft->operand_count; i++)
        follow(&placed, draft->operands[i]);
    follow(&placed, draft->predicate);

    int64_t key[6 + IR_MAX_OPERANDS + SERRATE_MAX_RANK] = {placed.kind | (placed.dtype << 8) | (placed.op << 16) |
                                                               ((unsigned)placed.merges << 24),
                                                           placed.number,
                                                           (intptr_t)placed.predicate,
                                                           (intptr_t)placed.loop,
                                                           (intptr_t)placed.inner,
                                                           (intptr_t)placed.combiner};
    for (int i = 0; i < placed.operand_count; i++)
        key[6 + i] = placed.operands[i]->id;
    void **slot =
        arena_map_slot(program->arena, &program->known, key, (size_t)(6 + placed.operand_count) * sizeof *key);
    if (!*slot)
        *slot = loop_append(program, &placed);
    return *slot;
}

loop *loop_add_loop(loop_program *program, loop *parent, loop_instr *length, uint64_t order) {
    loop *inner = create_loop(program, parent);
    inner->length = length;
    loop_add(program, &(loop_instr){.kind = LOOP_FOR, .inner = inner, .loop = parent, .order = order});
    inner->index = loop_add(program, &(loop_instr){.kind = LOOP_INDEX, .dtype = SERRATE_INT64, .loop = inner});
    return inner;
}

loop_instr *loop_const(loop_program *program, serrate_dtype dtype, element bits) {
    return loop_add(program, &(loop_instr){.kind = LOOP_CONST, .dtype = dtype, .number = bits});
}

loop_instr *loop_cast(loop_program *program, loop_instr *value, serrate_dtype dtype) {
    if (value->dtype == dtype)
        return value;
    return loop_add(
        program,
        &(loop_instr){.kind = LOOP_MAP, .dtype = dtype, .op = IR_OP_CAST, .operand_count = 1, .operands = &value});
}

static bool is_const(const loop_instr *instr, element bits) {
    return instr->kind == LOOP_CONST && instr->number == bits;
}

loop_instr *loop_compare(loop_program *program, ir_op op, loop_instr *a, loop_instr *b) {
    return loop_add(
        program,
        &(loop_instr){
            .kind = LOOP_MAP, .dtype = SERRATE_BOOL, .op = op, .operand_count = 2, .operands = (loop_instr *[]){a, b}});
}

loop_instr *loop_binary(loop_program *program, ir_op op, loop_instr *a, loop_instr *b) {
    if (a->kind == LOOP_CONST && b->kind == LOOP_CONST)
        return loop_const(program, a->dtype, ir_evaluate(op, a->dtype, a->dtype, (element[]){a->number, b->number}));
    bool is_monoid = ir_ops[op].traits & IR_MONOID;
    element identity = is_monoid ? ir_identity(op, a->dtype) : op == IR_OP_DIV;
    if (is_const(b, identity) || (op == IR_OP_MUL && is_const(a, 0)))
        return a;
    if ((is_monoid && is_const(a, identity)) || (op == IR_OP_MUL && is_const(b, 0)))
        return b;
    return loop_add(
        program,
        &(loop_instr){
            .kind = LOOP_MAP, .dtype = a->dtype, .op = op, .operand_count = 2, .operands = (loop_instr *[]){a, b}});
}

loop_instr *loop_both(loop_program *program, loop_instr *a, loop_instr *b) {
    if (!a || !b || a == b)
        return a ? a : b;
    return loop_binary(program, IR_OP_AND, a, b);
}

loop_instr *loop_map(loop_program *program, ir_op op, serrate_dtype dtype, loop_instr **operands) {
    return loop_add(
        program,
        &(loop_instr){
            .kind = LOOP_MAP, .dtype = dtype, .op = op, .operand_count = ir_ops[op].arity, .operands = operands});
}

void loop_apply_formula(loop_program *program, const ir_formula *formula, loop_instr *const *variables,
                        loop_instr **results) {
    loop_instr *values[IR_MAX_FORMULA_LINES] = {0};
    for (int i = 0; i < formula->line_count; i++) {
        const ir_formula_line *line = &formula->lines[i];
        loop_instr *operands[] = {values[line->operands[0]], values[line->operands[1]], values[line->operands[2]]};
        if (line->kind == IR_MAP)
            values[i] = loop_map(program, line->op, line->dtype, operands);
        else
            values[i] = line->kind == IR_CONST ? loop_const(program, line->dtype, line->bits) : variables[line->bits];
    }
    for (int i = 0; i < formula->result_count; i++)
        results[i] = values[formula->results[i]];
}

int loop_count(const loop *loop, loop_kind kind) {
    int count = 0;
    for (int i = 0; i < loop->instrs.count; i++)
        count += loop->instrs.items[i]->kind == kind;
    return count;
}

/* Of one order: scratch is set aside, its loop runs, and then comes what needs the loop. */
static int rank_within_order(const loop_instr *instr) {
    if (instr->kind == LOOP_SCRATCH)
        return 0;
    return instr->kind == LOOP_FOR ? 1 : 2;
}

static int runs_first(const void *first, const void *second) {
    const loop_instr *a = *(loop_instr *const *)first;
    const loop_instr *b = *(loop_instr *const *)second;
    if (a->order != b->order)
        return a->order < b->order ? -1 : 1;
    int by_kind = rank_within_order(a) - rank_within_order(b);
    return by_kind ? by_kind : a->id - b->id;
}

static void sort_loop(loop *loop) {
    if (loop->instrs.count > 1)
        qsort(loop->instrs.items, (size_t)loop->instrs.count, sizeof(loop_instr *), runs_first);
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->inner)
            sort_loop(loop->instrs.items[i]->inner);
}

void loop_sort(loop_program *program) {
    sort_loop(program->body);
}

static void verify_read(const loop_program *program, const loop_instr *instr, const loop_instr *read,
                        const bool *is_defined) {
    if (read && !(is_defined[read->id] && (loop_is_within(instr->loop, read->loop) || instr->kind == LOOP_TOTAL)))
        arena_fail(program->arena, SERRATE_INTERNAL, "malformed loops: %%%d reads %%%d, which is not there yet",
                   instr->id, read->id);
}

static void verify_loop(const loop_program *program, const loop *loop, bool *is_defined) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        for (int j = 0; j < instr->operand_count; j++)
            verify_read(program, instr, instr->operands[j], is_defined);
        verify_read(program, instr, instr->predicate, is_defined);
        if (instr->inner) {
            verify_read(program, instr, instr->inner->length, is_defined);
            verify_read(program, instr, instr->inner->first, is_defined);
            verify_read(program, instr, instr->inner->end, is_defined);
            verify_loop(program, instr->inner, is_defined);
        }
        is_defined[instr->id] = true;
    }
}

void loop_verify(const loop_program *program) {
    verify_loop(program, program->body, ARENA_NEW(program->arena, bool, program->instr_count));
}
