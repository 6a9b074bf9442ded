/* Keeping LLVM's global state sound while the host program forks or exits. */
#include "codegen/llvm/guard.h"

#include <pthread.h>
#include <stddef.h>

/* Compiles read, and a fork writes. It goes first, or a steady stream of compiles would hold it off for ever. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void llvm_guard_enter(void) {
    pthread_rwlock_rdlock(&lock);
}

void llvm_guard_leave(void) {
    pthread_rwlock_unlock(&lock);
}

static void await_compiles(void) {
    pthread_rwlock_wrlock(&lock);
}

/* The child cannot unlock it, having another thread id and none of the waiters. */
static void renew_lock(void) {
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(await_compiles, llvm_guard_leave, renew_lock);
}

/* exit() would destroy LLVM's globals under a thread that still compiles, such as a Python daemon thread. The linker
 * sends this library's registrations of destructors here instead, where they are dropped. */
// NOLINTNEXTLINE(misc-use-internal-linkage): the linker finds it by name
int llvm_guard_skip_at_exit(void (*destroy)(void *), void *object, void *library) __asm__("__wrap___cxa_atexit");

int llvm_guard_skip_at_exit(void (*destroy)(void *), void *object, void *library) {
    (void)destroy, (void)object, (void)library;
    return 0;
}

/* Only our own code calls atexit(), which would otherwise end up above. */
// NOLINTNEXTLINE(misc-use-internal-linkage): the linker finds it by name
int llvm_guard_keep_at_exit(void (*handler)(void)) __asm__("__wrap_atexit");
int register_at_exit(void (*handler)(void), void *object, void *library) __asm__("__real___cxa_atexit");

int llvm_guard_keep_at_exit(void (*handler)(void)) {
    return register_at_exit(handler, NULL, NULL);
}
