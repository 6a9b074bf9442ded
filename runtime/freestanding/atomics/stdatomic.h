/* Stands in for C11's header. There is only one thread, and a small processor may have no atomic instructions. */
#ifndef SERRATE_RUNTIME_FREESTANDING_ATOMICS_STDATOMIC_H
#define SERRATE_RUNTIME_FREESTANDING_ATOMICS_STDATOMIC_H

#include <stdbool.h>
#include <stdint.h>

#define _Atomic

typedef bool atomic_bool;
typedef int atomic_int;
typedef int_least64_t atomic_int_least64_t;

static inline int64_t atomic_before(int64_t after, int64_t change) {
    return after - change;
}

#define atomic_init(place, value) (*(place) = (value))
#define atomic_store(place, value) (*(place) = (value))
#define atomic_load(place) (*(place))
#define atomic_fetch_add(place, change) atomic_before(*(place) += (change), change)
#define atomic_fetch_add_explicit(place, change, order) atomic_fetch_add(place, change)
#define atomic_fetch_sub_explicit(place, change, order) atomic_fetch_add(place, -(change))
#define atomic_compare_exchange_strong(place, expected, value) \
    (*(place) == *(expected) ? (*(place) = (value), true) : (*(expected) = *(place), false))

#endif
