/* A graph fused into stages: which loops there are, and where in them each value is needed.
 *
 * The unit is the *use*: a node read at a tuple of index coordinates. Uses are found from the results backwards, so
 * when a node's turn comes all of its uses are known, and it is computed in place, put in scratch, or given to an
 * earlier stage. A reduction, scan or sort is always computed exactly once. */
#ifndef SERRATE_IR_FUSE_FUSION_H
#define SERRATE_IR_FUSE_FUSION_H

#include "ir/graph/graph.h"

/* Stores come after every fold and fill around them. */
#define FUSE_STORE_ORDER (UINT64_MAX - 1)

/* Widths and strides up to this are always compiled in. */
enum { FUSE_NARROW = 8 };

typedef struct fuse_loop fuse_loop;
typedef struct fuse_use fuse_use;
typedef struct fuse_stage fuse_stage;
typedef struct fuse_buffer fuse_buffer;
typedef struct fuse_scratch fuse_scratch;

/* An index along one axis. Equal coordinates are one object, and NULL is index zero. */
typedef struct fuse_coord {
    enum {
        COORD_INDEX, /* a loop's counter */
        COORD_KEPT, /* how many earlier iterations passed the mask `valid`, which is read at the counter `context[0]` */
        COORD_VALUE, /* computed */
        COORD_SPLIT, /* counted through its `context`, outermost first, which index the factors of the axis */
    } kind;
    fuse_loop *scope; /* the innermost loop that it may depend on */
    fuse_use *value, *valid;
    /* A computed index exists only where `valid` holds, and where all of these do. */
    const struct fuse_coord **context;
    int context_count;

    /* Of a split one: the length of each factor, and of the whole if the outermost counts through all of its own. */
    fuse_use **lengths; /* the first is NULL */
    ir_node *whole;
} fuse_coord;

typedef struct fuse_coords {
    const fuse_coord *at[SERRATE_MAX_RANK];
} fuse_coords;

/* A loop over a filtered axis runs over the unfiltered one, under a mask. If that axis is itself filtered, it runs over
 * the one before, under both masks; and so on. */
typedef struct fuse_filter {
    fuse_coord kept;
    const ir_node *mask;
    fuse_coords parents; /* where the mask's earlier axes are */
} fuse_filter;

struct fuse_loop {
    int id, depth;
    fuse_loop *parent;
    LIST(fuse_loop *) children;
    uint64_t order;   /* among its siblings; it needs only those of a lower order */
    fuse_use *length; /* NULL for a stage's body, which runs once */
    fuse_coord index;

    LIST(fuse_filter *) filters;               /* in the order that they apply */
    LIST(const fuse_coord *) filtered_parents; /* it is empty unless these exist */

    bool starts_nest, ends_nest; /* it is the outermost loop of a fold or fill; the innermost of these or a store */
    bool joins_child;            /* it and its only child run as one flat loop */
    /* In some buffer, its runs are not the whole rows of its parent's steps, or of its grandparent's. */
    bool misses_parent, misses_grandparent;
    bool leaves_gaps; /* it reads some rows under a guard, so they are not those of any loop's steps */
};

struct fuse_use {
    int id, height, reader_count;
    ir_node *node;
    fuse_stage *stage;
    const fuse_coord **coords;
    fuse_loop *scope;
    bool is_hot; /* needed even when optional scratch is used */

    bool is_index; /* its value is just `index` */
    const fuse_coord *index;
    fuse_buffer *buffer;   /* it is loaded */
    fuse_scratch *scratch; /* it is loaded; or, if that is optional, it may be */
    fuse_use **operands;   /* it is computed */
    fuse_loop *fold;       /* a reduction's innermost loop */
    int check_number;
};

/* One element written per iteration of `scope`. */
typedef struct fuse_store {
    fuse_buffer *buffer; /* NULL for scratch, and for a check that is only made */
    fuse_coords coords;
    fuse_use *value;
    fuse_loop *scope;
    /* Unless NULL, `coords` are those of an item, which goes into the bin `key` if `keeps` holds. */
    const ir_node *scatter;
    fuse_use *key, *keeps;
} fuse_store;

/* Memory for the part of a value that one iteration of `home` reads. */
struct fuse_scratch {
    int id;
    ir_node *node;
    fuse_loop *home;
    uint32_t dims; /* those that `home` leaves free */
    fuse_use *lengths[SERRATE_MAX_RANK];
    fuse_store fill;
    fuse_use *wanted; /* of a sort */
    bool is_optional; /* it only saves recomputing, so it is not used for huge rows */
};

