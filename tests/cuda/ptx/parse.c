/* PTX text to a module. */
#include "tests/cuda/ptx/program.h"

#include "runtime/core/util.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORD = 256, MAX_LOCAL_BYTES = 512 << 10 };

/* A variable, a register, or the `count` registers that are numbered after one stem. */
typedef struct symbol {
    const char *name;
    size_t length;
    uint32_t count;
    ptx_operand value;
} symbol;

typedef struct label {
    const char *name;
    size_t length;
    uint32_t instruction;
} label;

typedef struct parser {
    ptx_module *module;
    ptx_function *function;
    const char *start, *end; /* of the current token */
    char token[MAX_WORD];
    symbol *symbols; /* innermost last */
    label *labels, *branches;
    size_t symbol_count, label_count, branch_count;
    ptx_fault *fault;
    jmp_buf failed;
} parser;

/* Adds an item to an array whose capacity is the next power of two. */
#define APPEND(array, count, ...) \
    do { \
        if (((count) & ((count) - 1)) == 0) \
            (array) = ptx_resize(array, ((count) ? 2 * (count) : 1) * sizeof *(array)); \
        (array)[count] = __VA_ARGS__; \
        (count)++; \
    } while (0)

static _Noreturn void fail_at(parser *p, const char *at, const char *problem) {
    ptx_blame(p->fault, p->module, at, problem);
    longjmp(p->failed, 1);
}

static _Noreturn void fail(parser *p, const char *problem) {
    fail_at(p, p->start, problem);
}

/* ---- Tokens ---- */

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%' || c == '.';
}

static void advance(parser *p) {
    const char *at = p->end;
    while (isspace((unsigned char)*at) || (at[0] == '/' && at[1] == '/'))
        at = *at == '/' ? strchrnul(at, '\n') : at + 1;
    p->start = at;
    while (is_in_word(*at))
        at++;
    p->end = at == p->start && *at ? at + 1 : at;
    size_t length = (size_t)(p->end - p->start);
    if (length >= MAX_WORD)
        fail(p, "too long a word");
    memcpy(p->token, p->start, length);
    p->token[length] = '\0';
}

static bool is_at(const parser *p, const char *token) {
    return p->token[0] == token[0] && strcmp(p->token, token) == 0;
}

static bool accept(parser *p, const char *token) {
    if (!is_at(p, token))
        return false;
    advance(p);
    return true;
}

static void expect(parser *p, const char *token) {
    char problem[64];
    if (accept(p, token))
        return;
    snprintf(problem, sizeof problem, "expected '%s'", token);
    fail(p, problem);
}

/* An integer, or the bits of a float in the 0f and 0d forms. */
static uint64_t parse_number(parser *p) {
    bool is_negative = accept(p, "-");
    bool is_float = p->token[0] == '0' && p->token[1] && strchr("fFdD", p->token[1]);
    char *end;
    uint64_t value = is_float ? strtoull(p->token + 2, &end, 16) : strtoull(p->token, &end, 0);
    if (!isdigit((unsigned char)p->token[0]) || end[*end == 'U'] != '\0' || (is_float && is_negative))
        fail(p, "expected a number");
    advance(p);
    return is_negative ? -value : value;
}

static ptx_type parse_type(parser *p) {
    ptx_type type = ptx_type_named(p->token[0] == '.' ? p->token + 1 : "");
    if (type.kind == KIND_NONE)
        fail(p, "expected a type");
    advance(p);
    return type;
}

/* ---- Names ---- */

static symbol parse_new_name(parser *p) {
    symbol named = {.name = p->start, .length = (size_t)(p->end - p->start)};
    if (!is_in_word(p->token[0]))
        fail(p, "expected a name");
    advance(p);
    return named;
}

static bool find_special(const char *name, ptx_operand *out) {
    static const char *const names[FIRST_FREE_SLOT] = {
        [SLOT_THREAD] = "%tid.x",    [SLOT_THREADS] = "%ntid.x", [SLOT_BLOCK] = "%ctaid.x",
        [SLOT_BLOCKS] = "%nctaid.x", [SLOT_LANE] = "%laneid",    [SLOT_SINK] = "_",
    };
    for (uint32_t slot = SLOT_THREAD; slot < FIRST_FREE_SLOT; slot++)
        if (strcmp(names[slot], name) == 0) {
            *out = (ptx_operand){.slot = slot};
            return true;
        }
    return false;
}

