/* The names and modifiers of instructions. */
#include "tests/cuda/ptx/program.h"

#include "runtime/core/util.h"

#include <stdio.h>
#include <string.h>

typedef enum domain { INTEGERS = 1, FLOATS = 2, BOTH = 3, UNTYPED = 4 } domain;

#define ROUNDINGS "rn rz rm rp ftz "
#define SPACES "global const shared local param "
#define ORDERS "relaxed cta gpu sys "

static const struct {
    const char *name;
    ptx_op op;
    int operand_count;
    domain domain;
    const char *modifiers;
    unsigned flags;
} instructions[] = {
    {"mov", OP_MOV, 2, BOTH, ""},
    {"selp", OP_SELP, 4, BOTH, ""},
    {"add", OP_ADD, 3, BOTH, ROUNDINGS "cc "},
    {"addc", OP_ADD, 3, INTEGERS, "cc ", FLAG_CARRY_IN},
    {"sub", OP_SUB, 3, BOTH, ROUNDINGS "cc "},
    {"subc", OP_SUB, 3, INTEGERS, "cc ", FLAG_CARRY_IN},
    {"mul", OP_MUL, 3, BOTH, ROUNDINGS "lo hi wide "},
    {"mad", OP_MAD, 4, INTEGERS, "lo hi wide cc "},
    {"madc", OP_MAD, 4, INTEGERS, "lo hi cc ", FLAG_CARRY_IN},
    {"div", OP_DIV, 3, BOTH, ROUNDINGS "approx full "},
    {"rem", OP_REM, 3, INTEGERS, ""},
    {"abs", OP_ABS, 2, BOTH, "ftz "},
    {"neg", OP_NEG, 2, BOTH, "ftz "},
    {"min", OP_MIN, 3, BOTH, "ftz NaN "},
    {"max", OP_MAX, 3, BOTH, "ftz NaN "},
    {"setp", OP_SETP, 3, BOTH, "ftz eq ne lt le gt ge equ neu ltu leu gtu geu num nan "},
    {"cvt", OP_CVT, 2, BOTH, ROUNDINGS "rni rzi rmi rpi sat "},
    {"and", OP_AND, 3, INTEGERS, ""},
    {"or", OP_OR, 3, INTEGERS, ""},
    {"xor", OP_XOR, 3, INTEGERS, ""},
    {"not", OP_NOT, 2, INTEGERS, ""},
    {"shl", OP_SHL, 3, INTEGERS, ""},
    {"shr", OP_SHR, 3, INTEGERS, ""},
    {"shf", OP_SHF, 4, INTEGERS, "l r wrap clamp "},
    {"bfe", OP_BFE, 4, INTEGERS, ""},
    {"bfi", OP_BFI, 5, INTEGERS, ""},
    {"bfind", OP_BFIND, 2, INTEGERS, "shiftamt "},
    {"brev", OP_BREV, 2, INTEGERS, ""},
    {"clz", OP_CLZ, 2, INTEGERS, ""},
    {"popc", OP_POPC, 2, INTEGERS, ""},
    {"prmt", OP_PRMT, 4, INTEGERS, ""},
    {"fma", OP_FMA, 4, FLOATS, ROUNDINGS},
    {"rcp", OP_RCP, 2, FLOATS, ROUNDINGS "approx "},
    {"sqrt", OP_SQRT, 2, FLOATS, ROUNDINGS "approx "},
    {"rsqrt", OP_RSQRT, 2, FLOATS, "approx ftz "},
    {"ex2", OP_EX2, 2, FLOATS, "approx ftz "},
    {"lg2", OP_LG2, 2, FLOATS, "approx ftz "},
    {"sin", OP_SIN, 2, FLOATS, "approx ftz "},
    {"cos", OP_COS, 2, FLOATS, "approx ftz "},
    {"tanh", OP_TANH, 2, FLOATS, "approx "},
    {"copysign", OP_COPYSIGN, 3, FLOATS, ""},
    {"cvta", OP_CVTA, 2, INTEGERS, SPACES "to "},
    {"ld", OP_LD, 2, BOTH, SPACES "v2 v4 nc volatile cs "},
    {"st", OP_ST, 2, BOTH, SPACES "v2 v4 volatile cs "},
    {"atom", OP_ATOM, 3, INTEGERS, SPACES ORDERS "add min max and or xor "},
    {"bra", OP_BRA, 1, UNTYPED, "uni "},
    {"call", OP_CALL, 0, UNTYPED, "uni "},
    {"ret", OP_RET, 0, UNTYPED, ""},
    {"exit", OP_EXIT, 0, UNTYPED, ""},
    {"trap", OP_TRAP, 0, UNTYPED, ""},
    {"bar", OP_BARRIER, 1, UNTYPED, "cta warp sync ", FLAG_ALIGNED},
    {"barrier", OP_BARRIER, 1, UNTYPED, "cta sync aligned "},
    {"shfl", OP_SHFL, 5, INTEGERS, "sync up down bfly idx "},
    {"vote", OP_VOTE, 3, INTEGERS, "sync all any ballot "},
};

