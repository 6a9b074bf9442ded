/* The link between the host and the toy device: a socket that carries a request, and then its reply. */
#ifndef TOY_LINK_H
#define TOY_LINK_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Beside each: its operands; the bytes that follow it; and its reply, which is an int64 that is zero after a failure.
 */
typedef enum toy_action {
    TOY_ALLOCATE, /* size; none; the address */
    TOY_RELEASE,  /* address */
    TOY_WRITE,    /* address; the data */
    TOY_READ,     /* address, size; none; one, and then the data */
    TOY_MOVE,     /* to, from, size */
    TOY_LOAD,     /* none; a program's path; the module */
    TOY_UNLOAD,   /* module */
    TOY_FIND,     /* module; a kernel's name; the kernel */
    TOY_RUN,      /* kernel, thread count; the words */
} toy_action;

typedef struct toy_request {
    int64_t action, operands[3], size_bytes;
} toy_request;

static inline void *toy_pointer(int64_t address) {
    return (void *)(intptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static inline bool toy_send(int link, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t part = send(link, (const char *)bytes + done, size_bytes - done, MSG_NOSIGNAL);
        if (part < 0 && errno != EINTR)
            return false;
        done += part > 0 ? (size_t)part : 0;
    }
    return true;
}

static inline bool toy_receive(int link, void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the link takes one request at a time
        ssize_t part = recv(link, (char *)bytes + done, size_bytes - done, 0);
        if (part == 0 || (part < 0 && errno != EINTR))
            return false;
        done += part > 0 ? (size_t)part : 0;
    }
    return true;
}

#endif
