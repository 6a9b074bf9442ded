/* Counting compiles and loads. */
#include "codegen/jit/counts.h"

#include <stdatomic.h>

static atomic_int_least64_t compile_count, disk_hit_count;

void counts_add_compile(void) {
    atomic_fetch_add(&compile_count, 1);
}

void counts_add_disk_hit(void) {
    atomic_fetch_add(&disk_hit_count, 1);
}

int64_t counts_compiles(void) {
    return atomic_load(&compile_count);
}

int64_t counts_disk_hits(void) {
    return atomic_load(&disk_hit_count);
}
