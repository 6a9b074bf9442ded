/* A board that talks to a debugger or an emulator by Arm's semihosting, and the few functions that a C library would
 * supply. */
#include "board.h"

#include <stddef.h>
#include <stdint.h>

enum { WRITE_TEXT = 0x04, EXIT = 0x18, APPLICATION_HAS_ENDED = 0x20026 };

static void ask_host(uint64_t operation, const void *parameters) {
#ifdef __aarch64__
    __asm__ volatile("mov x0, %0; mov x1, %1; hlt 0xf000" : : "r"(operation), "r"(parameters) : "x0", "x1", "memory");
#else
    (void)operation, (void)parameters;
#endif
}

void board_print(const char *text) {
    ask_host(WRITE_TEXT, text);
}

void board_start(void) {
    ask_host(EXIT, (const int64_t[]){APPLICATION_HAS_ENDED, firmware_run()});
}

void *memcpy(void *to, const void *from, size_t size_bytes);
void *memset(void *to, int byte, size_t size_bytes);
int memcmp(const void *a, const void *b, size_t size_bytes);

void *memcpy(void *to, const void *from, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        ((unsigned char *)to)[i] = (unsigned char)byte;
    return to;
}

int memcmp(const void *a, const void *b, size_t size_bytes) {
    int difference = 0;
    for (size_t i = 0; i < size_bytes && !difference; i++)
        difference = ((const unsigned char *)a)[i] - ((const unsigned char *)b)[i];
    return difference;
}
