/* See string.h. A program needs only the functions that its kernels use. */
#ifndef SERRATE_RUNTIME_FREESTANDING_LIBC_MATH_H
#define SERRATE_RUNTIME_FREESTANDING_LIBC_MATH_H

/* A newer <float.h> has it too. */
#undef INFINITY
#ifdef __GNUC__
#define INFINITY __builtin_inff()
#else
#define INFINITY (1.0F / 0.0F)
#endif

#define OF_ONE(name) \
    double name(double); \
    float name##f(float)
#define OF_TWO(name) \
    double name(double, double); \
    float name##f(float, float)

// clang-format off
OF_ONE(acos); OF_ONE(acosh); OF_ONE(asin); OF_ONE(asinh); OF_ONE(atan); OF_ONE(atanh); OF_ONE(ceil); OF_ONE(cos);
OF_ONE(cosh); OF_ONE(erf); OF_ONE(erfc); OF_ONE(exp); OF_ONE(exp2); OF_ONE(expm1); OF_ONE(fabs); OF_ONE(floor);
OF_ONE(log); OF_ONE(log10); OF_ONE(log1p); OF_ONE(log2); OF_ONE(nearbyint); OF_ONE(sin); OF_ONE(sinh); OF_ONE(sqrt);
OF_ONE(tan); OF_ONE(tanh); OF_ONE(trunc);
OF_TWO(atan2); OF_TWO(copysign); OF_TWO(fmod); OF_TWO(hypot); OF_TWO(pow);
// clang-format on

double fma(double, double, double);
float fmaf(float, float, float);
double ldexp(double, int);

#endif
