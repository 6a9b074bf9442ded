/* The base of the package's kernels. A call with plain arguments and one result runs no Python code; for the rest, the
 * subclass supplies _call(args, kwargs), _trace(args, kwargs) and _assemble(results, lent, seed). */
#include "frontend/python/native.h"

#include <stdio.h>
#include <structmember.h>

typedef struct kernel_object {
    PyObject base;
    serrate_kernel *kernel;
    char flat;          /* tuples and lists go to _call(), as pytrees */
    char returns_one;   /* a call with one result returns it as it is */
    char returns_tuple; /* the results are returned as a tuple, if there are `first_count` */
    char is_indirect;   /* its results are another library's arrays */
    char returns_torch; /* that library is PyTorch */
    char keeps_order;   /* its results have PyTorch's strides */
    int first_count;
    int default_dtype; /* zero for the package's */
    PyObject *recent_dependency;
    PyObject *draw_seed; /* NULL, for the library's own sequence */
} kernel_object;

/* Keeps what a traced function returned until the library has read it. */
static _Thread_local PyObject *trace_result;

_Thread_local python_call *native_current_call;

/* The first tensor's layout that says where a call runs, which one on the CPU with no dimensions does not. */
static bool find_place(const serrate_value *values, int count, serrate_layout *layout) {
    for (const serrate_value *value = values; value < values + count; value++) {
        if (value->kind == SERRATE_KIND_TENSOR)
            serrate_tensor_brief_layout(value->as.tensor, layout);
        if (layout->device || layout->rank > 0 ||
            (value->kind == SERRATE_KIND_TUPLE && find_place(value->as.items, value->item_count, layout)))
            return true;
    }
    return false;
}

bool native_begin_call(python_call *call, PyObject *self, converter *state, const argument_list *arguments) {
    serrate_layout layout = {.struct_size = sizeof layout};
    bool is_on_cpu = find_place(arguments->items, arguments->count, &layout) && !layout.device;
    bool ok = is_on_cpu || native_choose_streams();
    *call = (python_call){self, state, layout.device, &((kernel_object *)self)->recent_dependency};
    return ok;
}

static serrate_dtype default_dtype_of(const python_call *call) {
    int own = ((kernel_object *)call->kernel)->default_dtype;
    return own ? (serrate_dtype)own : package.default_dtype;
}

static PyThreadState *enter_library(python_call *call) {
    native_current_call = call;
    return PyEval_SaveThread();
}

/* Returns whether the trace has asked to be run again. */
static bool leave_library(PyThreadState *thread, serrate_status status) {
    PyEval_RestoreThread(thread);
    Py_CLEAR(trace_result);
    bool starts_over = status != SERRATE_OK && PyErr_Occurred() && PyErr_ExceptionMatches(package.trace_again);
    if (starts_over)
        PyErr_Clear();
    return starts_over;
}

static void pass_on_name(PyObject *kernel, serrate_builder *builder) {
    PyObject *name = PyObject_GetAttrString(kernel, "__name__");
    serrate_builder_name(builder, name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL);
    Py_XDECREF(name);
    PyErr_Clear();
}

static serrate_status trace(void *context, serrate_builder *builder, const serrate_value *arguments, int argument_count,
                            serrate_value *result, serrate_error *err) {
    static uint64_t trace_count;
    PyGILState_STATE gil = PyGILState_Ensure();
    active_trace outer = native_tracing;
    native_tracing = (active_trace){builder, ++trace_count, native_current_call, PyDict_New()};
    if (!PyErr_Occurred())
        pass_on_name(context, builder);
    traced_function traced = {PyErr_Occurred() ? NULL : PyObject_GetAttrString(context, "_trace")};
    serrate_status status = native_trace(&traced, builder, arguments, argument_count, result, err);
    active_trace ended = native_tracing;
    native_tracing = outer;
    Py_XDECREF(ended.objects);
    Py_XDECREF(ended.scope);
    Py_XDECREF(ended.recorder);
    Py_XDECREF(traced.function);
    Py_CLEAR(trace_result);
    trace_result = traced.result;
    native_current_call = ended.call; /* the function may have made other calls, and may be traced again */
    PyGILState_Release(gil);
    return status;
}

