/* Tiled products and attention against the interpreter, with sizes on both sides of each tile's and block's edges. */
#include "frontend/kernel/kernel.h"
#include "tests/support/differential.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/samples.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct tile_case {
    const char *expression; /* of a, b, c and d */
    /* A word for each argument and a letter for each size. M and N are ragged, with a longest row of m or n. */
    const char *shapes;
    serrate_dtype dtype;
    double tolerance; /* sums of whole numbers need none */
    int tiled_count;  /* stages */
    bool is_folded;   /* a GPU gives such a product no tiles */
} tile_case;

#define ATTEND "scaled_dot_product_attention"
#define BY_HEAD(t) #t ".transpose(1, 2)"

static tile_case cases[] = {
    {"relu(linear(a, b, c)) * 2 - a[:, :1].sum(1, keepdim=True)", "mk nk n", SERRATE_FLOAT32, 0, 1},
    {"a @ b", "mk kn", SERRATE_FLOAT32, 0, 1},
    {"a.T @ b", "km kn", SERRATE_FLOAT64, 0, 1},
    {"(a.T @ b.T).T + c", "km nk nm", SERRATE_FLOAT32, 0, 1},
    {"where(a[:, :1] > 2, inf, a).flip(0) @ where(b[:1] > 2, nan, b).flip(1)", "mk kn", SERRATE_FLOAT32, 0, 1},
    {"a[:, :, 0] @ b[:, :, 1]", "mkh knh", SERRATE_FLOAT32, 0, 1},
    {"a @ b", "mk kn", SERRATE_BFLOAT16, 0, 1},
    {ATTEND "(" BY_HEAD(a) ", " BY_HEAD(b) ", " BY_HEAD(c) ", is_causal=True, scale=0.05).transpose(1, 2)",
     "bMhk bMhk bMhn", SERRATE_FLOAT32, 2e-5, 1},
    {"linear(a, b) > 0", "mk nk", SERRATE_FLOAT16, 0, 1},
    {"baddbmm(c, a, b)", "bmk bkn bmn", SERRATE_FLOAT32, 0, 1},
    {"a @ b + c", "bMk kn n", SERRATE_FLOAT32, 0, 1},
    {"a @ b", "bMk bkn", SERRATE_FLOAT32, 0, 1},
    {"a.mT @ b", "bMk bMn", SERRATE_FLOAT32, 0, 1},
    {"a @ b.mT", "bMk bNk", SERRATE_FLOAT64, 0, 1},
    {"einsum('bmk,bmn->kn', a, b)", "bMk bMn", SERRATE_FLOAT32, 0, 1},
    {"einsum('mhk,khn->mn', a, b)", "mhk khn", SERRATE_FLOAT32, 0, 1},
    {"einsum('bmhk,hkn->bhmn', a, b)", "bmhk hkn", SERRATE_FLOAT32, 0, 1},
    {"relu(a @ b.T) @ c.T", "mk nk kn", SERRATE_FLOAT64, 0, 2},
    {"(a @ b.T).sum(1)", "bMk nk", SERRATE_FLOAT32, 0, 1, true},
    {"pad(a, (0, 0, 0, 1)).matmul(pad(b, (0, 0, 1, 0)).T).argmax(1)", "mk nk", SERRATE_FLOAT32, 0, 1, true},
    {"grad(lambda x, w: ((x @ w) * c).sum(), argnums=(0, 1))(a, b)", "bMk kn bMn", SERRATE_FLOAT32, 0, 2},
    {"linear(" ATTEND
     "(" BY_HEAD(a) ", " BY_HEAD(a) ", " BY_HEAD(a) ", scale=0.05).transpose(1, 2).flatten(2), b.flatten(1))",
     "bMhk nhk", SERRATE_FLOAT32, 1e-4, 2},
    {"(a @ b).transpose(0, 1).flatten(1)[:, 1::3] * 2", "hmk hkn", SERRATE_FLOAT32, 0, 1},
    {"softmax(a @ b.mT / 16, -1) @ c", "bMk bNk bNn", SERRATE_FLOAT64, 1e-13, 1},
    {ATTEND "(where(a[..., :1] > 2, nan, a), b, c, (d > 0) & (d[:, :1] < 3), scale=0.05)", "bmk bnk bnk mn",
     SERRATE_FLOAT32, 2e-5, 1},
    {ATTEND "(a, b, c, attn_mask=d, scale=0.05)", "mk nk nk mn", SERRATE_FLOAT32, 2e-5, 1},
    {ATTEND "(a, b, c, is_causal=True, scale=0.05)", "hmk hnk hnk", SERRATE_FLOAT16, 2e-3, 1},
    {ATTEND "(a, b, c, (positions(a, 0)[:, None] - positions(b, 0)).abs() < 9, scale=0.05)", "mk nk nk",
     SERRATE_FLOAT32, 2e-5, 1},
};

