/* serrate info: what this build can do, and how it is set up. */
#include "frontend/cli/info.h"

#include <inttypes.h>
#include <serrate/serrate.h>

static void print_cache(FILE *out) {
    serrate_cache_info cache = {.struct_size = sizeof cache};
    serrate_cache_describe(&cache);
    if (!cache.directory) {
        fputs("cache: none; it is turned off, or its folder is not private or cannot be made\n", out);
        return;
    }
    fprintf(out, "cache: %s (%" PRId64 " kernel%s, %.1f of %" PRId64 " MiB)\n", cache.directory, cache.disk_entries,
            cache.disk_entries == 1 ? "" : "s", (double)cache.disk_bytes / 0x1p20, cache.disk_limit_bytes >> 20);
}

static void print_functions(FILE *out) {
    const char *parameters;
    const char *name;
    fputs("functions:\n", out);
    for (int index = 0; (name = serrate_function_name(index, &parameters)); index++)
        fprintf(out, "  %s(%s)\n", name, parameters);
}

void print_info(FILE *out) {
    fprintf(out, "version: %s\n", serrate_version());
    fputs("targets: host, x86_64-linux-gnu[:cpu], aarch64-linux-gnu[:cpu], riscv64-linux-gnu[:cpu]\n", out);
    fputs("devices: cpu\n", out);
    fprintf(out, "threads: %d\n", serrate_threads_get());
    print_cache(out);
    print_functions(out);
}
