/* Seeded tensors, and running kernel text on them. A failure fails the test. */
#ifndef SERRATE_TESTS_SUPPORT_SAMPLES_H
#define SERRATE_TESTS_SUPPORT_SAMPLES_H

#include "tests/support/testing.h"

/* Item number `i` of a fixed sequence that is spread evenly between -1 and 1. */
double sample_noise(int64_t i);

/* A packed tensor whose item `i` is `mean + spread * sample_noise(seed + i)`. `layout` gives all but the data. */
serrate_tensor *sample_tensor(serrate_layout layout, double mean, double spread, int64_t seed);

/* The one result of the kernel `source`, which is yours to release. */
serrate_tensor *sample_run(const char *source, serrate_tensor *const *tensors, int count);

/* Item `i` of a packed float tensor. */
double sample_item(const serrate_tensor *tensor, int64_t i);

/* Of packed tensors. All NaNs count as the same. */
void assert_same_bits(const serrate_tensor *a, const serrate_tensor *b);

#endif
