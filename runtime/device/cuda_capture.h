/* CUDA graphs. Work that is captured in one runs again at each replay, so its memory and its code must stay as they are
 * until the graph is destroyed. */
#ifndef SERRATE_RUNTIME_DEVICE_CUDA_CAPTURE_H
#define SERRATE_RUNTIME_DEVICE_CUDA_CAPTURE_H

#include "runtime/device/cuda_api.h"

#include <stdbool.h>

typedef unsigned long long cuda_capture;

enum { CUDA_NO_CAPTURE = 0 };

/* Where work goes. A destroyed stream's handle is given out again, but not its id. */
typedef struct cuda_queue {
    cuda_stream stream;
    unsigned long long id; /* within the capture, if there is one */
    cuda_capture capture;
} cuda_queue;

/* From now on the capture that `stream` is in, if any, counts as alive, until the driver destroys its graph. */
cuda_result cuda_queue_of(const cuda_api *api, cuda_stream stream, cuda_queue *out);

bool cuda_capture_is_alive(cuda_capture capture);

bool cuda_any_capture_is_alive(void);

/* While any stream is captured, the driver refuses calls that a replay would not repeat, such as allocating, and gives
 * up the capture. Between these two, this thread may make them. */
unsigned cuda_relax_capture(const cuda_api *api);
void cuda_restore_capture(const cuda_api *api, unsigned mode);

#endif
