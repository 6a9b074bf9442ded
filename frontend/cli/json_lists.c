/* Nested JSON lists as tensors: one walk checks the nesting and measures the lists, and a second stores the numbers. */
#include "frontend/cli/json_lists.h"

#include <inttypes.h>
#include <stdlib.h>

/* The lists found at one depth. */
typedef struct level {
    int64_t *offsets;
    int64_t list_count, capacity;
    bool lengths_differ;
} level;

typedef struct list_reader {
    const json_place *place;
    json_reading *reading;
    const tensor_shape *shape;
    level levels[SERRATE_MAX_RANK];
    int rank;
    bool rank_is_known; /* from the shape or from a number; until then, `rank` is the deepest nesting so far */
    bool has_numbers;
    number_kind widest;
    size_t index[SERRATE_MAX_RANK];
    int64_t stored_count;
    serrate_error *err;
} list_reader;

void json_prefix_place(const json_place *place, const size_t *index, int depth, serrate_error *err) {
    char path[JSON_MAX_DEPTH * sizeof "[4294967295]"] = "";
    bool has_line = place->lines && depth > 0;
    for (int dim = has_line, length = 0; dim < depth; dim++)
        length += snprintf(path + length, sizeof path - (size_t)length, "[%zu]", index[dim]);
    if (*place->name || *path)
        prefix_message(err, "%s%s", *place->name ? place->name : "element", path);
    if (has_line)
        prefix_message(err, "line %" PRId64, place->lines[index[0]]);
}

static bool fail_here(const list_reader *reader, int depth) {
    json_prefix_place(reader->place, reader->index, depth, reader->err);
    return false;
}

static bool fail_mixed_depths(const list_reader *reader, int depth, const char *found, const char *expected) {
    set_message(reader->err, "%s where %s should be: %s", found, expected,
                reader->shape ? "the depth of the lists does not match the shape" : "the lists have mixed depths");
    return fail_here(reader, depth);
}

static void level_add(level *level, int64_t length) {
    if (level->list_count + 2 > level->capacity) {
        level->capacity = (2 * level->capacity) + 16;
        level->offsets = allocated(realloc(level->offsets, (size_t)level->capacity * sizeof *level->offsets));
        level->offsets[0] = 0;
    }
    level->offsets[level->list_count + 1] = level->offsets[level->list_count] + length;
    level->lengths_differ |= length != level->offsets[1];
    level->list_count++;
}

static bool measure_number(list_reader *reader, json_object *value, int depth) {
    json_type type = json_object_get_type(value);
    if (type != json_type_boolean && type != json_type_int && type != json_type_double) {
        char found[64];
        json_describe(value, found, sizeof found);
        set_message(reader->err, "%s where a number or a list should be%s", found,
                    type == json_type_object ? "; name one of its fields with #FIELD after the file"
                    : type == json_type_null ? "; say what to do with --nulls drop, or --nulls 0"
                                             : "");
        return fail_here(reader, depth);
    }
    if (depth < reader->rank)
        return fail_mixed_depths(reader, depth, "a number", "a list");
    reader->rank_is_known = reader->has_numbers = true;
    number_kind kind = json_number_kind(value);
    if (kind > reader->widest)
        reader->widest = kind;
    return true;
}

static bool measure(list_reader *reader, json_object *value, int depth) {
    if (!json_object_is_type(value, json_type_array))
        return measure_number(reader, value, depth);
    if (depth == reader->rank && reader->rank_is_known)
        return fail_mixed_depths(reader, depth, "a list", "a number");
    if (depth == SERRATE_MAX_RANK) {
        set_message(reader->err, "a tensor has at most %d dimensions", SERRATE_MAX_RANK);
        return fail_here(reader, depth);
    }
    if (depth == reader->rank)
        reader->rank++;

    size_t length = json_object_array_length(value);
    int64_t size = reader->shape ? reader->shape->sizes[depth] : SERRATE_RAGGED;
    if (size != SERRATE_RAGGED && size != (int64_t)length) {
        set_message(reader->err, "a list of %zu where the shape says %" PRId64, length, size);
        return fail_here(reader, depth);
    }
    level_add(&reader->levels[depth], (int64_t)length);
    for (size_t i = 0; i < length; i++) {
        reader->index[depth] = i;
        if (!measure(reader, json_object_array_get_idx(value, i), depth + 1))
            return false;
    }
    return true;
}

