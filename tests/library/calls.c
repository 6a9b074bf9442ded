/* Calls to a generated library, beside libserrate: the two must give the same results, writes and messages. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <serrate/serrate.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* As the generated header declares them; it does not exist until the test runs. */
#include <serrate/library.h>
serrate_library_fn lib_add, lib_sums, lib_subtract, lib_add_to, lib_add_flipped_, lib_bump_then_read, lib_divide_,
    lib_positives, lib_squeezed, lib_masked, lib_noisy, lib_pool_backward;

enum { MAX_ARGUMENTS = 3, MAX_RESULTS = 2, R = SERRATE_RAGGED, ROOM = 4096 };

enum {
    REVERSED = 1 << 0, /* every other element, from the end */
    NARROW = 1 << 1,   /* int32 offsets that start past zero */
    INTEGERS = 1 << 2,
    READ_ONLY = 1 << 3,
    RESIZABLE = 1 << 4,
    TWIN = 1 << 5,        /* the first argument again */
    OVERLAPPING = 1 << 6, /* the first argument's memory, one element on */
    OTHER_ROWS = 1 << 7,
    NUMBER = 1 << 8, /* the int `rank` */
};

typedef struct argument_spec {
    int rank;
    int64_t sizes[3];
    unsigned traits;
    const char *name;
} argument_spec;

typedef struct arguments {
    int count;
    serrate_value values[MAX_ARGUMENTS];
    union {
        float real;
        int32_t integer;
    } data[MAX_ARGUMENTS][ROOM];
    int32_t narrow[MAX_ARGUMENTS][8];
    int64_t wide[MAX_ARGUMENTS][8];
    serrate_tensor *uploaded; /* `data` on the device, if there is one */
} arguments;

static const char *device; /* NULL for the CPU */

static serrate_layout layout_of(const serrate_tensor *tensor) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(tensor, &layout);
    return layout;
}

static void upload_data(arguments *made) {
    serrate_layout layout = {sizeof layout, SERRATE_UINT8, 1, &(int64_t){sizeof made->data}, .data = made->data};
    serrate_tensor *bytes;
    assert_int_equal(serrate_tensor_wrap(&layout, NULL, NULL, &bytes, NULL), SERRATE_OK);
    assert_int_equal(serrate_tensor_to(bytes, device, &made->uploaded, NULL), SERRATE_OK);
    serrate_tensor_release(bytes);
}

/* All that the arguments' memory holds now, gaps included. */
static const void *memory_of(arguments *made) {
    if (made->uploaded) {
        serrate_tensor *bytes;
        assert_int_equal(serrate_tensor_to(made->uploaded, "cpu", &bytes, NULL), SERRATE_OK);
        memcpy(made->data, layout_of(bytes).data, sizeof made->data);
        serrate_tensor_release(bytes);
    }
    return made->data;
}

/* Where the library is to find what `place`, within `data`, stands for. */
static void *address_of(const arguments *made, void *place) {
    return made->uploaded ? (char *)layout_of(made->uploaded).data + ((char *)place - (const char *)made->data) : place;
}

static void fill_data(arguments *made, int index, unsigned traits) {
    for (int at = 0; at < ROOM; at++) {
        int value = ((at * 7 + index * 3) % 23) - 9;
        if (traits & INTEGERS)
            made->data[index][at].integer = value;
        else
            made->data[index][at].real = (float)value;
    }
}

static serrate_tensor *make_tensor(arguments *made, int index, const argument_spec *spec) {
    unsigned traits = spec->traits;
    static const int offsets[2][8] = {{0, 3, 3, 24, 25, 31}, {0, 3, 4, 24, 25, 31}};
    for (int row = 0; row < 8; row++) {
        made->wide[index][row] = offsets[(traits & OTHER_ROWS) != 0][row];
        made->narrow[index][row] = (int32_t)made->wide[index][row] + 2;
    }
    serrate_rows rows = {made->wide[index], spec->sizes[0] + 1, SERRATE_INT64};
    if (traits & NARROW)
        rows = (serrate_rows){made->narrow[index], spec->sizes[0] + 1, SERRATE_INT32};
    int64_t strides[3];
    for (int64_t dim = spec->rank - 1, stride = traits & REVERSED ? -2 : 1; dim >= 0;
         stride *= llabs(spec->sizes[dim--]))
        strides[dim] = stride;
    void *data = traits & OVERLAPPING ? &made->data[0][1] : &made->data[index][traits & REVERSED ? ROOM - 1 : 0];
    serrate_layout layout = {sizeof layout,
                             traits & INTEGERS ? SERRATE_INT32 : SERRATE_FLOAT32,
                             spec->rank,
                             spec->sizes,
                             strides,
                             &rows,
                             address_of(made, data),
                             64,
                             traits & READ_ONLY,
                             traits & RESIZABLE,
                             device};
    serrate_tensor *tensor;
    assert_int_equal(serrate_tensor_wrap(&layout, NULL, NULL, &tensor, NULL), SERRATE_OK);
    return tensor;
}

