/* Reading the metadata of Arrow's extension types. The runtime has no JSON library, and needs only lists of integers.
 */
#include "runtime/exchange/arrow_extension.h"

#include "runtime/core/error.h"
#include "runtime/core/util.h"

#include <inttypes.h>
#include <string.h>

/* Text that has no terminator. `at` is NULL if there is none. */
typedef struct chars {
    const char *at, *end;
} chars;

static bool chars_are(chars text, const char *word) {
    return text.at && (size_t)(text.end - text.at) == strlen(word) && memcmp(text.at, word, strlen(word)) == 0;
}

static int32_t take_count(const char **at) {
    int32_t count;
    memcpy(&count, *at, sizeof count);
    *at += sizeof count;
    return count > 0 ? count : 0;
}

static chars take_counted(const char **at) {
    int32_t size_bytes = take_count(at);
    *at += size_bytes;
    return (chars){*at - size_bytes, *at};
}

/* Metadata is a count of pairs, and then each key and value after its length. */
static chars find_metadata(const struct ArrowSchema *schema, const char *wanted) {
    const char *at = schema->metadata;
    for (int32_t left = at ? take_count(&at) : 0; left > 0; left--) {
        chars key = take_counted(&at);
        chars value = take_counted(&at);
        if (chars_are(key, wanted))
            return value;
    }
    return (chars){0};
}

bool arrow_is_extension(const struct ArrowSchema *schema, const char *name) {
    return chars_are(find_metadata(schema, "ARROW:extension:name"), name);
}

/* --- JSON --- */

/* The next character that is not a space, or zero at the end. */
static char peek(chars *json) {
    while (json->at < json->end && (unsigned char)*json->at <= ' ')
        json->at++;
    return json->at < json->end ? *json->at : (char)0;
}

static bool accept(chars *json, char wanted) {
    bool is_next = peek(json) == wanted;
    json->at += is_next;
    return is_next;
}

/* After the opening quote. */
static chars take_string(chars *json) {
    chars inside = {json->at, json->at};
    while (inside.end < json->end && *inside.end != '"')
        inside.end += *inside.end == '\\' && inside.end + 1 < json->end ? 2 : 1;
    json->at = inside.end + (inside.end < json->end);
    return inside;
}

/* The text from the value of the outermost object's `key` on. A null counts as missing. */
static chars find_member(chars json, const char *key) {
    for (int depth = 0; json.at && peek(&json);) {
        char next = *json.at++;
        depth += (next == '{' || next == '[') - (next == '}' || next == ']');
        if (next == '"' && chars_are(take_string(&json), key) && depth == 1 && accept(&json, ':'))
            return peek(&json) == 'n' ? (chars){0} : json;
    }
    return (chars){0};
}

/* Gives how many there are; or -1 for anything but a list of at most SERRATE_MAX_RANK natural numbers. */
static int read_numbers(chars json, int64_t *numbers) {
    if (!json.at || !accept(&json, '['))
        return -1;
    int count = 0;
    for (; !accept(&json, ']'); count++) {
        if (count == SERRATE_MAX_RANK || (count > 0 && !accept(&json, ',')) || peek(&json) < '0' || peek(&json) > '9')
            return -1;
        for (numbers[count] = 0; json.at < json.end && *json.at >= '0' && *json.at <= '9'; json.at++)
            numbers[count] = saturating_add(saturating_mul(numbers[count], 10), *json.at - '0');
    }
    return count;
}

/* --- arrow.fixed_shape_tensor --- */

/* Dimension `i` of the tensor is dimension `order[i]` of its storage. */
static bool read_order(chars json, int rank, int64_t *order) {
    chars listed = find_member(json, "permutation");
    for (int dim = 0; dim < rank; dim++)
        order[dim] = dim;
    if (listed.at && read_numbers(listed, order) != rank)
        return false;
    uint32_t seen = 0;
    for (int dim = 0; dim < rank; dim++)
        seen |= order[dim] < rank ? dim_bit((int)order[dim]) : 0;
    return seen == dims_before(rank);
}

serrate_status arrow_read_shape(const struct ArrowSchema *schema, int64_t list_size, arrow_shape *out,
                                serrate_error *err) {
    chars json = find_metadata(schema, "ARROW:extension:metadata");
    int64_t sizes[SERRATE_MAX_RANK];
    int64_t strides[SERRATE_MAX_RANK];
    int64_t order[SERRATE_MAX_RANK];
    *out = (arrow_shape){read_numbers(find_member(json, "shape"), sizes)};
    int64_t item_count = 1;
    for (int dim = out->rank - 1; dim >= 0; dim--) {
        strides[dim] = item_count;
        item_count = saturating_mul(item_count, sizes[dim]);
    }
    if (out->rank < 0 || item_count != list_size || !read_order(json, out->rank, order))
        return error_set(err, SERRATE_BAD_VALUE,
                         "an Arrow fixed-shape tensor of %" PRId64 " items needs a shape of at most %d dimensions "
                         "that holds that many, and any permutation must be of those, but its metadata is '%.*s'",
                         list_size, SERRATE_MAX_RANK - 1, json.at ? (int)min_i64(json.end - json.at, 200) : 0,
                         json.at ? json.at : "");
    for (int dim = 0; dim < out->rank; dim++) {
        out->sizes[dim] = sizes[order[dim]];
        out->strides[dim] = strides[order[dim]];
        out->is_permuted |= order[dim] != dim;
    }
    return SERRATE_OK;
}
