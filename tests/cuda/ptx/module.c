/* The lifetimes of modules and regions, and messages that quote a module. */
#include "tests/cuda/ptx/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *ptx_resize(void *block, size_t size_bytes) {
    void *resized = realloc(block, size_bytes ? size_bytes : 1);
    if (!resized) {
        fprintf(stderr, "The PTX interpreter found no memory for %zu bytes\n", size_bytes);
        abort();
    }
    return resized;
}

ptx_region ptx_region_create(size_t size_bytes) {
    return (ptx_region){memset(ptx_resize(NULL, size_bytes), PTX_POISON, size_bytes), size_bytes};
}

void ptx_region_destroy(ptx_region *region) {
    free(region->bytes);
    free(region->history);
}

void ptx_module_destroy(ptx_module *module) {
    for (ptx_function *function = module->functions, *next; function; function = next) {
        next = function->next;
        free(function->name);
        free(function->code);
        free(function);
    }
    for (size_t i = 0; i < module->variable_count; i++)
        ptx_region_destroy(&module->variables[i].region);
    free(module->variables);
    free(module->text);
    free(module);
}

int ptx_module_version(const ptx_module *module) {
    return module->version;
}

int ptx_module_capability(const ptx_module *module) {
    return module->capability;
}

void ptx_blame(ptx_fault *fault, const ptx_module *module, const char *at, const char *message) {
    const char *line = module->text;
    int number = 1;
    for (const char *end; (end = strchr(line, '\n')) && end < at; line = end + 1)
        number++;
    line += strspn(line, " \t");
    snprintf(fault->message, sizeof fault->message, "%.300s, at line %d: %.*s", message, number,
             (int)strcspn(line, "\n"), line);
}
