/* Writing and reading frozen cases. */
#include "tests/support/frozen_cases.h"

#include "ir/graph/op.h"
#include "tests/support/guarded_memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define END_OF_SOURCE "----\n"

enum { NUMBERS_PER_LINE = 40, WORD_BYTES = 32 };

void frozen_write_program(FILE *out, const frozen_program *program) {
    fprintf(out, "%s\n" END_OF_SOURCE "stage_size %d target %d preference %d\n", program->source, program->stage_size,
            program->target, program->preference);
}

static void write_numbers(FILE *out, serrate_dtype dtype, const void *data, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        fprintf(out, "%s %" PRId64, at > 0 && at % NUMBERS_PER_LINE == 0 ? "\n     " : "",
                ir_convert(element_load(dtype, data, at), dtype, SERRATE_INT64));
}

/* How many elements lie from the start of the data to its last item. */
static int64_t span_of(const serrate_layout *layout) {
    int64_t span = 1;
    for (int dim = layout->rank - 1; dim >= 0; dim--) {
        bool is_ragged = layout->sizes[dim] == SERRATE_RAGGED;
        int64_t size = is_ragged ? layout->item_count : layout->sizes[dim];
        if (size == 0)
            return 0;
        span += (size - 1) * layout->strides[dim];
        if (is_ragged)
            break;
    }
    return span;
}

static void write_tensor(FILE *out, const serrate_tensor *tensor) {
    serrate_layout layout = {sizeof layout};
    serrate_tensor_layout(tensor, &layout);
    fprintf(out, "  tensor %s rank %d sizes", serrate_dtype_name(layout.dtype), layout.rank);
    write_numbers(out, SERRATE_INT64, layout.sizes, layout.rank);
    fputs(" strides", out);
    write_numbers(out, SERRATE_INT64, layout.strides, layout.rank);
    fprintf(out, " items %" PRId64, layout.item_count);
    const serrate_rows *rows = layout.rows;
    for (int dim = 0; dim < layout.rank; dim++) {
        if (layout.sizes[dim] != SERRATE_RAGGED)
            continue;
        fprintf(out, "\n    offsets %s %" PRId64 ":", serrate_dtype_name(rows->offset_dtype), rows->offset_count);
        write_numbers(out, rows->offset_dtype, rows->offsets, rows->offset_count);
        rows++;
    }
    fprintf(out, "\n    values %" PRId64 ":", span_of(&layout));
    write_numbers(out, layout.dtype, layout.data, span_of(&layout));
    fputc('\n', out);
}

void frozen_write_call(FILE *out, const serrate_value *arguments, int argument_count) {
    fputs("call\n", out);
    for (int i = 0; i < argument_count; i++)
        if (arguments[i].kind == SERRATE_KIND_TENSOR)
            write_tensor(out, arguments[i].as.tensor);
        else
            fprintf(out, "  int %" PRId64 "\n", arguments[i].as.integer);
}

/* The word is empty at the end of the file. */
static void read_word(FILE *in, char word[WORD_BYTES]) {
    if (fscanf(in, "%31s", word) != 1)
        *word = '\0';
}

/* Leaves the file where it was unless `wanted` comes next. */
static bool accept(FILE *in, const char *wanted) {
    long start = ftell(in);
    char word[WORD_BYTES];
    read_word(in, word);
    if (strcmp(word, wanted) == 0)
        return true;
    assert_int_equal(fseek(in, start, SEEK_SET), 0);
    return false;
}

static void expect(FILE *in, const char *wanted) {
    if (!accept(in, wanted))
        fail_msg("a frozen case lacks \"%s\" at byte %ld", wanted, ftell(in));
}

static int64_t read_number(FILE *in) {
    char word[WORD_BYTES];
    read_word(in, word);
    char *end;
    int64_t number = strtoll(word, &end, 10);
    if (end == word)
        fail_msg("a frozen case lacks a number before byte %ld", ftell(in));
    return number;
}

static int64_t read_field(FILE *in, const char *name) {
    expect(in, name);
    return read_number(in);
}

static serrate_dtype read_dtype(FILE *in) {
    int dtype = 0;
    while (dtype < DTYPE_COUNT && !accept(in, serrate_dtype_name((serrate_dtype)dtype)))
        dtype++;
    assert_true(dtype < DTYPE_COUNT);
    return (serrate_dtype)dtype;
}

static void read_numbers(FILE *in, serrate_dtype dtype, void *data, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        element_store(dtype, data, at, ir_convert(read_number(in), SERRATE_INT64, dtype));
}

static void *read_block(FILE *in, serrate_dtype dtype, int64_t count, bool guards_start, guarded_blocks *held) {
    void *block = guarded_blocks_add(held, count, (size_t)serrate_dtype_size(dtype), guards_start);
    read_numbers(in, dtype, block, count);
    return block;
}

static serrate_tensor *read_tensor(FILE *in, bool guards_start) {
    int64_t sizes[SERRATE_MAX_RANK];
    int64_t strides[SERRATE_MAX_RANK];
    serrate_rows rows[SERRATE_MAX_RANK] = {0};
    serrate_layout layout = {sizeof layout, read_dtype(in), .sizes = sizes, .strides = strides, .rows = rows};
    layout.rank = (int)read_field(in, "rank");
    assert_in_range(layout.rank, 0, SERRATE_MAX_RANK);
    expect(in, "sizes");
    read_numbers(in, SERRATE_INT64, sizes, layout.rank);
    expect(in, "strides");
    read_numbers(in, SERRATE_INT64, strides, layout.rank);
    layout.item_count = read_field(in, "items");

    guarded_blocks *held = guarded_blocks_create();
    for (int level = 0; level < layout.rank && accept(in, "offsets"); level++) {
        rows[level].offset_dtype = read_dtype(in);
        rows[level].offset_count = read_number(in);
        rows[level].offsets = read_block(in, rows[level].offset_dtype, rows[level].offset_count, guards_start, held);
    }
    layout.data = read_block(in, layout.dtype, read_field(in, "values"), guards_start, held);
    serrate_tensor *tensor;
    serrate_error err;
    assert_ok(serrate_tensor_wrap(&layout, guarded_blocks_free, held, &tensor, &err), &err);
    return tensor;
}

void frozen_read_program(FILE *in, frozen_program *program) {
    char *line = program->source;
    for (;; line += strlen(line)) {
        int room = (int)(program->source + sizeof program->source - line);
        assert_true(room > 1 && fgets(line, room, in));
        if (strcmp(line, END_OF_SOURCE) == 0)
            break;
    }
    *line = '\0';
    program->stage_size = (int)read_field(in, "stage_size");
    program->target = (int)read_field(in, "target");
    program->preference = (int)read_field(in, "preference");
}

int frozen_read_call(FILE *in, bool guards_start, serrate_value arguments[SERRATE_MAX_ARGUMENTS]) {
    if (accept(in, ""))
        return 0;
    expect(in, "call");
    int count = 0;
    for (; count < SERRATE_MAX_ARGUMENTS; count++) {
        if (accept(in, "tensor"))
            arguments[count] = (serrate_value){SERRATE_KIND_TENSOR, .as.tensor = read_tensor(in, guards_start)};
        else if (accept(in, "int"))
            arguments[count] = (serrate_value){SERRATE_KIND_INT, .as.integer = read_number(in)};
        else
            break;
    }
    assert_true(count > 0);
    return count;
}
