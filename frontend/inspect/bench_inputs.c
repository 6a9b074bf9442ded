/* Making up arguments for a signature. They are random, and the same on every run. */
#include "frontend/inspect/bench.h"

#include "frontend/text/signature.h"
#include "runtime/core/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INTEGER_LIMIT_WITHOUT_TABLES = 100 };

static const double longest_mean = 1e9;

typedef enum distribution { ROWS_EQUAL, ROWS_UNIFORM, ROWS_POISSON, ROWS_SKEWED, ROWS_HUGE } distribution;

static const char *const distribution_names[] = {[ROWS_EQUAL] = "equal",
                                                 [ROWS_UNIFORM] = "uniform",
                                                 [ROWS_POISSON] = "poisson",
                                                 [ROWS_SKEWED] = "skewed",
                                                 [ROWS_HUGE] = "huge"};

typedef struct maker {
    arena *arena;
    const serrate_bench_options *options;
    device *device;
    bench_inputs *inputs;
    const signature *signature;
    distribution distribution;
    double mean_length;
    int64_t room_bytes;
    unsigned short random[3];
} maker;

/* --- What was asked for --- */

static void read_distribution(maker *maker, const char *text) {
    const char *colon = strchr(text, ':');
    char *end = NULL;
    maker->mean_length = colon ? format_read_real(colon + 1, &end) : NAN;
    bool has_mean = colon && end != colon + 1 && !*end && maker->mean_length >= 0;
    for (size_t i = 0; has_mean && maker->mean_length <= longest_mean && i < COUNT_OF(distribution_names); i++) {
        maker->distribution = (distribution)i;
        if (strcmp(arena_format(maker->arena, "%.*s", (int)(colon - text), text), distribution_names[i]) == 0)
            return;
    }
    arena_fail(maker->arena, SERRATE_BAD_VALUE,
               "'%s' is no distribution of row lengths: write equal, uniform, poisson, skewed or huge, a colon, and a "
               "mean from 0 to %.0f, as in poisson:32",
               text, longest_mean);
}

static bool names_size(const signature *signature, const char *name) {
    for (int i = 0; i < signature->argument_count; i++)
        for (int dim = 0; dim < signature->parameters[i].type.rank; dim++)
            if (signature->size_names[i][dim] && strcmp(signature->size_names[i][dim], name) == 0)
                return true;
    return false;
}

static void check_sizes(const maker *maker) {
    for (int i = 0; i < maker->options->size_count; i++) {
        const serrate_value *size = &maker->options->sizes[i];
        if (!size->name || size->kind != SERRATE_KIND_INT || size->as.integer < 0)
            arena_fail(maker->arena, SERRATE_BAD_VALUE, "each size needs a name, and an integer that is not negative");
        if (!names_size(maker->signature, size->name))
            arena_fail(maker->arena, SERRATE_BAD_VALUE, "the signature has no size named '%s'", size->name);
        for (int earlier = 0; earlier < i; earlier++)
            if (strcmp(maker->options->sizes[earlier].name, size->name) == 0)
                arena_fail(maker->arena, SERRATE_BAD_VALUE, "the size '%s' is given twice", size->name);
    }
}

static int64_t size_of(const maker *maker, int argument, int dim) {
    const char *name = maker->signature->size_names[argument][dim];
    if (!name)
        return maker->signature->parameters[argument].sizes[dim];
    for (int i = 0; i < maker->options->size_count; i++)
        if (strcmp(maker->options->sizes[i].name, name) == 0)
            return maker->options->sizes[i].as.integer;
    arena_fail(maker->arena, SERRATE_BAD_VALUE, "the signature's size '%s' needs a value, such as %s=100000", name,
               name);
}

/* Linux grants more memory than it has, and ends the process once that is touched. */
static void claim_memory(maker *maker, int64_t count, int64_t item_bytes) {
    int64_t size_bytes = saturating_mul(count, item_bytes);
    if (size_bytes > maker->room_bytes)
        arena_fail(maker->arena, SERRATE_NO_MEMORY, "arguments of these sizes would fill over half of the memory");
    maker->room_bytes -= size_bytes;
}

/* --- Row lengths --- */

static double draw_normal(maker *maker) {
    double radius = sqrt(-2 * log1p(-erand48(maker->random)));
    return radius * cos(2 * M_PI * erand48(maker->random));
}

static double draw_poisson(maker *maker, double mean) {
    if (mean > 64) /* near enough, and it takes no time */
        return fmax(mean + (sqrt(mean) * draw_normal(maker)), 0);
    int count = 0;
    for (double product = exp(mean) * erand48(maker->random); product > 1; count++)
        product *= erand48(maker->random);
    return count;
}

static double draw_length(maker *maker, int64_t row, int64_t row_count) {
    double mean = maker->mean_length;
    switch (maker->distribution) {
    case ROWS_EQUAL: break;
    case ROWS_UNIFORM: return 2 * mean * erand48(maker->random);
    case ROWS_POISSON: return draw_poisson(maker, mean);
    case ROWS_SKEWED: return mean * exp((1.5 * draw_normal(maker)) - (1.5 * 1.5 / 2));
    case ROWS_HUGE: return draw_poisson(maker, mean / 2) + (row == row_count / 2 ? mean * (double)row_count / 2 : 0);
    }
    return mean;
}

