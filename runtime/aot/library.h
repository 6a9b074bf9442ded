/* An ahead-of-time library's kernels, as data, and the function that calls them. */
#ifndef SERRATE_RUNTIME_AOT_LIBRARY_H
#define SERRATE_RUNTIME_AOT_LIBRARY_H

#include "runtime/core/config.h"
#include "runtime/run/run.h"

#include <serrate/library.h>

enum {
    LIBRARY_MAX_VALUES = 64, /* arguments, and likewise results */
    LIBRARY_MAX_TARGETS = 8,
    LIBRARY_FIRST_NAME = -2, /* size name number k is written LIBRARY_FIRST_NAME - k */
};

typedef struct library_parameter {
    const char *name; /* NULL if it has no keyword */
    int position;     /* PLAN_NONE if it has only that */
    serrate_kind kind;
    serrate_dtype dtype;
    int rank;
    const int64_t *sizes; /* each a size, SERRATE_RAGGED or a name */
    bool is_written, is_read_after_write;
    bool is_constant;
    element constant;
} library_parameter;

typedef enum library_plan_kind {
    LIBRARY_USUAL,     /* guards against a named size of one that would broadcast */
    LIBRARY_EXPANDING, /* takes those calls; NULL if there are none, or if a result's rank would differ */
    LIBRARY_PLAN_KINDS,
} library_plan_kind;

/* Tells a workspace query how large a plan's buffers and scratches may get; see runtime/freestanding/query.h. */
typedef struct library_query library_query;
typedef void library_sizes_fn(const serrate_value *arguments, library_query *query);

/* The plans are for packed tensors with int64 offsets. */
typedef struct library_variant {
    const char *signature;
    int parameter_count, name_count;
    const library_parameter *parameters;
    const plan *plans[LIBRARY_MAX_TARGETS][LIBRARY_PLAN_KINDS];
    serrate_status refusal_status; /* unless SERRATE_OK, the plans only check, and this is the answer if they pass */
    const char *refusal;
#if RUNTIME_IS_FREESTANDING
    library_sizes_fn *sizes[LIBRARY_PLAN_KINDS];
#endif
} library_variant;

typedef struct library_kernel {
    int plan_version; /* first in every version, as `name` is second */
    const char *name;
    const char *device_family; /* how the `target` of its devices starts, such as "cuda"; NULL for the CPU */
    int target_count;
    int levels[LIBRARY_MAX_TARGETS]; /* of each target, ascending: a cpu_level() or a device_level() */
    int variant_count;
    const library_variant *const *variants; /* in the order to try them */
    int signature_count;
    const char *const *signatures; /* with their sets, for messages */
} library_kernel;

/* Whether `device`, which is NULL for the CPU, runs code of this level for its own family. */
bool library_runs_level(const device *device, int level);

/* The last of the kernel's targets that `device` can run, which is NULL for the CPU. */
serrate_status library_choose_target(const library_kernel *kernel, const device *device, int *target,
                                     serrate_error *err);

/* A serrate_library_fn for `kernel`. It is exported so that a program which has libserrate needs no second runtime. */
SERRATE_API serrate_status serrate_library_call(const library_kernel *kernel, const serrate_value *arguments,
                                                int argument_count, serrate_tensor **results, int result_capacity,
                                                const serrate_call_options *options, serrate_error *err);

/* --- For serrate_library_call() --- */

typedef struct library_call {
    const library_variant *variant;
    /* The arguments in the variant's order; then, while they are checked, the outputs. */
    serrate_value values[2 * LIBRARY_MAX_VALUES];
    device *device; /* the arguments' */
    int result_capacity;
    serrate_call_options options;
    serrate_tensor *results[LIBRARY_MAX_VALUES];
    int result_count;
} library_call;

/* Whether the plans cannot take this argument as it is. */
bool library_needs_stand_in(const library_call *call, int index);

/* Only in a freestanding runtime: whether the call is but a query for its workspace, and what is then done in its
 * place. */
bool library_is_queried(void);
void library_answer_query(const library_call *call, const plan *plan);

/* Runs one of the variant's plans, on copies of the arguments that it cannot take as they are. See plan_run(). */
serrate_status library_run(library_call *call, const plan *plan, bool *fits, serrate_error *err);

#endif
