/* The contract between the runtime and code that is generated for a GPU.
 *
 * A *team* is the threads that share one row: a single thread, part of a warp, or a whole group. */
#ifndef SERRATE_RUNTIME_PLAN_DEVICE_STAGE_H
#define SERRATE_RUNTIME_PLAN_DEVICE_STAGE_H

#include "runtime/core/message.h"
#include "runtime/device/device.h"

#include <stdio.h>

/* The threads that CUDA runs in step, and the smallest team that is a group of its own elsewhere. */
enum { DEVICE_WARP = 32 };

typedef enum device_kernel {
    KERNEL_THREADS, /* a thread for each row, or in a tiled stage a group for each tile; every stage has this one */
    KERNEL_TEAMS,   /* a team for each row */
    KERNEL_CHUNKS,  /* one pass over huge rows, with a team for each chunk */
    KERNEL_KINDS,
} device_kernel;

enum { DEVICE_KERNEL_NAME_BYTES = 48 };

static inline void device_kernel_name(int stage, device_kernel kernel, char name[DEVICE_KERNEL_NAME_BYTES]) {
    static const char *const kinds[] = {"threads", "teams", "chunks"};
    (void)snprintf(name, DEVICE_KERNEL_NAME_BYTES, "serrate_stage%d_%s", stage, kinds[kernel]);
}

/* The memory that a launch works in. Each owner has the same number of arrays there, all of one size. */
typedef enum device_area {
    AREA_TEAM,  /* scratch */
    AREA_ROW,   /* scratch that the chunks of a row fill together */
    AREA_CHUNK, /* the totals that a chunk saves for later passes */
    AREA_COUNT,
} device_area;

/* A kernel's arguments. */
typedef enum device_word {
    WORD_ZEROS,  /* eight zero bytes, which a load reads instead if its predicate fails */
    WORD_REPORT, /* a device_report, if the stage has checks or scratch */
    WORD_ROW_COUNT,
    WORD_ROW_LIST,   /* the numbers of the rows, as int64; zero for all rows */
    WORD_TEAM_COUNT, /* threads past the last team do nothing */
    WORD_TEAM_BITS,  /* a team has two to this power threads */
    WORD_PHASE,      /* as in stage_task */
    WORD_CHUNK_COUNT,
    WORD_AREAS, /* for each area, its address and the size of one array */
} device_word;

enum {
    /* The stage's slots follow. Those that DEVICE_MAX_WORDS has no room for lie at the address in this word. */
    WORD_MORE_SLOTS = WORD_AREAS + (2 * AREA_COUNT),
    WORD_FIRST_SLOT = WORD_MORE_SLOTS + 1,
    DEVICE_SLOT_WORDS = DEVICE_MAX_WORDS - WORD_FIRST_SLOT,
    DEVICE_KEY_PARTS = 3,
};

/* Threads fail in any order, so the first failure is searched for by running the stage again. A failure's key is its
 * row, its chunk and its step in the loop that the team shares. Those that agree with the `known_parts` of `first_key`
 * lower the next part, and once all are known the one that is left describes itself. */
typedef struct device_report {
    int64_t known_parts, first_key[DEVICE_KEY_PARTS + 1]; /* the last is spare */
    int64_t stopped_phase;                                /* INT64_MAX until a thread stops; later phases do nothing */
    int64_t needed_bytes[AREA_COUNT];                     /* if an array was too small, and a row was left undone */
    int64_t check, details[MESSAGE_MAX_DETAILS], place[SERRATE_MAX_RANK];
} device_report;

/* The stage's plan_loops from `inner` outwards, up to but without `outer`. */
typedef struct device_nest {
    int inner, outer;
} device_nest;

typedef struct device_slot {
    int slot;
    bool is_address;
} device_slot;

/* A loop that the threads of a team divide among them, each taking `items` iterations at once. In a tiled stage, the
 * chunks of a row divide it, and `items` is the side of a tile. */
typedef struct device_divided_loop {
    device_nest nest;
    int items;
} device_divided_loop;

typedef struct device_scratch {
    device_nest fill;
    int item_bytes;
    bool is_shared; /* in KERNEL_CHUNKS */
    bool is_exact;  /* it has an item for each step of `fill`, whose lengths are slots or the guide's own */
} device_scratch;

typedef struct device_stage {
    int row_items; /* rows that a thread of KERNEL_THREADS takes at once, or that a tile has */
    int slot_count;
    const device_slot *slots;
    int divided_loop_count; /* zero if there is no KERNEL_TEAMS */
    const device_divided_loop *divided_loops;
    int pass_count; /* zero if there is no KERNEL_CHUNKS */
    const device_nest *passes;
    int total_count; /* the arrays of AREA_CHUNK, whose items take eight bytes */
    int scratch_count;
    const device_scratch *scratches;
} device_stage;

#endif