typedef struct sizes {
    int64_t of[26]; /* by letter */
} sizes;

static int64_t *size_of(sizes *all, char letter) {
    return &all->of[tolower(letter) - 'a'];
}

/* --- Arguments --- */

/* The longest row comes last, against the guard page. */
static serrate_rows ragged_rows(guarded_blocks *held, int64_t row_count, int64_t longest, char letter) {
    int64_t *offsets = guarded_blocks_add(held, row_count + 1, sizeof *offsets, false);
    offsets[0] = 0;
    for (int64_t row = 0; row < row_count; row++) {
        int64_t shorter = (row + (letter == 'N')) % 2 ? min_i64(longest, 5) : 0;
        offsets[row + 1] = offsets[row] + (row == row_count - 1 ? longest : shorter);
    }
    return (serrate_rows){offsets, row_count + 1, SERRATE_INT64};
}

/* Its items are whole numbers from -3 to 3, times `unit`. */
static serrate_value make_argument(const char *word, sizes *all, serrate_dtype dtype, double unit, int64_t seed) {
    guarded_blocks *held = guarded_blocks_create();
    int rank = (int)strcspn(word, " ");
    int64_t shape[SERRATE_MAX_RANK];
    serrate_rows rows = {0};
    serrate_layout layout = {sizeof layout, dtype, rank, shape};
    int64_t count = 1;
    for (int dim = 0; dim < rank; dim++) {
        shape[dim] = *size_of(all, word[dim]);
        if (isupper(word[dim])) {
            rows = ragged_rows(held, count, shape[dim], word[dim]);
            layout.rows = &rows;
            count = layout.item_count = ((const int64_t *)rows.offsets)[count];
            shape[dim] = SERRATE_RAGGED;
        } else {
            count *= shape[dim];
        }
    }
    layout.data = guarded_blocks_add(held, count, (size_t)serrate_dtype_size(dtype), seed % 4 == 0);
    for (int64_t at = 0; at < count; at++)
        element_store(dtype, layout.data, at,
                      element_from_double(dtype, unit * floor((3.5 * sample_noise((seed << 20) + at)) + 0.5)));
    serrate_value made = {SERRATE_KIND_TENSOR};
    serrate_error err;
    assert_ok(serrate_tensor_wrap(&layout, guarded_blocks_free, held, &made.as.tensor, &err), &err);
    return made;
}

typedef struct trial {
    const tile_case *tested;
    serrate_kernel *kernel;
    int count;
    serrate_value arguments[4];
} trial;

static trial start_trial(const tile_case *tested) {
    trial made = {tested, .count = 1};
    for (const char *at = tested->shapes; *at; at++)
        made.count += *at == ' ';
    char source[256];
    snprintf(source, sizeof source, "def f(%.*s): return %s", (3 * made.count) - 2, "a, b, c, d", tested->expression);
    made.kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    return made;
}

static void make_arguments(trial *run, sizes *all, double unit) {
    static int64_t seed;
    const char *word = run->tested->shapes;
    for (int i = 0; i < run->count; word += strcspn(word, " ") + 1)
        run->arguments[i++] = make_argument(word, all, run->tested->dtype, unit, ++seed);
}

