/* Linking object code into the process with one ORC JIT. */
#include "codegen/jit/jit.h"

#include "codegen/compile/compile.h"
#include "codegen/jit/counts.h"
#include "codegen/jit/disk_cache.h"
#include "codegen/jit/perf_map.h"
#include "codegen/llvm/backend.h"
#include "runtime/core/float_modes.h"
#include "runtime/cpu/launch.h"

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

/* The code as the disk cache keeps it: each object after its size. */
typedef struct bundle {
    char *bytes;
    size_t size_bytes;
} bundle;

typedef struct jit_stage {
    stage_function run_rows;
    stage_function run_chunk;
    int original; /* the stage whose code it has, which may be itself */
    /* Of an original's function over chunks, if that is deferred: */
    bundle bitcode;
    _Atomic(LLVMOrcResourceTrackerRef) tracker; /* set once it is linked, after the repeats' `run_chunk` and its own */
} jit_stage;

struct jit_code {
    deferred_code deferred; /* `find` is NULL unless it defers */
    jit_code *next;
    disk_cache_key key;
    int references;
    LLVMOrcResourceTrackerRef tracker;
    target machine;
    int stage_count;
    jit_stage stages[];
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
        void *address = dlsym(RTLD_DEFAULT, name);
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

static LLVMOrcResourceTrackerRef begin_linking(void) {
    jit.cause.status = SERRATE_OK;
    return LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit.linker));
}

static void unlink_objects(LLVMOrcResourceTrackerRef tracker) {
    if (!tracker)
        return;
    compile_status(LLVMOrcResourceTrackerRemove(tracker), NULL);
    LLVMOrcReleaseResourceTracker(tracker);
    LLVMOrcSymbolStringPoolClearDeadEntries(
        LLVMOrcExecutionSessionGetSymbolStringPool(LLVMOrcLLJITGetExecutionSession(jit.linker)));
}

static void unload(jit_code *code) {
    for (int i = 0; i < code->stage_count; i++) {
        unlink_objects(code->stages[i].tracker);
        memory_free(code->stages[i].bitcode.bytes);
    }
    unlink_objects(code->tracker);
    memory_free(code);
}

typedef struct symbol_prefix {
    char text[COMPILE_NAME_BYTES / 2];
} symbol_prefix;

static symbol_prefix prefix_of(disk_cache_key key) {
    symbol_prefix prefix;
    (void)snprintf(prefix.text, sizeof prefix.text, "serrate_%016" PRIx64, key.low);
    return prefix;
}

static serrate_status add_object(LLVMOrcResourceTrackerRef tracker, const bundle *object, serrate_error *err) {
    LLVMMemoryBufferRef copy = LLVMCreateMemoryBufferWithMemoryRangeCopy(object->bytes, object->size_bytes, "serrate");
    return compile_status(LLVMOrcLLJITAddObjectFileWithRT(jit.linker, tracker, copy), err);
}

static serrate_status look_up(const jit_code *code, int stage, bool is_chunked, stage_function *out,
                              serrate_error *err) {
    char name[COMPILE_NAME_BYTES];
    compile_symbol_name(prefix_of(code->key).text, stage, is_chunked, name);
    LLVMOrcExecutorAddress address;
    TRY(compile_status(LLVMOrcLLJITLookup(jit.linker, &address, name), err));
    memcpy(out, &address, sizeof address);
    return SERRATE_OK;
}

/* --- Deferred functions --- */

static serrate_status link_deferred(jit_code *code, int original, const bundle *object, serrate_error *err) {
    float_modes hosts;
    float_modes_enter(&hosts, FLOAT_EXACT_SUBNORMALS);
    lock_jit();
    LLVMOrcResourceTrackerRef added = atomic_load(&code->stages[original].tracker) ? NULL : begin_linking();
    serrate_status status = added ? add_object(added, object, err) : SERRATE_OK;
    for (int i = 0; i < code->stage_count && added && status == SERRATE_OK; i++)
        if (code->stages[i].original == original)
            status = look_up(code, i, true, &code->stages[i].run_chunk, err);
    if (status != SERRATE_OK) {
        unlink_objects(added);
        status = jit.cause.status == SERRATE_OK ? status : report_cause(err);
    } else if (added) {
        atomic_store(&code->stages[original].tracker, added);
    }
    unlock_jit();
    float_modes_leave(&hosts);
    return status;
}

