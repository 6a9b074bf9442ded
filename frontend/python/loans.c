/* Tensors over memory that another library may move or free. The package keeps the records; see _loans.py. */
#include "frontend/python/native.h"

bool native_follow_loans(PyObject *value, bool is_for_call) {
    bool is_current = !((value_object *)value)->loans || ((value_object *)value)->was_just_followed;
    ((value_object *)value)->was_just_followed = false;
    if (is_current)
        return true;
    PyObject *result =
        PyObject_CallFunctionObjArgs(package.follow_loans, value, is_for_call ? Py_True : Py_False, NULL);
    Py_XDECREF(result);
    return result != NULL;
}

PyObject *native_snapshot(PyObject *value) {
    PyObject *snapshot = native_tensor_object(serrate_tensor_retain(((value_object *)value)->tensor));
    if (snapshot)
        ((value_object *)snapshot)->loans = Py_XNewRef(((value_object *)value)->loans);
    return snapshot;
}

void native_note_write(const converter *state, const serrate_tensor *tensor) {
    for (Py_ssize_t i = 0; state->borrowed && i < PyList_Size(state->borrowed); i++) {
        value_object *snapshot = (value_object *)PyList_GetItem(state->borrowed, i);
        if (snapshot->tensor != tensor)
            continue;
        PyObject *result = PyErr_Occurred() ? NULL : PyObject_CallFunctionObjArgs(package.note_write, snapshot, NULL);
        Py_XDECREF(result);
        return;
    }
}

static PyObject *without_loans(PyObject *Py_UNUSED(module), PyObject *args) {
    value_object *value;
    if (!PyArg_ParseTuple(args, "O!", value_type, &value))
        return NULL;
    return value->tensor ? native_tensor_object(serrate_tensor_retain(value->tensor))
                         : PyErr_Format(PyExc_TypeError, "expected a tensor in memory");
}

static PyObject *exchange(PyObject *Py_UNUSED(module), PyObject *args) {
    value_object *first;
    value_object *second;
    if (!PyArg_ParseTuple(args, "O!O!", value_type, &first, value_type, &second))
        return NULL;
    value_object kept = *first;
    first->tensor = second->tensor;
    first->loans = second->loans;
    second->tensor = kept.tensor;
    second->loans = kept.loans;
    return Py_NewRef(Py_None);
}

PyMethodDef loan_functions[] = {
    {"without_loans", without_loans, METH_VARARGS},
    {"exchange", exchange, METH_VARARGS},
    {0},
};
