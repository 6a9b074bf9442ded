/* Parsing statements and whole texts. */
#include "frontend/language/parser.h"

#include "runtime/core/util.h"

#include <serrate/serrate.h>

#include <string.h>

static void add_statement(parser *p, syntax_statement statement) {
    LIST_PUSH(p->memory, *p->block, statement);
}

static void add_definition(parser *p, const char *name, syntax_expression *value) {
    parser_declare(p, name)->is_def = value->kind == SYNTAX_DEF;
    syntax_statement statement = {SYNTAX_ASSIGN, value->place, .value = value};
    LIST_PUSH(p->memory, statement.targets, parser_name(p, name, value->place));
    add_statement(p, statement);
}

/* --- Assignments --- */

static void declare_single_target(parser *p, const syntax_expression *target) {
    if (target->kind == SYNTAX_NAME)
        parser_declare(p, target->name);
    else if (target->kind != SYNTAX_CHAIN ||
             target->operands.items[target->operands.count - 1]->kind != SYNTAX_STEP_INDEX)
        LEXER_FAIL(p->lx, target->place, "cannot assign to this expression");
}

void parser_declare_target(parser *p, const syntax_expression *target) {
    if (target->kind != SYNTAX_TUPLE && target->kind != SYNTAX_LIST) {
        declare_single_target(p, target);
        return;
    }
    int star_count = 0;
    for (int i = 0; i < target->operands.count; i++) {
        const syntax_expression *item = target->operands.items[i];
        if (item->kind == SYNTAX_STARRED && ++star_count > 1)
            LEXER_FAIL(p->lx, item->place, "multiple starred expressions in assignment");
        parser_declare_target(p, item->kind == SYNTAX_STARRED ? item->operands.items[0] : item);
    }
}

/* An annotation is never evaluated, so its names need not exist. */
static void skip_annotation(parser *p, const char *introducer) {
    int use_count = p->uses.count;
    if (lexer_accept(p->lx, introducer))
        parse_expression(p);
    p->uses.count = use_count;
}

static bool at_augmented_operator(const lexer *lx) {
    static const char *const spellings[] = {
        "+=", "-=", "*=", "/=", "//=", "%=", "**=", "@=", "&=", "|=", "^=", "<<=", ">>="};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (lexer_at(lx, spellings[i]))
            return true;
    return false;
}

static void parse_assignment(parser *p) {
    lexer *lx = p->lx;
    syntax_statement statement = {SYNTAX_ASSIGN, lx->token.place};
    statement.value = parse_expressions(p);
    if (lexer_at(lx, ":")) {
        declare_single_target(p, statement.value);
        skip_annotation(p, ":");
        if (!lexer_at(lx, "="))
            return;
    }
    if (at_augmented_operator(lx)) {
        declare_single_target(p, statement.value);
        LIST_PUSH(p->memory, statement.targets, statement.value);
        statement.kind = SYNTAX_AUGMENT;
        statement.place = lx->token.place;
        statement.operator_name = lx->token.chars;
        lexer_advance(lx);
        statement.value = parse_expressions(p);
    }
    while (statement.kind == SYNTAX_ASSIGN && lexer_accept(lx, "=")) {
        parser_declare_target(p, statement.value);
        LIST_PUSH(p->memory, statement.targets, statement.value);
        statement.value = parse_expressions(p);
    }
    add_statement(p, statement);
}

/* --- Imports --- */

static const char *parse_dotted_name(parser *p) {
    source_place place = p->lx->token.place;
    text path = {.arena = p->memory};
    do
        text_append(&path, "%s%s", path.length ? "." : "", lexer_expect_name(p->lx, "a module's name"));
    while (lexer_accept(p->lx, "."));
    lexer_limit_name(p->lx, place, path.length);
    return path.chars;
}

static void add_import(parser *p, source_place place, const char *name, const char *path) {
    syntax_expression *import = parser_node(p, SYNTAX_IMPORT, place);
    import->name = path;
    add_definition(p, lexer_accept(p->lx, "as") ? lexer_expect_name(p->lx, "a name") : name, import);
}

