/* Object files kept between processes, as FOLDER/SHARD/KEY.serrate.
 *
 * Each shard is held to its share of the bound, so a store reads only that shard. An entry appears by rename and is
 * checked as it is read, so there are no locks and no syncs. We run what we load, so every folder and file must be
 * this user's alone; each is checked once it is open, and the next is opened through it. */
#include "codegen/jit/disk_cache.h"

#include "codegen/jit/build_id.h"
#include "runtime/core/memory.h"
#include "runtime/core/util.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ENTRY_SUFFIX ".serrate"
#define ENTRY_MAGIC "serrate1" /* ends in the format's version */

enum {
    SHARD_COUNT = 64,
    DEFAULT_LIMIT_MIB = 128,
    BLOCK_BYTES = 4096, /* files count in whole blocks, which also bounds their number */
    KEY_DIGITS = 32,
    NAME_BYTES = 64,
};

typedef struct entry_header {
    char magic[8];
    XXH128_hash_t key;
    XXH128_hash_t checksum; /* of the object, which follows */
} entry_header;

typedef struct entry_place {
    XXH128_hash_t key;
    int shard; /* an open folder, or -1 */
    char name[NAME_BYTES];
} entry_place;

static int64_t limit_bytes(void) {
    const char *text = secure_getenv("SERRATE_CACHE_MIB");
    char *end = NULL;
    int64_t mib = text ? strtoll(text, &end, 10) : -1;
    return saturating_mul(mib < 0 || end == text || *end ? DEFAULT_LIMIT_MIB : mib, 1 << 20);
}

static int64_t space_for(int64_t file_bytes) {
    return saturating_mul(max_i64(1, ceil_div(file_bytes, BLOCK_BYTES)), BLOCK_BYTES);
}

/* False if there is to be no cache. */
static bool find_folder(char path[PATH_MAX]) {
    const char *chosen = secure_getenv("SERRATE_CACHE_DIR");
    const char *caches = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    int length = 0;
    if (chosen)
        length = snprintf(path, PATH_MAX, "%s", chosen);
    else if (caches && caches[0] == '/')
        length = snprintf(path, PATH_MAX, "%s/serrate", caches);
    else if (home && home[0] == '/')
        length = snprintf(path, PATH_MAX, "%s/.cache/serrate", home);
    return length > 0 && length < PATH_MAX && build_id().size_bytes > 0;
}

static void create_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

/* Opens for reading what only this user can change. Else -1, with errno set. `status` may be NULL. */
static int open_private(int folder, const char *name, int flags, struct stat *status) {
    struct stat ignored;
    status = status ? status : &ignored;
    int file = openat(folder, name, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return -1;
    if (fstat(file, status) == 0 && status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH)))
        return file;
    close(file);
    errno = EACCES;
    return -1;
}

static int open_shard(int folder, unsigned index, bool create) {
    char name[16];
    (void)snprintf(name, sizeof name, "%02x", index);
    if (create)
        mkdirat(folder, name, S_IRWXU);
    return open_private(folder, name, O_DIRECTORY | O_NOFOLLOW, NULL);
}

static XXH128_hash_t complete_key(disk_cache_key key, const target *machine) {
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, &key, sizeof key);
    const char *texts[] = {machine->triple, machine->cpu, machine->features ? machine->features : ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        XXH3_128bits_update(&state, texts[i], strlen(texts[i]) + 1);
    build_id_bytes build = build_id(); /* LLVM is linked in, so this stands for both */
    XXH3_128bits_update(&state, build.data, build.size_bytes);
    return XXH3_128bits_digest(&state);
}

static entry_place find_place(disk_cache_key key, const target *machine, bool create) {
    entry_place place = {.shard = -1};
    char path[PATH_MAX];
    if (!find_folder(path))
        return place;
    if (create)
        create_folders(path);
    int folder = open_private(AT_FDCWD, path, O_DIRECTORY, NULL);
    if (folder < 0)
        return place;
    place.key = complete_key(key, machine);
    place.shard = open_shard(folder, (unsigned)(place.key.low64 % SHARD_COUNT), create);
    (void)snprintf(place.name, sizeof place.name, "%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, place.key.high64,
                   place.key.low64);
    close(folder);
    return place;
}

static entry_header header_for(const entry_place *place, const void *object, size_t size_bytes) {
    entry_header header = {.key = place->key, .checksum = XXH3_128bits(object, size_bytes)};
    memcpy(header.magic, ENTRY_MAGIC, sizeof header.magic);
    return header;
}

static void *read_object(const entry_place *place, int file, size_t size_bytes) {
    entry_header header;
    void *object = memory_allocate(size_bytes);
    struct iovec parts[] = {{&header, sizeof header}, {object, size_bytes}};
    if (object && readv(file, parts, 2) == (ssize_t)(sizeof header + size_bytes)) {
        entry_header expected = header_for(place, object, size_bytes);
        if (memcmp(&header, &expected, sizeof header) == 0)
            return object;
    }
    memory_free(object);
    return NULL;
}

void *disk_cache_load(disk_cache_key key, const target *machine, size_t *size_bytes) {
    entry_place place = find_place(key, machine, false);
    if (place.shard < 0)
        return NULL;
    struct stat status;
    int file = open_private(place.shard, place.name, O_NOFOLLOW, &status);
    close(place.shard);
    if (file < 0)
        return NULL;

    void *object = NULL;
    if (S_ISREG(status.st_mode) && status.st_size > (off_t)sizeof(entry_header) &&
        status.st_size <= limit_bytes() / SHARD_COUNT) {
        *size_bytes = (size_t)status.st_size - sizeof(entry_header);
        object = read_object(&place, file, *size_bytes);
    }
    if (object)
        futimens(file, NULL); /* eviction goes by the last use */
    close(file);
    return object;
}

