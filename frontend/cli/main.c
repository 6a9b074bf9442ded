/* The command `serrate`. It uses only the library's public interface. */
#include "frontend/cli/arguments.h"
#include "frontend/cli/bench.h"
#include "frontend/cli/build.h"
#include "frontend/cli/files.h"
#include "frontend/cli/help.h"
#include "frontend/cli/info.h"
#include "frontend/cli/options.h"
#include "frontend/cli/print.h"
#include "frontend/cli/ragged_advice.h"
#include "frontend/cli/save.h"
#include "frontend/cli/tensors.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

/* What --kernel names, or else the signature. For free(); NULL for the last def. */
static char *choose_kernel_name(const options *options) {
    if (options->kernel_name)
        return format_text("%s", options->kernel_name);
    if (!options->signature || options->expression)
        return NULL;
    const char *name = options->signature + strspn(options->signature, " ");
    int length = (int)strcspn(name, " (");
    return length && strchr(name, '(') ? format_text("%.*s", length, name) : NULL;
}

static bool load_kernel(const options *options, serrate_kernel **kernel, serrate_error *err) {
    char *text = options->expression ? format_text("%s", options->expression)
                                     : read_text_file(options->kernel_path, MAX_KERNEL_BYTES, err);
    if (!text)
        return FAIL_AT(err, "%s", options->kernel_path);
    char *name = choose_kernel_name(options);
    serrate_parse_options parse = {.struct_size = sizeof parse,
                                   .file_name = options->expression ? "<expression>" : options->kernel_path,
                                   .kernel_name = name,
                                   .is_expression = options->expression != NULL};
    serrate_status status = serrate_kernel_parse(text, strlen(text), &parse, kernel, err);
    free(name);
    free(text);
    return status == SERRATE_OK;
}

static bool load_arguments(const options *options, argument_list *arguments, serrate_error *err) {
    if (options->arguments_path && !arguments_add_file(arguments, options->arguments_path, err))
        return false;
    for (int i = 0; i < options->assignment_count; i++)
        if (!arguments_add_assignment(arguments, options->assignments[i], err))
            return false;
    return true;
}

static bool check_not_input(const char *output, const char *input, serrate_error *err) {
    return !input || is_standard_stream(output) ||
           !is_same_file(output, is_standard_stream(input) ? "/dev/stdin" : input) ||
           FAIL(err, "-o %s would replace the input file %s; choose another name", output, input);
}

static bool check_outputs(const options *options, const argument_list *arguments, serrate_error *err) {
    for (int i = 0; i < options->output_count; i++) {
        const char *output = options->outputs[i];
        if (!check_not_input(output, options->kernel_path, err) ||
            !check_not_input(output, options->arguments_path, err))
            return false;
        for (int argument = 0; argument < arguments->count; argument++)
            if (!check_not_input(output, arguments->paths[argument], err))
                return false;
        for (int earlier = 0; earlier < i; earlier++)
            if (is_same_file(output, options->outputs[earlier]))
                return FAIL(err, "-o names the file %s twice", output);
    }
    return true;
}

static bool move_arguments(const options *options, argument_list *arguments, serrate_error *err) {
    serrate_device_info device = {.struct_size = sizeof device};
    bool ok = serrate_device_describe(options->device, &device, err) == SERRATE_OK;
    for (int i = 0; i < arguments->count && ok; i++)
        if (arguments->values[i].kind == SERRATE_KIND_TENSOR)
            ok = move_tensor(&arguments->values[i].as.tensor, device.name, err);
    return ok;
}

static bool run(const options *options, serrate_kernel *kernel, const argument_list *arguments, serrate_error *err) {
    serrate_tensor *results[SERRATE_MAX_RESULTS];
    int count;
    serrate_kernel_options chosen = {sizeof chosen, options->default_dtype,
                                     .seed = options->has_seed ? &options->seed : NULL};
    if (serrate_kernel_call_with(kernel, arguments->values, arguments->count, &chosen, results, SERRATE_MAX_RESULTS,
                                 &count, err) != SERRATE_OK) {
        advise_on_ragged_arguments(kernel, arguments, err);
        return false;
    }
    bool ok = true;
    for (int i = 0; i < count && ok; i++)
        ok = move_tensor(&results[i], "cpu", err);
    if (ok && options->output_count > 0)
        ok = save_results(results, count, options->outputs, options->output_count, err);
    if (ok && options->json)
        print_json(results, count, false, stdout);
    else if (ok && options->output_count == 0)
        print_readable(results, count, stdout);
    for (int i = 0; i < count; i++)
        serrate_tensor_release(results[i]);
    return ok;
}

static bool explain(const options *options, serrate_kernel *kernel, const argument_list *arguments,
                    serrate_error *err) {
    serrate_explain_options explain = {sizeof explain, options->stage, options->target, options->signature,
                                       options->default_dtype};
    serrate_device_info device = {.struct_size = sizeof device};
    if (options->device && options->signature && serrate_device_describe(options->device, &device, err) == SERRATE_OK)
        explain.target = device.target;
    char *text;
    if (serrate_kernel_explain(kernel, arguments->values, arguments->count, &explain, &text, err) != SERRATE_OK)
        return false;
    fputs(text, stdout);
    serrate_text_destroy(text);
    return true;
}

typedef bool kernel_use(const options *options, serrate_kernel *kernel, const argument_list *arguments,
                        serrate_error *err);

static int use_kernel(const options *options, kernel_use *use, serrate_error *err) {
    serrate_threads_set(options->thread_count);
    serrate_kernel *kernel = NULL;
    argument_list arguments = {options->default_dtype, stderr, options->nulls};
    int status = EXIT_FAILURE;
    if (load_kernel(options, &kernel, err) && load_arguments(options, &arguments, err)) {
        if (!check_outputs(options, &arguments, err))
            status = EXIT_USAGE;
        else if (move_arguments(options, &arguments, err) && use(options, kernel, &arguments, err))
            status = EXIT_SUCCESS;
    }
    arguments_release(&arguments);
    serrate_kernel_destroy(kernel);
    return status;
}

static int execute(const options *options, serrate_error *err) {
    switch (options->command) {
    case COMMAND_HELP: print_help(stdout); break;
    case COMMAND_VERSION: printf("serrate %s\n", serrate_version()); break;
    case COMMAND_INFO: print_info(stdout); break;
    case COMMAND_RUN: return use_kernel(options, run, err);
    case COMMAND_EXPLAIN: return use_kernel(options, explain, err);
    case COMMAND_BENCH: return use_kernel(options, bench, err);
    case COMMAND_BUILD: return build_library(options, err) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error like a full disk */
    serrate_error err = {0};
    options options = {0};
    int status = options_parse(argc, argv, &options, &err) ? execute(&options, &err) : EXIT_USAGE;
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        set_message(&err, "cannot write to standard output: %s", strerror(errno));
        status = EXIT_FAILURE;
    }
    if (status != EXIT_SUCCESS)
        fprintf(stderr, "serrate: %s\n%s", err.message, status == EXIT_USAGE ? "See 'serrate --help'.\n" : "");
    options_release(&options);
    return status;
}
