/* The tools for rewriting the loop IR, on a program made by hand. */
#include "ir/loops/rewrite.h"
#include "tests/support/testing.h"

static loop_instr *add(loop_program *program, loop_kind kind, int64_t number, int count, loop_instr **operands) {
    return loop_add(
        program,
        &(loop_instr){
            .kind = kind, .dtype = SERRATE_INT64, .number = number, .operand_count = count, .operands = operands});
}

/* a[3 * i + j] = j, for i < n and j < 2. */
static loop_program *make_program(arena *arena) {
    loop_program *program = loop_create_program(arena, FORM_PLAIN);
    loop_instr *address = add(program, LOOP_ADDRESS, 0, 0, NULL);
    loop *outer = loop_add_loop(program, program->body, add(program, LOOP_SLOT, 1, 0, NULL), 1);
    loop *inner = loop_add_loop(program, outer, loop_const(program, SERRATE_INT64, 2), 1);
    loop_instr *start = loop_binary(program, IR_OP_MUL, outer->index, loop_const(program, SERRATE_INT64, 3));
    loop_instr *element = loop_binary(program, IR_OP_ADD, start, inner->index);
    add(program, LOOP_STORE, 0, 3, (loop_instr *[]){address, element, inner->index});
    loop_sort(program);
    return program;
}

static bool is_pair(const loop_instr *instr) {
    return instr->inner && instr->inner->length->kind == LOOP_CONST;
}

static void unroll_pairs(loop_rewriter *rewriter, const loop_instr *instr) {
    for (int64_t step = 0; is_pair(instr) && step < 2; step++) {
        loop_replace(rewriter, instr->inner->index, loop_const(rewriter->program, SERRATE_INT64, step));
        loop_rewrite_body(rewriter, instr->inner);
    }
    if (!is_pair(instr))
        loop_copy(rewriter, instr);
}

/* Each loop of a run-time length becomes one over tiles of 8, around one over a tile. */
static void tile(loop_rewriter *rewriter, const loop_instr *instr) {
    if (!instr->inner || is_pair(instr)) {
        loop_copy(rewriter, instr);
        return;
    }
    loop_program *program = rewriter->program;
    loop_instr *length = loop_rewritten(rewriter, instr->inner->length);
    loop_instr *size = loop_const(program, SERRATE_INT64, 8);
    loop_instr *padded = loop_binary(program, IR_OP_ADD, length, loop_const(program, SERRATE_INT64, 7));
    const loop *tiles = loop_open(rewriter, loop_binary(program, IR_OP_DIV, padded, size));
    loop *within = loop_open_like(rewriter, instr->inner);
    within->first = loop_binary(program, IR_OP_MUL, tiles->index, size);
    within->end = loop_binary(program, IR_OP_MIN, loop_binary(program, IR_OP_ADD, within->first, size), length);
    loop_rewrite_body(rewriter, instr->inner);
    loop_close(rewriter);
    loop_close(rewriter);
}

typedef struct rewrite_case {
    const char *name;
    loop_rule *rule;
    const char *expected;
} rewrite_case;

static rewrite_case cases[] = {
    {"clone", loop_copy,
     "  %0: int64 = address in slot 0\n"
     "  %1: int64 = slot 1\n"
     "  for %4 < %1:\n"
     "    %5: int64 = mul %4, 3\n"
     "    for %6 < 2:\n"
     "      %7: int64 = add %5, %6\n"
     "      %0[%7] = %6\n"},
    {"unroll", unroll_pairs,
     "  %0: int64 = address in slot 0\n"
     "  %1: int64 = slot 1\n"
     "  for %4 < %1:\n"
     "    %5: int64 = mul %4, 3\n"
     "    %7: int64 = add %5, 0\n"
     "    %0[%7] = 0\n"
     "    %10: int64 = add %5, 1\n"
     "    %0[%10] = 1\n"},
    {"tile", tile,
     "  %0: int64 = address in slot 0\n"
     "  %1: int64 = slot 1\n"
     "  %6: int64 = add %1, 7\n"
     "  %7: int64 = div %6, 8\n"
     "  for %8 < %7:\n"
     "    %10: int64 = mul %8, 8\n"
     "    %11: int64 = add %10, 8\n"
     "    %12: int64 = min %11, %1\n"
     "    for %9 < %1, from %10 to %12:\n"
     "      %13: int64 = mul %9, 3\n"
     "      for %14 < 2:\n"
     "        %15: int64 = add %13, %14\n"
     "        %0[%15] = %14\n"},
};

typedef struct trial {
    const rewrite_case *tested;
    arena arena;
    text before, rewritten, after;
} trial;

static void rewrite_and_print(void *context) {
    trial *run = context;
    run->before.arena = run->rewritten.arena = run->after.arena = &run->arena;
    const loop_program *source = make_program(&run->arena);
    loop_print(source, &run->before);
    const loop_program *rewritten = loop_rewrite(source, run->tested->rule, NULL);
    loop_verify(rewritten);
    loop_print(rewritten, &run->rewritten);
    loop_print(source, &run->after);
}

static void builds_a_new_program(void **state) {
    trial run = {*state};
    serrate_error err;
    assert_ok(arena_try(&run.arena, rewrite_and_print, &run, &err), &err);
    assert_string_equal(run.rewritten.chars, run.tested->expected);
    assert_string_equal(run.after.chars, run.before.chars);
    arena_clear(&run.arena);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, builds_a_new_program, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
