/* A stable merge sort for a team of any size: each entry finds its own place, by searching the run beside its own. */
#include "codegen/gpu/emitter.h"

/* The scratch is two halves, each of `count` keys and then their positions. */
typedef struct sorter {
    gpu_emitter *emit;
    LLVMValueRef keys, count;
    LLVMValueRef begin, end; /* the entries that this team moves */
    LLVMValueRef from, to;   /* the halves */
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

/* A loop over the team's entries, which is empty unless `condition` is NULL or holds. */
static gpu_for each_entry(const sorter *sort, LLVMValueRef condition) {
    gpu_emitter *emit = sort->emit;
    return gpu_for_begin(emit, gpu_arithmetic(emit, IR_OP_ADD, sort->begin, emit->lane),
                         gpu_choose(emit, condition, sort->end, sort->begin));
}

/* The half in which the sorted runs have this width, a power of two. The halves take turns. */
static LLVMValueRef half_with(const sorter *sort, LLVMValueRef width) {
    gpu_emitter *emit = sort->emit;
    LLVMValueRef even_power = gpu_arithmetic(emit, IR_OP_AND, width, gpu_index(emit, INT64_C(0x5555555555555555)));
    return gpu_choose(emit, gpu_arithmetic(emit, IR_OP_NE, even_power, gpu_index(emit, 0)), sort->keys,
                      positions_of(sort, positions_of(sort, sort->keys)));
}

static void merge_runs(sorter *sort, LLVMValueRef width) {
    gpu_emitter *emit = sort->emit;
    sort->from = half_with(sort, width);
    sort->to = half_with(sort, gpu_arithmetic(emit, IR_OP_ADD, width, width));
    gpu_for entries = each_entry(sort, NULL);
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

static LLVMValueRef power_of_two_from(gpu_emitter *emit, LLVMValueRef least) {
    gpu_for powers = gpu_for_begin(emit, gpu_index(emit, 1), least);
    gpu_for_end(emit, powers, powers.index);
    return powers.index;
}

/* Merges the runs of each width from `width` up to `limit`. The conditions say whether the sort also starts or ends. */
static void take_rounds(sorter *sort, LLVMValueRef width, LLVMValueRef limit, LLVMValueRef starts, LLVMValueRef ends) {
    gpu_emitter *emit = sort->emit;
    gpu_for entries = each_entry(sort, starts);
    write_item(emit, positions_of(sort, sort->keys), entries.index, entries.index);
    gpu_for_end(emit, entries, emit->lane_count);
    gpu_team_barrier(emit);

    gpu_for widths = gpu_for_begin(emit, width, limit);
    merge_runs(sort, widths.index);
    gpu_team_barrier(emit);
    gpu_for_end(emit, widths, widths.index);

    LLVMValueRef sorted = positions_of(sort, half_with(sort, power_of_two_from(emit, sort->count)));
    entries = each_entry(sort, ends);
    write_item(emit, sort->keys, entries.index, read_item(emit, sorted, entries.index));
    gpu_for_end(emit, entries, emit->lane_count);
    gpu_team_barrier(emit);
}

void gpu_emit_sort(gpu_emitter *emit, LLVMValueRef keys, LLVMValueRef count) {
    take_rounds(&(sorter){emit, keys, count, gpu_index(emit, 0), count}, gpu_index(emit, 1), count, NULL, NULL);
}

/* Each chunk has a part whose size is a power of two, so in the first step it reads and writes nothing else. */
void gpu_emit_sort_step(gpu_emitter *emit, LLVMValueRef keys, LLVMValueRef count, LLVMValueRef step) {
    LLVMValueRef one = gpu_index(emit, 1);
    LLVMValueRef part_count =
        gpu_arithmetic(emit, IR_OP_MIN, gpu_word(emit, WORD_CHUNK_COUNT), gpu_index(emit, 1 << SCHEDULE_SORT_MERGES));
    LLVMValueRef padded = gpu_arithmetic(emit, IR_OP_ADD, count, gpu_arithmetic(emit, IR_OP_SUB, part_count, one));
    LLVMValueRef size = power_of_two_from(emit, LLVMBuildUDiv(emit->code->builder, padded, part_count, ""));
    LLVMValueRef begin = gpu_arithmetic(emit, IR_OP_MUL, emit->chunk, size);
    sorter sort = {emit, keys, count, begin,
                   gpu_arithmetic(emit, IR_OP_MIN, gpu_arithmetic(emit, IR_OP_ADD, begin, size), count)};

    LLVMValueRef starts = gpu_arithmetic(emit, IR_OP_EQ, step, gpu_index(emit, 0));
    LLVMValueRef ends = gpu_arithmetic(emit, IR_OP_EQ, step, gpu_index(emit, SCHEDULE_SORT_STEPS - 1));
    LLVMValueRef reached = LLVMBuildShl(emit->code->builder, size, step, "");
    LLVMValueRef width = gpu_choose(emit, starts, one, LLVMBuildLShr(emit->code->builder, reached, one, ""));
    take_rounds(&sort, width, gpu_arithmetic(emit, IR_OP_MIN, reached, count), starts, ends);
}
