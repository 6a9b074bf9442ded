/* Python's tokens: lines and indents, names, symbols and brackets. Literals are read in literals.c. */
#include "frontend/text/lexer.h"

#include "runtime/core/util.h"

#include <inttypes.h>
#include <string.h>

enum { TAB_WIDTH = 8 };

static const char *const keywords[] = {
    "False",  "None",     "True", "and",    "as",   "assert",  "async",  "await",  "break", "class",  "continue", "def",
    "del",    "elif",     "else", "except", "for",  "finally", "from",   "global", "if",    "import", "in",       "is",
    "lambda", "nonlocal", "not",  "or",     "pass", "raise",   "return", "try",    "while", "with",   "yield",
};

/* Each comes before those that begin it. */
static const char *const symbols[] = {
    "(",  ")",  "[",  "]",  "{",  "}",  ",",  ";",  "~",  "**=", "//=", "<<=", ">>=", "...", "**", "//",
    "<<", ">>", "<=", ">=", "==", "!=", "->", ":=", "+=", "-=",  "*=",  "/=",  "%=",  "&=",  "|=", "^=",
    "@=", "+",  "-",  "*",  "/",  "%",  "&",  "|",  "^",  "@",   "<",   ">",   "=",   ".",   ":",
};

/* Names may be in any script. These are the blocks of spaces, punctuation and symbols, which no name holds. */
static const struct {
    uint32_t first, last;
} non_letters[] = {
    {0x80, 0xA9},     {0xAB, 0xB4},     {0xB6, 0xB9},       {0xBB, 0xBF},          {0xD7, 0xD7},
    {0xF7, 0xF7},     {0x2000, 0x208F}, {0x20A0, 0x20FF},   {0x2190, 0x2BFF},      {0x2E00, 0x3004},
    {0x3008, 0x3020}, {0xE000, 0xF8FF}, {0xFE00, 0xFE6F},   {0xFEFF, 0xFF20},      {0xFF3B, 0xFF40},
    {0xFF5B, 0xFF65}, {0xFFE0, 0xFFFF}, {0x1F000, 0x1FFFF}, {0x40000, UINT32_MAX},
};

static source_place place_of_rest(const lexer *lx) {
    return source_advance(lx->source, lx->token.place, (int)(lx->rest - lx->source->chars));
}

/* --- Lines --- */

static void skip_comment(lexer *lx) {
    if (*lx->rest == '#')
        lx->rest += strcspn(lx->rest, "\n");
}

/* Moves to the first token of a line that has one. */
static lexer_indent skip_to_statement(lexer *lx) {
    for (lexer_indent indent = {0};; lx->rest++) {
        skip_comment(lx);
        if (*lx->rest == '\n' || *lx->rest == '\f') {
            indent = (lexer_indent){0};
        } else if (*lx->rest == ' ' || *lx->rest == '\t') {
            indent.with_wide_tabs += *lx->rest == ' ' ? 1 : TAB_WIDTH - (indent.with_wide_tabs % TAB_WIDTH);
            indent.with_narrow_tabs++;
        } else {
            return *lx->rest ? indent : (lexer_indent){0};
        }
    }
}

/* Closes the blocks that end before a line with this indent, and says whether the line opens one. */
static bool change_indent(lexer *lx, lexer_indent indent) {
    for (; indent.with_wide_tabs < lx->indents[lx->indent_count].with_wide_tabs; lx->indent_count--)
        lx->pending_dedents++;
    lexer_indent block = lx->indents[lx->indent_count];
    bool is_deeper = indent.with_wide_tabs > block.with_wide_tabs;
    if (is_deeper && lx->pending_dedents)
        LEXER_FAIL(lx, place_of_rest(lx), "unindent does not match any outer indentation level");
    if (is_deeper ? indent.with_narrow_tabs <= block.with_narrow_tabs
                  : indent.with_narrow_tabs != block.with_narrow_tabs)
        LEXER_FAIL(lx, place_of_rest(lx), "inconsistent use of tabs and spaces in indentation");
    if (is_deeper && lx->indent_count == LEXER_MAX_INDENTS)
        LEXER_FAIL(lx, place_of_rest(lx), "blocks are nested too deeply: the limit is %d", LEXER_MAX_INDENTS);
    if (is_deeper)
        lx->indents[++lx->indent_count] = indent;
    return is_deeper;
}

