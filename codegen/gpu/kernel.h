/* The kernels of a program for a GPU. */
#ifndef SERRATE_CODEGEN_GPU_KERNEL_H
#define SERRATE_CODEGEN_GPU_KERNEL_H

#include "codegen/llvm/builder.h"
#include "ir/plan/pipeline.h"

serrate_status gpu_add_kernels(code_builder *code, const ir_program *program, serrate_error *err);

/* Links in the functions of CUDA's libdevice that the module calls, if there are any. */
serrate_status gpu_link_libdevice(code_builder *code, serrate_error *err);

#endif
