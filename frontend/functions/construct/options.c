/* Checking the keywords that place a new tensor. */
#include "frontend/functions/construct/options.h"

#include <string.h>

static void check_device(const call *call) {
    const serrate_value *device = call_argument(call, "device");
    if (device->kind != SERRATE_KIND_TEXT)
        return;
    size_t length = strcspn(device->as.text, ":");
    for (int i = 0; serrate_device_kind(i); i++)
        if (strlen(serrate_device_kind(i)) == length && strncmp(serrate_device_kind(i), device->as.text, length) == 0)
            return;
    call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): there is no device '%s'", call_name(call), device->as.text);
}

serrate_dtype options_dtype(const call *call, serrate_dtype if_none) {
    check_device(call);
    const char *layout = call_text(call, "layout");
    if (layout && strcmp(layout, "strided") != 0 && strcmp(layout, "jagged") != 0)
        call_fail(call, SERRATE_UNSUPPORTED, "%s(): the layout must be strided or jagged, not %s", call_name(call),
                  layout);
    if (call_bool(call, "requires_grad"))
        call_fail(call, SERRATE_UNSUPPORTED,
                  "%s(): a tensor that a kernel makes cannot have requires_grad=True; make it outside the kernel",
                  call_name(call));
    if (call_bool(call, "pin_memory"))
        call_fail(call, SERRATE_UNSUPPORTED, "%s(): pin_memory=True is not supported", call_name(call));
    return call_dtype(call, "dtype", if_none);
}

void options_check_format(const call *call, const ir_node *x) {
    static const struct {
        const char *name;
        int rank; /* or zero for any */
    } formats[] = {{"preserve_format"}, {"contiguous_format"}, {"channels_last", 4}, {"channels_last_3d", 5}};
    const char *name = call_text(call, "memory_format");
    if (!name)
        return;
    size_t i = 0;
    while (i < COUNT_OF(formats) && strcmp(formats[i].name, name) != 0)
        i++;
    if (i == COUNT_OF(formats))
        call_fail(call, SERRATE_BAD_CALL, "%s(): argument 'memory_format' must be torch.memory_format, not '%s'",
                  call_name(call), name);
    if (formats[i].rank && formats[i].rank != call_rank(call, x))
        call_fail(call, SERRATE_BAD_ARGUMENT, "required rank %d tensor to use %s format", formats[i].rank, name);
}
