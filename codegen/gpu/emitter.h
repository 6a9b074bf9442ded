/* The emitter for GPUs: scheduled loop programs to LLVM IR for one thread, which becomes PTX or SPIR-V.
 *
 * Every thread of a team runs all of its row's code, but for the loops that the team divides. No thread leaves early,
 * since the others may wait for it: after a failure it goes on with loops that are empty and accesses that do nothing.
 * Addresses are int64 until they are used. */
#ifndef SERRATE_CODEGEN_GPU_EMITTER_H
#define SERRATE_CODEGEN_GPU_EMITTER_H

#include "codegen/scalar/state.h"
#include "ir/schedule/schedule.h"
#include "runtime/plan/device_stage.h"

/* What is known of one instruction, in the copy of its loop that is being emitted. */
typedef struct gpu_emitted {
    LLVMValueRef values[SCHEDULE_THREAD_ITEMS];
    code_state carried; /* the variables of a fold, scan or count */
    code_state total;   /* after its loop */
} gpu_emitted;

typedef struct gpu_emitter {
    code_builder *code;
    const loop_program *program;
    LLVMValueRef function;
    gpu_emitted *instrs; /* by id */

    LLVMValueRef team;             /* its number in the launch */
    LLVMValueRef lane, lane_count; /* this thread among those that divide a loop */
    LLVMValueRef row, row_slot;    /* the row's number, and its place in the launch */
    LLVMValueRef chunk;
    LLVMValueRef is_running; /* a variable, false once this thread has met a failure in its row */
    LLVMValueRef exchange;   /* the group's own memory, once something needs it */

    const loop *divided;    /* the divided loop that is being emitted, or NULL */
    int items;              /* iterations in the present step */
    bool are_neighbours;    /* they are consecutive, and every run of memory is aligned */
    LLVMValueRef is_active; /* in a step that the whole team takes, whether this thread has an iteration; else NULL */
} gpu_emitter;

static inline LLVMValueRef gpu_value(const gpu_emitter *emit, const loop_instr *instr, int item) {
    return emit->instrs[instr->id].values[instr->loop == emit->divided ? item : 0];
}

/* int64 scalars. */
static inline LLVMValueRef gpu_index(const gpu_emitter *emit, int64_t value) {
    return emit_const(emit->code, SERRATE_INT64, value, 0);
}

static inline LLVMValueRef gpu_arithmetic(const gpu_emitter *emit, ir_op op, LLVMValueRef a, LLVMValueRef b) {
    return emit_binary(emit->code, op, SERRATE_INT64, a, b);
}

/* a * b + c. */
static inline LLVMValueRef gpu_scaled_sum(const gpu_emitter *emit, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    return gpu_arithmetic(emit, IR_OP_ADD, gpu_arithmetic(emit, IR_OP_MUL, a, b), c);
}

/* Conditions may be NULL, for true. */
static inline LLVMValueRef gpu_both(const gpu_emitter *emit, LLVMValueRef a, LLVMValueRef b) {
    if (!a || !b)
        return a ? a : b;
    return LLVMBuildAnd(emit->code->builder, a, b, "");
}

static inline LLVMValueRef gpu_choose(const gpu_emitter *emit, LLVMValueRef condition, LLVMValueRef yes,
                                      LLVMValueRef no) {
    return condition ? LLVMBuildSelect(emit->code->builder, condition, yes, no, "") : yes;
}

/* --- platform.c: all that differs between PTX, SPIR-V and a plug-in's LLVM IR --- */

LLVMValueRef gpu_declare_kernel(code_builder *code, const char *name, unsigned word_count);

LLVMValueRef gpu_word(const gpu_emitter *emit, unsigned word);

/* Among all the threads of the launch. */
LLVMValueRef gpu_thread_number(gpu_emitter *emit);

/* Waits for the team, and makes what it has stored visible to all of it. */
void gpu_team_barrier(gpu_emitter *emit);

/* Starts a step of the kernel's outermost loop, which ends in `done`. */
void gpu_begin_share(gpu_emitter *emit, LLVMValueRef share, LLVMBasicBlockRef done);

/* A variable in the group's own memory. */
LLVMValueRef gpu_group_variable(gpu_emitter *emit, const char *own_name, LLVMTypeRef type);

