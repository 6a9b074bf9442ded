/* NumPy's .npy format: a magic string, a version, the length of a header, the header as a Python dict, the values. */
#include "frontend/cli/npy.h"

#include "frontend/cli/files.h"
#include "frontend/cli/tensors.h"
#include "runtime/core/half.h"
#include "runtime/core/util.h"

#include <ctype.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "every target is little-endian");

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 1 << 20, HEADER_ALIGNMENT = 64 };

static const char magic[] = "\x93NUMPY";

static const char *const type_codes[] = {
#define DTYPE(id, name, bits, category, digits, traits, torch, cpp, arrow, numpy) [SERRATE_##id] = (numpy),
#include "runtime/core/dtypes.def"
#undef DTYPE
};

typedef struct npy_header {
    serrate_dtype dtype;
    bool is_big_endian, is_fortran_order;
    int rank;
    int64_t sizes[SERRATE_MAX_RANK];
    int64_t data_start;
} npy_header;

static bool read_bytes(FILE *file, void *bytes, size_t count, const char *part, serrate_error *err) {
    if (count == 0 || fread(bytes, 1, count, file) == count)
        return true;
    return FAIL(err, "is %s in its %s", ferror(file) ? "damaged or unreadable" : "truncated", part);
}

static bool parse_type(json_object *descr, npy_header *header, serrate_error *err) {
    if (!json_object_is_type(descr, json_type_string))
        return FAIL(err, "holds a structured array; save each field as an array of its own");
    const char *text = json_object_get_string(descr);
    const char *code = text + (*text && strchr("<>|=", *text));
    header->is_big_endian = *text == '>';
    for (size_t dtype = 0; dtype < COUNT_OF(type_codes); dtype++) {
        if (type_codes[dtype] && strcmp(code, type_codes[dtype]) == 0) {
            header->dtype = (serrate_dtype)dtype;
            return true;
        }
    }
    if (*code == 'O')
        return FAIL(err,
                    "holds pickled Python objects, which are never loaded; save ragged data as values and offsets");
    return FAIL(err, "has the NumPy dtype '%.20s', but only booleans, integers and floats of up to 64 bits can be read",
                text);
}

static bool parse_fields(json_object *dict, npy_header *header, serrate_error *err) {
    json_object *descr = json_object_object_get(dict, "descr");
    json_object *order = json_object_object_get(dict, "fortran_order");
    json_object *shape = json_object_object_get(dict, "shape");
    if (!descr || !json_object_is_type(order, json_type_boolean) || !json_object_is_type(shape, json_type_array))
        return FAIL(err, "has a damaged header: it should give descr, fortran_order and shape");
    if (json_object_array_length(shape) > SERRATE_MAX_RANK)
        return FAIL(err, "has %zu dimensions, but a tensor has at most %d", json_object_array_length(shape),
                    SERRATE_MAX_RANK);
    header->is_fortran_order = json_object_get_boolean(order);
    header->rank = (int)json_object_array_length(shape);
    for (int dim = 0; dim < header->rank; dim++) {
        json_object *size = json_object_array_get_idx(shape, (size_t)dim);
        header->sizes[dim] = json_object_get_int64(size);
        if (!json_object_is_type(size, json_type_int) || header->sizes[dim] < 0)
            return FAIL(err, "has a damaged header: dimension %d of its shape is not a size", dim);
    }
    return parse_type(descr, header, err);
}

/* json-c's lenient mode takes Python's quotes, booleans and trailing commas. That leaves tuples, and Python 2's 3L. */
static bool parse_dict(char *text, npy_header *header, serrate_error *err) {
    for (char *at = text; *at; at++) {
        if (*at == '(' || *at == ')')
            *at = *at == '(' ? '[' : ']';
        else if (isdigit((unsigned char)at[0]) && at[1] == 'L')
            at[1] = ' ';
    }
    json_object *dict = json_tokener_parse(text);
    bool ok = parse_fields(dict, header, err);
    json_object_put(dict);
    return ok;
}

static bool read_header(FILE *file, npy_header *header, serrate_error *err) {
    uint8_t start[MAGIC_BYTES + 2];
    if (!read_bytes(file, start, sizeof start, "header", err))
        return false;
    if (memcmp(start, magic, MAGIC_BYTES) != 0)
        return FAIL(err, "is not in the .npy format%s",
                    start[0] == 0x80 ? ", but a pickle, which is never loaded" : "");
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return FAIL(err, "has .npy version %d, but only 1 to 3 can be read", version);

    uint32_t length = 0;
    size_t length_bytes = version == 1 ? 2 : 4;
    if (!read_bytes(file, &length, length_bytes, "header", err))
        return false;
    if (length > MAX_HEADER_BYTES)
        return FAIL(err, "has a damaged header, said to take %" PRIu32 " bytes", length);
    header->data_start = (int64_t)(sizeof start + length_bytes + length);
    char *text = allocated(calloc(length + 1, 1));
    bool ok = read_bytes(file, text, length, "header", err) && parse_dict(text, header, err);
    free(text);
    return ok;
}

