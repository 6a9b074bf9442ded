/* Numbers to and from text, with a decimal point whatever the host program's locale is. */
#ifndef SERRATE_RUNTIME_CORE_FORMAT_H
#define SERRATE_RUNTIME_CORE_FORMAT_H

#include <stdarg.h>
#include <stddef.h>

/* vsnprintf(), in the C locale. */
int format_list(char *out, size_t size_bytes, const char *format, va_list arguments);

/* strtod(), in the C locale. */
double format_read_real(const char *digits, char **end);

#endif
