/* Device memory and copies. No address is given out twice. All host memory counts as pinned, the strictest case: a
 * copy has not finished with it until the host has waited. */
#include "tests/cuda/stand_in/driver.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ALLOCATIONS = 1 << 18 };

typedef struct allocation {
    ptx_region region; /* first, so that it leads back here */
    progress reads, writes;
} allocation;

typedef struct transfer {
    struct transfer *next;
    operation copy;
    void *destination;  /* of a download */
    const void *source; /* of an upload */
    size_t size_bytes;
    uint8_t bytes[];
} transfer;

static ptx_region *regions[MAX_DEVICES][MAX_ALLOCATIONS];
static size_t region_count;
static transfer *transfers;

static ptx_region **current_regions(void) {
    return regions[context_device(context_current())];
}

ptx_region *const *memory_regions(size_t *count) {
    *count = region_count;
    return current_regions();
}

static CUresult note_use(allocation *used, const operation *user, bool is_write) {
    REQUIRE(progress_covers(user->after, &used->writes), CUDA_ERROR_ILLEGAL_STATE,
            "it uses memory that another stream writes, and nothing orders the two");
    REQUIRE(!is_write || progress_covers(user->after, &used->reads), CUDA_ERROR_ILLEGAL_STATE,
            "it writes memory that another stream reads, and nothing orders the two");
    (is_write ? &used->writes : &used->reads)->done[user->stream] = user->number;
    return CUDA_SUCCESS;
}

CUresult memory_note_launch(const operation *launch) {
    CUresult result = CUDA_SUCCESS;
    for (ptx_region **all = current_regions(), **at = all; at < all + region_count; at++) {
        ptx_region *region = *at;
        if (!region)
            continue;
        if ((region->was_read || region->was_written) && result == CUDA_SUCCESS)
            result = note_use((allocation *)region, launch, region->was_written);
        region->was_read = region->was_written = false;
    }
    return result;
}

static CUresult allocate(CUdeviceptr *out, size_t size_bytes) {
    CUcontext context = context_current();
    CHECK(graph_check_unsafe_call());
    REQUIRE(size_bytes > 0, CUDA_ERROR_INVALID_VALUE, "the size is zero");
    REQUIRE(region_count < MAX_ALLOCATIONS, CUDA_ERROR_OUT_OF_MEMORY, "the stand-in has no more addresses");
    int64_t free_bytes = stand_in.memory_bytes - context->allocated_bytes;
    bool fits = free_bytes > 0 && size_bytes <= (size_t)free_bytes && size_bytes >> PTX_REGION_BITS == 0;
    allocation *made = fits ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return call_refuse(CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
    made->region = ptx_region_create(size_bytes);
    current_regions()[region_count] = &made->region;
    *out = ptx_region_address(region_count++);
    context->allocated_bytes += (int64_t)size_bytes;
    stand_in_seen.allocated_bytes += (int64_t)size_bytes;
    stand_in_seen.allocations++;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    CALL(NEEDS_CONTEXT, allocate(dptr, bytesize));
}

static CUresult find_allocation(CUdeviceptr address, allocation **out, size_t *offset) {
    size_t number = ptx_region_number(address);
    REQUIRE(number < region_count && current_regions()[number], CUDA_ERROR_INVALID_VALUE,
            "%#llx is in no allocation of this device", address);
    *out = (allocation *)current_regions()[number];
    *offset = address - ptx_region_address(number);
    return CUDA_SUCCESS;
}

static CUresult free_memory(CUdeviceptr address) {
    allocation *freed;
    size_t offset;
    CHECK(graph_check_unsafe_call());
    CHECK(find_allocation(address, &freed, &offset));
    REQUIRE(offset == 0, CUDA_ERROR_INVALID_VALUE, "%#llx is not the start of its allocation", address);
    REQUIRE(progress_covers(stream_host_progress(), &freed->reads) &&
                progress_covers(stream_host_progress(), &freed->writes),
            CUDA_ERROR_ILLEGAL_STATE, "the memory may still be in use");
    context_current()->allocated_bytes -= (int64_t)freed->region.size_bytes;
    stand_in_seen.allocated_bytes -= (int64_t)freed->region.size_bytes;
    stand_in_seen.allocations--;
    current_regions()[ptx_region_number(address)] = NULL;
    ptx_region_destroy(&freed->region);
    free(freed);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, free_memory(dptr));
}

