/* Generated code in an arena. */
#include "codegen/compile/listing.h"

#include "codegen/c/stages.h"
#include "codegen/compile/compile.h"

#include <llvm-c/Core.h>

typedef struct transfer {
    arena *arena;
    listing code;
} transfer;

static void copy_code(void *context) {
    transfer *moved = context;
    moved->code.bytes = arena_copy(moved->arena, moved->code.bytes, moved->code.size_bytes);
}

static listing write_c(arena *arena, const ir_program *program, const char *prefix) {
    text out = {arena};
    text_append(&out, "#include \"runtime/plan/portable.h\"\n#include \"runtime/plan/stage.h\"\n");
    for (int stage = 0; stage < program->stage_count; stage++)
        c_write_stage(program->stages[stage].forms[FORM_PLAIN], listing_symbol(arena, prefix, stage, false), &out);
    return (listing){out.chars, out.length};
}

/* For a plug-in's device. It includes none of our headers, and has a serrate_thread_fn for each stage. */
static listing write_c_with_tasks(arena *arena, const ir_program *program) {
    extern const char c_device_prelude[];
    text out = {arena};
    text_append(&out, "%s", c_device_prelude);
    for (int stage = 0; stage < program->stage_count; stage++) {
        const char *rows = listing_symbol(arena, "serrate", stage, false);
        char kernel[DEVICE_KERNEL_NAME_BYTES];
        device_kernel_name(stage, KERNEL_THREADS, kernel);
        c_write_stage(program->stages[stage].forms[FORM_PLAIN], rows, &out);
        text_append(&out,
                    "\nvoid %s(const int64_t *words, int64_t thread);\n"
                    "void %s(const int64_t *words, int64_t thread) {\n    run_task(%s, words, thread);\n}\n",
                    kernel, kernel, rows);
    }
    return (listing){out.chars, out.length};
}

static listing compile_into(arena *arena, const ir_program *program, const target *machine, const char *prefix,
                            compile_form form) {
    if (target_is_c(machine) && form == COMPILE_LLVM)
        arena_fail(arena, SERRATE_UNSUPPORTED, "the target c has no LLVM IR; the stage asm shows its C");
    if (machine->family == TARGET_C)
        return write_c(arena, program, prefix);
    if (machine->family == TARGET_PLUGIN_C)
        return write_c_with_tasks(arena, program);
    LLVMMemoryBufferRef buffer;
    serrate_error error;
    if (compile_program(program, machine, prefix, form, &buffer, &error) != SERRATE_OK)
        arena_raise(arena, &error);
    transfer moved = {arena, {LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)}};
    serrate_status status = arena_try(arena, copy_code, &moved, &error);
    LLVMDisposeMemoryBuffer(buffer);
    if (status != SERRATE_OK)
        arena_raise(arena, &error);
    return moved.code;
}

void listing_print(const ir_program *program, const target *machine, bool as_assembly, text *out) {
    listing code = compile_into(out->arena, program, machine, "serrate", as_assembly ? COMPILE_ASSEMBLY : COMPILE_LLVM);
    text_append(out, "%.*s", (int)code.size_bytes, code.bytes);
}

listing listing_object(arena *arena, const ir_program *program, const target *machine, const char *prefix) {
    return compile_into(arena, program, machine, prefix, COMPILE_OBJECT);
}

const char *listing_symbol(arena *arena, const char *prefix, int stage, bool is_chunked) {
    char *name = arena_allocate(arena, COMPILE_NAME_BYTES);
    compile_symbol_name(prefix, stage, is_chunked, name);
    return name;
}