static bool matches(const symbol *candidate, const char *name, ptx_operand *out) {
    if (strncmp(candidate->name, name, candidate->length) != 0)
        return false;
    const char *rest = name + candidate->length;
    *out = candidate->value;
    if (candidate->count == 0 || !isdigit((unsigned char)*rest))
        return candidate->count == 0 && *rest == '\0';
    char *end;
    unsigned long number = strtoul(rest, &end, 10);
    out->slot += (uint32_t)number;
    return *end == '\0' && number < candidate->count;
}

static ptx_operand parse_name(parser *p) {
    ptx_operand value;
    size_t i = p->symbol_count;
    while (i > 0 && !matches(&p->symbols[i - 1], p->token, &value))
        i--;
    if (i == 0 && !find_special(p->token, &value))
        fail(p, "unknown name");
    advance(p);
    return value;
}

static ptx_function *find_function(const ptx_module *module, const char *name) {
    ptx_function *function = module->functions;
    while (function && strcmp(function->name, name) != 0)
        function = function->next;
    return function;
}

/* ---- Declarations ---- */

static void parse_registers(parser *p) {
    parse_type(p);
    do {
        symbol named = parse_new_name(p);
        if (accept(p, "<")) {
            named.count = (uint32_t)parse_number(p);
            expect(p, ">");
        }
        named.value.slot = p->function->slot_count;
        p->function->slot_count += named.count ? named.count : 1;
        APPEND(p->symbols, p->symbol_count, named);
    } while (accept(p, ","));
}

static ptx_space accept_space(parser *p) {
    static const char *const names[] = {[SPACE_GLOBAL] = ".global",
                                        [SPACE_CONST] = ".const",
                                        [SPACE_SHARED] = ".shared",
                                        [SPACE_LOCAL] = ".local",
                                        [SPACE_PARAM] = ".param"};
    for (ptx_space space = SPACE_GLOBAL; space < COUNT_OF(names); space++)
        if (accept(p, names[space]))
            return space;
    return SPACE_GENERIC;
}

static void parse_initializer(parser *p, ptx_region *region, size_t item_bytes) {
    memset(region->bytes, 0, region->size_bytes);
    if (!accept(p, "="))
        return;
    bool is_list = accept(p, "{");
    size_t at = 0;
    do {
        if (at == region->size_bytes)
            fail(p, "too many values");
        uint64_t value = parse_number(p);
        memcpy(region->bytes + at, &value, item_bytes);
        at += item_bytes;
    } while (is_list && accept(p, ","));
    if (is_list)
        expect(p, "}");
}

static void parse_variable(parser *p, ptx_space space) {
    ptx_module *module = p->module;
    uint64_t alignment = accept(p, ".align") ? parse_number(p) : 0;
    size_t item_bytes = parse_type(p).bits / 8U;
    if (accept(p, ".ptr")) {
        accept_space(p);
        if (accept(p, ".align"))
            parse_number(p);
    }
    symbol named = parse_new_name(p);
    ptx_variable variable = {.space = space, .owner = p->function, .size_bytes = item_bytes};
    variable.alignment = alignment ? alignment : item_bytes;
    if (accept(p, "[")) {
        variable.size_bytes *= parse_number(p);
        expect(p, "]");
    }
    size_t most_bytes = space == SPACE_SHARED ? MAX_SHARED_BYTES : MAX_LOCAL_BYTES;
    if (variable.size_bytes == 0 || variable.size_bytes > most_bytes || module->variable_count == MAX_VARIABLES)
        fail(p, "a variable of a size that no device takes, or too many variables");
    if (space == SPACE_LOCAL || space == SPACE_PARAM) {
        variable.thread_offset = module->thread_bytes;
        module->thread_bytes += variable.size_bytes;
    } else {
        variable.region = ptx_region_create(variable.size_bytes);
        variable.region.is_per_block = space == SPACE_SHARED;
    }
    APPEND(module->variables, module->variable_count, variable);
    named.value.addend = (uint64_t)module->variable_count << VARIABLE_BITS;
    APPEND(p->symbols, p->symbol_count, named);
    if (space == SPACE_GLOBAL || space == SPACE_CONST)
        parse_initializer(p, &variable.region, item_bytes);
}

/* ---- Instructions ---- */

