/* Dropping or replacing JSON's nulls. What a null stands for shows only beside the other values of its column: all
 * those that lie at one depth, under the same field names. */
#include "frontend/cli/json_nulls.h"

#include <stdlib.h>
#include <string.h>

/* A place in a list or in an object. */
typedef struct cell {
    json_object *parent;
    const char *key; /* NULL in a list */
    size_t index;
    bool *is_dropped; /* the item of the nearest list that it is part of */
} cell;

static json_object *value_of(const cell *place) {
    return place->key ? json_object_object_get(place->parent, place->key)
                      : json_object_array_get_idx(place->parent, place->index);
}

static void put(const cell *place, json_object *value) {
    int failure = place->key ? json_object_object_add(place->parent, place->key, value)
                             : json_object_array_put_idx(place->parent, place->index, value);
    allocated(failure ? NULL : value);
}

static void clean_column(const cell *cells, size_t count, json_object *fill, int64_t *lines);

static void clean_lists(const cell *cells, size_t count, json_object *fill, int64_t *lines) {
    size_t item_count = 0;
    for (size_t i = 0; i < count; i++)
        item_count += json_object_is_type(value_of(&cells[i]), json_type_array)
                          ? json_object_array_length(value_of(&cells[i]))
                          : 0;
    cell *items = allocated(calloc(item_count + 1, sizeof *items));
    bool *drops = allocated(calloc(item_count + 1, sizeof *drops));
    for (size_t i = 0, next = 0; i < count; i++) {
        json_object *list = value_of(&cells[i]);
        for (size_t j = 0; json_object_is_type(list, json_type_array) && j < json_object_array_length(list);
             j++, next++)
            items[next] = (cell){list, NULL, j, &drops[next]};
    }
    clean_column(items, item_count, fill, NULL);
    for (size_t i = 0, kept = 0; i < item_count; i++) {
        kept = items[i].index == 0 ? 0 : kept;
        if (!drops[i]) {
            if (lines)
                lines[kept] = lines[i];
            json_object_array_put_idx(items[i].parent, kept++, json_object_get(value_of(&items[i])));
        }
        size_t length = items[i].index + 1;
        if (kept < length && length == json_object_array_length(items[i].parent))
            json_object_array_del_idx(items[i].parent, kept, length - kept);
    }
    free(items);
    free(drops);
}

static void clean_records(const cell *cells, size_t count, json_object *fill) {
    json_object *names = allocated(json_object_new_object());
    cell *fields = allocated(calloc(count + 1, sizeof *fields));
    size_t record_count = 0;
    for (size_t i = 0; i < count; i++) {
        json_object *record = value_of(&cells[i]);
        if (!json_object_is_type(record, json_type_object))
            continue;
        fields[record_count++] = (cell){record, .is_dropped = cells[i].is_dropped};
        json_object_object_foreach(record, name, unused) {
            (void)unused;
            json_object_object_add(names, name, NULL);
        }
    }
    json_object_object_foreach(names, name, unused) {
        (void)unused;
        for (size_t i = 0; i < record_count; i++)
            fields[i].key = name;
        clean_column(fields, record_count, fill, NULL);
    }
    json_object_put(names);
    free(fields);
}

static void clean_column(const cell *cells, size_t count, json_object *fill, int64_t *lines) {
    bool has_lists = false;
    bool has_records = false;
    for (size_t i = 0; i < count; i++) {
        has_lists |= json_object_is_type(value_of(&cells[i]), json_type_array);
        has_records |= json_object_is_type(value_of(&cells[i]), json_type_object);
    }
    for (size_t i = 0; i < count; i++) {
        if (value_of(&cells[i]))
            continue;
        if (has_lists)
            put(&cells[i], json_object_new_array());
        else if (fill)
            put(&cells[i], has_records ? json_object_new_object() : json_object_get(fill));
        else
            *cells[i].is_dropped = true;
    }
    if (has_lists)
        clean_lists(cells, count, fill, lines);
    if (has_records)
        clean_records(cells, count, fill);
}

/* NULL unless `policy` is a number. */
static json_object *parse_fill(const char *policy) {
    json_object *number = json_tokener_parse(policy);
    json_type type = json_object_get_type(number);
    if (type == json_type_boolean || type == json_type_int || type == json_type_double)
        return number;
    json_object_put(number);
    return NULL;
}

bool json_check_null_policy(const char *policy, serrate_error *err) {
    json_object *fill = parse_fill(policy);
    json_object_put(fill);
    return fill || strcmp(policy, "error") == 0 || strcmp(policy, "drop") == 0 ||
           FAIL(err, "--nulls takes error, drop or a number, not '%s'", policy);
}

void json_remove_nulls(json_object *root, int64_t *lines, const char *policy) {
    if (!policy || !root || strcmp(policy, "error") == 0)
        return;
    json_object *holder = allocated(json_object_new_array());
    json_object *fill = parse_fill(policy);
    cell whole = {holder, .is_dropped = &(bool){false}};
    put(&whole, json_object_get(root));
    clean_column(&whole, 1, fill, lines);
    json_object_put(fill);
    json_object_put(holder);
}
