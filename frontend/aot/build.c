/* serrate_library_build(): its steps in order, with the variants compiled side by side. */
#include "frontend/aot/build.h"

#include "runtime/core/threads.h"

#include <pthread.h>
#include <string.h>

typedef struct workshop {
    build *build;
    atomic_int next_variant;
    atomic_bool has_failed;
    pthread_mutex_t lock; /* for reporting progress */
    int done_count;
} workshop;

typedef struct assignment {
    const build *build;
    build_variant *variant;
    ir_graph graph;
} assignment;

static void make_variant(void *context) {
    assignment *at = context;
    arena_share_escape(&at->graph.arena, &at->variant->arena);
    build_describe_variant(at->build, at->variant);
    build_compile_variant(at->build, at->variant, &at->graph);
}

/* Variants are claimed in order, so the first to fail is the same in every run. */
static void make_variants(void *context) {
    workshop *shop = context;
    const build *build = shop->build;
    while (!atomic_load(&shop->has_failed)) {
        int number = atomic_fetch_add(&shop->next_variant, 1);
        if (number >= build->variants.count)
            return;
        assignment at = {build, build->variants.items[number]};
        if (arena_try(&at.variant->arena, make_variant, &at, &at.variant->failure) != SERRATE_OK)
            atomic_store(&shop->has_failed, true);
        ir_graph_clear(&at.graph);
        pthread_mutex_lock(&shop->lock);
        if (build->options.progress)
            build->options.progress(build->options.context, ++shop->done_count, build->variants.count);
        pthread_mutex_unlock(&shop->lock);
    }
}

static _Noreturn void fail_in(build *build, const build_variant *variant, serrate_status status, const char *reason) {
    const char *signature = variant->described.signature;
    arena_fail(&build->arena, status, "%s\nin %s", reason, signature ? signature : "a variant");
}

/* A kernel that refuses every choice of a signature's dtypes is more likely wrong than meant. */
static void check_variants(build *build) {
    bool *has_code = ARENA_NEW(&build->arena, bool, build->options.signature_count);
    for (int i = 0; i < build->variants.count; i++) {
        const build_variant *variant = build->variants.items[i];
        if (variant->failure.status != SERRATE_OK)
            fail_in(build, variant, variant->failure.status, variant->failure.message);
        has_code[variant->source] |= !variant->described.refusal;
    }
    for (int i = 0; i < build->variants.count && !build->options.keeps_refusals; i++) {
        const build_variant *variant = build->variants.items[i];
        if (!has_code[variant->source])
            fail_in(build, variant, variant->described.refusal_status, variant->described.refusal);
    }
}

static void add_text(build *build, const char *path, text contents) {
    LIST_PUSH(&build->arena, build->files, {path, contents.chars, contents.length});
}

static void assemble_project(build *build) {
    arena *arena = &build->arena;
    add_text(build, "manifest.json", build_write_manifest(build));
    add_text(build, arena_format(arena, "include/%s.h", build->options.name), build_write_header(build));
    add_text(build, "src/kernels.c", build_write_kernels(build));
    add_text(build, "src/answers.c", build_write_cases(build));
    build_add_runtime(build);
    for (int i = 0; i < build->variants.count; i++)
        for (int j = 0; j < build->variants.items[i]->objects.count; j++)
            LIST_PUSH(arena, build->files, build->variants.items[i]->objects.items[j]);
    add_text(build, "CMakeLists.txt", build_write_cmake(build));
}

typedef struct order {
    build build;
    const char *source;
    size_t size_bytes;
} order;

static void run_build(void *context) {
    order *given = context;
    build *build = &given->build;
    build_read_request(build, given->source, given->size_bytes);
    workshop shop = {build, .lock = PTHREAD_MUTEX_INITIALIZER};
    threads_run(build->variants.count, make_variants, &shop);
    check_variants(build);
    assemble_project(build);
    build_save(build);
}

static void give_warnings(const build *build) {
    for (int i = 0; i < build->variants.count && build->options.warn; i++) {
        const build_variant *variant = build->variants.items[i];
        const char *reason = variant->described.refusal ? variant->described.refusal : variant->selftest_gap;
        if (reason)
            build->options.warn(build->options.context, variant->described.signature, reason);
    }
}

serrate_status serrate_library_build(const char *text, size_t size_bytes, const serrate_build_options *options,
                                     serrate_error *err) {
    if (!options || options->struct_size < sizeof options->struct_size)
        return error_set(err, SERRATE_BAD_CALL, "the options are missing, or their struct_size is not set");
    if (size_bytes > 0)
        NEED(text, err);
    order given = {.source = text, .size_bytes = size_bytes};
    build *build = &given.build;
    COPY_SHARED_FIELDS(&build->options, options, options->struct_size);
    serrate_status status = arena_try(&build->arena, run_build, &given, err);
    if (status == SERRATE_OK)
        give_warnings(build);
    for (int i = 0; i < build->variants.count; i++)
        arena_clear(&build->variants.items[i]->arena);
    for (int i = 0; i < build->kernels.count; i++)
        serrate_kernel_destroy(build->kernels.items[i].parsed);
    arena_clear(&build->arena);
    return status;
}
