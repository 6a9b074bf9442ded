/* serrate._native: the C API for the Python package, on the stable ABI. _native.pyi documents each function.
 * Functions here follow CPython's convention: NULL or false means that an exception is set. */
#ifndef SERRATE_FRONTEND_PYTHON_NATIVE_H
#define SERRATE_FRONTEND_PYTHON_NATIVE_H

#include <Python.h>

#include <serrate/serrate.h>

/* The base of the package's tensors and traced numbers. At most one of `tensor` and `symbol` is set. */
typedef struct value_object {
    PyObject base;
    serrate_tensor *tensor;
    serrate_symbol *symbol;
    uint64_t trace_id; /* of the trace that owns `symbol` */
} value_object;

/* What the package defines in Python, and hands over in configure(). */
typedef struct package_objects {
    PyObject *tensor_class, *traced_class, *number_class;
    PyObject *dtypes;           /* a tuple, indexed by serrate_dtype */
    PyObject *make_named_tuple; /* (names, items) */
} package_objects;

extern package_objects package;
extern PyTypeObject *value_type;

extern PyType_Spec value_spec, kernel_spec;
extern PyMethodDef tensor_functions[], exchange_functions[], trace_functions[], device_functions[];

/* Raises the exception that the status stands for, unless a traced function has raised its own. Returns NULL. */
PyObject *native_raise(const serrate_error *err);

/* --- tensor.c --- */

/* Takes over a reference to `tensor`, even if it fails. */
PyObject *native_tensor_object(serrate_tensor *tensor);

/* The outcome of a C function that makes a tensor. */
PyObject *native_tensor_or_raise(serrate_status status, serrate_tensor *tensor, const serrate_error *err);

/* A converter for "O&": the borrowed serrate_tensor of an object. */
int native_tensor_of(PyObject *object, void *out);

/* A converter for "O&": the pointer that an int holds. */
int native_address_of(PyObject *object, void *out);

/* The serrate_dtype that `object` is, or -1. Sets no exception. */
int native_find_dtype(PyObject *object);

/* A new reference. */
PyObject *native_dtype_object(serrate_dtype dtype);

/* --- device.c --- */

/* Lets the package set this thread's streams. It comes before any work that may be on a device. */
bool native_choose_streams(void);

/* --- values.c --- */

typedef enum conversion { CONVERSION_FAILED, CONVERTED, NOT_PLAIN /* Python must convert it first */ } conversion;

/* Turns objects into serrate_values. These borrow from the objects, and from `held`, which the user releases. */
typedef struct converter {
    PyObject *held;
    bool flat;         /* tuples, lists and slices are not plain */
    bool must_convert; /* what is not plain is a TypeError */
} converter;

typedef struct argument_list {
    serrate_value *items;
    int count;
    serrate_value few[8];
} argument_list;

conversion native_convert(converter *state, PyObject *object, serrate_value *out);

/* `kwargs` may be NULL. */
conversion native_convert_arguments(converter *state, PyObject *args, PyObject *kwargs, argument_list *out);

PyObject *native_object_of(const serrate_value *value);

/* --- trace.c --- */

/* A function being traced on this thread. */
typedef struct trace_frame {
    serrate_builder *builder; /* NULL if there is none */
    uint64_t id;
    const char *device; /* of the call's arguments; NULL for the CPU */
} trace_frame;

extern _Thread_local trace_frame native_tracing;

/* The context of native_trace(). `result` keeps what the traced function returned; the user releases both. */
typedef struct traced_function {
    PyObject *function; /* (args, kwargs) */
    PyObject *result;
} traced_function;

/* A serrate_trace_fn for the builder in native_tracing. It needs the GIL. If it fails, an exception is set. */
serrate_status native_trace(void *context, serrate_builder *builder, const serrate_value *arguments, int argument_count,
                            serrate_value *result, serrate_error *err);

/* A converter for "O&": the symbol of an object, which must belong to the present trace. */
int native_symbol_of(PyObject *object, void *out);

#endif