/* Threads that need it at once each compile it, and the first to finish links it. */
static serrate_status load_deferred(jit_code *code, int original, serrate_error *err) {
    disk_cache_key key = {XXH64(&code->key, sizeof code->key, (uint64_t)original), code->key.high};
    bundle object;
    object.bytes = disk_cache_load(key, &code->machine, &object.size_bytes);
    bool is_loaded = object.bytes && link_deferred(code, original, &object, NULL) == SERRATE_OK;
    memory_free(object.bytes);
    if (is_loaded)
        return SERRATE_OK;
    const bundle *bitcode = &code->stages[original].bitcode;
    LLVMMemoryBufferRef made;
    TRY(compile_deferred(&code->machine, bitcode->bytes, bitcode->size_bytes, &made, err));
    object = (bundle){(char *)LLVMGetBufferStart(made), LLVMGetBufferSize(made)};
    serrate_status status = link_deferred(code, original, &object, err);
    if (status == SERRATE_OK)
        disk_cache_store(key, &code->machine, object.bytes, object.size_bytes);
    LLVMDisposeMemoryBuffer(made);
    return status;
}

static serrate_status find_deferred(deferred_code *deferred, int stage, stage_function *out, serrate_error *err) {
    jit_code *code = (jit_code *)deferred;
    int original = code->stages[stage].original;
    if (!atomic_load(&code->stages[original].tracker))
        TRY(load_deferred(code, original, err));
    *out = code->stages[stage].run_chunk;
    return SERRATE_OK;
}

deferred_code *jit_deferred(jit_code *code) {
    return code && code->deferred.find ? &code->deferred : NULL;
}

/* --- A program's code --- */

typedef struct request {
    const ir_program *program;
    const target *machine;
    disk_cache_key key;
    bool defers;
} request;

static bool is_deferred(const request *request, int stage) {
    return request->defers && compile_may_defer(&request->program->stages[stage]);
}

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

/* The bitcode of the deferred stages comes first. */
static serrate_status add_objects(const request *request, const bundle *objects, jit_code *code, serrate_error *err) {
    bundle rest = *objects;
    bundle object;
    for (int i = 0; i < code->stage_count; i++) {
        const ir_stage *original = request->program->stages[i].original;
        code->stages[i].original = original ? (int)(original - request->program->stages) : i;
        if (original || !is_deferred(request, i))
            continue;
        if (!take_object(&rest, &object))
            return error_set(err, SERRATE_INTERNAL, "the code of stage %d is missing", i);
        code->stages[i].bitcode = (bundle){memory_allocate(object.size_bytes), object.size_bytes};
        if (!code->stages[i].bitcode.bytes)
            return error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
        memcpy(code->stages[i].bitcode.bytes, object.bytes, object.size_bytes);
    }
    while (take_object(&rest, &object))
        TRY(add_object(code->tracker, &object, err));
    return SERRATE_OK;
}

static serrate_status find_functions(const request *request, jit_code *code, serrate_error *err) {
    for (int i = 0; i < code->stage_count; i++) {
        TRY(look_up(code, i, false, &code->stages[i].run_rows, err));
        if (request->program->stages[i].forms[FORM_CHUNKS] && !is_deferred(request, i))
            TRY(look_up(code, i, true, &code->stages[i].run_chunk, err));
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
    jit_code *code = memory_allocate(sizeof *code + ((size_t)request->program->stage_count * sizeof(jit_stage)));
    if (!code)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
    code->deferred.find = request->defers ? find_deferred : NULL;
    code->key = request->key;
    code->machine = *request->machine;
    code->stage_count = request->program->stage_count;
    code->tracker = begin_linking();
    serrate_status status = add_objects(request, objects, code, err);
    if (status == SERRATE_OK)
        status = find_functions(request, code, err);
    if (status != SERRATE_OK) {
        unload(code);
        return jit.cause.status == SERRATE_OK ? status : report_cause(err);
    }
    code->references = 1;
    if (perf_map_is_wanted()) {
        for (bundle rest = *objects, object; take_object(&rest, &object);)
            perf_map_add(jit.linker, object.bytes, object.size_bytes, prefix_of(code->key).text,
                         request->program->graph->name);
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
    serrate_status status = compile_objects(request->program, request->machine, prefix_of(request->key).text,
                                            request->defers, &objects, err);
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
    /* A compile can fail, and nothing may once an argument has been written. Those who measure want all the code. */
    bool defers = program->graph->writes.count == 0 && !program->watch && !perf_map_is_wanted();
    XXH128_hash_t hash = XXH3_128bits_withSeed(loops, strlen(loops), XXH64(machine->cpu, strlen(machine->cpu), defers));
    if (program->watch) /* a key of its own, which no loaded code has */
        hash.low64 += (uint64_t)atomic_fetch_add(&timed_count, 1) + 1;
    request wanted = {program, machine, {hash.low64, hash.high64}, defers};
    lock_jit();
    *out = retain_loaded(wanted.key);
    unlock_jit();
    if (!*out)
        TRY(load_or_compile(&wanted, out, err));
    for (int stage = 0; stage < plan->stage_count; stage++) {
        plan->stages[stage].run_rows = (*out)->stages[stage].run_rows;
        plan->stages[stage].run_chunk = is_deferred(&wanted, stage) ? NULL : (*out)->stages[stage].run_chunk;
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
