/* Kernels, and the variants that are compiled for them. */
#ifndef SERRATE_FRONTEND_KERNEL_KERNEL_H
#define SERRATE_FRONTEND_KERNEL_KERNEL_H

#include "codegen/jit/jit.h"
#include "frontend/kernel/flat_call.h"
#include "frontend/kernel/variant_table.h"

/* What kept a call from using the variant that came nearest to it. */
typedef struct compile_cause {
    enum { CAUSE_SIGNATURE, CAUSE_CAPTURE, CAUSE_VALUE, CAUSE_SIZE } kind;
    int leaf, dim;
} compile_cause;

enum { CAUSE_COUNTERS = 16 };

/* A kernel for one signature and one outcome of its guards. It does not change once it is listed. */
struct variant {
    arena arena; /* holds the rest, and nothing of the graph */
    const char *signature;
    size_t signature_bytes;
    plan *plan;
    device *device; /* NULL for the CPU */
    jit_code *code; /* for the CPU; a device's is in the plan */
    bool has_compiled_widths;
    const int64_t *last_sizes; /* of the first arguments of the call that it was made for */
    const int **result_orders; /* the `order` of each ir_result, if the call keeps orders; else NULL */

    int capture_count;
    serrate_tensor **captures; /* NULL where `host` lends one */
    const tensor_type *capture_types;
    int lent_count;
    const int *lent;
    ir_host host;
    const compile_cause *guard_causes;

    int write_count;
    const int *written; /* leaves */
    const int *twins;   /* if it writes: aliasing_first_twin() of each leaf */

    const bool *is_loaded; /* by leaf, if the compile was timed: whether its values are read, or only its shape */
};

struct serrate_kernel {
    serrate_trace_fn trace;
    void *context;
    void (*release)(void *context);
    variant_table *_Atomic variants; /* made by the first call */
    atomic_int compile_counts[CAUSE_COUNTERS];
    schedule_preference preference; /* tests set it, before the first call */
    stopwatch *watch;               /* these are set in the private kernels of a benchmark */
    bool is_op_by_op;
    void (*revise)(ir_graph *graph, const target *machine); /* unless NULL, it changes what was traced */
};

/* Traces a call into an empty graph. Runs under arena_try() on the graph's arena. */
void kernel_trace(const serrate_kernel *kernel, const flat_call *call, ir_graph *graph);

/* The device of a traced call's arguments and captures, and the target for it. Runs under arena_try() too. */
device *kernel_find_device(const flat_call *call, ir_graph *graph, target *machine);

/* A program for `graph` on `machine`, ready for ir_compile(). */
ir_program kernel_program(const serrate_kernel *kernel, ir_graph *graph, const target *machine);

/* `*out` is yours to list, or to pass to variant_destroy(). */
serrate_status variant_create(const serrate_kernel *kernel, const flat_call *call, variant **out, serrate_error *err);
void variant_destroy(variant *variant);

/* Releases the captures that later calls will be lent. */
void variant_return_loans(variant *variant);

serrate_status kernel_table(serrate_kernel *kernel, variant_table **out, serrate_error *err);

/* No call may be in progress. */
void kernel_drop_variants(serrate_kernel *kernel);

bool variant_has_signature(const variant *variant, const flat_call *call);

/* For each guard of a compiled graph, in order, what it asks about. */
const compile_cause *kernel_guard_causes(const ir_graph *graph, arena *lasting);

/* Counts a new variant against its cause, and warns if that makes many. */
void kernel_count_compile(serrate_kernel *kernel, const flat_call *call, compile_cause cause,
                          const serrate_kernel_options *options);

/* The calls of any kernel that have found a variant. */
int64_t dispatch_hit_count(void);

#endif
