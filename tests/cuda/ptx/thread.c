/* One thread's steps. */
#include "tests/cuda/ptx/machine.h"

#include <string.h>

static void pack(ptx_thread *thread) {
    const ptx_instruction *instruction = thread->frame.at;
    ptx_type part = {KIND_UNSIGNED, (uint8_t)(instruction->type.bits / instruction->width)};
    uint64_t whole = 0;
    for (int i = 0; i < instruction->width; i++)
        whole |= ptx_extend(part, ptx_read(thread, 1 + i)) << (i * part.bits);
    ptx_write(thread, 0, whole);
}

static void unpack(ptx_thread *thread) {
    const ptx_instruction *instruction = thread->frame.at;
    ptx_type part = {KIND_UNSIGNED, (uint8_t)(instruction->type.bits / instruction->width)};
    uint64_t whole = ptx_read(thread, instruction->width);
    for (int i = 0; i < instruction->width; i++)
        ptx_write(thread, i, ptx_extend(part, whole >> (i * part.bits)));
}

/* Copies operand `n` of the call that the thread is at to the callee's parameter, or back. */
static void pass(ptx_machine *machine, ptx_thread *thread, uint32_t n, bool is_result) {
    const ptx_instruction *call = thread->frame.at;
    const ptx_variable *variables = machine->module->variables;
    const ptx_variable *outer = &variables[(call->operands[n].addend >> VARIABLE_BITS) - 1];
    const ptx_variable *inner = &variables[call->callee->first_parameter + n];
    if (outer->size_bytes != inner->size_bytes)
        ptx_fail(machine, thread, "an argument of the wrong size");
    memcpy(thread->locals + (is_result ? outer : inner)->thread_offset,
           thread->locals + (is_result ? inner : outer)->thread_offset, inner->size_bytes);
}

static void call(ptx_machine *machine, ptx_thread *thread) {
    const ptx_function *callee = thread->frame.at->callee;
    bool is_active = thread->frame.function == callee;
    for (int i = 0; i < thread->depth; i++)
        is_active |= thread->callers[i].function == callee;
    if (!callee->code || callee->is_kernel || is_active || thread->depth == MAX_CALL_DEPTH)
        ptx_fail(machine, thread, "a call that is recursive, too deep, or of no defined function");
    for (uint32_t i = callee->has_result; i < callee->parameter_count; i++)
        pass(machine, thread, i, false);
    uint64_t *registers = thread->frame.registers + thread->frame.function->slot_count;
    memcpy(registers, thread->frame.registers, FIRST_FREE_SLOT * sizeof *registers);
    thread->callers[thread->depth++] = thread->frame;
    thread->frame = (ptx_frame){callee, callee->code, registers};
}

static void return_to_caller(ptx_machine *machine, ptx_thread *thread) {
    thread->frame = thread->callers[--thread->depth];
    if (thread->frame.at->callee->has_result)
        pass(machine, thread, 0, true);
}

static void compute(ptx_thread *thread) {
    const ptx_instruction *instruction = thread->frame.at;
    uint64_t in[] = {ptx_read(thread, 1), ptx_read(thread, 2), ptx_read(thread, 3), ptx_read(thread, 4)};
    ptx_write(thread, 0,
              instruction->is_float         ? ptx_float_result(instruction, in)
              : instruction->op == OP_CARRY ? ptx_carry_result(instruction, in, &thread->carry)
                                            : ptx_integer_result(instruction, instruction->op, in));
}

void ptx_run_thread(ptx_machine *machine, ptx_thread *thread) {
    for (;;) {
        const ptx_instruction *instruction = thread->frame.at;
        if ((thread->frame.registers[instruction->guard] & 1) == instruction->skipped_on) {
            thread->frame.at++;
            continue;
        }
        switch (instruction->op) {
        case OP_PACK: pack(thread); break;
        case OP_UNPACK: unpack(thread); break;
        case OP_CVTA: ptx_convert_address(thread); break;
        case OP_LD: ptx_load(machine, thread); break;
        case OP_ST: ptx_store(machine, thread); break;
        case OP_ATOM: ptx_atomic(machine, thread); break;
        case OP_BRA: thread->frame.at = &thread->frame.function->code[instruction->target]; continue;
        case OP_CALL: call(machine, thread); continue;
        case OP_RET:
        case OP_EXIT:
            thread->has_ended = instruction->op == OP_EXIT || thread->depth == 0;
            if (thread->has_ended)
                return;
            return_to_caller(machine, thread);
            break;
        case OP_TRAP: ptx_fail(machine, thread, "a trap");
        case OP_BARRIER:
        case OP_WARP_SYNC:
        case OP_SHFL:
        case OP_VOTE: return;
        default: compute(thread); break;
        }
        thread->frame.at++;
    }
}