static void parse_import(parser *p) {
    do {
        source_place place = p->lx->token.place;
        const char *path = parse_dotted_name(p);
        const char *package = arena_format(p->memory, "%.*s", (int)strcspn(path, "."), path);
        add_import(p, place, package, lexer_at(p->lx, "as") ? path : package);
    } while (lexer_accept(p->lx, ","));
}

static void parse_from_import(parser *p) {
    lexer *lx = p->lx;
    const char *dot = "";
    while (lexer_accept(lx, ".") || lexer_accept(lx, "..."))
        dot = ".";
    const char *module = *dot && lexer_at(lx, "import") ? "" : parse_dotted_name(p);
    parser_expect(p, "import");
    if (lexer_accept(lx, "*")) /* the library's names are in scope already */
        return;
    bool is_bracketed = lexer_accept(lx, "(");
    do {
        source_place place = lx->token.place;
        const char *name = lexer_expect_name(lx, "a name");
        add_import(p, place, name, arena_format(p->memory, "%s%s%s%s", dot, module, *module ? "." : "", name));
    } while (lexer_accept(lx, ",") && !lexer_at(lx, ")"));
    if (is_bracketed)
        parser_expect(p, ")");
}

/* --- Lines --- */

static bool at_end_of_statement(const parser *p) {
    return p->lx->token.kind == TOKEN_NEWLINE || lexer_at(p->lx, ";");
}

static void expect_line_end(parser *p) {
    if (p->lx->token.kind != TOKEN_NEWLINE)
        parser_fail_expecting(p, "the end of the line");
    lexer_advance(p->lx);
}

static void parse_return(parser *p) {
    syntax_statement statement = {SYNTAX_RETURN, p->lx->token.place};
    if (!p->scope->outer)
        LEXER_FAIL(p->lx, statement.place, "'return' outside function");
    lexer_advance(p->lx);
    statement.value = at_end_of_statement(p) ? parser_none(p) : parse_expressions(p);
    add_statement(p, statement);
}

static void parse_loop_exit(parser *p) {
    lexer *lx = p->lx;
    if (p->scope->loop_depth == 0)
        LEXER_FAIL(lx, lx->token.place, "'%s' outside loop", lx->token.chars);
    add_statement(p, (syntax_statement){lexer_at(lx, "break") ? SYNTAX_BREAK : SYNTAX_CONTINUE, lx->token.place});
    lexer_advance(lx);
}

static void parse_line(parser *p) {
    do {
        if (lexer_at(p->lx, "return"))
            parse_return(p);
        else if (lexer_at(p->lx, "break") || lexer_at(p->lx, "continue"))
            parse_loop_exit(p);
        else if (lexer_accept(p->lx, "import"))
            parse_import(p);
        else if (lexer_accept(p->lx, "from"))
            parse_from_import(p);
        else if (!lexer_accept(p->lx, "pass"))
            parse_assignment(p);
    } while (lexer_accept(p->lx, ";") && p->lx->token.kind != TOKEN_NEWLINE);
    expect_line_end(p);
}

/* --- Blocks --- */

static void parse_statements(parser *p, token_kind end);

/* A colon, and the statements on its line or indented below it. */
static syntax_block parse_block(parser *p) {
    syntax_block block = {0};
    syntax_block *outer = p->block;
    p->block = &block;
    parser_expect(p, ":");
    if (p->lx->token.kind == TOKEN_NEWLINE) {
        lexer_advance(p->lx);
        if (p->lx->token.kind != TOKEN_INDENT)
            lexer_fail_expecting(p->lx, "an indented block");
        lexer_advance(p->lx);
        parse_statements(p, TOKEN_DEDENT);
    } else {
        parse_line(p);
    }
    p->block = outer;
    return block;
}

static void add_branch(parser *p, syntax_statement *statement, const syntax_expression *condition) {
    LIST_PUSH(p->memory, statement->branches, (syntax_branch){condition, parse_block(p)});
}

