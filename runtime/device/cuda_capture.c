/* Following the lives of CUDA graphs. Its records come from the C library, as a graph may outlast any allocator. */
#include "runtime/device/cuda_capture.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct living {
    struct living *next;
    cuda_capture capture;
} living;

/* It is never held across a call to the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static living *alive;

static living **link_to(cuda_capture capture) {
    living **link = &alive;
    while (*link && (*link)->capture != capture)
        link = &(*link)->next;
    return link;
}

bool cuda_capture_is_alive(cuda_capture capture) {
    pthread_mutex_lock(&lock);
    bool is_alive = *link_to(capture) != NULL;
    pthread_mutex_unlock(&lock);
    return is_alive;
}

bool cuda_any_capture_is_alive(void) {
    pthread_mutex_lock(&lock);
    bool is_alive = alive != NULL;
    pthread_mutex_unlock(&lock);
    return is_alive;
}

/* The driver calls this from a thread of its own, once the graph and its instances are gone and have finished. */
static void end_life(void *record) {
    pthread_mutex_lock(&lock);
    living **link = &alive;
    while (*link != record)
        link = &(*link)->next;
    *link = (*link)->next;
    pthread_mutex_unlock(&lock);
    free(record);
}

static cuda_result begin_life(const cuda_api *api, cuda_capture capture, cuda_graph graph) {
    living *record = malloc(sizeof *record);
    if (!record)
        return CUDA_NO_MEMORY;
    pthread_mutex_lock(&lock);
    *record = (living){alive, capture};
    alive = record;
    pthread_mutex_unlock(&lock);
    cuda_user_object object;
    cuda_result result = api->create_user_object(&object, record, end_life, 1, CUDA_DESTRUCTOR_IS_UNORDERED);
    if (result != CUDA_OK)
        end_life(record);
    else if ((result = api->attach_user_object(graph, object, 1, CUDA_MOVE_REFERENCE)) != CUDA_OK)
        (void)api->release_user_object(object, 1);
    return result;
}

cuda_result cuda_queue_of(const cuda_api *api, cuda_stream stream, cuda_queue *out) {
    *out = (cuda_queue){stream};
    unsigned status;
    uint64_t id;
    cuda_graph graph;
    cuda_result result = api->describe_capture(stream, &status, &id, &graph, NULL, NULL);
    if (result != CUDA_OK)
        return result;
    if (status != CUDA_CAPTURE_IS_ACTIVE)
        return api->stream_id(stream, &out->id);
    /* The driver refuses to tell a stream's id during a capture, where its handle cannot be given out again. */
    *out = (cuda_queue){stream, (uintptr_t)stream, id + 1};
    return cuda_capture_is_alive(out->capture) ? CUDA_OK : begin_life(api, out->capture, graph);
}

unsigned cuda_relax_capture(const cuda_api *api) {
    unsigned mode = CUDA_CAPTURE_RELAXED;
    (void)api->exchange_capture_mode(&mode);
    return mode;
}

void cuda_restore_capture(const cuda_api *api, unsigned mode) {
    (void)api->exchange_capture_mode(&mode);
}