static serrate_dtype inferred_dtype(const list_reader *reader) {
    if (!reader->has_numbers || reader->widest == NUMBER_REAL)
        return reader->reading->default_dtype;
    return reader->widest == NUMBER_BOOL ? SERRATE_BOOL : SERRATE_INT64;
}

static serrate_tensor *create_measured(const list_reader *reader, serrate_dtype dtype) {
    static const int64_t no_rows[] = {0};
    int64_t sizes[SERRATE_MAX_RANK];
    serrate_rows rows[SERRATE_MAX_RANK];
    serrate_layout layout = {.dtype = dtype, .rank = reader->rank, .sizes = sizes, .rows = rows};
    for (int dim = 0, ragged_count = 0; dim < reader->rank; dim++) {
        const level *level = &reader->levels[dim];
        const int64_t *offsets = level->offsets ? level->offsets : no_rows;
        if (reader->shape)
            sizes[dim] = reader->shape->sizes[dim];
        else
            sizes[dim] = level->lengths_differ ? SERRATE_RAGGED : offsets[level->list_count > 0];
        if (sizes[dim] == SERRATE_RAGGED) {
            rows[ragged_count++] = (serrate_rows){offsets, level->list_count + 1, SERRATE_INT64};
            layout.item_count = offsets[level->list_count];
        }
    }
    return create_tensor(layout, reader->err);
}

static void note_rounding(const list_reader *reader, json_object *value, serrate_dtype dtype, double stored) {
    json_reading *reading = reader->reading;
    if (*reading->rounding || !json_number_is_rounded(value, stored))
        return;
    char text[NUMBER_TEXT_BYTES];
    snprintf(reading->rounding, sizeof reading->rounding, "%s makes %.*s into %s", serrate_dtype_name(dtype),
             json_number_length(value, 60), json_object_get_string(value),
             number_format((number){NUMBER_REAL, .real = stored}, SERRATE_FLOAT64, text));
}

static bool store_number(list_reader *reader, json_object *value, const serrate_layout *layout) {
    int64_t index = reader->stored_count++;
    if (!json_number_store(value, layout->dtype, layout->data, index, reader->err))
        return fail_here(reader, reader->rank);
    if (!reader->reading->dtype && reader->widest == NUMBER_REAL && layout->dtype != SERRATE_FLOAT64)
        note_rounding(reader, value, layout->dtype, number_load(layout->dtype, layout->data, index).real);
    return true;
}

static bool store(list_reader *reader, json_object *value, int depth, const serrate_layout *layout) {
    if (depth == reader->rank)
        return store_number(reader, value, layout);
    for (size_t i = 0; i < json_object_array_length(value); i++) {
        reader->index[depth] = i;
        if (!store(reader, json_object_array_get_idx(value, i), depth + 1, layout))
            return false;
    }
    return true;
}

serrate_tensor *json_lists_to_tensor(const json_place *place, json_reading *reading, const tensor_shape *shape,
                                     serrate_error *err) {
    list_reader reader = {.place = place,
                          .reading = reading,
                          .shape = shape,
                          .rank = shape ? shape->rank : 0,
                          .rank_is_known = shape != NULL,
                          .err = err};
    serrate_tensor *tensor = NULL;
    if (measure(&reader, place->value, 0))
        tensor = create_measured(&reader, reading->dtype ? *reading->dtype : inferred_dtype(&reader));
    for (int dim = 0; dim < SERRATE_MAX_RANK; dim++)
        free(reader.levels[dim].offsets);
    if (!tensor)
        return NULL;
    serrate_layout layout = layout_of(tensor);
    if (store(&reader, place->value, 0, &layout))
        return tensor;
    serrate_tensor_release(tensor);
    return NULL;
}
