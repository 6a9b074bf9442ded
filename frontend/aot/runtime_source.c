/* Which of the runtime's sources a library gets. */
#include "frontend/aot/build.h"

#include <fnmatch.h>
#include <string.h>

typedef enum runtime_kind {
    FOR_CPUS = 1 << 0,
    FOR_DEVICES = 1 << 1,
    FOR_FREESTANDING = 1 << 2,
    FOR_SORTS = 1 << 3,
    FOR_HOSTS = FOR_CPUS | FOR_DEVICES,
    FOR_ALL = FOR_HOSTS | FOR_FREESTANDING,
} runtime_kind;

/* The first pattern that fits a file decides. */
static const struct {
    const char *pattern;
    runtime_kind kinds;
} rules[] = {
    {"*freestanding*", FOR_FREESTANDING},
    {"src/runtime/core/dtype.c", FOR_ALL},
    {"src/runtime/core/error.c", FOR_ALL},
    {"src/runtime/core/message.c", FOR_ALL},
    {"src/runtime/tensor/partition_*.c", FOR_HOSTS},
    {"src/runtime/tensor/row_classes.c", FOR_HOSTS},
    {"src/runtime/tensor/transfer.c", FOR_HOSTS},
    {"src/runtime/tensor/*", FOR_ALL},
    {"src/runtime/plan/device*.c", FOR_HOSTS},
    {"src/runtime/plan/*", FOR_ALL},
    {"src/runtime/run/*", FOR_ALL},
    {"src/runtime/aot/library*", FOR_ALL},
    {"src/runtime/selftest/*", FOR_ALL},
    {"src/runtime/device/cuda*", FOR_DEVICES},
    {"src/runtime/device/opencl*", FOR_DEVICES},
    {"src/runtime/device/loaders.c", FOR_DEVICES},
    {"src/runtime/sort/*.c", FOR_SORTS},
    {"*/exchange*", FOR_HOSTS},
    {"*.c", FOR_HOSTS},
    {"*", FOR_ALL},
};

bool build_needs_fast_sorts(const build *build) {
    bool sorts = false;
    for (int i = 0; i < build->variants.count; i++)
        sorts |= build->variants.items[i]->sorts;
    return sorts && !build_is_freestanding(build) && !build_is_for_device(build);
}

bool build_has_runtime_file(const build *build, const char *path) {
    size_t rule = 0;
    while (fnmatch(rules[rule].pattern, path, 0) != 0)
        rule++;
    if (rules[rule].kinds == FOR_SORTS)
        return build_needs_fast_sorts(build);
    runtime_kind hosted = build_is_for_device(build) ? FOR_DEVICES : FOR_CPUS;
    return rules[rule].kinds & (build_is_freestanding(build) ? FOR_FREESTANDING : hosted);
}

static build_file write_config(build *build, const char *path) {
    const char *chars = arena_format(&build->arena,
                                     "/* Which runtime this is. " BUILD_NOTICE " */\n"
                                     "#define RUNTIME_IS_FREESTANDING %d\n"
                                     "#define RUNTIME_IS_GENERATED 1\n",
                                     build_is_freestanding(build));
    return (build_file){path, chars, strlen(chars)};
}

void build_add_runtime(build *build) {
    for (const build_file *file = build_runtime_files; file->path; file++) {
        bool is_config = strcmp(file->path, "src/runtime/core/config.h") == 0;
        if (build_has_runtime_file(build, file->path))
            LIST_PUSH(&build->arena, build->files, is_config ? write_config(build, file->path) : *file);
    }
}
