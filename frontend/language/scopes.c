/* Finding the variable that each name means. */
#include "frontend/language/parser.h"

#include <string.h>

parser_variable *parser_declare(parser *p, const char *name) {
    void **entry = arena_map_slot(p->memory, &p->scope->variables, name, strlen(name));
    if (!*entry) {
        *entry = arena_copy(p->memory, &(parser_variable){p->scope->syntax->variables.count}, sizeof(parser_variable));
        LIST_PUSH(p->memory, p->scope->syntax->variables, name);
    }
    return *entry;
}

const parser_variable *parser_find_variable(const parser_scope *scope, const char *name, int *scopes_out) {
    for (*scopes_out = 0; scope; scope = scope->outer, ++*scopes_out) {
        const parser_variable *variable = arena_map_find(&scope->variables, name, strlen(name));
        if (variable)
            return variable;
    }
    return NULL;
}

void parser_resolve_names(parser *p) {
    arena_map listed = {0};
    for (int i = 0; i < p->uses.count; i++) {
        syntax_expression *name = p->uses.items[i].name;
        const parser_variable *variable =
            parser_find_variable(p->uses.items[i].scope, name->name, &name->variable.scopes_out);
        if (name->variable.scopes_out > SYNTAX_MAX_SCOPES)
            LEXER_FAIL(p->lx, name->place, "functions and comprehensions are nested too deeply: the limit is %d",
                       SYNTAX_MAX_SCOPES);
        name->variable.slot = variable ? variable->slot : SYNTAX_NO_SLOT;
        void **first_use = variable ? NULL : arena_map_slot(p->memory, &listed, name->name, strlen(name->name));
        if (!first_use)
            continue;
        if (!*first_use) {
            *first_use = arena_copy(p->memory, &p->module->free_names.count, sizeof(int));
            LIST_PUSH(p->memory, p->module->free_names, (syntax_use){name, p->uses.items[i].scope->syntax, true});
        }
        p->module->free_names.items[*(int *)*first_use].is_only_called &= name->is_called;
    }
}

void parser_enter_scope(parser *p, syntax_scope *syntax) {
    syntax->outer = p->scope ? p->scope->syntax : NULL;
    p->scope = arena_copy(p->memory, &(parser_scope){p->scope, syntax}, sizeof(parser_scope));
    LIST_PUSH(p->memory, p->scopes, p->scope);
}

parser_mark parser_mark_here(const parser *p) {
    return (parser_mark){p->uses.count, p->scopes.count};
}

void parser_enter_scope_from(parser *p, syntax_scope *syntax, parser_mark start) {
    const parser_scope *outer = p->scope;
    parser_enter_scope(p, syntax);
    for (int i = start.use_count; i < p->uses.count; i++)
        if (p->uses.items[i].scope == outer)
            p->uses.items[i].scope = p->scope;
    for (int i = start.scope_count; i < p->scopes.count - 1; i++)
        if (p->scopes.items[i]->outer == outer) {
            p->scopes.items[i]->outer = p->scope;
            p->scopes.items[i]->syntax->outer = syntax;
        }
}
