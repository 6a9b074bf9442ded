/* The functions whose error is measured, each with a reference of higher precision. */
#ifndef SERRATE_TOOLS_ULP_FUNCTIONS_H
#define SERRATE_TOOLS_ULP_FUNCTIONS_H

typedef struct ulp_function {
    const char *name;
    const char *expression; /* in the kernel language, of x and perhaps y */
    int arity;
    long double (*exact)(long double x, long double y);
    double (*quick)(double x); /* unless NULL, a faster reference that is exact enough for float32 */
    /* Smaller results are measured in the ulp of this one. For formulas of PyTorch's that cancel or underflow early. */
    double floor;
} ulp_function;

extern const ulp_function ulp_functions[];
extern const int ulp_function_count;

/* NULL if there is none. */
const ulp_function *ulp_function_named(const char *name);

#endif
