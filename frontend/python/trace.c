/* Tracing: Python functions as trace functions, and the builder of the trace that this thread is in. */
#include "frontend/python/native.h"

_Thread_local active_trace native_tracing;

int native_symbol_of(PyObject *object, void *out) {
    const value_object *value = PyObject_TypeCheck(object, value_type) ? (value_object *)object : NULL;
    if (!value || !value->symbol || value->trace_id != native_tracing.id) {
        PyErr_SetString(PyExc_RuntimeError, "a traced value was used outside the call and thread that traced it: "
                                            "return it from the function instead of keeping it");
        return 0;
    }
    *(serrate_symbol **)out = value->symbol;
    return 1;
}

static PyObject *call_traced(PyObject *function, const serrate_value *arguments, int argument_count) {
    int positional_count = 0;
    while (positional_count < argument_count && !arguments[positional_count].name)
        positional_count++;
    PyObject *kwargs = PyDict_New();
    for (int i = positional_count; kwargs && i < argument_count; i++) {
        PyObject *object = native_object_of(&arguments[i]);
        if (!object || PyDict_SetItemString(kwargs, arguments[i].name, object) < 0)
            Py_CLEAR(kwargs);
        Py_XDECREF(object);
    }
    serrate_value positional = {.kind = SERRATE_KIND_TUPLE, .item_count = positional_count, .as.items = arguments};
    return kwargs ? PyObject_CallFunction(function, "NN", native_object_of(&positional), kwargs) : NULL;
}

serrate_status native_trace(void *context, serrate_builder *Py_UNUSED(builder), const serrate_value *arguments,
                            int argument_count, serrate_value *result, serrate_error *err) {
    traced_function *traced = context;
    PyObject *returned = PyErr_Occurred() ? NULL : call_traced(traced->function, arguments, argument_count);
    converter state = {.must_convert = true};
    bool ok = returned && native_convert(&state, returned, result) == CONVERTED;
    Py_CLEAR(traced->result);
    traced->result = ok ? Py_BuildValue("OO", returned, state.held ? state.held : Py_None) : NULL;
    Py_XDECREF(returned);
    Py_XDECREF(state.held);
    if (traced->result)
        return SERRATE_OK;
    if (err)
        *err = (serrate_error){SERRATE_BAD_CALL, "the traced function raised an exception"};
    return SERRATE_BAD_CALL;
}

/* One use of the builder: its converted arguments and its outcome. */
typedef struct builder_step {
    converter state;
    argument_list arguments;
    serrate_status status;
    serrate_value result;
    serrate_error err;
} builder_step;

static bool begin_step(builder_step *step, PyObject *args, PyObject *kwargs) {
    step->state = (converter){.must_convert = true};
    step->status = step->err.status = SERRATE_BAD_CALL;
    if (!native_tracing.builder) {
        PyErr_SetString(PyExc_RuntimeError, "a traced value was used after the call that traced it had ended");
        return false;
    }
    return native_convert_arguments(&step->state, args, kwargs, &step->arguments) == CONVERTED;
}

static PyObject *end_step(builder_step *step) {
    PyObject *result = step->status == SERRATE_OK ? native_object_of(&step->result) : native_raise(&step->err);
    Py_XDECREF(step->state.held);
    return result;
}

/* Has the recorder make a call. What it asks of the builder meanwhile is not recorded. */
static PyObject *record(const char *function, PyObject *parameters) {
    PyObject *recorder = native_tracing.recorder;
    native_tracing.recorder = NULL;
    PyObject *result = PyObject_CallMethod(recorder, function, "O", parameters);
    native_tracing.recorder = recorder;
    return result;
}

/* Gives the one before. */
static PyObject *set_recorder(PyObject *Py_UNUSED(module), PyObject *recorder) {
    if (!native_tracing.builder)
        return PyErr_Format(PyExc_RuntimeError, "only a trace can be recorded");
    PyObject *earlier = native_tracing.recorder;
    native_tracing.recorder = recorder == Py_None ? NULL : Py_NewRef(recorder);
    return earlier ? earlier : Py_NewRef(Py_None);
}

static PyObject *apply(PyObject *Py_UNUSED(module), PyObject *parameters) {
    if (native_tracing.recorder)
        return record("apply", parameters);
    const char *name;
    PyObject *args;
    PyObject *kwargs = NULL;
    if (!PyArg_ParseTuple(parameters, "sO!|O!", &name, &PyTuple_Type, &args, &PyDict_Type, &kwargs))
        return NULL;
    builder_step step;
    if (begin_step(&step, args, kwargs))
        step.status = serrate_builder_call(native_tracing.builder, name, step.arguments.items, step.arguments.count,
                                           &step.result, &step.err);
    return end_step(&step);
}