static void release_arguments(trial *run) {
    for (int i = 0; i < run->count; i++)
        serrate_tensor_release(run->arguments[i].as.tensor);
}

static sizes sizes_of(int64_t m, int64_t k, int64_t n) {
    return (sizes){
        {['b' - 'a'] = m < 20 && k < 40 ? 4 : 2, ['h' - 'a'] = 2, ['m' - 'a'] = m, ['k' - 'a'] = k, ['n' - 'a'] = n}};
}

/* --- That there are tiles --- */

typedef struct compiling {
    const serrate_kernel *kernel;
    target machine;
    flat_call call;
    ir_graph graph;
    int tiled_count;
} compiling;

static void count_tiled_stages(void *context) {
    compiling *job = context;
    kernel_trace(job->kernel, &job->call, &job->graph);
    ir_program program = kernel_program(job->kernel, &job->graph, &job->machine);
    ir_compile(&program);
    for (int i = 0; i < program.stage_count; i++)
        job->tiled_count += program.stages[i].forms[FORM_PLAIN]->is_tiled;
}

static void every_target_gets_tiles(void **state) {
    static const char *const targets[] = {"x86_64:x86-64-v4", "x86_64:x86-64-v3", "aarch64-linux-gnu", "cuda", "spirv"};
    (void)state;
    for (const tile_case *tested = cases; tested < cases + COUNT_OF(cases); tested++) {
        trial run = start_trial(tested);
        sizes all = sizes_of(13, 12, 14);
        make_arguments(&run, &all, 1);
        for (size_t i = 0; i < COUNT_OF(targets); i++) {
            compiling job = {run.kernel};
            serrate_error err;
            assert_ok(target_parse(targets[i], &job.machine, &err), &err);
            assert_ok(flat_call_begin(&job.call, run.arguments, run.count, SERRATE_FLOAT32, &err), &err);
            assert_ok(arena_try(&job.graph.arena, count_tiled_stages, &job, &err), &err);
            if (job.tiled_count != (tested->is_folded && target_is_gpu(&job.machine) ? 0 : tested->tiled_count))
                fail_msg("%s has %d tiled stages for %s", tested->expression, job.tiled_count, targets[i]);
            ir_graph_clear(&job.graph);
            flat_call_end(&job.call);
        }
        release_arguments(&run);
        serrate_kernel_destroy(run.kernel);
    }
}

/* --- What they compute --- */

/* The sizes m, k and n. Vectors have 2 to 16 lanes, and panels up to 64 columns. Tiles have 4, 6 or 8 rows, bands 48,
 * and the blocks of a sweep 64. */
static const int64_t tile_edges[][3] = {
    {13, 12, 14}, {65, 5, 33}, {0, 12, 14}, {13, 0, 14}, {13, 12, 0}, {2, 33, 17}, {5, 31, 15}, {6, 32, 16},
    {7, 9, 31},   {47, 8, 17}, {48, 7, 19}, {49, 5, 32}, {12, 65, 8}, {8, 64, 9},  {9, 63, 7},  {7, 9, 129},
    {1, 20, 20},  {64, 6, 23}, {63, 7, 20}, {7, 8, 63},  {11, 7, 64}, {6, 9, 65},  {4, 17, 47},
};

/* A block has 128 to 1,024 steps, or 4,096 for up to 12 rows. It has up to 576 rows and up to 1,024 columns, and a
 * sweep up to 256 columns. */
static const int64_t block_edges[][3] = {
    {13, 512, 4},  {13, 513, 6},   {13, 1024, 5},  {14, 1025, 18}, {3, 4097, 11}, {257, 5, 26},
    {5, 5, 257},   {580, 1025, 2}, {13, 260, 450}, {13, 5, 1030},  {3, 9, 1030},  {12, 200, 7},
    {11, 193, 66}, {13, 128, 9},   {50, 129, 9},   {13, 256, 7},   {13, 257, 7},
};

