/* Finds two threads that touch one byte, one of them writing, with no barrier between. A shuffle orders no memory.
 * Threads may write the same value, and atomics are not followed. */
#include "tests/cuda/ptx/machine.h"

#include <stdlib.h>

/* A history is 24 times the size of its region. */
enum { LARGEST_FOLLOWED_BYTES = 1 << 20 };

typedef struct access {
    uint32_t epoch;
    uint32_t thread : 10, clock : 22;
} access;

/* Of one byte. Two readers are kept, so that a thread which reads and then writes does not hide another. */
typedef struct ptx_history {
    access write, reads[2];
} ptx_history;

static access access_by(const ptx_machine *machine, const ptx_thread *thread) {
    return (access){machine->epoch, thread->index % MAX_THREADS,
                    thread->clocks[thread->index % WARP_SIZE] % (1U << 22)};
}

static bool came_before(const ptx_machine *machine, const ptx_thread *thread, const ptx_region *region,
                        access earlier) {
    if (earlier.epoch != machine->epoch)
        return region->is_per_block || earlier.epoch < machine->launch_epoch || earlier.epoch >= machine->block_epoch;
    return earlier.thread == thread->index || (earlier.thread / WARP_SIZE == thread->index / WARP_SIZE &&
                                               earlier.clock < thread->clocks[earlier.thread % WARP_SIZE]);
}

static void check(ptx_machine *machine, const ptx_thread *thread, const ptx_region *region, access earlier,
                  const char *verb) {
    if (!came_before(machine, thread, region, earlier))
        ptx_fail(machine, thread, "a race: thread %u of %s block %s this memory, with no barrier since", earlier.thread,
                 earlier.epoch < machine->block_epoch ? "another" : "this", verb);
}

static ptx_history *history_of(ptx_region *region) {
    if (!region->history && region->size_bytes <= LARGEST_FOLLOWED_BYTES &&
        !(region->history = calloc(region->size_bytes, sizeof *region->history)))
        abort();
    return region->history;
}

void ptx_note_read(ptx_machine *machine, const ptx_thread *thread, ptx_region *region, size_t offset,
                   size_t size_bytes) {
    ptx_history *history = history_of(region);
    access now = access_by(machine, thread);
    for (size_t i = offset; history && i < offset + size_bytes; i++) {
        check(machine, thread, region, history[i].write, "wrote");
        if (thread->frame.at->flags & FLAG_READ_ONLY && history[i].write.epoch >= machine->launch_epoch)
            ptx_fail(machine, thread, "a load through the read-only cache of what this launch wrote");
        if (!came_before(machine, thread, region, history[i].reads[0]))
            history[i].reads[1] = history[i].reads[0];
        history[i].reads[0] = now;
    }
}

void ptx_note_write(ptx_machine *machine, const ptx_thread *thread, ptx_region *region, size_t offset,
                    const uint8_t *bytes, size_t size_bytes) {
    ptx_history *history = history_of(region);
    access now = access_by(machine, thread);
    for (size_t i = offset; history && i < offset + size_bytes; i++) {
        if (region->bytes[i] == bytes[i - offset]) {
            /* Each of several writers may read the value back, and a reader cannot be told from them. */
            if (!came_before(machine, thread, region, history[i].write))
                history[i].write = (access){0};
            continue;
        }
        check(machine, thread, region, history[i].write, "wrote");
        check(machine, thread, region, history[i].reads[0], "read");
        check(machine, thread, region, history[i].reads[1], "read");
        history[i].write = now;
    }
}
