/* serrate_library_build(): what only a caller in C can see. tests/command and tests/library have the rest. */
#include "tests/support/testing.h"

#include "runtime/core/memory.h"
#include "tests/support/folders.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <serrate/build.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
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

static int renames_left = -1;

/* Stands in for the C library's. */
int rename(const char *old, const char *new) {
    if (renames_left-- == 0)
        raise(SIGKILL);
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

static bool was_killed_building(const char *text, const serrate_build_options *options, int rename_count) {
    pid_t child = fork();
    if (child == 0) {
        renames_left = rename_count;
        _exit((int)serrate_library_build(text, strlen(text), options, NULL));
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_true(status == 0 || WTERMSIG(status) == SIGKILL);
    return status != 0;
}

static int count_files(const char *folder, const char *pattern) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, pattern);
    glob_t found = {0};
    glob(path, GLOB_BRACE, NULL, &found);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

static void a_mix_of_two_builds_cannot_be_compiled(void **state) {
    static const char other[] = "def f(x, y):\n    return (x | y).sum()\n";
    serrate_build_options options = options_for(*state);
    int rename_count = 0;
    for (;; rename_count++) {
        assert_false(was_killed_building(source, &options, -1));
        assert_int_equal(count_files(*state, "CMakeLists.txt"), 1);
        assert_int_equal(count_files(*state, "{*,*/*}.part"), 0);
        if (!was_killed_building(other, &options, rename_count))
            break;
        assert_true(rename_count == 0 || count_files(*state, "CMakeLists.txt") == 0);
    }
    assert_true(rename_count >= 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callbacks_hear_of_each_variant),
        cmocka_unit_test(missing_options_are_refused),
        cmocka_unit_test(a_mix_of_two_builds_cannot_be_compiled),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, folder_create, folder_remove);
}