static void skip_spaces(lexer *lx) {
    for (;;) {
        lx->rest += strspn(lx->rest, " \t\f");
        if (lx->bracket_count)
            skip_comment(lx);
        if (*lx->rest == '\\' && lx->rest[1] != '\n')
            LEXER_FAIL(lx, place_of_rest(lx), "a backslash must be the last character of its line");
        if (*lx->rest == '\\')
            lx->rest += 2;
        else if (*lx->rest == '\n' && lx->bracket_count)
            lx->rest++;
        else
            return;
    }
}

static bool read_line_end(lexer *lx) {
    if (*lx->rest != '\n' && *lx->rest != '#' && *lx->rest != '\0')
        return false;
    if (lx->bracket_count) {
        source_place open = lx->brackets[lx->bracket_count - 1];
        LEXER_FAIL(lx, open, "'%c' was never closed", lx->source->chars[open.offset]);
    }
    lx->token.kind = TOKEN_NEWLINE;
    lx->at_line_start = true;
    return true;
}

/* --- Names and symbols --- */

static bool is_in_name(uint32_t code) {
    if (code < 0x80)
        return code == '_' || (code >= '0' && code <= '9') || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
    for (size_t i = 0; i < COUNT_OF(non_letters); i++)
        if (code >= non_letters[i].first && code <= non_letters[i].last)
            return false;
    return true;
}

void lexer_limit_name(const lexer *lx, source_place place, size_t size_bytes) {
    if (size_bytes > LEXER_MAX_NAME_BYTES)
        LEXER_FAIL(lx, place, "this name is too long: the limit is %d bytes", LEXER_MAX_NAME_BYTES);
}

static bool read_name(lexer *lx) {
    const char *start = lx->rest;
    for (int size; *lx->rest && is_in_name(source_character(lx->rest, &size));)
        lx->rest += size;
    size_t length = (size_t)(lx->rest - start);
    if (length == 0)
        return false;
    lexer_limit_name(lx, lx->token.place, length);
    lx->token.chars = memcpy(arena_allocate(lx->memory, length + 1), start, length);
    lx->token.kind = TOKEN_NAME;
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (*start == *keywords[i] && strcmp(lx->token.chars, keywords[i]) == 0)
            lx->token.kind = TOKEN_KEYWORD;
    return true;
}

static void track_bracket(lexer *lx, char symbol) {
    if (strchr("([{", symbol)) {
        if (lx->bracket_count == LEXER_MAX_BRACKETS)
            LEXER_FAIL(lx, lx->token.place, "brackets are nested too deeply: the limit is %d", LEXER_MAX_BRACKETS);
        lx->brackets[lx->bracket_count++] = lx->token.place;
    } else if (strchr(")]}", symbol)) {
        if (lx->bracket_count == 0)
            LEXER_FAIL(lx, lx->token.place, "unmatched '%c'", symbol);
        source_place open = lx->brackets[--lx->bracket_count];
        char opener = lx->source->chars[open.offset];
        if (strchr("()[]{}", opener)[1] != symbol)
            LEXER_FAIL(lx, lx->token.place, "'%c' does not match the '%c' on line %d", symbol, opener, open.line);
    }
}

static bool read_symbol(lexer *lx) {
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (*lx->rest == *symbols[i] && strncmp(lx->rest, symbols[i], strlen(symbols[i])) == 0) {
            track_bracket(lx, *lx->rest);
            lx->token.kind = TOKEN_SYMBOL;
            lx->token.chars = symbols[i];
            lx->rest += strlen(symbols[i]);
            return true;
        }
    return false;
}

