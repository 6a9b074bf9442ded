/* JSON and JSON Lines as json-c's trees. */
#include "frontend/cli/json_text.h"

#include "frontend/cli/files.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t\r\n";

/* json-c clamps integers beyond 64 bits and drops the sign of -0, but it keeps the text of a float. So those integers
 * are given this exponent before it sees them, and are known by it afterwards. */
static const char integer_mark[] = "E-00";

static int64_t count_line_ends(const char *start, const char *end) {
    int64_t count = 0;
    for (const char *at = start; at < end; at++)
        count += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return count;
}

static bool fail_in_text(const char *text, const char *at, const char *reason, serrate_error *err) {
    int64_t column = 1;
    for (const char *before = at; before > text && before[-1] != '\n' && before[-1] != '\r'; before--)
        column += (before[-1] & 0xC0) != 0x80;
    return FAIL(err, "line %" PRId64 ", column %" PRId64 ": not valid JSON: %s", count_line_ends(text, at) + 1, column,
                reason);
}

static const char *skip_string(const char *quote) {
    const char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

static bool integer_needs_mark(const char *start) {
    errno = 0;
    bool is_negative_zero = *start == '-' && strtoll(start, NULL, 10) == 0;
    if (*start != '-')
        strtoull(start, NULL, 10);
    return is_negative_zero || errno == ERANGE;
}

/* Copies `text` with its integers marked. It also refuses the leading zeros that would make two numbers of 1,000. */
static bool mark_integers(const char *text, FILE *out, serrate_error *err) {
    const char *copied = text;
    for (const char *at = text; *at;) {
        const char *digits = at + (*at == '-');
        if (!isdigit((unsigned char)*digits)) {
            at = *at == '"' ? skip_string(at) : at + 1;
            continue;
        }
        if (digits[0] == '0' && isdigit((unsigned char)digits[1]))
            return fail_in_text(text, at, "a number starts with a zero; is the comma a thousands separator?", err);
        const char *end = digits + strspn(digits, "0123456789.eE+-");
        if (end == digits + strspn(digits, "0123456789") && integer_needs_mark(at)) {
            fwrite(copied, 1, (size_t)(end - copied), out);
            fputs(integer_mark, out);
            copied = end;
        }
        at = end;
    }
    fputs(copied, out);
    return !ferror(out) || FAIL(err, "does not fit in memory");
}

/* The end of the text before `at`, less its blanks. */
static const char *skip_blanks_back(const char *text, const char *at) {
    while (at > text && strchr(blanks, at[-1]))
        at--;
    return at;
}

static const char *likely_cause(const char *text, const char *at, enum json_tokener_error error) {
    const char *before = skip_blanks_back(text, at);
    if (!*at)
        return "the text ends in the middle of a value";
    if (strchr("]}", *at) && before > text && before[-1] == ',')
        return "a comma has no item after it";
    if (strchr("/#`", *at))
        return "comments and Markdown are not allowed";
    return *at == '\'' ? "strings take double quotes" : json_tokener_error_desc(error);
}

/* Parses the value at `*at`, and moves past it and the blanks after it. */
static bool parse_value(json_tokener *tokener, const char *text, const char *end, const char **at, json_object *values,
                        serrate_error *err) {
    json_tokener_reset(tokener);
    /* The zero byte tells json-c that a number at the very end is complete. */
    json_object *value = json_tokener_parse_ex(tokener, *at, (int)(end - *at) + 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    const char *stop = *at + json_tokener_get_parse_end(tokener);
    if (stop > end)
        stop = end;
    if (error != json_tokener_success)
        return fail_in_text(text, stop, likely_cause(text, stop, error), err);
    allocated(json_object_array_add(values, value) == 0 ? values : NULL);

    *at = stop + strspn(stop, blanks);
    return *at == end || count_line_ends(skip_blanks_back(text, stop), *at) > 0 ||
           fail_in_text(text, *at, "more follows the value", err);
}

static bool parse_values(const char *text, json_document *document, serrate_error *err) {
    const char *end = text + strlen(text);
    json_tokener *tokener = allocated(json_tokener_new_ex(JSON_MAX_DEPTH));
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);
    document->root = allocated(json_object_new_array());
    document->lines = allocated(calloc((size_t)count_line_ends(text, end) + 1, sizeof *document->lines));
    bool ok = true;
    int64_t line = 1;
    for (const char *counted = text, *at = text + strspn(text, blanks); ok && at < end;) {
        line += count_line_ends(counted, at);
        counted = at;
        document->lines[json_object_array_length(document->root)] = line;
        errno = 0;
        ok = parse_value(tokener, text, end, &at, document->root, err);
    }
    /* json-c 0.16 just stops when memory runs out, which looks like a syntax error. */
    if (!ok && errno == ENOMEM)
        set_message(err, "does not fit in memory; .npy and .npz files take much less");
    json_tokener_free(tokener);
    return ok;
}

/* Several values are JSON Lines. One is a document, unless it is meant as a single line. */
static bool settle_root(json_document *document, unsigned expected, serrate_error *err) {
    size_t count = json_object_array_length(document->root);
    if (count != 1)
        return count > 0 || (expected & JSON_MAY_BE_EMPTY) || FAIL(err, "is empty");
    json_object *value = json_object_array_get_idx(document->root, 0);
    if (expected & JSON_AS_LINES)
        return !json_object_is_type(value, json_type_array) ||
               !json_object_is_type(json_object_array_get_idx(value, 0), json_type_object) ||
               FAIL(err, "is one list of objects; if each object is a row, the name should end in .json");
    json_object_get(value);
    document_release(document);
    document->root = value;
    return true;
}

bool document_parse(const char *text, unsigned expected, json_document *document, serrate_error *err) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);

    *document = (json_document){0};
    char *marked = NULL;
    size_t size_bytes;
    FILE *memory = allocated(open_memstream(&marked, &size_bytes));
    bool ok = mark_integers(text, memory, err);
    fclose(memory);
    ok = ok && parse_values(allocated(marked), document, err) && settle_root(document, expected, err);
    free(marked);
    if (!ok)
        document_release(document);
    return ok;
}

