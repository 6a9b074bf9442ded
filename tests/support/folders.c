/* Scratch folders. */
#include "tests/support/folders.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int folder_create(void **state) {
    static const char pattern[] = "/tmp/serrate-test-XXXXXX";
    static char folder[sizeof pattern];
    *state = mkdtemp(memcpy(folder, pattern, sizeof pattern));
    return *state ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int folder_remove(void **state) {
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
