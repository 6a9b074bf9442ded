/* Results as text. */
#include "frontend/cli/print.h"

#include "frontend/cli/files.h"
#include "frontend/cli/number.h"
#include "frontend/cli/tensors.h"

#include <inttypes.h>

enum { MAX_UNABRIDGED = 1000, EDGE_ITEMS = 3 };

typedef struct printer {
    serrate_layout layout;
    bool breaks_lines, abridges;
    FILE *out;
} printer;

static void print_separator(const printer *printer, int dim) {
    if (printer->breaks_lines && dim + 1 < printer->layout.rank)
        fprintf(printer->out, ",\n%*s", dim + 1, "");
    else
        fputs(", ", printer->out);
}

static void print_lists(const printer *printer, int dim, int64_t position) {
    const serrate_layout *layout = &printer->layout;
    if (dim == layout->rank) {
        char text[NUMBER_TEXT_BYTES];
        fputs(number_format(number_load(layout->dtype, layout->data, position), layout->dtype, text), printer->out);
        return;
    }
    int64_t start = layout_row_start(layout, dim, position);
    int64_t end = layout_row_start(layout, dim, position + 1);
    fputc('[', printer->out);
    for (int64_t item = start; item < end && !ferror(printer->out); item++) {
        if (item > start)
            print_separator(printer, dim);
        if (printer->abridges && item == start + EDGE_ITEMS && end - item > EDGE_ITEMS) {
            fputs("...", printer->out);
            item = end - EDGE_ITEMS - 1;
        } else {
            print_lists(printer, dim + 1, item);
        }
    }
    fputc(']', printer->out);
}

static void print_shape(const serrate_layout *layout, const char *ragged, FILE *out) {
    fputc('[', out);
    for (int dim = 0; dim < layout->rank; dim++) {
        fputs(dim ? ", " : "", out);
        if (layout->sizes[dim] == SERRATE_RAGGED)
            fputs(ragged, out);
        else
            fprintf(out, "%" PRId64, layout->sizes[dim]);
    }
    fputc(']', out);
}

/* Empty rows take room too. */
static bool is_large(const serrate_layout *layout) {
    for (int rank = 1; rank <= layout->rank; rank++)
        if (layout_position_count(layout, rank) > MAX_UNABRIDGED)
            return true;
    return false;
}

void print_readable(serrate_tensor *const *results, int count, FILE *out) {
    for (int i = 0; i < count; i++) {
        serrate_layout layout = layout_of(results[i]);
        fprintf(out, "%s%s", i ? "\n" : "", serrate_dtype_name(layout.dtype));
        print_shape(&layout, "*", out);
        fputc('\n', out);
        print_lists(&(printer){layout, .breaks_lines = true, .abridges = is_large(&layout), .out = out}, 0, 0);
        fputc('\n', out);
    }
}

void print_json(serrate_tensor *const *results, int count, bool with_version, FILE *out) {
    fputc('{', out);
    if (with_version)
        fprintf(out, "\"serrate_format\": %d, ", RESULT_FILE_VERSION);
    fputs("\"results\": [", out);
    for (int i = 0; i < count; i++) {
        serrate_layout layout = layout_of(results[i]);
        fprintf(out, "%s{\"dtype\": \"%s\", \"shape\": ", i ? ", " : "", serrate_dtype_name(layout.dtype));
        print_shape(&layout, "null", out);
        fputs(", \"data\": ", out);
        print_lists(&(printer){layout, .out = out}, 0, 0);
        fputc('}', out);
    }
    fputs("]}\n", out);
}

void print_json_lines(serrate_tensor *const *results, int count, FILE *out) {
    int64_t row_count = layout_of(results[0]).sizes[0];
    for (int64_t row = 0; row < row_count && !ferror(out); row++) {
        for (int i = 0; i < count; i++) {
            if (count > 1)
                fprintf(out, "%s\"%d\": ", i ? ", " : "{", i);
            print_lists(&(printer){layout_of(results[i]), .out = out}, 1, row);
        }
        fputs(count > 1 ? "}\n" : "\n", out);
    }
}