static arguments *make_arguments(const argument_spec *specs) {
    arguments *made = calloc(1, sizeof *made);
    assert_non_null(made);
    for (int i = 0; i < MAX_ARGUMENTS; i++)
        fill_data(made, i, specs[i].traits);
    if (device)
        upload_data(made);
    for (int i = 0; i < MAX_ARGUMENTS && (specs[i].rank || specs[i].traits); made->count = ++i) {
        if (specs[i].traits & NUMBER)
            made->values[i] = serrate_int_value(specs[i].rank);
        else if (specs[i].traits & TWIN)
            made->values[i] = serrate_tensor_value(serrate_tensor_retain(made->values[0].as.tensor));
        else
            made->values[i] = serrate_tensor_value(make_tensor(made, i, &specs[i]));
        made->values[i].name = specs[i].name;
    }
    return made;
}

static void release_all(arguments *made, serrate_tensor **results) {
    for (int i = 0; i < made->count; i++)
        if (made->values[i].kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(made->values[i].as.tensor);
    for (int i = 0; results && i < MAX_RESULTS; i++)
        serrate_tensor_release(results[i]);
    serrate_tensor_release(made->uploaded);
    free(made);
}

static void assert_same_tensor(const serrate_tensor *got, const serrate_tensor *wanted, bool compares_values) {
    serrate_layout layouts[] = {layout_of(got), layout_of(wanted)};
    serrate_tensor *packed[2];
    for (int i = 0; i < 2; i++) {
        assert_int_equal(!layouts[i].device, !device);
        assert_int_equal(serrate_tensor_to(i ? wanted : got, "cpu", &packed[i], NULL), SERRATE_OK);
        layouts[i] = layout_of(packed[i]);
    }
    assert_int_equal(layouts[0].dtype, layouts[1].dtype);
    assert_int_equal(layouts[0].rank, layouts[1].rank);
    assert_memory_equal(layouts[0].sizes, layouts[1].sizes, (size_t)layouts[0].rank * sizeof(int64_t));
    if (layouts[0].rows)
        assert_memory_equal(layouts[0].rows->offsets, layouts[1].rows->offsets,
                            (size_t)layouts[0].rows->offset_count * sizeof(int64_t));
    if (compares_values)
        assert_memory_equal(layouts[0].data, layouts[1].data, serrate_tensor_size_bytes(packed[0]));
    serrate_tensor_release(packed[0]);
    serrate_tensor_release(packed[1]);
}

/* --- Against the JIT --- */

typedef struct call_case {
    const char *name, *kernel;
    serrate_library_fn *function;
    argument_spec arguments[MAX_ARGUMENTS];
    const char *refusal;
    bool only_library_refuses;
} call_case;

#define KERNEL(name) #name, lib_##name

static call_case cases[] = {
    {"packed", KERNEL(add), {{2, {5, 37}}, {2, {5, 37}}}},
    {"negative strides", KERNEL(add), {{2, {5, 37}, REVERSED}, {2, {5, 37}}}},
    {"empty", KERNEL(add), {{2, {0, 37}}, {2, {0, 37}, REVERSED}}},
    {"ones that expand", KERNEL(add), {{2, {1, 37}}, {2, {5, 1}, REVERSED}}},
    {"ones that do not", KERNEL(add), {{2, {1, 1}}, {2, {1, 1}}}},
    {"one against zero", KERNEL(add), {{2, {1, 3}}, {2, {0, 3}}}},
    {"one that is no broadcast", KERNEL(sums), {{2, {5, 37}}, {2, {1, 37}}}},
    {"sizes that differ", KERNEL(add), {{2, {5, 3}}, {2, {4, 3}}}, "tensor a (5) must match the size of tensor b (4)"},
    {"one and a mismatch", KERNEL(add), {{2, {5, 1}}, {2, {4, 3}}}, "at non-singleton dimension 0"},
    {"either width", KERNEL(add), {{2, {5, R}, NARROW}, {2, {5, R}}}},
    {"ragged and strided", KERNEL(add), {{2, {5, R}, NARROW | REVERSED}, {2, {5, R}, REVERSED}}},
    {"rows that differ", KERNEL(add), {{2, {5, R}, NARROW}, {2, {5, R}, OTHER_ROWS}}, "(row 1)"},
    {"one against ragged", KERNEL(add), {{2, {5, R}, NARROW}, {2, {5, 1}}}},
    {"one row against many", KERNEL(add), {{2, {1, R}}, {2, {5, 3}}}},
    {"regular against ragged", KERNEL(add), {{2, {5, R}}, {2, {1, 3}}}, "(row 1)"},
    {"a literal size", KERNEL(add), {{3, {5, R, 4}, NARROW}, {1, {4}}}},
    {"positions follow the def", KERNEL(subtract), {{2, {5, 3}}, {2, {5, 3}}, {1, {0}, NUMBER, "dim"}}},
    {"keywords", KERNEL(subtract), {{0, {0}, NUMBER, "dim"}, {2, {5, 3}, 0, "y"}, {2, {5, 3}, 0, "x"}}},
    {"a refused dtype", KERNEL(masked), {{1, {5}}, {1, {5}, INTEGERS}}, "not implemented for 'Float'"},
    {"a mismatch before a refused dtype", KERNEL(masked), {{1, {5}}, {1, {4}, INTEGERS}}, ""},
    {"a refusal that shows sizes",
     KERNEL(add_flipped_),
     {{1, {3}}, {2, {5, 3}}},
     "shape [3] doesn't match the broadcast shape [5, 3]"},
    {"and sizes of one",
     KERNEL(add_flipped_),
     {{1, {1}}, {2, {5, 3}}},
     "shape [1] doesn't match the broadcast shape [5, 3]"},
    {"two results", KERNEL(positives), {{2, {5, R}, NARROW}}},
    {"a backward pass", KERNEL(pool_backward), {{3, {5, R, 4}, NARROW}, {1, {4}}, {2, {5, 4}}}},
    {"a cotangent of another shape",
     KERNEL(pool_backward),
     {{3, {5, R, 4}}, {1, {4}}, {2, {6, 4}}},
     "Mismatch in shape"},

    {"out", KERNEL(add_to), {{2, {5, 3}}, {2, {1, 3}}, {2, {5, 3}}}},
    {"strided out", KERNEL(add_to), {{2, {5, 3}}, {2, {5, 3}}, {2, {5, 3}, REVERSED}}},
    {"resized out", KERNEL(add_to), {{2, {5, 3}}, {2, {5, 3}}, {2, {0, 2}, RESIZABLE}}},
    {"resized strided out", KERNEL(add_to), {{2, {5, 3}}, {2, {5, 3}}, {2, {2, 2}, RESIZABLE | REVERSED}}},
    {"fixed strided out", KERNEL(add_to), {{2, {5, 3}}, {2, {5, 3}}, {2, {2, 2}, REVERSED}}, "cannot be resized"},
    {"narrow out", KERNEL(add_to), {{2, {5, R}}, {2, {5, R}}, {2, {5, R}, NARROW}}},
    {"resized narrow out", KERNEL(add_to), {{2, {5, R}}, {2, {5, R}}, {2, {3, R}, NARROW | RESIZABLE}}},
    {"read-only out", KERNEL(add_to), {{2, {5, 3}}, {2, {5, 3}}, {2, {5, 3}, READ_ONLY}}, "read-only"},
    {"overlapping out", KERNEL(add_to), {{2, {5, 3}}, {2, {5, 3}}, {2, {5, 3}, OVERLAPPING}}, "single memory location"},
    {"out is an input", KERNEL(add_to), {{2, {5, 3}}, {2, {5, 3}}, {0, {0}, TWIN}}},
    {"a twin that is read elsewhere", KERNEL(add_flipped_), {{2, {40, 37}}, {0, {0}, TWIN}}},
    {"in place cannot expand", KERNEL(add_flipped_), {{2, {1, 3}}, {2, {5, 3}}}, "doesn't match the broadcast shape"},
    {"in place and strided", KERNEL(bump_then_read), {{2, {5, 3}, REVERSED}, {2, {5, 3}}}},
    {"a failure writes nothing",
     KERNEL(divide_),
     {{2, {5, R}, INTEGERS | NARROW}, {2, {5, R}, INTEGERS}},
     "ZeroDivision"},

    {"a twin that would see the write", KERNEL(bump_then_read), {{2, {5, 3}}, {0, {0}, TWIN}}, "clone()", true},
    {"another literal size",
     KERNEL(add),
     {{3, {5, R, 3}}, {1, {3}}},
     "no variant fits lib_add(float32[5, *, 3], float32[3]); the variants are:\n  add(float32[n, d], float32[n, d])\n",
     true},
    {"another constant", KERNEL(subtract), {{2, {5, 3}}, {2, {5, 3}}, {-1, {0}, NUMBER, "dim"}}, "dim=int -1", true},
    {"one name for two sizes", KERNEL(sums), {{2, {5, 3}}, {2, {4, 3}}}, "no variant fits", true},
    {"a one that would change the rank", KERNEL(squeezed), {{2, {5, 1}}}, "no variant fits", true},
};

static char source[ROOM];

static serrate_status call_jit(const char *name, arguments *given, serrate_tensor **results, serrate_error *err) {
    serrate_parse_options options = {sizeof options, "kernels.py", name};
    serrate_kernel *kernel;
    assert_int_equal(serrate_kernel_parse(source, strlen(source), &options, &kernel, err), SERRATE_OK);
    serrate_status status = serrate_kernel_call(kernel, given->values, given->count, results, MAX_RESULTS, NULL, err);
    serrate_kernel_destroy(kernel);
    return status;
}

static int place_among(const arguments *given, const serrate_tensor *tensor) {
    for (int i = 0; i < given->count; i++)
        if (given->values[i].kind == SERRATE_KIND_TENSOR && given->values[i].as.tensor == tensor)
            return i;
    return -1;
}

static void call_matches_jit(void **state) {
    const call_case *test = *state;
    arguments *given = make_arguments(test->arguments);
    arguments *reference = make_arguments(test->arguments);
    serrate_tensor *shapes[MAX_RESULTS];
    serrate_tensor *results[MAX_RESULTS];
    serrate_tensor *wanted[MAX_RESULTS] = {0};
    serrate_error err = {0};
    serrate_error wanted_err = {0};
    serrate_call_options shapes_only = {sizeof shapes_only, .shapes_only = true};
    test->function(given->values, given->count, shapes, MAX_RESULTS, &shapes_only, NULL);
    assert_memory_equal(memory_of(given), memory_of(reference), sizeof given->data);

    serrate_status status = test->function(given->values, given->count, results, MAX_RESULTS, NULL, &err);
    if (test->only_library_refuses) {
        assert_int_equal(status, SERRATE_UNSUPPORTED);
    } else {
        serrate_status wanted_status = call_jit(test->kernel, reference, wanted, &wanted_err);
        assert_string_equal(err.message, wanted_err.message);
        assert_int_equal(status, wanted_status);
    }
    if (test->refusal ? !strstr(err.message, test->refusal) : status != SERRATE_OK)
        fail_msg("the message is \"%s\"", err.message);
    assert_memory_equal(memory_of(given), memory_of(reference), sizeof given->data);
    for (int i = 0; i < MAX_RESULTS; i++) {
        assert_int_equal(!results[i], !wanted[i]);
        if (results[i]) {
            assert_same_tensor(results[i], wanted[i], true);
            assert_same_tensor(shapes[i], wanted[i], false);
            assert_int_equal(place_among(given, results[i]), place_among(reference, wanted[i]));
        }
        serrate_tensor_release(shapes[i]);
    }
    release_all(given, results);
    release_all(reference, wanted);
}

/* --- The caller's buffers, memory and threads --- */

typedef struct output_case {
    argument_spec output;
    const char *refusal;
} output_case;

static void results_go_to_the_callers_buffers(void **state) {
    static const output_case outputs[] = {
        {{2, {5, R}}},
        {{2, {5, R}, NARROW | REVERSED}},
        {{2, {5, R}, OTHER_ROWS}, "result 0 is float32[5, *], but its buffer is float32[5, *], or has other rows"},
        {{2, {5, 3}, INTEGERS}, "but its buffer is int32[5, 3]"},
        {{2, {5, R}, READ_ONLY}, "read-only"},
        {{0, {0}, TWIN}, "single memory location"},
    };
    (void)state;
    for (const output_case *test = outputs; test < outputs + COUNT_OF(outputs); test++) {
        arguments *given = make_arguments((argument_spec[]){{2, {5, R}}, {2, {5, R}}, test->output});
        serrate_tensor *results[MAX_RESULTS];
        serrate_error err = {0};
        serrate_call_options options = {sizeof options, &given->values[2].as.tensor};
        serrate_status status = lib_add(given->values, 2, &results[0], 1, &options, &err);
        assert_int_equal(lib_add(given->values, 2, &results[1], 1, NULL, NULL), SERRATE_OK);
        assert_int_equal(status, test->refusal ? SERRATE_BAD_ARGUMENT : SERRATE_OK);
        assert_ptr_equal(results[0], test->refusal ? NULL : given->values[2].as.tensor);
        if (test->refusal)
            assert_non_null(strstr(err.message, test->refusal));
        else
            assert_same_tensor(results[0], results[1], true);
        release_all(given, results);
    }
}

static void shapes_come_first_and_then_buffers(void **state) {
    (void)state;
    arguments *given = make_arguments((argument_spec[MAX_ARGUMENTS]){{2, {5, R}, NARROW}});
    serrate_tensor *shapes[MAX_RESULTS];
    serrate_tensor *buffers[MAX_RESULTS];
    serrate_tensor *results[MAX_RESULTS];
    serrate_tensor *wanted[MAX_RESULTS];
    serrate_call_options options = {sizeof options, .shapes_only = true};
    assert_int_equal(lib_positives(given->values, 1, shapes, MAX_RESULTS, &options, NULL), SERRATE_OK);
    for (int i = 0; i < MAX_RESULTS; i++)
        assert_int_equal(serrate_tensor_wrap_like(shapes[i], address_of(given, given->data[1 + i]),
                                                  sizeof given->data[0], &buffers[i], NULL),
                         SERRATE_OK);
    options = (serrate_call_options){sizeof options, buffers};
    assert_int_equal(lib_positives(given->values, 1, results, MAX_RESULTS, &options, NULL), SERRATE_OK);
    assert_int_equal(call_jit("positives", given, wanted, NULL), SERRATE_OK);
    for (int i = 0; i < MAX_RESULTS; i++) {
        assert_ptr_equal(layout_of(results[i]).data, address_of(given, given->data[1 + i]));
        assert_same_tensor(results[i], wanted[i], true);
        serrate_tensor_release(shapes[i]);
        serrate_tensor_release(buffers[i]);
        serrate_tensor_release(wanted[i]);
    }
    release_all(given, results);
}

static void results_need_room(void **state) {
    (void)state;
    arguments *given = make_arguments((argument_spec[MAX_ARGUMENTS]){{2, {5, R}}});
    serrate_tensor *result;
    serrate_tensor *too_small;
    serrate_error err;
    assert_int_equal(lib_positives(given->values, 1, &result, 1, NULL, &err), SERRATE_BAD_CALL);
    assert_string_equal(err.message, "the kernel has 2 results, but there is room for 1");
    assert_int_equal(serrate_tensor_wrap_like(given->values[0].as.tensor, given->data[1], 123, &too_small, &err),
                     SERRATE_BAD_VALUE);
    assert_string_equal(err.message, "the values take 124 bytes, but the buffer has 123");
    release_all(given, NULL);
}

static void a_seed_gives_the_numbers_of_the_jit(void **state) {
    (void)state;
    arguments *given = make_arguments((argument_spec[MAX_ARGUMENTS]){{2, {5, R}}});
    serrate_tensor *results[MAX_RESULTS] = {0};
    serrate_call_options options = {sizeof options, .seed = &(uint64_t){12}};
    assert_int_equal(lib_noisy(given->values, 1, &results[0], 1, &options, NULL), SERRATE_OK);
    serrate_seed_set(12);
    assert_int_equal(call_jit("noisy", given, &results[1], NULL), SERRATE_OK);
    assert_same_tensor(results[0], results[1], true);
    release_all(given, results);
}

typedef struct ration {
    int left, alive; /* allocations; a negative number left means any */
    size_t largest_bytes;
} ration;

static void *allocate_rationed(void *context, size_t size_bytes, size_t alignment) {
    ration *stock = context;
    void *block = NULL;
    if (stock->left-- == 0 || posix_memalign(&block, alignment, size_bytes) != 0)
        return NULL;
    stock->alive++;
    stock->largest_bytes = size_bytes > stock->largest_bytes ? size_bytes : stock->largest_bytes;
    return block;
}

static void release_rationed(void *context, void *block) {
    ((ration *)context)->alive--;
    free(block);
}

static void use_ration(ration *stock) {
    serrate_allocator allocator = {sizeof allocator, allocate_rationed, release_rationed, stock};
    assert_int_equal(serrate_allocator_set(&allocator, NULL), SERRATE_OK);
}

static int restore_defaults(void **state) {
    (void)state;
    serrate_parallel_for_set(NULL, NULL);
    serrate_threads_set(0);
    return (int)serrate_allocator_set(NULL, NULL);
}

static void fail_each_allocation(const call_case *test, ration *stock, bool shapes_only) {
    arguments *untouched = make_arguments(test->arguments);
    serrate_call_options options = {sizeof options, NULL, shapes_only};
    serrate_status status = SERRATE_NO_MEMORY;
    for (int allowed = 0; status != SERRATE_OK; allowed++) {
        arguments *given = make_arguments(test->arguments);
        serrate_tensor *results[MAX_RESULTS];
        stock->left = allowed;
        status = test->function(given->values, given->count, results, MAX_RESULTS, &options, NULL);
        assert_int_equal(status, stock->left < 0 ? SERRATE_NO_MEMORY : SERRATE_OK);
        stock->left = -1;
        if (status != SERRATE_OK)
            assert_memory_equal(memory_of(given), untouched->data, sizeof given->data);
        release_all(given, results);
    }
    release_all(untouched, NULL);
    assert_int_equal(stock->alive, 0);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    static ration stock = {.left = -1};
    use_ration(&stock);
    for (const call_case *test = cases; test < cases + COUNT_OF(cases); test++) {
        if (!test->refusal) {
            fail_each_allocation(test, &stock, false);
            fail_each_allocation(test, &stock, true);
        }
    }
    assert_true(stock.largest_bytes > 0);
}

static void run_backwards(void *context, int count, void (*work)(void *work_context, int index), void *work_context) {
    *(int *)context = count;
    while (count-- > 0)
        work(work_context, count);
}

static void a_large_call_uses_only_what_it_is_given(void **state) {
    enum { SIDE = 2048 };
    static float values[SIDE * SIDE];
    static float sums[SIDE * SIDE];
    static ration stock = {.left = -1};
    int width = 0;
    (void)state;
    if (device)
        skip();
    use_ration(&stock);
    serrate_threads_set(3);
    serrate_parallel_for_set(run_backwards, &width);
    for (size_t at = 0; at < COUNT_OF(values); at++)
        values[at] = (float)at;

    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 2, (int64_t[]){SIDE, SIDE}, .data = values};
    serrate_tensor *tensors[4];
    assert_int_equal(serrate_tensor_wrap(&layout, NULL, NULL, &tensors[0], NULL), SERRATE_OK);
    serrate_value twice[] = {serrate_tensor_value(tensors[0]), serrate_tensor_value(tensors[0])};
    serrate_call_options options = {sizeof options, .shapes_only = true};
    assert_int_equal(lib_add(twice, 2, &tensors[1], 1, &options, NULL), SERRATE_OK);
    assert_int_equal(width, 0);
    assert_int_equal(serrate_tensor_wrap_like(tensors[1], sums, sizeof sums, &tensors[2], NULL), SERRATE_OK);
    options = (serrate_call_options){sizeof options, &tensors[2]};
    assert_int_equal(lib_add(twice, 2, &tensors[3], 1, &options, NULL), SERRATE_OK);

    assert_int_equal(width, 3);
    assert_in_range(stock.largest_bytes, 1, 4096);
    for (size_t at = 0; at < COUNT_OF(values); at++)
        assert_true(sums[at] == 2 * values[at]);
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        serrate_tensor_release(tensors[i]);
    assert_int_equal(stock.alive, 0);
}

/* Takes the path of kernels.py, and the device if the library is for one. */
int main(int argc, char **argv) {
    FILE *file = argc >= 2 ? fopen(argv[1], "re") : NULL;
    if (!file)
        return EXIT_FAILURE;
    source[fread(source, 1, sizeof source - 1, file)] = '\0';
    fclose(file);
    device = argv[2];

    enum { OTHER_COUNT = 6 };
    struct CMUnitTest tests[OTHER_COUNT + COUNT_OF(cases)] = {
        cmocka_unit_test(results_go_to_the_callers_buffers),
        cmocka_unit_test(shapes_come_first_and_then_buffers),
        cmocka_unit_test(results_need_room),
        cmocka_unit_test(a_seed_gives_the_numbers_of_the_jit),
        cmocka_unit_test_teardown(any_allocation_may_fail, restore_defaults),
        cmocka_unit_test_teardown(a_large_call_uses_only_what_it_is_given, restore_defaults),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[OTHER_COUNT + i] =
            (struct CMUnitTest){.name = cases[i].name, .test_func = call_matches_jit, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
