/* serrate._native: the C API for the Python package, on the stable ABI. _native.pyi documents each function.
 * Functions here follow CPython's convention: NULL or false means that an exception is set. */
#ifndef SERRATE_FRONTEND_PYTHON_NATIVE_H
#define SERRATE_FRONTEND_PYTHON_NATIVE_H

#include <Python.h>

#include <serrate/serrate.h>

/* From 3.12 on these take no reference, even for the stable ABI, and a module built there must also run on 3.11. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED

/* The base of the package's tensors and traced numbers. At most one of `tensor` and `symbol` is set. */
typedef struct value_object {
    PyObject base;
    serrate_tensor *tensor;
    serrate_symbol *symbol;
    uint64_t trace_id; /* of the trace that owns `symbol` */
    PyObject *loans;   /* NULL, unless another library may move the memory of `tensor` */
    char was_just_followed;
} value_object;

/* What the package defines in Python, and hands over in configure(). */
typedef struct package_objects {
    PyObject *tensor_class, *traced_class, *number_class;
    PyObject *dtypes;           /* a tuple, indexed by serrate_dtype */
    PyObject *make_named_tuple; /* (names, items) */
    PyObject *follow_loans, *note_write;
    PyObject *trace_again; /* the exception by which a trace asks for the call to start over */
    serrate_dtype default_dtype;
} package_objects;

extern package_objects package;
extern PyTypeObject *value_type;

extern PyType_Spec value_spec, dtype_spec, kernel_spec;
extern PyMethodDef tensor_functions[], exchange_functions[], trace_functions[], device_functions[], view_functions[],
    loan_functions[], dependency_functions[], torch_functions[];

/* Raises the exception that the status stands for, unless a traced function has raised its own. Returns NULL. */
PyObject *native_raise(const serrate_error *err);

/* --- tensor.c --- */

/* Takes over a reference to `tensor`, even if it fails. */
PyObject *native_tensor_object(serrate_tensor *tensor);

/* The outcome of a C function that makes a tensor. */
/* Lets other threads run while a call that is `on_device` may wait. Each NULL or not goes to native_end_wait(). */
PyThreadState *native_begin_wait(bool on_device);
void native_end_wait(PyThreadState *thread);

PyObject *native_tensor_or_raise(serrate_status status, serrate_tensor *tensor, const serrate_error *err);

/* Drops a reference to an object, on any thread, perhaps after the interpreter has ended. */
void native_release_owner(void *owner);

/* A converter for "O&": the borrowed serrate_tensor of an object. */
int native_tensor_of(PyObject *object, void *out);

/* A converter for "O&": the pointer that an int holds. */
int native_address_of(PyObject *object, void *out);

/* A tuple with the fields of serrate._layout.Layout. */
PyObject *native_layout_object(const serrate_layout *layout);

/* The serrate_dtype that `object` is, or -1. Sets no exception. */
int native_find_dtype(PyObject *object);

/* A new reference. */
PyObject *native_dtype_object(serrate_dtype dtype);

/* --- device.c --- */

/* Lets the package set this thread's streams. It comes before any work that may be on a device. */
bool native_choose_streams(void);

/* --- signals.c --- */

/* The `should_stop` of a python_call. If it is true, a signal handler's exception is set. */
bool native_should_stop(void *call);

/* --- values.c --- */

typedef enum conversion { CONVERSION_FAILED, CONVERTED, NOT_PLAIN /* Python must convert it first */ } conversion;

/* Turns objects into serrate_values. These borrow from the objects, and from `held`, which the user releases. */
typedef struct converter {
    PyObject *held;
    PyObject *borrowed; /* NULL, or a list in `held`: a native_snapshot() of each tensor that has loans */
    bool flat;          /* tuples, lists and slices are not plain */
    bool must_convert;  /* what is not plain is a TypeError */
} converter;

typedef struct argument_list {
    serrate_value *items;
    int count;
    serrate_value few[8];
} argument_list;

/* Keeps `object`, a new reference or NULL, alive for as long as the converter's values. */
bool native_hold(converter *state, PyObject *object);

conversion native_convert(converter *state, PyObject *object, serrate_value *out);

/* `kwargs` may be NULL. */
conversion native_convert_arguments(converter *state, PyObject *args, PyObject *kwargs, argument_list *out);

PyObject *native_object_of(const serrate_value *value);

/* --- loans.c --- */

/* Points a value object at where its memory is now. */
bool native_follow_loans(PyObject *value, bool is_for_call);

/* A new object with the tensor and loans of `value`, which another thread may replace. */
PyObject *native_snapshot(PyObject *value);

/* Tells the lenders, if `tensor` is one of the converter's and has any. A failure leaves an exception set. */
void native_note_write(const converter *state, const serrate_tensor *tensor);

/* --- kernel.c --- */

typedef struct torch_arguments torch_arguments;

/* A call of a kernel, as its callbacks see it. */
typedef struct python_call {
    PyObject *kernel;
    converter *state;
    const char *device;           /* of its arguments; NULL for the CPU */
    PyObject **recent_dependency; /* the kernel's weak reference to the one that last held */
    const void *known_to_hold;    /* such a reference, if it was checked before the GIL was released */
    char many_compiles[64];       /* their cause, if a warning is due */
    int blamed_argument;
    PyObject *lent; /* NULL, or the list that the dependency gave, which `state` holds */
    PyObject *seed; /* NULL, unless the kernel's `_draw_seed` has given one */

    /* Of a call that takes the shortcut for PyTorch's tensors. */
    const torch_arguments *torch_arguments;
    bool returns_torch;
    bool is_unfinished; /* the package has yet to convert a result, or to hand the call to autograd */
} python_call;

/* The call that this thread began last, for its trace. */
extern _Thread_local python_call *native_current_call;

bool native_begin_call(python_call *call, PyObject *kernel, converter *state, const argument_list *arguments);

/* `args` and `kwargs` are the objects that `arguments` came from. */
PyObject *native_run(python_call *call, const argument_list *arguments, PyObject *args, PyObject *kwargs);

/* --- openmp.c --- */

/* Once PyTorch is loaded. */
void native_find_openmp(void);

/* What runs work on PyTorch's threads, or NULL if it has none here. */
serrate_parallel_for_fn native_openmp_threads(void);

/* --- torch.c --- */

/* Unless it gives NOT_PLAIN, the call is over, and `*result` is its outcome. */
conversion native_call_with_torch(PyObject *kernel, PyObject *args, PyObject *kwargs, bool returns_torch,
                                  PyObject **result);

/* PyTorch's tensor over a dense one on the CPU, which has no negative stride. For any other, NULL with no exception. */
PyObject *native_torch_object(const serrate_tensor *tensor);

/* Tells PyTorch, if `tensor` is one of its own. A failure leaves an exception set. */
void native_note_torch_write(const torch_arguments *given, serrate_tensor *tensor);

/* --- dependency.c --- */

/* Of a tuple of serrate._bindings.Binding. Sets no exception. */
bool native_are_unchanged(PyObject *bindings);

/* Whether a dependency is on bindings alone, and they are unchanged. Sets no exception. */
bool native_only_bindings_hold(PyObject *reference);

/* --- trace.c --- */

/* A function being traced on this thread. */
typedef struct active_trace {
    serrate_builder *builder; /* NULL if there is none */
    uint64_t id;
    python_call *call;
    PyObject *objects;  /* by the address of their symbol, so that `is` works */
    PyObject *scope;    /* the package's record of the trace, or NULL */
    PyObject *recorder; /* NULL, or what the package has asked to be given each builder call */
} active_trace;

extern _Thread_local active_trace native_tracing;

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