static ptx_operand parse_scalar(parser *p) {
    if (isdigit((unsigned char)p->token[0]) || is_at(p, "-"))
        return (ptx_operand){.addend = parse_number(p)};
    bool is_negated = accept(p, "!");
    ptx_operand value = parse_name(p);
    value.addend += is_negated;
    if (accept(p, "+"))
        value.addend += parse_number(p);
    return value;
}

static void add_operand(parser *p, ptx_instruction *instruction, int *count) {
    if (*count == MAX_OPERANDS)
        fail(p, "too many operands");
    instruction->operands[(*count)++] = parse_scalar(p);
}

/* Adds the operands up to the bracket `close`. */
static void add_list(parser *p, ptx_instruction *instruction, int *count, const char *close) {
    if (accept(p, close))
        return;
    do
        add_operand(p, instruction, count);
    while (accept(p, ","));
    expect(p, close);
}

static void parse_call(parser *p, ptx_instruction *instruction) {
    int count = 0;
    if (accept(p, "(")) {
        add_list(p, instruction, &count, ")");
        expect(p, ",");
    }
    if (!(instruction->callee = find_function(p->module, p->token)))
        fail(p, "unknown function");
    advance(p);
    if (accept(p, ",")) {
        expect(p, "(");
        add_list(p, instruction, &count, ")");
    }
    instruction->width = (uint8_t)count;
    if ((uint32_t)count != instruction->callee->parameter_count)
        fail(p, "the wrong number of arguments");
    for (int i = 0; i < count; i++)
        if (instruction->operands[i].slot != SLOT_ZERO)
            fail(p, "an argument that is no .param");
}

static void parse_operands(parser *p, ptx_instruction *instruction, int written_count) {
    int count = 0;
    for (int i = 0; i < written_count; i++) {
        if (i > 0)
            expect(p, ",");
        int first = count;
        if (accept(p, "["))
            add_list(p, instruction, &count, "]");
        else if (accept(p, "{"))
            add_list(p, instruction, &count, "}");
        else
            add_operand(p, instruction, &count);
        if (instruction->op == OP_MOV && count - first > 1) {
            instruction->op = i == 0 ? OP_UNPACK : OP_PACK;
            instruction->width = (uint8_t)(count - first);
        }
    }
    if (count != written_count + instruction->width - 1)
        fail(p, "the wrong number of operands");
    bool has_result = written_count > 1 && instruction->op != OP_ST;
    if (has_result && instruction->operands[0].slot < SLOT_SINK)
        fail(p, "a result that is no register");
}

static label parse_label(parser *p) {
    symbol named = parse_new_name(p);
    return (label){named.name, named.length, (uint32_t)p->function->instruction_count};
}

static void parse_instruction(parser *p) {
    ptx_instruction instruction = {.text = p->start, .guard = SLOT_ZERO, .skipped_on = 1};
    if (accept(p, "@")) {
        instruction.skipped_on = accept(p, "!");
        instruction.guard = parse_name(p).slot;
    }
    int operand_count;
    const char *problem = ptx_decode(p->token, &instruction, &operand_count);
    if (problem)
        fail(p, problem);
    advance(p);
    if (instruction.op == OP_BRA)
        APPEND(p->branches, p->branch_count, parse_label(p));
    else if (instruction.op == OP_CALL)
        parse_call(p, &instruction);
    else
        parse_operands(p, &instruction, operand_count);
    APPEND(p->function->code, p->function->instruction_count, instruction);
}

/* ---- Functions ---- */

/* Parses up to and including the closing brace. */
static void parse_block(parser *p) {
    size_t outer_count = p->symbol_count;
    while (!accept(p, "}")) {
        if (accept(p, "{")) {
            parse_block(p);
            continue;
        }
        if (*p->end == ':') {
            APPEND(p->labels, p->label_count, parse_label(p));
            advance(p);
            continue;
        }
        ptx_space space = accept_space(p);
        if (space != SPACE_GENERIC)
            parse_variable(p, space);
        else if (accept(p, ".reg"))
            parse_registers(p);
        else if (accept(p, ".pragma"))
            while (p->token[0] && !is_at(p, ";"))
                advance(p);
        else
            parse_instruction(p);
        expect(p, ";");
    }
    p->symbol_count = outer_count;
}

static void link_branches(parser *p) {
    for (const label *branch = p->branches; p->branch_count > 0; p->branch_count--, branch++) {
        size_t i = 0;
        while (i < p->label_count &&
               (p->labels[i].length != branch->length || memcmp(p->labels[i].name, branch->name, branch->length) != 0))
            i++;
        if (i == p->label_count)
            fail_at(p, branch->name, "unknown label");
        p->function->code[branch->instruction].target = p->labels[i].instruction;
    }
    p->label_count = 0;
}

