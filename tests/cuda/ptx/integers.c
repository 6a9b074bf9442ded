/* Instructions on integers, predicates and bits. */
#include "tests/cuda/ptx/program.h"

#include <stdlib.h>

typedef unsigned __int128 wide;

static wide widen(ptx_type type, uint64_t value) {
    return type.kind == KIND_SIGNED ? (wide)(__int128)(int64_t)value : value;
}

static bool is_less(ptx_type type, uint64_t a, uint64_t b) {
    return type.kind == KIND_SIGNED ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t product(const ptx_instruction *instruction, uint64_t a, uint64_t b) {
    ptx_type type = instruction->type;
    return instruction->flags & FLAG_HI ? (uint64_t)((widen(type, a) * widen(type, b)) >> type.bits) : a * b;
}

/* Dividing by zero does not trap, and gives no value in particular. */
static uint64_t divide(ptx_type type, ptx_op op, uint64_t a, uint64_t b) {
    if (b == 0)
        return UINT64_MAX / 255 * PTX_POISON;
    if (type.kind != KIND_SIGNED)
        return op == OP_DIV ? a / b : a % b;
    if (b == UINT64_MAX)
        return op == OP_DIV ? -a : 0;
    return (uint64_t)(op == OP_DIV ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
}

static uint64_t shift_right(ptx_type type, uint64_t a, uint32_t count) {
    if (type.kind == KIND_SIGNED)
        return (uint64_t)((int64_t)a >> (count < 63 ? count : 63));
    return count < 64 ? a >> count : 0;
}

static uint64_t funnel_shift(unsigned flags, uint64_t low, uint64_t high, uint32_t count) {
    count = !(flags & FLAG_CLAMP) ? count % 32 : count < 32 ? count : 32;
    uint64_t both = high << 32 | low;
    return flags & FLAG_LEFT ? both << count >> 32 : both >> count;
}

static uint64_t extract_field(ptx_type type, uint64_t a, uint8_t position, uint8_t length) {
    if (length == 0)
        return 0;
    return ptx_extend((ptx_type){type.kind, length < 64 ? length : 64}, shift_right(type, a, position));
}

static uint64_t insert_field(uint64_t field, uint64_t into, uint8_t position, uint8_t length) {
    if (position >= 64)
        return into;
    uint64_t mask = (length < 64 ? (UINT64_C(1) << length) - 1 : UINT64_MAX) << position;
    return (into & ~mask) | (field << position & mask);
}

static uint64_t find_top_bit(const ptx_instruction *instruction, uint64_t a) {
    if (instruction->type.kind == KIND_SIGNED && (int64_t)a < 0)
        a = ~a;
    if (a == 0)
        return UINT32_MAX;
    unsigned top = 63 - (unsigned)__builtin_clzll(a);
    return instruction->flags & FLAG_SHIFT_AMOUNT ? instruction->type.bits - 1 - top : top;
}

static uint64_t reverse_bits(uint64_t a, int bits) {
    uint64_t reversed = 0;
    for (int i = 0; i < bits; i++)
        reversed = reversed << 1 | (a >> i & 1);
    return reversed;
}

/* Each of four digits picks one of eight bytes, and its top bit asks for that byte's sign instead. */
static uint64_t permute_bytes(uint64_t bytes, uint64_t digits) {
    uint64_t result = 0;
    for (int i = 0; i < 4; i++, digits >>= 4) {
        uint64_t byte = bytes >> (digits % 8 * 8) & 0xFF;
        result |= (digits & 8 ? (byte >> 7) * 0xFF : byte) << (i * 8);
    }
    return result;
}

static uint64_t saturate(ptx_type to, ptx_type from, uint64_t a) {
    uint64_t highest = UINT64_MAX >> (64 - to.bits + (to.kind == KIND_SIGNED));
    if (from.kind != KIND_SIGNED || (int64_t)a >= 0)
        return a < highest ? a : highest;
    return to.kind != KIND_SIGNED ? 0 : a > ~highest ? a : ~highest;
}

uint64_t ptx_integer_result(const ptx_instruction *instruction, ptx_op op, const uint64_t *in) {
    ptx_type type = instruction->type;
    uint64_t a = ptx_extend(instruction->source, in[0]), b = ptx_extend(type, in[1]), result;
    switch (op) {
    case OP_MOV: return a;
    case OP_SELP: return in[2] & 1 ? a : b;
    case OP_ADD: result = a + b; break;
    case OP_SUB: result = a - b; break;
    case OP_MUL:
    case OP_MAD:
        result = product(instruction, a, b) + in[2];
        if (instruction->flags & FLAG_WIDE)
            type.bits *= 2;
        break;
    case OP_DIV:
    case OP_REM: result = divide(type, op, a, b); break;
    case OP_ABS: result = (int64_t)a < 0 ? -a : a; break;
    case OP_NEG: result = -a; break;
    case OP_MIN: return is_less(type, a, b) ? a : b;
    case OP_MAX: return is_less(type, a, b) ? b : a;
    case OP_SETP: return (instruction->mode & (a == b ? IS_EQUAL : is_less(type, a, b) ? IS_LESS : IS_GREATER)) != 0;
    case OP_CVT: result = instruction->flags & FLAG_SAT ? saturate(type, instruction->source, a) : a; break;
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_NOT: result = ~a; break;
    case OP_SHL: result = (uint32_t)in[1] < 64 ? a << (uint32_t)in[1] : 0; break;
    case OP_SHR: return shift_right(type, a, (uint32_t)in[1]);
    case OP_SHF: result = funnel_shift(instruction->flags, a, b, (uint32_t)in[2]); break;
    case OP_BFE: result = extract_field(type, a, (uint8_t)in[1], (uint8_t)in[2]); break;
    case OP_BFI: result = insert_field(a, b, (uint8_t)in[2], (uint8_t)in[3]); break;
    case OP_BFIND: return find_top_bit(instruction, a);
    case OP_BREV: return reverse_bits(a, type.bits);
    case OP_CLZ: return a ? (uint64_t)(__builtin_clzll(a) - (64 - type.bits)) : type.bits;
    case OP_POPC: return (uint64_t)__builtin_popcountll(a);
    case OP_PRMT: return permute_bytes(b << 32 | a, in[2]);
    default: abort(); /* the decoder lets no other through */
    }
    return ptx_extend(type, result);
}

uint64_t ptx_carry_result(const ptx_instruction *instruction, const uint64_t *in, bool *carry) {
    ptx_type type = instruction->type, bits = {KIND_UNSIGNED, type.bits};
    bool is_product = instruction->mode == OP_MAD;
    wide a =
        ptx_extend(bits, is_product ? product(instruction, ptx_extend(type, in[0]), ptx_extend(type, in[1])) : in[0]);
    wide b = (wide)ptx_extend(bits, in[1 + is_product]) + (instruction->flags & FLAG_CARRY_IN && *carry);
    wide result = instruction->mode == OP_SUB ? a - b : a + b;
    if (instruction->flags & FLAG_CARRY_OUT)
        *carry = result >> type.bits != 0;
    return ptx_extend(type, (uint64_t)result);
}
