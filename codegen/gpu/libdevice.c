/* CUDA's math library, which is LLVM bitcode that comes with the toolkit and not with the driver. */
#include "codegen/gpu/kernel.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <stdlib.h>
#include <string.h>

static const char *first_call(LLVMModuleRef module) {
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        const char *name = LLVMGetValueName2(function, &(size_t){0});
        if (strncmp(name, "__nv_", strlen("__nv_")) == 0)
            return name;
    }
    return NULL;
}

static void find_path(char *path, size_t size_bytes) {
    const char *file = getenv("SERRATE_LIBDEVICE");
    const char *toolkit = getenv("CUDA_HOME");
    if (file && *file)
        (void)snprintf(path, size_bytes, "%s", file);
    else
        (void)snprintf(path, size_bytes, "%s/nvvm/libdevice/libdevice.10.bc",
                       toolkit && *toolkit ? toolkit : "/usr/local/cuda");
}

/* Without a handler, LLVM ends the process over a file that is not bitcode. */
static void ignore_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *context) {
    (void)diagnostic, (void)context;
}

static bool link_from(code_builder *code, const char *path) {
    LLVMMemoryBufferRef bitcode;
    char *reason = NULL;
    bool is_missing = LLVMCreateMemoryBufferWithContentsOfFile(path, &bitcode, &reason);
    LLVMDisposeMessage(reason);
    LLVMModuleRef library;
    /* Read lazily, and linked only where called, it takes a tenth of the time. */
    if (is_missing || LLVMGetBitcodeModuleInContext2(code->context, bitcode, &library))
        return false;
    for (LLVMValueRef function = LLVMGetFirstFunction(library); function; function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage)
            LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);
    LLVMSetTarget(library, code->target->triple);
    LLVMSetDataLayout(library, LLVMGetDataLayoutStr(code->module));
    return !LLVMLinkModules2(code->module, library);
}

/* Returns whether every call has found its function. */
static bool hide_library(LLVMModuleRef module) {
    bool is_whole = true;
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        if (LLVMGetLinkage(function) == LLVMLinkOnceODRLinkage)
            LLVMSetLinkage(function, LLVMInternalLinkage);
        is_whole &= !LLVMIsDeclaration(function) ||
                    strncmp(LLVMGetValueName2(function, &(size_t){0}), "__nv_", strlen("__nv_")) != 0;
    }
    return is_whole;
}

serrate_status gpu_link_libdevice(code_builder *code, serrate_error *err) {
    const char *called = first_call(code->module);
    if (!called)
        return SERRATE_OK;
    char name[32];
    char path[4096];
    (void)snprintf(name, sizeof name, "%s", called + strlen("__nv_"));
    find_path(path, sizeof path);
    LLVMContextSetDiagnosticHandler(code->context, ignore_diagnostic, NULL);
    bool is_linked = link_from(code, path) && hide_library(code->module);
    LLVMContextSetDiagnosticHandler(code->context, NULL, NULL);
    if (!is_linked)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "%s() on CUDA needs the toolkit's libdevice, which is not at %s: set CUDA_HOME, or set "
                         "SERRATE_LIBDEVICE to the path of libdevice.10.bc",
                         name, path);
    return SERRATE_OK;
}
