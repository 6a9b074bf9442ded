/* Reading a build's options: its name, its targets, and the variants that its signatures ask for. */
#include "frontend/aot/build.h"

#include "frontend/language/program.h"
#include "frontend/text/lexer.h"

#include <string.h>

enum { MAX_NAME_BYTES = 40, MAX_VARIANTS = 1 << 14 };

/* CMake's own targets, and headers that the library's would hide from its users. */
static const char reserved_names[] =
    " all clean depend edit_cache help install list_install_components package package_source preinstall "
    "rebuild_cache test alloca assert complex ctype endian errno error features fenv float inttypes limits locale "
    "malloc math memory pthread sched setjmp signal stdarg stdatomic stdbool stddef stdint stdio stdlib string strings "
    "threads time unistd wchar ";

static bool is_identifier(const char *name) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return *name && !(*name >= '0' && *name <= '9') && name[strspn(name, allowed)] == '\0';
}

static void check_name(arena *arena, const char *name) {
    if (!is_identifier(name) || *name == '_' || strlen(name) > MAX_NAME_BYTES)
        arena_fail(arena, SERRATE_BAD_VALUE,
                   "'%.100s' cannot name a library: use a letter, then up to %d ASCII letters, digits and underscores",
                   name, MAX_NAME_BYTES - 1);
    if (strstr(reserved_names, arena_format(arena, " %s ", name)) || strncasecmp(name, "serrate", 7) == 0)
        arena_fail(arena, SERRATE_BAD_VALUE, "'%s' cannot name a library: C, CMake or Serrate uses that name", name);
}

/* Keeps the targets in order of level. */
static void add_target(build *build, const char *name) {
    target parsed;
    serrate_error error;
    if (target_parse(name, &parsed, &error) != SERRATE_OK)
        arena_raise(&build->arena, &error);
    parsed = target_ahead_of_time(&parsed);
    int place = 0;
    while (place < build->target_count && build->targets[place].level < parsed.level)
        place++;
    target *targets = &build->targets[place];
    if (place < build->target_count && targets->level == parsed.level &&
        (target_is_device(&parsed) || parsed.family == TARGET_C))
        arena_fail(&build->arena, SERRATE_BAD_VALUE, "the target lists %s twice", parsed.cpu);
    if (place < build->target_count && targets->level == parsed.level)
        arena_fail(&build->arena, SERRATE_UNSUPPORTED,
                   "a library tells CPUs apart only by their %s, so it cannot have both %s and %s",
                   parsed.family == TARGET_X86 ? "x86-64 levels" : "vector instructions",
                   *targets->tuning ? targets->tuning : targets->name, *parsed.tuning ? parsed.tuning : parsed.name);
    if (build->target_count == LIBRARY_MAX_TARGETS)
        arena_fail(&build->arena, SERRATE_UNSUPPORTED, "a library is for at most %d CPUs", LIBRARY_MAX_TARGETS);
    memmove(targets + 1, targets, (size_t)(build->target_count++ - place) * sizeof *targets);
    *targets = parsed;
}

/* Commas part CPUs, but also come before a CPU's features. */
static int cpu_length(const char *cpus) {
    size_t length = strcspn(cpus, ",");
    while (cpus[length] && (cpus[length + 1] == '+' || cpus[length + 1] == '-'))
        length += 1 + strcspn(cpus + length + 1, ",");
    return (int)length;
}

static void read_targets(build *build, const char *name) {
    const char *cpus = strchr(name, ':');
    int triple_length = (int)strcspn(name, ":");
    if (!cpus) {
        add_target(build, name);
        if (strcmp(name, "host") == 0 || build->targets[0].family != TARGET_X86)
            return;
        cpus = ":x86-64-v3,x86-64-v4";
    }
    while (*cpus) {
        int length = cpu_length(++cpus);
        add_target(build, arena_format(&build->arena, "%.*s:%.*s", triple_length, name, length, cpus));
        cpus += length;
    }
}

static void check_flags(build *build) {
    const target *machine = &build->targets[0];
    if (build->options.flags & ~(uint64_t)SERRATE_BUILD_FREESTANDING)
        arena_fail(&build->arena, SERRATE_BAD_VALUE, "the options have a flag that this release does not know");
    if (build_is_freestanding(build) && !machine->is_bare_metal && machine->family != TARGET_C)
        arena_fail(&build->arena, SERRATE_UNSUPPORTED,
                   "a freestanding library is for the target c or aarch64-none-elf, not %s", machine->triple);
    if (build_is_freestanding(build) && build->target_count > 1)
        arena_fail(&build->arena, SERRATE_UNSUPPORTED, "a freestanding library is for one CPU");
}

typedef struct reader {
    build *build;
    const char *source;
    size_t size_bytes;
    const char *last_def; /* its name, once a signature has needed it */
} reader;

