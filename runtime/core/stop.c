/* Stopping a call before its end. */
#include "runtime/core/stop.h"

#include "runtime/core/error.h"

#include <time.h>

/* Soon enough for a person, and seldom enough that the caller may wait for a lock each time, as Python must. */
enum { NANOSECONDS_BETWEEN_ASKS = 50 * 1000 * 1000 };

static _Thread_local stop_scope current;

stop_scope stop_enter(stop_scope scope) {
    stop_scope before = current;
    current = scope;
    return before;
}

stop_scope stop_present_scope(void) {
    return current;
}

static int64_t coarse_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return ((int64_t)time.tv_sec * 1000000000) + time.tv_nsec;
}

static void ask_if_due(stop_request *request) {
    if (request->ask_at_nanoseconds && coarse_nanoseconds() < request->ask_at_nanoseconds)
        return;
    /* What the caller does meanwhile is no part of this call. */
    stop_scope own = stop_enter((stop_scope){0});
    if (request->ask_at_nanoseconds && request->should_stop(request->context))
        atomic_store(&request->is_wanted, true);
    stop_enter(own);
    request->ask_at_nanoseconds = coarse_nanoseconds() + NANOSECONDS_BETWEEN_ASKS;
}

bool stop_is_wanted(void) {
    stop_scope scope = current;
    if (!scope.request)
        return false;
    if (scope.is_caller && scope.request->should_stop && !atomic_load(&scope.request->is_wanted))
        ask_if_due(scope.request);
    return atomic_load(&scope.request->is_wanted);
}

bool stop_is_known(void) {
    const stop_request *request = current.request;
    return request && atomic_load(&request->is_wanted);
}

serrate_status stop_check(serrate_error *err) {
    return stop_is_wanted() ? error_set(err, SERRATE_STOPPED, "the call was stopped, as its caller asked") : SERRATE_OK;
}

void stop_forbid(void) {
    if (current.request)
        current.request->should_stop = NULL;
}
