/* Reading an input as the command reads a data file. */
#include "tests/fuzz/data_file.h"

#include "frontend/cli/arguments.h"
#include "frontend/cli/npz.h"
#include "frontend/cli/print.h"

#include <stdlib.h>
#include <string.h>

/* NULL if the file is refused, or holds no tensor. */
static serrate_tensor *read_file(const char *request, const char *extension, fuzz_bytes content, serrate_error *err) {
    static argument_list arguments;
    char *path = format_text("%s/data%s", fuzz_folder(), extension);
    fuzz_write_file(path, content);
    int type_length = (int)strspn(request, "abcdefghijklmnopqrstuvwxyz0123456789[],*");
    char *assignment = format_text("x%s%.*s=%s%s", type_length ? ":" : "", type_length, request, path,
                                   request + strcspn(request, "#"));
    arguments.values[0] = (serrate_value){0};
    arguments.paths[0] = NULL;
    bool is_read = arguments_add_assignment(&arguments, assignment, err);
    if (!is_read && !strstr(err->message, "argument 'x': "))
        fuzz_fail("a refusal does not name the argument: %s", err->message);
    bool has_tensor = is_read && arguments.values[0].kind == SERRATE_KIND_TENSOR;
    serrate_tensor *tensor = has_tensor ? serrate_tensor_retain(arguments.values[0].as.tensor) : NULL;
    arguments_release(&arguments);
    free(assignment);
    free(path);
    return tensor;
}

static void check_round_trip(serrate_tensor *tensor, const char *extension) {
    char *saved = NULL;
    size_t size_bytes;
    serrate_error err = {0};
    FILE *out = allocated(open_memstream(&saved, &size_bytes));
    if (strcmp(extension, ".json") == 0)
        print_json(&tensor, 1, true, out);
    else if (!npz_write(&tensor, 1, out, &err))
        fuzz_fail("cannot be saved: %s", err.message);
    fclose(out);
    serrate_tensor *again = read_file("", extension, (fuzz_bytes){saved, size_bytes}, &err);
    if (!again)
        fuzz_fail("cannot be read back: %s", err.message);
    fuzz_require_same(again, tensor, extension);
    serrate_tensor_release(again);
    free(saved);
}

void data_file_check(const char *request, const char *extension, fuzz_bytes content) {
    fuzz_limit_memory();
    serrate_tensor *tensor = read_file(request, extension, content, &(serrate_error){0});
    if (!tensor)
        return;
    FILE *nowhere = allocated(fopen("/dev/null", "w"));
    print_readable(&tensor, 1, nowhere);
    fclose(nowhere);
    if (fuzz_is_small(tensor)) {
        check_round_trip(tensor, ".json");
        check_round_trip(tensor, ".npz");
    }
    serrate_tensor_release(tensor);
}
