/* Work that cannot be stopped, such as LLVM's, is done on a thread of its own so that a call can leave it behind. */
#ifndef SERRATE_CODEGEN_COMPILE_ASIDE_H
#define SERRATE_CODEGEN_COMPILE_ASIDE_H

#include <serrate/runtime.h>

/* Whether the present call can be stopped, and a thread may be started for it. */
bool aside_is_useful(void);

/* Whether this thread may lack the stack for a compile, and another can be started. */
bool aside_has_more_stack(void);

/* Runs `work` on a copy of `state`, which must own all that it points to, and then copies it back. If the call is
 * stopped first, this gives SERRATE_STOPPED at once, and `discard` gets the copy when `work` has ended. */
serrate_status aside_run(void (*work)(void *state), void (*discard)(void *state), void *state, size_t state_bytes,
                         serrate_error *err);

#endif
