/* The loop IR as text. It holds no addresses and says all that code is generated from. */
#include "ir/loops/loops.h"

#include <inttypes.h>

static void print_value(const loop_instr *instr, text *out) {
    if (instr->kind == LOOP_CONST)
        ir_print_element(instr->dtype, instr->number, out);
    else
        text_append(out, "%%%d", instr->id);
}

static void print_operands(const loop_instr *instr, int first, text *out) {
    for (int i = first; i < instr->operand_count; i++) {
        text_append(out, "%s ", i > first ? "," : "");
        print_value(instr->operands[i], out);
    }
}

static void print_element_of(const loop_instr *instr, text *out) {
    print_value(instr->operands[0], out);
    text_append(out, "[");
    print_value(instr->operands[1], out);
    text_append(out, "]");
}

static void print_body(const loop *loop, text *out);

static void print_range(const loop *loop, text *out) {
    text_append(out, loop->length ? " < " : " in the task's rows");
    if (loop->length)
        print_value(loop->length, out);
    if (!loop->first)
        return;
    text_append(out, ", from ");
    print_value(loop->first, out);
    text_append(out, " to ");
    print_value(loop->end, out);
}

static void print_branch(const loop_instr *branch, text *out) {
    text_append(out, "if ");
    print_value(branch->predicate, out);
    text_append(out, ":\n");
    print_body(branch->inner, out);
    text_append(out, "%*scontinue\n", 2 * (branch->inner->depth + 1), "");
}

static void print_loop(const loop *loop, text *out) {
    text_append(out, "for %%%d", loop->index->id);
    print_range(loop, out);
    if (loop->is_chunked && !loop->first)
        text_append(out, ", in chunks");
    if (loop->is_brief)
        text_append(out, ", brief");
    if (loop->folds_in_order)
        text_append(out, ", in order");
    if (loop->lanes)
        text_append(out, ", %d lanes%s", loop->lanes, loop->parent->lanes ? " flat over the block" : "");
    if (loop->by_row_length)
        text_append(out, ", or row by row from a mean of %d", loop->by_row_length);
    if (loop->is_one_step)
        text_append(out, " in one step");
    else if (loop->unroll > 1)
        text_append(out, " x %d", loop->unroll);
    if (loop->thread_items)
        text_append(out, ", over threads");
    if (loop->thread_items > 1)
        text_append(out, " x %d%s", loop->thread_items, loop->takes_vectors ? " in a vector" : "");
    if (loop->short_length && !loop->lanes)
        text_append(out, ", which may be short");
    text_append(out, ":\n");
    print_body(loop, out);
}

static const char *scratch_name(const loop_instr *scratch) {
    if (scratch->is_on_stack)
        return "stack array";
    if (scratch->is_register)
        return "register";
    return scratch->is_shared ? "shared scratch" : "scratch";
}

static const char *const task_value_names[] = {
    [TASK_FIRST_ROW] = "first row",     [TASK_ROW_COUNT] = "row count", [TASK_PHASE] = "phase",  [TASK_CHUNK] = "chunk",
    [TASK_CHUNK_COUNT] = "chunk count", [TASK_TEAM_SIZE] = "team size", [TASK_THREAD] = "thread"};

static void print_instr(const loop_instr *instr, text *out) {
    if (instr->kind != LOOP_STORE && instr->kind != LOOP_SORT && instr->kind != LOOP_TRANSPOSE &&
        instr->kind != LOOP_PREFETCH && instr->kind != LOOP_BARRIER)
        text_append(out, "%%%d: %s = ", instr->id, serrate_dtype_name(instr->dtype));
    int first_operand = 0;
    switch (instr->kind) {
    case LOOP_SLOT: text_append(out, "slot %" PRId64, loop_frame_slot(instr)); break;
    case LOOP_ADDRESS: text_append(out, "address in slot %" PRId64, loop_frame_slot(instr)); break;
    case LOOP_SCRATCH: text_append(out, "%s %" PRId64 " for", scratch_name(instr), instr->number); break;
    case LOOP_MAP:
        text_append(out, "%s", instr->is_row_position ? "position in its row of" : ir_ops[instr->op].name);
        break;
    case LOOP_LOAD:
    case LOOP_STORE:
        print_element_of(instr, out);
        if (instr->kind == LOOP_STORE)
            text_append(out, " %s=", instr->accumulates ? ir_ops[instr->op].name : "");
        first_operand = 2;
        break;
    case LOOP_PREFETCH: text_append(out, "prefetch %" PRId64 " bytes past", instr->number); break;
    case LOOP_FOLD:
        text_append(out, "%s %s", instr->merges ? "merge" : "fold", instr->combiner ? "tuple" : ir_ops[instr->op].name);
        text_append(out, "%s", loop_adds_products(instr) ? " the products of" : "");
        break;
    case LOOP_TOTAL:
        if (instr->operands[0]->combiner)
            text_append(out, "part %" PRId64 " of ", instr->number);
        text_append(out, "total");
        break;
    case LOOP_SCAN: text_append(out, "scan %s", ir_ops[instr->op].name); break;
    case LOOP_KEPT: text_append(out, "count so far"); break;
    case LOOP_SORT: text_append(out, "sort"); break;
    case LOOP_CHECK:
        text_append(out, "check %" PRId64 " with %d details of", instr->number, instr->detail_count);
        break;
    case LOOP_TASK: text_append(out, "the task's %s", task_value_names[instr->number]); break;
    case LOOP_SAVED: text_append(out, "saved totals from %" PRId64 " on, for", instr->number); break;
    case LOOP_TRANSPOSE: text_append(out, "transpose %" PRId64 " rows to, from", instr->number); break;
    case LOOP_BARRIER: text_append(out, "barrier"); break;
    case LOOP_CONST:
    case LOOP_FOR:
    case LOOP_BRANCH:
    case LOOP_INDEX: break;
    }
    print_operands(instr, first_operand, out);
    if (instr->predicate) {
        text_append(out, " if ");
        print_value(instr->predicate, out);
    }
    if (instr->twin)
        text_append(out, ", as one with %%%d", instr->twin->id);
    text_append(out, "\n");
    if (instr->combiner)
        ir_print_combiner(instr->combiner, 2 * (instr->loop->depth + 2), out);
}

static void print_body(const loop *loop, text *out) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->kind == LOOP_CONST || instr->kind == LOOP_INDEX)
            continue;
        text_append(out, "%*s", 2 * (loop->depth + 1), "");
        if (instr->kind == LOOP_BRANCH)
            print_branch(instr, out);
        else if (instr->inner)
            print_loop(instr->inner, out);
        else
            print_instr(instr, out);
    }
}

void loop_print(const loop_program *program, text *out) {
    print_body(program->body, out);
}