/* `if __name__ == "__main__":` holds what the file does as a script, which may be any Python. */
static void skip_main_block(parser *p) {
    lexer *lx = p->lx;
    lexer_advance(lx);
    parser_expect(p, "==");
    if (lx->token.kind != TOKEN_STRING || strcmp(lx->token.chars, "__main__") != 0)
        lexer_fail_expecting(lx, "'__main__'");
    int depth = 0;
    for (bool is_at_line_start = false; !is_at_line_start || depth > 0 || lx->token.kind == TOKEN_INDENT;) {
        if (lx->token.kind == TOKEN_END)
            return;
        depth += (lx->token.kind == TOKEN_INDENT) - (lx->token.kind == TOKEN_DEDENT);
        is_at_line_start = lx->token.kind == TOKEN_NEWLINE || lx->token.kind == TOKEN_DEDENT;
        lexer_advance(lx);
    }
}

static void parse_if(parser *p) {
    lexer *lx = p->lx;
    syntax_statement statement = {SYNTAX_IF, lx->token.place};
    lexer_advance(lx);
    if (lx->token.kind == TOKEN_NAME && strcmp(lx->token.chars, "__name__") == 0) {
        skip_main_block(p);
        return;
    }
    do
        add_branch(p, &statement, parse_expression(p));
    while (lexer_accept(lx, "elif"));
    if (lexer_accept(lx, "else"))
        add_branch(p, &statement, NULL);
    add_statement(p, statement);
}

static void parse_for(parser *p) {
    syntax_statement statement = {SYNTAX_FOR, p->lx->token.place};
    lexer_advance(p->lx);
    LIST_PUSH(p->memory, statement.targets, parse_loop_target(p));
    statement.value = parse_expressions(p);
    p->scope->loop_depth++;
    add_branch(p, &statement, NULL);
    p->scope->loop_depth--;
    if (lexer_accept(p->lx, "else"))
        add_branch(p, &statement, NULL);
    add_statement(p, statement);
}

/* --- Functions --- */

static bool is_transform(const char *name) {
    return strcmp(name, "vmap") == 0 || strcmp(name, "grad") == 0 || strcmp(name, "grad_and_value") == 0;
}

/* Decorators such as `jit` leave a function's answers alone. Transforms and the text's own functions do not,
 * so skipping those would give other answers than Python. */
static void skip_decorator(parser *p) {
    lexer *lx = p->lx;
    if (lx->token.kind != TOKEN_NAME)
        parser_fail_expecting(p, "a decorator");
    int scopes_out;
    const parser_variable *variable = parser_find_variable(p->scope, lx->token.chars, &scopes_out);
    for (bool is_own = variable && variable->is_def; lx->token.kind != TOKEN_NEWLINE; lexer_advance(lx))
        if (is_own || (lx->token.kind == TOKEN_NAME && is_transform(lx->token.chars)))
            LEXER_FAIL(lx, lx->token.place, "decorators are not applied; call %s(f) from another def", lx->token.chars);
    lexer_advance(lx);
}

static const char lambda_name[] = "<lambda>";

static void add_parameter(parser *p, syntax_def *def, syntax_parameter parameter) {
    source_place place = p->lx->token.place;
    if (p->lx->token.kind != TOKEN_NAME)
        parser_fail_expecting(p, "a parameter's name");
    parameter.name = p->lx->token.chars;
    lexer_advance(p->lx);
    if (def->parameters.count == SERRATE_MAX_ARGUMENTS)
        LEXER_FAIL(p->lx, place, "too many parameters: the limit is %d", SERRATE_MAX_ARGUMENTS);
    if (parser_declare(p, parameter.name)->slot != def->parameters.count)
        LEXER_FAIL(p->lx, place, "duplicate argument '%s' in function definition", parameter.name);
    if (def->name != lambda_name)
        skip_annotation(p, ":");

    if (parameter.kind != PARAMETER_REST && lexer_accept(p->lx, "=")) {
        parser_scope *inner = p->scope;
        p->scope = inner->outer;
        parameter.default_value = parse_expression(p);
        p->scope = inner;
    } else if (parameter.kind == PARAMETER_PLAIN && def->parameters.count &&
               def->parameters.items[def->parameters.count - 1].default_value) {
        LEXER_FAIL(p->lx, place, "parameter without a default follows parameter with a default");
    }
    LIST_PUSH(p->memory, def->parameters, parameter);
}

