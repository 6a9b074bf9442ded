/* Reading the type that an argument is stated to have, and giving a tensor its dimensions. */
#include "frontend/cli/stated_type.h"

#include "frontend/cli/number.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* --- Text --- */

/* Reads one dimension and the blanks around it. */
static bool parse_size(const char **at, int64_t *size) {
    const char *start = *at + strspn(*at, " ");
    char *end = (char *)start + name_length(start);
    *size = ANY_SIZE;
    errno = 0;
    if (*start == '*') {
        *size = SERRATE_RAGGED;
        end++;
    } else if (isdigit((unsigned char)*start)) {
        *size = strtoll(start, &end, 10);
    }
    *at = end + strspn(end, " ");
    return end > start && !errno;
}

static bool parse_shape(const char *text, tensor_shape *shape, serrate_error *err) {
    const char *at = text + 1 + strspn(text + 1, " ");
    bool ok = true;
    while (ok && *at != ']') {
        if (shape->rank == SERRATE_MAX_RANK)
            return FAIL(err, "a tensor has at most %d dimensions", SERRATE_MAX_RANK);
        ok = parse_size(&at, &shape->sizes[shape->rank++]) && (*at == ',' || *at == ']');
        at += *at == ',';
    }
    if (!ok || strcmp(at, "]") != 0)
        return FAIL(err, "%.60s: write dimensions as in [n,*,64], each a name, * for a ragged one, or a size", text);
    return shape->sizes[0] != SERRATE_RAGGED || FAIL(err, "%.60s: the first dimension cannot be ragged", text);
}

bool stated_type_parse(const char *text, stated_type *type, serrate_error *err) {
    size_t length = strcspn(text, "[");
    *type = (stated_type){.has_dtype = *text != '[', .has_shape = text[length] == '['};
    char *name = allocated(strndup(text, length));
    bool ok = !type->has_dtype || dtype_parse(name, &type->dtype, err);
    free(name);
    return ok && (!type->has_shape || parse_shape(text + length, &type->shape, err));
}

char *stated_shape_text(const tensor_shape *shape) {
    char sizes[SERRATE_MAX_RANK * sizeof "9223372036854775807,"] = "";
    for (int dim = 0, length = 0; dim < shape->rank; dim++) {
        int64_t size = shape->sizes[dim];
        if (size >= 0)
            length += snprintf(sizes + length, sizeof sizes - (size_t)length, ",%" PRId64, size);
        else
            length += snprintf(sizes + length, sizeof sizes - (size_t)length, ",%c", size == ANY_SIZE ? 'n' : '*');
    }
    return format_text("[%s]", sizes + (shape->rank > 0));
}

/* --- Tensors --- */

static bool fail_to_match(const serrate_layout *from, const tensor_shape *wanted, serrate_error *err) {
    tensor_shape found = shape_of(from);
    char *found_text = stated_shape_text(&found);
    char *wanted_text = stated_shape_text(wanted);
    set_message(err, "has the shape %s, which does not match %s", found_text, wanted_text);
    free(wanted_text);
    free(found_text);
    return false;
}

/* Sets `*size` to the length that all rows of the ragged dimension `dim` have. */
static bool find_common_length(const serrate_layout *from, int dim, int64_t *size, serrate_error *err) {
    int64_t row_count = layout_position_count(from, dim);
    if (row_count > 0)
        *size = layout_row_start(from, dim, 1);
    for (int64_t row = 1; row < row_count; row++) {
        int64_t length = layout_row_start(from, dim, row + 1) - layout_row_start(from, dim, row);
        if (length != *size)
            return FAIL(err,
                        "dimension %d is not regular: row 0 has length %" PRId64 ", and row %" PRId64 " has %" PRId64
                        "; write * for a ragged one",
                        dim, *size, row, length);
    }
    return true;
}

/* Lists with nothing in them do not show how deep they would go, so they may have any further dimensions. */
static bool choose_sizes(const serrate_layout *from, const tensor_shape *wanted, int64_t *sizes, serrate_error *err) {
    if (from->rank > wanted->rank || (from->rank < wanted->rank && layout_position_count(from, from->rank) > 0))
        return fail_to_match(from, wanted, err);
    for (int dim = 0; dim < wanted->rank; dim++) {
        sizes[dim] = wanted->sizes[dim] == ANY_SIZE ? 0 : wanted->sizes[dim];
        if (sizes[dim] == SERRATE_RAGGED || dim >= from->rank)
            continue;
        if (from->sizes[dim] != SERRATE_RAGGED)
            sizes[dim] = from->sizes[dim];
        else if (!find_common_length(from, dim, &sizes[dim], err))
            return false;
        if (wanted->sizes[dim] != ANY_SIZE && sizes[dim] != wanted->sizes[dim])
            return fail_to_match(from, wanted, err);
    }
    return true;
}

/* Their offsets are for free(). */
static serrate_rows rows_of(const serrate_layout *from, int dim) {
    int64_t row_count = dim < from->rank ? layout_position_count(from, dim) : 0;
    int64_t *offsets = allocated(calloc((size_t)row_count + 1, sizeof *offsets));
    for (int64_t row = 1; row <= row_count; row++)
        offsets[row] = layout_row_start(from, dim, row);
    return (serrate_rows){offsets, row_count + 1, SERRATE_INT64};
}

bool stated_shape_apply(const tensor_shape *shape, serrate_tensor **tensor, serrate_error *err) {
    serrate_layout from = layout_of(*tensor);
    int64_t sizes[SERRATE_MAX_RANK];
    if (!choose_sizes(&from, shape, sizes, err))
        return false;
    if (from.rank == shape->rank &&
        (from.rank == 0 || memcmp(from.sizes, sizes, (size_t)from.rank * sizeof *sizes) == 0))
        return true;

    serrate_rows rows[SERRATE_MAX_RANK];
    serrate_layout to = {.dtype = from.dtype, .rank = shape->rank, .sizes = sizes, .rows = rows, .data = from.data};
    int ragged_count = 0;
    for (int dim = 0; dim < to.rank; dim++) {
        if (sizes[dim] != SERRATE_RAGGED)
            continue;
        rows[ragged_count++] = rows_of(&from, dim);
        to.item_count = dim < from.rank ? layout_position_count(&from, dim + 1) : 0;
    }
    serrate_tensor *changed = create_tensor(to, err);
    for (int level = 0; level < ragged_count; level++)
        free((void *)rows[level].offsets);
    return replace_tensor(tensor, changed);
}
