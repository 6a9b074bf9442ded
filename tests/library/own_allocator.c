/* A program with an allocator of its own, which calls a generated library's kernel and the JIT's. However it is linked,
 * every block must come from that allocator and go back to it. With an argument, it also counts on its own threads. */
#include <serrate/library.h>
#include <serrate/serrate.h>

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition))

enum { ROW_COUNT = 300000, MOST_BLOCKS = 4096 };

serrate_library_fn kept_f; // NOLINT(misc-use-internal-linkage): the generated library has it

static void *issued[MOST_BLOCKS];
static int issued_count, parallel_count;

static _Noreturn void give_up(const char *condition) {
    fprintf(stderr, "not true: %s\n", condition);
    _Exit(EXIT_FAILURE);
}

static void *allocate(void *context, size_t size_bytes, size_t alignment) {
    (void)context;
    REQUIRE(issued_count < MOST_BLOCKS && posix_memalign(&issued[issued_count], alignment, size_bytes) == 0);
    return issued[issued_count++];
}

static void release(void *context, void *block) {
    (void)context;
    int at = 0;
    while (at < issued_count && issued[at] != block)
        at++;
    REQUIRE(at < issued_count);
    issued[at] = issued[--issued_count];
    free(block);
}

static void run_in_turn(void *context, int count, void (*work)(void *work_context, int index), void *work_context) {
    (void)context;
    parallel_count++;
    for (int i = 0; i < count; i++)
        work(work_context, i);
}

static void check_and_release(serrate_tensor *sums) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(sums, &layout);
    REQUIRE(((const int64_t *)layout.data)[ROW_COUNT - 1] == (ROW_COUNT - 1) / 10);
    serrate_tensor_release(sums);
}

int main(int argument_count, char **arguments) {
    static const char source[] = "def f(x, by):\n    return (x // by).sum(1), x * 2\n";
    static int32_t offsets[ROW_COUNT + 1];
    static int64_t values[ROW_COUNT];
    for (int row = 0; row < ROW_COUNT; row++)
        values[row] = row, offsets[row + 1] = row + 1;
    serrate_allocator allocator = {sizeof allocator, allocate, release};
    REQUIRE(serrate_allocator_set(&allocator, NULL) == SERRATE_OK);
    serrate_parallel_for_set(run_in_turn, arguments);
    serrate_threads_set(2);

    serrate_layout layout = {.struct_size = sizeof layout,
                             .dtype = SERRATE_INT64,
                             .rank = 2,
                             .sizes = (int64_t[]){ROW_COUNT, SERRATE_RAGGED},
                             .rows = &(serrate_rows){offsets, ROW_COUNT + 1, SERRATE_INT32},
                             .data = values,
                             .item_count = ROW_COUNT};
    serrate_tensor *x;
    serrate_tensor *results[2];
    serrate_kernel *kernel;
    REQUIRE(serrate_tensor_wrap(&layout, NULL, NULL, &x, NULL) == SERRATE_OK);
    REQUIRE(serrate_kernel_parse(source, sizeof source - 1, NULL, &kernel, NULL) == SERRATE_OK);
    serrate_value given[] = {serrate_tensor_value(x), serrate_int_value(10)};
    REQUIRE(serrate_kernel_call(kernel, given, 2, results, 2, NULL, NULL) == SERRATE_OK);
    REQUIRE(argument_count == 1 || parallel_count > 0);
    check_and_release(results[0]);
    serrate_tensor_release(results[1]);
    parallel_count = 0;
    REQUIRE(kept_f(given, 2, results, 1, NULL, NULL) == SERRATE_OK && parallel_count > 0);
    check_and_release(results[0]);
    serrate_tensor_release(x);
    REQUIRE(issued_count > 0);
    serrate_kernel_destroy(kernel);
    REQUIRE(issued_count == 0);
    return EXIT_SUCCESS;
}
