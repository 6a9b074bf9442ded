/* float16 and bfloat16, held as their bits. Rounding is to nearest, ties to even. */
#ifndef SERRATE_RUNTIME_CORE_HALF_H
#define SERRATE_RUNTIME_CORE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t float_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float bfloat16_to_float(uint16_t half) {
    return float_from_bits((uint32_t)half << 16);
}

static inline uint16_t bfloat16_from_float(float value) {
    uint32_t bits = float_to_bits(value);
    return value != value ? 0x7FC0 : (uint16_t)((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

static inline float float16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    uint32_t shifted = (uint32_t)(half & 0x7FFF) << 13;
    /* Scaling moves the exponent to float32's bias, and normalises subnormals on the way. */
    uint32_t finite = float_to_bits(float_from_bits(shifted) * 0x1p112F);
    return float_from_bits(sign | ((half & 0x7C00) == 0x7C00 ? shifted | 0x7F800000 : finite));
}

static inline uint16_t float16_from_float(float value) {
    uint32_t sign = (float_to_bits(value) >> 16) & 0x8000;
    uint32_t magnitude = float_to_bits(value) & 0x7FFFFFFF;
    if (magnitude >= float_to_bits(0x1p16F))
        return (uint16_t)(sign | (value != value ? 0x7E00 : 0x7C00));
    /* Adding 0.5 leaves units of 2^-24, a subnormal's, in the last place. */
    if (magnitude < float_to_bits(0x1p-14F))
        return (uint16_t)(sign | (float_to_bits(float_from_bits(magnitude) + 0.5F) - float_to_bits(0.5F)));
    return (uint16_t)(sign | ((magnitude - (112U << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13));
}

#endif
