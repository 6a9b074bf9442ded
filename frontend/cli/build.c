/* serrate build: reading its files, and showing how it goes. */
#include "frontend/cli/build.h"

#include "frontend/cli/files.h"

#include <serrate/build.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_SIGNATURE_FILE_BYTES = 4 << 20 };

typedef struct signature_list {
    const char **items;
    int count;
} signature_list;

static void add_signature(signature_list *list, const char *signature) {
    list->items = (const char **)allocated(reallocarray((void *)list->items, (size_t)list->count + 1, sizeof(char *)));
    list->items[list->count++] = signature;
}

/* A signature on each line. The list borrows `text`. */
static void add_lines(signature_list *list, char *text) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    char *rest = text + (strncmp(text, byte_order_mark, strlen(byte_order_mark)) ? 0 : strlen(byte_order_mark));
    for (char *line = strsep(&rest, "\r\n"); line; line = strsep(&rest, "\r\n")) {
        line += strspn(line, " \t");
        line[strcspn(line, "#")] = '\0';
        if (*line)
            add_signature(list, line);
    }
}

typedef struct progress_line {
    bool is_terminal, is_open;
    double next_seconds; /* when to show it next */
    int total;
} progress_line;

static double now_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

/* A terminal has one line that changes; a log gets one now and then. */
static void show_progress(void *context, int done, int total) {
    progress_line *line = context;
    line->total = total;
    if (done == total || now_seconds() < line->next_seconds)
        return;
    fprintf(stderr, line->is_terminal ? "\rcompiled %d of %d variants" : "compiled %d of %d variants\n", done, total);
    line->is_open = line->is_terminal;
    line->next_seconds = now_seconds() + (line->is_terminal ? 0.1 : 5);
}

static void erase_progress(progress_line *line) {
    if (line->is_open)
        fputs("\r\033[K", stderr);
    line->is_open = false;
}

static void show_warning(void *context, const char *signature, const char *reason) {
    erase_progress(context);
    fprintf(stderr, "serrate: note: %s: %.*s\n", signature, (int)strcspn(reason, "\n"), reason);
}

static bool build_from(const options *options, const char *source, const signature_list *signatures,
                       serrate_error *err) {
    progress_line line = {.is_terminal = isatty(STDERR_FILENO), .next_seconds = now_seconds() + 1};
    /* Without its folder, so that the library is the same wherever it is built. */
    const char *slash = strrchr(options->kernel_path, '/');
    serrate_build_options request = {.struct_size = sizeof request,
                                     .name = options->library_name,
                                     .folder = options->folder,
                                     .signatures = signatures->items,
                                     .signature_count = signatures->count,
                                     .target = options->target,
                                     .file_name = slash ? slash + 1 : options->kernel_path,
                                     .keeps_refusals = options->keeps_refusals,
                                     .progress = show_progress,
                                     .warn = show_warning,
                                     .context = &line,
                                     .default_dtype = options->default_dtype,
                                     .flags = options->is_freestanding ? SERRATE_BUILD_FREESTANDING : 0};
    serrate_status status = serrate_library_build(source, strlen(source), &request, err);
    erase_progress(&line);
    if (status == SERRATE_OK)
        printf("%s: %d variant%s of %s\n", options->folder, line.total, line.total == 1 ? "" : "s", request.name);
    return status == SERRATE_OK;
}

static bool read_signatures(const char *path, char **text, signature_list *list, serrate_error *err) {
    *text = read_text_file(path, MAX_SIGNATURE_FILE_BYTES, err);
    if (!*text)
        return FAIL_AT(err, "%s", path);
    add_lines(list, *text);
    return list->count > 0 || FAIL(err, "%s: holds no signatures", path);
}

bool build_library(const options *options, serrate_error *err) {
    char *source = read_text_file(options->kernel_path, MAX_KERNEL_BYTES, err);
    if (!source)
        return FAIL_AT(err, "%s", options->kernel_path);
    signature_list signatures = {0};
    char *lines = NULL;
    for (int i = 0; i < options->signature_count; i++)
        add_signature(&signatures, options->signatures[i]);
    bool ok = (!options->signatures_path || read_signatures(options->signatures_path, &lines, &signatures, err)) &&
              build_from(options, source, &signatures, err);
    free((void *)signatures.items);
    free(lines);
    free(source);
    return ok;
}