static PyObject *kernel_new(PyTypeObject *type, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(kwargs)) {
    PyObject *self = PyType_GenericAlloc(type, 0);
    serrate_error err;
    if (self && serrate_kernel_create(trace, self, NULL, &((kernel_object *)self)->kernel, &err) != SERRATE_OK) {
        Py_DECREF(self);
        return native_raise(&err);
    }
    return self;
}

static void kernel_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    serrate_kernel_destroy(((kernel_object *)self)->kernel);
    Py_XDECREF(((kernel_object *)self)->recent_dependency);
    Py_XDECREF(((kernel_object *)self)->draw_seed);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

/* The argument that is `tensor`, borrowed, or NULL. */
static PyObject *find_argument(const serrate_tensor *tensor, const argument_list *arguments, PyObject *args,
                               PyObject *kwargs) {
    for (int i = 0; i < arguments->count; i++) {
        const serrate_value *argument = &arguments->items[i];
        if (argument->kind == SERRATE_KIND_TENSOR && argument->as.tensor == tensor)
            return argument->name ? PyDict_GetItemString(kwargs, argument->name) : PyTuple_GetItem(args, i);
    }
    return NULL;
}

/* Takes over the reference to `tensor`. An argument that was written in place comes back as the same object. */
static PyObject *result_object(python_call *call, serrate_tensor *tensor, PyObject *argument) {
    PyObject *object = argument ? Py_NewRef(argument) : NULL;
    if (!object && call->returns_torch)
        object = native_torch_object(tensor);
    if (object || (call->returns_torch && PyErr_Occurred()))
        serrate_tensor_release(tensor);
    else
        object = native_tensor_object(tensor);
    call->is_unfinished |= call->returns_torch && object && Py_IS_TYPE(object, (PyTypeObject *)package.tensor_class);
    return object;
}

static void note_write(void *context, serrate_tensor *tensor) {
    const python_call *call = context;
    if (!call->state->borrowed && !call->torch_arguments)
        return;
    PyGILState_STATE gil = PyGILState_Ensure();
    native_note_write(call->state, tensor);
    if (call->torch_arguments)
        native_note_torch_write(call->torch_arguments, tensor);
    PyGILState_Release(gil);
}

static uint64_t draw_seed(void *context) {
    python_call *call = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *seed = PyObject_CallNoArgs(((kernel_object *)call->kernel)->draw_seed);
    uint64_t bits = seed ? PyLong_AsUnsignedLongLongMask(seed) : 0;
    call->seed = native_hold(call->state, seed) ? seed : NULL;
    native_current_call = call; /* drawing may have made other calls */
    PyGILState_Release(gil);
    return bits;
}

/* Takes over `results`, a tuple or NULL. */
static PyObject *assemble(python_call *call, PyObject *results) {
    static PyObject *name;
    const kernel_object *self = (kernel_object *)call->kernel;
    if (!results || (self->returns_tuple && PyTuple_Size(results) == self->first_count))
        return results;
    call->is_unfinished = call->returns_torch;
    name = name ? name : PyUnicode_InternFromString("_assemble");
    PyObject *whole = name ? PyObject_CallMethodObjArgs(call->kernel, name, results, call->lent ? call->lent : Py_None,
                                                        call->seed ? call->seed : Py_None, NULL)
                           : NULL;
    Py_DECREF(results);
    return whole;
}

/* The warning is given after the call, since a filter may turn it into an exception. */
static void note_many_compiles(void *context, const char *cause, int argument) {
    python_call *call = context;
    snprintf(call->many_compiles, sizeof call->many_compiles, "%s", cause);
    call->blamed_argument = argument;
}

static bool warn_if_due(const python_call *call, const argument_list *arguments) {
    if (!call->many_compiles[0])
        return true;
    int at = call->blamed_argument;
    PyObject *result = PyObject_CallMethod(call->kernel, "_warn", "siz", call->many_compiles, at,
                                           at < 0 ? NULL : arguments->items[at].name);
    Py_XDECREF(result);
    return result != NULL;
}

