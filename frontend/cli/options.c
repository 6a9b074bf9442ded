/* The command line. */
#include "frontend/cli/options.h"

#include "frontend/cli/arguments.h"
#include "frontend/cli/files.h"
#include "frontend/cli/json_nulls.h"
#include "frontend/cli/number.h"
#include "runtime/core/util.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

enum { OPTION_WORD = 1 }; /* what getopt returns for a word that is no option */

enum {
    OPTION_ARGS = 256, /* past the letters */
    OPTION_DEFAULT_DTYPE,
    OPTION_DEVICE,
    OPTION_FREESTANDING,
    OPTION_NULLS,
    OPTION_JSON,
    OPTION_KEEP_REFUSALS,
    OPTION_KERNEL,
    OPTION_NAME,
    OPTION_ROWS,
    OPTION_SECONDS,
    OPTION_SEED,
    OPTION_SIG,
    OPTION_SIG_FILE,
    OPTION_SIZE,
    OPTION_STAGE,
    OPTION_TARGET,
    OPTION_THREADS,
};

static const struct option run_options[] = {
    {"args", required_argument, NULL, OPTION_ARGS},
    {"default-dtype", required_argument, NULL, OPTION_DEFAULT_DTYPE},
    {"device", required_argument, NULL, OPTION_DEVICE},
    {"nulls", required_argument, NULL, OPTION_NULLS},
    {"help", no_argument, NULL, 'h'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"kernel", required_argument, NULL, OPTION_KERNEL},
    {"output", required_argument, NULL, 'o'},
    {"seed", required_argument, NULL, OPTION_SEED},
    {"threads", required_argument, NULL, OPTION_THREADS},
    {0},
};

static const struct option explain_options[] = {
    {"args", required_argument, NULL, OPTION_ARGS},
    {"default-dtype", required_argument, NULL, OPTION_DEFAULT_DTYPE},
    {"device", required_argument, NULL, OPTION_DEVICE},
    {"nulls", required_argument, NULL, OPTION_NULLS},
    {"help", no_argument, NULL, 'h'},
    {"kernel", required_argument, NULL, OPTION_KERNEL},
    {"sig", required_argument, NULL, OPTION_SIG},
    {"stage", required_argument, NULL, OPTION_STAGE},
    {"target", required_argument, NULL, OPTION_TARGET},
    {0},
};

static const struct option bench_options[] = {
    {"args", required_argument, NULL, OPTION_ARGS},
    {"default-dtype", required_argument, NULL, OPTION_DEFAULT_DTYPE},
    {"device", required_argument, NULL, OPTION_DEVICE},
    {"nulls", required_argument, NULL, OPTION_NULLS},
    {"help", no_argument, NULL, 'h'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"kernel", required_argument, NULL, OPTION_KERNEL},
    {"rows", required_argument, NULL, OPTION_ROWS},
    {"seconds", required_argument, NULL, OPTION_SECONDS},
    {"sig", required_argument, NULL, OPTION_SIG},
    {"size", required_argument, NULL, OPTION_SIZE},
    {"threads", required_argument, NULL, OPTION_THREADS},
    {0},
};

static const struct option build_options[] = {
    {"default-dtype", required_argument, NULL, OPTION_DEFAULT_DTYPE},
    {"freestanding", no_argument, NULL, OPTION_FREESTANDING},
    {"help", no_argument, NULL, 'h'},
    {"keep-refusals", no_argument, NULL, OPTION_KEEP_REFUSALS},
    {"name", required_argument, NULL, OPTION_NAME},
    {"output", required_argument, NULL, 'o'},
    {"sig", required_argument, NULL, OPTION_SIG},
    {"sig-file", required_argument, NULL, OPTION_SIG_FILE},
    {"target", required_argument, NULL, OPTION_TARGET},
    {0},
};

static const struct option plain_options[] = {{"help", no_argument, NULL, 'h'}, {0}};

typedef struct command_syntax {
    const char *name;
    command command;
    const char *letters; /* for getopt: '-' keeps words in order, and ':' leaves messages to us */
    const struct option *options;
} command_syntax;

static const command_syntax commands[] = {
    {"run", COMMAND_RUN, "-:he:o:", run_options},     {"explain", COMMAND_EXPLAIN, "-:he:", explain_options},
    {"info", COMMAND_INFO, "-:h", plain_options},     {"--version", COMMAND_VERSION, "-:h", plain_options},
    {"--help", COMMAND_HELP, "-:h", plain_options},   {"-h", COMMAND_HELP, "-:h", plain_options},
    {"help", COMMAND_HELP, "-:h", plain_options},     {"bench", COMMAND_BENCH, "-:he:", bench_options},
    {"build", COMMAND_BUILD, "-:ho:", build_options},
};

static bool takes_kernel(command command) {
    return command == COMMAND_RUN || command == COMMAND_EXPLAIN || command == COMMAND_BENCH;
}

