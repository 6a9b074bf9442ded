/* Linking object code into the process with one ORC JIT. */
#include "codegen/jit/jit.h"

#include "codegen/compile/compile.h"
#include "codegen/jit/counts.h"
#include "codegen/jit/disk_cache.h"
#include "codegen/jit/perf_map.h"
#include "codegen/llvm/backend.h"
#include "codegen/math/math.h"
#include "runtime/core/float_modes.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

struct jit_code {
    jit_code *next;
    disk_cache_key key;
    int references;
    LLVMOrcResourceTrackerRef tracker;
    stage_function functions[]; /* for each stage, over rows and over chunks */
};

/* The lock covers linking and the list. Compiling happens outside it. */
static struct {
    pthread_mutex_t lock;
    LLVMOrcLLJITRef linker;
    jit_code *loaded;
    serrate_error cause; /* what ORC first reported while it linked the present code */
} jit = {.lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_int_least64_t timed_count;

static void lock_jit(void) {
    pthread_mutex_lock(&jit.lock);
}

static void unlock_jit(void) {
    pthread_mutex_unlock(&jit.lock);
}

__attribute__((constructor)) static void hold_jit_across_fork(void) {
    pthread_atfork(lock_jit, unlock_jit, unlock_jit);
}

static LLVMErrorRef define_library_symbols(LLVMOrcDefinitionGeneratorRef generator, void *context,
                                           LLVMOrcLookupStateRef *state, LLVMOrcLookupKind kind,
                                           LLVMOrcJITDylibRef library, LLVMOrcJITDylibLookupFlags flags,
                                           LLVMOrcCLookupSet wanted, size_t wanted_count) {
    (void)generator, (void)context, (void)state, (void)kind, (void)flags;
    for (size_t i = 0; i < wanted_count; i++) {
        const char *name = LLVMOrcSymbolStringPoolEntryStr(wanted[i].Name);
        void *address = emit_math_symbol(name);
        address = address ? address : dlsym(RTLD_DEFAULT, name);
        if (!address)
            continue;
        LLVMOrcRetainSymbolStringPoolEntry(wanted[i].Name);
        LLVMOrcCSymbolMapPair symbol = {
            wanted[i].Name,
            {(uintptr_t)address, {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}}};
        LLVMErrorRef error = LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(&symbol, 1));
        if (error)
            return error;
    }
    return NULL;
}

/* A failed look-up says only which symbols are missing. The reason comes here, on the same thread. */
static void note_cause(void *context, LLVMErrorRef error) {
    (void)context;
    compile_status(error, jit.cause.status == SERRATE_OK ? &jit.cause : NULL);
}

static serrate_status report_cause(serrate_error *err) {
    if (!strstr(jit.cause.message, strerror(ENOMEM)))
        return error_set(err, SERRATE_INTERNAL, "%s", jit.cause.message);
    int count = 0;
    for (const jit_code *code = jit.loaded; code; code = code->next)
        count++;
    return error_set(err, SERRATE_NO_MEMORY,
                     "cannot load a kernel's code: the process has run out of memory mappings, or of memory. Linux "
                     "allows it vm.max_map_count mappings, and each of its %d compiled variants takes two or more. "
                     "Destroy kernels that are no longer needed, or raise the limit",
                     count);
}

static serrate_status start_linker(const target *machine, serrate_error *err) {
    if (jit.linker)
        return SERRATE_OK;
    /* It only links, so it is spared the work of describing the host's CPU. */
    target plain = *machine;
    plain.features = "";
    plain.cpu[0] = '\0';
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
        builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(backend_create(&plain)));
    TRY(compile_status(LLVMOrcCreateLLJIT(&jit.linker, builder), err));
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit.linker), note_cause, NULL);
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit.linker),
                                LLVMOrcCreateCustomCAPIDefinitionGenerator(define_library_symbols, NULL, NULL));
    return SERRATE_OK;
}

