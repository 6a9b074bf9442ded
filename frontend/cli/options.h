/* The command line, parsed and checked. Nothing here reads a file. */
#ifndef SERRATE_CLI_OPTIONS_H
#define SERRATE_CLI_OPTIONS_H

#include "frontend/cli/support.h"

typedef enum command {
    COMMAND_HELP,
    COMMAND_VERSION,
    COMMAND_RUN,
    COMMAND_EXPLAIN,
    COMMAND_BENCH,
    COMMAND_BUILD,
    COMMAND_INFO
} command;

/* Well above the language's own limit, which gives the better message. */
enum { MAX_KERNEL_BYTES = 64 << 20 };

enum { MAX_SIZES = 256, MAX_SIGNATURE_OPTIONS = 1024 };

/* The strings are borrowed from argv, and NULL where not given. */
typedef struct options {
    command command;
    const char *kernel_path, *kernel_name, *expression;
    const char *arguments_path;
    const char *assignments[SERRATE_MAX_ARGUMENTS];
    int assignment_count;
    const char *outputs[SERRATE_MAX_RESULTS];
    int output_count;
    const char *signature, *stage, *target, *device;
    const char *nulls;
    serrate_dtype default_dtype; /* 0 for float32 */
    int thread_count;            /* 0 for the default */
    bool json, has_seed;
    uint64_t seed;
    serrate_value sizes[MAX_SIZES]; /* their names are for free() */
    int size_count;
    const char *rows;
    double seconds; /* 0 for the default */

    /* Of build. */
    const char *library_name, *folder, *signatures_path;
    const char *signatures[MAX_SIGNATURE_OPTIONS];
    int signature_count;
    bool keeps_refusals, is_freestanding;
} options;

/* `options` starts zeroed. A failure is wrong usage. */
bool options_parse(int argc, char **argv, options *options, serrate_error *err);

void options_release(options *options);

#endif
