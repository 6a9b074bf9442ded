/* Stopping a call before its end, when its caller asks.
 *
 * Long work calls stop_is_wanted() every few milliseconds at most, and gives up with stop_check()'s status. Only the
 * thread that began the call asks the caller; the threads that help it learn the answer. */
#ifndef SERRATE_RUNTIME_CORE_STOP_H
#define SERRATE_RUNTIME_CORE_STOP_H

#include <serrate/runtime.h>
#include <stdatomic.h>

typedef struct stop_request {
    bool (*should_stop)(void *context); /* NULL if the call must finish */
    void *context;
    int64_t ask_at_nanoseconds; /* zero until the call has proved long */
    atomic_bool is_wanted;
} stop_request;

/* What a thread works for. */
typedef struct stop_scope {
    stop_request *request; /* NULL outside a call */
    bool is_caller;
} stop_scope;

/* Sets this thread's scope. Returns the one that it had, which is to be set again afterwards. */
stop_scope stop_enter(stop_scope scope);

stop_scope stop_present_scope(void);

/* Once true, it stays so for the rest of the call. The caller's code may run in here, so hold no lock. */
bool stop_is_wanted(void);

/* The same without asking, which costs next to nothing. */
bool stop_is_known(void);

/* SERRATE_STOPPED if stop_is_wanted(). */
serrate_status stop_check(serrate_error *err);

/* Lets the present call finish, whatever its caller would say from now on. */
void stop_forbid(void);

#endif
