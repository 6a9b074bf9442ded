/* Running large calls on PyTorch's OpenMP threads. After each of its operators those spin for milliseconds, on the
 * cores that Serrate's own workers would need. */
#include "frontend/python/native.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FORKED_WITHOUT_EXEC = 0x40 }; /* PF_FORKNOEXEC */

/* GCC's interface, which LLVM's and Intel's runtimes have too. `run_team` is NULL until it is found. */
static struct {
    void (*run_team)(void (*body)(void *context), void *context, unsigned thread_count, unsigned flags);
    int (*thread_count)(void);
} openmp;

typedef struct team_job {
    void (*work)(void *context, int index);
    void *context;
    int count;
    atomic_int next;
} team_job;

static void take_part(void *context) {
    team_job *job = context;
    for (int index; (index = atomic_fetch_add(&job->next, 1)) < job->count;)
        job->work(job->context, index);
}

/* The team is always of its usual size, since a smaller one would end the other threads. */
static void run_in_team(void *Py_UNUSED(call), int count, void (*work)(void *context, int index), void *context) {
    team_job job = {work, context, count};
    openmp.run_team(take_part, &job, 0, 0);
}

/* A forked child would wait for its parent's threads for ever. */
static void forget_openmp(void) {
    openmp.run_team = NULL;
}

/* The fork may have come before Serrate was imported. Linux keeps a flag, in the ninth field of the status. */
static bool may_be_forked(void) {
    char line[512];
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return true;
    const char *field = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL; /* which ends the second */
    (void)fclose(file);
    for (int number = 2; field && number < 9; number++)
        field = strchr(field + 1, ' ');
    return !field || (strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC);
}

void native_find_openmp(void) {
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library || may_be_forked() || pthread_atfork(NULL, NULL, forget_openmp) != 0)
        return;
    *(void **)&openmp.thread_count = dlsym(library, "omp_get_max_threads");
    *(void **)&openmp.run_team = openmp.thread_count ? dlsym(library, "GOMP_parallel") : NULL;
}

serrate_parallel_for_fn native_openmp_threads(void) {
    return openmp.run_team && openmp.thread_count() > 1 ? run_in_team : NULL;
}
