/* Rewriting the loop IR. A loop joins its parent only when it is closed, so what is hoisted out of it comes first. */
#include "ir/loops/rewrite.h"

loop_instr *loop_put(loop_rewriter *rewriter, loop_instr draft) {
    draft.loop = rewriter->open;
    return loop_append(rewriter->program, &draft);
}

static loop *open_empty(loop_rewriter *rewriter, loop draft) {
    draft.parent = rewriter->open;
    draft.depth = rewriter->open->depth + 1;
    return rewriter->open = arena_copy(rewriter->program->arena, &draft, sizeof draft);
}

static void close_as(loop_rewriter *rewriter, loop_kind kind, loop_instr *predicate) {
    loop *inner = rewriter->open;
    rewriter->open = inner->parent;
    loop_put(rewriter, (loop_instr){.kind = kind, .predicate = predicate, .inner = inner});
}

loop *loop_open(loop_rewriter *rewriter, loop_instr *length) {
    loop *made = open_empty(rewriter, (loop){.length = length, .fused_id = LOOP_NOT_FUSED});
    made->index = loop_put(rewriter, (loop_instr){.kind = LOOP_INDEX, .dtype = SERRATE_INT64});
    return made;
}

loop *loop_open_like(loop_rewriter *rewriter, const loop *source) {
    loop draft = *source;
    draft.instrs = (loop_instr_list){0};
    draft.spread = (loop_instr_list){0};
    draft.short_length = NULL;
    draft.length = loop_rewritten(rewriter, source->length);
    draft.first = loop_rewritten(rewriter, source->first);
    draft.end = loop_rewritten(rewriter, source->end);
    loop *made = open_empty(rewriter, draft);
    for (int i = 0; i < source->spread.count; i++)
        LIST_PUSH(rewriter->program->arena, made->spread, loop_rewritten(rewriter, source->spread.items[i]));
    if (source->index) {
        made->index = loop_put(rewriter, *source->index);
        loop_replace(rewriter, source->index, made->index);
    }
    if (source == rewriter->source->rows)
        rewriter->program->rows = made;
    return made;
}

void loop_close(loop_rewriter *rewriter) {
    close_as(rewriter, LOOP_FOR, NULL);
}

void loop_open_branch(loop_rewriter *rewriter) {
    open_empty(rewriter, (loop){.fused_id = rewriter->open->fused_id});
}

void loop_close_branch(loop_rewriter *rewriter, loop_instr *condition) {
    close_as(rewriter, LOOP_BRANCH, condition);
}

void loop_rewrite_body(loop_rewriter *rewriter, const loop *source) {
    for (int i = 0; i < source->instrs.count; i++)
        if (source->instrs.items[i] != source->index)
            rewriter->rule(rewriter, source->instrs.items[i]);
}

static void copy_loop(loop_rewriter *rewriter, const loop_instr *instr) {
    loop *copy = loop_open_like(rewriter, instr->inner);
    loop_rewrite_body(rewriter, instr->inner);
    copy->short_length = loop_rewritten(rewriter, instr->inner->short_length);
    close_as(rewriter, instr->kind, loop_rewritten(rewriter, instr->predicate));
}

static loop_instr *copy_value(loop_rewriter *rewriter, const loop_instr *instr) {
    if (instr->kind == LOOP_CONST)
        return loop_const(rewriter->program, instr->dtype, instr->number);
    loop_instr *copy = loop_put(rewriter, *instr);
    for (int i = 0; i < instr->operand_count; i++)
        copy->operands[i] = loop_rewritten(rewriter, instr->operands[i]);
    copy->predicate = loop_rewritten(rewriter, instr->predicate);
    copy->twin = loop_rewritten(rewriter, instr->twin);
    return copy;
}

void loop_copy(loop_rewriter *rewriter, const loop_instr *instr) {
    if (instr->inner)
        copy_loop(rewriter, instr);
    else
        loop_replace(rewriter, instr, copy_value(rewriter, instr));
}

loop_program *loop_rewrite(const loop_program *source, loop_rule *rule, void *context) {
    arena *arena = source->arena;
    loop_program *program = arena_copy(arena, source, sizeof *source);
    program->instr_count = 0;
    program->known = (arena_map){0};
    program->rows = NULL;
    program->body = arena_copy(arena, source->body, sizeof(loop));
    program->body->instrs = (loop_instr_list){0};
    loop_rewriter rewriter = {source, program, program->body, ARENA_NEW(arena, loop_instr *, source->instr_count),
                              rule,   context};
    loop_rewrite_body(&rewriter, source->body);
    program->row_start = loop_rewritten(&rewriter, source->row_start);
    return program;
}
