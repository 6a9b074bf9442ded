/* Random numbers from SplitMix64 (Steele, Lea and Flood, 2014), whose n-th number is a hash of key + n * gamma.
 *
 * A number that it gives serves as the key of another sequence. So the seed leads to a key for each draw, that to one
 * for each ragged row, and that to the row's numbers. */
#include "frontend/functions/random/noise.h"

#include "frontend/symbols/symbol.h"

#include <math.h>

void noise_begin(call *call) {
    call->hidden = call->builder->levels.rank;
    call->levels = dims_before(call->hidden);
}

static expr word(const call *call, uint64_t bits) {
    return (expr){call, ir_const(call->graph, SERRATE_UINT64, (element)bits)};
}

static expr shifted_down(expr x, int count) {
    return combine(IR_OP_SHR, x, word(x.call, (uint64_t)count));
}

static expr scrambled(expr x) {
    x = times(combine(IR_OP_XOR, x, shifted_down(x, 30)), word(x.call, UINT64_C(0xBF58476D1CE4E5B9)));
    x = times(combine(IR_OP_XOR, x, shifted_down(x, 27)), word(x.call, UINT64_C(0x94D049BB133111EB)));
    return combine(IR_OP_XOR, x, shifted_down(x, 31));
}

static expr number_at(expr key, expr position) {
    expr gamma = word(key.call, UINT64_C(0x9E3779B97F4A7C15));
    return scrambled(plus(key, times(cast(position, SERRATE_UINT64), gamma)));
}

expr noise_bits(const call *call, const domain *items) {
    expr seed = cast((expr){call, ir_seed(call->graph)}, SERRATE_UINT64);
    expr bits = number_at(scrambled(seed), word(call, (uint64_t)++call->graph->draw_count));
    /* Positions are counted up to the next ragged axis, since counting through one would take a scan. */
    for (int first = 0, end = 1; first < items->shape.rank; first = end++) {
        while (end < items->shape.rank && !items->shape.axes[end].parents)
            end++;
        term position = domain_flat_position(items, dims_from(first, end - first));
        bits = number_at(bits, (expr){call, term_expand(items, position, dims_before(end)).node});
    }
    return bits;
}

/* The top `count` of `bits`, as a whole number of the float `dtype`. Vectors convert 32-bit integers far faster. */
static expr top_bits(expr bits, int count, serrate_dtype dtype) {
    return cast(cast(shifted_down(bits, 64 - count), count < 32 ? SERRATE_INT32 : SERRATE_INT64), dtype);
}

static expr fraction_of(expr bits, serrate_dtype dtype) {
    int digits = dtype == SERRATE_FLOAT64 ? 53 : dtype == SERRATE_FLOAT32 ? 24 : dtype == SERRATE_FLOAT16 ? 11 : 8;
    expr whole = top_bits(bits, digits, working_dtype(dtype));
    return times(whole, like(whole, ldexp(1, -digits)));
}

expr noise_uniform(const call *call, const domain *items, serrate_dtype dtype) {
    return fraction_of(noise_bits(call, items), dtype);
}

/* -log(u), for a `u` that is strictly between zero and one, and finer near zero than a fraction_of() is. */
static expr exponential_of(expr bits, serrate_dtype dtype) {
    bool is_double = dtype == SERRATE_FLOAT64;
    int count = is_double ? 52 : 31;
    expr whole = top_bits(bits, count, dtype);
    expr u = times(plus(whole, like(whole, 0.5)), like(whole, ldexp(1, -count)));
    return negated(apply(IR_OP_LOG, is_double ? u : smaller(u, like(u, 1 - 0x1p-24))));
}

expr noise_exponential(const call *call, const domain *items, serrate_dtype dtype) {
    return exponential_of(noise_bits(call, items), working_dtype(dtype));
}

/* Box and Muller's transform. In float32, one word has enough bits for both the radius and the angle. */
expr noise_normal(const call *call, const domain *items, serrate_dtype dtype) {
    dtype = working_dtype(dtype);
    expr bits = noise_bits(call, items);
    expr other = dtype == SERRATE_FLOAT64 ? noise_bits(call, items) : combine(IR_OP_SHL, bits, word(call, 32));
    expr energy = exponential_of(bits, dtype);
    expr angle = times(fraction_of(other, dtype), like(energy, 2 * M_PI));
    return times(apply(IR_OP_SQRT, plus(energy, energy)), apply(IR_OP_COS, angle));
}

expr noise_below(const domain *items, expr p) {
    serrate_dtype dtype = working_dtype(p.node->dtype);
    return below(noise_uniform(p.call, items, dtype), cast(p, dtype));
}

expr noise_dropout_factor(const domain *items, expr p, serrate_dtype dtype) {
    p = cast(p, SERRATE_FLOAT64);
    expr scale = rounded_to(reciprocal_of(minus(like(p, 1), p)), dtype);
    return choose(noise_below(items, cast(p, SERRATE_FLOAT32)), like(scale, 0), scale);
}
