/* A build of an ahead-of-time library, as its steps share it. All of them run under arena_try(). */
#ifndef SERRATE_FRONTEND_AOT_BUILD_H
#define SERRATE_FRONTEND_AOT_BUILD_H

#include "frontend/kernel/kernel.h"
#include "frontend/text/signature.h"
#include "runtime/aot/library.h"

#include <serrate/build.h>

typedef struct build_file {
    const char *path; /* within the project */
    const void *bytes;
    size_t size_bytes;
} build_file;

typedef LIST(build_file) build_files;

typedef struct build_kernel {
    const char *name;
    serrate_kernel *parsed;
    LIST(const char *) signatures; /* with their sets */
    LIST(struct build_variant *) variants;
} build_kernel;

typedef struct build_result {
    tensor_type type;
    int argument; /* the written one that it is, or PLAN_NONE */
} build_result;

typedef struct build_variant {
    int number; /* in the library */
    int place;  /* among its kernel's variants */
    int kernel; /* its number */
    int source; /* which of the options' signatures it comes from */
    signature signature;

    /* Each variant is compiled on one thread, into an arena of its own. */
    arena arena;
    serrate_error failure;
    library_variant described; /* but for its plans */
    library_parameter *parameters;
    bool has_plan[LIBRARY_PLAN_KINDS];
    bool sorts;
    LIST(build_result) results;
    build_files objects;
    text plans, cases;        /* C */
    const char *selftest_gap; /* why it has no answers to check, or NULL */
} build_variant;

typedef struct build {
    serrate_build_options options;
    arena arena;
    int target_count;
    target targets[LIBRARY_MAX_TARGETS];
    LIST(build_kernel) kernels;
    LIST(build_variant *) variants;
    build_files files;
} build;

static inline bool build_is_for_device(const build *build) {
    return target_is_device(&build->targets[0]);
}

static inline bool build_is_freestanding(const build *build) {
    return (build->options.flags & SERRATE_BUILD_FREESTANDING) || build->targets[0].is_bare_metal;
}

/* --- What to build (request.c) --- */

/* Checks the options, and lists the targets, kernels and variants. */
void build_read_request(build *build, const char *source, size_t size_bytes);

/* --- One variant --- */

/* Fills in its parameters, and names it (describe.c). */
void build_describe_variant(const build *build, build_variant *variant);

/* Compiles its plans, and records their answers (compile.c). `graph` is for scratch, and the caller's to clear. */
void build_compile_variant(const build *build, build_variant *variant, ir_graph *graph);

/* Adds its selftest's cases (answers.c). `graph` is the variant's, as far as it could be traced, and is cleared. */
void build_record_answers(const build *build, build_variant *variant, ir_graph *graph);

/* Appends a C definition of `plan`, named `symbol` like its stages' functions or its image (plan_source.c). */
void build_write_plan(const plan *plan, const ir_program *program, const char *symbol, text *out);

/* Appends the library_sizes_fn of that plan, named `symbol` and "_sizes" (sizes_source.c). */
void build_write_sizes(const ir_program *program, const char *symbol, text *out);

/* The C file that holds the PTX or SPIR-V of that plan (plan_source.c). */
text build_write_code(arena *arena, const char *symbol, const char *bytes, size_t size_bytes);

/* What the C of a library calls a plan, and a kernel. */
const char *build_plan_symbol(arena *arena, const build *build, const build_variant *variant, int target,
                              library_plan_kind kind);
const char *build_kernel_symbol(arena *arena, const build *build, int kernel);

/* --- The project --- */

#define BUILD_NOTICE "Written by `serrate build`, which replaces it."

/* Those of a serrate_library_fn. */
#define BUILD_FUNCTION_PARAMETERS \
    "\n    const serrate_value *arguments, int argument_count, serrate_tensor **results, int result_capacity," \
    "\n    const serrate_call_options *options, serrate_error *err"

/* Each gives one file's text. */
text build_write_header(build *build);   /* documents.c */
text build_write_manifest(build *build); /* documents.c */
text build_write_kernels(build *build);  /* sources.c */
text build_write_cases(build *build);    /* sources.c */
text build_write_cmake(build *build);    /* sources.c */

/* How the manifest of every build of this name starts. */
const char *build_manifest_start(build *build);

/* The runtime's sources, which are compiled in. The list ends with a row of zeros. */
extern const build_file build_runtime_files[];

/* Whether it needs runtime/sort/, once its variants are compiled (runtime_source.c). */
bool build_needs_fast_sorts(const build *build);

/* Whether the library needs one of those; and adding all that it does to its files (runtime_source.c). */
bool build_has_runtime_file(const build *build, const char *path);
void build_add_runtime(build *build);

/* Writes `build->files`, of which the manifest is first and CMakeLists.txt last, to the folder (folder.c). */
void build_save(build *build);

/* --- Literals (quote.c) --- */

/* Each gives a literal of its language; for NULL, its null. */
const char *quote_c(arena *arena, const char *chars);
const char *quote_json(arena *arena, const char *chars);
const char *quote_int64(arena *arena, int64_t value); /* C */

/* Appends a C string of any bytes, over as many lines as it takes. */
void quote_bytes(text *out, const char *bytes, size_t size_bytes);

/* Appends a C array, or NULL for an empty one. */
void quote_sizes(text *out, const int64_t *sizes, int count);

#endif
