/* Python's tokens, read one at a time. Everything here runs under arena_try(). */
#ifndef SERRATE_FRONTEND_TEXT_LEXER_H
#define SERRATE_FRONTEND_TEXT_LEXER_H

#include "frontend/text/source.h"

/* The first is Python's own. */
enum { LEXER_MAX_BRACKETS = 200, LEXER_MAX_INDENTS = 20, LEXER_MAX_NAME_BYTES = 255, LEXER_MAX_TOKENS = 1 << 19 };

typedef enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE, /* ends a statement's last line */
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_NAME,
    TOKEN_KEYWORD,
    TOKEN_SYMBOL, /* an operator or punctuation */
    TOKEN_INT,
    TOKEN_FLOAT,
    TOKEN_STRING,
    TOKEN_OTHER_STRING, /* bytes, or an f-string */
} token_kind;

typedef struct lexer_token {
    token_kind kind;
    source_place place;
    const char *chars; /* the spelling of a name, keyword or symbol; the value of a string */
    uint64_t integer;  /* UINT64_MAX for any that is larger */
    double real;
} lexer_token;

/* Python measures an indent twice, and refuses one whose meaning depends on the width of a tab. */
typedef struct lexer_indent {
    int with_wide_tabs, with_narrow_tabs;
} lexer_indent;

typedef struct lexer {
    arena *memory;
    const source_text *source;
    lexer_token token; /* the next one, not yet taken */
    const char *rest;  /* the text after it */
    bool ignores_indents, at_line_start;
    int token_count, bracket_count, indent_count, pending_dedents;
    source_place brackets[LEXER_MAX_BRACKETS];
    lexer_indent indents[LEXER_MAX_INDENTS + 1];
} lexer;

/* Starts at the first token. A lone expression has no blocks, so it ignores indents. */
lexer *lexer_create(arena *memory, const source_text *source, bool ignores_indents);

void lexer_advance(lexer *lx);

/* Whether the next token is this keyword or symbol. */
bool lexer_at(const lexer *lx, const char *spelling);

/* The same, taking it if it is. */
bool lexer_accept(lexer *lx, const char *spelling);

/* These take the next token, or fail. */
void lexer_expect(lexer *lx, const char *spelling);
const char *lexer_expect_name(lexer *lx, const char *wanted);

/* Fails if a name is too long to quote in a message. */
void lexer_limit_name(const lexer *lx, source_place place, size_t size_bytes);

/* Fails at the next token, saying that `wanted` should be there. */
_Noreturn void lexer_fail_expecting(const lexer *lx, const char *wanted);

#define LEXER_FAIL(lx, place, ...) source_fail((lx)->memory, (lx)->source, place, SERRATE_BAD_SOURCE, __VA_ARGS__)

/* --- Literals --- */

/* Reads what Python's float() would, and gives its end; or NULL, if no number starts there. */
const char *literal_read_float(arena *memory, const char *start, double *value);

/* For the lexer itself: each reads a literal at `rest` into `token`, if one starts there. */
bool lexer_read_number(lexer *lx);
bool lexer_read_string(lexer *lx);

#endif
