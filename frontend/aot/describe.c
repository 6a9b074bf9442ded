/* A variant's parameters as the runtime matches them, and the names that generated code knows it by. */
#include "frontend/aot/build.h"

#include "frontend/language/program.h"

#include <inttypes.h>
#include <string.h>

typedef LIST(const char *) name_list;

static int number_of_name(arena *arena, name_list *names, const char *name) {
    for (int i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return i;
    LIST_PUSH(arena, *names, name);
    return names->count - 1;
}

static const int64_t *describe_sizes(build_variant *variant, int index, name_list *names, text *title) {
    const ir_parameter *parameter = &variant->signature.parameters[index];
    int64_t *sizes = arena_copy(&variant->arena, parameter->sizes, sizeof parameter->sizes);
    text_append(title, "%s[", serrate_dtype_name(parameter->type.dtype));
    for (int dim = 0; dim < parameter->type.rank; dim++) {
        const char *name = variant->signature.size_names[index][dim];
        text_append(title, "%s", dim ? ", " : "");
        if (name)
            sizes[dim] = LIBRARY_FIRST_NAME - number_of_name(&variant->arena, names, name);
        if (sizes[dim] < 0)
            text_append(title, "%s", name ? name : "*");
        else
            text_append(title, "%" PRId64, sizes[dim]);
    }
    text_append(title, "]");
    return sizes;
}

static void describe_number(const library_parameter *parameter, text *title) {
    if (!parameter->is_constant)
        text_append(title, "%s", signature_number_type(parameter->kind));
    else if (parameter->kind == SERRATE_KIND_BOOL)
        text_append(title, "%s", parameter->constant ? "True" : "False");
    else
        ir_print_element(parameter->dtype, parameter->constant, title);
}

void build_describe_variant(const build *build, build_variant *variant) {
    const build_kernel *kernel = &build->kernels.items[variant->kernel];
    const signature *signature = &variant->signature;
    variant->parameters = ARENA_NEW(&variant->arena, library_parameter, signature->argument_count);
    name_list size_names = {0};
    text title = {&variant->arena};
    text_append(&title, "%s(", kernel->name);
    for (int i = 0; i < signature->argument_count; i++) {
        const ir_parameter *given = &signature->parameters[i];
        const char *keyword = signature->arguments[i].name;
        library_parameter *parameter = &variant->parameters[i];
        *parameter = (library_parameter){.name = keyword ? keyword : program_keyword_at(kernel->parsed, i),
                                         .position = keyword ? program_position_of(kernel->parsed, keyword) : i,
                                         .kind = signature->arguments[i].kind,
                                         .dtype = given->type.dtype,
                                         .rank = given->type.rank,
                                         .is_constant = given->has_example,
                                         .constant = given->bits};
        text_append(&title, "%s%s%s", i ? ", " : "", parameter->name ? parameter->name : "",
                    parameter->name ? "=" : "");
        if (given->is_number)
            describe_number(parameter, &title);
        else
            parameter->sizes = describe_sizes(variant, i, &size_names, &title);
    }
    text_append(&title, ")");
    variant->described =
        (library_variant){title.chars, signature->argument_count, size_names.count, variant->parameters};
}

const char *build_plan_symbol(arena *arena, const build *build, const build_variant *variant, int target,
                              library_plan_kind kind) {
    return arena_format(arena, "serrate_private_%s_v%dt%dp%d", build->options.name, variant->number, target, kind);
}

const char *build_kernel_symbol(arena *arena, const build *build, int kernel) {
    return arena_format(arena, "serrate_private_%s_k%d", build->options.name, kernel);
}
