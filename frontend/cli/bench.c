/* serrate bench. */
#include "frontend/cli/bench.h"

#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static bool show_progress(void *context, const char *step, double fraction) {
    fprintf(context, CLEAR_LINE "%3.0f%% %s", 100 * fraction, step);
    return true;
}

bool bench(const options *options, serrate_kernel *kernel, const argument_list *arguments, serrate_error *err) {
    serrate_bench_options chosen = {.struct_size = sizeof chosen,
                                    .seconds = options->seconds,
                                    .signature = options->signature,
                                    .sizes = options->sizes,
                                    .size_count = options->size_count,
                                    .rows = options->rows,
                                    .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
                                    .context = stderr,
                                    .device = options->device,
                                    .default_dtype = options->default_dtype};
    char *text;
    char *json;
    serrate_status status =
        serrate_kernel_bench(kernel, arguments->values, arguments->count, &chosen, &text, &json, err);
    if (chosen.progress)
        fputs(CLEAR_LINE, stderr);
    if (status == SERRATE_OK)
        fputs(options->json ? json : text, stdout);
    serrate_text_destroy(text);
    serrate_text_destroy(json);
    return status == SERRATE_OK;
}
