/* A list of events, with one for each stream. */
#include "runtime/device/cuda_marks.h"

#include <pthread.h>
#include <stdlib.h>

struct cuda_mark {
    cuda_mark *next;
    unsigned long long stream_id;
    cuda_event event;
};

static cuda_result add_first(const cuda_api *api, cuda_stream stream, cuda_mark made, cuda_mark **marks) {
    cuda_mark *mark = malloc(sizeof *mark);
    cuda_result result = mark ? api->create_event(&made.event, CUDA_EVENT_UNTIMED) : CUDA_NO_MEMORY;
    if (result == CUDA_OK && (result = api->record_event(made.event, stream)) != CUDA_OK)
        (void)api->destroy_event(made.event);
    if (result != CUDA_OK) {
        free(mark);
        return result;
    }
    *mark = made;
    *marks = mark;
    return CUDA_OK;
}

static cuda_result add_or_move(const cuda_api *api, const cuda_queue *queue, cuda_mark **marks) {
    for (const cuda_mark *mark = *marks; mark; mark = mark->next)
        if (mark->stream_id == queue->id)
            return api->record_event(mark->event, queue->stream);
    cuda_marks_forget_passed(api, marks, false);
    return add_first(api, queue->stream, (cuda_mark){*marks, queue->id}, marks);
}

cuda_result cuda_marks_add(const cuda_api *api, const cuda_queue *queue, cuda_mark **marks) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    /* Captured work has no time of its own. Whoever replays a graph keeps its arguments alive. */
    if (queue->capture != CUDA_NO_CAPTURE)
        return CUDA_OK;
    pthread_mutex_lock(&lock);
    cuda_result result = add_or_move(api, queue, marks);
    pthread_mutex_unlock(&lock);
    /* Work that has no mark must not be left under way. */
    if (result != CUDA_OK)
        (void)api->wait_for_stream(queue->stream);
    return result;
}

static void forget_first(const cuda_api *api, cuda_mark **marks) {
    cuda_mark *mark = *marks;
    *marks = mark->next;
    (void)api->destroy_event(mark->event);
    free(mark);
}

void cuda_marks_forget_passed(const cuda_api *api, cuda_mark **marks, bool waits) {
    if (!*marks)
        return;
    unsigned mode = cuda_relax_capture(api);
    for (cuda_mark *mark; (mark = *marks);) {
        /* Any other error means that the context has failed, and runs nothing more. */
        if ((waits ? api->wait_for_event : api->query_event)(mark->event) == CUDA_NOT_READY) {
            marks = &mark->next;
            continue;
        }
        forget_first(api, marks);
    }
    cuda_restore_capture(api, mode);
}

cuda_result cuda_marks_follow(const cuda_api *api, cuda_stream stream, cuda_mark **marks) {
    cuda_result result = CUDA_OK;
    while (*marks && (result = api->make_stream_wait(stream, (*marks)->event, 0)) == CUDA_OK)
        forget_first(api, marks);
    return result;
}
