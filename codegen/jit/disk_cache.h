/* Object files kept between processes. Nothing here fails: a cache that cannot be used only costs a compile. */
#ifndef SERRATE_CODEGEN_JIT_DISK_CACHE_H
#define SERRATE_CODEGEN_JIT_DISK_CACHE_H

#include "codegen/llvm/target.h"

#include <serrate/serrate.h>

/* A hash of all that decides a kernel's code, but for the target and the builds of Serrate and LLVM. */
typedef struct disk_cache_key {
    uint64_t low, high;
} disk_cache_key;

/* The object stored for this key and target, to pass to memory_free(); or NULL. */
void *disk_cache_load(disk_cache_key key, const target *machine, size_t *size_bytes);

void disk_cache_store(disk_cache_key key, const target *machine, const void *object, size_t size_bytes);

/* Sets `directory`, `disk_entries`, `disk_bytes` and `disk_limit_bytes`. It reads the whole folder. */
void disk_cache_describe(serrate_cache_info *info);

#endif
