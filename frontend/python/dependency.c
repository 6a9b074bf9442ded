/* What a trace depends on in the Python program, as a serrate_dependency. See _tracing.py.
 *
 * The library holds only a weak reference to the package's object. Its kernel owns that, where the garbage collector
 * can see it. */
#include "frontend/python/native.h"

/* A new reference, or NULL with no exception. */
static PyObject *read_binding(PyObject *holder, PyObject *key, PyObject *kind) {
    PyObject *value = kind == Py_None   ? PyLong_FromSsize_t(PyObject_Size(holder))
                      : kind == Py_True ? PyObject_GetAttr(holder, key)
                                        : PyObject_GetItem(holder, key);
    PyErr_Clear();
    return value;
}

bool native_are_unchanged(PyObject *bindings) {
    for (Py_ssize_t i = 0, count = PyTuple_Size(bindings); i < count; i++) {
        PyObject *binding = PyTuple_GetItem(bindings, i);
        PyObject *kind = PyTuple_GetItem(binding, 2);
        PyObject *expected = PyTuple_GetItem(binding, 3);
        PyObject *value = read_binding(PyTuple_GetItem(binding, 0), PyTuple_GetItem(binding, 1), kind);
        bool is_same =
            value == expected || (value && kind == Py_None && PyLong_AsLong(value) == PyLong_AsLong(expected));
        Py_XDECREF(value);
        if (!is_same)
            return false;
    }
    return true;
}

static PyObject *unchanged(PyObject *Py_UNUSED(module), PyObject *bindings) {
    return PyBool_FromLong(native_are_unchanged(bindings));
}

bool native_only_bindings_hold(PyObject *reference) {
    static PyObject *name;
    name = name ? name : PyUnicode_InternFromString("only_bindings");
    PyObject *dependency = name ? PyObject_CallNoArgs(reference) : NULL;
    PyObject *bindings = dependency ? PyObject_GetAttr(dependency, name) : NULL;
    bool holds = bindings && PyTuple_Check(bindings) && native_are_unchanged(bindings);
    Py_XDECREF(bindings);
    Py_XDECREF(dependency);
    PyErr_Clear();
    return holds;
}

static bool convert_lent(python_call *call, PyObject *list, serrate_tensor **lent) {
    converter *state = call->state;
    if (!native_hold(state, Py_NewRef(list)))
        return false;
    call->lent = list;
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        serrate_value value;
        if (native_convert(state, PyList_GetItem(list, i), &value) != CONVERTED)
            return false;
        lent[i] = value.kind == SERRATE_KIND_TENSOR ? value.as.tensor : NULL;
    }
    return true;
}

static serrate_validity ask(PyObject *reference, python_call *call, serrate_tensor **lent) {
    PyObject *dependency = PyObject_CallNoArgs(reference);
    PyObject *answer = dependency && dependency != Py_None ? PyObject_CallMethod(dependency, "check", NULL) : NULL;
    serrate_validity validity = SERRATE_EXPIRED;
    if (answer && PyList_Check(answer)) {
        validity = convert_lent(call, answer, lent) ? SERRATE_VALID : SERRATE_CHECK_FAILED;
        Py_XDECREF(*call->recent_dependency);
        *call->recent_dependency = Py_NewRef(reference);
    } else if (answer == Py_False) {
        validity = SERRATE_INVALID;
    }
    Py_XDECREF(answer);
    Py_XDECREF(dependency);
    return PyErr_Occurred() ? SERRATE_CHECK_FAILED : validity;
}

static int check(void *context, void *call_context, serrate_tensor **lent) {
    python_call *call = call_context;
    if (context == call->known_to_hold)
        return SERRATE_VALID;
    PyGILState_STATE gil = PyGILState_Ensure();
    serrate_validity validity = ask(context, call, lent);
    native_current_call = call; /* the check may have made other calls */
    PyGILState_Release(gil);
    return (int)validity;
}

/* An exception may be on its way, from the call that gives the variant up. */
static void release(void *context) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *raised[3];
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    PyObject *dependency = PyObject_CallNoArgs(context);
    if (dependency && dependency != Py_None)
        Py_XDECREF(PyObject_CallMethod(dependency, "release", NULL));
    Py_XDECREF(dependency);
    Py_DECREF((PyObject *)context);
    PyErr_Restore(raised[0], raised[1], raised[2]);
    PyGILState_Release(gil);
}

static PyObject *depend(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object;
    PyObject *list;
    if (!PyArg_ParseTuple(args, "OO!", &object, &PyList_Type, &list))
        return NULL;
    serrate_tensor *lent[SERRATE_MAX_ARGUMENTS];
    if (!native_tracing.builder || PyList_Size(list) > SERRATE_MAX_ARGUMENTS)
        return PyErr_Format(PyExc_RuntimeError, "a trace can capture at most %d tensors", SERRATE_MAX_ARGUMENTS);
    PyObject *reference = convert_lent(native_tracing.call, list, lent) ? PyWeakref_NewRef(object, NULL) : NULL;
    if (!reference)
        return NULL;
    serrate_dependency dependency = {sizeof dependency, check, release, reference, lent, (int)PyList_Size(list)};
    serrate_error err;
    if (serrate_builder_depend(native_tracing.builder, &dependency, &err) == SERRATE_OK)
        return Py_NewRef(Py_None);
    Py_DECREF(reference);
    return native_raise(&err);
}

PyMethodDef dependency_functions[] = {
    {"unchanged", unchanged, METH_O},
    {"depend", depend, METH_VARARGS},
    {0},
};
