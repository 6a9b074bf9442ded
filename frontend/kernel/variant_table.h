/* The variants of one kernel. They are bounded in number: a new one takes the place of the one unused for longest.
 *
 * There is no lock, so threads and forks need no care. A variant is not destroyed while a thread holds its slot. */
#ifndef SERRATE_FRONTEND_KERNEL_VARIANT_TABLE_H
#define SERRATE_FRONTEND_KERNEL_VARIANT_TABLE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MOST_VARIANTS = 512, HINT_COUNT = 4096, NO_SLOT = -1 };

typedef struct variant variant;

typedef struct variant_slot {
    atomic_int users; /* the threads that hold it, and one for the table; zero while it is being filled */
    atomic_uint last_used;
    variant *variant;
} variant_slot;

typedef struct variant_table {
    atomic_int slot_count, recent; /* the slots ever filled; the one that served the last call */
    atomic_uint clock;
    variant_slot slots[MOST_VARIANTS];
    atomic_uint hints[HINT_COUNT];
} variant_table;

/* The variant in `slot`, to be given back with variant_table_let_go(); or NULL if there is none just now. */
variant *variant_table_hold(variant_table *table, int slot);
void variant_table_let_go(variant_table *table, int slot);

/* Notes that `slot`, which is held, has served a call; or that it never will again, and is the first to be replaced. */
void variant_table_touch(variant_table *table, int slot);
void variant_table_expire(variant_table *table, int slot);

/* Takes `made` over, and gives its slot. If every slot is held, `made` is destroyed and this gives NO_SLOT. */
int variant_table_add(variant_table *table, variant *made);

/* A hint says which slot to try for a key. It may be missing or out of date. */
int variant_table_hint(const variant_table *table, uint64_t key);
void variant_table_set_hint(variant_table *table, uint64_t key, int slot);

/* No slot may be held. Accepts NULL. */
void variant_table_destroy(variant_table *table);

#endif
