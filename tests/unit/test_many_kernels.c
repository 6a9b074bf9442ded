/* Distinct kernels, made, called and dropped, leave memory flat: test_many_kernels [COUNT] */
#include "tests/support/numbered_kernels.h"
#include "tests/support/samples.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WARM_UP_COUNT = 100,
    /* Whatever the count. For the default count, it is less than the smallest block for each kernel. */
    HEAP_SLACK_BYTES = 14000,
};

static int kernel_count = 500;

typedef struct footprint {
    int64_t heap_bytes, mapped_bytes, resident_bytes;
} footprint;

/* glibc counts the small freed blocks that it keeps for each thread as in use. So that is full at every measurement. */
static void fill_thread_cache(void) {
    enum { MOST_BYTES = 1040, STEP_BYTES = 16, BLOCK_COUNT = 32 };
    for (size_t size_bytes = STEP_BYTES; size_bytes <= MOST_BYTES; size_bytes += STEP_BYTES) {
        void *volatile blocks[BLOCK_COUNT];
        for (int i = 0; i < BLOCK_COUNT; i++)
            blocks[i] = malloc(size_bytes);
        for (int i = 0; i < BLOCK_COUNT; i++)
            free(blocks[i]);
    }
}

static footprint measure(void) {
    fill_thread_cache();
    char line[128] = "";
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        assert_true(read(file, line, sizeof line - 1) > 0);
        close(file);
    }
    assert_string_not_equal(line, "");
    char *rest = line;
    int64_t page_bytes = sysconf(_SC_PAGESIZE);
    int64_t mapped_bytes = strtoll(rest, &rest, 10) * page_bytes;
    struct mallinfo2 heap = mallinfo2();
    return (footprint){(int64_t)(heap.uordblks + heap.hblkhd), mapped_bytes - (int64_t)(heap.arena + heap.hblkhd),
                       strtoll(rest, NULL, 10) * page_bytes};
}

/* Most are as small as can be, to be quick. */
static void run_kernel(int number, serrate_tensor *rows, serrate_tensor *zeros) {
    if (number % 25 == 0) {
        assert_true(numbered_run((2 * number) + 1001, rows));
        return;
    }
    char source[64];
    snprintf(source, sizeof source, "def f(x): return x + %d", number);
    serrate_tensor *result = sample_run(source, &zeros, 1);
    assert_true(sample_item(result, 0) == number);
    serrate_tensor_release(result);
}

static void memory_stays_flat(void **state) {
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* its allocator holds freed memory back */
#endif
    serrate_tensor *rows = numbered_input(3);
    serrate_tensor *zeros = sample_tensor((serrate_layout){.dtype = SERRATE_FLOAT32}, 0, 0, 0);
    for (int i = 0; i < WARM_UP_COUNT; i++)
        run_kernel(i, rows, zeros);
    footprint before = measure();
    for (int i = 0; i < kernel_count; i++)
        run_kernel(WARM_UP_COUNT + i, rows, zeros);
    footprint after = measure();
    serrate_tensor_release(rows);
    serrate_tensor_release(zeros);
    print_message("%d kernels added %" PRId64 " bytes of heap, %" PRId64 " of other mappings and %" PRId64
                  " resident\n",
                  kernel_count, after.heap_bytes - before.heap_bytes, after.mapped_bytes - before.mapped_bytes,
                  after.resident_bytes - before.resident_bytes);
    serrate_cache_info info = {.struct_size = sizeof info};
    serrate_cache_describe(&info);
    assert_int_equal(info.compiles, WARM_UP_COUNT + kernel_count);
    assert_true(after.heap_bytes - before.heap_bytes <= HEAP_SLACK_BYTES);
    assert_true(after.mapped_bytes <= before.mapped_bytes);
}

int main(int argc, char **argv) {
    if (argc > 1)
        kernel_count = (int)strtol(argv[1], NULL, 10);
    setenv("SERRATE_CACHE_DIR", "", 1);
    serrate_threads_set(1);
    const struct CMUnitTest tests[] = {cmocka_unit_test(memory_stays_flat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