static _Noreturn void refuse_character(const lexer *lx) {
    int size;
    uint32_t code = source_character(lx->rest, &size);
    if (code < ' ' || (code >= 0x7F && code <= 0xA0))
        LEXER_FAIL(lx, lx->token.place, "invalid non-printable character U+%04" PRIX32, code);
    LEXER_FAIL(lx, lx->token.place, "invalid character '%.*s' (U+%04" PRIX32 ")", size, lx->rest, code);
}

/* --- Taking tokens --- */

void lexer_advance(lexer *lx) {
    bool opens_block = false;
    bool starts_line = lx->at_line_start;
    if (starts_line) {
        lexer_indent indent = skip_to_statement(lx);
        opens_block = !lx->ignores_indents && change_indent(lx, indent);
    }
    bool is_finished = starts_line && !*lx->rest;
    lx->at_line_start = is_finished;
    skip_spaces(lx);
    lx->token = (lexer_token){.kind = TOKEN_END, .place = place_of_rest(lx)};
    if (++lx->token_count > LEXER_MAX_TOKENS)
        LEXER_FAIL(lx, lx->token.place, "the text is too long: the limit is %d tokens", LEXER_MAX_TOKENS);

    if (opens_block) {
        lx->token.kind = TOKEN_INDENT;
    } else if (lx->pending_dedents) {
        lx->pending_dedents--;
        lx->token.kind = TOKEN_DEDENT;
    } else if (!is_finished && !read_line_end(lx) && !lexer_read_number(lx) && !lexer_read_string(lx) &&
               !read_name(lx) && !read_symbol(lx)) {
        refuse_character(lx);
    }
}

lexer *lexer_create(arena *memory, const source_text *source, bool ignores_indents) {
    lexer *lx = ARENA_NEW(memory, lexer, 1);
    lx->memory = memory;
    lx->source = source;
    lx->token.place = SOURCE_START;
    lx->rest = source->chars;
    lx->ignores_indents = ignores_indents;
    lx->at_line_start = true;
    lexer_advance(lx);
    return lx;
}

bool lexer_at(const lexer *lx, const char *spelling) {
    return (lx->token.kind == TOKEN_SYMBOL || lx->token.kind == TOKEN_KEYWORD) && *lx->token.chars == *spelling &&
           strcmp(lx->token.chars, spelling) == 0;
}

bool lexer_accept(lexer *lx, const char *spelling) {
    bool is_there = lexer_at(lx, spelling);
    if (is_there)
        lexer_advance(lx);
    return is_there;
}

void lexer_expect(lexer *lx, const char *spelling) {
    if (!lexer_accept(lx, spelling))
        lexer_fail_expecting(lx, arena_format(lx->memory, "'%s'", spelling));
}

const char *lexer_expect_name(lexer *lx, const char *wanted) {
    if (lx->token.kind != TOKEN_NAME)
        lexer_fail_expecting(lx, wanted);
    const char *name = lx->token.chars;
    lexer_advance(lx);
    return name;
}

static const char *describe_token(const lexer *lx) {
    switch (lx->token.kind) {
    case TOKEN_END: return "the end of the text";
    case TOKEN_NEWLINE: return "the end of the line";
    case TOKEN_INDENT: return "an unexpected indent";
    case TOKEN_DEDENT: return "the end of the block";
    case TOKEN_INT:
    case TOKEN_FLOAT: return "a number";
    case TOKEN_STRING:
    case TOKEN_OTHER_STRING: return "a string";
    case TOKEN_NAME:
    case TOKEN_KEYWORD:
    case TOKEN_SYMBOL: break;
    }
    return arena_format(lx->memory, "'%s'", lx->token.chars);
}

void lexer_fail_expecting(const lexer *lx, const char *wanted) {
    LEXER_FAIL(lx, lx->token.place, "invalid syntax: expected %s, but found %s", wanted, describe_token(lx));
}
