/* serrate info: what this build can do, and how it is set up. */
#include "frontend/cli/info.h"

#include <serrate/serrate.h>

static void print_functions(FILE *out) {
    const char *parameters;
    const char *name;
    fputs("functions:\n", out);
    for (int index = 0; (name = serrate_function_name(index, &parameters)); index++)
        fprintf(out, "  %s(%s)\n", name, parameters);
}

void print_info(FILE *out) {
    fprintf(out, "version: %s\n", serrate_version());
    fputs("targets: host, x86_64-linux-gnu[:cpu], aarch64-linux-gnu[:cpu]\n", out);
    fputs("devices: cpu\n", out);
    fprintf(out, "threads: %d\n", serrate_threads_get());
    print_functions(out);
}
