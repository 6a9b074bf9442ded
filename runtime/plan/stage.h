/* The contract between the runtime and generated code. */
#ifndef SERRATE_RUNTIME_PLAN_STAGE_H
#define SERRATE_RUNTIME_PLAN_STAGE_H

#include "runtime/core/memory.h"
#include "runtime/core/message.h"

/* The frame is an array of int64 that holds all that a stage is told. A buffer's slots start with its address, or with
 * its value if it is a number. Then comes the last element that a packed buffer of integers has, or else -1; and for
 * each dimension its size, or its offsets' address, and its stride. */
static inline int frame_slot_count(int rank) {
    return 2 + (2 * rank);
}

static inline int frame_last_slot(int first_slot) {
    return first_slot + 1;
}

static inline int frame_size_slot(int first_slot, int dim) {
    return first_slot + 2 + (2 * dim);
}

static inline int frame_stride_slot(int first_slot, int dim) {
    return first_slot + 3 + (2 * dim);
}

enum {
    /* Scratch reaches this far past what was asked for, so that whole vectors can be read and written. */
    STAGE_SCRATCH_PADDING = 1024,
    /* A sort of n int64 keys needs this many times their room. */
    STAGE_SORT_ROOM = 4,
    STAGE_DONE = 0,
    STAGE_NO_MEMORY = -1,
    STAGE_STOPPED = -2,
};

typedef struct stage_task stage_task;

struct stage_task {
    int64_t begin, end; /* rows */

    /* A huge row is run a phase at a time: see ir/schedule/split_chunks.c. */
    int64_t phase, chunk, chunk_count;

    int64_t streams; /* 1 if the outputs are too large to stay in cache */

    memory_buffer *scratch; /* by slot */
    /* These return NULL if there is no memory. The first replaces `scratch[slot]`; the second is one for all chunks. */
    void *(*grow_scratch)(stage_task *task, int64_t slot, int64_t size_bytes);
    void *(*shared_scratch)(stage_task *task, int64_t slot, int64_t size_bytes);
    /* What `chunk` has saved in `phase`, with room for `size_bytes`. */
    void *(*saved)(stage_task *task, int64_t phase, int64_t chunk, int64_t size_bytes);
    /* Replaces `count` keys by the positions that order them, stably. Only the first `wanted` need be right. */
    void (*sort)(int64_t *keys, int64_t count, int64_t wanted);

    int64_t details[MESSAGE_MAX_DETAILS], place[SERRATE_MAX_RANK]; /* of a failed check */

    /* stop_is_wanted(). Only the JIT's code calls it, so a library's code suits runtimes that lack it. */
    bool (*should_stop)(void);
};

/* Room for `size_bytes` in a scratch, or NULL. Even an empty row gets an address. */
static inline void *stage_scratch(stage_task *task, int64_t slot, int64_t size_bytes) {
    const memory_buffer *own = &task->scratch[slot];
    return (uint64_t)size_bytes < own->capacity_bytes ? own->data : task->grow_scratch(task, slot, size_bytes);
}

/* Returns STAGE_DONE, STAGE_NO_MEMORY, STAGE_STOPPED, or one more than the number of the check that failed. */
typedef int64_t (*stage_function)(const int64_t *frame, stage_task *task);

/* If the call is stopped meanwhile, the wanted positions are valid but in no order. */
void stage_sort(int64_t *keys, int64_t count, int64_t wanted);

#endif
