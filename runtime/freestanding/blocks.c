/* A block goes to the first gap that holds it, or else after the last. So blocks never reach further than the sum of
 * their sizes, which is what lets a query promise that a call will fit. */
#include "runtime/freestanding/blocks.h"

#include "runtime/core/util.h"

#include <inttypes.h>
#include <serrate/freestanding.h>

/* Of a header, and so the alignment of every block. */
enum { UNIT_BYTES = 16 };

typedef struct header {
    size_t size_bytes; /* with the header */
    bool is_free;
} header;

static struct {
    char *given;
    size_t given_bytes;
    size_t first, top;    /* where the blocks start and end */
    int64_t wanted_bytes; /* unless zero, what would have spared the last refusal */
} workspace;

static header *block_at(size_t offset) {
    return (void *)(workspace.given + offset);
}

/* Joins free neighbours, and gives those at the end back to the rest. */
static void join_gaps(void) {
    for (size_t at = workspace.first; at < workspace.top; at += block_at(at)->size_bytes) {
        header *gap = block_at(at);
        while (gap->is_free && at + gap->size_bytes < workspace.top && block_at(at + gap->size_bytes)->is_free)
            gap->size_bytes += block_at(at + gap->size_bytes)->size_bytes;
        if (gap->is_free && at + gap->size_bytes == workspace.top)
            workspace.top = at;
    }
}

serrate_status serrate_workspace_set(void *memory, size_t size_bytes, serrate_error *err) {
    if (size_bytes > 0)
        NEED(memory, err);
    if (memory == workspace.given)
        join_gaps();
    if (memory != workspace.given || workspace.top == workspace.first)
        workspace.top = workspace.first = (size_t)(0 - (uintptr_t)memory) % UNIT_BYTES;
    else if (size_bytes < workspace.top)
        return error_set(err, SERRATE_BAD_CALL, "the workspace cannot shrink while tensors take %zu bytes of it",
                         workspace.top);
    workspace.given = memory;
    workspace.given_bytes = size_bytes;
    return SERRATE_OK;
}

int64_t blocks_cost_bytes(int64_t size_bytes) {
    return size_bytes < INT64_MAX / 2 ? (size_bytes + UNIT_BYTES + UNIT_BYTES - 1) & -UNIT_BYTES : INT64_MAX;
}

int64_t blocks_workspace_bytes(void) {
    return (int64_t)workspace.given_bytes;
}

int64_t blocks_used_bytes(void) {
    join_gaps();
    return (int64_t)(workspace.top - workspace.first) + UNIT_BYTES;
}

memory_buffer blocks_rest(void) {
    join_gaps();
    if (workspace.top >= workspace.given_bytes)
        return (memory_buffer){0};
    return (memory_buffer){workspace.given + workspace.top, workspace.given_bytes - workspace.top};
}

void blocks_refuse(int64_t size_bytes) {
    workspace.wanted_bytes = saturating_add(blocks_used_bytes(), size_bytes);
}

void memory_explain_refusal(serrate_error *err) {
    if (workspace.wanted_bytes)
        error_append(err, ": the workspace has %zu bytes, and needs at least %" PRId64, workspace.given_bytes,
                     workspace.wanted_bytes);
    workspace.wanted_bytes = 0;
}

memory_buffer memory_take_buffer(size_t size_bytes) {
    int64_t cost_bytes = blocks_cost_bytes((int64_t)(size_bytes < PTRDIFF_MAX ? size_bytes : PTRDIFF_MAX));
    size_t wanted = saturating_size(cost_bytes);
    size_t rest_bytes = blocks_rest().capacity_bytes;
    size_t at = workspace.first;
    while (at < workspace.top && !(block_at(at)->is_free && block_at(at)->size_bytes >= wanted))
        at += block_at(at)->size_bytes;
    if (at == workspace.top && (wanted > rest_bytes || wanted == PTRDIFF_MAX)) {
        blocks_refuse(cost_bytes);
        return (memory_buffer){0};
    }
    if (at == workspace.top)
        workspace.top += wanted;
    else if (block_at(at)->size_bytes > wanted)
        *block_at(at + wanted) = (header){block_at(at)->size_bytes - wanted, true};
    *block_at(at) = (header){wanted, false};
    return (memory_buffer){workspace.given + at + UNIT_BYTES, size_bytes};
}

void *memory_allocate(size_t size_bytes) {
    void *block = memory_take_buffer(size_bytes).data;
    return block ? memset(block, 0, size_bytes) : NULL;
}

/* It may be in an earlier workspace. */
void memory_free(void *block) {
    if (!block)
        return;
    header *own = (void *)((char *)block - UNIT_BYTES);
    own->is_free = true;
}

void memory_return_buffer(memory_buffer buffer) {
    memory_free(buffer.data);
}
