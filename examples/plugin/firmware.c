/* The toy device. It is a process of its own, so its addresses mean nothing to the host. It ends when the host does. */
#include "link.h"

#include <dlfcn.h>
#include <serrate/plugin.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINK = STDIN_FILENO, ALIGNMENT = 64, MOST_WORDS = 512 };

static void run(serrate_thread_fn *kernel, int64_t thread_count, const int64_t *words) {
    /* Any order will do, and a real device would run them at once. */
    for (int64_t thread = thread_count - 1; thread >= 0; thread--)
        kernel(words, thread);
}

static int64_t act(const toy_request *request, const int64_t *attached) {
    const int64_t *operands = request->operands;
    void *memory;
    switch ((toy_action)request->action) {
    case TOY_ALLOCATE: return posix_memalign(&memory, ALIGNMENT, (size_t)operands[0]) == 0 ? (intptr_t)memory : 0;
    case TOY_RELEASE: free(toy_pointer(operands[0])); break;
    case TOY_MOVE: memmove(toy_pointer(operands[0]), toy_pointer(operands[1]), (size_t)operands[2]); break;
    case TOY_LOAD: return (intptr_t)dlopen((const char *)attached, RTLD_NOW);
    case TOY_UNLOAD: dlclose(toy_pointer(operands[0])); break;
    case TOY_FIND: return (intptr_t)dlsym(toy_pointer(operands[0]), (const char *)attached);
    case TOY_RUN: run((serrate_thread_fn *)toy_pointer(operands[0]), operands[1], attached); break;
    case TOY_WRITE:
    case TOY_READ: break;
    }
    return 1;
}

static bool serve(void) {
    toy_request request;
    int64_t attached[MOST_WORDS];
    if (!toy_receive(LINK, &request, sizeof request))
        return false;
    bool is_write = request.action == TOY_WRITE;
    if ((!is_write && (size_t)request.size_bytes > sizeof attached) ||
        !toy_receive(LINK, is_write ? toy_pointer(request.operands[0]) : attached, (size_t)request.size_bytes))
        return false;
    int64_t reply = act(&request, attached);
    return toy_send(LINK, &reply, sizeof reply) &&
           (request.action != TOY_READ ||
            toy_send(LINK, toy_pointer(request.operands[0]), (size_t)request.operands[1]));
}

int main(void) {
    while (serve())
        continue;
    return 0;
}
