/* Where the views of real tensors lie. */
#include "frontend/python/native.h"

typedef struct reception {
    PyObject *args, *kwargs;
    PyObject *result;
} reception;

/* The object, among the items of a tuple or list and of those in it, that holds `tensor`. It is borrowed. */
static PyObject *find_holder(PyObject *object, const serrate_tensor *tensor) {
    if (PyObject_TypeCheck(object, value_type))
        return ((value_object *)object)->tensor == tensor ? object : NULL;
    bool is_tuple = PyTuple_Check(object);
    Py_ssize_t count = is_tuple || PyList_Check(object) ? PyObject_Size(object) : 0;
    PyObject *holder = NULL;
    for (Py_ssize_t i = 0; i < count && !holder; i++)
        holder = find_holder(is_tuple ? PyTuple_GetItem(object, i) : PyList_GetItem(object, i), tensor);
    return holder;
}

static PyObject *place_object(const reception *reception, serrate_view view) {
    PyObject *base = view.base ? find_holder(reception->args, view.base) : Py_None;
    PyObject *value;
    for (Py_ssize_t at = 0; !base && PyDict_Next(reception->kwargs, &at, NULL, &value);)
        base = find_holder(value, view.base);
    return Py_BuildValue("ON", base, view.layout ? native_layout_object(view.layout) : Py_NewRef(Py_None));
}

static void receive(void *context, const serrate_view *views, int count, bool is_tuple) {
    reception *reception = context;
    PyObject *places = PyTuple_New(count);
    for (int i = 0; places && i < count; i++) {
        PyObject *place = place_object(reception, views[i]);
        if (!place || PyTuple_SetItem(places, i, place) < 0)
            Py_CLEAR(places);
    }
    reception->result = places ? Py_BuildValue("NN", places, PyBool_FromLong(is_tuple)) : NULL;
}

static PyObject *views(PyObject *Py_UNUSED(module), PyObject *parameters) {
    const char *name;
    reception reception = {0};
    if (!PyArg_ParseTuple(parameters, "sO!O!", &name, &PyTuple_Type, &reception.args, &PyDict_Type, &reception.kwargs))
        return NULL;
    converter state = {.must_convert = true};
    argument_list arguments;
    serrate_error err;
    if (native_choose_streams() &&
        native_convert_arguments(&state, reception.args, reception.kwargs, &arguments) == CONVERTED &&
        serrate_function_view(name, arguments.items, arguments.count, receive, &reception, &err) != SERRATE_OK)
        native_raise(&err);
    Py_XDECREF(state.held);
    return reception.result;
}

PyMethodDef view_functions[] = {{"views", views, METH_VARARGS}, {0}};
