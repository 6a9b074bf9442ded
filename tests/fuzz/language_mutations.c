/* Mutations that keep a kernel well formed. Random bytes alone seldom get past the parser. */
#include "runtime/core/dtype.h"
#include "runtime/core/util.h"
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PICK(choices, seed) (choices)[(size_t)rand_r(seed) % COUNT_OF(choices)]

static const char *const numbers[] = {
    "0",
    "1",
    "2",
    "3",
    "-1",
    "-2",
    "17",
    "257",
    "0.5",
    "1e39",
    "True",
    "None",
    "(0, 1)",
    "x.shape[0]",
    "x.size(-1)",
    "2147483648",
    "4294967296",
    "4611686018427387904",
    "9223372036854775807",
    "(-9223372036854775807 - 1)",
};

static const char *const suffixes[] = {
    "[None]", "[:, None]", "[..., None]", "[1:]",    "[:, :2]",  "[..., ::2]", "[0]",        "[:, -1]",    "[:0]",
    ".T",     ".long()",   ".half()",     ".bool()", ".sum(-1)", ".flip(-1)",  ".cumsum(1)", ".flatten()",
};

typedef struct draft {
    char *text;
    size_t size_bytes, capacity_bytes;
} draft;

static void replace(draft *draft, size_t start, size_t end, const char *with, size_t count) {
    if (draft->size_bytes - (end - start) + count > draft->capacity_bytes)
        return;
    memmove(draft->text + start + count, draft->text + end, draft->size_bytes - end);
    memcpy(draft->text + start, with, count);
    draft->size_bytes += count - (end - start);
}

static const char *any_function(unsigned *seed) {
    static int count = 1;
    while (serrate_function_name(count, NULL))
        count++;
    return serrate_function_name(rand_r(seed) % count, NULL);
}

static bool is_in_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

/* Swaps a function, a dtype or a number for another, or indexes a name. */
static void change_word(draft *draft, unsigned *seed) {
    size_t start = (size_t)rand_r(seed) % draft->size_bytes;
    while (start < draft->size_bytes && !is_in_word(draft->text[start]))
        start++;
    size_t end = start;
    while (start > 0 && is_in_word(draft->text[start - 1]))
        start--;
    while (end < draft->size_bytes && is_in_word(draft->text[end]))
        end++;
    if (end == draft->size_bytes)
        return;
    const char *word;
    if (isdigit((unsigned char)draft->text[start])) {
        word = PICK(numbers, seed);
    } else if (draft->text[end] == '(') {
        word = any_function(seed);
    } else if (!memchr(draft->text, '\n', start)) {
        word = serrate_dtype_name((serrate_dtype)(rand_r(seed) % DTYPE_COUNT));
    } else {
        word = PICK(suffixes, seed);
        start = end;
    }
    replace(draft, start, end, word, strlen(word));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t capacity_bytes, unsigned seed) {
    if (size_bytes == 0 || rand_r(&seed) % 3 == 0)
        return LLVMFuzzerMutate(data, size_bytes, capacity_bytes);
    draft draft = {(char *)data, size_bytes, capacity_bytes};
    change_word(&draft, &seed);
    return draft.size_bytes;
}

static const char keyword[] = "return ";

static const char *last_return(const char *text, size_t size_bytes) {
    for (size_t at = size_bytes; at-- > 0;)
        if (size_bytes - at > strlen(keyword) && memcmp(text + at, keyword, strlen(keyword)) == 0)
            return text + at;
    return NULL;
}

/* Composes two kernels: what the second returns is assigned to x, in one form of statement or another, before the first
 * returns. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_bytes, const uint8_t *second, size_t second_bytes,
                                 uint8_t *out, size_t capacity_bytes, unsigned seed) {
    static const char *const statements[][2] = {
        {"x = ", ""},
        {"x = ", ""},
        {"x = x + ", ""},
        {"x *= ", ""},
        {"y = ", ""},
        {"for k in range(2): x = ", ""},
        {"for k, y in enumerate(reversed(x)): x = x + y + ", "; continue"},
        {"if 0 < x.shape[0] < 3: x = ", "\n    elif x.ndim in (1, 2): x = -x"},
        {"x = stack([", " for k in zip((1, 2), x.shape) if k])"},
        {"x = sum(", " for k in range(2))"},
        {"x = vmap(lambda x: ", ")(x)"},
        {"y = [x]; y.append(", "); x = y.pop()"},
    };
    const char *outer = last_return((const char *)first, first_bytes);
    const char *inner = last_return((const char *)second, second_bytes);
    if (!outer || !inner || first_bytes > capacity_bytes)
        return 0;
    inner += strlen(keyword);
    char *expression = fuzz_take_line(&(fuzz_bytes){inner, second_bytes - (size_t)(inner - (const char *)second)});
    char line[512];
    const char *const *statement = PICK(statements, &seed);
    snprintf(line, sizeof line, "%s%.400s%s\n    ", statement[0], expression, statement[1]);
    free(expression);
    draft draft = {memcpy(out, first, first_bytes), first_bytes, capacity_bytes};
    size_t at = (size_t)(outer - (const char *)first);
    replace(&draft, at, at, line, strlen(line));
    return draft.size_bytes;
}
