/* The arguments at which a function's error is measured: hard cases, and then samples of the whole range. */
#include "tools/ulp/inputs.h"

#include "runtime/core/util.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Where a function is singular or exact, overflows or underflows, or its code changes method. */
/* clang-format off */
static const double landmarks[] = {
    0, 1, 2, 3, 4, 10, 0.25, 0.5, 0.75, 1.5, INFINITY, NAN, M_PI_4, M_LN2 / 2, M_LN2 / 4, 10.25, 27.25,
    FLT_MIN, FLT_MAX, 0x1p-64, 0x1p64, 0x1p23, 0x1p25, 128, 150, 126 * M_LN2, 128 * M_LN2, 129 * M_LN2, 150 * M_LN2,
    DBL_MIN, DBL_MAX, 0x1p-512, 0x1p512, 0x1p52, 0x1p54, 1024, 1075, 1022 * M_LN2, 1024 * M_LN2, 1025 * M_LN2,
    1075 * M_LN2, 0x1.8p12, 0x1.8p17, 0x1.8p20, 0x1.8p30,
};
/* clang-format on */

enum {
    NEIGHBOURS = 3, /* a landmark and the value on each side */
    SIGNED_LANDMARKS = COUNT_OF(landmarks) * NEIGHBOURS * 2,
    QUARTER_TURNS = 1 << 17, /* the most multiples of pi / 2 that are tried */
};

static double narrow(const ulp_inputs *inputs, double value) {
    return inputs->dtype == SERRATE_FLOAT32 ? (double)(float)value : value;
}

static double landmark(const ulp_inputs *inputs, int64_t index) {
    double value = narrow(inputs, landmarks[index / 2 / NEIGHBOURS]);
    int side = (int)(index / 2 % NEIGHBOURS) - 1;
    if (side) {
        float towards = side < 0 ? -INFINITY : INFINITY;
        value = inputs->dtype == SERRATE_FLOAT32 ? nextafterf((float)value, towards) : nextafter(value, towards);
    }
    return index % 2 ? -value : value;
}

static int64_t landmark_count(const ulp_inputs *inputs) {
    return inputs->arity == 1 ? SIGNED_LANDMARKS : (int64_t)SIGNED_LANDMARKS * SIGNED_LANDMARKS;
}

static int64_t turn_count(const ulp_inputs *inputs) {
    return inputs->arity == 1 ? min_i64(QUARTER_TURNS, inputs->sample_count / 8) : 0;
}

int64_t ulp_input_count(const ulp_inputs *inputs) {
    return landmark_count(inputs) + turn_count(inputs) + inputs->sample_count;
}

static double from_bits(const ulp_inputs *inputs, uint64_t bits) {
    if (inputs->dtype == SERRATE_FLOAT32) {
        float value;
        memcpy(&value, &(uint32_t){(uint32_t)(bits >> 32)}, sizeof value);
        return value;
    }
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Successive multiples of an irrational number spread evenly, whatever their count. One for each use. */
static uint64_t spread(int64_t index, int use) {
    static const uint64_t steps[] = {0x9e3779b97f4a7c15, 0x6a09e667f3bcc909, 0xbb67ae8584caa73b};
    return (uint64_t)index * steps[use];
}

/* Either sign, and a magnitude from 2^-6 to 2^10, where the functions vary most. */
static double moderate(uint64_t bits) {
    double value = ldexp(1 + ldexp((double)(bits << 5), -64), (int)(bits >> 59 & 15) - 6);
    return bits >> 63 ? -value : value;
}

static void sample(const ulp_inputs *inputs, int64_t index, double *arguments) {
    uint64_t first = spread(index, 0);
    uint64_t second = spread(index, 1);
    uint64_t kind = spread(index, 2) >> 61;
    arguments[0] = kind < 2 ? from_bits(inputs, first) : moderate(first);
    arguments[1] = kind == 0 ? from_bits(inputs, second) : moderate(second);
    if (inputs->arity == 1)
        return;
    if (kind == 2)
        arguments[1] = rint(arguments[1]);
    if (kind == 3) { /* a power that magnifies the logarithm's error */
        arguments[0] = 1 + ldexp(arguments[0], -12);
        arguments[1] = ldexp(arguments[1], 8);
    }
}

void ulp_input_at(const ulp_inputs *inputs, int64_t index, double *arguments) {
    int64_t turn = index - landmark_count(inputs);
    int64_t sampled = turn - turn_count(inputs);
    arguments[1] = 0;
    if (turn < 0) {
        arguments[0] = landmark(inputs, index % SIGNED_LANDMARKS);
        arguments[1] = landmark(inputs, index / SIGNED_LANDMARKS);
    } else if (sampled < 0) {
        arguments[0] = (double)((long double)turn * M_PI_2l);
    } else if (inputs->sample_count == ULP_EXHAUSTIVE) {
        arguments[0] = from_bits(inputs, (uint64_t)sampled << 32);
    } else {
        sample(inputs, sampled, arguments);
    }
    arguments[0] = narrow(inputs, arguments[0]);
    arguments[1] = narrow(inputs, arguments[1]);
}
