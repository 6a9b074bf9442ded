/* The emitter for CPUs: scheduled loop programs to LLVM IR, with explicit vectors.
 *
 * A uniform value is a scalar and a varying one a vector. Of one with any other pattern only the first lane is
 * held. */
#ifndef SERRATE_CODEGEN_CPU_EMIT_H
#define SERRATE_CODEGEN_CPU_EMIT_H

#include "codegen/scalar/state.h"

/* What is known of one instruction, in the copy of its loop that is being emitted. */
typedef struct emitted {
    LLVMValueRef value;
    code_state carried;     /* the variables of a fold, scan or count */
    code_state narrow;      /* a fold's usual variables, while unrolled steps use wider ones */
    code_state total;       /* after its loop */
    LLVMValueRef subtotals; /* the float64 variable in which a long sum collects its subtotals; or NULL */
    LLVMValueRef digit;     /* of an unranking, which an earlier one may have found */

    /* In a block of rows. */
    code_state items;       /* in a flat pass, the arrays that keep a fold's operands */
    LLVMValueRef counted;   /* and, for a tuple with a predicate, the one that keeps that */
    LLVMValueRef row_lanes; /* in a pass that goes row by row, the one that keeps each row's lanes; or NULL */
    LLVMValueRef first_row; /* where the first row starts, if this is a row's start */
    LLVMValueRef spread;    /* the array that has a row's value, or its number, at each of its items */
    LLVMValueRef of_rows;   /* its value for each row, while `value` is for each item */
    LLVMValueRef by_row;    /* the same in an array; of a fold, its totals */
} emitted;

typedef struct emitter {
    code_builder *code;
    const loop_program *program;
    LLVMValueRef frame, task;
    emitted *instrs;             /* by id */
    LLVMValueRef stays_in_cache; /* the int64 1, or 0 if stores should go around the cache */
    bool has_streamed;

    unsigned lanes;            /* zero outside a loop with lanes */
    LLVMValueRef mask;         /* the active lanes, which come first; NULL if all are */
    bool has_known_length;     /* the loop with lanes has, so LLVM may work out its masks */
    bool keeps_items;          /* in a flat pass over a block of rows, where folds are finished afterwards */
    LLVMValueRef positions;    /* there too, if the pass needs them: each lane's int32 position in its row; else NULL */
    LLVMBasicBlockRef give_up; /* in a block of rows: leaves the block to the plain form; else NULL */
} emitter;

/* Declares a stage_function. */
LLVMValueRef emit_declaration(code_builder *code, const char *name);

/* Defines `function`. For blocks, `single_rows` is the function of the plain form; for other forms it is NULL.
 * `instrs` is zeroed room for an entry for each instruction. */
void emit_stage(code_builder *code, const loop_program *program, LLVMValueRef function, LLVMValueRef single_rows,
                emitted *instrs);

typedef struct emit_range {
    LLVMValueRef begin, end;
} emit_range;

/* --- loops.c --- */

/* One step of a loop whose counter is set. */
void emit_body(emitter *emit, const loop *loop);

void emit_range_of(emitter *emit, const loop *loop, emit_range range);

/* --- pauses.c --- */

typedef struct emit_span {
    LLVMValueRef limit; /* the one that the steps are to use */
    LLVMValueRef loop_limit;
    LLVMBasicBlockRef top; /* NULL if the loop never pauses */
} emit_span;

/* Around the steps of a loop whose `counter` goes up to `limit`, which may be NULL. They leave it at `next`. */
emit_span emit_span_begin(emitter *emit, const loop *loop, LLVMValueRef counter, int64_t step, LLVMValueRef limit);
void emit_span_end(emitter *emit, emit_span span, LLVMValueRef next);

/* --- blocks.c and block_*.c --- */

/* The row loop of the form for blocks. `single_rows` is the function that takes the other rows. */
void emit_blocks(emitter *emit, LLVMValueRef single_rows);

/* At the start of a step over a block's items: sets the values that are spread from its rows. */
void emit_spread_step(emitter *emit, const loop *items);

/* Keeps a fold's items, which are combined by row after the loop. */
void emit_keep_items(emitter *emit, const loop_instr *fold);

/* --- instr.c --- */

/* Any instruction but a loop or a branch. */
void emit_instr(emitter *emit, const loop_instr *instr);

static inline LLVMValueRef emit_value(const emitter *emit, const loop_instr *instr) {
    return emit->instrs[instr->id].value;
}

/* A value with all its lanes. */
LLVMValueRef emit_vector(emitter *emit, const loop_instr *instr);

/* Where a varying `instr` takes effect: the active lanes that pass its predicate. NULL if all do. */
LLVMValueRef emit_active(emitter *emit, const loop_instr *instr);

/* Whether the lanes that a load or store takes are at consecutive places. */
bool emit_is_compaction(const loop_instr *access);

/* 0, 1, 2... */
LLVMValueRef emit_lane_numbers(emitter *emit, unsigned bits);

/* The mask of the first `count` lanes; `count` is an int64 that is no more than there are. */
LLVMValueRef emit_first_lanes(emitter *emit, LLVMValueRef count);

