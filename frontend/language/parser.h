/* What the files of the parser share. */
#ifndef SERRATE_FRONTEND_LANGUAGE_PARSER_H
#define SERRATE_FRONTEND_LANGUAGE_PARSER_H

#include "frontend/language/syntax.h"
#include "frontend/text/lexer.h"

typedef struct parser_scope {
    struct parser_scope *outer;
    syntax_scope *syntax;
    arena_map variables;
    int loop_depth; /* of the `for` statements being read */
} parser_scope;

typedef struct parser_variable {
    int slot;
    bool is_def;
} parser_variable;

/* A name may be used above the line that assigns to it, so uses are resolved last. */
typedef struct name_use {
    syntax_expression *name;
    parser_scope *scope;
} name_use;

typedef struct parser {
    arena *memory;
    lexer *lx;
    syntax_module *module;
    parser_scope *scope;
    syntax_block *block; /* where statements go */
    LIST(name_use) uses;
    LIST(parser_scope *) scopes;
    int depth;
} parser;

syntax_expression *parser_node(parser *p, syntax_kind kind, source_place place);
syntax_expression *parser_name(parser *p, const char *name, source_place place);
syntax_expression *parser_none(parser *p);

syntax_expression *parse_expression(parser *p);

/* One expression, or a tuple without brackets. */
syntax_expression *parse_expressions(parser *p);

/* What follows `for`, whose names become variables of the present scope. */
syntax_expression *parse_loop_target(parser *p);

syntax_expression *parse_lambda(parser *p);

/* Makes variables of the names that an assignment to `target` gives values. */
void parser_declare_target(parser *p, const syntax_expression *target);

void parser_enter_scope(parser *p, syntax_scope *syntax);

/* How far the parser has come. */
typedef struct parser_mark {
    int use_count, scope_count;
} parser_mark;

parser_mark parser_mark_here(const parser *p);

/* Enters a scope, and moves into it what was read since `start`. A comprehension only shows after its element. */
void parser_enter_scope_from(parser *p, syntax_scope *syntax, parser_mark start);

/* The present scope's variable of that name, which is added if it is new. */
parser_variable *parser_declare(parser *p, const char *name);

/* NULL if neither `scope` nor one around it has the name. */
const parser_variable *parser_find_variable(const parser_scope *scope, const char *name, int *scopes_out);

/* Gives each use its variable, and lists the names that have none. */
void parser_resolve_names(parser *p);

/* Fails at the next token. If that starts something that only full Python has, the message says so. */
_Noreturn void parser_fail_expecting(const parser *p, const char *wanted);
void parser_expect(parser *p, const char *spelling);

#endif
