/* The runtime's own kernels for CUDA. After a change, run tools/make_chores.py. */
#include "runtime/device/chore_kernels.h"

#define KERNEL extern "C" __attribute__((global)) void
#define HELPER static inline __attribute__((device, always_inline))
#define SHARED __attribute__((shared))
#define ROLLED _Pragma("clang loop unroll(disable)")

HELPER int thread() {
    return __nvvm_read_ptx_sreg_tid_x();
}

HELPER int group() {
    return __nvvm_read_ptx_sreg_ctaid_x();
}

HELPER int group_size() {
    return __nvvm_read_ptx_sreg_ntid_x();
}

HELPER int64_t place() {
    return (int64_t)group() * group_size() + thread();
}

HELPER int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

HELPER int64_t greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Writes up to CHORE_STORE_WORDS words, which travel as arguments. A thread takes a byte. */
#define WORDS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define WORD_PARAMETER(i) , int64_t word##i
#define PICK_WORD(i) word = thread() / 8 == i ? word##i : word;
KERNEL serrate_store(uint8_t *to, int64_t size_bytes WORDS(WORD_PARAMETER)) {
    int64_t word = 0;
    WORDS(PICK_WORD)
    if (thread() < size_bytes)
        to[thread()] = (uint8_t)(word >> (thread() % 8 * 8));
}

HELPER void step_along(uint64_t *rest, uint64_t count, int64_t to_bytes, int64_t from_bytes, char **to, char **from) {
    if (count == 1)
        return;
    int64_t index = (int64_t)(*rest % count);
    *rest /= count;
    *to += index * to_bytes;
    *from += index * from_bytes;
}

/* Copies units of 1, 2, 4 or 8 bytes along CHORE_COPY_RANK dimensions, innermost first. */
#define DIMS(X) X(0) X(1) X(2) X(3) X(4) X(5)
#define DIM_PARAMETERS(i) , uint64_t count##i, int64_t to_bytes##i, int64_t from_bytes##i
#define STEP_ALONG(i) step_along(&rest, count##i, to_bytes##i, from_bytes##i, &to, &from);
KERNEL serrate_copy(char *first_to, char *first_from, int64_t unit_bytes, int64_t unit_count,
                    int64_t thread_count DIMS(DIM_PARAMETERS)) {
    ROLLED for (int64_t unit = place(); unit < unit_count; unit += thread_count) {
        char *to = first_to, *from = first_from;
        uint64_t rest = (uint64_t)unit;
        DIMS(STEP_ALONG)
        if (unit_bytes == 8)
            *(uint64_t *)to = *(uint64_t *)from;
        else if (unit_bytes == 4)
            *(uint32_t *)to = *(uint32_t *)from;
        else if (unit_bytes == 2)
            *(uint16_t *)to = *(uint16_t *)from;
        else
            *to = *from;
    }
}

HELPER int64_t offset_at(const void *rows, int64_t kind, int64_t row) {
    return kind == CHORE_NARROW_OFFSETS ? ((const int32_t *)rows)[row] : ((const int64_t *)rows)[row];
}

/* Below zero if the row ends before it starts. */
HELPER int64_t length_at(const void *rows, int64_t kind, int64_t row) {
    int64_t start = offset_at(rows, kind, row);
    if (kind == CHORE_LENGTHS)
        return start;
    int64_t end = offset_at(rows, kind, row + 1);
    return end < start ? -1 : (int64_t)((uint64_t)end - (uint64_t)start);
}

/* Sums may wrap. The host sees from the longest row whether one can have. */
HELPER int64_t add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* Each thread takes `run` rows that follow each other. */
#define FOR_OWN_ROWS(row) \
    ROLLED for (int64_t row = place() * run, end = lesser(row + run, row_count); row < end; row++)
#define FOR_CLASSES(c) ROLLED for (int c = 0; c < ROW_CLASS_COUNT; c++)