PyObject *native_run(python_call *call, const argument_list *arguments, PyObject *args, PyObject *kwargs) {
    kernel_object *self = (kernel_object *)call->kernel;
    /* This spares most calls taking the GIL again. The reference is held, so that no other can get its address. */
    PyObject *recent = Py_XNewRef(self->recent_dependency);
    call->known_to_hold = recent && native_only_bindings_hold(recent) ? recent : NULL;
    bool is_for_torch = self->draw_seed != NULL;
    serrate_kernel_options options = {sizeof options,
                                      default_dtype_of(call),
                                      call,
                                      note_write,
                                      note_many_compiles,
                                      native_should_stop,
                                      .draw_seed = self->draw_seed ? draw_seed : NULL,
                                      .keeps_order = self->keeps_order,
                                      .parallel_for = is_for_torch ? native_openmp_threads() : NULL};
    serrate_tensor *results[SERRATE_MAX_RESULTS];
    int count;
    serrate_error err;
    serrate_status status;
    PyThreadState *thread;
    do {
        thread = enter_library(call);
        status = serrate_kernel_call_with(self->kernel, arguments->items, arguments->count, &options, results,
                                          SERRATE_MAX_RESULTS, &count, &err);
    } while (leave_library(thread, status));
    Py_XDECREF(recent);
    if (status != SERRATE_OK)
        return native_raise(&err);
    if (PyErr_Occurred() || !warn_if_due(call, arguments)) {
        while (count > 0)
            serrate_tensor_release(results[--count]);
        return NULL;
    }
    if (count == 1 && self->returns_one)
        return result_object(call, results[0], find_argument(results[0], arguments, args, kwargs));
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count; i++) {
        PyObject *result =
            tuple ? result_object(call, results[i], find_argument(results[i], arguments, args, kwargs)) : NULL;
        if (!tuple)
            serrate_tensor_release(results[i]);
        else if (!result || PyTuple_SetItem(tuple, i, result) < 0)
            Py_CLEAR(tuple);
    }
    return assemble(call, tuple);
}

static PyObject *call_in_python(PyObject *self, PyObject *args, PyObject *kwargs) {
    return PyObject_CallMethod(self, "_call", "ON", args, kwargs ? Py_NewRef(kwargs) : PyDict_New());
}

/* For arguments that are not plain. */
static PyObject *call_otherwise(PyObject *self, PyObject *args, PyObject *kwargs) {
    const kernel_object *kernel = (kernel_object *)self;
    PyObject *result;
    bool has_shortcut = kernel->flat && (!kernel->is_indirect || kernel->returns_torch);
    return has_shortcut && native_call_with_torch(self, args, kwargs, kernel->returns_torch, &result) != NOT_PLAIN
               ? result
               : call_in_python(self, args, kwargs);
}

static PyObject *convert_and_run(PyObject *self, converter state, PyObject *args, PyObject *kwargs) {
    argument_list arguments;
    conversion outcome = native_convert_arguments(&state, args, kwargs, &arguments);
    python_call call;
    PyObject *result = outcome == CONVERTED && native_begin_call(&call, self, &state, &arguments)
                           ? native_run(&call, &arguments, args, kwargs)
                           : NULL;
    Py_XDECREF(state.held);
    return outcome == NOT_PLAIN ? call_otherwise(self, args, kwargs) : result;
}

static PyObject *kernel_call(PyObject *self, PyObject *args, PyObject *kwargs) {
    if (native_tracing.builder)
        return call_in_python(self, args, kwargs);
    if (((kernel_object *)self)->is_indirect)
        return call_otherwise(self, args, kwargs);
    return convert_and_run(self, (converter){.flat = ((kernel_object *)self)->flat}, args, kwargs);
}

static PyObject *kernel_run(PyObject *self, PyObject *args, PyObject *kwargs) {
    return convert_and_run(self, (converter){.must_convert = true}, args, kwargs);
}

static PyObject *kernel_explain(PyObject *self, PyObject *parameters) {
    PyObject *args;
    PyObject *kwargs;
    serrate_explain_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(parameters, "O!O!zzz", &PyTuple_Type, &args, &PyDict_Type, &kwargs, &options.stage,
                          &options.target, &options.signature))
        return NULL;
    converter state = {.must_convert = true};
    argument_list arguments;
    python_call call;
    PyObject *result = NULL;
    if (native_convert_arguments(&state, args, kwargs, &arguments) == CONVERTED &&
        native_begin_call(&call, self, &state, &arguments)) {
        options.default_dtype = default_dtype_of(&call);
        options.should_stop = native_should_stop;
        options.context = &call;
        char *text = NULL;
        serrate_error err;
        serrate_status status;
        PyThreadState *thread;
        do {
            thread = enter_library(&call);
            status = serrate_kernel_explain(((kernel_object *)self)->kernel, arguments.items, arguments.count, &options,
                                            &text, &err);
        } while (leave_library(thread, status));
        result = status == SERRATE_OK ? PyUnicode_FromString(text) : native_raise(&err);
        serrate_text_destroy(text);
    }
    Py_XDECREF(state.held);
    return result;
}

