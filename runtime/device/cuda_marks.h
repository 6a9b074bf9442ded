/* Marks in CUDA streams, which show when some work has finished. The device's context must be current.
 *
 * A mark is an event that is recorded when the work is given, since the stream may be destroyed by the time that
 * someone asks. */
#ifndef SERRATE_RUNTIME_DEVICE_CUDA_MARKS_H
#define SERRATE_RUNTIME_DEVICE_CUDA_MARKS_H

#include "runtime/device/cuda_capture.h"

typedef struct cuda_mark cuda_mark;

/* Threads may add to one list at once. */
cuda_result cuda_marks_add(const cuda_api *api, const cuda_queue *queue, cuda_mark **marks);

void cuda_marks_forget_passed(const cuda_api *api, cuda_mark **marks, bool waits);

/* Puts later work on `stream` after them all, and forgets them. */
cuda_result cuda_marks_follow(const cuda_api *api, cuda_stream stream, cuda_mark **marks);

#endif
