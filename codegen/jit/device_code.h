/* Code for a GPU: compiled, or taken from the disk cache. The runtime loads it when it is first launched. */
#ifndef SERRATE_CODEGEN_JIT_DEVICE_CODE_H
#define SERRATE_CODEGEN_JIT_DEVICE_CODE_H

#include "codegen/llvm/target.h"
#include "ir/plan/pipeline.h"

/* All of an image but its code, which is an object of `object_bytes` and, if `size_bytes` is more, a zero. */
device_image device_code_describe(const ir_program *program, const target *machine, size_t object_bytes);

/* `loops` is the program's printed loops, which identify its code. `*out` is yours to pass to device_code_destroy(). */
serrate_status device_code_create(const ir_program *program, const char *loops, const target *machine,
                                  device_image **out, serrate_error *err);

/* Accepts NULL. */
void device_code_destroy(device_image *image);

#endif
