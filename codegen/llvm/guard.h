/* Keeping LLVM's global state sound while the host program forks or exits. */
#ifndef SERRATE_CODEGEN_LLVM_GUARD_H
#define SERRATE_CODEGEN_LLVM_GUARD_H

/* Around every compile. Any number of threads may be inside, but none twice, and none may wait there for another.
 * fork() waits until all have left, since a child would inherit the locks that LLVM holds and never see them freed. */
void llvm_guard_enter(void);
void llvm_guard_leave(void);

#endif
