/* The generated files that a C compiler and CMake read. Names in them have been checked, and all else is quoted. */
#include "frontend/aot/build.h"

#include <string.h>

static void write_parameter(text *out, const library_parameter *parameter) {
    text_append(out, "        {%s, %d, %d, %d, %d, ", quote_c(out->arena, parameter->name), parameter->position,
                parameter->kind, parameter->dtype, parameter->rank);
    quote_sizes(out, parameter->sizes, parameter->rank);
    text_append(out, ", %d, %d, %d, %s},\n", parameter->is_written, parameter->is_read_after_write,
                parameter->is_constant, quote_int64(out->arena, parameter->constant));
}

static void write_variant(text *out, const build *build, const build_variant *variant) {
    const library_variant *described = &variant->described;
    int count = described->parameter_count;
    text_append(out, "\n%sstatic const library_variant variant%d = {\n    %s, %d, %d, %s",
                variant->plans.chars ? variant->plans.chars : "", variant->number,
                quote_c(out->arena, described->signature), count, described->name_count,
                count ? "(const library_parameter[]){\n" : "NULL");
    for (int i = 0; i < count; i++)
        write_parameter(out, &described->parameters[i]);
    text_append(out, "%s,\n    {", count ? "    }" : "");
    for (int target = 0; target < build->target_count; target++) {
        for (library_plan_kind kind = 0; kind < LIBRARY_PLAN_KINDS; kind++)
            text_append(out, variant->has_plan[kind] ? "%s&%s" : "%sNULL", kind ? ", " : "{",
                        build_plan_symbol(out->arena, build, variant, described->refusal ? 0 : target, kind));
        text_append(out, "},");
    }
    text_append(out, "},\n    %d, %s", described->refusal_status, quote_c(out->arena, described->refusal));
    for (library_plan_kind kind = 0; kind < LIBRARY_PLAN_KINDS && build_is_freestanding(build); kind++)
        if (variant->has_plan[kind] && !described->refusal)
            text_append(out, ", .sizes[%d] = %s_sizes", kind, build_plan_symbol(out->arena, build, variant, 0, kind));
    text_append(out, "};\n");
}

static void write_kernel(text *out, const build *build, int number) {
    const build_kernel *kernel = &build->kernels.items[number];
    const char *symbol = build_kernel_symbol(out->arena, build, number);
    const char *function = arena_format(out->arena, "%s_%s", build->options.name, kernel->name);
    bool sorts = false;
    for (int i = 0; i < kernel->variants.count; i++) {
        write_variant(out, build, kernel->variants.items[i]);
        sorts |= kernel->variants.items[i]->sorts;
    }
    text_append(out, "\nconst library_kernel %s = {\n    BUILT_FOR_PLAN_VERSION, \"%s\", %s, %d, {", symbol, function,
                quote_c(out->arena, build_is_for_device(build) ? target_family_name(build->targets[0].family) : NULL),
                build->target_count);
    for (int target = 0; target < build->target_count; target++)
        text_append(out, "%d,", build->targets[target].level);
    text_append(out, "},\n    %d, (const library_variant *const[]){", kernel->variants.count);
    for (int i = 0; i < kernel->variants.count; i++)
        text_append(out, "%s&variant%d,", i % 8 ? " " : "\n        ", kernel->variants.items[i]->number);
    text_append(out, "},\n    %d, (const char *const[]){", kernel->signatures.count);
    for (int i = 0; i < kernel->signatures.count; i++)
        text_append(out, "\n        %s,", quote_c(out->arena, kernel->signatures.items[i]));
    text_append(out,
                "}};\n\n"
                "serrate_status %s(" BUILD_FUNCTION_PARAMETERS ") {\n"
                "%s    return %s(&%s, arguments, argument_count, results, result_capacity, options, "
                "err);\n}\n",
                function, sorts && build_is_freestanding(build) ? "    launch_provide_sort();\n" : "",
                build_is_freestanding(build) ? "query_or_call" : "serrate_library_call", symbol);
}