static void unload(jit_code *code) {
    if (code->tracker) {
        compile_status(LLVMOrcResourceTrackerRemove(code->tracker), NULL);
        LLVMOrcReleaseResourceTracker(code->tracker);
        LLVMOrcSymbolStringPoolClearDeadEntries(
            LLVMOrcExecutionSessionGetSymbolStringPool(LLVMOrcLLJITGetExecutionSession(jit.linker)));
    }
    memory_free(code);
}

typedef struct request {
    const ir_program *program;
    const target *machine;
    disk_cache_key key;
    char prefix[COMPILE_NAME_BYTES / 2];
} request;

/* The code as the disk cache keeps it: each object after its size. */
typedef struct bundle {
    char *bytes;
    size_t size_bytes;
} bundle;

/* Takes the first object from `rest`. False if no whole one is left. */
static bool take_object(bundle *rest, bundle *object) {
    enum { HEAD_BYTES = sizeof object->size_bytes };
    if (rest->size_bytes < HEAD_BYTES)
        return false;
    memcpy(&object->size_bytes, rest->bytes, HEAD_BYTES);
    if (object->size_bytes > rest->size_bytes - HEAD_BYTES)
        return false;
    object->bytes = rest->bytes + HEAD_BYTES;
    *rest = (bundle){object->bytes + object->size_bytes, rest->size_bytes - HEAD_BYTES - object->size_bytes};
    return true;
}

static serrate_status add_objects(const request *request, const bundle *objects, jit_code *code, serrate_error *err) {
    for (bundle rest = *objects, object; take_object(&rest, &object);) {
        LLVMMemoryBufferRef copy =
            LLVMCreateMemoryBufferWithMemoryRangeCopy(object.bytes, object.size_bytes, request->prefix);
        TRY(compile_status(LLVMOrcLLJITAddObjectFileWithRT(jit.linker, code->tracker, copy), err));
    }
    return SERRATE_OK;
}

static serrate_status find_functions(const request *request, jit_code *code, serrate_error *err) {
    for (int i = 0; i < 2 * request->program->stage_count; i++) {
        bool is_chunked = i % 2;
        if (is_chunked && !request->program->stages[i / 2].forms[FORM_CHUNKS])
            continue;
        char name[COMPILE_NAME_BYTES];
        compile_symbol_name(request->prefix, i / 2, is_chunked, name);
        LLVMOrcExecutorAddress address;
        TRY(compile_status(LLVMOrcLLJITLookup(jit.linker, &address, name), err));
        memcpy(&code->functions[i], &address, sizeof address);
    }
    return SERRATE_OK;
}

static jit_code *retain_loaded(disk_cache_key key) {
    jit_code *code = jit.loaded;
    while (code && memcmp(&code->key, &key, sizeof key) != 0)
        code = code->next;
    if (code)
        code->references++;
    return code;
}

static serrate_status link_locked(const request *request, const bundle *objects, jit_code **out, serrate_error *err) {
    /* Another thread may have compiled the same loops meanwhile. */
    *out = retain_loaded(request->key);
    if (*out)
        return SERRATE_OK;
    TRY(start_linker(request->machine, err));
    jit_code *code =
        memory_allocate(sizeof *code + (2 * (size_t)request->program->stage_count * sizeof(stage_function)));
    if (!code)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
    code->tracker = LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit.linker));
    jit.cause.status = SERRATE_OK;
    serrate_status status = add_objects(request, objects, code, err);
    if (status == SERRATE_OK)
        status = find_functions(request, code, err);
    if (status != SERRATE_OK) {
        unload(code);
        return jit.cause.status == SERRATE_OK ? status : report_cause(err);
    }
    code->key = request->key;
    code->references = 1;
    if (perf_map_is_wanted()) {
        for (bundle rest = *objects, object; take_object(&rest, &object);)
            perf_map_add(jit.linker, object.bytes, object.size_bytes, request->prefix, request->program->graph->name);
        code->references++; /* perf cannot tell apart two functions that had one address */
    }
    code->next = jit.loaded;
    *out = jit.loaded = code;
    return SERRATE_OK;
}

