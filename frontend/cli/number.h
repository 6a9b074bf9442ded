/* One element of any dtype: loading it, storing it if it fits, and writing it as text. */
#ifndef SERRATE_CLI_NUMBER_H
#define SERRATE_CLI_NUMBER_H

#include "frontend/cli/support.h"

typedef enum number_kind { NUMBER_BOOL, NUMBER_INTEGER, NUMBER_REAL } number_kind;

typedef struct number {
    number_kind kind;
    __int128 integer; /* of a bool or an integer; wide enough for both int64 and uint64 */
    double real;
} number;

enum { NUMBER_TEXT_BYTES = 32 };

/* Looks up "float32" and so on; the message lists them all. */
bool dtype_parse(const char *name, serrate_dtype *dtype, serrate_error *err);

number_kind dtype_number_kind(serrate_dtype dtype);

number number_load(serrate_dtype dtype, const void *values, int64_t index);

/* Floats are rounded. False if the value would change in any other way: out of range, or a fraction as an integer. */
bool number_store(number value, serrate_dtype dtype, void *values, int64_t index);

/* JSON, with NaN and Infinity, in the fewest digits that read back as the same value of `dtype`. */
const char *number_format(number value, serrate_dtype dtype, char text[NUMBER_TEXT_BYTES]);

#endif
