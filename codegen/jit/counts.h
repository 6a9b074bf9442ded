/* How often this process has compiled code, or loaded it from the disk cache, for any target. */
#ifndef SERRATE_CODEGEN_JIT_COUNTS_H
#define SERRATE_CODEGEN_JIT_COUNTS_H

#include <stdint.h>

void counts_add_compile(void);
void counts_add_disk_hit(void);
int64_t counts_compiles(void);
int64_t counts_disk_hits(void);

#endif
