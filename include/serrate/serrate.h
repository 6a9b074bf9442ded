/* Serrate's compiler: kernels from text or from builder calls, compiled on first use for each kind of arguments.
 * The conventions of <serrate/runtime.h> hold here too. */
#ifndef SERRATE_SERRATE_H
#define SERRATE_SERRATE_H

#include <serrate/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    SERRATE_MAX_ARGUMENTS = 1024, /**< Counting each item of a tuple. */
    SERRATE_MAX_RESULTS = 1024,
};

/** A program over tensors, with the machine code compiled for it so far. Threads may share one. */
typedef struct serrate_kernel serrate_kernel;

/** Records a kernel's operations. It lives for one call of a serrate_trace_fn, as do its symbols and tuples. */
typedef struct serrate_builder serrate_builder;

/** Describes a kernel by builder calls. It runs once for each new signature, on the thread that calls the kernel.
 *  `arguments` are the call's, with a symbol in place of each tensor and number.
 *  It sets `*result` to a symbol, a number, None, or tuples of these; or it fills `err` and returns its status. */
typedef serrate_status (*serrate_trace_fn)(void *context, serrate_builder *builder, const serrate_value *arguments,
                                           int argument_count, serrate_value *result, serrate_error *err);

/** Makes a kernel from `trace`. `release(context)`, unless NULL, is called when the kernel is destroyed.
 *  On success `*out` is yours to pass to serrate_kernel_destroy(). */
SERRATE_API serrate_status serrate_kernel_create(serrate_trace_fn trace, void *context, void (*release)(void *context),
                                                 serrate_kernel **out, serrate_error *err);

typedef struct serrate_parse_options {
    size_t struct_size;
    const char *file_name;   /**< For messages. The default is "<kernel>". */
    const char *kernel_name; /**< Which `def` is the kernel. The default is the last. */
    bool is_expression;      /**< The text is one expression, whose names are the call's keyword arguments. */
} serrate_parse_options;

/** Makes a kernel from UTF-8 text in the kernel language, which is copied. `options` may be NULL.
 *  Syntax errors are reported here; errors that depend on the arguments, by the call. */
SERRATE_API serrate_status serrate_kernel_parse(const char *text, size_t size_bytes,
                                                const serrate_parse_options *options, serrate_kernel **out,
                                                serrate_error *err);

/** Frees a kernel and its code. No call may be in progress. Results outlive it. Accepts NULL. */
SERRATE_API void serrate_kernel_destroy(serrate_kernel *kernel);

/** Runs a kernel, compiling it first if it has no code for these dtypes, ranks and layouts.
 *
 *  Tensors and numbers, inside tuples too, may change from call to call; the rest are compile-time constants.
 *  The returned tensors, tuples flattened, go to `results` and are yours to release. If they number more than
 *  `result_capacity`, nothing runs. `result_count` may be NULL. A returned argument that the kernel wrote in place
 *  is that same tensor; every other result has memory of its own. After a failure every argument is as it was. */
SERRATE_API serrate_status serrate_kernel_call(serrate_kernel *kernel, const serrate_value *arguments,
                                               int argument_count, serrate_tensor **results, int result_capacity,
                                               int *result_count, serrate_error *err);

typedef struct serrate_kernel_options {
    size_t struct_size;
    /** The float that integers promote to, and that constructors give. Zero means float32. */
    serrate_dtype default_dtype;
    void *context; /**< For the functions below, each of which may be NULL, and for a serrate_dependency. */
    /** Called after a call has succeeded, for each tensor that it wrote in place. */
    void (*wrote)(void *context, serrate_tensor *tensor);
    /** Called once for each cause that has made the kernel compile many times. The cause is a phrase, such as "the
     *  value", about argument number `argument`; or, if that is -1, about the kernel. */
    void (*warn)(void *context, const char *cause, int argument);
    /** Called on this thread about every 50 ms while the call compiles, or runs on the CPU. If it returns true, the
     * call soon fails with SERRATE_STOPPED, and every argument is as it was. It is not called during a trace, nor once
     * the call has begun to write an argument. It may use Serrate. */
    bool (*should_stop)(void *context);
    const uint64_t *seed; /**< Of the call's random numbers. If NULL, see `draw_seed` and serrate_seed_set(). */
    /** Gives the seed. It is called on this thread, once, and only by a kernel that draws random numbers. */
    uint64_t (*draw_seed)(void *context);
    /** If set, a dense result's dimensions lie in memory in the order that PyTorch would give them, which follows the
     *  arguments'. Otherwise they are in dimension order. Either way there are no gaps. */
    bool keeps_order;
    /** Runs this call's large stages, in place of the process's threads. A compile does not use it. */
    serrate_parallel_for_fn parallel_for;
} serrate_kernel_options;

