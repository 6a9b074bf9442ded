/* Writing a project's files. Those that have not changed are left alone, so that the next `make` has little to do.
 *
 * One build's plans with another's machine code would link, and give wrong answers. So all are written as drafts before
 * any is replaced, and while they are renamed the folder has no CMakeLists.txt. */
#include "frontend/aot/build.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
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

/* A file and its draft, whose name is the same in every build, so that those of a build that was killed go too. */
typedef struct change {
    const build_file *file;
    char *path;
    const char *draft;
    bool is_needed;
} change;

static bool make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool exists = mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

static bool write_draft(change *change) {
    change->is_needed = !is_up_to_date(change->path, change->file);
    if (!change->is_needed)
        return true;
    FILE *stream = make_parents(change->path) ? fopen(change->draft, "wbe") : NULL;
    if (!stream)
        return false;
    bool is_whole = fwrite(change->file->bytes, 1, change->file->size_bytes, stream) == change->file->size_bytes;
    return fclose(stream) == 0 && is_whole;
}

/* Gives the change that failed, with errno set, or NULL. The last is CMakeLists.txt. */
static const change *apply_changes(change *changes, int count) {
    bool has_changes = false;
    for (int i = 0; i < count; i++) {
        if (!write_draft(&changes[i]))
            return &changes[i];
        has_changes |= changes[i].is_needed;
    }
    if (!has_changes)
        return NULL;
    change *last = &changes[count - 1];
    if (last->is_needed ? unlink(last->path) != 0 && errno != ENOENT : rename(last->path, last->draft) != 0)
        return last;
    last->is_needed = true;
    for (int i = 0; i < count; i++)
        if (changes[i].is_needed && rename(changes[i].draft, changes[i].path) != 0)
            return &changes[i];
    return NULL;
}

/* Builds into one folder take turns. Nothing may fail by the arena while the folder is open. */
static void save_files(build *build) {
    int count = build->files.count;
    change *changes = ARENA_NEW(&build->arena, change, count);
    for (int i = 0; i < count; i++) {
        char *path = path_of(build, build->files.items[i].path);
        changes[i] = (change){&build->files.items[i], path, arena_format(&build->arena, "%s.part", path)};
    }
    int folder = make_parents(changes[0].path) ? open(build->options.folder, O_RDONLY | O_CLOEXEC) : -1;
    if (folder < 0)
        fail_to_write(build, changes[0].path, errno);
    (void)flock(folder, LOCK_EX); /* some file systems have no locks */
    const change *failed = apply_changes(changes, count);
    int reason = errno;
    for (int i = 0; i < count; i++)
        (void)unlink(changes[i].draft);
    (void)flock(folder, LOCK_UN); /* a child that was forked meanwhile has it open too */
    (void)close(folder);
    if (failed)
        fail_to_write(build, failed->path, reason);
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
    int descriptor = dirfd(folder);
    for (const struct dirent *entry = readdir(folder); entry && descriptor >= 0; entry = readdir(folder))
        if (fnmatch("v[0-9]*-*.[co]", entry->d_name, 0) == 0 && !has_object(build, entry->d_name))
            (void)unlinkat(descriptor, entry->d_name, 0);
    (void)closedir(folder);
}

/* Those of an earlier build for another kind of target. */
static void remove_stale_runtime(build *build) {
    for (const build_file *file = build_runtime_files; file->path; file++)
        if (!build_has_runtime_file(build, file->path))
            (void)unlink(path_of(build, file->path));
}

/* The manifest goes first, so that a folder which is left unfinished is known for ours. */
void build_save(build *build) {
    const char *start = build_manifest_start(build);
    bool is_ours = starts_with(path_of(build, build->files.items[0].path), start, strlen(start));
    if (!is_ours)
        refuse_to_replace(build);
    save_files(build);
    if (is_ours) {
        remove_stale_objects(build);
        remove_stale_runtime(build);
    }
}