/* Each group counts its rows into tallies[group]. */
KERNEL serrate_tally(const void *rows, int64_t kind, int64_t row_count, int64_t run, row_tally *tallies) {
    SHARED row_tally all;
    enum { WORD_COUNT = sizeof all / sizeof(int64_t) };
    ROLLED for (int i = thread(); i < WORD_COUNT; i += group_size()) ((int64_t *)&all)[i] = 0;
    __syncthreads();

    row_tally own;
    unsigned seen = 0;
    FOR_OWN_ROWS(row) {
        int64_t length = length_at(rows, kind, row);
        if (length < 0)
            __nvvm_atom_add_gen_ll((long long *)&all.negative_count, 1);
        length = greater(length, 0);
        int c = ROW_CLASS_OF(length);
        if (!(seen >> c & 1))
            own.row_counts[c] = own.item_counts[c] = own.longest[c] = 0;
        seen |= 1U << c;
        own.row_counts[c]++;
        own.item_counts[c] = add(own.item_counts[c], length);
        own.longest[c] = greater(own.longest[c], length);
    }
    ROLLED for (int c = 0; seen >> c; c++) {
        if (!(seen >> c & 1))
            continue;
        __nvvm_atom_add_gen_ll((long long *)&all.row_counts[c], own.row_counts[c]);
        __nvvm_atom_add_gen_ll((long long *)&all.item_counts[c], own.item_counts[c]);
        __nvvm_atom_max_gen_ll((long long *)&all.longest[c], own.longest[c]);
    }
    __syncthreads();
    ROLLED for (int i = thread(); i < WORD_COUNT; i += group_size()) ((int64_t *)&tallies[group()])[i] =
        ((int64_t *)&all)[i];
}

/* Follows serrate_tally, with the same threads. It adds up the tallies in tallies[group_count], lists the rows' numbers
 * class after class, and writes their offsets from zero unless `offsets` is null. */
KERNEL serrate_arrange(const void *rows, int64_t kind, int64_t row_count, int64_t run, row_tally *tallies,
                       int64_t group_count, int64_t *lists, int64_t *offsets) {
    /* Counts at first, and then where each thread's part begins within the group's. */
    SHARED uint32_t listed[ROW_CLASS_COUNT][CHORE_GROUP_SIZE];
    SHARED int64_t items[CHORE_GROUP_SIZE];
    SHARED int64_t class_sizes[ROW_CLASS_COUNT], list_starts[ROW_CLASS_COUNT], items_before[ROW_CLASS_COUNT];
    int self = thread();
    FOR_CLASSES(c) listed[c][self] = 0;
    int64_t item = 0;
    FOR_OWN_ROWS(row) {
        int64_t length = greater(length_at(rows, kind, row), 0);
        listed[ROW_CLASS_OF(length)][self]++;
        item = add(item, length);
    }
    items[self] = item;
    __syncthreads();

    row_tally *all = &tallies[group_count];
    if (self < ROW_CLASS_COUNT) {
        int64_t row_total = 0, item_total = 0, longest = 0, negative_count = 0;
        ROLLED for (int other = 0; other < group_count; other++) {
            if (other == group())
                list_starts[self] = row_total, items_before[self] = item_total;
            row_total += tallies[other].row_counts[self];
            item_total = add(item_total, tallies[other].item_counts[self]);
            longest = greater(longest, tallies[other].longest[self]);
            negative_count += tallies[other].negative_count;
        }
        class_sizes[self] = row_total;
        if (group() == 0)
            all->row_counts[self] = row_total, all->item_counts[self] = item_total, all->longest[self] = longest;
        if (place() == 0)
            all->negative_count = negative_count, all->start = kind == CHORE_LENGTHS ? 0 : offset_at(rows, kind, 0);
        uint32_t before = 0;
        ROLLED for (int other = 0; row_total > 0 && other < group_size(); other++) {
            uint32_t count = listed[self][other];
            listed[self][other] = before;
            before += count;
        }
    }
    __syncthreads();
    if (self == 0) {
        int64_t start = 0, before = 0;
        FOR_CLASSES(c) {
            list_starts[c] += start;
            start += class_sizes[c];
            before = add(before, items_before[c]);
        }
        ROLLED for (int other = 0; other < group_size(); other++) {
            int64_t count = items[other];
            items[other] = before;
            before = add(before, count);
        }
    }
    __syncthreads();

    item = items[self];
    if (offsets && place() == 0)
        offsets[0] = 0;
    FOR_OWN_ROWS(row) {
        int64_t length = greater(length_at(rows, kind, row), 0);
        int c = ROW_CLASS_OF(length);
        lists[list_starts[c] + listed[c][self]++] = row;
        item = add(item, length);
        if (offsets)
            offsets[row + 1] = item;
    }
}

/* Sets `*differs` to one if some row has two lengths. */
KERNEL serrate_compare(const void *a, int64_t a_kind, const void *b, int64_t b_kind, int64_t row_count,
                       int64_t thread_count, int64_t *differs) {
    ROLLED for (int64_t row = place(); row < row_count; row += thread_count) {
        if (length_at(a, a_kind, row) != length_at(b, b_kind, row)) {
            __nvvm_atom_max_gen_ll((long long *)differs, 1);
            return;
        }
    }
}
