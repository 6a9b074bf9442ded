/* Code for a device, as PTX, SPIR-V, C or LLVM IR. */
#include "codegen/jit/device_code.h"

#include "codegen/compile/listing.h"
#include "codegen/jit/counts.h"
#include "codegen/jit/disk_cache.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

device_image device_code_describe(const ir_program *program, const target *machine, size_t object_bytes) {
    bool is_cuda = machine->family == TARGET_CUDA;
    bool is_text = machine->family != TARGET_SPIRV;
    return (device_image){.size_bytes = object_bytes + is_text,
                          .stage_count = program->stage_count,
                          .warp_size = is_cuda ? DEVICE_WARP : 0};
}

typedef struct compilation {
    const ir_program *program;
    const target *machine;
    listing code;
} compilation;

static void list_code(void *context) {
    compilation *job = context;
    job->code = listing_object(&job->program->graph->arena, job->program, job->machine, "serrate");
}

static serrate_status compile(const ir_program *program, const target *machine, device_image *image,
                              serrate_error *err) {
    compilation job = {program, machine};
    TRY(arena_try(&program->graph->arena, list_code, &job, err));
    *image = device_code_describe(program, machine, job.code.size_bytes);
    void *code = memory_allocate(image->size_bytes);
    if (code)
        memcpy(code, job.code.bytes, job.code.size_bytes);
    image->code = code;
    return code ? SERRATE_OK : error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
}

static serrate_status load_or_compile(const ir_program *program, const char *loops, const target *machine,
                                      device_image *image, serrate_error *err) {
    XXH128_hash_t hash = XXH3_128bits(loops, strlen(loops));
    disk_cache_key key = {hash.low64, hash.high64};
    image->code = program->watch ? NULL : disk_cache_load(key, machine, &image->size_bytes);
    if (image->code) {
        counts_add_disk_hit();
        return SERRATE_OK;
    }
    TRY(compile(program, machine, image, err));
    counts_add_compile();
    if (!program->watch)
        disk_cache_store(key, machine, image->code, image->size_bytes);
    return SERRATE_OK;
}

serrate_status device_code_create(const ir_program *program, const char *loops, const target *machine,
                                  device_image **out, serrate_error *err) {
    *out = NULL;
    if (program->stage_count == 0)
        return SERRATE_OK;
    device_image *image = memory_allocate(sizeof *image);
    if (!image)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
    *image = device_code_describe(program, machine, 0);
    serrate_status status = load_or_compile(program, loops, machine, image, err);
    if (status == SERRATE_OK)
        *out = image;
    else
        device_code_destroy(image);
    return status;
}

void device_code_destroy(device_image *image) {
    if (!image)
        return;
    device_image_unload(image);
    memory_free((void *)image->code);
    memory_free(image);
}
