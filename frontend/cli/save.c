/* Saving results: each file is written under a temporary name beside its place, and renamed once all are whole. */
#include "frontend/cli/save.h"

#include "frontend/cli/files.h"
#include "frontend/cli/npy.h"
#include "frontend/cli/npz.h"
#include "frontend/cli/print.h"
#include "frontend/cli/tensors.h"
#include "runtime/core/util.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Global, so that an interrupt can remove the files. A name stays until the command ends: any thread may get the
 * signal. */
static char *temporaries[SERRATE_MAX_RESULTS];
static atomic_int temporary_count;

static void remove_temporaries(void) {
    for (int i = 0; i < temporary_count; i++)
        unlink(temporaries[i]);
}

static void stop_on_signal(int number) {
    remove_temporaries();
    raise(number);
}

static void remove_temporaries_at_the_end(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        /* One that is ignored, as under nohup, stays so. */
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = stop_on_signal, .sa_flags = (int)SA_RESETHAND},
                      NULL);
    }
    atexit(remove_temporaries);
}

/* The absolute path with links followed, so that renaming replaces a link's target and not the link. For free(). */
static char *resolve_path(const char *path) {
    char *resolved = realpath(path, NULL);
    if (resolved)
        return resolved;
    const char *name = basename(path);
    char *folder = format_text("%.*s.", (int)(name - path), path);
    char *resolved_folder = realpath(folder, NULL);
    resolved = format_text("%s/%s", resolved_folder ? resolved_folder : folder, name);
    free(resolved_folder);
    free(folder);
    return resolved;
}

bool is_same_file(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    if (stat(a, &first) == 0 && stat(b, &second) == 0)
        return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    char *resolved_a = resolve_path(a);
    char *resolved_b = resolve_path(b);
    bool same = strcmp(resolved_a, resolved_b) == 0;
    free(resolved_a);
    free(resolved_b);
    return same;
}

static bool fail_to_write(serrate_error *err) {
    return FAIL(err, "cannot be written: %s", strerror(errno));
}

/* The permissions of the file that is replaced, or those of a new one. */
static bool choose_mode(const char *target, mode_t *mode, serrate_error *err) {
    struct stat status;
    if (stat(target, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        *mode = 0666 & ~mask;
        return true;
    }
    *mode = status.st_mode & 0777;
    if (!S_ISREG(status.st_mode))
        return FAIL(err, "is not a regular file");
    return access(target, W_OK) == 0 || fail_to_write(err);
}

static bool open_temporary(const char *target, FILE **file, serrate_error *err) {
    mode_t mode;
    if (!choose_mode(target, &mode, err))
        return false;
    char *name = format_text("%.*s.serrate-XXXXXX", (int)(basename(target) - target), target);
    temporaries[temporary_count] = name;
    int descriptor = mkstemp(name);
    if (descriptor < 0)
        return fail_to_write(err);
    temporary_count++;
    fchmod(descriptor, mode); /* some file systems have no permissions */
    *file = allocated(fdopen(descriptor, "wb"));
    return true;
}

static bool write_npy(serrate_tensor *const *results, int count, FILE *out, serrate_error *err) {
    if (count != 1)
        return FAIL(err, "a .npy file holds one result, but the kernel gave %d; use .npz, or -o once for each", count);
    serrate_layout layout = layout_of(results[0]);
    if (layout_last_ragged(&layout))
        return FAIL(err, "a .npy file cannot hold a ragged result; use .npz or .json");
    npy_write(&layout, out);
    return true;
}

static bool write_json_lines(serrate_tensor *const *results, int count, FILE *out, serrate_error *err) {
    for (int i = 0; i < count; i++) {
        serrate_layout layout = layout_of(results[i]);
        if (layout.rank == 0)
            return FAIL(err, "JSON Lines has a line for each row, but a result has no dimensions; use .json or .npz");
        if (layout.sizes[0] != layout_of(results[0]).sizes[0])
            return FAIL(
                err, "the results differ in their numbers of rows, so they cannot share lines; give -o once for each");
    }
    print_json_lines(results, count, out);
    return true;
}

static bool write_results(serrate_tensor *const *results, int count, file_format format, FILE *out,
                          serrate_error *err) {
    switch (format) {
    case FORMAT_NPY: return write_npy(results, count, out, err);
    case FORMAT_NPZ: return npz_write(results, count, out, err);
    case FORMAT_JSON_LINES: return write_json_lines(results, count, out, err);
    case FORMAT_JSON:
    case FORMAT_UNKNOWN: print_json(results, count, true, out); break;
    }
    return true;
}

static bool write_temporary(serrate_tensor *const *results, int count, const char *path, serrate_error *err) {
    char *target = resolve_path(path);
    FILE *file = NULL;
    bool ok = open_temporary(target, &file, err);
    free(target);
    if (!ok)
        return false;
    ok = write_results(results, count, format_of_path(path, strlen(path)), file, err);
    if (ok && (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) != 0))
        ok = fail_to_write(err);
    return fclose(file) == 0 || !ok ? ok : fail_to_write(err);
}

static bool move_into_place(const char *temporary, const char *path, serrate_error *err) {
    char *target = resolve_path(path);
    bool ok = rename(temporary, target) == 0 || fail_to_write(err);
    free(target);
    return ok;
}

bool save_results(serrate_tensor *const *results, int result_count, const char *const *paths, int path_count,
                  serrate_error *err) {
    if (result_count == 0)
        return FAIL(err, "-o has nothing to save: the kernel returns no result");
    if (path_count > 1 && path_count != result_count)
        return FAIL(err, "-o names %d files, but the kernel gave %d result%s", path_count, result_count,
                    result_count == 1 ? "" : "s");
    if (is_standard_stream(paths[0]))
        return write_json_lines(results, result_count, stdout, err);
    remove_temporaries_at_the_end();
    for (int i = 0; i < path_count; i++)
        if (!write_temporary(results + i, path_count > 1 ? 1 : result_count, paths[i], err))
            return FAIL_AT(err, "%s", paths[i]);
    for (int i = 0; i < path_count; i++)
        if (!move_into_place(temporaries[i], paths[i], err))
            return FAIL_AT(err, "%s", paths[i]);
    temporary_count = 0;
    return true;
}
