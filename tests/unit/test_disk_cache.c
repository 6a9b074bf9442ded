/* The disk cache: what it keeps, what it refuses, and that no failure costs more than a miss. */
#include "codegen/jit/disk_cache.h"
#include "runtime/core/memory.h"
#include "tests/support/folders.h"
#include "tests/support/language_cases.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OBJECT_BYTES = 3000, MIB = 1 << 20, OTHER_USER = 65534 };

static const target machine = {.triple = "x86_64-linux-gnu", .cpu = "x86-64", .features = "+sse2"};
static void *scratch;

/* Each test runs in a folder of its own, with the cache at "cache". */
static int enter_scratch(void **state) {
    (void)state;
    setenv("SERRATE_CACHE_DIR", "cache", 1);
    unsetenv("SERRATE_CACHE_MIB");
    return folder_create(&scratch) || chdir(scratch);
}

static int leave_scratch(void **state) {
    (void)state;
    return chdir("/") || folder_remove(&scratch);
}

static void fill_object(unsigned char *object, uint64_t id) {
    for (uint64_t i = 0; i < OBJECT_BYTES; i++)
        object[i] = (unsigned char)((id >> (i % 2 * 8)) + i);
}

static void store(uint64_t id) {
    unsigned char object[OBJECT_BYTES];
    fill_object(object, id);
    disk_cache_store((disk_cache_key){id, ~id}, &machine, object, sizeof object);
}

typedef enum outcome { MISS, HIT, WRONG_OBJECT } outcome;

static outcome load_for(uint64_t id, const target *for_machine) {
    unsigned char expected[OBJECT_BYTES];
    fill_object(expected, id);
    size_t size_bytes = 0;
    void *object = disk_cache_load((disk_cache_key){id, ~id}, for_machine, &size_bytes);
    if (!object)
        return MISS;
    bool is_right = size_bytes == sizeof expected && memcmp(object, expected, size_bytes) == 0;
    memory_free(object);
    return is_right ? HIT : WRONG_OBJECT;
}

static outcome load(uint64_t id) {
    return load_for(id, &machine);
}

static serrate_cache_info describe(void) {
    serrate_cache_info info = {.struct_size = sizeof info};
    disk_cache_describe(&info);
    return info;
}

/* The one path that matches, until the next call. */
static const char *only(const char *pattern) {
    static char path[PATH_MAX];
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    (void)snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void write_at(const char *path, off_t offset, const char *text) {
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(pwrite(file, text, strlen(text), offset), strlen(text));
    close(file);
}

static pid_t start_process(bool (*body)(void)) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(body() ? 0 : 1);
    return child;
}