/* Before any memory is taken, so that a header cannot ask for more than the file holds. */
static bool check_size(const npy_header *header, int64_t size_bytes, serrate_error *err) {
    int64_t needed = serrate_dtype_size(header->dtype);
    for (int dim = 0; dim < header->rank; dim++)
        needed = saturating_mul(needed, header->sizes[dim]);
    int64_t present = size_bytes - header->data_start;
    return needed == present ||
           FAIL(err, "%s: its shape needs %" PRId64 "%s bytes of values, and it has %" PRId64,
                needed > present ? "is truncated" : "holds more than one array, or has a wrong header", needed,
                needed == INT64_MAX ? " or more" : "", present);
}

static void normalize_values(const npy_header *header, uint8_t *bytes, int64_t size_bytes) {
    int64_t width = serrate_dtype_size(header->dtype);
    if (header->dtype == SERRATE_BOOL)
        for (int64_t i = 0; i < size_bytes; i++)
            bytes[i] = bytes[i] != 0;
    if (!header->is_big_endian)
        return;
    for (int64_t start = 0; start < size_bytes; start += width) {
        for (int64_t low = start, high = start + width - 1; low < high; low++, high--) {
            uint8_t byte = bytes[low];
            bytes[low] = bytes[high];
            bytes[high] = byte;
        }
    }
}

static serrate_tensor *copy_from_fortran_order(serrate_layout layout, serrate_error *err) {
    int64_t strides[SERRATE_MAX_RANK] = {1};
    for (int dim = 1; dim < layout.rank; dim++)
        strides[dim] = strides[dim - 1] * layout.sizes[dim - 1];
    layout.strides = strides;
    return create_tensor(layout, err);
}

serrate_tensor *npy_read(FILE *file, int64_t size_bytes, serrate_error *err) {
    npy_header header = {0};
    if (!read_header(file, &header, err) || !check_size(&header, size_bytes, err))
        return NULL;
    serrate_tensor *stored =
        create_tensor((serrate_layout){.dtype = header.dtype, .rank = header.rank, .sizes = header.sizes}, err);
    if (!stored)
        return NULL;
    serrate_layout layout = layout_of(stored);
    int64_t value_bytes = size_bytes - header.data_start;
    serrate_tensor *tensor = NULL;
    if (read_bytes(file, layout.data, (size_t)value_bytes, "values", err)) {
        normalize_values(&header, layout.data, value_bytes);
        tensor = header.is_fortran_order && value_bytes > 0 ? copy_from_fortran_order(layout, err)
                                                            : serrate_tensor_retain(stored);
    }
    serrate_tensor_release(stored);
    return tensor;
}

serrate_tensor *npy_read_path(const char *path, serrate_error *err) {
    FILE *file = open_file(path, err);
    if (!file)
        return NULL;
    struct stat status = {0};
    fstat(fileno(file), &status);
    serrate_tensor *tensor = npy_read(file, status.st_size, err);
    fclose(file);
    return tensor;
}

static void write_header(const serrate_layout *array, serrate_dtype dtype, FILE *out) {
    char shape[SERRATE_MAX_RANK * sizeof "9223372036854775807, "] = "";
    for (int dim = 0, length = 0; dim < array->rank; dim++)
        length += snprintf(shape + length, sizeof shape - (size_t)length, "%" PRId64 ", ", array->sizes[dim]);
    char *dict = format_text("{'descr': '%c%s', 'fortran_order': False, 'shape': (%s), }",
                             serrate_dtype_size(dtype) == 1 ? '|' : '<', type_codes[dtype], shape);
    int64_t before = MAGIC_BYTES + 4;
    int length = (int)((ceil_div(before + (int64_t)strlen(dict) + 1, HEADER_ALIGNMENT) * HEADER_ALIGNMENT) - before);
    fprintf(out, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 0xFF, length >> 8, length - 1, dict);
    free(dict);
}

void npy_write(const serrate_layout *array, FILE *out) {
    int64_t count = layout_position_count(array, array->rank);
    bool is_widened = array->dtype == SERRATE_BFLOAT16;
    write_header(array, is_widened ? SERRATE_FLOAT32 : array->dtype, out);
    for (int64_t i = 0; is_widened && i < count; i++)
        fwrite(&(float){bfloat16_to_float(((const uint16_t *)array->data)[i])}, sizeof(float), 1, out);
    if (!is_widened && count > 0)
        fwrite(array->data, (size_t)serrate_dtype_size(array->dtype), (size_t)count, out);
}