/* Ragged dimensions with as many rows get the same ones, so that they broadcast together. */
static row_partition *rows_for(maker *maker, int64_t row_count) {
    bench_inputs *inputs = maker->inputs;
    for (int i = 0; i < inputs->rows.count; i++)
        if (inputs->rows.items[i]->last == row_count)
            return inputs->rows.items[i];
    claim_memory(maker, row_count, 2 * sizeof(int64_t));
    if (maker->mean_length * (double)row_count > (double)maker->room_bytes)
        claim_memory(maker, INT64_MAX, 1);
    int64_t *lengths = ARENA_NEW(maker->arena, int64_t, row_count);
    for (int64_t row = 0; row < row_count; row++) {
        double length = draw_length(maker, row, row_count);
        lengths[row] = (int64_t)length + (erand48(maker->random) < length - floor(length)); /* keeps the mean */
    }
    LIST_PUSH(maker->arena, inputs->rows, NULL);
    row_partition **made = &inputs->rows.items[inputs->rows.count - 1];
    serrate_error error;
    if (partition_from_lengths(lengths, row_count, 0, NULL, made, &error) != SERRATE_OK)
        arena_raise(maker->arena, &error);
    return *made;
}

/* --- Values --- */

/* Integers below this can index the first dimension of any dense float argument. */
static int64_t integer_limit(const maker *maker) {
    int64_t limit = INT64_MAX;
    for (int i = 0; i < maker->signature->argument_count; i++) {
        tensor_type type = maker->signature->parameters[i].type;
        if (type.rank > 0 && !type.ragged && dtype_is_float(type.dtype))
            limit = min_i64(limit, size_of(maker, i, 0));
    }
    return limit == INT64_MAX ? INTEGER_LIMIT_WITHOUT_TABLES : limit;
}

static void fill(maker *maker, serrate_tensor *tensor, int64_t count) {
    serrate_dtype dtype = tensor->type.dtype;
    double highest = fmin((double)integer_limit(maker), ldexp(1, dtype_bits(dtype) - 1)) - 1;
    for (int64_t i = 0; i < count; i++) {
        double fraction = erand48(maker->random);
        element value = fraction < 0.5;
        if (dtype_is_float(dtype))
            value = element_from_double(dtype, (2 * fraction) - 1);
        else if (dtype != SERRATE_BOOL) /* not zero, which could not divide */
            value = highest < 1 ? 0 : 1 + (int64_t)(fraction * highest);
        element_store(dtype, tensor->data, i, value);
    }
}

static void make_tensor(maker *maker, int argument, serrate_tensor **out) {
    tensor_type type = maker->signature->parameters[argument].type;
    int64_t sizes[SERRATE_MAX_RANK];
    row_partition *ragged[SERRATE_MAX_RANK] = {0};
    int64_t count = 1;
    for (int dim = 0; dim < type.rank; dim++) {
        sizes[dim] = size_of(maker, argument, dim);
        ragged[dim] = sizes[dim] == SERRATE_RAGGED ? rows_for(maker, count) : NULL;
        count = ragged[dim] ? partition_offset(ragged[dim], count) : saturating_mul(count, sizes[dim]);
    }
    claim_memory(maker, count, serrate_dtype_size(type.dtype));
    serrate_error error;
    if (tensor_allocate(type.dtype, type.rank, sizes, ragged, out, &error) != SERRATE_OK)
        arena_raise(maker->arena, &error);
    fill(maker, *out, count);
    if (tensor_move(out, maker->device, &error) != SERRATE_OK)
        arena_raise(maker->arena, &error);
}

void bench_inputs_make(arena *arena, const serrate_bench_options *options, device *device, bench_inputs *inputs) {
    signature_list signatures = signature_parse(arena, options->signature);
    if (signatures.count > 1)
        arena_fail(arena, SERRATE_BAD_VALUE, "a benchmark takes one dtype for each argument, not a set of them");
    maker maker = {arena,  options,          device,
                   inputs, signatures.items, .room_bytes = sysconf(_SC_PHYS_PAGES) * getpagesize() / 2};
    check_sizes(&maker);
    read_distribution(&maker, options->rows ? options->rows : "poisson:32");
    for (int i = 0; i < maker.signature->argument_count; i++) {
        LIST_PUSH(arena, inputs->values, maker.signature->arguments[i]);
        serrate_value *value = &inputs->values.items[i];
        if (value->kind == SERRATE_KIND_TENSOR)
            make_tensor(&maker, i, &value->as.tensor);
        else if (maker.signature->parameters[i].has_example)
            element_store(maker.signature->parameters[i].type.dtype, &value->as, 0,
                          maker.signature->parameters[i].bits);
        else if (value->kind == SERRATE_KIND_FLOAT)
            value->as.real = 0.5;
        else if (value->kind == SERRATE_KIND_INT)
            value->as.integer = 1;
        else
            value->as.boolean = true;
    }
}

void bench_inputs_release(bench_inputs *inputs) {
    for (int i = 0; i < inputs->values.count; i++)
        if (inputs->values.items[i].kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(inputs->values.items[i].as.tensor);
    for (int i = 0; i < inputs->rows.count; i++)
        partition_release(inputs->rows.items[i]);
    *inputs = (bench_inputs){0};
}