/* A GPU's tile has 64 by 64 sums, and takes 16 steps at once. */
static const int64_t team_edges[][3] = {{65, 17, 9}, {15, 16, 65}, {13, 0, 14},  {64, 9, 17},
                                        {3, 33, 64}, {0, 12, 14},  {17, 65, 15}, {63, 7, 63}};

static void check_sizes(trial *run, const int64_t *edge) {
    sizes all = sizes_of(edge[0], edge[1], edge[2]);
    /* The interpreter would take long over the terms of these. */
    if (run->tested->tolerance > 0 && strchr(run->tested->shapes, 'M') && edge[0] * edge[0] * edge[1] > 150000)
        return;
    make_arguments(run, &all, 1);
    char about[256];
    snprintf(about, sizeof about, "%s, with m, k, n = %" PRId64 ", %" PRId64 ", %" PRId64, run->tested->expression,
             edge[0], edge[1], edge[2]);
    bool succeeds = differential_check(run->kernel, run->arguments, run->count, run->tested->tolerance, about);
    assert_true(succeeds || edge[0] * edge[1] * edge[2] == 0);
    release_arguments(run);
}

/* Unless the program is given an argument, each case takes only some of the edges that are slow to check. */
static bool takes_all_edges;

static void sweep(trial *run, const int64_t (*edges)[3], int edge_count, int usual_count) {
    int number = (int)(run->tested - cases);
    for (int i = 0; i < (takes_all_edges ? edge_count : usual_count); i++) {
        differential_cut_finely(i % 2 ? 200 : 0);
        check_sizes(run, edges[((number * 3) + i) % edge_count]);
    }
}

/* The first few widths are compiled in, and the rest share one variant. */
static void matches_the_interpreter(void **state) {
    const tile_case *tested = *state;
    assert_true(differential_use_target((int)(tested - cases) % DIFFERENTIAL_TARGET_COUNT) ||
                differential_use_target(0));
    trial run = start_trial(tested);
    if (getenv("SERRATE_TEST_DEVICE")) {
        sweep(&run, team_edges, 2, 2);
        sweep(&run, team_edges + 2, COUNT_OF(team_edges) - 2, 0);
    } else {
        sweep(&run, tile_edges, COUNT_OF(tile_edges), COUNT_OF(tile_edges));
        sweep(&run, block_edges, COUNT_OF(block_edges), 1);
    }
    serrate_kernel_destroy(run.kernel);
    memory_drain_pool();
}

static void keeps_its_bits_on_any_threads(void **state) {
    static const int counts[] = {1, 2, 3, 16};
    differential_use_target(0);
    differential_cut_finely(200);
    trial run = start_trial(*state);
    sizes all = sizes_of(270, run.tested->is_folded ? 20 : 1030, 70);
    make_arguments(&run, &all, 0.1);
    serrate_tensor *results[COUNT_OF(counts)][2] = {0};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        serrate_threads_set(counts[i]);
        int count;
        serrate_error err;
        assert_ok(serrate_kernel_call(run.kernel, run.arguments, run.count, results[i], 2, &count, &err), &err);
        for (int j = 0; j < count; j++)
            assert_same_bits(results[i][j], results[0][j]);
    }
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++)
        serrate_tensor_release(results[i / 2][i % 2]);
    release_arguments(&run);
    serrate_kernel_destroy(run.kernel);
}

int main(int argc, char **argv) {
    (void)argv;
    takes_all_edges = argc > 1;
    memory_use(&guarded_allocator);
    serrate_threads_set(3);
    struct CMUnitTest tests[1 + (2 * COUNT_OF(cases))] = {cmocka_unit_test(every_target_gets_tiles)};
    size_t count = 1;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[count++] = (struct CMUnitTest){cases[i].expression, matches_the_interpreter, .initial_state = &cases[i]};
    for (size_t i = 0; i < COUNT_OF(cases) && !getenv("SERRATE_TEST_DEVICE"); i++)
        tests[count++] =
            (struct CMUnitTest){cases[i].expression, keeps_its_bits_on_any_threads, .initial_state = &cases[i]};
    return run_sampled_tests("tiles", tests, count, NULL, NULL);
}