/* ---- Copies ---- */

static CUresult reach(CUdeviceptr address, size_t size_bytes, const operation *copy, bool is_write, uint8_t **out) {
    allocation *reached;
    size_t offset;
    CHECK(find_allocation(address, &reached, &offset));
    size_t limit = reached->region.size_bytes;
    REQUIRE(offset <= limit && size_bytes <= limit - offset, CUDA_ERROR_INVALID_VALUE,
            "%zu bytes at offset %zu overrun an allocation of %zu", size_bytes, offset, limit);
    *out = reached->region.bytes + offset;
    return note_use(reached, copy, is_write);
}

/* Exactly one of `destination` and `source` is the host's end. */
static CUresult start_transfer(CUdeviceptr address, void *destination, const void *source, size_t size_bytes,
                               CUstream stream) {
    uintptr_t host = (uintptr_t)destination | (uintptr_t)source;
    REQUIRE(host && ptx_region_number(host) >= region_count, CUDA_ERROR_INVALID_VALUE, "that is no host memory");
    operation copy;
    uint8_t *bytes;
    CHECK(stream_enqueue(stream, &copy));
    CHECK(reach(address, size_bytes, &copy, source != NULL, &bytes));
    stand_in_seen.copies++;
    stand_in_seen.host_bytes += (int64_t)size_bytes;
    transfer *started = malloc(sizeof *started + size_bytes);
    if (!started)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (source)
        memcpy(bytes, source, size_bytes);
    *started = (transfer){NULL, copy, destination, source, size_bytes};
    memcpy(started->bytes, bytes, size_bytes);
    transfer **end = &transfers;
    while (*end)
        end = &(*end)->next;
    *end = started;
    return CUDA_SUCCESS;
}

CUresult memory_complete_transfers(void) {
    bool was_left_alone = true;
    for (transfer **link = &transfers, *at; (at = *link);) {
        if (stream_host_progress()->done[at->copy.stream] < at->copy.number) {
            link = &at->next;
            continue;
        }
        if (at->destination)
            memcpy(at->destination, at->bytes, at->size_bytes);
        else
            was_left_alone &= memcmp(at->source, at->bytes, at->size_bytes) == 0;
        *link = at->next;
        free(at);
    }
    REQUIRE(was_left_alone, CUDA_ERROR_ILLEGAL_STATE, "the host changed memory before its upload had finished");
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream) {
    CALL(NEEDS_CONTEXT, start_transfer(dstDevice, NULL, srcHost, ByteCount, hStream));
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    CALL(NEEDS_CONTEXT, start_transfer(srcDevice, dstHost, NULL, ByteCount, hStream));
}

typedef struct copy_node {
    CUdeviceptr to, from;
    size_t size_bytes;
} copy_node;

static CUresult copy_within(const void *arguments, CUstream stream) {
    const copy_node *node = arguments;
    CUdeviceptr to = node->to, from = node->from;
    size_t size_bytes = node->size_bytes;
    int id;
    CHECK(stream_find(stream, &id));
    if (graph_capturing(id))
        return graph_add(graph_capturing(id), copy_within, node, sizeof *node);
    stand_in_seen.copies++;
    REQUIRE(to + size_bytes <= from || from + size_bytes <= to, CUDA_ERROR_INVALID_VALUE, "the two ends overlap");
    operation copy;
    uint8_t *to_bytes, *from_bytes;
    CHECK(stream_enqueue(stream, &copy));
    CHECK(reach(from, size_bytes, &copy, false, &from_bytes));
    CHECK(reach(to, size_bytes, &copy, true, &to_bytes));
    memcpy(to_bytes, from_bytes, size_bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    CALL(NEEDS_CONTEXT, copy_within(&(copy_node){dstDevice, srcDevice, ByteCount}, hStream));
}
