/* The state of a fold, scan or count, for every target: one value for a monoid, and several for a combiner. */
#ifndef SERRATE_CODEGEN_SCALAR_STATE_H
#define SERRATE_CODEGEN_SCALAR_STATE_H

#include "codegen/scalar/ops.h"
#include "ir/loops/loops.h"

/* Its parts are values of one width, or else the variables that hold such. */
typedef struct code_state {
    int count;
    LLVMValueRef parts[IR_MAX_PARTS];
} code_state;

static inline code_state state_of_one(LLVMValueRef value) {
    return (code_state){1, {value}};
}

/* The state of no items. */
code_state state_init(code_builder *code, const loop_instr *instr, unsigned lanes);

/* After one more iteration, whose `operands` have the width of the state. */
code_state state_step(code_builder *code, const loop_instr *instr, code_state state, code_state operands);

code_state state_merge(code_builder *code, const loop_instr *instr, code_state earlier, code_state later);

/* A NULL condition always holds. */
code_state state_select(code_builder *code, LLVMValueRef condition, code_state if_true, code_state if_false);

/* As code_variable_from(), code_read() and code_write(). */
code_state state_variables_from(code_builder *code, code_state initial);
code_state state_read(code_builder *code, code_state variables);
void state_write(code_builder *code, code_state variables, code_state values);

#endif
