/* The items of combinations on a CPU. Small ranks, which are all that short rows have, look their digits up. */
#include "codegen/cpu/emit.h"

#include "ir/graph/unrank.h"

#include <stdio.h>

/* This covers the pairs of 91 items, and the triples of 30. */
enum { TABLE_RANKS = 4096, TABLE_BYTES = TABLE_RANKS + CODE_MAX_LANES };

static void advance_digits(char *digits, int count) {
    int place = count - 1;
    for (; place > 0 && digits[place] + 1 == digits[place - 1]; place--)
        digits[place] = (char)(count - 1 - place);
    digits[place]++;
}

/* The highest rank comes first, since ranks fall from lane to lane. */
static LLVMValueRef digit_table(code_builder *code, unrank_digit digit) {
    char name[32];
    (void)snprintf(name, sizeof name, "digit_%d_of_%d", digit.place, digit.count);
    LLVMValueRef table = LLVMGetNamedGlobal(code->module, name);
    if (table)
        return table;
    char digits[UNRANK_MOST_DIGITS] = {0};
    for (int place = 0; place < digit.count; place++)
        digits[place] = (char)(digit.count - 1 - place);
    char entries[TABLE_BYTES] = {0};
    for (int rank = 0; rank < TABLE_RANKS; rank++, advance_digits(digits, digit.count))
        entries[TABLE_RANKS - 1 - rank] = digits[digit.place];
    LLVMValueRef all = LLVMConstStringInContext2(code->context, entries, sizeof entries, true);
    table = LLVMAddGlobal(code->module, LLVMTypeOf(all), name);
    LLVMSetInitializer(table, all);
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMPrivateLinkage);
    return table;
}

static unrank_digit digit_of(const loop_instr *instr) {
    return unrank_decode(instr->operands[2]->number);
}

/* Sets `digits` for a rank that is uniform or descending. */
static void look_up_digits(emitter *emit, const loop_instr *rank, int count, LLVMValueRef *digits) {
    code_builder *code = emit->code;
    unsigned lanes = rank->pattern == LOOP_UNIFORM ? 0 : emit->lanes;
    LLVMValueRef at = emit_arithmetic(emit, IR_OP_SUB, emit_index(emit, TABLE_RANKS - 1), emit_value(emit, rank));
    LLVMValueRef is_large = LLVMBuildICmp(code->builder, LLVMIntUGT, at, emit_index(emit, TABLE_RANKS), "");
    LLVMValueRef variables[UNRANK_MOST_DIGITS];
    for (int place = 0; place < count; place++)
        variables[place] = code_variable(code, code_int_type(code, 32, lanes));

    LLVMBasicBlockRef small = code_if_rarely(code, is_large);
    LLVMBasicBlockRef done = code_basic_block(code, "unranked");
    emit_unrank_digits(code, lanes ? emit_vector(emit, rank) : emit_value(emit, rank), count, digits);
    for (int place = 0; place < count; place++)
        code_write(code, variables[place], digits[place]);
    LLVMBuildBr(code->builder, done);

    code_continue_in(code, small);
    for (int place = 0; place < count; place++) {
        LLVMValueRef address = emit_offset(emit, digit_table(code, (unrank_digit){count, place}), at);
        LLVMValueRef bytes = LLVMBuildLoad2(code->builder, code_int_type(code, 8, lanes), address, "");
        LLVMSetAlignment(bytes, 1);
        code_write(code, variables[place], LLVMBuildZExt(code->builder, bytes, code_int_type(code, 32, lanes), ""));
    }
    code_continue_in(code, done);
    for (int place = 0; place < count; place++)
        digits[place] = code_read(code, variables[place]);
}

static bool shares_digits(const loop_instr *instr, const loop_instr *other) {
    return loop_is_unrank(other) && other->operands[0] == instr->operands[0] &&
           digit_of(other).count == digit_of(instr).count;
}

/* The first instruction of a loop to need some digits finds them for all the others. */
static void find_digits(emitter *emit, const loop_instr *instr) {
    const loop_instr_list *all = &instr->loop->instrs;
    int first = 0;
    while (!shares_digits(instr, all->items[first]))
        first++;
    if (all->items[first] != instr)
        return;
    const loop_instr *rank = instr->operands[0];
    LLVMValueRef digits[UNRANK_MOST_DIGITS];
    if (rank->pattern == LOOP_UNIFORM || rank->pattern == LOOP_DESCENDING)
        look_up_digits(emit, rank, digit_of(instr).count, digits);
    else
        emit_unrank_digits(emit->code, emit_vector(emit, rank), digit_of(instr).count, digits);
    for (int i = first; i < all->count; i++)
        if (shares_digits(instr, all->items[i]))
            emit->instrs[all->items[i]->id].digit = digits[digit_of(all->items[i]).place];
}

LLVMValueRef emit_combination_item(emitter *emit, const loop_instr *instr) {
    find_digits(emit, instr);
    const loop_instr *last = instr->operands[1];
    LLVMValueRef digit =
        code_splat(emit->code, emit->instrs[instr->id].digit, instr->pattern == LOOP_UNIFORM ? 0 : emit->lanes);
    return emit_unranked_item(emit->code,
                              last->pattern == LOOP_UNIFORM ? emit_value(emit, last) : emit_vector(emit, last), digit);
}