/* Running Python code also lets Ctrl-C through. */
static bool tell_progress(void *context, const char *step, double fraction) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result = PyErr_Occurred() ? NULL : PyObject_CallFunction(context, "sd", step, fraction);
    Py_XDECREF(result);
    PyGILState_Release(gil);
    return result != NULL;
}

static PyObject *bench(python_call *call, const argument_list *arguments, const serrate_bench_options *options) {
    char *text;
    char *json;
    serrate_error err;
    serrate_status status;
    PyThreadState *thread;
    do {
        thread = enter_library(call);
        status = serrate_kernel_bench(((kernel_object *)call->kernel)->kernel, arguments->items, arguments->count,
                                      options, &text, &json, &err);
    } while (leave_library(thread, status));
    PyObject *result = status == SERRATE_OK ? Py_BuildValue("ss", text, json) : native_raise(&err);
    serrate_text_destroy(text);
    serrate_text_destroy(json);
    return result;
}

static PyObject *kernel_bench(PyObject *self, PyObject *parameters) {
    PyObject *args;
    PyObject *kwargs;
    PyObject *sizes;
    serrate_bench_options options = {.struct_size = sizeof options, .progress = tell_progress};
    if (!PyArg_ParseTuple(parameters, "O!O!dzO!zzO", &PyTuple_Type, &args, &PyDict_Type, &kwargs, &options.seconds,
                          &options.signature, &PyDict_Type, &sizes, &options.rows, &options.device, &options.context))
        return NULL;
    converter state = {.must_convert = true};
    argument_list arguments;
    argument_list named_sizes;
    python_call call;
    PyObject *none = PyTuple_New(0);
    PyObject *result = NULL;
    if (none && native_convert_arguments(&state, args, kwargs, &arguments) == CONVERTED &&
        native_convert_arguments(&state, none, sizes, &named_sizes) == CONVERTED &&
        native_begin_call(&call, self, &state, &arguments)) {
        call.device = options.device ? options.device : call.device;
        options.default_dtype = default_dtype_of(&call);
        options.sizes = named_sizes.items;
        options.size_count = named_sizes.count;
        result = bench(&call, &arguments, &options);
    }
    Py_XDECREF(none);
    Py_XDECREF(state.held);
    return result;
}

static PyMethodDef kernel_methods[] = {
    {"_run", (PyCFunction)(void (*)(void))kernel_run, METH_VARARGS | METH_KEYWORDS},
    {"_explain", kernel_explain, METH_VARARGS},
    {"_bench", kernel_bench, METH_VARARGS},
    {0},
};

static PyMemberDef kernel_members[] = {
    {"_flat", T_BOOL, offsetof(kernel_object, flat)},
    {"_is_indirect", T_BOOL, offsetof(kernel_object, is_indirect)},
    {"_default_dtype", T_INT, offsetof(kernel_object, default_dtype)},
    {"_keeps_order", T_BOOL, offsetof(kernel_object, keeps_order)},
    {"_returns_torch", T_BOOL, offsetof(kernel_object, returns_torch)},
    {"_returns_tuple", T_BOOL, offsetof(kernel_object, returns_tuple)},
    {"_first_count", T_INT, offsetof(kernel_object, first_count)},
    {"_draw_seed", T_OBJECT_EX, offsetof(kernel_object, draw_seed)},
    {"_returns_one", T_BOOL, offsetof(kernel_object, returns_one)},
    {0},
};

PyType_Spec kernel_spec = {
    .name = "serrate._native.Kernel",
    .basicsize = sizeof(kernel_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{Py_tp_new, kernel_new},
                             {Py_tp_dealloc, kernel_dealloc},
                             {Py_tp_call, kernel_call},
                             {Py_tp_methods, kernel_methods},
                             {Py_tp_members, kernel_members},
                             {0}},
};
