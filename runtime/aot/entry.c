/* Finding libserrate.so from a runtime that is linked statically. */
#include "runtime/aot/entry.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

static char no_library;

/* One that another part of the process has loaded for itself, as Python does, is not ours to use. */
static void *look_for_library(void) {
    void *library = dlsym(RTLD_DEFAULT, "serrate_version") ? dlopen("libserrate.so.0", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    (void)dlerror();
    return library ? library : &no_library;
}

entry_function entry_choose(const char *name, entry_function own) {
    /* The first answer stands, so that a library which is loaded later does not get only some of the functions. */
    static void *_Atomic library;
    if (!atomic_load(&library))
        atomic_compare_exchange_strong(&library, &(void *){NULL}, look_for_library());
    void *address = atomic_load(&library) == &no_library ? NULL : dlsym(atomic_load(&library), name);
    entry_function chosen = own;
    if (address)
        memcpy((void *)&chosen, (const void *)&address, sizeof chosen);
    return chosen;
}
