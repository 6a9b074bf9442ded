/* A launch under way. One block runs at a time, and one of its threads at a time, until that thread has to wait. */
#ifndef SERRATE_TESTS_CUDA_PTX_MACHINE_H
#define SERRATE_TESTS_CUDA_PTX_MACHINE_H

#include "tests/cuda/ptx/program.h"

#include <setjmp.h>

enum { WARP_SIZE = 32, MAX_THREADS = 1024, MAX_CALL_DEPTH = 8 };

typedef struct ptx_frame {
    const ptx_function *function;
    const ptx_instruction *at;
    uint64_t *registers;
} ptx_frame;

typedef struct ptx_thread {
    uint32_t index;
    ptx_frame frame, callers[MAX_CALL_DEPTH];
    int depth;
    bool carry, has_ended;
    uint8_t *locals;
    /* For each lane of its warp, how many of that lane's warp barriers this thread knows to have passed. */
    uint32_t clocks[WARP_SIZE];
} ptx_thread;

typedef struct ptx_machine {
    const ptx_launch *launch;
    ptx_module *module;
    uint32_t block;
    size_t registers_per_thread;
    ptx_thread *threads;
    /* An epoch is a stretch of one block between two barriers. They count up through the process's life. */
    uint32_t launch_epoch, block_epoch, epoch;
    ptx_fault *fault;
    jmp_buf failed;
} ptx_machine;

/* Ends the launch, and blames the instruction that `thread` is at. */
_Noreturn void ptx_fail(ptx_machine *machine, const ptx_thread *thread, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline uint64_t ptx_read(const ptx_thread *thread, int operand) {
    const ptx_operand *read = &thread->frame.at->operands[operand];
    return thread->frame.registers[read->slot] + read->addend;
}

static inline void ptx_write(ptx_thread *thread, int operand, uint64_t value) {
    thread->frame.registers[thread->frame.at->operands[operand].slot] = value;
}

/* Runs until the thread has ended, or is at an instruction that involves other threads. */
void ptx_run_thread(ptx_machine *machine, ptx_thread *thread);

/* The instructions on memory. */
void ptx_convert_address(ptx_thread *thread);
void ptx_load(ptx_machine *machine, ptx_thread *thread);
void ptx_store(ptx_machine *machine, ptx_thread *thread);
void ptx_atomic(ptx_machine *machine, ptx_thread *thread);

/* Fail if another thread's access to these bytes is not ordered before this one. */
void ptx_note_read(ptx_machine *machine, const ptx_thread *thread, ptx_region *region, size_t offset,
                   size_t size_bytes);
void ptx_note_write(ptx_machine *machine, const ptx_thread *thread, ptx_region *region, size_t offset,
                    const uint8_t *bytes, size_t size_bytes);

#endif
