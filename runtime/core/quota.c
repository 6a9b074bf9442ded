/* Reading the limits of control groups, of versions 1 and 2. A limit on any group above ours holds too. */
#include "runtime/core/quota.h"

#include "runtime/core/util.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Number `index` of a file's first line. Zero if the file is missing or says "max"; version 1 says -1 for that. */
static int64_t read_number(const char *folder, const char *name, int index) {
    char path[PATH_MAX];
    FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
    if (!file)
        return 0;
    char line[64];
    char *rest = fgets(line, sizeof line, file);
    (void)fclose(file);
    int64_t number = 0;
    for (int i = 0; rest && i <= index; i++)
        number = strtoll(rest, &rest, 10);
    return number;
}

static int64_t cores_of_group(const char *folder, bool is_version_2) {
    int64_t quota = read_number(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    int64_t period = read_number(folder, is_version_2 ? "cpu.max" : "cpu.cfs_period_us", is_version_2);
    return quota > 0 && period > 0 ? ceil_div(quota, period) : INT64_MAX;
}

static int64_t memory_of_group(const char *folder, bool is_version_2) {
    int64_t size_bytes = read_number(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes", 0);
    return size_bytes > 0 ? size_bytes : INT64_MAX;
}

static bool lists(char *controllers, const char *wanted) {
    for (const char *name = strsep(&controllers, ","); name; name = strsep(&controllers, ","))
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

/* Each line is "number:controllers:group", where version 2 names no controllers. A container may be told its group's
 * whole path while only that group is mounted: then the walk upwards finds it last. */
static int64_t tightest_limit(const char *root, const char *controller, int64_t (*limit_of)(const char *, bool)) {
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(folder, "re");
    int64_t limit = INT64_MAX;
    if (!groups)
        return limit;
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        (void)strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool is_version_2 = group && !*controllers;
        if (!group || !(is_version_2 || lists(controllers, controller)))
            continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            *end = '\0';
            (void)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, is_version_2 ? "" : controller, group);
            limit = min_i64(limit, limit_of(folder, is_version_2));
        }
    }
    (void)fclose(groups);
    return limit;
}

int64_t quota_cores(const char *root) {
    return tightest_limit(root, "cpu", cores_of_group);
}

int64_t quota_memory_bytes(const char *root) {
    return tightest_limit(root, "memory", memory_of_group);
}