/** serrate_kernel_call(), with `options`, which may be NULL. */
SERRATE_API serrate_status serrate_kernel_call_with(serrate_kernel *kernel, const serrate_value *arguments,
                                                    int argument_count, const serrate_kernel_options *options,
                                                    serrate_tensor **results, int result_capacity, int *result_count,
                                                    serrate_error *err);

typedef struct serrate_explain_options {
    size_t struct_size;
    /** "graph", "stages", "lowered", "rewrites", "loops", "plan", "llvm" or "asm". The default is the plan and the
     *  loops. */
    const char *stage;
    const char *target;    /**< "host", "spirv", or a triple or "cuda" with an optional ":cpu". The default is where the
                              arguments are. */
    const char *signature; /**< Stands in for the arguments: "f(float32[b, *, 64], float)". */
    serrate_dtype default_dtype;        /**< As in serrate_kernel_options. */
    bool (*should_stop)(void *context); /**< Likewise. */
    void *context;
} serrate_explain_options;

/** Shows what a call would compile, without running it. `options` may be NULL.
 *  On success `*text` is yours to pass to serrate_text_destroy(). */
SERRATE_API serrate_status serrate_kernel_explain(serrate_kernel *kernel, const serrate_value *arguments,
                                                  int argument_count, const serrate_explain_options *options,
                                                  char **text, serrate_error *err);

typedef struct serrate_bench_options {
    size_t struct_size;
    double seconds;        /**< How long each of the five timings goes on. Zero means 0.5. */
    const char *signature; /**< Stands in for the arguments, which are then made up at random. */
    /** With a signature: a named integer for each of its named sizes. */
    const serrate_value *sizes;
    int size_count;
    /** With a signature: "equal", "uniform", "poisson", "skewed" or "huge", and a mean row length: "poisson:32". */
    const char *rows;
    /** Unless NULL, called on this thread between calls, with a fraction from 0 to 1. False stops it, as a failure. */
    bool (*progress)(void *context, const char *step, double fraction);
    void *context;
    const char *device; /**< Unless NULL, where the call must run, and where a `signature`'s arguments are made. */
    serrate_dtype default_dtype; /**< As in serrate_kernel_options. */
} serrate_bench_options;

/** Times a call: its compile, with no cache; the kernel on all threads and on one; its functions run one by one; the
 *  rate at which this machine streams memory, over up to 512 MiB; and its peak of arithmetic. On a device, its own
 *  timers are used, and its copy gives the streaming rate. `options` may be NULL.
 *
 *  The kernel is traced anew. Tensors that it writes are left as they were, since it runs on copies of them.
 *  On success `*text` and `*json` hold the report in two forms, and are yours to pass to serrate_text_destroy(). */
SERRATE_API serrate_status serrate_kernel_bench(const serrate_kernel *kernel, const serrate_value *arguments,
                                                int argument_count, const serrate_bench_options *options, char **text,
                                                char **json, serrate_error *err);

/** Accepts NULL. */
SERRATE_API void serrate_text_destroy(char *text);

/** Applies a function of the library ("softmax", "add_") or a Python operator ("+", "+=", "[]"; "-" with one argument
 *  negates) to `arguments`, positional ones first. A tensor among them is captured: the kernel keeps it alive, and
 *  reads it on every call. A failure leaves the builder usable.
 *
 *  A method is "Tensor.where", with the tensor first. An attribute is ".shape", ".dtype", ".ndim", ".T" or ".mT".
 *  "[]" takes the tensor and one index, which may be a tuple; within that, a tuple is a list of positions. */
SERRATE_API serrate_status serrate_builder_call(serrate_builder *builder, const char *function,
                                                const serrate_value *arguments, int argument_count,
                                                serrate_value *result, serrate_error *err);

/** Traces `kernel` on `arguments` as a part of the kernel being built, which keeps no reference to it. */
SERRATE_API serrate_status serrate_builder_inline(serrate_builder *builder, const serrate_kernel *kernel,
                                                  const serrate_value *arguments, int argument_count,
                                                  serrate_value *result, serrate_error *err);

/** Gives the kernel being built a name for profilers to show, which is copied. The first name counts. */
SERRATE_API void serrate_builder_name(serrate_builder *builder, const char *name);

typedef enum serrate_validity {
    SERRATE_VALID = 0,        /**< The trace holds for this call. */
    SERRATE_INVALID = 1,      /**< It does not, but it may for a later one. */
    SERRATE_EXPIRED = 2,      /**< It never will again. */
    SERRATE_CHECK_FAILED = 3, /**< The call is to fail. */
} serrate_validity;

