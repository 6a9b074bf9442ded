/* Entries of the disk cache. An entry is only good for the build that wrote it, so an input is the damage to do to one:
 * a line with the name of a stray file to put beside it, a line with a change to its size, and bytes to XOR into it
 * from a place that is given on a third. A damaged entry must be passed over, and then be replaced.
 *
 * Damage never gets a checksum to match: what is in an entry is run, so the cache trusts whoever may write one. */
#include "runtime/core/util.h"
#include "tests/fuzz/fuzz.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_ENTRY_BYTES = 1 << 16 };

static struct {
    char path[PATH_MAX];
    char bytes[MOST_ENTRY_BYTES];
    size_t size_bytes;
} entry;

static int64_t count_disk_hits(void) {
    serrate_cache_info info = {sizeof info};
    serrate_cache_describe(&info);
    return info.disk_hits;
}

/* Returns whether the code came from the disk. */
static bool call_and_check(void) {
    static const char source[] = "def f(x): return x * 3 + 1";
    int64_t hits_before = count_disk_hits();
    serrate_layout layout = {sizeof layout, SERRATE_INT32, .data = &(int32_t){14}};
    serrate_value x = {SERRATE_KIND_TENSOR};
    serrate_kernel *kernel;
    serrate_tensor *result;
    serrate_error err = {0};
    fuzz_require_ok(serrate_tensor_create(&layout, &x.as.tensor, &err), &err);
    fuzz_require_ok(serrate_kernel_parse(source, strlen(source), NULL, &kernel, &err), &err);
    fuzz_require_ok(serrate_kernel_call(kernel, &x, 1, &result, 1, NULL, &err), &err);
    serrate_tensor_layout(result, &layout);
    if (*(const int32_t *)layout.data != 43)
        fuzz_fail("the kernel gives %d", *(const int32_t *)layout.data);
    serrate_tensor_release(result);
    serrate_tensor_release(x.as.tensor);
    serrate_kernel_destroy(kernel);
    return count_disk_hits() > hits_before;
}

static void make_entry(void) {
    umask(S_IRWXG | S_IRWXO); /* or the cache would pass over a file for its mode alone */
    setenv("SERRATE_CACHE_DIR", fuzz_folder(), true);
    call_and_check();
    glob_t found;
    snprintf(entry.path, sizeof entry.path, "%s/*/*.serrate", fuzz_folder());
    if (glob(entry.path, 0, NULL, &found) != 0 || found.gl_pathc != 1)
        fuzz_fail("the cache should have one entry");
    snprintf(entry.path, sizeof entry.path, "%s", found.gl_pathv[0]);
    globfree(&found);
    FILE *file = fopen(entry.path, "rb");
    if (!file)
        fuzz_fail("cannot read %s", entry.path);
    entry.size_bytes = fread(entry.bytes, 1, sizeof entry.bytes, file);
    fclose(file);
}

static int64_t take_number(fuzz_bytes *input) {
    char *line = fuzz_take_line(input);
    int64_t number = strtoll(line, NULL, 10) % MOST_ENTRY_BYTES;
    free(line);
    return number;
}

/* Returns whether the entry is changed. */
static bool damage_entry(fuzz_bytes input) {
    static uint8_t damaged[MOST_ENTRY_BYTES];
    size_t size_bytes = (size_t)min_i64(max_i64((int64_t)entry.size_bytes + take_number(&input), 0), MOST_ENTRY_BYTES);
    size_t start = (size_t)llabs(take_number(&input));
    memcpy(damaged, entry.bytes, sizeof damaged);
    for (size_t i = 0; i < input.size_bytes; i++)
        damaged[(start + i) % entry.size_bytes] ^= (uint8_t)input.data[i];
    fuzz_write_file(entry.path, (fuzz_bytes){(const char *)damaged, size_bytes});
    return size_bytes != entry.size_bytes || memcmp(damaged, entry.bytes, size_bytes) != 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    if (entry.size_bytes == 0)
        make_entry();
    fuzz_bytes input = {(const char *)data, size_bytes};
    char *name = fuzz_take_line(&input);
    char stray[2 * PATH_MAX];
    snprintf(stray, sizeof stray, "%.*s%.200s", (int)(basename(entry.path) - entry.path), entry.path, name);
    FILE *file = strchr(name, '/') ? NULL : fopen(stray, "wx");
    if (file)
        fclose(file);
    bool is_damaged = damage_entry(input);
    if (call_and_check() == is_damaged)
        fuzz_fail("%s", is_damaged ? "a damaged entry was loaded" : "a sound entry was passed over");
    if (!call_and_check())
        fuzz_fail("a damaged entry was not replaced");
    if (file)
        remove(stray);
    free(name);
    return 0;
}
