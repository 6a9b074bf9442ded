/* Small arithmetic that every layer uses. */
#ifndef SERRATE_RUNTIME_CORE_UTIL_H
#define SERRATE_RUNTIME_CORE_UTIL_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For `count` >= 0 and `step` > 0. */
static inline int64_t ceil_div(int64_t count, int64_t step) {
    return (count / step) + (count % step != 0);
}

/* For estimates: factors are not negative, and the product stops at INT64_MAX. */
static inline int64_t saturating_mul(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t saturating_add(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

/* A size that is past the address space becomes one that no allocator has. */
static inline size_t saturating_size(int64_t size_bytes) {
    return (uint64_t)size_bytes < PTRDIFF_MAX ? (size_t)size_bytes : PTRDIFF_MAX;
}

/* One step of a hash. Every bit of both numbers reaches every bit of the result. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    const uint64_t golden_ratio = UINT64_C(0x9E3779B97F4A7C15);
    hash = (hash + word + 1) * golden_ratio;
    hash = (hash ^ hash >> 32) * golden_ratio;
    return hash ^ hash >> 32;
}

/* Copies what two versions of a public struct have in common. `struct_size` is the caller's. */
#define COPY_SHARED_FIELDS(to, from, struct_size) \
    memcpy(to, from, (struct_size) < sizeof *(to) ? (struct_size) : sizeof *(to))

/* A set of dimensions is a bit mask. */
static inline uint32_t dim_bit(int dim) {
    return UINT32_C(1) << dim;
}

static inline uint32_t dims_before(int dim) {
    return dim_bit(dim) - 1;
}

static inline bool dims_have(uint32_t dims, int dim) {
    return (dims & dim_bit(dim)) != 0;
}

static inline int dims_count(uint32_t dims) {
    return __builtin_popcount(dims);
}

/* The highest member, or -1. */
static inline int dims_last(uint32_t dims) {
    return dims ? 31 - __builtin_clz(dims) : -1;
}

#endif
