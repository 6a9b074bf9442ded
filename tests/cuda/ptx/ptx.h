/* An interpreter for the PTX that LLVM and libdevice produce, which refuses whatever the ISA leaves undefined.
 * It is not safe to call from several threads at once. */
#ifndef SERRATE_TESTS_CUDA_PTX_PTX_H
#define SERRATE_TESTS_CUDA_PTX_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PTX_POISON = 0xCB }; /* fills fresh memory and registers */

typedef struct ptx_module ptx_module;
typedef struct ptx_function ptx_function;

typedef struct ptx_fault {
    char message[512];
} ptx_fault;

/* Memory that addresses must stay within. */
typedef struct ptx_region {
    uint8_t *bytes;
    size_t size_bytes;
    struct ptx_history *history; /* for finding races; made on first use */
    bool is_per_block;           /* shared memory */
    bool was_read, was_written;  /* set by launches, and cleared by the owner */
} ptx_region;

/* Poisoned. It ends the process if there is no memory, as does all else here. */
ptx_region ptx_region_create(size_t size_bytes);
void ptx_region_destroy(ptx_region *region);

/* Region `n` of global memory starts at this address, which no host can follow. */
enum { PTX_REGION_BITS = 34 };
static inline uint64_t ptx_region_address(size_t n) {
    return (UINT64_C(1) << 54) + ((uint64_t)n << PTX_REGION_BITS);
}

/* The number of the region that an address lies in or after; a huge one if it is no global address. */
static inline size_t ptx_region_number(uint64_t address) {
    return (address - ptx_region_address(0)) >> PTX_REGION_BITS;
}

/* NULL, with a fault, if the text is malformed or uses anything unknown. */
ptx_module *ptx_module_parse(const char *text, ptx_fault *fault);
void ptx_module_destroy(ptx_module *module);
int ptx_module_version(const ptx_module *module);    /* 78 for 7.8 */
int ptx_module_capability(const ptx_module *module); /* 90 for sm_90 */

/* NULL if there is none of that name. */
const ptx_function *ptx_module_kernel(const ptx_module *module, const char *name);

typedef struct ptx_launch {
    const ptx_function *kernel;
    uint32_t block_count, thread_count;
    const void *arguments;
    size_t arguments_bytes;
    ptx_region *const *regions; /* by number; NULL where there is none */
    size_t region_count;
    uint64_t seed; /* for the order of blocks and threads */
} ptx_launch;

/* False, with a fault that quotes the line, if the kernel did anything undefined. */
bool ptx_run(const ptx_launch *launch, ptx_fault *fault);

#endif
