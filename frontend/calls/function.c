/* The names of functions. */
#include "frontend/calls/function.h"

#include <ctype.h>
#include <string.h>

static const char method_prefix[] = "Tensor.";

const char *function_short_name(const char *name) {
    return strncmp(name, method_prefix, strlen(method_prefix)) == 0 ? name + strlen(method_prefix) : name;
}

bool function_is_identifier(const char *name) {
    return isalpha((unsigned char)name[0]);
}