static PyObject *specialize(PyObject *Py_UNUSED(module), PyObject *args) {
    builder_step step;
    if (PyTuple_Size(args) != 1)
        return PyErr_Format(PyExc_TypeError, "specialize() takes one number");
    if (begin_step(&step, args, NULL))
        step.status = serrate_builder_specialize(native_tracing.builder, step.arguments.items, &step.result, &step.err);
    return end_step(&step);
}

static PyObject *vmap(PyObject *Py_UNUSED(module), PyObject *parameters) {
    if (native_tracing.recorder)
        return record("vmap", parameters);
    traced_function body = {0};
    PyObject *args;
    PyObject *in_object;
    PyObject *out_object;
    if (!PyArg_ParseTuple(parameters, "OO!OO", &body.function, &PyTuple_Type, &args, &in_object, &out_object))
        return NULL;
    builder_step step;
    serrate_value in_dims;
    serrate_value out_dims;
    if (begin_step(&step, args, NULL) && native_convert(&step.state, in_object, &in_dims) == CONVERTED &&
        native_convert(&step.state, out_object, &out_dims) == CONVERTED)
        step.status = serrate_builder_vmap(native_tracing.builder, native_trace, &body, step.arguments.items,
                                           step.arguments.count, &in_dims, &out_dims, &step.result, &step.err);
    PyObject *result = end_step(&step);
    Py_XDECREF(body.result);
    return result;
}

static const char source_name[] = "serrate_kernel";

static void destroy_source(PyObject *capsule) {
    serrate_kernel_destroy(PyCapsule_GetPointer(capsule, source_name));
}

static PyObject *parse(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *text;
    Py_ssize_t size_bytes;
    serrate_parse_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(args, "s#z", &text, &size_bytes, &options.kernel_name))
        return NULL;
    serrate_kernel *kernel;
    serrate_error err;
    if (serrate_kernel_parse(text, (size_t)size_bytes, &options, &kernel, &err) != SERRATE_OK)
        return native_raise(&err);
    PyObject *capsule = PyCapsule_New(kernel, source_name, destroy_source);
    if (!capsule)
        serrate_kernel_destroy(kernel);
    return capsule;
}

static PyObject *apply_parsed(PyObject *Py_UNUSED(module), PyObject *parameters) {
    if (native_tracing.recorder)
        return record("apply_parsed", parameters);
    PyObject *capsule;
    PyObject *args;
    PyObject *kwargs;
    if (!PyArg_ParseTuple(parameters, "OO!O!", &capsule, &PyTuple_Type, &args, &PyDict_Type, &kwargs))
        return NULL;
    serrate_kernel *kernel = PyCapsule_GetPointer(capsule, source_name);
    if (!kernel)
        return NULL;
    builder_step step;
    if (begin_step(&step, args, kwargs))
        step.status = serrate_builder_inline(native_tracing.builder, kernel, step.arguments.items, step.arguments.count,
                                             &step.result, &step.err);
    return end_step(&step);
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *object) {
    serrate_symbol *symbol;
    if (!native_symbol_of(object, (void *)&symbol))
        return NULL;
    serrate_symbol_info info = {.struct_size = sizeof info};
    serrate_symbol_describe(symbol, &info);
    return Py_BuildValue("NiINN", native_dtype_object(info.dtype), info.rank, info.ragged,
                         PyBool_FromLong(info.is_batched), PyBool_FromLong(info.is_written));
}

static PyObject *is_tracing(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyBool_FromLong(native_tracing.builder != NULL);
}

static PyObject *get_scope(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return Py_NewRef(native_tracing.scope ? native_tracing.scope : Py_None);
}

static PyObject *set_scope(PyObject *Py_UNUSED(module), PyObject *scope) {
    if (!native_tracing.builder || native_tracing.scope)
        return PyErr_Format(PyExc_RuntimeError, "each trace has one scope");
    native_tracing.scope = Py_NewRef(scope);
    return Py_NewRef(Py_None);
}

PyMethodDef trace_functions[] = {
    {"scope", get_scope, METH_NOARGS},
    {"set_scope", set_scope, METH_O},
    {"set_recorder", set_recorder, METH_O},
    {"apply", apply, METH_VARARGS},
    {"specialize", specialize, METH_VARARGS},
    {"vmap", vmap, METH_VARARGS},
    {"parse", parse, METH_VARARGS},
    {"apply_parsed", apply_parsed, METH_VARARGS},
    {"describe", describe, METH_O},
    {"is_tracing", is_tracing, METH_NOARGS},
    {0},
};
