/* Tensors to and from Arrow: ownership, malformed arrays and failing allocations. The Python tests check the layouts
 * against PyArrow. */
#include "tests/support/testing.h"

#include "runtime/exchange/arrow.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/guarded_memory.h"

static int16_t values[] = {9, 1, 2, 3, 4, 5};
static const int32_t offsets[] = {1, 3, 3, 6};

static void count_release(void *owner) {
    ++*(int *)owner;
}

/* [[1, 2], [], [3, 4, 5]] */
static serrate_tensor *three_rows(int *releases) {
    serrate_layout layout = {.struct_size = sizeof layout,
                             .dtype = SERRATE_INT16,
                             .rank = 2,
                             .sizes = (int64_t[]){3, SERRATE_RAGGED},
                             .rows = &(serrate_rows){offsets, 4, SERRATE_INT32},
                             .data = values,
                             .item_count = 6};
    serrate_tensor *tensor;
    serrate_error err;
    assert_ok(serrate_tensor_wrap(&layout, releases ? count_release : NULL, releases, &tensor, &err), &err);
    return tensor;
}

static void export_three_rows(int *releases, struct ArrowSchema *schema, struct ArrowArray *array) {
    serrate_tensor *tensor = three_rows(releases);
    serrate_error err;
    assert_ok(serrate_tensor_to_arrow(tensor, schema, array, &err), &err);
    serrate_tensor_release(tensor);
}

static void round_trip_shares_memory(void **state) {
    (void)state;
    int releases = 0;
    struct ArrowSchema schema;
    struct ArrowArray array;
    export_three_rows(&releases, &schema, &array);
    assert_string_equal(schema.format, "+l");
    assert_string_equal(schema.children[0]->format, "s");
    array.offset = 1;
    array.length = 2;

    serrate_tensor *tensor;
    serrate_error err;
    assert_ok(serrate_tensor_from_arrow(&schema, &array, &tensor, &err), &err);
    assert_null(array.release);
    assert_true(tensor->read_only);
    assert_ptr_equal((int16_t *)tensor->data + tensor_element_offset(tensor, (int64_t[]){1, 2}), &values[5]);
    serrate_tensor *again;
    assert_refused(serrate_tensor_from_arrow(&schema, &array, &again, &err), &err, SERRATE_BAD_VALUE, "moved");
    schema.release(&schema);
    assert_int_equal(releases, 0);
    serrate_tensor_release(tensor);
    assert_int_equal(releases, 1);
}

static void child_outlives_its_parent(void **state) {
    (void)state;
    int releases = 0;
    struct ArrowSchema schema;
    struct ArrowArray array;
    export_three_rows(&releases, &schema, &array);
    struct ArrowArray child = *array.children[0];
    array.children[0]->release = NULL;
    array.release(&array);
    schema.release(&schema);
    assert_int_equal(releases, 0);
    assert_ptr_equal(child.buffers[ARROW_VALUES], values);
    child.release(&child);
    assert_int_equal(releases, 1);
}

static void malformed_arrays_stay_with_their_owner(void **state) {
    (void)state;
    static const struct {
        int32_t offsets[4];
        int64_t buffer_count;
        uint8_t validity;
        const char *phrase;
    } cases[] = {
        {{0, 1, 2, 7}, 2, 0xFF, "has 6 items, but its lists run from 0 to 7"},
        {{-1, 1, 2, 3}, 2, 0xFF, "from -1 to 3"},
        {{0, 5, 2, 6}, 2, 0xFF, "decrease"},
        {{0, 1, 2, 6}, 3, 0xFF, "does not match its schema"},
        {{0, 1, 2, 6}, 2, 0xFD, "fill_null"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ArrowSchema schema;
        struct ArrowArray array;
        export_three_rows(NULL, &schema, &array);
        array.buffers[ARROW_OFFSETS] = cases[i].offsets;
        array.buffers[ARROW_VALIDITY] = &cases[i].validity;
        array.n_buffers = cases[i].buffer_count;
        array.null_count = -1;
        serrate_tensor *tensor;
        serrate_error err;
        assert_refused(serrate_tensor_from_arrow(&schema, &array, &tensor, &err), &err, SERRATE_BAD_VALUE,
                       cases[i].phrase);
        assert_non_null(array.release);
        array.release(&array);
        schema.release(&schema);
    }
}

/* A stream of copies of one tensor. */
typedef struct repeater {
    serrate_tensor *tensor;
    int remaining;
} repeater;

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    struct ArrowArray array;
    if (serrate_tensor_to_arrow(((repeater *)stream->private_data)->tensor, out, &array, NULL) != SERRATE_OK)
        return 1;
    array.release(&array);
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    repeater *source = stream->private_data;
    struct ArrowSchema schema;
    out->release = NULL;
    if (source->remaining-- == 0)
        return 0;
    if (serrate_tensor_to_arrow(source->tensor, &schema, out, NULL) != SERRATE_OK)
        return 1;
    schema.release(&schema);
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return "no memory";
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static bool joins_two_chunks(int allowed_allocations) {
    repeater source = {three_rows(NULL), 2};
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &source};
    guarded_refuse_after(allowed_allocations);
    serrate_tensor *joined;
    bool succeeded = serrate_tensor_from_arrow_stream(&stream, &joined, NULL) == SERRATE_OK;
    guarded_refuse_after(-1);
    if (succeeded) {
        assert_memory_equal(joined->data, ((int16_t[]){1, 2, 3, 4, 5, 1, 2, 3, 4, 5}), 10 * sizeof(int16_t));
        assert_memory_equal(joined->partitions[1]->view.offsets, ((int64_t[]){0, 2, 2, 5, 7, 7, 10}),
                            7 * sizeof(int64_t));
    }
    serrate_tensor_release(joined);
    serrate_tensor_release(source.tensor);
    memory_drain_pool();
    assert_int_equal(guarded_live_blocks(), 0);
    return succeeded;
}

static void streams_are_joined_and_never_leak(void **state) {
    (void)state;
    memory_use(&guarded_allocator);
    int allowed_allocations = 0;
    while (!joins_two_chunks(allowed_allocations))
        assert_in_range(allowed_allocations++, 0, 200);
    memory_use(NULL);
    assert_int_not_equal(allowed_allocations, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(round_trip_shares_memory),
        cmocka_unit_test(child_outlives_its_parent),
        cmocka_unit_test(malformed_arrays_stay_with_their_owner),
        cmocka_unit_test(streams_are_joined_and_never_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