/* What each modifier sets. One that is allowed above and absent here changes nothing that can be seen. */
static const struct {
    const char *name;
    unsigned flags;
    ptx_rounding rounding;
    ptx_space space;
    int mode, width;
} modifiers[] = {
    {"rn", .rounding = ROUND_NEAREST},
    {"rz", .rounding = ROUND_ZERO},
    {"rm", .rounding = ROUND_DOWN},
    {"rp", .rounding = ROUND_UP},
    {"rni", FLAG_INTEGRAL, ROUND_NEAREST},
    {"rzi", FLAG_INTEGRAL, ROUND_ZERO},
    {"rmi", FLAG_INTEGRAL, ROUND_DOWN},
    {"rpi", FLAG_INTEGRAL, ROUND_UP},
    {"ftz", FLAG_FTZ},
    {"sat", FLAG_SAT},
    {"approx", FLAG_APPROX},
    {"full", FLAG_APPROX},
    {"NaN", FLAG_NAN},
    {"hi", FLAG_HI},
    {"wide", FLAG_WIDE},
    {"cc", FLAG_CARRY_OUT},
    {"l", FLAG_LEFT},
    {"clamp", FLAG_CLAMP},
    {"shiftamt", FLAG_SHIFT_AMOUNT},
    {"to", FLAG_TO},
    {"aligned", FLAG_ALIGNED},
    {"nc", FLAG_READ_ONLY},
    {"warp", FLAG_WARP},
    {"global", .space = SPACE_GLOBAL},
    {"const", .space = SPACE_CONST},
    {"shared", .space = SPACE_SHARED},
    {"local", .space = SPACE_LOCAL},
    {"param", .space = SPACE_PARAM},
    {"v2", .width = 2},
    {"v4", .width = 4},
    {"eq", .mode = IS_EQUAL},
    {"ne", .mode = IS_LESS | IS_GREATER},
    {"lt", .mode = IS_LESS},
    {"le", .mode = IS_LESS | IS_EQUAL},
    {"gt", .mode = IS_GREATER},
    {"ge", .mode = IS_GREATER | IS_EQUAL},
    {"equ", .mode = IS_UNORDERED | IS_EQUAL},
    {"neu", .mode = IS_UNORDERED | IS_LESS | IS_GREATER},
    {"ltu", .mode = IS_UNORDERED | IS_LESS},
    {"leu", .mode = IS_UNORDERED | IS_LESS | IS_EQUAL},
    {"gtu", .mode = IS_UNORDERED | IS_GREATER},
    {"geu", .mode = IS_UNORDERED | IS_GREATER | IS_EQUAL},
    {"num", .mode = IS_LESS | IS_EQUAL | IS_GREATER},
    {"nan", .mode = IS_UNORDERED},
    {"add", .mode = OP_ADD},
    {"min", .mode = OP_MIN},
    {"max", .mode = OP_MAX},
    {"and", .mode = OP_AND},
    {"or", .mode = OP_OR},
    {"xor", .mode = OP_XOR},
    {"up", .mode = MODE_UP},
    {"down", .mode = MODE_DOWN},
    {"bfly", .mode = MODE_BUTTERFLY},
    {"idx", .mode = MODE_INDEX},
    {"all", .mode = MODE_ALL},
    {"any", .mode = MODE_ANY},
    {"ballot", .mode = MODE_BALLOT},
};

