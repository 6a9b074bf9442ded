/* Writing a project's files. Those that have not changed are left alone, so that the next `make` has little to do. */
#include "frontend/build/build.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *path_of(build *build, const char *within) {
    return arena_format(&build->arena, "%s/%s", build->options.folder, within);
}

static _Noreturn void fail_to_write(build *build, const char *path, int reason) {
    arena_fail(&build->arena, SERRATE_BAD_VALUE, "%s cannot be written: %s", path, strerror(reason));
}

static bool starts_with(const char *path, const void *bytes, size_t size_bytes) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    bool matches = true;
    for (size_t at = 0; at < size_bytes && matches;) {
        char block[1 << 14];
        size_t count = (size_t)min_i64(sizeof block, (int64_t)(size_bytes - at));
        matches = fread(block, 1, count, file) == count && memcmp(block, (const char *)bytes + at, count) == 0;
        at += count;
    }
    (void)fclose(file);
    return matches;
}

static bool is_up_to_date(const char *path, const build_file *file) {
    struct stat status;
    return stat(path, &status) == 0 && (size_t)status.st_size == file->size_bytes &&
           starts_with(path, file->bytes, file->size_bytes);
}

static void refuse_to_replace(build *build) {
    for (int i = 0; i < build->files.count; i++) {
        const char *path = path_of(build, build->files.items[i].path);
        if (lstat(path, &(struct stat){0}) == 0)
            arena_fail(&build->arena, SERRATE_BAD_VALUE,
                       "%s exists, and is not from a build of %s; give the library a folder of its own", path,
                       build->options.name);
    }
}

static void make_parents(build *build, char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            fail_to_write(build, path, errno);
        *slash = '/';
    }
}

/* By way of a new file, so that a full disk leaves no half of one. */
static void save_file(build *build, const build_file *file) {
    char *path = path_of(build, file->path);
    if (is_up_to_date(path, file))
        return;
    make_parents(build, path);
    const char *draft = arena_format(&build->arena, "%s.%d.part", path, getpid());
    FILE *stream = fopen(draft, "wbe");
    if (!stream)
        fail_to_write(build, path, errno);
    bool is_whole = fwrite(file->bytes, 1, file->size_bytes, stream) == file->size_bytes;
    if (fclose(stream) != 0 || !is_whole || rename(draft, path) != 0) {
        int reason = errno;
        (void)unlink(draft);
        fail_to_write(build, path, reason);
    }
}

static bool has_object(const build *build, const char *name) {
    long number = strtol(name + 1, NULL, 10);
    if (number >= build->variants.count)
        return false;
    const build_files *objects = &build->variants.items[number]->objects;
    for (int i = 0; i < objects->count; i++)
        if (strcmp(strchr(objects->items[i].path, '/') + 1, name) == 0)
            return true;
    return false;
}

static void remove_stale_objects(build *build) {
    DIR *folder = opendir(path_of(build, "objects"));
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (fnmatch("v[0-9]*-*.o", entry->d_name, 0) == 0 && !has_object(build, entry->d_name))
            (void)unlinkat(dirfd(folder), entry->d_name, 0);
    (void)closedir(folder);
}

/* The manifest goes first, so that a folder which is left unfinished is known for ours. */
void build_save(build *build) {
    const char *start = build_manifest_start(build);
    bool is_ours = starts_with(path_of(build, build->files.items[0].path), start, strlen(start));
    if (!is_ours)
        refuse_to_replace(build);
    for (int i = 0; i < build->files.count; i++)
        save_file(build, &build->files.items[i]);
    if (is_ours)
        remove_stale_objects(build);
}
