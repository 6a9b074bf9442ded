/* Writing perf's map: a line of "address size name" for each function. */
#include "codegen/jit/perf_map.h"

#include "codegen/compile/compile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <llvm-c/Core.h>
#include <llvm-c/Object.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool perf_map_is_wanted(void) {
    const char *setting = secure_getenv("SERRATE_PERF_MAP");
    return setting && strcmp(setting, "1") == 0;
}

static void list_functions(int map, LLVMOrcLLJITRef linker, LLVMBinaryRef binary, const char *prefix,
                           const char *kernel_name) {
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
    for (; !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol); LLVMMoveToNextSymbol(symbol)) {
        const char *name = LLVMGetSymbolName(symbol);
        uint64_t size_bytes = LLVMGetSymbolSize(symbol);
        LLVMOrcExecutorAddress address;
        if (size_bytes > 0 && strncmp(name, prefix, strlen(prefix)) == 0 &&
            compile_status(LLVMOrcLLJITLookup(linker, &address, name), NULL) == SERRATE_OK)
            dprintf(map, "%" PRIx64 " %" PRIx64 " %.*s:%s\n", address, size_bytes, (int)strcspn(kernel_name, "\r\n"),
                    kernel_name, name);
    }
    LLVMDisposeSymbolIterator(symbol);
}

void perf_map_add(LLVMOrcLLJITRef linker, const void *object, size_t size_bytes, const char *prefix,
                  const char *kernel_name) {
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    int map = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (map < 0)
        return;
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(object, size_bytes, prefix, false);
    char *reason = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(buffer, NULL, &reason);
    if (binary) {
        list_functions(map, linker, binary, prefix, kernel_name ? kernel_name : "kernel");
        LLVMDisposeBinary(binary);
    }
    LLVMDisposeMessage(reason);
    LLVMDisposeMemoryBuffer(buffer);
    close(map);
}
