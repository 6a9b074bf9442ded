/* Parsing expressions, by precedence climbing. */
#include "frontend/language/parser.h"

#include "runtime/core/util.h"

typedef enum precedence {
    BINDS_OR,
    BINDS_AND,
    BINDS_NOT,
    BINDS_COMPARISON,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_SHIFT,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_SIGN,
    BINDS_POWER,
} precedence;

typedef struct binary_operator {
    const char *spelling;
    precedence binds;
    syntax_kind step;
} binary_operator;

static const binary_operator binary_operators[] = {
    {"or", BINDS_OR, SYNTAX_STEP_OR},
    {"and", BINDS_AND, SYNTAX_STEP_AND},
    {"is", BINDS_COMPARISON, SYNTAX_STEP_IS},
    {"in", BINDS_COMPARISON, SYNTAX_STEP_IN},
    {"not", BINDS_COMPARISON, SYNTAX_STEP_NOT_IN},
    {"==", BINDS_COMPARISON, SYNTAX_STEP_OPERATOR},
    {"!=", BINDS_COMPARISON, SYNTAX_STEP_OPERATOR},
    {"<", BINDS_COMPARISON, SYNTAX_STEP_OPERATOR},
    {"<=", BINDS_COMPARISON, SYNTAX_STEP_OPERATOR},
    {">", BINDS_COMPARISON, SYNTAX_STEP_OPERATOR},
    {">=", BINDS_COMPARISON, SYNTAX_STEP_OPERATOR},
    {"|", BINDS_BIT_OR, SYNTAX_STEP_OPERATOR},
    {"^", BINDS_BIT_XOR, SYNTAX_STEP_OPERATOR},
    {"&", BINDS_BIT_AND, SYNTAX_STEP_OPERATOR},
    {"<<", BINDS_SHIFT, SYNTAX_STEP_OPERATOR},
    {">>", BINDS_SHIFT, SYNTAX_STEP_OPERATOR},
    {"+", BINDS_SUM, SYNTAX_STEP_OPERATOR},
    {"-", BINDS_SUM, SYNTAX_STEP_OPERATOR},
    {"*", BINDS_PRODUCT, SYNTAX_STEP_OPERATOR},
    {"/", BINDS_PRODUCT, SYNTAX_STEP_OPERATOR},
    {"//", BINDS_PRODUCT, SYNTAX_STEP_OPERATOR},
    {"%", BINDS_PRODUCT, SYNTAX_STEP_OPERATOR},
    {"@", BINDS_PRODUCT, SYNTAX_STEP_OPERATOR},
    {"**", BINDS_POWER, SYNTAX_STEP_OPERATOR},
};

/* --- Nodes --- */

syntax_expression *parser_node(parser *p, syntax_kind kind, source_place place) {
    syntax_expression *node = ARENA_NEW(p->memory, syntax_expression, 1);
    node->kind = kind;
    node->place = place;
    return node;
}

syntax_expression *parser_name(parser *p, const char *name, source_place place) {
    syntax_expression *node = parser_node(p, SYNTAX_NAME, place);
    node->name = name;
    LIST_PUSH(p->memory, p->uses, (name_use){node, p->scope});
    return node;
}

syntax_expression *parser_none(parser *p) {
    return parser_node(p, SYNTAX_CONSTANT, p->lx->token.place);
}

/* Takes the next token, and gives a node that has its place and spelling. */
static syntax_expression *take_node(parser *p, syntax_kind kind) {
    syntax_expression *node = parser_node(p, kind, p->lx->token.place);
    node->name = p->lx->token.chars;
    lexer_advance(p->lx);
    return node;
}

static syntax_expression *with_operand(parser *p, syntax_expression *node, syntax_expression *operand) {
    LIST_PUSH(p->memory, node->operands, operand);
    return node;
}

static syntax_expression *wrap(parser *p, syntax_kind kind, syntax_expression *operand) {
    return with_operand(p, parser_node(p, kind, operand->place), operand);
}

static syntax_expression *with_step(parser *p, syntax_expression *so_far, syntax_expression *step) {
    return with_operand(p, so_far->kind == SYNTAX_CHAIN ? so_far : wrap(p, SYNTAX_CHAIN, so_far), step);
}

/* --- Lists --- */

static bool at_end_of_list(const parser *p) {
    return p->lx->token.kind == TOKEN_NEWLINE || lexer_at(p->lx, ")") || lexer_at(p->lx, "]") || lexer_at(p->lx, "=") ||
           lexer_at(p->lx, ";") || lexer_at(p->lx, "in");
}

