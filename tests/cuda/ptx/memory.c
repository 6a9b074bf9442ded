/* Loads, stores and atomics, each checked for its space, bounds and alignment. */
#include "tests/cuda/ptx/machine.h"

#include <inttypes.h>
#include <string.h>

/* A generic address of a variable has its space in these bits. That of global memory is its own. */
enum { WINDOW_BITS = 40 };

typedef struct place {
    uint8_t *bytes;
    ptx_region *region; /* NULL if it is the thread's own */
    size_t offset;
} place;

static uint64_t window_of(ptx_space space) {
    return space == SPACE_GLOBAL ? 0 : (uint64_t)space << WINDOW_BITS;
}

void ptx_convert_address(ptx_thread *thread) {
    const ptx_instruction *instruction = thread->frame.at;
    uint64_t window = window_of(instruction->space);
    ptx_write(thread, 0, ptx_read(thread, 1) + (instruction->flags & FLAG_TO ? -window : window));
}

static place locate(ptx_machine *machine, ptx_thread *thread, uint64_t address, size_t size_bytes, bool is_write) {
    const ptx_launch *launch = machine->launch;
    ptx_space space = thread->frame.at->space;
    if (space == SPACE_GENERIC) {
        uint64_t window = address >> WINDOW_BITS;
        space = window > SPACE_GLOBAL && window <= SPACE_PARAM ? (ptx_space)window : SPACE_GLOBAL;
        address -= window_of(space);
    }
    place found;
    size_t number = ptx_region_number(address), index = (address >> VARIABLE_BITS) - 1, limit, alignment = size_bytes;
    if (space == SPACE_GLOBAL && number < launch->region_count && launch->regions[number]) {
        found = (place){launch->regions[number]->bytes, launch->regions[number], address - ptx_region_address(number)};
        limit = found.region->size_bytes;
    } else if (index < machine->module->variable_count && machine->module->variables[index].space == space) {
        ptx_variable *variable = &machine->module->variables[index];
        found = variable->region.bytes ? (place){variable->region.bytes, &variable->region}
                                       : (place){thread->locals + variable->thread_offset};
        found.offset = address % (1U << VARIABLE_BITS);
        limit = variable->size_bytes;
        alignment = variable->alignment;
    } else {
        ptx_fail(machine, thread, "out of bounds: the address %#" PRIx64 " is in no allocation or variable", address);
    }
    if (found.offset + size_bytes > limit)
        ptx_fail(machine, thread, "out of bounds: %zu bytes at offset %zu of %zu", size_bytes, found.offset, limit);
    if (found.offset & (size_bytes - 1) || alignment < size_bytes)
        ptx_fail(machine, thread, "misaligned: %zu bytes at offset %zu", size_bytes, found.offset);
    if (is_write && space == SPACE_CONST)
        ptx_fail(machine, thread, "a write to constant memory");
    if (found.region)
        *(is_write ? &found.region->was_written : &found.region->was_read) = true;
    found.bytes += found.offset;
    return found;
}

void ptx_load(ptx_machine *machine, ptx_thread *thread) {
    const ptx_instruction *instruction = thread->frame.at;
    size_t item_bytes = instruction->type.bits / 8U, size_bytes = item_bytes * instruction->width;
    place from = locate(machine, thread, ptx_read(thread, instruction->width), size_bytes, false);
    if (from.region)
        ptx_note_read(machine, thread, from.region, from.offset, size_bytes);
    for (int i = 0; i < instruction->width; i++) {
        uint64_t value = 0;
        memcpy(&value, from.bytes + (size_t)i * item_bytes, item_bytes);
        ptx_write(thread, i, ptx_extend(instruction->type, value));
    }
}

void ptx_store(ptx_machine *machine, ptx_thread *thread) {
    const ptx_instruction *instruction = thread->frame.at;
    size_t item_bytes = instruction->type.bits / 8U, size_bytes = item_bytes * instruction->width;
    place to = locate(machine, thread, ptx_read(thread, 0), size_bytes, true);
    uint8_t bytes[4 * sizeof(uint64_t)];
    for (int i = 0; i < instruction->width; i++)
        memcpy(bytes + (size_t)i * item_bytes, &(uint64_t){ptx_read(thread, 1 + i)}, sizeof(uint64_t));
    if (to.region)
        ptx_note_write(machine, thread, to.region, to.offset, bytes, size_bytes);
    memcpy(to.bytes, bytes, size_bytes);
}

void ptx_atomic(ptx_machine *machine, ptx_thread *thread) {
    const ptx_instruction *instruction = thread->frame.at;
    size_t size_bytes = instruction->type.bits / 8U;
    place at = locate(machine, thread, ptx_read(thread, 1), size_bytes, true);
    if (!at.region)
        ptx_fail(machine, thread, "an atomic operation on a thread's own memory");
    uint64_t in[4] = {0, ptx_read(thread, 2)};
    memcpy(&in[0], at.bytes, size_bytes);
    memcpy(at.bytes, &(uint64_t){ptx_integer_result(instruction, instruction->mode, in)}, size_bytes);
    ptx_write(thread, 0, ptx_extend(instruction->type, in[0]));
}
