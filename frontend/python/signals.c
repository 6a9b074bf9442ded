/* Running Python's signal handlers during a long call, so that Ctrl-C stops it. */
#include "frontend/python/native.h"

#include <sys/syscall.h>
#include <unistd.h>

bool native_should_stop(void *call) {
    /* Only the main thread runs handlers. Any other that asked for the GIL while Python exits would be ended here. */
    if (syscall(SYS_gettid) != getpid())
        return false;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool has_raised = !PyErr_Occurred() && PyErr_CheckSignals() < 0;
    native_current_call = call; /* a handler may have made other calls */
    PyGILState_Release(gil);
    return has_raised;
}
