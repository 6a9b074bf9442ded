/* Prints each math function's worst error, in ulp, as a Markdown table. */
#include "tools/ulp/measure.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] = "usage: ulp [--samples N] [--exhaustive] [FUNCTION...]\n"
                            "  --samples N   how many arguments to try besides the hard cases (default 1000000)\n"
                            "  --exhaustive  try every float32, for the functions of one argument\n"
                            "SERRATE_TARGET picks the target, as in x86_64-linux-gnu:x86-64-v3.\n";

typedef struct settings {
    int64_t sample_count;
    bool is_exhaustive;
} settings;

static bool read_settings(int argc, char **argv, settings *out) {
    static const struct option options[] = {
        {"samples", required_argument, NULL, 's'}, {"exhaustive", 0, NULL, 'e'}, {0}};
    *out = (settings){.sample_count = 1000000};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = NULL;
        if (option == 'e')
            out->is_exhaustive = true;
        else if (option == 's')
            out->sample_count = strtoll(optarg, &end, 10);
        else
            return false;
        if (end && (*end || out->sample_count < 1 || out->sample_count >= ULP_EXHAUSTIVE))
            return false;
    }
    for (int i = optind; i < argc; i++) {
        if (!ulp_function_named(argv[i])) {
            fprintf(stderr, "ulp: no function is named '%s'\n", argv[i]);
            return false;
        }
    }
    return true;
}

static bool print_row(const ulp_function *function, const settings *how) {
    printf("| %s |", function->name);
    for (serrate_dtype dtype = SERRATE_FLOAT32; dtype <= SERRATE_FLOAT64; dtype++) {
        bool tries_all = how->is_exhaustive && dtype == SERRATE_FLOAT32 && function->arity == 1;
        ulp_worst worst;
        serrate_error err;
        if (ulp_measure(function, dtype, tries_all ? ULP_EXHAUSTIVE : how->sample_count, &worst, &err) != SERRATE_OK) {
            fprintf(stderr, "ulp: %s\n", err.message);
            return false;
        }
        int digits = dtype == SERRATE_FLOAT32 ? 9 : 17;
        printf(" %.3g | %.*g", worst.error, digits, worst.arguments[0]);
        if (function->arity == 2)
            printf(", %.*g", digits, worst.arguments[1]);
        printf(" |");
    }
    printf("\n");
    return fflush(stdout) == 0;
}

int main(int argc, char **argv) {
    settings how;
    if (!read_settings(argc, argv, &how)) {
        fputs(usage, stderr);
        return 2;
    }
    printf("| Function | float32 | at | float64 | at |\n|---|---|---|---|---|\n");
    int named_count = argc - optind;
    for (int i = 0; i < (named_count ? named_count : ulp_function_count); i++)
        if (!print_row(named_count ? ulp_function_named(argv[optind + i]) : &ulp_functions[i], &how))
            return 1;
    return 0;
}