static void parse_parameters(parser *p, syntax_def *def, const char *closer) {
    lexer *lx = p->lx;
    bool is_past_star = false;
    while (!lexer_at(lx, closer)) {
        if (!is_past_star && def->parameters.count && def->parameters.items[0].kind == PARAMETER_PLAIN &&
            lexer_accept(lx, "/")) {
            for (int i = 0; i < def->parameters.count; i++)
                def->parameters.items[i].kind = PARAMETER_POSITIONAL_ONLY;
        } else if (!is_past_star && lexer_accept(lx, "*")) {
            is_past_star = true;
            if (!lexer_at(lx, ","))
                add_parameter(p, def, (syntax_parameter){.kind = PARAMETER_REST});
        } else {
            add_parameter(p, def, (syntax_parameter){.kind = is_past_star ? PARAMETER_KEYWORD_ONLY : PARAMETER_PLAIN});
        }
        if (!lexer_accept(lx, ","))
            break;
    }
    parser_expect(p, closer);
}

static syntax_expression *function_node(parser *p, const syntax_def *def) {
    syntax_expression *node = parser_node(p, SYNTAX_DEF, def->place);
    node->def = def;
    return node;
}

syntax_expression *parse_lambda(parser *p) {
    syntax_def *def = ARENA_NEW(p->memory, syntax_def, 1);
    def->name = lambda_name;
    def->place = p->lx->token.place;
    lexer_advance(p->lx);
    parser_enter_scope(p, &def->body);
    parse_parameters(p, def, ":");
    syntax_expression *result = parse_expression(p);
    LIST_PUSH(p->memory, def->body.statements, (syntax_statement){SYNTAX_RETURN, result->place, .value = result});
    p->scope = p->scope->outer;
    return function_node(p, def);
}

static void parse_def(parser *p) {
    while (lexer_accept(p->lx, "@"))
        skip_decorator(p);
    parser_expect(p, "def");
    syntax_def *def = ARENA_NEW(p->memory, syntax_def, 1);
    def->place = p->lx->token.place;
    def->name = lexer_expect_name(p->lx, "the function's name");

    parser_enter_scope(p, &def->body);
    parser_expect(p, "(");
    parse_parameters(p, def, ")");
    skip_annotation(p, "->");
    def->body.statements = parse_block(p);
    p->scope = p->scope->outer;

    add_definition(p, def->name, function_node(p, def));
    if (!p->scope->outer)
        p->module->last_def = def;
}

static void parse_statements(parser *p, token_kind end) {
    while (p->lx->token.kind != end)
        if (p->lx->token.kind == TOKEN_INDENT)
            LEXER_FAIL(p->lx, p->lx->token.place, "unexpected indent");
        else if (lexer_at(p->lx, "def") || lexer_at(p->lx, "@"))
            parse_def(p);
        else if (lexer_at(p->lx, "if"))
            parse_if(p);
        else if (lexer_at(p->lx, "for"))
            parse_for(p);
        else
            parse_line(p);
    lexer_advance(p->lx);
}

/* --- Whole texts --- */

static parser start_parsing(arena *memory, source_text source, bool is_expression) {
    parser p = {.memory = memory, .module = ARENA_NEW(memory, syntax_module, 1)};
    p.module->source = source;
    p.module->is_expression = is_expression;
    p.lx = lexer_create(memory, &p.module->source, is_expression);
    p.block = &p.module->body.statements;
    parser_enter_scope(&p, &p.module->body);
    return p;
}

const syntax_module *syntax_parse_module(arena *memory, source_text source) {
    parser p = start_parsing(memory, source, false);
    parse_statements(&p, TOKEN_END);
    parser_resolve_names(&p);
    return p.module;
}

const syntax_module *syntax_parse_expression(arena *memory, source_text source) {
    parser p = start_parsing(memory, source, true);
    syntax_statement statement = {SYNTAX_RETURN, p.lx->token.place};
    statement.value = parse_expressions(&p);
    add_statement(&p, statement);
    expect_line_end(&p);
    if (p.lx->token.kind != TOKEN_END)
        parser_fail_expecting(&p, "just one expression");
    parser_resolve_names(&p);
    for (int i = 0; i < p.module->free_names.count; i++)
        parser_declare(&p, p.module->free_names.items[i].name->name);
    parser_resolve_names(&p);
    return p.module;
}
