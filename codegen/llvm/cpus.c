/* Reading a CPU's name and features. LLVM ends the process over some that it cannot use, and only warns of others, so
 * it is asked for no more than a level has, and the name only tunes the code. */
#include "codegen/llvm/cpus.h"

#include "runtime/aot/cpu_level.h"
#include "runtime/core/util.h"

#include <stdio.h>
#include <string.h>

enum { SHORTEST_VECTOR_BYTES = 16, LONGEST_USED_VECTOR_BYTES = 64 };

typedef struct name_group {
    bool is_feature;
    target_family family;
    int has; /* a level; on AArch64 and RISC-V, a set of cpu_offers */
    int vector_bits;
    const char *names; /* each ends in a space */
} name_group;

#define CPUS(...) {false, __VA_ARGS__},
#define FEATURES(...) {true, __VA_ARGS__},
static const name_group groups[] = {
#include "codegen/llvm/cpus.def"
    /* LLVM has no features for SVE's length. */
    {true, TARGET_AARCH64, CPU_FP16 | CPU_SCALABLE, 128, "sve128 "},
    {true, TARGET_AARCH64, CPU_FP16 | CPU_SCALABLE, 256, "sve256 "},
    {true, TARGET_AARCH64, CPU_FP16 | CPU_SCALABLE, 512, "sve512 "},
    {false, TARGET_CUDA, 70, 0, "sm_70 "},
    {false, TARGET_CUDA, 75, 0, "sm_75 "},
    {false, TARGET_CUDA, 80, 0, "sm_80 "},
    {false, TARGET_CUDA, 86, 0, "sm_86 "},
    {false, TARGET_CUDA, 89, 0, "sm_89 "},
    {false, TARGET_CUDA, 90, 0, "sm_90 "},
    {false, TARGET_SPIRV, 1, 0, "generic "},
    {false, TARGET_C, 1, 0, "c99 "},
    {false, TARGET_PLUGIN_C, 1, 0, "c99 "},
    {false, TARGET_PLUGIN_LLVM, 1, 0, "generic "},
};

static const char *const baselines[] = {[TARGET_X86] = "x86-64",         [TARGET_AARCH64] = "generic",
                                        [TARGET_RISCV] = "generic-rv64", [TARGET_CUDA] = "sm_70",
                                        [TARGET_SPIRV] = "generic",      [TARGET_C] = "c99",
                                        [TARGET_PLUGIN_C] = "c99",       [TARGET_PLUGIN_LLVM] = "generic"};

/* The features that generated code uses, and the offers that are lost without each. */
static const struct {
    target_family family;
    const char *name;
    unsigned offer, lost;
} used_features[] = {
    {TARGET_AARCH64, "fullfp16", CPU_FP16, CPU_FP16 | CPU_SCALABLE | CPU_SVE2},
    {TARGET_AARCH64, "dotprod", CPU_DOT, CPU_DOT},
    {TARGET_AARCH64, "sve", CPU_SCALABLE, CPU_SCALABLE | CPU_SVE2},
    {TARGET_AARCH64, "sve2", CPU_SVE2, CPU_SVE2},
    {TARGET_RISCV, "v", CPU_SCALABLE, CPU_SCALABLE},
};

typedef struct word {
    const char *chars;
    int length;
} word;

static word first_word(const char *text, const char *ends) {
    return (word){text, (int)strcspn(text, ends)};
}

static bool are_equal(word a, word b) {
    return a.length == b.length && strncmp(a.chars, b.chars, (size_t)a.length) == 0;
}

static const name_group *find(target_family family, bool is_feature, word name) {
    for (const name_group *group = groups; group < groups + COUNT_OF(groups); group++)
        for (const char *each = group->names; *each; each = strchr(each, ' ') + 1)
            if (group->family == family && group->is_feature == is_feature && are_equal(first_word(each, " "), name))
                return group;
    return NULL;
}

static int common_length(word a, word b) {
    int length = 0;
    while (length < a.length && length < b.length && a.chars[length] == b.chars[length])
        length++;
    return length;
}

/* Lists some of the names that start most like the unknown one. */
static serrate_status refuse_name(target_family family, bool is_feature, word name, serrate_error *err) {
    enum { MOST_LISTED = 12 };
    const char *listed[MOST_LISTED];
    int count = 0;
    int longest = 0;
    for (const name_group *group = groups; group < groups + COUNT_OF(groups); group++) {
        if (group->family != family || group->is_feature != is_feature)
            continue;
        for (const char *each = group->names; *each; each = strchr(each, ' ') + 1) {
            int length = common_length(first_word(each, " "), name);
            count = length > longest ? 0 : count;
            longest = length > longest ? length : longest;
            if (length == longest && count < MOST_LISTED)
                listed[count++] = each;
        }
    }
    error_write(err, SERRATE_UNSUPPORTED,
                "unknown %s '%.*s' for %s; the known ones include:", is_feature ? "feature" : "CPU",
                (int)min_i64(name.length, 60), name.chars, target_family_name(family));
    for (int i = 0; i < count; i++)
        error_append(err, " %.*s", first_word(listed[i], " ").length, listed[i]);
    return SERRATE_UNSUPPORTED;
}

