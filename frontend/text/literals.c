/* Python's number and string literals. Nothing here depends on the locale. */
#include "frontend/text/lexer.h"

#include "runtime/core/format.h"
#include "runtime/core/util.h"

#include <stdlib.h>
#include <string.h>

enum { NO_DIGIT = 36 };

static char lower_case(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Letters count on from ten. */
static int digit_value(char c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    return lower_case(c) >= 'a' && lower_case(c) <= 'z' ? lower_case(c) - 'a' + 10 : NO_DIGIT;
}

/* --- Numbers --- */

/* An underscore must have a digit after it. */
static const char *skip_digits(const char *at, int base) {
    while (digit_value(at[*at == '_']) < base)
        at += 1 + (*at == '_');
    return at;
}

static uint64_t integer_value(const char *start, const char *end, int base) {
    uint64_t value = 0;
    for (const char *at = start; at < end; at++)
        if (*at != '_' &&
            (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit_value(*at), &value)))
            return UINT64_MAX;
    return value;
}

static double real_value(arena *memory, const char *start, const char *end) {
    char *digits = arena_allocate(memory, (size_t)(end - start) + 1);
    for (char *out = digits; start < end; start++)
        if (*start != '_')
            *out++ = *start;
    return format_read_real(digits, NULL);
}

static const char *skip_fraction_and_exponent(const char *at) {
    if (*at == '.')
        at = digit_value(at[1]) < 10 ? skip_digits(at + 1, 10) : at + 1;
    if (lower_case(*at) != 'e')
        return at;
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    return digit_value(*exponent) < 10 ? skip_digits(exponent, 10) : at;
}

static bool starts_number(const char *at) {
    return digit_value(at[*at == '.']) < 10;
}

static bool starts_with_word(const char *at, const char *word) {
    size_t length = 0;
    while (word[length] && lower_case(at[length]) == word[length])
        length++;
    return !word[length];
}

const char *literal_read_float(arena *memory, const char *start, double *value) {
    static const char *const words[] = {"infinity", "inf", "nan"};
    const char *unsigned_part = start + (*start == '+' || *start == '-');
    const char *end = NULL;
    for (size_t i = 0; !end && i < COUNT_OF(words); i++)
        end = starts_with_word(unsigned_part, words[i]) ? unsigned_part + strlen(words[i]) : NULL;
    if (starts_number(unsigned_part))
        end = skip_fraction_and_exponent(skip_digits(unsigned_part, 10));
    if (end)
        *value = real_value(memory, start, end);
    return end;
}

static int base_of(const char *literal) {
    switch (*literal == '0' ? lower_case(literal[1]) : 0) {
    case 'b': return 2;
    case 'o': return 8;
    case 'x': return 16;
    default: return 10;
    }
}

bool lexer_read_number(lexer *lx) {
    if (!starts_number(lx->rest))
        return false;
    int base = base_of(lx->rest);
    const char *start = base == 10 ? lx->rest : lx->rest + 2;
    const char *digits_end = skip_digits(start, base);
    const char *end = base == 10 ? skip_fraction_and_exponent(digits_end) : digits_end;
    if (base == 10 && lower_case(*end) == 'j')
        LEXER_FAIL(lx, lx->token.place, "complex numbers are not supported");
    if (end == start || *end == '_' || digit_value(*end) != NO_DIGIT)
        LEXER_FAIL(lx, lx->token.place, "invalid number literal");

    lx->rest = end;
    lx->token.kind = end == digits_end ? TOKEN_INT : TOKEN_FLOAT;
    if (lx->token.kind == TOKEN_FLOAT) {
        lx->token.real = real_value(lx->memory, start, end);
        return true;
    }
    lx->token.integer = integer_value(start, end, base);
    if (base == 10 && *start == '0' && lx->token.integer != 0)
        LEXER_FAIL(lx, lx->token.place, "leading zeros are not permitted in an integer; octal begins with 0o");
    return true;
}

/* --- Strings --- */

typedef struct string_prefix {
    const char *letters;
    bool is_raw;
    token_kind kind;
} string_prefix;

static const string_prefix prefixes[] = {
    {"", false, TOKEN_STRING},        {"u", false, TOKEN_STRING},       {"r", true, TOKEN_STRING},
    {"b", false, TOKEN_OTHER_STRING}, {"br", true, TOKEN_OTHER_STRING}, {"rb", true, TOKEN_OTHER_STRING},
    {"f", false, TOKEN_OTHER_STRING}, {"fr", true, TOKEN_OTHER_STRING}, {"rf", true, TOKEN_OTHER_STRING},
};

static const string_prefix *prefix_at(const char *literal) {
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t length = strlen(prefixes[i].letters);
        if (starts_with_word(literal, prefixes[i].letters) && (literal[length] == '"' || literal[length] == '\''))
            return &prefixes[i];
    }
    return NULL;
}

/* Reads the escape whose backslash is at `at` and gives its size; or gives zero, if it is not one for an ASCII
 * character. Strings only ever name options, all of them ASCII, so the other escapes can stay as written. */
static int read_escape(const char *at, char *value) {
    static const char letters[] = "\\'\"abfnrtv";
    const char *letter = strchr(letters, at[1]);
    if (letter) {
        *value = "\\'\"\a\b\f\n\r\t\v"[letter - letters];
        return 2;
    }
    int hex_digits = at[1] == 'x' ? 2 : 4 * (at[1] == 'u') + 8 * (at[1] == 'U');
    int base = hex_digits ? 16 : 8;
    const char *start = at + (hex_digits ? 2 : 1);
    int count = 0;
    while (count < (hex_digits ? hex_digits : 3) && digit_value(start[count]) < base)
        count++;
    uint64_t code = integer_value(start, start + count, base);
    if (count < hex_digits || code == 0 || code > 0x7F)
        return 0;
    *value = (char)code;
    return (int)(start - at) + count;
}

static const char *string_value(const lexer *lx, const char *at, const char *end, bool is_raw) {
    char *value = arena_allocate(lx->memory, (size_t)(end - at) + 1);
    for (char *out = value; at < end;) {
        bool is_escape = *at == '\\' && !is_raw;
        if (is_escape && at[1] == '\n') {
            at += 2;
            continue;
        }
        int size = is_escape ? read_escape(at, out) : 0;
        if (size == 0)
            *out = *at++;
        at += size;
        out++;
    }
    return value;
}

bool lexer_read_string(lexer *lx) {
    const string_prefix *prefix = prefix_at(lx->rest);
    if (!prefix)
        return false;
    const char *quotes = lx->rest + strlen(prefix->letters);
    size_t quote_count = quotes[1] == quotes[0] && quotes[2] == quotes[0] ? 3 : 1;
    const char *end = quotes + quote_count;
    for (; strncmp(end, quotes, quote_count) != 0; end += *end == '\\' && end[1] ? 2 : 1)
        if (!*end || (*end == '\n' && quote_count == 1))
            LEXER_FAIL(lx, lx->token.place, "unterminated string literal");
    lx->token.kind = prefix->kind;
    lx->token.chars = string_value(lx, quotes + quote_count, end, prefix->is_raw);
    lx->rest = end + quote_count;
    return true;
}
