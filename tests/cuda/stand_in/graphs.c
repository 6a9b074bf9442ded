/* Capturing one stream into a graph, in the strictest mode, and replaying it. A graph is its own only instance. */
#include "tests/cuda/stand_in/driver.h"

#include <stdlib.h>
#include <string.h>

struct CUgraphNode_st {
    CUgraphNode next;
    CUresult (*replay)(const void *arguments, CUstream stream);
    int64_t arguments[];
};

struct CUuserObject_st {
    CUuserObject next;
    CUhostFn destroy;
    void *pointer;
};

struct CUgraph_st {
    cuuint64_t id;
    CUgraphNode nodes, *end;
    CUuserObject objects;
};

static CUgraph captures[MAX_STREAMS];
static int capture_count;
static _Thread_local CUstreamCaptureMode mode;

CUgraph graph_capturing(int stream) {
    return captures[stream];
}

bool graph_is_any_capturing(void) {
    return capture_count > 0;
}

CUresult graph_check_unsafe_call(void) {
    REQUIRE(capture_count == 0 || mode == CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "a stream is being captured");
    return CUDA_SUCCESS;
}

static CUresult exchange_mode(CUstreamCaptureMode *other) {
    CUstreamCaptureMode earlier = mode;
    mode = *other;
    *other = earlier;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CALL(NEEDS_INIT | ALWAYS_ACTS, exchange_mode(mode));
}

/* ---- Capturing ---- */

CUresult graph_add(CUgraph graph, CUresult (*replay)(const void *arguments, CUstream stream), const void *arguments,
                   size_t size_bytes) {
    CUgraphNode node = calloc(1, sizeof *node + size_bytes);
    if (!node)
        abort();
    node->replay = replay;
    memcpy(node->arguments, arguments, size_bytes);
    *graph->end = node;
    graph->end = &node->next;
    return CUDA_SUCCESS;
}

static CUresult begin(CUstream stream) {
    static cuuint64_t graph_count;
    int id;
    CHECK(stream_find(stream, &id));
    REQUIRE(id >= MAX_DEVICES && !captures[id], CUDA_ERROR_ILLEGAL_STATE, "the stream cannot be captured");
    CUgraph graph = captures[id] = malloc(sizeof *graph);
    if (!graph)
        abort();
    *graph = (struct CUgraph_st){graph_count++, .end = &graph->nodes};
    capture_count++;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    (void)mode;
    CALL(NEEDS_CONTEXT, begin(hStream));
}

static CUresult end(CUstream stream, CUgraph *out) {
    int id;
    CHECK(stream_find(stream, &id));
    REQUIRE(captures[id], CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    *out = captures[id];
    captures[id] = NULL;
    capture_count--;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    CALL(NEEDS_CONTEXT, end(hStream, phGraph));
}

static CUresult describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *number, CUgraph *graph) {
    int id;
    CHECK(stream_find(stream, &id));
    *status = captures[id] ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (captures[id])
        *number = captures[id]->id, *graph = captures[id];
    return CUDA_SUCCESS;
}

/* NOLINTBEGIN(readability-non-const-parameter) */
CUresult cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus *captureStatus_out, cuuint64_t *id_out,
                                CUgraph *graph_out, const CUgraphNode **dependencies_out, size_t *numDependencies_out) {
    (void)dependencies_out, (void)numDependencies_out;
    CALL(NEEDS_CONTEXT, describe(hStream, captureStatus_out, id_out, graph_out));
}
/* NOLINTEND(readability-non-const-parameter) */

/* ---- User objects, each with one reference ---- */

static CUresult create_object(CUuserObject *out, void *pointer, CUhostFn destroy, unsigned count, unsigned flags) {
    REQUIRE(count == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, CUDA_ERROR_INVALID_VALUE, "a count or flags");
    if (!(*out = malloc(sizeof **out)))
        abort();
    **out = (struct CUuserObject_st){NULL, destroy, pointer};
    return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject *object_out, void *ptr, CUhostFn destroy, unsigned initialRefcount,
                            unsigned flags) {
    CALL(NEEDS_CONTEXT, create_object(object_out, ptr, destroy, initialRefcount, flags));
}

static CUresult release_object(CUuserObject object) {
    object->destroy(object->pointer);
    free(object);
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
    (void)count;
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, release_object(object));
}

static CUresult attach(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
    REQUIRE(count == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE, CUDA_ERROR_INVALID_VALUE, "a count or flags");
    object->next = graph->objects;
    graph->objects = object;
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
    CALL(NEEDS_CONTEXT, attach(graph, object, count, flags));
}

/* ---- Replaying ---- */

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
    (void)flags;
    CALL(NEEDS_CONTEXT, (*phGraphExec = (CUgraphExec)hGraph, CUDA_SUCCESS));
}

static CUresult replay(CUgraph graph, CUstream stream) {
    for (CUgraphNode node = graph->nodes; node; node = node->next)
        CHECK(node->replay(node->arguments, stream));
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    CALL(NEEDS_CONTEXT, replay((CUgraph)hGraphExec, hStream));
}

static CUresult destroy_graph(CUgraph graph) {
    for (CUgraphNode node; (node = graph->nodes); free(node))
        graph->nodes = node->next;
    for (CUuserObject object; (object = graph->objects); release_object(object))
        graph->objects = object->next;
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    CALL(NEEDS_CONTEXT | ALWAYS_ACTS, destroy_graph(hGraph));
}