static serrate_status take_away(target_family family, word name, name_group *cpu, serrate_error *err) {
    for (size_t i = 0; i < COUNT_OF(used_features); i++) {
        if (used_features[i].family == family && are_equal(first_word(used_features[i].name, ""), name)) {
            cpu->has &= ~(int)used_features[i].lost;
            return SERRATE_OK;
        }
    }
    error_write(err, SERRATE_UNSUPPORTED, "'%.*s' cannot be taken from %s; these can:", (int)min_i64(name.length, 60),
                name.chars, target_family_name(family));
    for (size_t i = 0; i < COUNT_OF(used_features); i++)
        if (used_features[i].family == family)
            error_append(err, " %s", used_features[i].name);
    return SERRATE_UNSUPPORTED;
}

/* `text` starts with the feature's sign. GCC's way to take one away is "+nosve". */
static serrate_status apply_feature(target_family family, const char *text, name_group *cpu, serrate_error *err) {
    word name = first_word(text + 1, "+,");
    if (*text == '-')
        return take_away(family, name, cpu, err);
    if (strncmp(name.chars, "no", 2) == 0)
        return take_away(family, first_word(name.chars + 2, "+,"), cpu, err);
    const name_group *feature = find(family, true, name);
    if (!feature)
        return refuse_name(family, true, name, err);
    cpu->has |= feature->has;
    cpu->vector_bits = (int)max_i64(cpu->vector_bits, feature->vector_bits);
    return SERRATE_OK;
}

int cpus_usable_level(int level) {
    int vector_bytes = LONGEST_USED_VECTOR_BYTES;
    while (vector_bytes > SHORTEST_VECTOR_BYTES && vector_bytes > cpu_level_vector_bytes(level))
        vector_bytes /= 2;
    unsigned offers = cpu_level_offers(level);
    return cpu_level_of(offers, offers & CPU_SCALABLE ? vector_bytes : 0);
}

static bool has_features(target_family family) {
    return family == TARGET_AARCH64 || family == TARGET_RISCV;
}

static int level_of(const name_group *cpu) {
    int vector_bytes = cpu->vector_bits / 128 * SHORTEST_VECTOR_BYTES;
    return has_features(cpu->family) ? cpus_usable_level(cpu_level_of((unsigned)cpu->has, vector_bytes)) : cpu->has;
}

serrate_status cpus_parse(target_family family, const char *text, named_cpu *out, serrate_error *err) {
    text = text ? text : baselines[family];
    word name = *text == '-' ? (word){text, 0} : first_word(text, "+,");
    const char *rest = text + name.length;
    if (*rest && !has_features(family))
        return error_set(err, SERRATE_UNSUPPORTED, "'%.60s' is not one CPU, and %s takes no features%s", text,
                         target_family_name(family),
                         family == TARGET_X86 ? ": name a level, such as x86-64-v3 for AVX2 or x86-64-v4 for AVX-512"
                                              : "");
    if ((*rest && name.length == 0) || (has_features(family) && are_equal(name, first_word("generic", ""))))
        name = first_word(baselines[family], "");
    const name_group *found = find(family, false, name);
    if (!found)
        return refuse_name(family, false, name, err);
    name_group cpu = *found;
    for (; *rest; rest += 1 + first_word(rest + 1, "+,").length) {
        rest += *rest == ',';
        if (*rest != '+' && *rest != '-')
            return error_set(err, SERRATE_UNSUPPORTED, "'%.60s' is not one CPU: only a library can have several", text);
        TRY(apply_feature(family, rest, &cpu, err));
    }
    *out = (named_cpu){.level = level_of(&cpu), .is_changed = level_of(&cpu) != level_of(found)};
    (void)snprintf(out->name, sizeof out->name, "%.*s", name.length, name.chars);
    return SERRATE_OK;
}

void cpus_append_features(target_family family, int level, const char *separator, char *out, size_t size_bytes) {
    for (size_t i = 0; i < COUNT_OF(used_features); i++)
        if (used_features[i].family == family && cpu_level_offers(level) & used_features[i].offer)
            (void)snprintf(out + strlen(out), size_bytes - strlen(out), "%s+%s", separator, used_features[i].name);
}

int cpus_best_for_cuda(int level) {
    int best = level;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i].family == TARGET_CUDA && groups[i].has <= level)
            best = groups[i].has;
    return best;
}
