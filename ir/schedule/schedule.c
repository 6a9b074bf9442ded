/* The schedules: for each form of a stage, its rewrites in order. */
#include "ir/schedule/rewrites.h"

#include <string.h>

typedef struct rewrite {
    const char *name;
    schedule_rewrite *apply;
} rewrite;

static const rewrite cpu_plain[] = {
    {"prefetch", schedule_prefetches}, /* first, since it sorts the program as lowering does */
    {"narrow loops", schedule_narrow_loops},
    {"transposes", schedule_transposes},
    {"lanes", schedule_lanes},
    {"row tails", schedule_row_tails},
    {"find short rows", schedule_find_short_rows},
    {"pack rows", schedule_pack_rows},
    {"copy short rows", schedule_copy_short_rows},
    {"skip rows", schedule_skip_rows},
    {0},
};

static const rewrite cpu_blocks[] = {
    {"prefetch", schedule_prefetches}, {"narrow loops", schedule_narrow_loops},
    {"lanes", schedule_lanes},         {"find short rows", schedule_find_short_rows},
    {"blocks", schedule_blocks},       {0},
};

static const rewrite cpu_chunks[] = {
    {"prefetch", schedule_prefetches},
    {"narrow loops", schedule_narrow_loops},
    {"transposes", schedule_transposes},
    {"find chunks", schedule_find_chunks},
    {"lanes", schedule_lanes},
    {"split chunks", schedule_split_chunks}, /* after lanes, so that a rehearsal rounds just as its pass does */
    {"row tails", schedule_row_tails},
    {"find short rows", schedule_find_short_rows},
    {"copy short rows", schedule_copy_short_rows},
    {"skip rows", schedule_skip_rows},
    {0},
};

static const rewrite gpu_plain[] = {
    {"threads", schedule_threads},
    {0},
};

static const rewrite gpu_teams[] = {
    {"teams", schedule_teams},
    {0},
};

static const rewrite gpu_chunks[] = {
    {"find chunks", schedule_find_chunks},
    {"teams", schedule_teams},
    {"split chunks", schedule_split_chunks},
    {0},
};

static const struct {
    const char *title;
    const rewrite *on_cpu, *on_gpu;
} schedules[FORM_COUNT] = {
    [FORM_PLAIN] = {"for whole rows", cpu_plain, gpu_plain},
    [FORM_BLOCKS] = {"for a block of short rows", cpu_blocks, NULL},
    [FORM_TEAMS] = {"for a team of threads on each row", NULL, gpu_teams},
    [FORM_CHUNKS] = {"for a huge row", cpu_chunks, gpu_chunks},
};

const char *schedule_form_title(loop_form form) {
    return schedules[form].title;
}

static const rewrite *rewrites_for(const schedule_options *options, loop_form form) {
    static const rewrite none[] = {{0}};
    if (options->is_for_c)
        return form == FORM_PLAIN ? none : NULL;
    if (options->lacks_teams && form != FORM_PLAIN)
        return NULL;
    return options->is_for_gpu ? schedules[form].on_gpu : schedules[form].on_cpu;
}

bool schedule_has_form(const schedule_options *options, loop_form form) {
    return rewrites_for(options, form) != NULL;
}

static const char *printed(const loop_program *program) {
    text lines = {.arena = program->arena};
    text_append(&lines, "%s", "");
    loop_print(program, &lines);
    return lines.chars;
}

static void log_rewrite(text *log, loop_form form, const char *name, const char *before, const loop_program *after) {
    text_append(log, "%s, after \"%s\":", schedules[form].title, name);
    const char *lines = after ? printed(after) : NULL;
    if (!lines)
        text_append(log, " this form does not suit\n");
    else if (strcmp(lines, before) == 0)
        text_append(log, " no change\n");
    else
        text_append(log, "\n%s", lines);
}

static loop_program *schedule_form(loop_program *program, const schedule_options *options, text *log) {
    loop_form form = program->form;
    for (const rewrite *next = rewrites_for(options, form); program && next->apply; next++) {
        const char *before = log ? printed(program) : NULL;
        program = next->apply(program, options);
        if (program)
            loop_verify(program);
        if (log)
            log_rewrite(log, form, next->name, before, program);
    }
    return program;
}

void schedule_stage(loop_program *forms[FORM_COUNT], schedule_options options, text *log) {
    /* The plain form needs no branch for the short rows that blocks take. */
    static const loop_form order[FORM_COUNT] = {FORM_BLOCKS, FORM_PLAIN, FORM_TEAMS, FORM_CHUNKS};
    for (int i = 0; i < FORM_COUNT; i++) {
        if (forms[order[i]])
            forms[order[i]] = schedule_form(forms[order[i]], &options, log);
        options.has_blocks = forms[FORM_BLOCKS] != NULL;
    }
}