enum { GPU_MOST_EXCHANGED = IR_MAX_PARTS };

/* Replaces int32 or int64 values by those of the thread whose lane differs by the bit `distance`. */
void gpu_exchange(gpu_emitter *emit, LLVMValueRef *values, int count, LLVMValueRef distance);

/* --- loops.c --- */

void gpu_emit_body(gpu_emitter *emit, const loop *loop);

/* A loop that goes on while its `index` is below a limit. */
typedef struct gpu_for {
    LLVMValueRef index, counter;
    LLVMBasicBlockRef top, done;
} gpu_for;

gpu_for gpu_for_begin(gpu_emitter *emit, LLVMValueRef first, LLVMValueRef limit);
void gpu_for_end(gpu_emitter *emit, gpu_for loop, LLVMValueRef step);

/* --- instr.c --- */

/* Any instruction but a loop or a branch. */
void gpu_emit_instr(gpu_emitter *emit, const loop_instr *instr);

/* Whether `instr` takes effect for `item`. */
LLVMValueRef gpu_is_enabled(gpu_emitter *emit, const loop_instr *instr, int item);

/* `value` where this thread is running and has an iteration of `loop`, and else zero. */
LLVMValueRef gpu_unless_idle(gpu_emitter *emit, const loop *loop, LLVMValueRef value);

/* --- memory.c --- */

LLVMValueRef gpu_element_address(gpu_emitter *emit, LLVMValueRef base, LLVMValueRef index, serrate_dtype dtype);
LLVMValueRef gpu_pointer(gpu_emitter *emit, LLVMValueRef address);
LLVMValueRef gpu_load(gpu_emitter *emit, LLVMValueRef address, serrate_dtype dtype);
void gpu_store(gpu_emitter *emit, LLVMValueRef address, serrate_dtype dtype, LLVMValueRef value,
               LLVMValueRef condition);

/* Of an int64. */
void gpu_update_atomically(gpu_emitter *emit, LLVMAtomicRMWBinOp op, LLVMValueRef address, LLVMValueRef value);

/* The scratch of a tile, which has a constant size. It is a variable of the thread's or the group's, not an int64. */
LLVMValueRef gpu_tile_array(gpu_emitter *emit, const loop_instr *scratch);

void gpu_emit_load(gpu_emitter *emit, const loop_instr *load);
void gpu_emit_store(gpu_emitter *emit, const loop_instr *store);

/* Whether all the runs of memory that `loop` has are aligned for vectors, from iteration `first` on. */
LLVMValueRef gpu_runs_are_aligned(gpu_emitter *emit, const loop *loop, LLVMValueRef first);

/* The size of each array in `area`, and the address of one. */
LLVMValueRef gpu_array_bytes(gpu_emitter *emit, device_area area);
LLVMValueRef gpu_array(gpu_emitter *emit, device_area area, LLVMValueRef owner, int64_t number);

/* --- failure.c --- */

void gpu_emit_check(gpu_emitter *emit, const loop_instr *check);

/* Stops this thread, and asks for a larger `area`, unless its arrays have `size_bytes`. */
void gpu_require_room(gpu_emitter *emit, device_area area, LLVMValueRef size_bytes);

/* Whether no earlier phase of this launch's rows has stopped. */
LLVMValueRef gpu_phases_went_well(gpu_emitter *emit);

/* --- carried.c: folds, scans and counts --- */

void gpu_carried_start(gpu_emitter *emit, const loop *loop);
void gpu_fold_step(gpu_emitter *emit, const loop_instr *fold);
LLVMValueRef gpu_carry_step(gpu_emitter *emit, const loop_instr *carry);

/* After the loop: sets each one's total, and has a team that divided it stop if any thread did. */
void gpu_carried_finish(gpu_emitter *emit, const loop *loop);

/* --- sort.c --- */

/* Does what stage_sort() does when all are wanted, with the whole team. */
void gpu_emit_sort(gpu_emitter *emit, LLVMValueRef keys, LLVMValueRef count);

/* This chunk's part in one of the SCHEDULE_SORT_STEPS of the same, each of which is a launch. */
void gpu_emit_sort_step(gpu_emitter *emit, LLVMValueRef keys, LLVMValueRef count, LLVMValueRef step);

#endif
