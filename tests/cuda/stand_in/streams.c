/* Streams and events, as vector clocks. Nothing is ordered but by an event or by the host's waiting: all streams count
 * as non-blocking, as PyTorch's are. The handle of a destroyed stream is given out again at once. */
#include "tests/cuda/stand_in/driver.h"

#include <stdlib.h>
#include <time.h>

struct CUstream_st {
    CUcontext context; /* NULL if it is not in use */
    int id;            /* its place in `timelines` */
};

struct CUevent_st {
    CUevent next;
    CUcontext context;
    bool is_timed, is_recorded;
    double seconds;
    progress after;
};

/* The first are the default streams of the devices. A timeline outlasts its stream. */
static struct {
    CUcontext context;
    progress after;
} timelines[MAX_STREAMS];
static int timeline_count = MAX_DEVICES;
static _Thread_local int thread_timelines[MAX_DEVICES];

static struct CUstream_st streams[MAX_STREAMS];
static CUevent events;
static progress host;

static void merge(progress *into, const progress *from) {
    for (int i = 0; i < timeline_count; i++)
        into->done[i] = from->done[i] > into->done[i] ? from->done[i] : into->done[i];
}

bool progress_covers(const progress *later, const progress *earlier) {
    for (int i = 0; i < timeline_count; i++)
        if (later->done[i] < earlier->done[i])
            return false;
    return true;
}

const progress *stream_host_progress(void) {
    return &host;
}

static CUresult wait_for(const progress *work) {
    merge(&host, work);
    return memory_complete_transfers();
}

/* ---- Streams ---- */

static CUresult add_timeline(int *id) {
    REQUIRE(timeline_count < MAX_STREAMS, CUDA_ERROR_OUT_OF_MEMORY, "the stand-in has no more streams");
    *id = timeline_count++;
    return CUDA_SUCCESS;
}

CUresult stream_find(CUstream handle, int *id) {
    int device = context_device(context_current());
    if (handle == CU_STREAM_PER_THREAD) { /* NOLINT(performance-no-int-to-ptr) */
        if (!thread_timelines[device])
            CHECK(add_timeline(&thread_timelines[device]));
        *id = thread_timelines[device];
    } else if (!handle || handle == CU_STREAM_LEGACY) { /* NOLINT(performance-no-int-to-ptr) */
        *id = device;
    } else {
        REQUIRE((uintptr_t)handle - (uintptr_t)streams < sizeof streams && handle->context, CUDA_ERROR_INVALID_HANDLE,
                "that is no stream, or it was destroyed");
        REQUIRE(handle->context == context_current(), CUDA_ERROR_INVALID_HANDLE, "the stream is another context's");
        *id = handle->id;
    }
    timelines[*id].context = context_current();
    return CUDA_SUCCESS;
}

static CUresult refuse_capture(int id) {
    REQUIRE(!graph_capturing(id), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is being captured");
    return CUDA_SUCCESS;
}

CUresult stream_enqueue(CUstream handle, operation *out) {
    CHECK(stream_find(handle, &out->stream));
    CHECK(refuse_capture(out->stream));
    progress *after = &timelines[out->stream].after;
    merge(after, &host);
    out->number = ++after->done[out->stream];
    out->after = after;
    return CUDA_SUCCESS;
}

static CUresult create_stream(CUstream *out) {
    int id;
    CHECK(add_timeline(&id));
    for (*out = streams; (*out)->context;)
        (*out)++;
    **out = (struct CUstream_st){context_current(), id};
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    (void)Flags;
    CALL(NEEDS_CONTEXT, create_stream(phStream));
}

static CUresult destroy_stream(CUstream stream) {
    int id;
    CHECK(stream_find(stream, &id));
    REQUIRE((uintptr_t)stream - (uintptr_t)streams < sizeof streams, CUDA_ERROR_INVALID_HANDLE,
            "that is a default stream");
    stream->context = NULL; /* NOLINT(clang-analyzer-core.FixedAddressDereference) */
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, destroy_stream(hStream));
}

static CUresult get_stream_id(CUstream stream, unsigned long long *out) {
    int id;
    CHECK(stream_find(stream, &id));
    CHECK(refuse_capture(id));
    *out = (unsigned)id;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId) {
    CALL(NEEDS_CONTEXT, get_stream_id(hStream, streamId));
}

