/* serrate_library_build(): what only a caller in C can see. tests/command and tests/library have the rest. */
#include "tests/support/testing.h"

#include "runtime/memory.h"

#include <ftw.h>
#include <serrate/build.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char source[] = "def f(x, y):\n    return x & y\n";

typedef struct report {
    int done, total, warning_count;
} report;

static void count_progress(void *context, int done, int total) {
    report *seen = context;
    seen->done += done == seen->done + 1;
    seen->total = total;
}

static void count_warning(void *context, const char *signature, const char *reason) {
    assert_string_equal(signature, "f(x=float32[2], y=int8[])");
    assert_non_null(strstr(reason, "<kernel>:2:"));
    ((report *)context)->warning_count++;
}

static serrate_build_options options_for(const char *folder) {
    static const char *const signatures[] = {"f({int8,float32}[2], int8[])"};
    return (serrate_build_options){sizeof(serrate_build_options), "ops", folder, signatures, 1};
}

static void callbacks_hear_of_each_variant(void **state) {
    report seen = {0};
    serrate_error err;
    serrate_build_options options = options_for(*state);
    options.progress = count_progress;
    options.warn = count_warning;
    options.context = &seen;
    assert_ok(serrate_library_build(source, strlen(source), &options, &err), &err);
    assert_memory_equal(&seen, &((report){2, 2, 1}), sizeof seen);
}

static void missing_options_are_refused(void **state) {
    serrate_error err;
    assert_refused(serrate_library_build(source, strlen(source), NULL, &err), &err, SERRATE_BAD_CALL, "missing");
    serrate_build_options options = options_for(NULL);
    assert_refused(serrate_library_build(source, strlen(source), &options, &err), &err, SERRATE_BAD_CALL, "a folder");
    options = options_for(*state);
    options.signatures = (const char *[]){NULL};
    assert_int_equal(serrate_library_build(source, strlen(source), &options, NULL), SERRATE_BAD_CALL);
}

static int allocations_left, alive_count;

static void *allocate_but_once(size_t size_bytes, size_t alignment) {
    void *block = NULL;
    alive_count += allocations_left-- != 0 && posix_memalign(&block, alignment, size_bytes) == 0;
    return block;
}

static void free_counted(void *block) {
    alive_count--;
    free(block);
}

static void any_allocation_may_fail(void **state) {
    static const memory_allocator faulty = {allocate_but_once, free_counted};
    serrate_build_options options = options_for(*state);
    serrate_threads_set(1);
    memory_use(&faulty);
    serrate_status status = SERRATE_NO_MEMORY;
    for (int allowed = 0; status != SERRATE_OK; allowed++) {
        allocations_left = allowed;
        status = serrate_library_build(source, strlen(source), &options, NULL);
        assert_int_equal(status, allocations_left < 0 ? SERRATE_NO_MEMORY : SERRATE_OK);
        assert_int_equal(alive_count, 0);
    }
    memory_use(NULL);
}

static int make_folder(void **state) {
    static char folder[] = "/tmp/serrate-build-XXXXXX";
    *state = mkdtemp(folder);
    return *state ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)place;
    return kind == FTW_DP ? rmdir(path) : unlink(path);
}

static int remove_folder(void **state) {
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callbacks_hear_of_each_variant),
        cmocka_unit_test(missing_options_are_refused),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