static syntax_expression *parse_item(parser *p) {
    if (!lexer_at(p->lx, "*"))
        return parse_expression(p);
    syntax_expression *star = take_node(p, SYNTAX_STARRED);
    return with_operand(p, star, parse_expression(p));
}

/* Adds the items, and says whether there was a comma. */
static bool parse_items(parser *p, syntax_expression *node, syntax_expression *(*parse_one)(parser *p)) {
    bool has_comma = false;
    do {
        with_operand(p, node, parse_one(p));
        if (!lexer_accept(p->lx, ","))
            break;
        has_comma = true;
    } while (!at_end_of_list(p));
    return has_comma;
}

static syntax_expression *only_item(const parser *p, const syntax_expression *tuple) {
    syntax_expression *item = tuple->operands.items[0];
    if (item->kind == SYNTAX_STARRED)
        LEXER_FAIL(p->lx, item->place, "a starred expression must be in a tuple, a list or a call");
    return item;
}

static syntax_expression *parse_tuple_or_item(parser *p, syntax_expression *(*parse_one)(parser *p)) {
    syntax_expression *tuple = parser_node(p, SYNTAX_TUPLE, p->lx->token.place);
    return parse_items(p, tuple, parse_one) ? tuple : only_item(p, tuple);
}

syntax_expression *parse_expressions(parser *p) {
    return parse_tuple_or_item(p, parse_item);
}

/* --- Comprehensions --- */

static syntax_expression *parse_operators(parser *p, precedence weakest);

/* It binds too tightly to take the `in` after it. */
static syntax_expression *parse_loop_target_item(parser *p) {
    if (!lexer_at(p->lx, "*"))
        return parse_operators(p, BINDS_BIT_OR);
    syntax_expression *star = take_node(p, SYNTAX_STARRED);
    return with_operand(p, star, parse_operators(p, BINDS_BIT_OR));
}

syntax_expression *parse_loop_target(parser *p) {
    syntax_expression *target = parse_tuple_or_item(p, parse_loop_target_item);
    parser_declare_target(p, target);
    parser_expect(p, "in");
    return target;
}

static syntax_expression *parse_clause(parser *p, bool is_first) {
    syntax_expression *clause = take_node(p, lexer_at(p->lx, "for") ? SYNTAX_CLAUSE_FOR : SYNTAX_CLAUSE_IF);
    if (clause->kind == SYNTAX_CLAUSE_FOR)
        with_operand(p, clause, parse_loop_target(p));
    parser_scope *inner = p->scope;
    p->scope = is_first ? inner->outer : inner;
    with_operand(p, clause, parse_operators(p, BINDS_OR));
    p->scope = inner;
    return clause;
}

/* If `for` is next, gives the comprehension of the one item of `items`, which began at `start`. Otherwise NULL. */
static syntax_expression *parse_comprehension(parser *p, syntax_kind kind, const syntax_expression *items,
                                              parser_mark start) {
    if (!lexer_at(p->lx, "for"))
        return NULL;
    syntax_expression *element = items->operands.items[0];
    if (items->operands.count > 1 || element->kind == SYNTAX_STARRED || element->keyword)
        LEXER_FAIL(p->lx, p->lx->token.place,
                   "a comprehension takes one element; put brackets around the element, or around the comprehension");
    syntax_scope *scope = ARENA_NEW(p->memory, syntax_scope, 1);
    syntax_expression *node = wrap(p, kind, element);
    node->scope = scope;
    parser_enter_scope_from(p, scope, start);
    while (lexer_at(p->lx, "for") || lexer_at(p->lx, "if"))
        with_operand(p, node, parse_clause(p, node->operands.count == 1));
    p->scope = p->scope->outer;
    return node;
}

/* --- Atoms --- */

static syntax_expression *take_constant(parser *p, serrate_kind kind) {
    syntax_expression *node = take_node(p, SYNTAX_CONSTANT);
    node->constant.kind = kind;
    return node;
}

static _Noreturn void refuse_large_integer(const parser *p, source_place place) {
    LEXER_FAIL(p->lx, place, "this integer does not fit in 64 bits; write it as a float");
}

static syntax_expression *parse_number(parser *p) {
    lexer_token token = p->lx->token;
    if (token.kind == TOKEN_INT && token.integer > INT64_MAX)
        refuse_large_integer(p, token.place);
    syntax_expression *node = take_constant(p, token.kind == TOKEN_INT ? SERRATE_KIND_INT : SERRATE_KIND_FLOAT);
    if (token.kind == TOKEN_INT)
        node->constant.as.integer = (int64_t)token.integer;
    else
        node->constant.as.real = token.real;
    return node;
}