/* The offsets of a ragged dimension that the plan must produce. */
typedef struct fuse_partition {
    int id, dim, order;
    const ir_axis *axes;
    const ir_node *shared; /* the argument's row lengths that it equals; or else... */
    fuse_buffer *lengths;  /* ...the lengths to add up */
    fuse_buffer *parent_lengths;
} fuse_partition;

struct fuse_buffer {
    int id;
    tensor_type type;
    const ir_axis *axes;
    int input; /* the graph's input, or -1 for memory that the plan allocates */
    int slot;  /* where the frame describes it */
    bool is_output;
    int64_t strides[SERRATE_MAX_RANK]; /* of an argument that is not packed: those compiled in, and else zero */
    fuse_partition *partitions[SERRATE_MAX_RANK];
};

/* One launch: a loop over rows, unless no axis can be shared out, and all that happens for each. */
struct fuse_stage {
    int id;
    int order; /* counted back from the end: it runs before all of a lower order; those below zero write patches */
    fuse_loop *body, *rows;
    LIST(fuse_loop *) loops; /* parents first */
    LIST(fuse_use *) uses;
    LIST(fuse_store) stores;
    LIST(const ir_node *) checks;
    int scratch_count;
    int fold_count;         /* scans too */
    bool scatters;          /* all its stores do, or none */
    const ir_node *product; /* the contraction that it is for, if it is to be tiled */
};

/* An IR_SORTED that is left to the runtime. It comes after the stages of a higher order, and before the rest. */
typedef struct fuse_sort {
    const ir_node *node;
    fuse_buffer *buffer;
    int order;
} fuse_sort;

enum { FUSE_WATCHED_WIDTHS = 64 };

typedef struct fusion {
    ir_graph *graph;
    LIST(fuse_stage *) stages;   /* in the order that they run */
    LIST(fuse_buffer *) buffers; /* the graph's inputs first */
    LIST(fuse_partition *) partitions;
    LIST(fuse_sort) sorts;
    fuse_buffer **outputs; /* for each result, and then each write; NULL for a returned or patched argument */
    fuse_buffer **stored;  /* by node: where an earlier stage leaves it */
    int slot_count;

    struct fuse_uses {
        fuse_use **items;
        int count;
    } *uses; /* by node */
    /* By node, NULL for most; and by dimension: the merge whose factors a loop over it should run over, or NULL. */
    const ir_node ***merges;
    const ir_node **products; /* NULL; or by node, the tiled product whose stage computes it: see products.c */
    uint32_t *run_dims;       /* by node: the dimensions along which it reads some argument's memory in order */
    arena_map known, known_factors;
    uint64_t varied_widths; /* a bit for each of the first arguments whose last size is not to be compiled in */
} fusion;

/* --- The steps of ir/plan/pipeline.c --- */

/* Leaves an IR_SORTED to the runtime if it `may` and that takes little memory. Any other becomes its formula. */
void ir_choose_sorts(ir_graph *graph, bool may);

/* If `keeps_items`, the items that combinations read, and filtered ones that are reordered, go to scratch. If it
 * `tiles`, large products get stages. */
fusion *ir_fuse(ir_graph *graph, bool keeps_items, bool tiles);

/* For tests, so that small programs are cut into stages as large ones are. Zero restores the usual size. */
void fuse_set_stage_size(int size);

/* Sets `joins_child` wherever all accesses run through two loops contiguously. */
void ir_collapse(fusion *fusion);

/* Compiles in small strides and the inner widths that nested loops run over, by guarding on them. Returns whether there
 * were any. */
bool ir_specialize_widths(fusion *fusion);

/* What a sort reads: its items for IR_SORTED_ITEMS, and its starts or NULL for IR_SORTED_EXTRA. */
const fuse_buffer *fuse_sort_source(const fusion *fusion, const fuse_sort *sort, int operand);

void fuse_print(const fusion *fusion, text *out);

/* --- Finding uses: what ir_fuse() is built on --- */

/* Who asks for a use. */
typedef struct fuse_reader {
    fusion *fusion;
    fuse_stage *stage;
    int height; /* how many uses lie between it and a store */
    bool is_hot;
} fuse_reader;

/* The use of `node` at `coordinates`, seen through any reindexing. */
fuse_use *fuse_demand(fuse_reader reader, ir_node *node, const fuse_coord *const *coords);

/* The argument that a view of one shows, and where its element at `coords` is. */
const ir_node *fuse_locate(fuse_reader reader, ir_node *view, const fuse_coord *const *coords, fuse_coords *located);

