/* Tensors on a device: copies, borrowed offsets and refusals. The argument names the device; the default is opencl. */
#include "runtime/exchange/arrow.h"
#include "runtime/tensor/partition_mirror.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/devices.h"
#include "tests/support/samples.h"

#include <serrate/library.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROOM = 240 };

static device *tested;
static serrate_error err;

static serrate_tensor *numbers(int64_t seed) {
    return sample_tensor((serrate_layout){.dtype = SERRATE_FLOAT32, .rank = 1, .sizes = (int64_t[]){ROOM}}, 0, 1, seed);
}

static serrate_tensor *copy_on(device *device, const serrate_tensor *tensor) {
    serrate_tensor *copy;
    assert_ok(serrate_tensor_to(tensor, device_label(device), &copy, &err), &err);
    assert_ptr_equal(copy->device, device);
    return copy;
}

static void release(serrate_tensor *const *tensors) {
    while (*tensors)
        serrate_tensor_release(*tensors++);
}

#define RELEASE(...) release((serrate_tensor *[]){__VA_ARGS__, NULL})

typedef struct view_case {
    const char *name;
    int rank;
    int64_t sizes[3], strides[3], start;
} view_case;

static const int32_t view_offsets[] = {2, 5, 5, 9};

static view_case views[] = {
    {"packed", 2, {4, 5}, {5, 1}, 3},
    {"one element", 0, {0}, {0}, 7},
    {"no elements", 2, {0, 5}, {9, 1}},
    {"columns", 2, {6, 2}, {10, 1}, 4},
    {"every third", 1, {20}, {3}},
    {"transposed", 2, {5, 7}, {1, 5}},
    {"gaps in three dimensions", 3, {3, 4, 2}, {70, 14, 3}, 1},
    {"dimensions that join", 3, {3, 4, 2}, {24, 6, 1}},
    {"reversed", 2, {4, 3}, {-10, -2}, 100},
    {"ragged", 3, {3, SERRATE_RAGGED, 2}, {0, 2, 1}},
    {"ragged with gaps", 3, {3, SERRATE_RAGGED, 2}, {0, 7, 2}, 1},
};

static serrate_tensor *view_of(const serrate_tensor *base, const view_case *view) {
    serrate_layout layout = {sizeof layout,
                             SERRATE_FLOAT32,
                             view->rank,
                             view->sizes,
                             view->strides,
                             &(serrate_rows){view_offsets, COUNT_OF(view_offsets), SERRATE_INT32},
                             (float *)base->data + view->start,
                             .item_count = 9,
                             .device = device_label(base->device)};
    serrate_tensor *tensor;
    assert_ok(serrate_tensor_wrap(&layout, NULL, NULL, &tensor, &err), &err);
    return tensor;
}

/* Copies one view into another, and gives all that the target's memory then holds. */
static serrate_tensor *copy_view(const view_case *view, device *to_device, device *from_device, bool packs_first) {
    serrate_tensor *seeds[] = {numbers(0), numbers(1000)};
    serrate_tensor *to_base = copy_on(to_device, seeds[0]);
    serrate_tensor *from_base = copy_on(from_device, seeds[1]);
    serrate_tensor *to = view_of(to_base, view);
    serrate_tensor *from = view_of(from_base, view);
    serrate_tensor *packed = copy_on(from_device, from);
    assert_ok(tensor_copy_values(to, packs_first ? packed : from, &err), &err);
    serrate_tensor *all = copy_on(NULL, to_base);
    RELEASE(seeds[0], seeds[1], to, from, packed, to_base, from_base);
    return all;
}

static void copies_as_the_cpu_does(void **state) {
    serrate_tensor *expected = copy_view(*state, NULL, NULL, false);
    for (int way = 0; way < 8; way++) {
        serrate_tensor *got = copy_view(*state, way & 1 ? tested : NULL, way & 2 ? tested : NULL, way & 4);
        assert_same_bits(got, expected);
        RELEASE(got);
    }
    RELEASE(expected);
}

