/* Syntax errors that say which part of Python the kernel language leaves out. */
#include "frontend/language/parser.h"

#include "runtime/core/util.h"

/* The rest of Python, by the token at which it shows. */
static const struct {
    const char *spelling, *advice;
} omissions[] = {
    {"while", "; use `for` over a range, with `break`"},
    {"assert", ""},
    {"async", ""},
    {"await", ""},
    {"class", ""},
    {"del", ""},
    {"global", ""},
    {"nonlocal", ""},
    {"raise", ""},
    {"try", ""},
    {"with", ""},
    {"yield", ""},
    {":=", ""},
    {"{", ", which has no dicts or sets"},
};

void parser_fail_expecting(const parser *p, const char *wanted) {
    const lexer *lx = p->lx;
    for (size_t i = 0; i < COUNT_OF(omissions); i++)
        if (lexer_at(lx, omissions[i].spelling))
            LEXER_FAIL(lx, lx->token.place, "'%s' is not in the kernel language%s", omissions[i].spelling,
                       omissions[i].advice);
    if (lexer_at(lx, "not"))
        LEXER_FAIL(lx, lx->token.place, "invalid syntax: 'not' needs brackets after an operator");
    if (lexer_at(lx, "**"))
        LEXER_FAIL(lx, lx->token.place, "'**' before a name is not in the kernel language, which has no dicts");
    if (lx->token.kind == TOKEN_OTHER_STRING)
        LEXER_FAIL(lx, lx->token.place, "f-strings and bytes are not in the kernel language");
    lexer_fail_expecting(lx, wanted);
}

void parser_expect(parser *p, const char *spelling) {
    if (!lexer_accept(p->lx, spelling))
        parser_fail_expecting(p, arena_format(p->memory, "'%s'", spelling));
}
