/* The functions whose error is measured. The references are the C library's, in long double. */
#include "tools/ulp/functions.h"

#include <math.h>
#include <string.h>

/* clang-format off */
#define UNARY_PRIMITIVES(X) \
    X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) \
    X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) X(erfc)
/* clang-format on */

#define DEFINE_EXACT(name, formula) \
    static long double exact_##name(long double x, long double y) { \
        (void)y; \
        return formula; \
    }
#define DEFINE_PRIMITIVE(name) DEFINE_EXACT(name, name##l(x))

static long double logistic(long double x) {
    return 1 / (1 + expl(-x));
}

static long double log1p_exp(long double x) {
    return (x > 0 ? x : 0) + log1pl(expl(-fabsl(x)));
}

UNARY_PRIMITIVES(DEFINE_PRIMITIVE)
DEFINE_EXACT(rsqrt, 1 / sqrtl(x))
DEFINE_EXACT(sigmoid, logistic(x))
DEFINE_EXACT(silu, logistic(x) * x)
DEFINE_EXACT(gelu, x / 2 * erfcl(-x * M_SQRT1_2l))
DEFINE_EXACT(gelu_tanh, logistic(2 * M_2_SQRTPIl * M_SQRT1_2l * (x + (0.044715L * x * x * x))) * x)
DEFINE_EXACT(softplus, x > 20 ? x : log1p_exp(x))
DEFINE_EXACT(logsigmoid, (x < 0 ? x : 0) - log1p_exp(-fabsl(x)))
DEFINE_EXACT(elu, x > 0 ? x : expm1l(x))
DEFINE_EXACT(logit, x > 0.25L ? log1pl((2 * x - 1) / (1 - x)) : logl(x / (1 - x)))

#define PRIMITIVE_ROW(name) {#name, #name "(x)", 1, exact_##name, name},

const ulp_function ulp_functions[] = {
    UNARY_PRIMITIVES(PRIMITIVE_ROW) /* and those of two arguments: */
    {"pow", "pow(x, y)", 2, powl},
    {"atan2", "atan2(x, y)", 2, atan2l},
    {"hypot", "hypot(x, y)", 2, hypotl},
    {"fmod", "fmod(x, y)", 2, fmodl},
    /* Composed of the above. */
    {"rsqrt", "rsqrt(x)", 1, exact_rsqrt},
    {"sigmoid", "sigmoid(x)", 1, exact_sigmoid, .floor = 0x1p-90},
    {"silu", "silu(x)", 1, exact_silu, .floor = 0x1p-90},
    {"gelu", "gelu(x)", 1, exact_gelu, .floor = 1},
    {"gelu_tanh", "gelu(x, approximate='tanh')", 1, exact_gelu_tanh, .floor = 1},
    {"softplus", "softplus(x)", 1, exact_softplus},
    {"logsigmoid", "logsigmoid(x)", 1, exact_logsigmoid},
    {"elu", "elu(x)", 1, exact_elu},
    {"logit", "logit(x)", 1, exact_logit, .floor = 1},
};

const int ulp_function_count = sizeof ulp_functions / sizeof ulp_functions[0];

const ulp_function *ulp_function_named(const char *name) {
    for (int i = 0; i < ulp_function_count; i++)
        if (strcmp(ulp_functions[i].name, name) == 0)
            return &ulp_functions[i];
    return NULL;
}
