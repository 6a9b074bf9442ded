/* The limits of control groups, from files laid out as containers and systemd lay them out. */
#include "runtime/core/quota.h"
#include "tests/support/folders.h"
#include "tests/support/testing.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define NO_LIMIT INT64_MAX

typedef struct system_case {
    const char *name;
    int64_t cores, memory_bytes;
    const char *groups;
    struct {
        const char *path, *text;
    } files[6];
} system_case;

static system_case cases[] = {
    {"no control groups", NO_LIMIT, NO_LIMIT, NULL},
    {"version 2, unlimited", NO_LIMIT, NO_LIMIT, "0::/\n", {{"cpu.max", "max 100000\n"}, {"memory.max", "max\n"}}},
    {"version 2, in a container",
     3,
     1 << 30,
     "0::/\n",
     {{"cpu.max", "250000 100000\n"}, {"memory.max", "1073741824\n"}}},
    {"version 2, less than a core", 1, NO_LIMIT, "0::/\n", {{"cpu.max", "1000 100000\n"}}},
    {"version 2, a service in a slice",
     2,
     4096,
     "0::/a.slice/b:c.service\n",
     {{"a.slice/cpu.max", "100000 50000\n"},
      {"a.slice/memory.max", "8192\n"},
      {"a.slice/b:c.service/cpu.max", "800000 100000\n"},
      {"a.slice/b:c.service/memory.max", "4096\n"},
      {"other.slice/cpu.max", "1000 100000\n"}}},
    {"version 1, unlimited",
     NO_LIMIT,
     NO_LIMIT,
     "1:cpu:/\n0::/\n",
     {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}},
    {"version 1, with only its own group mounted",
     4,
     8192,
     "5:memory:/docker/f00d\n4:cpuset:/docker/f00d\n3:cpuacct,cpu:/docker/f00d\n",
     {{"cpu/cpu.cfs_quota_us", "400000\n"},
      {"cpu/cpu.cfs_period_us", "100000\n"},
      {"memory/memory.limit_in_bytes", "8192\n"}}},
    {"version 1, where controllers have different groups",
     2,
     NO_LIMIT,
     "4:cpuset:/other\n3:cpu,cpuacct:/jobs/7\n",
     {{"cpu/jobs/cpu.cfs_quota_us", "200000\n"},
      {"cpu/jobs/cpu.cfs_period_us", "100000\n"},
      {"cpu/other/cpu.cfs_quota_us", "1000\n"},
      {"cpu/other/cpu.cfs_period_us", "100000\n"}}},
    {"nonsense", NO_LIMIT, NO_LIMIT, "\n:\nwords\n0::", {{"cpu.max", "5 0"}, {"memory.max", ""}}},
};

static void write_file(const char *root, const char *folder, const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/%s", root, folder, name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void finds_the_tightest_limits(void **state) {
    const system_case *system = *state;
    void *root;
    assert_int_equal(folder_create(&root), 0);
    if (system->groups)
        write_file(root, "proc/self", "cgroup", system->groups);
    for (int i = 0; system->files[i].path; i++)
        write_file(root, "sys/fs/cgroup", system->files[i].path, system->files[i].text);
    assert_int_equal(quota_cores(root), system->cores);
    assert_int_equal(quota_memory_bytes(root), system->memory_bytes);
    assert_int_equal(folder_remove(&root), 0);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, finds_the_tightest_limits, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
