/* Numbers to and from text, in the C locale. */
#include "runtime/core/format.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static locale_t plain;

static void make_plain(void) {
    plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* Only this thread is affected. Returns the locale that it had. */
static locale_t use_plain(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain);
    return uselocale(plain);
}

int format_list(char *out, size_t size_bytes, const char *format, va_list arguments) {
    locale_t before = use_plain();
    int length = vsnprintf(out, size_bytes, format, arguments);
    uselocale(before);
    return length;
}

double format_read_real(const char *digits, char **end) {
    locale_t before = use_plain();
    double value = strtod(digits, end);
    uselocale(before);
    return value;
}
