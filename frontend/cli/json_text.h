/* JSON and JSON Lines as json-c's trees, with syntax errors by line and column, and numbers as they were written. */
#ifndef SERRATE_CLI_JSON_TEXT_H
#define SERRATE_CLI_JSON_TEXT_H

#include "frontend/cli/number.h"

#include <json-c/json.h>

enum { JSON_MAX_DEPTH = 64 };

typedef struct json_document {
    json_object *root; /* NULL is JSON's null */
    int64_t *lines;    /* if set, `root` is a list of the text's values, and these are the lines where they start */
} json_document;

/* What is expected of a text. One with a value on each of several lines is JSON Lines in any case. */
enum {
    JSON_AS_LINES = 1,     /* a single value is a line too */
    JSON_MAY_BE_EMPTY = 2, /* it then has no lines */
};

bool document_parse(const char *text, unsigned expected, json_document *document, serrate_error *err);

bool document_read(const char *path, unsigned expected, json_document *document, serrate_error *err);

void document_release(json_document *document);

/* Whether `value`, a boolean or a number, was written as an integer or with a fraction or exponent. */
number_kind json_number_kind(json_object *value);

/* Stores a boolean or a number, as number_store() does. */
bool json_number_store(json_object *value, serrate_dtype dtype, void *values, int64_t index, serrate_error *err);

/* Whether `stored`, printed to as many digits as the boolean or number `value` was written with, is another number. */
bool json_number_is_rounded(json_object *value, double stored);

/* How much of json_object_get_string() is the number as it was written; at most `most`. */
int json_number_length(json_object *value, int most);

/* "null", "a list", "the string "x"" and so on, for messages. */
void json_describe(json_object *value, char *text, size_t size_bytes);

#endif
