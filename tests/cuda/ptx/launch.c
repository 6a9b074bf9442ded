/* Runs a launch's blocks, and each block's threads, in a shuffled order; and brings threads together at barriers,
 * shuffles and votes. Unlike a device, it does not excuse a thread that has ended from any of them. */
#include "tests/cuda/ptx/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct scheduler {
    ptx_machine machine;
    uint64_t random;
    uint64_t *registers;
    uint8_t *locals;
    ptx_thread *ready[MAX_THREADS];
    uint32_t ready_count, at_barrier_count;
    uint32_t waiting_lanes[MAX_THREADS / WARP_SIZE]; /* of each warp, those that wait for others in it */
} scheduler;

void ptx_fail(ptx_machine *machine, const ptx_thread *thread, const char *format, ...) {
    char problem[160], message[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    snprintf(message, sizeof message, "%s; in thread %u of block %u of %s", problem, thread->index, machine->block,
             machine->launch->kernel->name);
    ptx_blame(machine->fault, machine->module, thread->frame.at->text, message);
    longjmp(machine->failed, 1);
}

static uint32_t random_below(scheduler *s, uint32_t limit) {
    s->random = s->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((s->random >> 32) * limit >> 32);
}

static void resume(scheduler *s, ptx_thread *thread) {
    thread->frame.at++;
    s->ready[s->ready_count++] = thread;
}

/* ---- Warps ---- */

#define FOR_LANES(lane, mask) \
    for (uint32_t left = (mask), lane; left && ((lane) = (uint32_t)__builtin_ctz(left), true); left &= left - 1)

static uint32_t members_of(const ptx_thread *thread) {
    ptx_op op = thread->frame.at->op;
    return (uint32_t)ptx_read(thread, op == OP_SHFL ? 4 : op == OP_VOTE ? 2 : 0);
}

/* The lane that a shuffle reads: its own, if the one it names is past the end of its segment. */
static uint32_t source_lane(const ptx_thread *thread) {
    int lane = (int)(thread->index % WARP_SIZE), b = (int)(ptx_read(thread, 2) % WARP_SIZE);
    int segment = (int)((ptx_read(thread, 3) >> 8) % WARP_SIZE);
    int bound = (lane & segment) | ((int)(ptx_read(thread, 3) % WARP_SIZE) & ~segment);
    ptx_mode mode = thread->frame.at->mode;
    int source = mode == MODE_UP          ? lane - b
                 : mode == MODE_DOWN      ? lane + b
                 : mode == MODE_BUTTERFLY ? lane ^ b
                                          : (lane & segment) | (b & ~segment);
    return (uint32_t)((mode == MODE_UP ? source >= bound : source <= bound) ? source : lane);
}

static void shuffle(scheduler *s, ptx_thread *warp, uint32_t members) {
    uint32_t values[WARP_SIZE];
    FOR_LANES(lane, members)
    values[lane] = (uint32_t)ptx_read(&warp[lane], 1);
    FOR_LANES(lane, members) {
        uint32_t source = source_lane(&warp[lane]);
        if (!(members >> source & 1))
            ptx_fail(&s->machine, &warp[lane], "a shuffle reads lane %u, outside its mask %#x", source, members);
        ptx_write(&warp[lane], 0, values[source]);
    }
}

static void vote(ptx_thread *warp, uint32_t members, ptx_mode mode) {
    uint32_t ballot = 0;
    FOR_LANES(lane, members)
    ballot |= (uint32_t)(ptx_read(&warp[lane], 1) & 1) << lane;
    FOR_LANES(lane, members)
    ptx_write(&warp[lane], 0, mode == MODE_ALL ? ballot == members : mode == MODE_ANY ? ballot != 0 : ballot);
}

static void share_clocks(ptx_thread *warp, uint32_t members) {
    uint32_t latest[WARP_SIZE] = {0};
    FOR_LANES(lane, members) {
        warp[lane].clocks[lane]++;
        for (int i = 0; i < WARP_SIZE; i++)
            latest[i] = warp[lane].clocks[i] > latest[i] ? warp[lane].clocks[i] : latest[i];
    }
    FOR_LANES(lane, members)
    memcpy(warp[lane].clocks, latest, sizeof latest);
}

/* Members must come with the same mask and the same kind of instruction, though not from the same line. */
static void arrive_in_warp(scheduler *s, ptx_thread *thread) {
    const ptx_instruction *instruction = thread->frame.at;
    uint32_t members = members_of(thread), own = 1U << thread->index % WARP_SIZE;
    uint32_t *waiting = &s->waiting_lanes[thread->index / WARP_SIZE];
    ptx_thread *warp = thread - thread->index % WARP_SIZE;
    if (!(members & own))
        ptx_fail(&s->machine, thread, "the thread is not in its own mask %#x", members);
    *waiting |= own;
    if ((*waiting & members) != members)
        return;
    FOR_LANES(lane, members) {
        const ptx_instruction *other = warp[lane].frame.at;
        if (other->op != instruction->op || other->mode != instruction->mode || members_of(&warp[lane]) != members)
            return;
    }
    if (instruction->op == OP_SHFL)
        shuffle(s, warp, members);
    else if (instruction->op == OP_VOTE)
        vote(warp, members, instruction->mode);
    else
        share_clocks(warp, members);
    *waiting &= ~members;
    FOR_LANES(lane, members)
    resume(s, &warp[lane]);
}

/* ---- Blocks ---- */

static uint32_t next_epoch(void) {
    static uint32_t epoch;
    return ++epoch;
}

static void arrive_at_barrier(scheduler *s, const ptx_thread *thread) {
    ptx_machine *machine = &s->machine;
    if (++s->at_barrier_count < machine->launch->thread_count)
        return;
    const ptx_instruction *barrier = thread->frame.at;
    uint64_t number = ptx_read(thread, 0);
    for (uint32_t i = 0; i < s->at_barrier_count; i++) {
        ptx_thread *other = &machine->threads[i];
        bool is_aligned = (barrier->flags | other->frame.at->flags) & FLAG_ALIGNED;
        if (ptx_read(other, 0) != number || (is_aligned && other->frame.at != barrier))
            ptx_fail(machine, other, "the threads of a block wait at different barriers");
        resume(s, other);
    }
    s->at_barrier_count = 0;
    machine->epoch = next_epoch();
}

static void start_block(scheduler *s) {
    ptx_machine *machine = &s->machine;
    const ptx_launch *launch = machine->launch;
    machine->block_epoch = machine->epoch = next_epoch();
    for (size_t i = 0; i < machine->module->variable_count; i++) {
        ptx_variable *variable = &machine->module->variables[i];
        if (variable->space == SPACE_SHARED)
            memset(variable->region.bytes, PTX_POISON, variable->size_bytes);
    }
    for (uint32_t i = 0; i < launch->thread_count; i++) {
        ptx_thread *thread = s->ready[s->ready_count++] = &machine->threads[i];
        uint64_t *registers = s->registers + i * machine->registers_per_thread;
        thread->frame = (ptx_frame){launch->kernel, launch->kernel->code, registers};
        thread->depth = 0;
        thread->has_ended = false;
        registers[SLOT_BLOCK] = machine->block;
    }
}

static void run_block(scheduler *s) {
    ptx_machine *machine = &s->machine;
    start_block(s);
    while (s->ready_count > 0) {
        uint32_t chosen = random_below(s, s->ready_count);
        ptx_thread *thread = s->ready[chosen];
        s->ready[chosen] = s->ready[--s->ready_count];
        ptx_run_thread(machine, thread);
        if (thread->has_ended)
            continue;
        if (thread->frame.at->op == OP_BARRIER)
            arrive_at_barrier(s, thread);
        else
            arrive_in_warp(s, thread);
    }
    for (uint32_t i = 0; i < machine->launch->thread_count; i++)
        if (!machine->threads[i].has_ended)
            ptx_fail(machine, &machine->threads[i], "a barrier or shuffle that its members do not all reach");
}

static bool run_blocks(scheduler *s) {
    if (setjmp(s->machine.failed)) /* NOLINT(cert-err52-cpp) */
        return false;
    /* A prime above any count steps through every block. */
    const uint64_t stride = 2654435761U;
    uint32_t count = s->machine.launch->block_count, first = random_below(s, count);
    for (uint64_t i = 0; i < count; i++) {
        s->machine.block = (uint32_t)((first + i * stride) % count);
        run_block(s);
    }
    return true;
}

/* ---- Launches ---- */

static const char *check_launch(const ptx_launch *launch) {
    const ptx_function *kernel = launch->kernel;
    size_t arguments_bytes = 0, shared_bytes = 0;
    for (size_t i = 0; i < kernel->module->variable_count; i++) {
        const ptx_variable *variable = &kernel->module->variables[i];
        if (i - kernel->first_parameter < kernel->parameter_count) {
            if (variable->size_bytes != sizeof(uint64_t))
                return "a parameter is not of 64 bits";
            arguments_bytes += variable->size_bytes;
        }
        if (variable->space == SPACE_SHARED && variable->owner == kernel)
            shared_bytes += variable->size_bytes;
    }
    uint32_t most_threads = kernel->most_threads ? kernel->most_threads : MAX_THREADS;
    if (launch->thread_count == 0 || launch->thread_count > most_threads || launch->thread_count > MAX_THREADS ||
        (kernel->exact_threads && launch->thread_count != kernel->exact_threads))
        return "it does not take this number of threads";
    if (launch->block_count == 0 || launch->block_count > INT32_MAX)
        return "no device takes this number of blocks";
    if (shared_bytes > MAX_SHARED_BYTES)
        return "it has more than 48 kB of shared memory";
    return arguments_bytes == launch->arguments_bytes ? NULL : "the arguments are not the size of its parameters";
}

static void create_threads(scheduler *s) {
    ptx_machine *machine = &s->machine;
    const ptx_launch *launch = machine->launch;
    const ptx_module *module = machine->module;
    for (const ptx_function *function = module->functions; function; function = function->next)
        if (function == launch->kernel || !function->is_kernel)
            machine->registers_per_thread += function->slot_count;
    size_t register_bytes = launch->thread_count * machine->registers_per_thread * sizeof(uint64_t);
    s->registers = memset(ptx_resize(NULL, register_bytes), PTX_POISON, register_bytes);
    s->locals = ptx_region_create(launch->thread_count * module->thread_bytes).bytes;
    machine->threads = ptx_resize(NULL, launch->thread_count * sizeof *machine->threads);
    for (uint32_t i = 0; i < launch->thread_count; i++) {
        machine->threads[i] = (ptx_thread){.index = i, .locals = s->locals + i * module->thread_bytes};
        if (launch->arguments_bytes > 0)
            memcpy(machine->threads[i].locals + module->variables[launch->kernel->first_parameter].thread_offset,
                   launch->arguments, launch->arguments_bytes);
        const uint64_t specials[FIRST_FREE_SLOT] = {[SLOT_THREAD] = i,
                                                    [SLOT_THREADS] = launch->thread_count,
                                                    [SLOT_BLOCKS] = launch->block_count,
                                                    [SLOT_LANE] = i % WARP_SIZE};
        memcpy(s->registers + i * machine->registers_per_thread, specials, sizeof specials);
    }
}

bool ptx_run(const ptx_launch *launch, ptx_fault *fault) {
    const char *problem = check_launch(launch);
    if (problem) {
        snprintf(fault->message, sizeof fault->message,
                 "cannot launch %s with %u blocks of %u threads and %zu bytes: %s", launch->kernel->name,
                 launch->block_count, launch->thread_count, launch->arguments_bytes, problem);
        return false;
    }
    scheduler s = {.random = launch->seed};
    s.machine = (ptx_machine){launch, launch->kernel->module, .launch_epoch = next_epoch(), .fault = fault};
    create_threads(&s);
    bool has_run = run_blocks(&s);
    free(s.registers);
    free(s.locals);
    free(s.machine.threads);
    return has_run;
}