static bool set_once(const char **option, const char *name, const char *value, serrate_error *err) {
    if (*option)
        return FAIL(err, "%s is given twice", name);
    *option = value;
    return true;
}

static bool add_signature(options *options, const char *signature, serrate_error *err) {
    if (options->command != COMMAND_BUILD)
        return set_once(&options->signature, "--sig", signature, err);
    if (options->signature_count == MAX_SIGNATURE_OPTIONS)
        return FAIL(err, "--sig can be given %d times; for more, use --sig-file", MAX_SIGNATURE_OPTIONS);
    options->signatures[options->signature_count++] = signature;
    return true;
}

static bool add_word(options *options, const char *word, serrate_error *err) {
    if (options->command == COMMAND_BUILD && options->signature_count > 0 && strchr(word, '('))
        return add_signature(options, word, err);
    if (options->command == COMMAND_BUILD)
        return set_once(&options->kernel_path, "the kernels' FILE", word, err);
    if (!takes_kernel(options->command))
        return options->command == COMMAND_HELP || FAIL(err, "'%s' is not expected here", word);
    if (!options->kernel_path && !options->expression && !is_assignment(word)) {
        options->kernel_path = word;
        return true;
    }
    if (options->assignment_count == SERRATE_MAX_ARGUMENTS)
        return FAIL(err, "a kernel takes at most %d arguments", SERRATE_MAX_ARGUMENTS);
    options->assignments[options->assignment_count++] = word;
    return check_assignment(word, err);
}

static bool add_output(options *options, const char *path, serrate_error *err) {
    if (options->command == COMMAND_BUILD)
        return set_once(&options->folder, "-o", path, err);
    if (format_of_path(path, strlen(path)) == FORMAT_UNKNOWN && !is_standard_stream(path))
        return FAIL(err, "-o %s: the name should end in .json, .jsonl, .npy or .npz", path);
    if (options->output_count == SERRATE_MAX_RESULTS)
        return FAIL(err, "a kernel gives at most %d results", SERRATE_MAX_RESULTS);
    options->outputs[options->output_count++] = path;
    return true;
}

static bool set_threads(options *options, const char *text, serrate_error *err) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MAX_THREADS)
        return FAIL(err, "--threads takes a number from 1 to %d, not '%s'", MAX_THREADS, text);
    options->thread_count = (int)count;
    return true;
}

static bool set_seed(options *options, const char *text, serrate_error *err) {
    errno = 0;
    options->seed = strtoull(text, NULL, 10);
    options->has_seed = true;
    return (*text && !text[strspn(text, "0123456789")] && errno == 0) ||
           FAIL(err, "--seed takes a whole number from 0 to 2^64 - 1, not '%s'", text);
}

static bool set_default_dtype(options *options, const char *name, serrate_error *err) {
    if (options->default_dtype)
        return FAIL(err, "--default-dtype is given twice");
    return (dtype_parse(name, &options->default_dtype, err) &&
            dtype_number_kind(options->default_dtype) == NUMBER_REAL) ||
           FAIL(err, "--default-dtype takes float16, bfloat16, float32 or float64, not '%s'", name);
}

static bool set_seconds(options *options, const char *text, serrate_error *err) {
    char *end;
    options->seconds = strtod(text, &end);
    return (!*end && options->seconds > 0) || FAIL(err, "--seconds takes a positive number, not '%s'", text);
}

static bool add_size(options *options, const char *text, serrate_error *err) {
    int name_length = (int)strcspn(text, "=");
    const char *digits = text + name_length + (text[name_length] == '=');
    if (name_length == 0 || !*digits || digits[strspn(digits, "0123456789")])
        return FAIL(err, "--size takes a name and a whole number, as in n=100000, not '%s'", text);
    if (options->size_count == MAX_SIZES)
        return FAIL(err, "--size can be given at most %d times", MAX_SIZES);
    options->sizes[options->size_count++] = (serrate_value){
        SERRATE_KIND_INT, .name = format_text("%.*s", name_length, text), .as.integer = strtoll(digits, NULL, 10)};
    return true;
}

static bool set_stage(options *options, const char *stage, serrate_error *err) {
    static const char *const stages[] = {"graph", "stages", "lowered", "rewrites", "loops", "plan", "llvm", "asm"};
    set_message(err, "there is no stage '%s'; use one of", stage);
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        if (strcmp(stage, stages[i]) == 0)
            return set_once(&options->stage, "--stage", stage, err);
        append_choice(err, i, stages[i]);
    }
    return false;
}

/* A malformed name is wrong usage. A device that is missing is not, and fails later. */
static bool set_device(options *options, const char *name, serrate_error *err) {
    serrate_device_info info = {.struct_size = sizeof info};
    return serrate_device_describe(name, &info, err) != SERRATE_BAD_VALUE &&
           set_once(&options->device, "--device", name, err);
}

