/* Finding the variable that each name means. */
#include "frontend/language/parser.h"

#include <string.h>

static void **variable_entry(parser *p, parser_scope *scope, const char *name) {
    return arena_map_slot(p->memory, &scope->variables, name, strlen(name));
}

parser_variable *parser_declare(parser *p, const char *name) {
    void **entry = variable_entry(p, p->scope, name);
    if (!*entry) {
        *entry = arena_copy(p->memory, &(parser_variable){p->scope->syntax->variables.count}, sizeof(parser_variable));
        LIST_PUSH(p->memory, p->scope->syntax->variables, name);
    }
    return *entry;
}

const parser_variable *parser_find_variable(parser *p, parser_scope *scope, const char *name, int *scopes_out) {
    for (*scopes_out = 0; scope; scope = scope->outer, ++*scopes_out) {
        const parser_variable *variable = scope->variables.count ? *variable_entry(p, scope, name) : NULL;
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
            parser_find_variable(p, p->uses.items[i].scope, name->name, &name->variable.scopes_out);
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
}