bool document_read(const char *path, unsigned expected, json_document *document, serrate_error *err) {
    char *text = read_text_file(path, MAX_JSON_BYTES, err);
    bool ok = text && document_parse(text, expected, document, err);
    free(text);
    return ok;
}

void document_release(json_document *document) {
    json_object_put(document->root);
    free(document->lines);
    *document = (json_document){0};
}

/* The length of a value's text, less the mark that an integer may have. */
static int written_length(const char *text) {
    size_t length = strlen(text);
    size_t mark = strlen(integer_mark);
    bool is_marked = length > mark && strcmp(text + length - mark, integer_mark) == 0 && !strchr(text, '.');
    return (int)(is_marked ? length - mark : length);
}

number_kind json_number_kind(json_object *value) {
    if (!json_object_is_type(value, json_type_double))
        return json_object_is_type(value, json_type_boolean) ? NUMBER_BOOL : NUMBER_INTEGER;
    const char *text =
        json_object_get_userdata(value); /* where json-c keeps what it read; unset for NaN and Infinity */
    return text && text[written_length(text)] ? NUMBER_INTEGER : NUMBER_REAL;
}

int json_number_length(json_object *value, int most) {
    int length = written_length(json_object_get_string(value));
    return length < most ? length : most;
}

/* Zeros count, but for leading ones and those that end a fraction. */
static int count_significant_digits(const char *text) {
    const char *start = text + strspn(text, "-0.");
    const char *end = start + strspn(start, "0123456789.");
    while (strchr(text, '.') && end > start && end[-1] == '0')
        end--;
    return (int)(end - start) - (memchr(start, '.', (size_t)(end - start)) != NULL);
}

bool json_number_is_rounded(json_object *value, double stored) {
    double written = json_object_get_double(value);
    if (json_object_is_type(value, json_type_int))
        return (__int128)stored !=
               (written < 0 ? (__int128)json_object_get_int64(value) : json_object_get_uint64(value));
    if (stored == written || isnan(written))
        return false;
    int digit_count = count_significant_digits(json_object_get_userdata(value));
    /* The usual case, without printing: a change this small cannot reach the last of so few digits. */
    if (digit_count <= FLT_DIG && fabs(stored - written) < fabs(written) * 4e-7)
        return false;
    char text[NUMBER_TEXT_BYTES];
    snprintf(text, sizeof text, "%.*g", digit_count < DBL_DECIMAL_DIG ? digit_count : DBL_DECIMAL_DIG, stored);
    return strtod(text, NULL) != written;
}

bool json_number_store(json_object *value, serrate_dtype dtype, void *values, int64_t index, serrate_error *err) {
    number parsed = {.kind = NUMBER_INTEGER};
    bool is_exact = true;
    if (json_object_is_type(value, json_type_double)) {
        parsed = (number){.kind = NUMBER_REAL, .real = json_object_get_double(value)};
        /* Parsing has already turned 1e999 into infinity, and may have changed the last digits of a large integer. */
        is_exact = dtype_number_kind(dtype) == NUMBER_REAL ? !isinf(parsed.real) || !json_object_get_userdata(value)
                                                           : fabs(parsed.real) < 0x1p53;
    } else if (json_object_get_int64(value) < 0) {
        parsed.integer = json_object_get_int64(value);
    } else {
        parsed.integer = json_object_get_uint64(value);
    }
    if (is_exact && number_store(parsed, dtype, values, index))
        return true;
    return FAIL(err, "%.*s does not fit %s", json_number_length(value, 400), json_object_get_string(value),
                serrate_dtype_name(dtype));
}

void json_describe(json_object *value, char *text, size_t size_bytes) {
    static const char *const names[] = {
        [json_type_null] = "null",    [json_type_boolean] = "a boolean", [json_type_double] = "a number",
        [json_type_int] = "a number", [json_type_object] = "an object",  [json_type_array] = "a list",
    };
    if (json_object_is_type(value, json_type_string))
        snprintf(text, size_bytes, "the string %.40s",
                 json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
    else
        snprintf(text, size_bytes, "%s", names[json_object_get_type(value)]);
}