/* `word` is the one that held the option. */
static bool apply_option(options *options, int option, const char *word, serrate_error *err) {
    switch (option) {
    case OPTION_WORD: return add_word(options, optarg, err);
    case OPTION_ARGS: return set_once(&options->arguments_path, "--args", optarg, err);
    case OPTION_DEFAULT_DTYPE: return set_default_dtype(options, optarg, err);
    case OPTION_NULLS: return json_check_null_policy(optarg, err) && set_once(&options->nulls, "--nulls", optarg, err);
    case OPTION_DEVICE: return set_device(options, optarg, err);
    case OPTION_JSON: options->json = true; return true;
    case OPTION_KERNEL: return set_once(&options->kernel_name, "--kernel", optarg, err);
    case OPTION_ROWS: return set_once(&options->rows, "--rows", optarg, err);
    case OPTION_SECONDS: return set_seconds(options, optarg, err);
    case OPTION_SEED: return set_seed(options, optarg, err);
    case OPTION_SIZE: return add_size(options, optarg, err);
    case OPTION_FREESTANDING: options->is_freestanding = true; return true;
    case OPTION_KEEP_REFUSALS: options->keeps_refusals = true; return true;
    case OPTION_NAME: return set_once(&options->library_name, "--name", optarg, err);
    case OPTION_SIG: return add_signature(options, optarg, err);
    case OPTION_SIG_FILE: return set_once(&options->signatures_path, "--sig-file", optarg, err);
    case OPTION_STAGE: return set_stage(options, optarg, err);
    case OPTION_TARGET: return set_once(&options->target, "--target", optarg, err);
    case OPTION_THREADS: return set_threads(options, optarg, err);
    case 'e': return set_once(&options->expression, "-e", optarg, err);
    case 'o': return add_output(options, optarg, err);
    case 'h': options->command = COMMAND_HELP; return true;
    case ':': return FAIL(err, "%s needs a value", word);
    default: return FAIL(err, "this command has no option %s", word);
    }
}

static bool check_build(const options *options, serrate_error *err) {
    if (!options->kernel_path || !options->library_name || !options->folder)
        return FAIL(err, "build needs a FILE of kernels, --name LIBRARY and -o FOLDER");
    return options->signature_count > 0 || options->signatures_path ||
           FAIL(err, "build needs --sig or --sig-file, to say which variants to compile");
}

static bool check_combination(const options *options, serrate_error *err) {
    if (options->command == COMMAND_BUILD)
        return check_build(options, err);
    if (!takes_kernel(options->command))
        return true;
    if (!options->kernel_path == !options->expression)
        return FAIL(err, "give the kernel either as a FILE or as -e EXPRESSION");
    if (options->expression && options->kernel_name)
        return FAIL(err, "--kernel chooses a def in a file, so it cannot go with -e");
    for (int i = 0; i < options->output_count; i++)
        if (is_standard_stream(options->outputs[i]) && (options->output_count > 1 || options->json))
            return FAIL(err,
                        "-o - writes all the results to standard output, so it cannot go with --json or another -o");
    if (options->device && options->target)
        return FAIL(err, "--device stands for that device's target, so it cannot go with --target");
    if (options->signature && (options->assignment_count || options->arguments_path))
        return FAIL(err, "--sig stands in for the arguments, so give one or the other");
    if (!options->signature && (options->size_count || options->rows))
        return FAIL(err, "--size and --rows describe the arguments of a --sig, so they need one");
    return true;
}

static bool parse_command(const command_syntax *syntax, int argc, char **argv, options *options, serrate_error *err) {
    options->command = syntax->command;
    while (options->command != COMMAND_HELP) {
        const char *word = argv[optind];
        int index = -1;
        int option = getopt_long(argc, argv, syntax->letters, syntax->options, &index);
        if (option == -1)
            break;
        /* getopt takes abbreviations, which a later option could make ambiguous. */
        if (index >= 0 && strcspn(word + 2, "=") != strlen(syntax->options[index].name))
            return FAIL(err, "write %s in full, as --%s", word, syntax->options[index].name);
        if (!apply_option(options, option, word, err))
            return false;
    }
    for (int i = optind; i < argc; i++)
        if (!add_word(options, argv[i], err))
            return false;
    return check_combination(options, err);
}

void options_release(options *options) {
    for (int i = 0; i < options->size_count; i++)
        free((char *)options->sizes[i].name);
}

bool options_parse(int argc, char **argv, options *options, serrate_error *err) {
    if (argc < 2)
        return FAIL(err, "give a command: run, explain, bench, build or info");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return parse_command(&commands[i], argc - 1, argv + 1, options, err);
    return FAIL(err, "there is no command '%s'; use run, explain, bench, build or info", argv[1]);
}
