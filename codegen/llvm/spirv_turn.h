/* Compiles for SPIR-V take turns, and each starts as if it were the process's first. */
#ifndef SERRATE_CODEGEN_LLVM_SPIRV_TURN_H
#define SERRATE_CODEGEN_LLVM_SPIRV_TURN_H

void spirv_turn_begin(void);
void spirv_turn_end(void);

#endif