static serrate_tensor *offsets_on_device(const int64_t *offsets) {
    serrate_layout layout = {sizeof layout, SERRATE_INT64, 1, (int64_t[]){4}, .data = (void *)offsets};
    serrate_tensor *on_host;
    assert_ok(serrate_tensor_wrap(&layout, NULL, NULL, &on_host, &err), &err);
    serrate_tensor *moved = copy_on(tested, on_host);
    RELEASE(on_host);
    return moved;
}

static serrate_status wrap_jagged(const serrate_tensor *values, const serrate_tensor *offsets, serrate_tensor **out) {
    serrate_layout layout = {sizeof layout,
                             SERRATE_FLOAT32,
                             2,
                             (int64_t[]){3, SERRATE_RAGGED},
                             .rows = &(serrate_rows){offsets->data, 4, SERRATE_INT64},
                             .data = values->data,
                             .item_count = ROOM,
                             .device = tested->label,
                             .offsets_on_device = true};
    return serrate_tensor_wrap(&layout, NULL, NULL, out, &err);
}

static void device_offsets_are_checked_and_borrowed(void **state) {
    (void)state;
    const int64_t expected[] = {0, 4, 4, 9};
    serrate_tensor *seed = numbers(0);
    serrate_tensor *values = copy_on(tested, seed);
    serrate_tensor *good = offsets_on_device(expected);
    serrate_tensor *bad = offsets_on_device((int64_t[]){0, 4, 3, 9});
    serrate_tensor *jagged;
    assert_refused(wrap_jagged(values, bad, &jagged), &err, SERRATE_BAD_VALUE, "row 1 ends at 3");
    assert_ok(wrap_jagged(values, good, &jagged), &err);
    serrate_layout layout = {sizeof layout};
    serrate_tensor_layout(jagged, &layout);
    assert_memory_equal(layout.rows->offsets, expected, sizeof expected);
    const void *offsets;
    assert_ok(serrate_tensor_device_offsets(jagged, 1, &offsets, &err), &err);
    assert_ptr_equal(offsets, good->data);

    /* A result's offsets are a copy, which outlives the borrowed ones. */
    row_partition *rebased;
    partition_mirror *mirror;
    int64_t held[4];
    assert_ok(partition_rebase(jagged->partitions[1], &rebased, &err), &err);
    assert_ok(partition_mirror_rebased(jagged->partitions[1], rebased, tested, &err), &err);
    assert_ok(device_copy(tested, DEVICE_WITHIN, good->data, bad->data, sizeof held, &err), &err);
    RELEASE(jagged, good, bad, values, seed);
    assert_ok(partition_mirror_on(rebased, tested, &mirror, &err), &err);
    assert_null(mirror->next);
    assert_ok(device_copy(tested, DEVICE_DOWNLOAD, held, mirror->offsets, sizeof held, &err), &err);
    assert_memory_equal(held, expected, sizeof expected);
    partition_release(rebased);
}

static void mirrors_end_with_the_device_tensors(void **state) {
    (void)state;
    serrate_tensor *base = numbers(0);
    serrate_tensor *view = view_of(base, &views[COUNT_OF(views) - 1]);
    serrate_tensor *before = copy_on(NULL, view);
    serrate_tensor *moved = copy_on(tested, before);
    const void *offsets;
    assert_ok(serrate_tensor_device_offsets(moved, 1, &offsets, &err), &err);
    serrate_tensor *after = copy_on(NULL, moved);
    assert_non_null(atomic_load(&moved->partitions[1]->mirrors));
    assert_null(atomic_load(&before->partitions[1]->mirrors));
    assert_null(atomic_load(&after->partitions[1]->mirrors));
    RELEASE(base, view, before, moved, after);
}

static void the_per_thread_stream_is_refused(void **state) {
    (void)state;
    assert_refused(serrate_device_stream_set(tested->label, (void *)2, &err), &err, SERRATE_UNSUPPORTED, "stream");
    assert_null(device_stream(tested));
}