static void parse_parameters(parser *p) {
    if (!accept(p, "(") || accept(p, ")"))
        return;
    do {
        expect(p, ".param");
        parse_variable(p, SPACE_PARAM);
    } while (accept(p, ","));
    expect(p, ")");
}

static uint32_t parse_block_size(parser *p) {
    uint64_t size = parse_number(p);
    while (accept(p, ","))
        size *= parse_number(p);
    return (uint32_t)size;
}

static void parse_tuning(parser *p, ptx_function *function) {
    for (;;) {
        if (accept(p, ".maxntid"))
            function->most_threads = parse_block_size(p);
        else if (accept(p, ".reqntid"))
            function->exact_threads = parse_block_size(p);
        else if (accept(p, ".minnctapersm") || accept(p, ".maxnreg"))
            parse_number(p);
        else if (!accept(p, ".noreturn"))
            return;
    }
}

static void parse_function(parser *p, bool is_kernel) {
    ptx_module *module = p->module;
    size_t outer_count = p->symbol_count, first_parameter = module->variable_count;
    parse_parameters(p);
    ptx_function *function = find_function(module, p->token);
    if (!function) {
        function = ptx_resize(NULL, sizeof *function);
        *function = (ptx_function){.module = module, .next = module->functions, .is_kernel = is_kernel};
        function->name = memcpy(ptx_resize(NULL, MAX_WORD), p->token, MAX_WORD);
        module->functions = function;
    }
    if (function->code)
        fail(p, "a second definition");
    function->has_result = module->variable_count > first_parameter;
    advance(p);
    parse_parameters(p);
    function->first_parameter = (uint32_t)first_parameter;
    function->parameter_count = (uint32_t)(module->variable_count - first_parameter);
    function->slot_count = FIRST_FREE_SLOT;
    parse_tuning(p, function);
    if (!accept(p, ";")) {
        p->function = function;
        expect(p, "{");
        parse_block(p);
        APPEND(function->code, function->instruction_count,
               (ptx_instruction){.op = OP_RET, .text = p->start, .skipped_on = 1});
        link_branches(p);
        p->function = NULL;
    }
    p->symbol_count = outer_count;
}

static void parse_header(parser *p) {
    expect(p, ".version");
    char *end;
    long major = strtol(p->token, &end, 10);
    p->module->version = (int)(major * 10 + (*end == '.' ? strtol(end + 1, NULL, 10) : 0));
    advance(p);
    expect(p, ".target");
    if (strncmp(p->token, "sm_", 3) != 0)
        fail(p, "unknown target");
    p->module->capability = (int)strtol(p->token + 3, NULL, 10);
    advance(p);
    expect(p, ".address_size");
    expect(p, "64");
}

static void parse_module(parser *p) {
    advance(p);
    parse_header(p);
    while (p->token[0]) {
        if (!accept(p, ".visible"))
            accept(p, ".weak");
        ptx_space space = accept_space(p);
        bool is_kernel = is_at(p, ".entry");
        if (space != SPACE_GENERIC) {
            parse_variable(p, space);
            expect(p, ";");
        } else if (accept(p, ".entry") || accept(p, ".func")) {
            parse_function(p, is_kernel);
        } else {
            fail(p, is_at(p, ".extern") ? "nothing defines this" : "unknown directive");
        }
    }
}

static bool try_parse(parser *p) {
    if (setjmp(p->failed)) /* NOLINT(cert-err52-cpp) */
        return false;
    parse_module(p);
    return true;
}

ptx_module *ptx_module_parse(const char *text, ptx_fault *fault) {
    size_t size_bytes = strlen(text) + 1;
    ptx_module *module = ptx_resize(NULL, sizeof *module);
    *module = (ptx_module){.text = memcpy(ptx_resize(NULL, size_bytes), text, size_bytes)};
    parser p = {.module = module, .end = module->text, .fault = fault};
    if (!try_parse(&p)) {
        ptx_module_destroy(module);
        module = NULL;
    }
    free(p.symbols);
    free(p.labels);
    free(p.branches);
    return module;
}

const ptx_function *ptx_module_kernel(const ptx_module *module, const char *name) {
    const ptx_function *function = find_function(module, name);
    return function && function->is_kernel && function->code ? function : NULL;
}
