/* The plan: everything that a call does outside generated code, as data. */
#ifndef SERRATE_RUNTIME_PLAN_PLAN_H
#define SERRATE_RUNTIME_PLAN_PLAN_H

#include "runtime/plan/device_image.h"
#include "runtime/plan/stage.h"
#include "runtime/tensor/tensor.h"

/* Ahead-of-time libraries record this. Raise it with any change that the plans, stages or runtime of the last release
 * would notice: to the types here, in stage.h, device_stage.h, message.h or library.h, or to what they mean.
 *
 * The runtime runs libraries from PLAN_OLDEST_VERSION on. Raise that too, unless the change only adds. */
enum { PLAN_FORMAT_VERSION = 2, PLAN_OLDEST_VERSION = 1 };

/* Arithmetic on the frame's slots, with the meaning of the scalar ops of these names on int64. */
#define PLAN_OPERATORS(X) \
    X(ADD) X(SUB) X(MUL) X(DIV) X(REM) X(MIN) X(MAX) X(NEG) X(ABS) X(AND) X(OR) X(XOR) X(EQ) X(NE) X(LT) X(LE) X(SELECT)

typedef enum plan_operator {
#define PLAN_OPERATOR(name) PLAN_##name,
    PLAN_OPERATORS(PLAN_OPERATOR)
#undef PLAN_OPERATOR
} plan_operator;

typedef enum plan_action {
    PLAN_CONST,           /* slot `to` = `number` */
    PLAN_COMPUTE,         /* slot `to` = operator `number` on the slots `from` */
    PLAN_READ,            /* slot `to` = the only element of buffer `from[0]` */
    PLAN_POSITIONS,       /* slot `to` = how many positions the first `number` dimensions of buffer `from[0]` have */
    PLAN_GUARD,           /* unless slot `from[0]` is `number`, this is the wrong plan */
    PLAN_REQUIRE,         /* unless slot `from[0]` holds, `message`, whose details are the slots `list` */
    PLAN_SAME_ROWS,       /* unless dimension `number` of buffers `from[0]` and `from[1]` agree, `message` */
    PLAN_SHARE_PARTITION, /* rows `to` = those of dimension `number` of buffer `from[0]` */
    PLAN_SUM_LENGTHS, /* rows `to` = the lengths in buffer `from[0]`; or, over parents `number`, in buffer `from[1]` */
    PLAN_ALLOCATE,    /* buffer `to`, sized by the slots or rows `list`; it may be buffer `from[0]`, if that fits */
    PLAN_LAUNCH,      /* stage `to`; if there is a `list`, its outputs are bins that fold by those operators */
    PLAN_RELEASE,     /* buffer `to` */
    PLAN_ADMIT,       /* fails unless buffer `from[0]` can go into argument buffer `to`, resized if `number` */
    PLAN_COMMIT,      /* puts it there */

    PLAN_COMPARE_ROWS, /* slot `to` = whether dimension `number` of buffers `from[0]` and `from[1]` agree */
    PLAN_SORT,         /* sort_rows() into buffer `to`, of buffers `from[0]` and `from[1]`; see plan_sort_kind_of() */
} plan_action;

typedef enum plan_sort_gives {
    PLAN_SORT_POSITIONS,
    PLAN_SORT_VALUES,
    PLAN_SORT_RANKS,
    PLAN_SORT_PAYLOAD, /* the items of another buffer, in the order of these */
} plan_sort_gives;

typedef struct plan_sort_kind {
    plan_sort_gives gives;
    bool is_descending;
} plan_sort_kind;

/* To and from a step's `number`. */
static inline int plan_sort_number(plan_sort_kind kind) {
    return (2 * (int)kind.gives) + kind.is_descending;
}

static inline plan_sort_kind plan_sort_kind_of(int64_t number) {
    return (plan_sort_kind){(plan_sort_gives)(number / 2), number % 2 != 0};
}

enum { PLAN_NONE = -1, PLAN_SEED = -2 };
enum { PLAN_TILED = 0 };

typedef struct plan_step {
    plan_action action;
    int to, from[3];
    int64_t number;
    int list_count;
    const int *list;
    const message *message;
} plan_step;

typedef struct plan_buffer {
    tensor_type type;
    int slot;
    int argument;   /* PLAN_NONE if the plan allocates it; PLAN_SEED for the seed of random numbers */
    int lengths_of; /* PLAN_NONE for the argument itself; else the dimension whose serrate_rows.lengths it is */
} plan_buffer;

/* One loop of a stage, for estimating its work. Loops are listed after their parents. */
typedef struct plan_loop {
    int parent; /* PLAN_NONE within the row itself */
    int cost;   /* of one iteration, less the loops inside */
    /* Its length is in `slot`; or else is like that of `buffer`'s dimension `dim`; or else is unknown. */
    int slot, buffer, dim;
} plan_loop;

typedef struct plan_check {
    message message;
    int rank;
} plan_check;

typedef struct plan_stage {
    stage_function run_rows;
    stage_function run_chunk; /* NULL if a row cannot be split */
    int pass_count;           /* the phases of `run_chunk`: one for each pass, and for each rehearsal */
    int scratch_count;
    int row_count_slot; /* PLAN_NONE for a single row */
    int row_step;       /* rows that share a vector: tasks take whole multiples; or PLAN_TILED */
    int row_cost;
    int loop_count;
    const plan_loop *loops;
    /* If not PLAN_NONE, row r is position r of the first `guide_rank` dimensions of this ragged buffer. */
    int guide, guide_rank;
    int check_count;
    const plan_check *checks;
    int output_count;
    const int *outputs;            /* the buffers that it writes */
    const device_stage *on_device; /* in a plan for a GPU, which has no functions; NULL if its image is C */
} plan_stage;

typedef struct plan {
    int slot_count, partition_count;
    int buffer_count, step_count, stage_count, result_count;
    int precondition_count;     /* the first steps, which change nothing */
    const plan_buffer *buffers; /* the arguments' first */
    const plan_step *steps;
    plan_stage *stages;
    const int *results;  /* buffers */
    device_image *image; /* the kernels of a plan for a GPU */
} plan;

/* Describes `tensor` in the frame from `slot` on, with the addresses of the offsets that the host has. */
void plan_fill_slots(int64_t *frame, int slot, const serrate_tensor *tensor);

#endif
