/* The generated files that say what a library has: its header for people, and its manifest for tools. */
#include "frontend/aot/build.h"

enum { MANIFEST_VERSION = 1 };

/* --- The header --- */

static const char *parameter_label(arena *arena, const build_variant *variant, int index) {
    const char *name = variant->parameters[index].name;
    return name ? name : arena_format(arena, "argument %d", index);
}

static void describe_result(text *out, const build_variant *variant, const build_result *result) {
    if (result->argument != PLAN_NONE) {
        text_append(out, "%s", parameter_label(out->arena, variant, result->argument));
        return;
    }
    text_append(out, "%s[", serrate_dtype_name(result->type.dtype));
    for (int dim = 0; dim < result->type.rank; dim++)
        text_append(out, "%s%s", dim ? ", " : "", dims_have(result->type.ragged, dim) ? "*" : "_");
    text_append(out, "]");
}

/* A variant's signature holds only identifiers, numbers and brackets, so it cannot end the comment. */
static void describe_variant(text *out, const build_variant *variant) {
    text_append(out, " *    %s\n *      ", variant->described.signature);
    if (variant->described.refusal) {
        text_append(out, "fails, with the message that manifest.json shows\n");
        return;
    }
    text_append(out, "gives %s", variant->results.count ? "" : "nothing");
    for (int i = 0; i < variant->results.count; i++) {
        text_append(out, "%s", i ? ", " : "");
        describe_result(out, variant, &variant->results.items[i]);
    }
    for (int i = 0; i < variant->described.parameter_count; i++)
        if (variant->parameters[i].is_written)
            text_append(out, "; writes %s", parameter_label(out->arena, variant, i));
    text_append(out, "\n");
}

text build_write_header(build *build) {
    static const char on_devices[] =
        "\n *\n * The tensors must be on one device. The work goes to the calling thread's "
        "stream there, and may still be\n"
        " * under way when the function returns.";
    static const char freestanding[] =
        "\n *\n * The library is freestanding. Call serrate_workspace_set() first, and let "
        "only one thread in at a time.";
    const char *name = build->options.name;
    text out = {&build->arena};
    text_append(
        &out,
        "/* %s: kernels compiled for %s. " BUILD_NOTICE "\n"
        " *\n"
        " * Each function is a serrate_library_fn, which <serrate/library.h> describes. It runs the first of its\n"
        " * variants that fits the arguments, and any thread may call it. Tensors come from serrate_tensor_wrap(),\n"
        " * in <serrate/runtime.h>, with any strides and either width of offsets. In the lists below a name is any\n"
        " * size, one included, `*` is a ragged dimension, and `_` is a size that follows from the arguments.%s */\n"
        "#ifndef SERRATE_LIBRARY_%s_H\n"
        "#define SERRATE_LIBRARY_%s_H\n\n"
        "#include \"serrate/%s.h\"\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n",
        name, build->targets[0].triple,
        build_is_for_device(build)     ? on_devices
        : build_is_freestanding(build) ? freestanding
                                       : "",
        name, name, build_is_freestanding(build) ? "freestanding" : "library");
    for (const build_kernel *kernel = build->kernels.items; kernel < build->kernels.items + build->kernels.count;
         kernel++) {
        text_append(&out, "\n/** Runs the kernel %s. Its variants:\n", kernel->name);
        for (int i = 0; i < kernel->variants.count; i++)
            describe_variant(&out, kernel->variants.items[i]);
        text_append(&out, " */\nSERRATE_API serrate_status %s_%s(" BUILD_FUNCTION_PARAMETERS ");\n", name,
                    kernel->name);
    }
    text_append(&out, "\n#ifdef __cplusplus\n}\n#endif\n#endif\n");
    return out;
}

/* --- The manifest --- */

static const char *json_bool(bool value) {
    return value ? "true" : "false";
}

static void list_argument(text *out, const build_variant *variant, int index) {
    const library_parameter *parameter = &variant->parameters[index];
    text_append(out, "{\"name\": %s, ", quote_json(out->arena, parameter->name));
    if (parameter->kind != SERRATE_KIND_TENSOR) {
        text_append(out, "\"kind\": \"%s\", \"constant\": %s}", signature_number_type(parameter->kind),
                    json_bool(parameter->is_constant));
        return;
    }
    text_append(out, "\"kind\": \"tensor\", \"dtype\": \"%s\", \"shape\": [", serrate_dtype_name(parameter->dtype));
    for (int dim = 0; dim < parameter->rank; dim++) {
        int64_t size = parameter->sizes[dim];
        text_append(out, "%s%s", dim ? ", " : "",
                    size < 0 ? quote_json(out->arena, variant->signature.size_names[index][dim])
                             : quote_int64(out->arena, size));
    }
    text_append(out, "], \"written\": %s}", json_bool(parameter->is_written));
}

static void list_result(text *out, const build_result *result) {
    text_append(out, "{\"dtype\": \"%s\", \"ragged\": [", serrate_dtype_name(result->type.dtype));
    for (int dim = 0; dim < result->type.rank; dim++)
        text_append(out, "%s%s", dim ? ", " : "", json_bool(dims_have(result->type.ragged, dim)));
    text_append(out, result->argument == PLAN_NONE ? "], \"argument\": null}" : "], \"argument\": %d}",
                result->argument);
}

static void list_variant(text *out, const build_variant *variant) {
    text_append(out, "\n      {\"signature\": %s,\n       \"arguments\": [",
                quote_json(out->arena, variant->described.signature));
    for (int i = 0; i < variant->described.parameter_count; i++) {
        text_append(out, "%s\n         ", i ? "," : "");
        list_argument(out, variant, i);
    }
    text_append(out, "],\n       \"results\": [");
    for (int i = 0; i < variant->results.count; i++) {
        text_append(out, "%s", i ? ", " : "");
        list_result(out, &variant->results.items[i]);
    }
    text_append(out, "],\n       \"objects\": [");
    for (int i = 0; i < variant->objects.count; i++)
        text_append(out, "%s\"%s\"", i ? ", " : "", variant->objects.items[i].path);
    text_append(out, "],\n       \"error\": %s}", quote_json(out->arena, variant->described.refusal));
}

const char *build_manifest_start(build *build) {
    return arena_format(&build->arena, "{\n  \"format\": \"serrate-library\",\n  \"name\": \"%s\",\n",
                        build->options.name);
}

text build_write_manifest(build *build) {
    text out = {&build->arena};
    text_append(&out,
                "%s  \"version\": %d,\n  \"plan_version\": %d,\n  \"serrate_version\": \"%s\",\n"
                "  \"target\": \"%s\",\n  \"cpus\": [",
                build_manifest_start(build), MANIFEST_VERSION, PLAN_FORMAT_VERSION, serrate_version(),
                build->targets[0].triple);
    for (int i = 0; i < build->target_count; i++)
        text_append(&out, "%s\"%s\"", i ? ", " : "", build->targets[i].name);
    text_append(&out, "],\n%s  \"kernels\": [", build_is_freestanding(build) ? "  \"freestanding\": true,\n" : "");
    for (int number = 0; number < build->kernels.count; number++) {
        const build_kernel *kernel = &build->kernels.items[number];
        text_append(&out, "%s\n    {\"name\": \"%s\", \"function\": \"%s_%s\", \"variants\": [", number ? "," : "",
                    kernel->name, build->options.name, kernel->name);
        for (int i = 0; i < kernel->variants.count; i++) {
            text_append(&out, "%s", i ? "," : "");
            list_variant(&out, kernel->variants.items[i]);
        }
        text_append(&out, "]}");
    }
    text_append(&out, "]\n}\n");
    return out;
}
