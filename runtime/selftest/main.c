/* selftest: runs every variant of a library against stored answers, or with --bench times them. */
#include "runtime/selftest/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static const char usage[] = "Usage: selftest [--bench] [--device DEVICE]\n"
                            "Checks every variant of the library, or times them. A library for GPUs runs on the first\n"
                            "one, unless DEVICE names another, such as cuda:1.\n";

static const char *default_device(const library_kernel *kernel) {
    const char *family = kernel->device_family;
#if !RUNTIME_IS_FREESTANDING
    enum { FIRST_PLUGIN = 3 }; /* after cpu, cuda and opencl */
    if (family && strncmp(family, "plugin", strlen("plugin")) == 0 && serrate_device_kind(FIRST_PLUGIN))
        return serrate_device_kind(FIRST_PLUGIN);
#endif
    return family && strcmp(family, "spirv") == 0 ? "opencl" : family;
}

int main(int argc, char **argv) {
    const library_kernel *kernel = selftest_cases[0].kernel; /* all have the same targets */
    const char *device_name = default_device(kernel);
    bool is_bench = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--bench") == 0) {
            is_bench = true;
        } else if (strcmp(argv[i], "--device") == 0 && i + 1 < argc) {
            device_name = argv[++i];
        } else {
            (void)fputs(usage, stderr);
            return EXIT_USAGE;
        }
    }
#if RUNTIME_IS_FREESTANDING
    trial_take_workspace();
#endif
    trial_place best;
    serrate_error err;
    if (device_open(device_name, &best.device, &err) != SERRATE_OK ||
        library_choose_target(kernel, best.device, &best.target, &err) != SERRATE_OK) {
        (void)fprintf(stderr, "selftest: %s\n", err.message);
        return EXIT_FAILURE;
    }
    if (best.device)
        printf("on %s (%s)\n", best.device->label, best.device->name);
    return (is_bench ? selftest_bench_all(best) : selftest_check_all(best)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