static CUresult wait_for_stream(CUstream stream) {
    int id;
    CHECK(stream_find(stream, &id));
    CHECK(refuse_capture(id));
    stand_in_seen.waits++;
    return wait_for(&timelines[id].after);
}

CUresult cuStreamSynchronize(CUstream hStream) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, wait_for_stream(hStream));
}

static CUresult wait_for_context(void) {
    REQUIRE(!graph_is_any_capturing(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream is being captured");
    stand_in_seen.waits++;
    stand_in_seen.context_waits++;
    for (int id = 0; id < timeline_count; id++)
        if (timelines[id].context == context_current())
            CHECK(wait_for(&timelines[id].after));
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, wait_for_context());
}

/* ---- Events ---- */

static CUevent *link_to(CUevent event) {
    CUevent *link = &events;
    while (*link && *link != event)
        link = &(*link)->next;
    return link;
}

static CUresult check_event(CUevent event, bool needs_record) {
    REQUIRE(event && *link_to(event), CUDA_ERROR_INVALID_HANDLE, "that is no event, or it was destroyed");
    REQUIRE(event->is_recorded || !needs_record, CUDA_ERROR_INVALID_HANDLE, "the event was never recorded");
    return CUDA_SUCCESS;
}

static CUresult create_event(CUevent *out, unsigned flags) {
    REQUIRE(!(flags & ~(unsigned)CU_EVENT_DISABLE_TIMING), CUDA_ERROR_INVALID_VALUE, "unknown flags %#x", flags);
    if (!(*out = malloc(sizeof **out)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    **out = (struct CUevent_st){events, context_current(), .is_timed = !flags};
    events = *out;
    stand_in_seen.events++;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    CALL(NEEDS_CONTEXT, create_event(phEvent, Flags));
}

static CUresult destroy_event(CUevent event) {
    CHECK(check_event(event, false));
    *link_to(event) = event->next;
    free(event);
    stand_in_seen.events--;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, destroy_event(hEvent));
}

static CUresult record_event(CUevent event, CUstream stream) {
    CHECK(check_event(event, false));
    REQUIRE(event->context == context_current(), CUDA_ERROR_INVALID_HANDLE, "the event is another context's");
    operation record;
    CHECK(stream_enqueue(stream, &record));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    event->after = *record.after;
    event->is_recorded = true;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    CALL(NEEDS_CONTEXT, record_event(hEvent, hStream));
}

static CUresult make_stream_wait(CUstream stream, CUevent event, unsigned flags) {
    int id;
    CHECK(stream_find(stream, &id));
    CHECK(check_event(event, true));
    REQUIRE(flags == CU_EVENT_WAIT_DEFAULT, CUDA_ERROR_INVALID_VALUE, "unknown flags %#x", flags);
    CHECK(refuse_capture(id));
    merge(&timelines[id].after, &event->after);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    CALL(NEEDS_CONTEXT, make_stream_wait(hStream, hEvent, Flags));
}

static CUresult wait_for_event(CUevent event) {
    CHECK(check_event(event, true));
    CHECK(graph_check_unsafe_call());
    stand_in_seen.waits++;
    return wait_for(&event->after);
}

/* Work takes as long as it may: until the host has waited for it. */
static CUresult query_event(CUevent event) {
    CHECK(check_event(event, true));
    CHECK(graph_check_unsafe_call());
    return progress_covers(&host, &event->after) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventQuery(CUevent hEvent) {
    CALL(NEEDS_CONTEXT, query_event(hEvent));
}

CUresult cuEventSynchronize(CUevent hEvent) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, wait_for_event(hEvent));
}

static CUresult get_elapsed_time(float *milliseconds, CUevent start, CUevent end) {
    CHECK(check_event(start, true));
    CHECK(check_event(end, true));
    REQUIRE(start->is_timed && end->is_timed, CUDA_ERROR_INVALID_HANDLE, "an event was made without timing");
    REQUIRE(progress_covers(&host, &start->after) && progress_covers(&host, &end->after), CUDA_ERROR_NOT_READY,
            "nothing has waited for an event");
    *milliseconds = (float)((end->seconds - start->seconds) * 1e3);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
    CALL(NEEDS_CONTEXT, get_elapsed_time(pMilliseconds, hStart, hEnd));
}
