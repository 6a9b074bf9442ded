/* Tensors to and from other libraries, without copying: DLPack and the Arrow C data interface. Part of the runtime.
 *
 * The structs are only declared here. Include dlpack.h or Arrow's abi.h to look inside them. */
#ifndef SERRATE_EXCHANGE_H
#define SERRATE_EXCHANGE_H

#include <serrate/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;
struct DLManagedTensorVersioned;
struct ArrowSchema;
struct ArrowArray;
struct ArrowArrayStream;

/** Makes a tensor over a DLPack 1.x tensor in CPU or CUDA memory, with its strides and its read-only flag. CUDA values
 *  must be ready for this thread's stream; releasing them waits for that stream, and for the releasing thread's.
 *  CPU values that are not aligned to their size are copied, and the copy is read-only.
 *
 *  On success `*out` is yours to pass to serrate_tensor_release(), and Serrate calls the deleter of `managed` once
 *  nothing needs the memory, on any thread. On failure `managed` is still yours. */
SERRATE_API serrate_status serrate_tensor_from_dlpack(struct DLManagedTensorVersioned *managed, serrate_tensor **out,
                                                      serrate_error *err);

/** The same for the struct of DLPack 0.x. */
SERRATE_API serrate_status serrate_tensor_from_legacy_dlpack(struct DLManagedTensor *managed, serrate_tensor **out,
                                                             serrate_error *err);

/** Lends out a dense tensor's memory, which lives until you call the deleter of `*out`. CUDA values are ready for
 *  the stream that made them: see serrate_device_stream_order(). A tensor on OpenCL is refused. */
SERRATE_API serrate_status serrate_tensor_to_dlpack(const serrate_tensor *tensor, struct DLManagedTensorVersioned **out,
                                                    serrate_error *err);

/** The same for the struct of DLPack 0.x. It has no read-only flag, so a read-only tensor is refused. */
SERRATE_API serrate_status serrate_tensor_to_legacy_dlpack(const serrate_tensor *tensor, struct DLManagedTensor **out,
                                                           serrate_error *err);

/** Makes a read-only tensor over an Arrow array of numbers or booleans, or of lists of them to any depth. A list or a
 *  large list is a ragged dimension, and a fixed-size list a regular one. The array may be a slice, and must reach no
 *  null. Booleans, which Arrow packs into bits, and buffers that are not aligned are copied, as far as the slice goes.
 *
 *  An arrow.fixed_shape_tensor has its shape and permutation, and an arrow.bool8 is bool. Any other extension type is
 *  read as the type that stores it.
 *
 *  On success `array` has been moved into the tensor, and its `release` is NULL. On failure it is still yours.
 *  `schema` is only read. */
SERRATE_API serrate_status serrate_tensor_from_arrow(const struct ArrowSchema *schema, struct ArrowArray *array,
                                                     serrate_tensor **out, serrate_error *err);

/** Reads `stream` to its end, as one tensor. Several chunks are joined by copying. You still release the stream. */
SERRATE_API serrate_status serrate_tensor_from_arrow_stream(struct ArrowArrayStream *stream, serrate_tensor **out,
                                                            serrate_error *err);

typedef struct serrate_arrow_options {
    size_t struct_size;
    /** Where the data is a table or holds structs: the name of the field to take at each level of them. */
    const char *const *fields;
    int field_count;
    /** None or the text "error"; the text "drop"; or a number to fill in. Unless it is an error, a null list is an
     * empty one. To drop a null field drops its record, whichever field is taken. Data with nulls is copied. */
    serrate_value nulls;
    void (*release)(void *owner); /**< Unless NULL, called on any thread once the tensor needs the chunks no more. */
    void *owner;
} serrate_arrow_options;

/** As serrate_tensor_from_arrow(), but the `chunks`, which are joined if there are several, stay yours. So one table
 *  can give a tensor for each of its fields. `options` may be NULL. After a failure, `release` is not called. */
SERRATE_API serrate_status serrate_tensor_borrow_arrow(const struct ArrowSchema *schema,
                                                       const struct ArrowArray *const *chunks, int chunk_count,
                                                       const serrate_arrow_options *options, serrate_tensor **out,
                                                       serrate_error *err);

/** Lends out a CPU tensor of at least one dimension, and of any dtype but bfloat16. Booleans and strided values are
 * copied. On success `*schema` and `*array` are yours to release. */
SERRATE_API serrate_status serrate_tensor_to_arrow(const serrate_tensor *tensor, struct ArrowSchema *schema,
                                                   struct ArrowArray *array, serrate_error *err);

#ifdef __cplusplus
}
#endif
#endif
