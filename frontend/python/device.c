/* Devices, their streams, and moving tensors between them. */
#include "frontend/python/native.h"

static PyObject *stream_hook;

bool native_choose_streams(void) {
    if (!stream_hook)
        return true;
    PyObject *result = PyObject_CallNoArgs(stream_hook);
    Py_XDECREF(result);
    return result != NULL;
}

PyThreadState *native_begin_wait(bool on_device) {
    return on_device ? PyEval_SaveThread() : NULL;
}

void native_end_wait(PyThreadState *thread) {
    if (thread)
        PyEval_RestoreThread(thread);
}

static PyObject *set_stream_hook(PyObject *Py_UNUSED(module), PyObject *hook) {
    PyObject *earlier = stream_hook;
    stream_hook = Py_NewRef(hook);
    Py_XDECREF(earlier);
    return Py_NewRef(Py_None);
}

static PyObject *none_or_raise(serrate_status status, const serrate_error *err) {
    return status == SERRATE_OK ? Py_NewRef(Py_None) : native_raise(err);
}

static PyObject *device_kind(PyObject *Py_UNUSED(module), PyObject *args) {
    int index;
    return PyArg_ParseTuple(args, "i", &index) ? Py_BuildValue("z", serrate_device_kind(index)) : NULL;
}

static PyObject *describe_device(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    if (!PyArg_ParseTuple(args, "s", &name) || !native_choose_streams())
        return NULL;
    serrate_device_info info = {.struct_size = sizeof info};
    serrate_error err;
    PyThreadState *thread = PyEval_SaveThread();
    serrate_status status = serrate_device_describe(name, &info, &err);
    PyEval_RestoreThread(thread);
    if (status != SERRATE_OK)
        return native_raise(&err);
    return Py_BuildValue("sN", info.name, PyLong_FromVoidPtr(info.stream));
}

static PyObject *set_stream(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    void *stream;
    serrate_error err;
    if (!PyArg_ParseTuple(args, "sO&", &name, native_address_of, &stream))
        return NULL;
    return none_or_raise(serrate_device_stream_set(name, stream, &err), &err);
}

static PyObject *order_streams(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    void *stream;
    void *waiter;
    serrate_error err;
    if (!PyArg_ParseTuple(args, "sO&O&", &name, native_address_of, &stream, native_address_of, &waiter))
        return NULL;
    return none_or_raise(serrate_device_stream_order(name, stream, waiter, &err), &err);
}

static PyObject *wait_in(serrate_status (*function)(const char *, serrate_error *), PyObject *args) {
    const char *name;
    if (!PyArg_ParseTuple(args, "s", &name) || !native_choose_streams())
        return NULL;
    serrate_error err;
    PyThreadState *thread = PyEval_SaveThread();
    serrate_status status = function(name, &err);
    PyEval_RestoreThread(thread);
    return none_or_raise(status, &err);
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *args) {
    return wait_in(serrate_device_synchronize, args);
}

static PyObject *trim(PyObject *Py_UNUSED(module), PyObject *args) {
    return wait_in(serrate_device_trim, args);
}

static PyObject *copy_to(PyObject *Py_UNUSED(module), PyObject *args) {
    serrate_tensor *tensor;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", native_tensor_of, &tensor, &name) || !native_choose_streams())
        return NULL;
    serrate_tensor *copy;
    serrate_error err;
    PyThreadState *thread = PyEval_SaveThread();
    serrate_status status = serrate_tensor_to(tensor, name, &copy, &err);
    PyEval_RestoreThread(thread);
    return native_tensor_or_raise(status, copy, &err);
}

static PyObject *device_offsets(PyObject *Py_UNUSED(module), PyObject *args) {
    serrate_tensor *tensor;
    int dim;
    if (!PyArg_ParseTuple(args, "O&i", native_tensor_of, &tensor, &dim) || !native_choose_streams())
        return NULL;
    const void *offsets;
    serrate_error err;
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_brief_layout(tensor, &layout);
    PyThreadState *thread = native_begin_wait(layout.device);
    serrate_status status = serrate_tensor_device_offsets(tensor, dim, &offsets, &err);
    native_end_wait(thread);
    if (status != SERRATE_OK)
        return native_raise(&err);
    return PyLong_FromVoidPtr((void *)offsets);
}

static PyObject *traced_device(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    const python_call *call = native_tracing.call;
    return PyUnicode_FromString(call && call->device ? call->device : "cpu");
}

PyMethodDef device_functions[] = {
    {"set_stream_hook", set_stream_hook, METH_O},
    {"device_kind", device_kind, METH_VARARGS},
    {"describe_device", describe_device, METH_VARARGS},
    {"set_stream", set_stream, METH_VARARGS},
    {"order_streams", order_streams, METH_VARARGS},
    {"synchronize", synchronize, METH_VARARGS},
    {"trim", trim, METH_VARARGS},
    {"copy_to", copy_to, METH_VARARGS},
    {"device_offsets", device_offsets, METH_VARARGS},
    {"traced_device", traced_device, METH_NOARGS},
    {0},
};