/** State of the host program that a trace has read, and that may change between calls. */
typedef struct serrate_dependency {
    size_t struct_size;
    /** Gives a serrate_validity, before each later call that may use the trace, on that call's thread.
     *  `call_context` is from its serrate_kernel_options. For SERRATE_VALID it also sets each of `lent`, to a tensor
     * that lives until the call returns. One of another dtype, rank or layout causes a new trace. */
    int (*check)(void *context, void *call_context, serrate_tensor **lent);
    void (*release)(void *context); /**< Unless NULL, called on any thread when `check` will be called no more. */
    void *context;
    /** Captured tensors that the kernel is not to keep, since `check` gives their successors. */
    serrate_tensor *const *lent;
    int lent_count;
} serrate_dependency;

/** Makes the trace depend on the host. It can have one dependency. After a failure, `release` is not called. */
SERRATE_API serrate_status serrate_builder_depend(serrate_builder *builder, const serrate_dependency *dependency,
                                                  serrate_error *err);

/** What is known of a symbol while tracing. Dimensions that vmap hides are left out. */
typedef struct serrate_symbol_info {
    size_t struct_size;
    serrate_dtype dtype;
    int rank;
    uint32_t ragged; /**< Bit `d` is set if dimension `d` is ragged. */
    bool is_number;  /**< A Python number rather than a tensor. */
    bool is_batched; /**< It carries a vmap level. */
    bool is_written; /**< The kernel has so far written to it, or to a tensor that shares its memory. */
} serrate_symbol_info;

SERRATE_API void serrate_symbol_describe(const serrate_symbol *symbol, serrate_symbol_info *info);

/** Turns a run-time number, such as a size, into the value it has in this call. The kernel is traced again for a call
 *  in which it differs. Fails for a number that depends on a tensor's values. */
SERRATE_API serrate_status serrate_builder_specialize(serrate_builder *builder, const serrate_value *number,
                                                      serrate_value *constant, serrate_error *err);

/** vmap: traces `body` once, on `arguments` less their mapped dimensions, and puts the dimension back in its results.
 *  `in_dims` and `out_dims` are as in PyTorch: an int, None, or tuples of these; NULL means 0. */
SERRATE_API serrate_status serrate_builder_vmap(serrate_builder *builder, serrate_trace_fn body, void *context,
                                                const serrate_value *arguments, int argument_count,
                                                const serrate_value *in_dims, const serrate_value *out_dims,
                                                serrate_value *result, serrate_error *err);

/** The name of the library's function number `index`, or NULL past the last. Unless `parameters` is NULL it is set to
 *  the parameter list as Python writes it. Both strings are static. Overloads have adjacent numbers. */
SERRATE_API const char *serrate_function_name(int index, const char **parameters);

typedef struct serrate_function_info {
    size_t struct_size;
    const char *name; /**< Of the function that is meant, and static: "softmax" for "F.softmax" and for "softmax_". */
    bool is_original; /**< Release 0.1.0 knew the name. */
    bool gives_views; /**< In PyTorch its results can share an argument's memory; see serrate_function_view(). */
} serrate_function_info;

/** What serrate_builder_call() takes `name` to mean. A name may say which of PyTorch's modules it is from, as do
 *  "linalg.cross" and "F.unfold"; the others are "torch", "special" and "Tensor". A bare name has torch's meaning.
 *  Returns SERRATE_UNSUPPORTED if only PyTorch has the function, and SERRATE_BAD_SOURCE if neither has. */
SERRATE_API serrate_status serrate_function_describe(const char *name, serrate_function_info *info, serrate_error *err);

/** Where one result of a function lies. */
typedef struct serrate_view {
    serrate_tensor *base; /**< The argument whose memory it shares; or NULL, if PyTorch would make a copy. */
    /** For serrate_tensor_wrap(). NULL for a copy, and for a view that no layout describes, such as a ragged slice. */
    const serrate_layout *layout;
} serrate_view;

/** Gets the results of serrate_function_view(), which last until it returns. */
typedef void (*serrate_view_fn)(void *context, const serrate_view *views, int count, bool is_tuple);

/** Works out the views that a function such as "reshape", "split" or "[]" gives of real tensors, by their real strides.
 *  Nothing is compiled or copied. Arguments and errors are those of serrate_builder_call(). On success `receive` has
 *  been called once. */
SERRATE_API serrate_status serrate_function_view(const char *function, const serrate_value *arguments,
                                                 int argument_count, serrate_view_fn receive, void *context,
                                                 serrate_error *err);

typedef struct serrate_cache_info {
    size_t struct_size;
    int64_t compiles;  /**< Kernel variants that LLVM has compiled in this process. */
    int64_t hits;      /**< Calls that found their code in memory. */
    int64_t disk_hits; /**< Variants loaded from the disk cache. */
    /** The disk cache's folder, or NULL if it is off or not private. It holds until this thread asks again. */
    const char *directory;
    int64_t disk_entries, disk_bytes, disk_limit_bytes;
} serrate_cache_info;

SERRATE_API void serrate_cache_describe(serrate_cache_info *info);

/** "major.minor.patch". */
SERRATE_API const char *serrate_version(void);

#ifdef __cplusplus
}
#endif
#endif
