/* Finds the ELF build id among the notes that are loaded with this code. */
#include "codegen/jit/build_id.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static build_id_bytes found;

static bool holds_this_code(const struct dl_phdr_info *object) {
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (uintptr_t)&found - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static size_t align_up(size_t offset, size_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

static void search_notes(const char *notes, size_t size_bytes, size_t alignment) {
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size_bytes;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + at, sizeof note);
        const char *owner = notes + at + sizeof note;
        size_t content = align_up(at + sizeof note + note.n_namesz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" && memcmp(owner, "GNU", sizeof "GNU") == 0)
            found = (build_id_bytes){notes + content, note.n_descsz};
        at = align_up(content + note.n_descsz, alignment);
    }
}

static int search_object(struct dl_phdr_info *object, size_t size_bytes, void *context) {
    (void)size_bytes;
    (void)context;
    if (!holds_this_code(object))
        return 0;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives integers */
            search_notes((const char *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz,
                         segment->p_align == 8 ? 8 : 4);
    }
    return 1;
}

/* At load time, since a child that was forked during the search would inherit the loader's lock. */
__attribute__((constructor)) static void search(void) {
    dl_iterate_phdr(search_object, NULL);
}

build_id_bytes build_id(void) {
    return found;
}