static void only_a_cpu_scalar_goes_with_a_device(void **state) {
    (void)state;
    serrate_tensor *on_host = numbers(0);
    serrate_tensor *scalar = view_of(on_host, &(view_case){0});
    serrate_tensor *moved = copy_on(tested, on_host);
    serrate_value values[] = {serrate_tensor_value(scalar), serrate_tensor_value(moved), serrate_tensor_value(on_host)};
    device *found;
    assert_ok(tensor_find_device(values, 2, &found, &err), &err);
    assert_ptr_equal(found, tested);
    assert_refused(tensor_find_device(values, 3, &found, &err), &err, SERRATE_BAD_ARGUMENT,
                   "Expected all tensors to be on the same device");
    RELEASE(scalar, moved, on_host);
}

static void arrow_refuses_it(void **state) {
    (void)state;
    serrate_tensor *on_host = numbers(0);
    serrate_tensor *moved = copy_on(tested, on_host);
    struct ArrowSchema schema;
    struct ArrowArray array;
    assert_refused(serrate_tensor_to_arrow(moved, &schema, &array, &err), &err, SERRATE_UNSUPPORTED,
                   "Arrow needs a tensor on the CPU");
    RELEASE(moved, on_host);
}

static void exhausted_memory_is_an_error(void **state) {
    (void)state;
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 1, (int64_t[]){INT64_C(1) << 50}, .device = tested->label};
    serrate_tensor *tensor;
    assert_refused(serrate_tensor_create(&layout, &tensor, &err), &err, SERRATE_NO_MEMORY, "memory");
}

static void names_are_checked(void **state) {
    (void)state;
    serrate_device_info info = {sizeof info};
    const char *malformed[] = {"", "gpu", "opencl:", "opencl:-1", "opencl: 0", "opencl0", "opencl:0x", "cpu:1"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_refused(serrate_device_describe(malformed[i], &info, &err), &err, SERRATE_BAD_VALUE, "is not a device");
    assert_refused(serrate_device_describe("opencl:99999999999999999999", &info, &err), &err, SERRATE_UNSUPPORTED,
                   "there is no device");
    assert_ok(serrate_device_describe(tested->driver->name, &info, &err), &err);
    assert_string_equal(info.name, tested->label);
}

static void a_forked_child_is_refused(void **state) {
    (void)state;
    serrate_tensor *on_host = numbers(0);
    serrate_tensor *moved = copy_on(tested, on_host);
    pid_t child = fork();
    if (child == 0) {
        serrate_tensor *back;
        bool is_refused = serrate_tensor_to(moved, "cpu", &back, &err) != SERRATE_OK && strstr(err.message, "forked");
        RELEASE(moved);
        _exit(!is_refused);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    RELEASE(moved, on_host);
}

int main(int argc, char **argv) {
    tested = require_device(argc > 1 ? argv[1] : "opencl");
    const struct CMUnitTest others[] = {
        cmocka_unit_test(device_offsets_are_checked_and_borrowed),
        cmocka_unit_test(mirrors_end_with_the_device_tensors),
        cmocka_unit_test(the_per_thread_stream_is_refused),
        cmocka_unit_test(only_a_cpu_scalar_goes_with_a_device),
        cmocka_unit_test(arrow_refuses_it),
        cmocka_unit_test(exhausted_memory_is_an_error),
        cmocka_unit_test(names_are_checked),
        cmocka_unit_test(a_forked_child_is_refused),
    };
    struct CMUnitTest tests[COUNT_OF(views) + COUNT_OF(others)];
    for (size_t i = 0; i < COUNT_OF(views); i++)
        tests[i] = (struct CMUnitTest){views[i].name, copies_as_the_cpu_does, .initial_state = &views[i]};
    memcpy(tests + COUNT_OF(views), others, sizeof others);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
