/* Telling formats that the command does not read. */
#include "frontend/cli/other_formats.h"

#include "frontend/cli/files.h"
#include "runtime/core/util.h"

#include <string.h>
#include <strings.h>

/* The commands say FILE, since a real name would have to be quoted for whichever shell the user has. */
#define BY_PYARROW(module, table) \
    "Convert it to JSON Lines, and then name a column as in x=data.jsonl#COLUMN:\n" \
    "  python -c 'import json, sys, pyarrow." module " as f; [print(json.dumps(row, default=str)) for row in " table \
    ".to_pylist()]' FILE >data.jsonl"
#define BY_PIPE(program) \
    "Unpack it into standard input, which is the value -:\n  " program " -dc FILE | serrate run ... x=-"
#define FROM_TEXT(delimiter) \
    BY_PYARROW("csv", "f.read_csv(sys.argv[1], None, f.ParseOptions(delimiter=\"" delimiter "\"))")

static const struct {
    const char *name, *advice;
    const char *magic; /* what it starts with, or NULL for a table of text */
    const char *extensions[3];
    char delimiter; /* of such a table */
} formats[] = {
    {"Parquet", BY_PYARROW("parquet", "f.read_table(sys.argv[1])"), "PAR1", {".parquet", ".pq"}},
    {"an Arrow file", BY_PYARROW("feather", "f.read_table(sys.argv[1])"), "ARROW1", {".arrow", ".feather", ".ipc"}},
    {"an Arrow stream", BY_PYARROW("ipc", "f.open_stream(sys.argv[1]).read_all()"), "\xFF\xFF\xFF\xFF", {".arrows"}},
    {"compressed with gzip", BY_PIPE("gzip"), "\x1F\x8B", {".gz"}},
    {"compressed with bzip2", BY_PIPE("bzip2"), "BZh", {".bz2"}},
    {"compressed with xz", BY_PIPE("xz"), "\3757zXZ", {".xz"}},
    {"compressed with zstd", BY_PIPE("zstd"), "\x28\xB5\x2F\xFD", {".zst"}},
    {"a table with tabs", FROM_TEXT("\\t"), NULL, {".tsv"}, '\t'},
    {"CSV with semicolons", FROM_TEXT(";"), NULL, {0}, ';'}, /* its numbers may have commas too */
    {"CSV", FROM_TEXT(","), NULL, {".csv"}, ','},
};

/* The first line of `start`, or "" if it is binary or looks like JSON. */
static const char *first_line_of_table(char *start, size_t count) {
    if (strlen(start) < count)
        return "";
    char *line = start + strspn(start, "\xEF\xBB\xBF \r\n");
    line[strcspn(line, "\r\n")] = '\0';
    return strpbrk(line, "[{") || strchr("#/", *line) ? "" : line;
}

static bool has_extension(const char *path, const char *const *extensions, size_t count) {
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < count && extensions[i]; i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}

/* Its row, or -1. */
static int find_format(const char *path) {
    char start[1024] = "";
    size_t count = peek_file(path, start, sizeof start - 1);
    for (int i = 0; i < (int)COUNT_OF(formats); i++)
        if (formats[i].magic && strncmp(start, formats[i].magic, strlen(formats[i].magic)) == 0)
            return i;
    const char *line = first_line_of_table(start, count);
    for (int i = 0; i < (int)COUNT_OF(formats); i++)
        if (formats[i].delimiter && strchr(line, formats[i].delimiter))
            return i;
    for (int i = 0; i < (int)COUNT_OF(formats); i++)
        if (has_extension(path, formats[i].extensions, COUNT_OF(formats[i].extensions)))
            return i;
    return -1;
}

bool advise_on_other_format(const char *path, serrate_error *err) {
    int row = find_format(path);
    if (row >= 0)
        set_message(err, "is %s, but the command reads only JSON, JSON Lines, .npy and .npz. %s", formats[row].name,
                    formats[row].advice);
    return row >= 0;
}