static syntax_expression *parse_strings(parser *p) {
    syntax_expression *node = parser_node(p, SYNTAX_CONSTANT, p->lx->token.place);
    text joined = {.arena = p->memory};
    for (; p->lx->token.kind == TOKEN_STRING; lexer_advance(p->lx))
        text_append(&joined, "%s", p->lx->token.chars);
    node->constant = (serrate_value){.kind = SERRATE_KIND_TEXT, .as.text = joined.chars};
    return node;
}

/* Everything that is a single token, or a run of strings. Kept out of line, so that nesting takes little stack. */
__attribute__((noinline)) static syntax_expression *parse_leaf(parser *p) {
    lexer *lx = p->lx;
    if (lx->token.kind == TOKEN_NAME) {
        syntax_expression *name = parser_name(p, lx->token.chars, lx->token.place);
        lexer_advance(lx);
        return name;
    }
    if (lx->token.kind == TOKEN_INT || lx->token.kind == TOKEN_FLOAT)
        return parse_number(p);
    if (lx->token.kind == TOKEN_STRING)
        return parse_strings(p);
    if (lexer_at(lx, "None") || lexer_at(lx, "..."))
        return take_constant(p, lexer_at(lx, "None") ? SERRATE_KIND_NONE : SERRATE_KIND_ELLIPSIS);
    bool is_true = lexer_at(lx, "True");
    if (!is_true && !lexer_at(lx, "False"))
        parser_fail_expecting(p, "an expression");
    syntax_expression *node = take_constant(p, SERRATE_KIND_BOOL);
    node->constant.as.boolean = is_true;
    return node;
}

static syntax_expression *parse_atom(parser *p) {
    bool is_list = lexer_at(p->lx, "[");
    if (!is_list && !lexer_at(p->lx, "("))
        return parse_leaf(p);
    const char *closer = is_list ? "]" : ")";
    parser_mark start = parser_mark_here(p);
    syntax_expression *node = take_node(p, is_list ? SYNTAX_LIST : SYNTAX_TUPLE);
    if (lexer_accept(p->lx, closer))
        return node;
    bool has_comma = parse_items(p, node, parse_item);
    syntax_expression *whole =
        parse_comprehension(p, is_list ? SYNTAX_LIST_COMPREHENSION : SYNTAX_GENERATOR, node, start);
    parser_expect(p, closer);
    if (whole)
        return whole;
    return is_list || has_comma ? node : only_item(p, node);
}

/* --- Calls, indices and attributes --- */

static syntax_expression *parse_argument(parser *p) {
    syntax_expression *first = parse_item(p);
    if (!lexer_at(p->lx, "=") || first->kind != SYNTAX_NAME)
        return first;
    p->uses.count--; /* it was no variable */
    lexer_advance(p->lx);
    syntax_expression *value = parse_expression(p);
    value->keyword = first->name;
    return value;
}

static syntax_expression *parse_call(parser *p, source_place callee) {
    syntax_expression *step = take_node(p, SYNTAX_STEP_CALL);
    step->place = callee;
    parser_mark start = parser_mark_here(p);
    if (!lexer_at(p->lx, ")")) {
        parse_items(p, step, parse_argument);
        syntax_expression *generator = parse_comprehension(p, SYNTAX_GENERATOR, step, start);
        if (generator)
            step->operands.items[0] = generator;
    }
    parser_expect(p, ")");
    for (int i = 1; i < step->operands.count; i++)
        if (step->operands.items[i - 1]->keyword && !step->operands.items[i]->keyword)
            LEXER_FAIL(p->lx, step->operands.items[i]->place, "positional argument follows keyword argument");
    return step;
}

static syntax_expression *parse_bound(parser *p) {
    bool is_absent = lexer_at(p->lx, ":") || lexer_at(p->lx, ",") || lexer_at(p->lx, "]");
    return is_absent ? parser_none(p) : parse_expression(p);
}

static syntax_expression *parse_subscript(parser *p) {
    syntax_expression *start = lexer_at(p->lx, ":") ? parser_none(p) : parse_item(p);
    if (start->kind == SYNTAX_STARRED || !lexer_accept(p->lx, ":"))
        return start;
    syntax_expression *slice = with_operand(p, wrap(p, SYNTAX_SLICE, start), parse_bound(p));
    return with_operand(p, slice, lexer_accept(p->lx, ":") ? parse_bound(p) : parser_none(p));
}

static syntax_expression *parse_index(parser *p) {
    syntax_expression *step = take_node(p, SYNTAX_STEP_INDEX);
    with_operand(p, step, parse_tuple_or_item(p, parse_subscript));
    parser_expect(p, "]");
    return step;
}