/* A use that no one else shares, for filling scratch. */
fuse_use *fuse_private_use(fuse_reader reader, ir_node *node, const fuse_coord *const *coords);

/* The length of `axis`, where its parents are at `coordinates`. */
fuse_use *fuse_demand_length(fuse_reader reader, ir_axis axis, const fuse_coord *const *coords);

/* The same, but for a filtered axis the length before all its filters. */
fuse_use *fuse_demand_room(fuse_reader reader, ir_axis axis, const fuse_coord *const *coords);

fuse_loop *fuse_new_loop(fuse_reader reader, fuse_loop *parent, uint64_t order);

/* Loops over the `dims` of `axes`. */
typedef struct fuse_nest {
    const ir_axis *axes;
    uint32_t dims;
    int last_dim;                 /* which goes innermost; or -1 */
    const ir_node *const *merges; /* NULL, or as in `fusion` */
    bool is_begun;                /* the parent is the loop over the first factor of the first dimension */
    const ir_node *product;       /* of a store: the tiled product that it ends, or NULL */
    uint32_t late_dims;           /* unless there is a `last_dim`, these go inside the others */
} fuse_nest;

/* Opens, or joins, the loops under `parent`. Sets their `coords`, and returns the innermost loop. */
fuse_loop *fuse_open_nest(fuse_reader reader, fuse_loop *parent, uint64_t order, fuse_nest nest, fuse_coords *coords);

/* --- The order of loops --- */

/* Fills in the entry of `fusion->run_dims` for a node whose operands have theirs. */
void fuse_find_runs(fusion *fusion, const ir_node *node);

/* The dimensions that a store of `node` should go through last. */
uint32_t fuse_late_dims(const fusion *fusion, const ir_node *node);

/* --- Merged axes --- */

/* Fills in the entry of `fusion->merges` for a node whose operands have theirs. */
void fuse_find_merges(fusion *fusion, const ir_node *node);

/* The same for the operands of a node, by their dimensions. */
const ir_node **fuse_merges_of_operands(fusion *fusion, const ir_node *node);

/* The dimensions among `dims` whose length is not one. */
uint32_t fuse_factors(const ir_axis *axes, uint32_t dims);

/* The coordinate counted through `coords` at `dims` of `axes`, in an axis of length `whole`, which may be NULL. */
const fuse_coord *fuse_join_coords(fuse_reader reader, const ir_axis *axes, uint32_t dims,
                                   const fuse_coord *const *coords, ir_node *whole);

/* The inverse, for the source of `merge`. Returns false unless the merged axis's coordinate has just its factors. */
bool fuse_split_coords(const ir_node *merge, const fuse_coord *const *coords, fuse_coords *source);

bool fuse_is_constant(const fuse_coord *coord);

/* The operand that `node` is at `coords`, if it is a select that constant coordinates decide; else NULL. */
ir_node *fuse_chosen_operand(const ir_node *node, const fuse_coord *const *coords);

static inline bool fuse_is_unrank(const ir_node *node) {
    return node->kind == IR_MAP && node->op == IR_OP_UNRANK;
}

static inline const ir_node *fuse_product_of(const fusion *fusion, const ir_node *node) {
    return fusion->products ? fusion->products[node->id] : NULL;
}

/* Whether `coord` is a counter of `loop`, filtered or not. */
static inline bool fuse_counts(const fuse_coord *coord, const fuse_loop *loop) {
    return coord && coord->scope == loop && (coord->kind == COORD_INDEX || coord->kind == COORD_KEPT);
}

/* The position along the axis that `loop` stands for. */
static inline const fuse_coord *fuse_counter(const fuse_loop *loop) {
    return loop->filters.count > 0 ? &loop->filters.items[loop->filters.count - 1]->kept : &loop->index;
}

/* The coordinates at the dimensions `dims`, moved to the front. */
fuse_coords fuse_pick(const fuse_coord *const *coords, uint32_t dims);

/* The innermost of the loops that run as one with `loop`. */
static inline const fuse_loop *fuse_flat_end(const fuse_loop *loop) {
    while (loop->joins_child)
        loop = loop->children.items[0];
    return loop;
}

/* A read or write of a buffer, or of its offsets, at `rank` coordinates. */
typedef struct fuse_access {
    const fuse_buffer *buffer;
    const fuse_coord *const *coords;
    int rank;
    const fuse_use *use; /* NULL for a store */
} fuse_access;

typedef LIST(fuse_access) fuse_access_list;

fuse_access_list fuse_accesses(fusion *fusion, const fuse_stage *stage);

#endif