ptx_type ptx_type_named(const char *name) {
    static const struct {
        const char *name;
        ptx_type type;
    } types[] = {
        {"pred", {KIND_UNSIGNED, 1}}, {"b8", {KIND_UNSIGNED, 8}},   {"b16", {KIND_UNSIGNED, 16}},
        {"b32", {KIND_UNSIGNED, 32}}, {"b64", {KIND_UNSIGNED, 64}}, {"u8", {KIND_UNSIGNED, 8}},
        {"u16", {KIND_UNSIGNED, 16}}, {"u32", {KIND_UNSIGNED, 32}}, {"u64", {KIND_UNSIGNED, 64}},
        {"s8", {KIND_SIGNED, 8}},     {"s16", {KIND_SIGNED, 16}},   {"s32", {KIND_SIGNED, 32}},
        {"s64", {KIND_SIGNED, 64}},   {"f16", {KIND_FLOAT, 16}},    {"f32", {KIND_FLOAT, 32}},
        {"f64", {KIND_FLOAT, 64}},    {"bf16", {KIND_BFLOAT, 16}},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return types[i].type;
    return (ptx_type){KIND_NONE};
}

static bool is_listed(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; *at; at = strchr(at, ' ') + 1)
        if (strncmp(at, word, length) == 0 && at[length] == ' ')
            return true;
    return false;
}

static void apply_modifier(ptx_instruction *instruction, const char *name) {
    for (size_t i = 0; i < COUNT_OF(modifiers); i++)
        if (strcmp(modifiers[i].name, name) == 0) {
            instruction->flags |= modifiers[i].flags;
            instruction->rounding |= (uint8_t)modifiers[i].rounding;
            instruction->space |= (uint8_t)modifiers[i].space;
            instruction->mode |= (uint8_t)modifiers[i].mode;
            if (modifiers[i].width)
                instruction->width = (uint8_t)modifiers[i].width;
        }
}

/* Tells apart the instructions that share a name. */
static void refine(ptx_instruction *instruction) {
    if (instruction->flags & (FLAG_CARRY_IN | FLAG_CARRY_OUT)) {
        instruction->mode = instruction->op;
        instruction->op = OP_CARRY;
    }
    if (instruction->flags & FLAG_WARP)
        instruction->op = OP_WARP_SYNC;
    if (instruction->op == OP_MOV || instruction->op == OP_SELP)
        instruction->is_float = false;
}

const char *ptx_decode(const char *opcode, ptx_instruction *instruction, int *operand_count) {
    char words[64], *rest = words;
    snprintf(words, sizeof words, "%s", opcode);
    const char *name = strsep(&rest, ".");
    size_t row = 0;
    while (row < COUNT_OF(instructions) && strcmp(instructions[row].name, name) != 0)
        row++;
    if (row == COUNT_OF(instructions))
        return "unknown instruction";

    ptx_op op = instructions[row].op;
    instruction->op = (uint8_t)op;
    instruction->flags = instructions[row].flags;
    instruction->width = 1;
    int type_count = 0;
    for (char *word; (word = strsep(&rest, "."));) {
        if (op == OP_CVT && (strcmp(word, "f16x2") == 0 || strcmp(word, "bf16x2") == 0)) {
            instruction->flags |= FLAG_PAIR;
            *strchr(word, 'x') = '\0';
        }
        ptx_type type = ptx_type_named(word);
        if (type.kind != KIND_NONE) {
            instruction->source = type;
            if (type_count++ == 0)
                instruction->type = type;
            instruction->is_float |= type.kind >= KIND_FLOAT;
        } else if (is_listed(instructions[row].modifiers, word)) {
            apply_modifier(instruction, word);
        } else {
            return "unknown modifier of an instruction";
        }
    }
    domain takes = instructions[row].domain;
    if (takes == UNTYPED ? type_count != 0
                         : type_count != 1 + (op == OP_CVT) || !(takes & (instruction->is_float ? FLOATS : INTEGERS)))
        return "unknown type of an instruction";
    if (instruction->is_float && op == OP_MUL && instruction->rounding == ROUND_UNSAID)
        return "a product with no rounding mode, which the assembler may or may not fuse into a sum";
    refine(instruction);
    *operand_count = instructions[row].operand_count + ((instruction->flags & FLAG_PAIR) != 0);
    return NULL;
}