static serrate_kernel *parse(const reader *reader, const char *name) {
    serrate_parse_options options = {sizeof options, reader->build->options.file_name, name};
    serrate_kernel *parsed;
    serrate_error error;
    if (serrate_kernel_parse(reader->source, reader->size_bytes, &options, &parsed, &error) != SERRATE_OK)
        arena_raise(&reader->build->arena, &error);
    return parsed;
}

static const char *last_def_name(reader *reader) {
    if (reader->last_def)
        return reader->last_def;
    char *name = arena_allocate(&reader->build->arena, LEXER_MAX_NAME_BYTES + 1);
    serrate_kernel *parsed = parse(reader, NULL);
    strncpy(name, program_kernel_name(parsed), LEXER_MAX_NAME_BYTES);
    serrate_kernel_destroy(parsed);
    return reader->last_def = name;
}

static int find_kernel(reader *reader, const char *name) {
    build *build = reader->build;
    name = name ? name : last_def_name(reader);
    for (int i = 0; i < build->kernels.count; i++)
        if (strcmp(build->kernels.items[i].name, name) == 0)
            return i;
    if (!is_identifier(name))
        arena_fail(&build->arena, SERRATE_BAD_SOURCE,
                   "'%s' cannot be part of a C function's name: use ASCII letters, digits and underscores", name);
    LIST_PUSH(&build->arena, build->kernels, {name});
    build->kernels.items[build->kernels.count - 1].parsed = parse(reader, name);
    return build->kernels.count - 1;
}

static int count_literals(const signature *signature) {
    int count = 0;
    for (int i = 0; i < signature->argument_count; i++) {
        const ir_parameter *parameter = &signature->parameters[i];
        count += parameter->has_example + dims_count(parameter->fixed | parameter->type.units);
    }
    return count;
}

/* Where several variants fit a call, the one with the most compiled in is the fastest, so it goes first. */
static void add_variant(build *build, build_variant draft) {
    if (build->variants.count == MAX_VARIANTS)
        arena_fail(&build->arena, SERRATE_BAD_VALUE, "a library has at most %d variants", MAX_VARIANTS);
    build_kernel *kernel = &build->kernels.items[draft.kernel];
    build_variant *variant = arena_copy(&build->arena, &draft, sizeof draft);
    LIST_PUSH(&build->arena, build->variants, variant);
    LIST_PUSH(&build->arena, kernel->variants, variant);
    build_variant **order = kernel->variants.items;
    int place = kernel->variants.count - 1;
    for (; place > 0 && count_literals(&order[place - 1]->signature) < count_literals(&draft.signature); place--) {
        order[place] = order[place - 1];
        order[place]->place = place;
    }
    order[place] = variant;
    variant->place = place;
}

static bool takes_tensor(const signature *signature) {
    for (int i = 0; i < signature->argument_count; i++)
        if (signature->arguments[i].kind == SERRATE_KIND_TENSOR)
            return true;
    return false;
}

static void add_signature(reader *reader, int number) {
    build *build = reader->build;
    const char *written = build->options.signatures[number];
    if (!written)
        arena_fail(&build->arena, SERRATE_BAD_CALL, "signature %d is NULL", number);
    signature_list choices = signature_parse(&build->arena, written);
    if (choices.items[0].argument_count > LIBRARY_MAX_VALUES)
        arena_fail(&build->arena, SERRATE_UNSUPPORTED, "a kernel of a library takes at most %d arguments, not %d",
                   LIBRARY_MAX_VALUES, choices.items[0].argument_count);
    if (build_is_for_device(build) && !takes_tensor(&choices.items[0]))
        arena_fail(&build->arena, SERRATE_UNSUPPORTED,
                   "a kernel runs on the GPU that its tensors are on, but '%.200s' takes no tensor", written);
    int kernel = find_kernel(reader, choices.items[0].kernel_name);
    LIST_PUSH(&build->arena, build->kernels.items[kernel].signatures, written);
    for (int i = 0; i < choices.count; i++)
        add_variant(build, (build_variant){build->variants.count, .kernel = kernel, .source = number,
                                           .signature = choices.items[i]});
}

void build_read_request(build *build, const char *source, size_t size_bytes) {
    const serrate_build_options *options = &build->options;
    if (!options->name || !options->folder || !*options->folder || !options->signatures || options->signature_count < 1)
        arena_fail(&build->arena, SERRATE_BAD_CALL, "a library needs a name, a folder and at least one signature");
    check_name(&build->arena, options->name);
    read_targets(build, options->target ? options->target : "host");
    check_flags(build);
    reader reader = {build, source, size_bytes};
    for (int i = 0; i < options->signature_count; i++)
        add_signature(&reader, i);
}
