/* A stable merge sort for a team of any size: each entry finds its own place, by searching the run beside its own. */
#include "codegen/gpu/emitter.h"

/* The scratch is two halves, each of `count` keys and then their positions. */
typedef struct sorter {
    gpu_emitter *emit;
    LLVMValueRef count;
    LLVMValueRef from, to; /* the halves */
} sorter;

static LLVMValueRef place(gpu_emitter *emit, LLVMValueRef array, LLVMValueRef index) {
    return gpu_element_address(emit, array, index, SERRATE_INT64);
}

static LLVMValueRef read_item(gpu_emitter *emit, LLVMValueRef array, LLVMValueRef index) {
    return gpu_load(emit, place(emit, array, index), SERRATE_INT64);
}

static void write_item(gpu_emitter *emit, LLVMValueRef array, LLVMValueRef index, LLVMValueRef value) {
    gpu_store(emit, place(emit, array, index), SERRATE_INT64, value, NULL);
}

static LLVMValueRef positions_of(const sorter *sort, LLVMValueRef half) {
    return place(sort->emit, half, sort->count);
}

/* How many entries of the run at `start` go before `key`. Ties do if that run is the earlier. */
static LLVMValueRef count_before(const sorter *sort, LLVMValueRef start, LLVMValueRef width, LLVMValueRef key,
                                 LLVMValueRef takes_ties) {
    gpu_emitter *emit = sort->emit;
    code_builder *code = emit->code;
    LLVMValueRef length = gpu_arithmetic(emit, IR_OP_MIN, width, gpu_arithmetic(emit, IR_OP_SUB, sort->count, start));
    LLVMValueRef found = code_variable_from(code, gpu_index(emit, 0));
    /* The index is minus a stride, which halves. */
    gpu_for halving = gpu_for_begin(emit, LLVMBuildNeg(code->builder, width, ""), gpu_index(emit, 0));
    LLVMValueRef stride = LLVMBuildNeg(code->builder, halving.index, "");
    LLVMValueRef tried = gpu_arithmetic(emit, IR_OP_ADD, code_read(code, found), stride);
    LLVMBasicBlockRef after = code_if(code, gpu_arithmetic(emit, IR_OP_LE, tried, length));
    LLVMValueRef last =
        gpu_arithmetic(emit, IR_OP_ADD, start, gpu_arithmetic(emit, IR_OP_SUB, tried, gpu_index(emit, 1)));
    LLVMValueRef other = read_item(emit, sort->from, last);
    LLVMValueRef is_tie = gpu_both(emit, takes_ties, gpu_arithmetic(emit, IR_OP_EQ, other, key));
    LLVMValueRef goes_before = LLVMBuildOr(code->builder, gpu_arithmetic(emit, IR_OP_LT, other, key), is_tie, "");
    code_write(code, found, gpu_choose(emit, goes_before, tried, code_read(code, found)));
    code_continue_in(code, after);
    gpu_for_end(emit, halving,
                gpu_arithmetic(emit, IR_OP_SUB, stride, LLVMBuildLShr(code->builder, stride, gpu_index(emit, 1), "")));
    return code_read(code, found);
}

static void merge_runs(const sorter *sort, LLVMValueRef width) {
    gpu_emitter *emit = sort->emit;
    gpu_for entries = gpu_for_begin(emit, emit->lane, sort->count);
    LLVMValueRef key = read_item(emit, sort->from, entries.index);
    LLVMValueRef later_bit = gpu_arithmetic(emit, IR_OP_AND, entries.index, width);
    LLVMValueRef own_start =
        gpu_arithmetic(emit, IR_OP_AND, entries.index, LLVMBuildNeg(emit->code->builder, width, ""));
    LLVMValueRef other_start = gpu_arithmetic(emit, IR_OP_XOR, own_start, width);
    LLVMValueRef passed =
        count_before(sort, other_start, width, key, gpu_arithmetic(emit, IR_OP_NE, later_bit, gpu_index(emit, 0)));
    LLVMValueRef target =
        gpu_arithmetic(emit, IR_OP_ADD, gpu_arithmetic(emit, IR_OP_SUB, entries.index, later_bit), passed);
    LLVMValueRef position = read_item(emit, positions_of(sort, sort->from), entries.index);
    write_item(emit, sort->to, target, key);
    write_item(emit, positions_of(sort, sort->to), target, position);
    gpu_for_end(emit, entries, emit->lane_count);
}

void gpu_emit_sort(gpu_emitter *emit, LLVMValueRef keys, LLVMValueRef count) {
    code_builder *code = emit->code;
    sorter sort = {emit, count};
    gpu_for entries = gpu_for_begin(emit, emit->lane, count);
    write_item(emit, positions_of(&sort, keys), entries.index, entries.index);
    gpu_for_end(emit, entries, emit->lane_count);
    gpu_team_barrier(emit);

    LLVMValueRef sorted = code_variable_from(code, keys);
    LLVMValueRef spare = code_variable_from(code, positions_of(&sort, positions_of(&sort, keys)));
    gpu_for widths = gpu_for_begin(emit, gpu_index(emit, 1), count);
    sort.from = code_read(code, sorted);
    sort.to = code_read(code, spare);
    merge_runs(&sort, widths.index);
    gpu_team_barrier(emit);
    code_write(code, sorted, sort.to);
    code_write(code, spare, sort.from);
    gpu_for_end(emit, widths, widths.index);

    entries = gpu_for_begin(emit, emit->lane, count);
    write_item(emit, keys, entries.index, read_item(emit, positions_of(&sort, code_read(code, sorted)), entries.index));
    gpu_for_end(emit, entries, emit->lane_count);
    gpu_team_barrier(emit);
}