static syntax_expression *parse_attribute(parser *p) {
    lexer_advance(p->lx);
    syntax_expression *step = parser_node(p, SYNTAX_STEP_ATTRIBUTE, p->lx->token.place);
    step->name = lexer_expect_name(p->lx, "a name");
    return step;
}

static syntax_expression *parse_primary(parser *p) {
    syntax_expression *so_far = parse_atom(p);
    so_far->is_called = so_far->kind == SYNTAX_NAME && lexer_at(p->lx, "(");
    /* A call's messages point at the name just before it. */
    for (const syntax_expression *last = so_far;;) {
        syntax_expression *step;
        if (lexer_at(p->lx, "("))
            step = parse_call(p, last->place);
        else if (lexer_at(p->lx, "["))
            step = parse_index(p);
        else if (lexer_at(p->lx, "."))
            step = parse_attribute(p);
        else
            return so_far;
        so_far = with_step(p, so_far, step);
        last = step;
    }
}

/* --- Operators --- */

static void descend(parser *p) {
    if (++p->depth > SYNTAX_MAX_DEPTH)
        LEXER_FAIL(p->lx, p->lx->token.place, "the expression is nested too deeply: the limit is %d", SYNTAX_MAX_DEPTH);
}

/* Its digits are in range only together with the minus sign. */
static syntax_expression *parse_lowest_integer(parser *p) {
    syntax_expression *node = take_constant(p, SERRATE_KIND_INT);
    if (lexer_at(p->lx, "**"))
        refuse_large_integer(p, node->place);
    node->constant.as.integer = INT64_MIN;
    return node;
}

static syntax_expression *parse_prefixed(parser *p, precedence weakest) {
    lexer *lx = p->lx;
    if (weakest <= BINDS_NOT && lexer_at(lx, "not")) {
        syntax_expression *node = take_node(p, SYNTAX_NOT);
        return with_operand(p, node, parse_operators(p, BINDS_NOT));
    }
    if (!lexer_at(lx, "-") && !lexer_at(lx, "+") && !lexer_at(lx, "~"))
        return parse_primary(p);
    syntax_expression *node = take_node(p, SYNTAX_UNARY);
    if (*node->name == '-' && lx->token.kind == TOKEN_INT && lx->token.integer == (uint64_t)INT64_MIN)
        return parse_lowest_integer(p);
    return with_operand(p, node, parse_operators(p, BINDS_SIGN));
}

static const binary_operator *operator_ahead(const parser *p, precedence weakest) {
    for (size_t i = 0; i < COUNT_OF(binary_operators); i++)
        if (lexer_at(p->lx, binary_operators[i].spelling))
            return binary_operators[i].binds >= weakest ? &binary_operators[i] : NULL;
    return NULL;
}

static syntax_expression *parse_step(parser *p, const binary_operator *next) {
    syntax_expression *step = take_node(p, next->step);
    if (step->kind == SYNTAX_STEP_IS && lexer_accept(p->lx, "not"))
        step->kind = SYNTAX_STEP_IS_NOT;
    if (step->kind == SYNTAX_STEP_NOT_IN)
        parser_expect(p, "in");
    return with_operand(p, step, parse_operators(p, next->binds == BINDS_POWER ? BINDS_SIGN : next->binds + 1));
}

static syntax_expression *parse_operators(parser *p, precedence weakest) {
    descend(p);
    syntax_expression *so_far = parse_prefixed(p, weakest);
    for (const binary_operator *next; (next = operator_ahead(p, weakest));) {
        syntax_expression *step = parse_step(p, next);
        if (next->binds != BINDS_COMPARISON || !operator_ahead(p, BINDS_COMPARISON)) {
            so_far = with_step(p, so_far, step);
            continue;
        }
        so_far = with_operand(p, wrap(p, SYNTAX_COMPARISONS, so_far), step);
        while ((next = operator_ahead(p, BINDS_COMPARISON)))
            with_operand(p, so_far, parse_step(p, next));
    }
    p->depth--;
    return so_far;
}

syntax_expression *parse_expression(parser *p) {
    if (lexer_at(p->lx, "lambda")) {
        descend(p);
        syntax_expression *function = parse_lambda(p);
        p->depth--;
        return function;
    }
    syntax_expression *if_true = parse_operators(p, BINDS_OR);
    if (!lexer_at(p->lx, "if"))
        return if_true;
    descend(p);
    syntax_expression *choice = with_operand(p, take_node(p, SYNTAX_CONDITIONAL), if_true);
    with_operand(p, choice, parse_operators(p, BINDS_OR));
    parser_expect(p, "else");
    with_operand(p, choice, parse_expression(p));
    p->depth--;
    return choice;
}
