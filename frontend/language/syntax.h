/* The syntax tree of the kernel language. Once parsed it never changes, so threads may share it. */
#ifndef SERRATE_FRONTEND_LANGUAGE_SYNTAX_H
#define SERRATE_FRONTEND_LANGUAGE_SYNTAX_H

#include "frontend/text/source.h"

/* Of expressions inside one another; and, while evaluating, of those in all the calls in progress together. */
enum { SYNTAX_MAX_DEPTH = 1000 };

/* Of defs, lambdas and comprehensions inside one another. */
enum { SYNTAX_MAX_SCOPES = 32 };

typedef enum syntax_kind {
    SYNTAX_CONSTANT, /* `constant` */
    SYNTAX_NAME,     /* `name`, which is `variable` */
    SYNTAX_IMPORT,   /* what the dotted path `name` leads to */
    SYNTAX_DEF,      /* `def`, which may be a lambda */
    SYNTAX_TUPLE,
    SYNTAX_LIST,
    SYNTAX_SLICE,   /* start, stop and step */
    SYNTAX_STARRED, /* the items of its operand */
    SYNTAX_UNARY,   /* the operator `name` */
    SYNTAX_NOT,
    SYNTAX_CONDITIONAL, /* if true, the condition, and if false */
    SYNTAX_COMPARISONS, /* operand 0, and then steps that each compare with the operand before: `a < b <= c` */

    /* The element, and then clauses of which the first is a `for`. All but that one's iterable are in `scope`. */
    SYNTAX_GENERATOR,
    SYNTAX_LIST_COMPREHENSION,
    SYNTAX_CLAUSE_FOR, /* the target and the iterable */
    SYNTAX_CLAUSE_IF,

    /* Operand 0, and then steps that each work on the value so far. All that associates to the left is one chain, as
     * in `(a * b).sum(1) + c - d`, so a long expression is not a deep one. */
    SYNTAX_CHAIN,
    SYNTAX_STEP_OPERATOR, /* `name`, with its right operand */
    SYNTAX_STEP_AND,
    SYNTAX_STEP_OR,
    SYNTAX_STEP_IS,
    SYNTAX_STEP_IS_NOT,
    SYNTAX_STEP_IN,
    SYNTAX_STEP_NOT_IN,
    SYNTAX_STEP_ATTRIBUTE, /* `name` */
    SYNTAX_STEP_CALL,
    SYNTAX_STEP_INDEX,
} syntax_kind;

typedef struct syntax_expression syntax_expression;
typedef struct syntax_def syntax_def;
typedef LIST(syntax_expression *) syntax_expressions;

enum { SYNTAX_NO_SLOT = -1 };

typedef struct syntax_variable {
    int scopes_out; /* zero for a variable of the scope that names it */
    int slot;       /* SYNTAX_NO_SLOT if the text assigns to no such name */
} syntax_variable;

struct syntax_expression {
    syntax_kind kind;
    source_place place;
    const char *name;
    const char *keyword; /* of a call's argument */
    bool is_called;      /* a name that a call follows */
    syntax_expressions operands;
    union {
        serrate_value constant;
        syntax_variable variable;
        const syntax_def *def;
        const struct syntax_scope *scope;
    };
};

typedef LIST(struct syntax_statement) syntax_block;

/* One part of an `if`. That of `else` has no condition. */
typedef struct syntax_branch {
    const syntax_expression *condition;
    syntax_block body;
} syntax_branch;

/* A `def` and an `import` are assignments, and so is an expression on its own, with no targets. */
typedef struct syntax_statement {
    enum {
        SYNTAX_ASSIGN,
        SYNTAX_AUGMENT,
        SYNTAX_RETURN,
        SYNTAX_IF,  /* `branches` */
        SYNTAX_FOR, /* one target, over `value`; `branches` are the body and what follows `else` */
        SYNTAX_BREAK,
        SYNTAX_CONTINUE,
    } kind;
    source_place place;
    const char *operator_name; /* "+=" */
    syntax_expressions targets;
    syntax_expression *value;
    LIST(syntax_branch) branches;
} syntax_statement;

/* The whole text, the body of a `def` or a lambda, or a comprehension. */
typedef struct syntax_scope {
    const struct syntax_scope *outer;
    LIST(const char *) variables; /* by slot; parameters come first */
    syntax_block statements;
} syntax_scope;

typedef struct syntax_parameter {
    const char *name;
    enum { PARAMETER_POSITIONAL_ONLY, PARAMETER_PLAIN, PARAMETER_REST /* *name */, PARAMETER_KEYWORD_ONLY } kind;
    syntax_expression *default_value; /* or NULL */
} syntax_parameter;

struct syntax_def {
    const char *name;
    source_place place;
    LIST(syntax_parameter) parameters;
    syntax_scope body;
};

typedef struct syntax_use {
    const syntax_expression *name;
    const syntax_scope *scope;
    bool is_only_called; /* and so is every later use */
} syntax_use;

typedef struct syntax_module {
    source_text source;
    syntax_scope body;
    const syntax_def *last_def;  /* or NULL */
    LIST(syntax_use) free_names; /* the first use of each name that is no variable */
    bool is_expression;
} syntax_module;

/* These run under arena_try(). A lone expression becomes a body that returns it, and each of its `free_names`, in
 * order, a variable. */
const syntax_module *syntax_parse_module(arena *memory, source_text source);
const syntax_module *syntax_parse_expression(arena *memory, source_text source);

#endif
