/* Keeping a kernel's variants, and replacing those that are no longer used. */
#include "frontend/kernel/variant_table.h"

#include "frontend/kernel/kernel.h"

/* A hint is some bits of its key above its slot's number plus one. It lies in one of a few neighbouring places. */
enum { SLOT_BITS = 10, HINT_PLACES = 4, EXPIRED = 0 };
_Static_assert(MOST_VARIANTS < 1 << SLOT_BITS, "a hint must have room for any slot");

variant *variant_table_hold(variant_table *table, int slot) {
    variant_slot *place = &table->slots[slot];
    int users = atomic_load_explicit(&place->users, memory_order_relaxed);
    while (users > 0)
        if (atomic_compare_exchange_weak(&place->users, &users, users + 1))
            return place->variant;
    return NULL;
}

void variant_table_let_go(variant_table *table, int slot) {
    atomic_fetch_sub(&table->slots[slot].users, 1);
}

static void stamp(variant_table *table, int slot) {
    atomic_store_explicit(&table->slots[slot].last_used, atomic_fetch_add(&table->clock, 2) | 1, memory_order_relaxed);
    atomic_store_explicit(&table->recent, slot, memory_order_relaxed);
}

void variant_table_touch(variant_table *table, int slot) {
    if (atomic_load_explicit(&table->recent, memory_order_relaxed) != slot)
        stamp(table, slot);
}

void variant_table_expire(variant_table *table, int slot) {
    atomic_store_explicit(&table->slots[slot].last_used, EXPIRED, memory_order_relaxed);
}

/* Of the slots that nobody holds, an expired one; or, if the table is full, the one unused for longest. */
static int find_replaceable(variant_table *table) {
    int slot_count = atomic_load(&table->slot_count);
    unsigned now = atomic_load(&table->clock);
    int oldest = NO_SLOT;
    unsigned greatest_age = 0;
    for (int slot = 0; slot < slot_count; slot++) {
        unsigned last_used = atomic_load_explicit(&table->slots[slot].last_used, memory_order_relaxed);
        if (atomic_load(&table->slots[slot].users) != 1)
            continue;
        if (last_used == EXPIRED)
            return slot;
        if (now - last_used >= greatest_age) {
            greatest_age = now - last_used;
            oldest = slot;
        }
    }
    return slot_count == MOST_VARIANTS ? oldest : NO_SLOT;
}

/* A slot with no users, which no other thread can take. */
static int claim_slot(variant_table *table) {
    for (;;) {
        int slot_count = atomic_load(&table->slot_count);
        int slot = find_replaceable(table);
        if (slot == NO_SLOT && slot_count == MOST_VARIANTS)
            return NO_SLOT;
        if (slot != NO_SLOT && atomic_compare_exchange_strong(&table->slots[slot].users, &(int){1}, 0))
            return slot;
        if (slot == NO_SLOT && atomic_compare_exchange_strong(&table->slot_count, &slot_count, slot_count + 1))
            return slot_count;
    }
}

int variant_table_add(variant_table *table, variant *made) {
    int slot = claim_slot(table);
    variant *unwanted = made;
    if (slot != NO_SLOT) {
        unwanted = table->slots[slot].variant;
        table->slots[slot].variant = made;
        stamp(table, slot);
        atomic_store(&table->slots[slot].users, 1);
    }
    if (unwanted)
        variant_destroy(unwanted);
    return slot;
}

static unsigned tag_of(uint64_t key) {
    return (unsigned)(key >> 32) >> SLOT_BITS;
}

/* Where the hint for `key` is, or else the first empty place for it; -1 if there is neither. */
static int find_hint(const variant_table *table, uint64_t key) {
    for (unsigned i = 0; i < HINT_PLACES; i++) {
        int place = (int)((key + i) % HINT_COUNT);
        unsigned hint = atomic_load_explicit(&table->hints[place], memory_order_relaxed);
        if (hint == 0 || hint >> SLOT_BITS == tag_of(key))
            return place;
    }
    return -1;
}

int variant_table_hint(const variant_table *table, uint64_t key) {
    int place = find_hint(table, key);
    unsigned hint = place < 0 ? 0 : atomic_load_explicit(&table->hints[place], memory_order_relaxed);
    return (int)(hint % (1U << SLOT_BITS)) - 1;
}

void variant_table_set_hint(variant_table *table, uint64_t key, int slot) {
    int place = find_hint(table, key);
    if (place < 0) /* the choice varies, so that two keys do not keep taking one place from each other */
        place = (int)((key + (atomic_load(&table->clock) / 2 % HINT_PLACES)) % HINT_COUNT);
    atomic_store_explicit(&table->hints[place], tag_of(key) << SLOT_BITS | (unsigned)(slot + 1), memory_order_relaxed);
}

void variant_table_destroy(variant_table *table) {
    /* In a forked child, a slot that another thread was filling may have nothing yet. */
    for (int slot = 0; table && slot < table->slot_count; slot++)
        if (table->slots[slot].variant)
            variant_destroy(table->slots[slot].variant);
    memory_free(table);
}
