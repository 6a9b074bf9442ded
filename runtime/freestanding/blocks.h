/* The workspace as a row of blocks, from which runtime/core/memory.h is served. */
#ifndef SERRATE_RUNTIME_FREESTANDING_BLOCKS_H
#define SERRATE_RUNTIME_FREESTANDING_BLOCKS_H

#include "runtime/core/error.h"
#include "runtime/core/memory.h"

/* What a block takes of the workspace, at most. */
int64_t blocks_cost_bytes(int64_t size_bytes);

int64_t blocks_workspace_bytes(void);

/* How far into the workspace the last block reaches, allowing for any alignment. */
int64_t blocks_used_bytes(void);

/* All that lies past the last block. It is free to use until the next block is taken. */
memory_buffer blocks_rest(void);

/* Notes that blocks_rest() should have had this size, for memory_explain_refusal(). */
void blocks_refuse(int64_t size_bytes);

#endif