static serrate_status link_object(const request *request, const bundle *objects, jit_code **out, serrate_error *err) {
    float_modes hosts;
    float_modes_enter(&hosts, FLOAT_EXACT_SUBNORMALS);
    lock_jit();
    serrate_status status = link_locked(request, objects, out, err);
    unlock_jit();
    float_modes_leave(&hosts);
    return status;
}

static serrate_status pack(const compiled_objects *objects, bundle *out, serrate_error *err) {
    for (int i = 0; i < objects->count; i++)
        out->size_bytes += sizeof(size_t) + LLVMGetBufferSize(objects->items[i]);
    char *next = out->bytes = memory_allocate(out->size_bytes);
    if (!next)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
    for (int i = 0; i < objects->count; i++) {
        size_t size_bytes = LLVMGetBufferSize(objects->items[i]);
        next = mempcpy(next, &size_bytes, sizeof size_bytes);
        next = mempcpy(next, LLVMGetBufferStart(objects->items[i]), size_bytes);
    }
    return SERRATE_OK;
}

static serrate_status compile_bundle(const request *request, bundle *out, serrate_error *err) {
    compiled_objects objects;
    *out = (bundle){0};
    serrate_status status = compile_objects(request->program, request->machine, request->prefix, &objects, err);
    if (status == SERRATE_OK)
        status = pack(&objects, out, err);
    compile_free_objects(&objects);
    return status;
}

static serrate_status load_or_compile(const request *request, jit_code **out, serrate_error *err) {
    stopwatch *watch = request->program->watch;
    bundle objects = {0};
    objects.bytes = watch ? NULL : disk_cache_load(request->key, request->machine, &objects.size_bytes);
    bool is_loaded = objects.bytes && link_object(request, &objects, out, NULL) == SERRATE_OK;
    memory_free(objects.bytes);
    if (is_loaded) {
        counts_add_disk_hit();
        return SERRATE_OK;
    }
    TRY(compile_bundle(request, &objects, err));
    counts_add_compile();
    serrate_status status = link_object(request, &objects, out, err);
    stopwatch_lap(watch, PHASE_LINK);
    if (status == SERRATE_OK && !watch)
        disk_cache_store(request->key, request->machine, objects.bytes, objects.size_bytes);
    memory_free(objects.bytes);
    return status;
}

serrate_status jit_acquire(const ir_program *program, const char *loops, const target *machine, plan *plan,
                           jit_code **out, serrate_error *err) {
    *out = NULL;
    if (!target_runs_here(machine))
        return error_set(err, SERRATE_UNSUPPORTED, "code for %s:%s is not known to run on this CPU", machine->triple,
                         machine->cpu);
    if (program->stage_count == 0)
        return SERRATE_OK;
    XXH128_hash_t hash = XXH3_128bits_withSeed(loops, strlen(loops), XXH64(machine->cpu, strlen(machine->cpu), 0));
    if (program->watch) /* a key of its own, which no loaded code has */
        hash.low64 += (uint64_t)atomic_fetch_add(&timed_count, 1) + 1;
    request wanted = {program, machine, {hash.low64, hash.high64}};
    (void)snprintf(wanted.prefix, sizeof wanted.prefix, "serrate_%016" PRIx64, hash.low64);
    lock_jit();
    *out = retain_loaded(wanted.key);
    unlock_jit();
    if (!*out)
        TRY(load_or_compile(&wanted, out, err));
    const stage_function *next = (*out)->functions;
    for (int stage = 0; stage < plan->stage_count; stage++) {
        plan->stages[stage].run_rows = *next++;
        plan->stages[stage].run_chunk = *next++;
    }
    return SERRATE_OK;
}

void jit_release(jit_code *code) {
    if (!code)
        return;
    lock_jit();
    if (--code->references == 0) {
        jit_code **link = &jit.loaded;
        while (*link != code)
            link = &(*link)->next;
        *link = code->next;
        unload(code);
    }
    unlock_jit();
}
