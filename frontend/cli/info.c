/* serrate info: what this build can do, and how it is set up. */
#include "frontend/cli/info.h"

#include <inttypes.h>
#include <serrate/serrate.h>
#include <string.h>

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

enum { MOST_DEVICES = 32 }; /* of one kind */

static serrate_status describe(const char *kind, int index, serrate_device_info *device, serrate_error *err) {
    char name[64];
    snprintf(name, sizeof name, "%s:%d", kind, index);
    return serrate_device_describe(name, device, err);
}

/* Lists each kind's devices, and says why it has none, or why one in between cannot be used. */
static void print_devices(FILE *out) {
    fputs("devices:\n  cpu\n", out);
    const char *kind;
    for (int kind_index = 1; (kind = serrate_device_kind(kind_index)); kind_index++) {
        serrate_device_info device = {.struct_size = sizeof device};
        serrate_error err;
        int count = MOST_DEVICES;
        while (count > 0 && describe(kind, count - 1, &device, &err) != SERRATE_OK)
            count--;
        if (count == 0)
            fprintf(out, "  no %s: %s\n", kind, err.message);
        for (int index = 0; index < count; index++) {
            if (describe(kind, index, &device, &err) == SERRATE_OK)
                fprintf(out, "  %s: %s (%s)\n", device.name, device.model, device.target);
            else
                fprintf(out, "  no %s:%d: %s\n", kind, index, err.message);
        }
    }
    /* Any unknown name gives the news of a plug-in that was refused. */
    serrate_error err;
    if (describe("?", 0, &(serrate_device_info){sizeof(serrate_device_info)}, &err) == SERRATE_UNSUPPORTED)
        fprintf(out, "  %s\n", strstr(err.message, "the plug-in"));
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
    fputs("targets: host, x86_64-linux-gnu[:cpu], aarch64-linux-gnu[:cpu], riscv64-linux-gnu[:cpu], cuda[:sm_N], "
          "spirv, c, plugin-c, plugin-llvm\n",
          out);
    print_devices(out);
    fprintf(out, "threads: %d\n", serrate_threads_get());
    print_cache(out);
    print_functions(out);
}