/* The macro by which plans declare their code, and a check that the C compiler suits that code. */
static void write_code_declarator(text *out, const target *machine) {
    static const char *const predefined[] = {
        [TARGET_X86] = "__x86_64__", [TARGET_AARCH64] = "__aarch64__", [TARGET_RISCV] = "__riscv"};
    if (machine->family == TARGET_C) {
        text_append(out, "#define STAGE(name) int64_t name(const int64_t *, stage_task *)\n");
        return;
    }
    if (target_is_device(machine)) {
        text_append(out, "#if !defined __linux__ || !defined __LP64__ || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__\n"
                         "#error \"Code for a GPU needs a 64-bit, little-endian Linux host.\"\n"
                         "#endif\n\n"
                         "#define CODE(name) __attribute__((visibility(\"hidden\"))) extern const char name[]\n");
        return;
    }
    text_append(
        out,
        "#if !defined %s || !defined %s || !defined __LP64__ || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__\n"
        "#error \"The object code is for %s. Use a C compiler for that, or build with another --target.\"\n"
        "#endif\n\n"
        "#define STAGE(name) __attribute__((visibility(\"hidden\"))) int64_t name(const int64_t *, stage_task *)\n",
        predefined[machine->family], machine->is_bare_metal ? "__ELF__" : "__linux__", machine->triple);
}

static void write_demands(text *out, const build *build) {
    if (build_is_for_device(build))
        text_append(out, "#include \"runtime/core/on_demand.h\"\n#include \"runtime/device/drivers.h\"\n\n"
                         "DEMAND(loaders_add_drivers);\n\n");
    else if (build_needs_fast_sorts(build))
        text_append(out, "#include \"runtime/core/on_demand.h\"\n#include \"runtime/sort/rows.h\"\n\n"
                         "DEMAND(sort_rows);\nDEMAND(stage_sort);\n\n");
}

text build_write_kernels(build *build) {
    text out = {&build->arena};
    text_append(&out,
                "/* The plans and functions of %s. " BUILD_NOTICE " */\n"
                "#include \"../include/%s.h\"\n"
                "%s\n",
                build->options.name, build->options.name,
                build_is_freestanding(build)
                    ? "#include \"runtime/private_names.h\"\n#include \"runtime/freestanding/query.h\"\n"
                    : "#include \"runtime/aot/library.h\"\n");
    write_demands(&out, build);
    write_code_declarator(&out, &build->targets[0]);
    text_append(&out, "#define BUILT_FOR_PLAN_VERSION %d\n", PLAN_FORMAT_VERSION);
    for (int i = 0; i < build->kernels.count; i++)
        write_kernel(&out, build, i);
    return out;
}

text build_write_cases(build *build) {
    text out = {&build->arena};
    text_append(&out,
                "/* The reference interpreter's answers for %s. " BUILD_NOTICE " */\n"
                "#include \"runtime/selftest/cases.h\"\n\n",
                build->options.name);
    for (int i = 0; i < build->kernels.count; i++)
        text_append(&out, "extern const library_kernel %s;\n", build_kernel_symbol(out.arena, build, i));
    text_append(&out, "\nconst selftest_case selftest_cases[] = {\n");
    for (int i = 0; i < build->variants.count; i++)
        text_append(&out, "%s", build->variants.items[i]->cases.chars);
    text_append(&out, "    {0},\n};\n");
    return out;
}

/* Lists the C files and objects whose paths start with `prefix`. The selftest's are listed only on their own. */
static void list_files(text *out, const build *build, const char *prefix) {
    for (int i = 0; i < build->files.count; i++) {
        const char *path = build->files.items[i].path;
        if (strncmp(path, prefix, strlen(prefix)) == 0 && !strstr(path + strlen(prefix), "selftest/") &&
            !strstr(path, ".h"))
            text_append(out, "\n  %s", path);
    }
}

static const char hosted_needs[] =
    "if(NOT CMAKE_SYSTEM_NAME MATCHES \"^(Linux|Android|OHOS)$\")\n"
    "  message(FATAL_ERROR \"${library} is only for Linux, not for ${CMAKE_SYSTEM_NAME}; \"\n"
    "                      \"build it with --target c --freestanding\")\n"
    "endif()\n"
    "find_package(Threads REQUIRED)\n"
    "target_link_libraries(${library} PUBLIC Threads::Threads ${CMAKE_DL_LIBS} -lm)\n"
    "set_target_properties(${library} ${library}_selftest PROPERTIES POSITION_INDEPENDENT_CODE ON)\n";

