/* Runs a ragged kernel from one static workspace, and puts its result in a buffer of the firmware's own. */
#include "board.h"

#include <sensors.h>

enum { SENSORS = 3, SAMPLES = 6, TOO_FEW_BYTES = 1600 };

static char workspace[4096];
static float samples[SAMPLES] = {1, -4, 2, 7, -3, 5};
static const int64_t offsets[SENSORS + 1] = {0, 3, 4, 6};
static float peaks[SENSORS];
static serrate_error err;

static int report(void) {
    board_print(err.message);
    board_print("\n");
    return 1;
}

int firmware_run(void) {
    serrate_layout in = {.struct_size = sizeof in,
                         .dtype = SERRATE_FLOAT32,
                         .rank = 2,
                         .sizes = (const int64_t[]){SENSORS, SERRATE_RAGGED},
                         .rows = &(serrate_rows){offsets, SENSORS + 1, SERRATE_INT64, 0, NULL},
                         .data = samples,
                         .item_count = SAMPLES};
    serrate_layout out = {.struct_size = sizeof out, .dtype = in.dtype, .rank = 1, .sizes = in.sizes, .data = peaks};
    serrate_tensor *input;
    serrate_tensor *output;
    if (serrate_workspace_set(workspace, TOO_FEW_BYTES, &err) || serrate_tensor_wrap(&in, NULL, NULL, &input, &err) ||
        serrate_tensor_wrap(&out, NULL, NULL, &output, &err))
        return report();

    /* There is no room for a result of the library's own, and the message says how much it would take. */
    serrate_value argument = serrate_tensor_value(input);
    serrate_tensor *result;
    if (sensors_peaks(&argument, 1, &result, 1, NULL, &err) != SERRATE_NO_MEMORY)
        return 1;
    report();

    serrate_call_options options = {.struct_size = sizeof options, .outputs = &output};
    size_t needed_bytes;
    if (serrate_workspace_query(sensors_peaks, &argument, 1, &options, &needed_bytes, &err))
        return report();
    if (needed_bytes > sizeof workspace)
        return 1;
    if (serrate_workspace_set(workspace, needed_bytes, &err) || sensors_peaks(&argument, 1, &result, 1, &options, &err))
        return report();
    board_print("peaks:");
    for (int sensor = 0; sensor < SENSORS; sensor++)
        board_print((const char[]){' ', (char)('0' + (int)peaks[sensor]), '\0'});
    board_print("\n");
    serrate_tensor_release(result);
    serrate_tensor_release(output);
    serrate_tensor_release(input);
    return 0;
}