static void assert_succeeds(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void keeps_an_object_for_its_key_and_target(void **state) {
    (void)state;
    assert_int_equal(load(1), MISS);
    assert_int_not_equal(access("cache", F_OK), 0);
    store(1);
    assert_int_equal(load(1), HIT);
    assert_int_equal(load(2), MISS);
    const target others[] = {{.triple = "aarch64-linux-gnu", .cpu = "x86-64", .features = "+sse2"},
                             {.triple = "x86_64-linux-gnu", .cpu = "znver4", .features = "+sse2"},
                             {.triple = "x86_64-linux-gnu", .cpu = "x86-64", .features = "+avx2"},
                             {.triple = "x86_64-linux-gnu", .cpu = "x86-64+sse2", .features = ""}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(load_for(1, &others[i]), MISS);

    serrate_cache_info info = describe();
    assert_string_equal(info.directory, "cache");
    assert_int_equal(info.disk_entries, 1);
    assert_int_equal(info.disk_bytes, 4096);
    assert_int_equal(info.disk_limit_bytes, 128 * MIB);
}

static void is_private_whatever_the_umask(void **state) {
    (void)state;
    mode_t mask = umask(0);
    store(1);
    umask(mask);
    const char *patterns[] = {"cache", "cache/*", "cache/*/*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        struct stat status;
        assert_int_equal(stat(only(patterns[i]), &status), 0);
        assert_int_equal(status.st_mode & (S_IRWXG | S_IRWXO), 0);
    }
}

static void follows_the_environment(void **state) {
    (void)state;
    setenv("HOME", scratch, 1);
    setenv("XDG_CACHE_HOME", scratch, 1);
    setenv("SERRATE_CACHE_DIR", "", 1);
    store(1);
    assert_int_equal(load(1), MISS);
    assert_null(describe().directory);

    unsetenv("SERRATE_CACHE_DIR");
    store(1);
    only("serrate/*/*.serrate");
    setenv("XDG_CACHE_HOME", "relative", 1);
    store(1);
    only(".cache/serrate/*/*.serrate");
    only("*");

    unsetenv("HOME");
    store(1);
    assert_null(describe().directory);
}

static void empty_it(const char *path) {
    assert_int_equal(truncate(path, 0), 0);
}

static void cut_it_short(const char *path) {
    assert_int_equal(truncate(path, OBJECT_BYTES), 0);
}

static void make_it_huge(const char *path) {
    assert_int_equal(truncate(path, (off_t)1 << 33), 0);
}

static void change_its_version(const char *path) {
    write_at(path, 7, "9");
}

static void change_its_code(const char *path) {
    write_at(path, OBJECT_BYTES, "??");
}

static void swap_in_another_entry(const char *path) {
    char destination[PATH_MAX];
    (void)snprintf(destination, sizeof destination, "%s", path);
    setenv("SERRATE_CACHE_DIR", "other", 1);
    store(2);
    setenv("SERRATE_CACHE_DIR", "cache", 1);
    assert_int_equal(rename(only("other/*/*"), destination), 0);
}

static void make_it_a_pipe(const char *path) {
    assert_int_equal(unlink(path) || mkfifo(path, 0600), 0);
}

static void make_it_a_link(const char *path) {
    assert_int_equal(rename(path, "moved") || symlink("../../moved", path), 0);
}

static void let_the_group_write(const char *path) {
    assert_int_equal(chmod(path, 0770), 0);
}

static void let_anyone_write(const char *path) {
    assert_int_equal(chmod(path, 0707), 0);
}

static void give_it_away(const char *path) {
    if (geteuid() != 0)
        skip();
    assert_int_equal(chown(path, OTHER_USER, OTHER_USER), 0);
}

typedef struct fault {
    const char *name;
    const char *pattern;
    void (*apply)(const char *path);
    outcome after_storing_again;
} fault;

static fault faults[] = {
    {"an empty entry", "cache/*/*", empty_it, HIT},
    {"a short entry", "cache/*/*", cut_it_short, HIT},
    {"a huge entry", "cache/*/*", make_it_huge, HIT},
    {"an entry of another version", "cache/*/*", change_its_version, HIT},
    {"a changed entry", "cache/*/*", change_its_code, HIT},
    {"an entry for another key", "cache/*/*", swap_in_another_entry, HIT},
    {"a pipe for an entry", "cache/*/*", make_it_a_pipe, HIT},
    {"a link for an entry", "cache/*/*", make_it_a_link, HIT},
    {"an entry that the group can write", "cache/*/*", let_the_group_write, HIT},
    {"an entry that anyone can write", "cache/*/*", let_anyone_write, HIT},
    {"another user's entry", "cache/*/*", give_it_away, HIT},
    {"a shard that anyone can write", "cache/*", let_anyone_write, MISS},
    {"another user's shard", "cache/*", give_it_away, MISS},
    {"a folder that the group can write", "cache", let_the_group_write, MISS},
    {"another user's folder", "cache", give_it_away, MISS},
};

static void misses_after_a_fault(void **state) {
    const fault *row = *state;
    store(1);
    row->apply(only(row->pattern));
    assert_int_equal(load(1), MISS);
    store(1);
    assert_int_equal(load(1), row->after_storing_again);
}

static void leaves_a_file_in_its_place_alone(void **state) {
    (void)state;
    write_at("cache", 0, "notes");
    store(1);
    assert_int_equal(load(1), MISS);
    assert_null(describe().directory);
}

static bool use_read_only_cache(void) {
    /* No folder is read-only to root. */
    if (geteuid() == 0 && (chown(".", OTHER_USER, OTHER_USER) != 0 || setuid(OTHER_USER) != 0))
        return false;
    store(1);
    if (chmod(only("cache/*"), 0500) != 0 || chmod("cache", 0500) != 0)
        return false;
    for (uint64_t id = 2; id < 400; id++)
        store(id);
    bool is_unchanged = load(1) == HIT && describe().disk_entries == 1;
    return chmod("cache", 0700) == 0 && chmod(only("cache/*"), 0700) == 0 && is_unchanged;
}

static void reads_a_read_only_cache(void **state) {
    (void)state;
    assert_succeeds(start_process(use_read_only_cache));
}

static bool store_past_file_size_limit(void) {
    struct rlimit nothing = {0, 0};
    if (setrlimit(RLIMIT_FSIZE, &nothing) != 0)
        return false;
    store(1);
    return load(1) == MISS && describe().disk_entries == 0;
}

static bool disk_is_full, is_doomed;

/* Stands in for the C library's. On a full disk, or before a kill, only the first part is written. */
ssize_t writev(int fd, const struct iovec *iovec, int count) {
    ssize_t size_bytes = syscall(SYS_writev, fd, iovec, disk_is_full || is_doomed ? 1 : count);
    if (is_doomed)
        raise(SIGKILL);
    return size_bytes;
}

static bool die_while_storing(void) {
    is_doomed = true;
    store(1);
    return true;
}

static void a_killed_writer_spoils_nothing(void **state) {
    (void)state;
    for (int stores = 0; stores < 2; stores++) {
        int status = 0;
        waitpid(start_process(die_while_storing), &status, 0);
        assert_int_equal(WTERMSIG(status), SIGKILL);
        assert_int_equal(load(1), stores ? HIT : MISS);
        store(1);
        assert_int_equal(load(1), HIT);
    }
}

static void leaves_nothing_on_a_full_disk(void **state) {
    (void)state;
    disk_is_full = true;
    store(1);
    disk_is_full = false;
    assert_int_equal(describe().disk_entries, 0);
    store(1);
    assert_int_equal(load(1), HIT);
}

static void survives_a_file_size_limit(void **state) {
    (void)state;
    assert_succeeds(start_process(store_past_file_size_limit));
}

static void evicts_only_its_own_least_used_files(void **state) {
    (void)state;
    setenv("SERRATE_CACHE_MIB", "1", 1);
    store(0);
    store(1);
    const char *foreign[] = {"cache/notes.serrate", "cache/00/notes", "cache/00/00000000000000000000000000000000.o"};
    const char *abandoned = "cache/00/00000000000000000000000000000000.serrate-123";
    mkdir("cache/00", 0700);
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        write_at(foreign[i], 0, "mine");
    write_at(abandoned, 0, "half");

    for (uint64_t id = 2; id < 2500; id++) {
        store(id);
        assert_int_equal(load(id), HIT);
        assert_int_equal(load(0), HIT);
        if (id % 32 == 0)
            usleep(5000); /* for file systems whose clock is coarse */
    }
    assert_int_equal(load(1), MISS);
    assert_in_range(describe().disk_bytes, MIB * 9 / 10, MIB);
    assert_int_not_equal(access(abandoned, F_OK), 0);
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        assert_int_equal(access(foreign[i], F_OK), 0);
}

static void shrinks_to_a_lower_bound(void **state) {
    (void)state;
    for (uint64_t id = 0; id < 1200; id++)
        store(id);
    assert_int_equal(describe().disk_entries, 1200);
    setenv("SERRATE_CACHE_MIB", "1", 1);
    for (uint64_t id = 0; id < 1200; id++)
        store(id);
    assert_in_range(describe().disk_bytes, 1, MIB);
}

static bool store_and_load_repeatedly(void) {
    for (uint64_t round = 0; round < 400; round++) {
        store(round % 4);
        if (load(round % 4) != HIT)
            return false;
    }
    return true;
}

static void is_shared_between_processes(void **state) {
    (void)state;
    pid_t first = start_process(store_and_load_repeatedly);
    pid_t second = start_process(store_and_load_repeatedly);
    assert_succeeds(first);
    assert_succeeds(second);
    assert_int_equal(describe().disk_entries, 4);
    for (uint64_t id = 0; id < 4; id++)
        assert_int_equal(load(id), HIT);
}

/* Runs a kernel, and says whether its answer is right and its code came from where it should. */
static bool run_kernel(int64_t compiles, int64_t disk_hits) {
    language_outcome result;
    language_run(F "return x.sum(1) * n", &result);
    serrate_cache_info info = {.struct_size = sizeof info};
    serrate_cache_describe(&info);
    return result.status == SERRATE_OK && strcmp(result.values, "[18.0, 45.0]") == 0 && info.compiles == compiles &&
           info.disk_hits == disk_hits;
}

static bool compile_kernel(void) {
    return run_kernel(1, 0);
}

static bool load_kernel(void) {
    return run_kernel(0, 1);
}

static void spares_the_next_process_a_compile(void **state) {
    (void)state;
    assert_succeeds(start_process(compile_kernel));
    assert_succeeds(start_process(load_kernel));
    write_at(only("cache/*/*"), 200, "damage");
    assert_succeeds(start_process(compile_kernel));
    assert_succeeds(start_process(load_kernel));
}

#define CACHE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(keeps_an_object_for_its_key_and_target),
        CACHE_TEST(is_private_whatever_the_umask),
        CACHE_TEST(follows_the_environment),
        CACHE_TEST(leaves_a_file_in_its_place_alone),
        CACHE_TEST(reads_a_read_only_cache),
        CACHE_TEST(leaves_nothing_on_a_full_disk),
        CACHE_TEST(a_killed_writer_spoils_nothing),
        CACHE_TEST(survives_a_file_size_limit),
        CACHE_TEST(evicts_only_its_own_least_used_files),
        CACHE_TEST(shrinks_to_a_lower_bound),
        CACHE_TEST(is_shared_between_processes),
        CACHE_TEST(spares_the_next_process_a_compile),
    };
    struct CMUnitTest fault_tests[COUNT_OF(faults)];
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        fault_tests[i] =
            (struct CMUnitTest){faults[i].name, misses_after_a_fault, enter_scratch, leave_scratch, &faults[i]};
    return cmocka_run_group_tests(tests, NULL, NULL) + cmocka_run_group_tests(fault_tests, NULL, NULL);
}
