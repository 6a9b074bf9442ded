/* The names of functions. */
#include "frontend/calls/function.h"

#include <ctype.h>
#include <string.h>

const char *function_short_name(const char *name) {
    const char *dot = function_is_identifier(name) ? strchr(name, '.') : NULL;
    return dot && function_is_identifier(dot + 1) ? dot + 1 : name;
}

bool function_is_identifier(const char *name) {
    return isalpha((unsigned char)name[0]);
}

bool function_is_in(const char *name, const char *qualifier) {
    size_t length = strlen(qualifier);
    return strncmp(name, qualifier, length) == 0 && name[length] == '.';
}
