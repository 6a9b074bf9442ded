/* The linker's hash of the library or program that Serrate is part of. */
#ifndef SERRATE_CODEGEN_JIT_BUILD_ID_H
#define SERRATE_CODEGEN_JIT_BUILD_ID_H

#include <stddef.h>

typedef struct build_id_bytes {
    const void *data;  /* static */
    size_t size_bytes; /* zero if it was linked without one */
} build_id_bytes;

build_id_bytes build_id(void);

#endif