/* int64 scalars. */
LLVMValueRef emit_index(emitter *emit, int64_t value);
LLVMValueRef emit_arithmetic(emitter *emit, ir_op op, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_offset(emitter *emit, LLVMValueRef address, LLVMValueRef bytes);
LLVMValueRef emit_task_integer(emitter *emit, size_t field_offset);

/* Calls the function in one of the task's fields. */
LLVMValueRef emit_call_task(emitter *emit, size_t field_offset, LLVMTypeRef result, LLVMValueRef *arguments,
                            unsigned count);

/* --- memory.c --- */

LLVMValueRef emit_load(emitter *emit, const loop_instr *load);
void emit_prefetch(emitter *emit, const loop_instr *prefetch);
void emit_prefetch_run(emitter *emit, LLVMValueRef address, int64_t size_bytes);
void emit_store(emitter *emit, const loop_instr *store);

/* A vector of elements from `first` on, as they are in memory. `mask` is NULL for all lanes. */
LLVMValueRef emit_load_run(emitter *emit, const loop_instr *load, LLVMValueRef first, LLVMValueRef mask, bool descends);
void emit_store_run(emitter *emit, const loop_instr *store, LLVMValueRef first, LLVMValueRef value, LLVMValueRef mask);

/* The type that a value has in memory. */
LLVMTypeRef emit_stored_type(emitter *emit, serrate_dtype dtype, unsigned lanes);

/* From one address or from one for each lane. Lanes outside `mask`, which may be NULL for all, are zero. */
LLVMValueRef emit_masked_load(emitter *emit, serrate_dtype dtype, LLVMValueRef address, LLVMValueRef mask);

/* Between a value and its form in memory, where a bool is a byte. */
LLVMValueRef emit_to_memory(emitter *emit, LLVMValueRef value, serrate_dtype dtype);
LLVMValueRef emit_from_memory(emitter *emit, LLVMValueRef stored, serrate_dtype dtype);

/* --- strided.c --- */

/* Of an index that is not varying, or that has a small stride. */
LLVMValueRef emit_first_lane(emitter *emit, const loop_instr *index);

/* These give NULL or false, and emit nothing, unless shuffles can make the access. */
LLVMValueRef emit_strided_load(emitter *emit, const loop_instr *load);
bool emit_strided_store(emitter *emit, const loop_instr *store);

/* --- permute.c --- */

/* Whether a load with lanes gathers from scratch that emit_permuting_load() can take in registers. */
bool emit_can_permute(const emitter *emit, const loop_instr *load);
LLVMValueRef emit_permuting_load(emitter *emit, const loop_instr *load);

/* --- unrank.c --- */

LLVMValueRef emit_combination_item(emitter *emit, const loop_instr *instr);

/* --- scatter.c --- */

/* A store that accumulates, one lane at a time. */
void emit_scatter(emitter *emit, const loop_instr *store);

/* --- dot.c --- */

/* A vector with the same total as this step's items of a sum across lanes; or NULL if the target has no better one. */
LLVMValueRef emit_dot_product(emitter *emit, const loop_instr *fold);

/* --- transpose.c --- */

void emit_transpose(emitter *emit, const loop_instr *instr);

/* --- compress.c --- */

/* The lanes that pass `mask`, in order, and then anything. `values` are as in memory, and fit one register. */
LLVMValueRef emit_compress(code_builder *code, LLVMValueRef values, serrate_dtype dtype, LLVMValueRef mask);

/* --- carried.c: what a loop carries from step to step --- */

/* Before the loop, with `emit->lanes` set for its steps. Float sums keep subtotals if `is_long`. */
void emit_carried_start(emitter *emit, const loop *loop, bool is_long);

/* Around unrolled steps: gives the folds variables of the present width, and takes those back into the first ones. */
void emit_folds_widen(emitter *emit, const loop *loop);
void emit_folds_narrow(emitter *emit, const loop *loop);

bool emit_has_subtotals(const emitter *emit, const loop *loop);
void emit_end_subtotals(emitter *emit, const loop *loop);

/* After the loop: sets each one's total. `has_subtotals` says whether a long sum has ended one. */
void emit_carried_finish(emitter *emit, const loop *loop, LLVMValueRef has_subtotals);

/* The bools that a fold across lanes counts, if that is what it does; else NULL. */
const loop_instr *emit_counted_bools(const loop_instr *fold);

void emit_fold_step(emitter *emit, const loop_instr *fold);
LLVMValueRef emit_scan_step(emitter *emit, const loop_instr *scan);
LLVMValueRef emit_kept_step(emitter *emit, const loop_instr *kept);

/* How many lanes of `mask` hold, as an int64. */
LLVMValueRef emit_lane_count(emitter *emit, LLVMValueRef mask);

/* --- scans.c --- */

/* One step of a scan across lanes. It goes on from the scalar `*total`, and replaces that. */
LLVMValueRef emit_scan_lanes(emitter *emit, const loop_instr *scan, LLVMValueRef *total);

/* For each lane, the sum of the int32 `counts` before it. */
LLVMValueRef emit_sums_before(emitter *emit, LLVMValueRef counts);

/* For each lane, how many lanes before it hold. */
LLVMValueRef emit_lanes_before(emitter *emit, LLVMValueRef mask);

#endif
