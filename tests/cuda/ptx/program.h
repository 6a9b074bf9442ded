/* A module as the parser leaves it: flat instructions, whose operands need no more looking up. */
#ifndef SERRATE_TESTS_CUDA_PTX_PROGRAM_H
#define SERRATE_TESTS_CUDA_PTX_PROGRAM_H

#include "tests/cuda/ptx/ptx.h"

typedef enum ptx_kind { KIND_NONE, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT, KIND_BFLOAT } ptx_kind;

/* Untyped bits count as unsigned, and a predicate as one such bit. */
typedef struct ptx_type {
    uint8_t kind, bits;
} ptx_type;

/* clang-format off */
typedef enum ptx_op {
    /* Of values */
    OP_MOV, OP_SELP, OP_ADD, OP_SUB, OP_MUL, OP_MAD, OP_DIV, OP_REM, OP_ABS, OP_NEG, OP_MIN, OP_MAX, OP_SETP, OP_CVT,
    OP_AND, OP_OR, OP_XOR, OP_NOT, OP_SHL, OP_SHR, OP_SHF, OP_BFE, OP_BFI, OP_BFIND, OP_BREV, OP_CLZ, OP_POPC, OP_PRMT,
    OP_FMA, OP_RCP, OP_SQRT, OP_RSQRT, OP_EX2, OP_LG2, OP_SIN, OP_COS, OP_TANH, OP_COPYSIGN,
    /* Of a thread */
    OP_CARRY, OP_PACK, OP_UNPACK, OP_CVTA, OP_LD, OP_ST, OP_ATOM, OP_BRA, OP_CALL, OP_RET, OP_EXIT, OP_TRAP,
    /* Of several threads */
    OP_BARRIER, OP_WARP_SYNC, OP_SHFL, OP_VOTE,
} ptx_op;

typedef enum ptx_flag {
    FLAG_FTZ = 1 << 0, FLAG_SAT = 1 << 1, FLAG_APPROX = 1 << 2, FLAG_NAN = 1 << 3, FLAG_HI = 1 << 4, FLAG_WIDE = 1 << 5,
    FLAG_CARRY_OUT = 1 << 6, FLAG_CARRY_IN = 1 << 7, FLAG_LEFT = 1 << 8, FLAG_CLAMP = 1 << 9, FLAG_SHIFT_AMOUNT = 1 << 10,
    FLAG_TO = 1 << 11, FLAG_ALIGNED = 1 << 12, FLAG_INTEGRAL = 1 << 13, FLAG_READ_ONLY = 1 << 14, FLAG_WARP = 1 << 15,
    FLAG_PAIR = 1 << 16,
} ptx_flag;

typedef enum ptx_mode { MODE_UP, MODE_DOWN, MODE_BUTTERFLY, MODE_INDEX, MODE_ALL, MODE_ANY, MODE_BALLOT } ptx_mode;
/* clang-format on */

/* The mode of a comparison is the set of outcomes for which it holds. */
enum { IS_LESS = 1, IS_EQUAL = 2, IS_GREATER = 4, IS_UNORDERED = 8 };

typedef enum ptx_rounding { ROUND_UNSAID, ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP } ptx_rounding;
typedef enum ptx_space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_CONST, SPACE_SHARED, SPACE_LOCAL, SPACE_PARAM } ptx_space;

/* Every frame starts with these registers. */
enum { SLOT_ZERO, SLOT_THREAD, SLOT_THREADS, SLOT_BLOCK, SLOT_BLOCKS, SLOT_LANE, SLOT_SINK, FIRST_FREE_SLOT };

/* Its value is the register plus the addend, which covers constants, addresses and negated predicates. */
typedef struct ptx_operand {
    uint64_t addend;
    uint32_t slot;
} ptx_operand;

enum { MAX_OPERANDS = 10 };

typedef struct ptx_instruction {
    uint8_t op, space, rounding;
    uint8_t mode;  /* a comparison, a ptx_mode, or the ptx_op that OP_ATOM or OP_CARRY applies */
    uint8_t width; /* items in a vector; the arguments of a call */
    bool is_float;
    ptx_type type, source; /* they differ only in a conversion */
    uint32_t flags;
    uint32_t guard; /* it is skipped if this register holds `skipped_on` */
    uint8_t skipped_on;
    uint32_t target;      /* of a branch */
    ptx_function *callee; /* of a call */
    const char *text;
    ptx_operand operands[MAX_OPERANDS]; /* as written, with vectors spread out */
} ptx_instruction;

/* Variable `n` of a module has the address `(n + 1) << VARIABLE_BITS`, so that overruns do not reach a neighbour. */
enum { VARIABLE_BITS = 20, MAX_VARIABLES = 4000, MAX_SHARED_BYTES = 48 << 10 };

typedef struct ptx_variable {
    ptx_space space;
    const ptx_function *owner; /* NULL at the top of the module */
    size_t size_bytes, alignment;
    size_t thread_offset; /* of a local or a parameter; nothing is recursive, so each has one place in a thread */
    ptx_region region;    /* of any other */
} ptx_variable;

struct ptx_function {
    ptx_module *module;
    ptx_function *next;
    char *name;
    bool is_kernel, has_result;
    uint32_t most_threads, exact_threads; /* zero if unsaid */
    uint32_t slot_count;
    uint32_t first_parameter, parameter_count; /* variables, of which a result is the first */
    ptx_instruction *code;                     /* NULL while it is only declared */
    size_t instruction_count;
};

struct ptx_module {
    char *text;
    int version, capability;
    ptx_function *functions;
    ptx_variable *variables;
    size_t variable_count;
    size_t thread_bytes;
};

/* realloc() that ends the process rather than fail. */
void *ptx_resize(void *block, size_t size_bytes);

/* Writes `message`, and then the number and text of the line that `at` points into. */
void ptx_blame(ptx_fault *fault, const ptx_module *module, const char *at, const char *message);

/* Its kind is KIND_NONE if `name`, such as "u32", is no type. */
ptx_type ptx_type_named(const char *name);

/* Reads an opcode, such as "ld.global.v2.f32", and gives its number of operands. Returns what is wrong, or NULL. */
const char *ptx_decode(const char *opcode, ptx_instruction *instruction, int *operand_count);

/* The low bits of a value, extended as its type says. Registers always hold values in this form. */
static inline uint64_t ptx_extend(ptx_type type, uint64_t value) {
    int unused = 64 - type.bits;
    return type.kind == KIND_SIGNED ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

/* The results of instructions on values. `in` holds four sources. */
uint64_t ptx_integer_result(const ptx_instruction *instruction, ptx_op op, const uint64_t *in);
uint64_t ptx_carry_result(const ptx_instruction *instruction, const uint64_t *in, bool *carry);
uint64_t ptx_float_result(const ptx_instruction *instruction, const uint64_t *in);

#endif