/* The entries of a shard, those that a writer has not finished or has abandoned included. */
typedef struct shard_census {
    int64_t entry_count, size_bytes;
    int oldest_count;
    struct old_entry {
        int64_t used_ns, size_bytes;
        char name[NAME_BYTES];
    } oldest[8]; /* the oldest first */
} shard_census;

static bool is_entry_name(const char *name) {
    if (strlen(name) >= NAME_BYTES || strspn(name, "0123456789abcdef") != KEY_DIGITS ||
        strncmp(name + KEY_DIGITS, ENTRY_SUFFIX, strlen(ENTRY_SUFFIX)) != 0)
        return false;
    const char *writer = name + KEY_DIGITS + strlen(ENTRY_SUFFIX);
    return writer[strspn(writer, "-0123456789")] == '\0';
}

static void count_entry(shard_census *census, const char *name, const struct stat *status) {
    struct old_entry entry = {.used_ns = saturating_add(saturating_mul(max_i64(0, status->st_mtim.tv_sec), 1000000000),
                                                        status->st_mtim.tv_nsec),
                              .size_bytes = space_for(status->st_size)};
    memcpy(entry.name, name, strlen(name) + 1);
    census->entry_count++;
    census->size_bytes = saturating_add(census->size_bytes, entry.size_bytes);

    int at = census->oldest_count;
    if (at < (int)COUNT_OF(census->oldest))
        census->oldest_count++;
    else if (entry.used_ns >= census->oldest[--at].used_ns)
        return;
    for (; at > 0 && entry.used_ns < census->oldest[at - 1].used_ns; at--)
        census->oldest[at] = census->oldest[at - 1];
    census->oldest[at] = entry;
}

/* False if the shard cannot be read. */
static bool take_census(int shard, shard_census *census) {
    *census = (shard_census){0};
    int again = open_private(shard, ".", O_DIRECTORY, NULL);
    DIR *listing = again < 0 ? NULL : fdopendir(again);
    if (!listing) {
        if (again >= 0)
            close(again);
        return false;
    }
    for (struct dirent *item; (item = readdir(listing));) {
        struct stat status;
        if (is_entry_name(item->d_name) && fstatat(shard, item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            count_entry(census, item->d_name, &status);
    }
    closedir(listing);
    return true;
}

/* Removes the least recently used entries until the rest fit. False if that cannot be done. */
static bool shrink_shard(int shard, int64_t size_bytes) {
    shard_census census;
    while (take_census(shard, &census)) {
        for (int i = 0; i < census.oldest_count && census.size_bytes > size_bytes; i++) {
            if (unlinkat(shard, census.oldest[i].name, 0) != 0 && errno != ENOENT)
                return false;
            census.size_bytes -= census.oldest[i].size_bytes;
        }
        if (census.size_bytes <= size_bytes)
            return true;
    }
    return false;
}

static void write_entry(const entry_place *place, const void *object, size_t size_bytes) {
    char draft[2 * NAME_BYTES];
    (void)snprintf(draft, sizeof draft, "%s-%ld", place->name, syscall(SYS_gettid));
    int file = openat(place->shard, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        unlinkat(place->shard, draft, 0); /* one left by a writer that died must not block this key for good */
        return;
    }
    entry_header header = header_for(place, object, size_bytes);
    struct iovec parts[] = {{&header, sizeof header}, {(void *)object, size_bytes}};
    bool is_whole = writev(file, parts, 2) == (ssize_t)(sizeof header + size_bytes);
    if (close(file) != 0 || !is_whole || renameat(place->shard, draft, place->shard, place->name) != 0)
        unlinkat(place->shard, draft, 0);
}

/* Writing past this limit would end the process by a signal. */
static bool may_write_file(size_t size_bytes) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_bytes <= limit.rlim_cur;
}

void disk_cache_store(disk_cache_key key, const target *machine, const void *object, size_t size_bytes) {
    size_t file_bytes = sizeof(entry_header) + size_bytes;
    int64_t others_bytes = (limit_bytes() / SHARD_COUNT) - space_for((int64_t)file_bytes);
    if (others_bytes < 0 || !may_write_file(file_bytes))
        return;
    entry_place place = find_place(key, machine, true);
    if (place.shard < 0)
        return;
    if (shrink_shard(place.shard, others_bytes))
        write_entry(&place, object, size_bytes);
    close(place.shard);
}

void disk_cache_describe(serrate_cache_info *info) {
    static _Thread_local char path[PATH_MAX];
    info->directory = NULL;
    info->disk_entries = info->disk_bytes = 0;
    info->disk_limit_bytes = limit_bytes();
    if (!find_folder(path))
        return;
    int folder = open_private(AT_FDCWD, path, O_DIRECTORY, NULL);
    if (folder >= 0 || errno == ENOENT)
        info->directory = path;
    if (folder < 0)
        return;
    for (unsigned index = 0; index < SHARD_COUNT; index++) {
        int shard = open_shard(folder, index, false);
        if (shard < 0)
            continue;
        shard_census census;
        take_census(shard, &census);
        info->disk_entries += census.entry_count;
        info->disk_bytes = saturating_add(info->disk_bytes, census.size_bytes);
        close(shard);
    }
    close(folder);
}
