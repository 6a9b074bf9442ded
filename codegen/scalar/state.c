/* The state of a fold, scan or count. */
#include "codegen/scalar/state.h"

code_state state_init(code_builder *code, const loop_instr *instr, unsigned lanes) {
    code_state state = {loop_part_count(instr)};
    for (int part = 0; part < state.count; part++) {
        element bits = instr->combiner ? instr->combiner->init[part] : ir_identity(instr->op, instr->dtype);
        state.parts[part] = emit_const(code, loop_part_dtype(instr, part), bits, lanes);
    }
    return state;
}

/* Its variables are the parts of `state`, and then those of `more`. */
static code_state apply_formula(code_builder *code, const ir_formula *formula, code_state state, code_state more) {
    LLVMValueRef values[IR_MAX_FORMULA_LINES] = {0};
    for (int i = 0; i < formula->line_count; i++) {
        const ir_formula_line *line = &formula->lines[i];
        LLVMValueRef operands[] = {values[line->operands[0]], values[line->operands[1]], values[line->operands[2]]};
        if (line->kind == IR_MAP)
            values[i] = emit_op(code, line->op, ir_formula_operand_dtype(formula, line), line->dtype, operands);
        else if (line->kind == IR_CONST)
            values[i] = emit_const(code, line->dtype, line->bits, code_lanes(state.parts[0]));
        else
            values[i] = line->bits < state.count ? state.parts[line->bits] : more.parts[line->bits - state.count];
    }
    for (int part = 0; part < state.count; part++)
        state.parts[part] = values[formula->results[part]];
    return state;
}

code_state state_merge(code_builder *code, const loop_instr *instr, code_state earlier, code_state later) {
    if (instr->combiner)
        return apply_formula(code, instr->combiner->merge, earlier, later);
    return state_of_one(emit_binary(code, instr->op, instr->dtype, earlier.parts[0], later.parts[0]));
}

code_state state_step(code_builder *code, const loop_instr *instr, code_state state, code_state operands) {
    if (loop_adds_products(instr))
        return state_of_one(
            code_call(code, "llvm.fmuladd", (LLVMValueRef[]){operands.parts[0], operands.parts[1], state.parts[0]}, 3));
    if (instr->combiner && !instr->merges)
        return apply_formula(code, instr->combiner->step, state, operands);
    return state_merge(code, instr, state, operands);
}

code_state state_select(code_builder *code, LLVMValueRef condition, code_state if_true, code_state if_false) {
    for (int part = 0; condition && part < if_true.count; part++)
        if_true.parts[part] = LLVMBuildSelect(code->builder, condition, if_true.parts[part], if_false.parts[part], "");
    return if_true;
}

code_state state_variables_from(code_builder *code, code_state initial) {
    for (int part = 0; part < initial.count; part++)
        initial.parts[part] = code_variable_from(code, initial.parts[part]);
    return initial;
}

code_state state_read(code_builder *code, code_state variables) {
    for (int part = 0; part < variables.count; part++)
        variables.parts[part] = code_read(code, variables.parts[part]);
    return variables;
}

void state_write(code_builder *code, code_state variables, code_state values) {
    for (int part = 0; part < variables.count; part++)
        code_write(code, variables.parts[part], values.parts[part]);
}
