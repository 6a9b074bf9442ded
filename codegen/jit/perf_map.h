/* Names of generated code for Linux's perf, which looks for them in /tmp/perf-PID.map. */
#ifndef SERRATE_CODEGEN_JIT_PERF_MAP_H
#define SERRATE_CODEGEN_JIT_PERF_MAP_H

#include <llvm-c/LLJIT.h>
#include <stdbool.h>
#include <stddef.h>

/* Whether SERRATE_PERF_MAP asks for the file. */
bool perf_map_is_wanted(void);

/* Lists the functions of a linked object whose symbols begin with `prefix`. `kernel_name` may be NULL.
 * A failure only costs the names, so it is not reported. */
void perf_map_add(LLVMOrcLLJITRef linker, const void *object, size_t size_bytes, const char *prefix,
                  const char *kernel_name);

#endif