static const char freestanding_needs[] =
    "# The library needs none of the C library's headers. The selftest does, so on bare metal it is built on request.\n"
    "target_include_directories(${library} PRIVATE src/runtime/freestanding/atomics src/runtime/freestanding/libc)\n"
    "target_include_directories(${library}_selftest PRIVATE src/runtime/freestanding/atomics)\n"
    "if(CMAKE_SYSTEM_NAME MATCHES \"^Generic\")\n"
    "  set_target_properties(${library}_selftest PROPERTIES EXCLUDE_FROM_ALL ON)\n"
    "endif()\n"
    "if(CMAKE_C_COMPILER_ID MATCHES \"GNU|Clang|Intel|TinyCC\")\n"
    "  target_link_libraries(${library}_selftest PRIVATE -lm)\n"
    "endif()\n"
    "if(CMAKE_C_COMPILER_ID MATCHES \"GNU|Clang|Intel\")\n"
    "  target_compile_options(${library} PRIVATE -fno-math-errno -fno-stack-protector)\n"
    "  # Only the kernels need to be fast.\n"
    "  set(small $<$<CONFIG:>:$<IF:$<C_COMPILER_ID:Clang>,-Oz,-Os>>)\n"
    "  get_target_property(sources ${library} SOURCES)\n"
    "  list(FILTER sources INCLUDE REGEX ^src/)\n"
    "  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS\n"
    "                              "
    "\"-ffreestanding;-fomit-frame-pointer;-fno-asynchronous-unwind-tables;-fno-unwind-tables;${small}\")\n"
    "endif()\n";

text build_write_cmake(build *build) {
    text out = {&build->arena};
    text_append(&out,
                "# " BUILD_NOTICE " Build it on its own, or use add_subdirectory() and link the library.\n"
                "cmake_minimum_required(VERSION 3.13)\n"
                "project(%s LANGUAGES C)\n"
                "set(library %s)\n\n"
                "add_library(${library} STATIC\n"
                "  src/kernels.c",
                build->options.name, build->options.name);
    list_files(&out, build, "src/runtime/");
    list_files(&out, build, "objects/");
    text_append(&out, ")\n"
                      "target_include_directories(${library} INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)\n"
                      "\n"
                      "add_executable(${library}_selftest\n"
                      "  src/answers.c");
    list_files(&out, build, "src/runtime/selftest/");
    text_append(
        &out, ")\n"
              "set_target_properties(${library}_selftest PROPERTIES OUTPUT_NAME selftest\n"
              "                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})\n"
              "target_link_libraries(${library}_selftest PRIVATE ${library})\n\n"
              "foreach(target ${library} ${library}_selftest)\n"
              "  target_include_directories(${target} PRIVATE src include)\n"
              "  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_EXTENSIONS ON C_VISIBILITY_PRESET hidden\n"
              "                        UNITY_BUILD OFF)\n"
              "  if(CMAKE_C_COMPILER_ID MATCHES \"GNU|Clang|Intel\")\n"
              "    # A program that links with --gc-sections keeps only the kernels that it calls.\n"
              "    target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)\n"
              "    target_compile_options(${target} PRIVATE -Wno-missing-field-initializers -Wno-overlength-strings)\n"
              "    target_compile_options(${target} PRIVATE -ffp-contract=off $<$<CONFIG:>:-O2>)\n"
              "  endif()\n"
              "endforeach()\n\n");
    text_append(&out, "%s", build_is_freestanding(build) ? freestanding_needs : hosted_needs);
    text_append(&out, "\nif(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)\n"
                      "  enable_testing()\n"
                      "  add_test(NAME selftest COMMAND ${library}_selftest)\n"
                      "  install(TARGETS ${library} ARCHIVE DESTINATION lib)\n"
                      "  install(DIRECTORY include DESTINATION .)\n"
                      "else()\n"
                      "  set_target_properties(${library}_selftest PROPERTIES EXCLUDE_FROM_ALL ON)\n"
                      "endif()\n");
    return out;
}
