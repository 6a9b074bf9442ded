/* LLVM's code generator for a target. */
#ifndef SERRATE_CODEGEN_LLVM_BACKEND_H
#define SERRATE_CODEGEN_LLVM_BACKEND_H

#include "codegen/llvm/target.h"

#include <llvm-c/TargetMachine.h>

/* Registers the target with LLVM, if that has not been done. */
void backend_initialize(const target *machine);

/* For one thread, to pass to LLVMDisposeTargetMachine(). */
LLVMTargetMachineRef backend_create(const target *machine);

/* As backend_create(), but it may give one that an earlier compile has passed to backend_put_back(). A CPU's takes
 * milliseconds to set up. Call both under llvm_guard_enter(). */
LLVMTargetMachineRef backend_take(const target *machine);
void backend_put_back(const target *machine, LLVMTargetMachineRef backend);

#endif
