/* Signatures. An input is the text of one, which stands in for the arguments of a kernel that uses them all. */
#include "runtime/core/util.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

/* Broadcasts the arguments together and sums the last dimension, as far as each step is accepted. */
static serrate_status combine_all(void *context, serrate_builder *builder, const serrate_value *arguments,
                                  int argument_count, serrate_value *result, serrate_error *err) {
    (void)context;
    *result = (serrate_value){SERRATE_KIND_INT};
    for (int i = 0; i < argument_count; i++) {
        serrate_value operands[] = {*result, arguments[i]};
        serrate_value sum;
        operands[0].name = operands[1].name = NULL;
        if (fuzz_is_taken(serrate_builder_call(builder, "+", operands, COUNT_OF(operands), &sum, err), err))
            *result = sum;
    }
    serrate_value operands[] = {*result, {SERRATE_KIND_INT, .as.integer = -1}};
    serrate_value sum;
    if (fuzz_is_taken(serrate_builder_call(builder, "sum", operands, COUNT_OF(operands), &sum, err), err))
        *result = sum;
    return SERRATE_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    serrate_kernel *kernel;
    serrate_error err = {0};
    fuzz_require_ok(serrate_kernel_create(combine_all, NULL, NULL, &kernel, &err), &err);
    char *signature = strndup((const char *)data, size_bytes);
    serrate_explain_options options = {sizeof options, .signature = signature};
    char *text;
    fuzz_is_taken(serrate_kernel_explain(kernel, NULL, 0, &options, &text, &err), &err);
    serrate_text_destroy(text);
    free(signature);
    serrate_kernel_destroy(kernel);
    return 0;
}
