/* The gradients of the scalar ops. Where a slope is infinite or undefined, the formulas give what PyTorch's do. */
#include "frontend/functions/gradients/backward.h"
#include "frontend/functions/gradients/rule.h"

#include <math.h>

/* `y` is the op's result on `a` and `b`, and `g` is its gradient. */
typedef struct site {
    expr g, y, a, b;
} site;

static expr root_of(expr x) {
    return apply(IR_OP_SQRT, x);
}

static expr gaussian(expr x, double scale) {
    return times(like(x, scale), apply(IR_OP_EXP, negated(squared(x))));
}

static expr of_power(site at, int operand) {
    expr zero = like(at.g, 0);
    if (operand == 0)
        return choose(is_zero(at.b), zero,
                      times(at.g, times(at.b, combine(IR_OP_POW, at.a, minus(at.b, like(zero, 1))))));
    expr is_flat = both(is_zero(at.a), at_most(zero, at.b));
    return times(at.g, choose(is_flat, zero, times(at.y, apply(IR_OP_LOG, at.a))));
}

static expr of_angle(site at, int operand) {
    expr squares = plus(squared(at.a), squared(at.b));
    expr scale = choose(is_zero(squares), like(squares, 0), reciprocal_of(squares));
    return times(times(at.g, operand == 0 ? at.b : negated(at.a)), scale);
}

/* The gradient of an operand. It has no node if it is zero. */
static expr gradient_of(const backward *pass, const ir_node *node, site at, int operand) {
    expr g = at.g;
    expr a = at.a;
    expr one = like(g, 1);
    bool is_first = operand == 0;
    switch (node->op) {
    case IR_OP_CAST:
    case IR_OP_ADD: return g;
    case IR_OP_SUB: return is_first ? g : negated(g);
    case IR_OP_NEG: return negated(g);
    case IR_OP_MUL:
    case IR_OP_FMA: return operand == 2 ? g : times(g, is_first ? at.b : a);
    case IR_OP_DIV: return is_first ? over(g, at.b) : times(negated(g), over(at.y, at.b));
    case IR_OP_REM: return is_first ? g : times(negated(g), apply(IR_OP_TRUNC, over(a, at.b)));
    case IR_OP_ABS: return times(g, sign_of(a));
    case IR_OP_COPYSIGN: return is_first ? times(g, times(sign_of(a), sign_of(at.y))) : (expr){0};
    case IR_OP_FLOOR:
    case IR_OP_CEIL:
    case IR_OP_ROUND:
    case IR_OP_TRUNC: return (expr){0};
    case IR_OP_SQRT: return over(g, plus(at.y, at.y));
    case IR_OP_EXP: return times(g, at.y);
    case IR_OP_EXP2: return times(times(g, at.y), like(g, M_LN2));
    case IR_OP_EXPM1: return times(g, plus(at.y, one));
    case IR_OP_LOG: return over(g, a);
    case IR_OP_LOG2: return over(g, times(a, like(g, M_LN2)));
    case IR_OP_LOG10: return over(g, times(a, like(g, M_LN10)));
    case IR_OP_LOG1P: return over(g, plus(a, one));
    case IR_OP_SIN: return times(g, apply(IR_OP_COS, a));
    case IR_OP_COS: return times(g, negated(apply(IR_OP_SIN, a)));
    case IR_OP_TAN: return times(g, plus(one, squared(at.y)));
    case IR_OP_ASIN: return over(g, root_of(minus(one, squared(a))));
    case IR_OP_ACOS: return over(negated(g), root_of(minus(one, squared(a))));
    case IR_OP_ATAN: return over(g, plus(squared(a), one));
    case IR_OP_SINH: return times(g, apply(IR_OP_COSH, a));
    case IR_OP_COSH: return times(g, apply(IR_OP_SINH, a));
    case IR_OP_TANH: return times(g, multiply_add(negated(at.y), at.y, one));
    case IR_OP_ASINH: return over(g, root_of(plus(squared(a), one)));
    case IR_OP_ACOSH: return over(g, root_of(minus(squared(a), one)));
    case IR_OP_ATANH: return over(g, minus(one, squared(a)));
    case IR_OP_ERF: return times(g, gaussian(a, M_2_SQRTPI));
    case IR_OP_ERFC: return times(g, gaussian(a, -M_2_SQRTPI));
    case IR_OP_POW: return of_power(at, operand);
    case IR_OP_ATAN2: return of_angle(at, operand);
    case IR_OP_HYPOT: return times(g, over(is_first ? a : at.b, at.y));
    case IR_OP_MIN: /* these three choose, and have no formula */
    case IR_OP_MAX:
    case IR_OP_SELECT:
    case IR_OP_BITCAST:
    case IR_OP_AND:
    case IR_OP_OR:
    case IR_OP_XOR:
    case IR_OP_SHL:
    case IR_OP_SHR:
    case IR_OP_EQ:
    case IR_OP_NE:
    case IR_OP_LT:
    case IR_OP_LE:
    case IR_OP_IPOW:
    case IR_OP_UNRANK:
    case IR_OP_GCD: break;
    }
    backward_refuse(pass, node);
}

static void give_to_choice(backward *pass, const ir_node *node, cotangent g, expr takes_first,
                           ir_node *const *choices) {
    if (backward_wants(pass, choices[0]))
        backward_give(pass, choices[0], node, cotangent_where(g, takes_first));
    if (backward_wants(pass, choices[1]))
        backward_give(pass, choices[1], node, cotangent_where(g, inverted(takes_first)));
}

void backward_map(backward *pass, ir_node *node, cotangent g) {
    site at = {g.value, backward_read(pass, node), backward_read(pass, node->operands[0]),
               backward_read(pass, node->operands[node->operand_count > 1])};
    if (node->op == IR_OP_SELECT) {
        give_to_choice(pass, node, g, at.a, node->operands + 1);
    } else if (node->op == IR_OP_MIN || node->op == IR_OP_MAX) {
        expr takes_second = node->op == IR_OP_MIN ? below(at.b, at.a) : below(at.a, at.b);
        give_to_choice(pass, node, g, takes_second, (ir_node *[]){node->operands[1], node->operands[0]});
    } else {
        for (int i = 0; i < node->operand_count; i++) {
            expr share = backward_wants(pass, node->operands[i]) ? gradient_of(pass, node, at, i) : (expr){0};
            if (share.node)
                backward_give(pass, node->operands[i], node, cotangent_like(g, share));
        }
    }
}
