/* Python objects as serrate_values, and back. Only exact built-in types are plain: the package converts the rest. */
#include "frontend/python/native.h"

#include <string.h>

bool native_hold(converter *state, PyObject *object) {
    if (object && !state->held)
        state->held = PyList_New(0);
    bool held = object && state->held && PyList_Append(state->held, object) == 0;
    Py_XDECREF(object);
    return held;
}

static serrate_value *allocate_values(converter *state, Py_ssize_t count) {
    if (count > INT_MAX / (int)sizeof(serrate_value)) {
        PyErr_Format(PyExc_ValueError, "%zd items are too many for an argument: pass a tensor", count);
        return NULL;
    }
    PyObject *block = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(serrate_value));
    return native_hold(state, block) ? (serrate_value *)PyByteArray_AsString(block) : NULL;
}

static const char *text_of(PyObject *string) {
    Py_ssize_t size_bytes;
    const char *text = PyUnicode_AsUTF8AndSize(string, &size_bytes);
    if (text && strlen(text) != (size_t)size_bytes) {
        PyErr_SetString(PyExc_ValueError, "embedded null character");
        return NULL;
    }
    return text;
}

/* `tuple` is a new reference, or NULL. A list is copied to one, since another thread may change it during the call. */
static conversion convert_items(converter *state, serrate_kind kind, PyObject *tuple, serrate_value *out) {
    serrate_value *items = native_hold(state, tuple) ? allocate_values(state, PyTuple_Size(tuple)) : NULL;
    if (!items || Py_EnterRecursiveCall(" while converting an argument"))
        return CONVERSION_FAILED;
    *out = (serrate_value){.kind = kind, .item_count = (int)PyTuple_Size(tuple), .as.items = items};
    conversion outcome = CONVERTED;
    for (int i = 0; i < out->item_count && outcome == CONVERTED; i++)
        outcome = native_convert(state, PyTuple_GetItem(tuple, i), &items[i]);
    Py_LeaveRecursiveCall();
    return outcome;
}

static PyObject *slice_parts(PyObject *slice) {
    return Py_BuildValue("NNN", PyObject_GetAttrString(slice, "start"), PyObject_GetAttrString(slice, "stop"),
                         PyObject_GetAttrString(slice, "step"));
}

/* A record's fields, as a tuple whose items have names. */
static conversion convert_fields(converter *state, PyObject *dict, serrate_value *out) {
    PyObject *names = PyDict_Keys(dict);
    PyObject *fields = native_hold(state, names) ? PyDict_Values(dict) : NULL;
    conversion outcome = convert_items(state, SERRATE_KIND_TUPLE, fields ? PySequence_Tuple(fields) : NULL, out);
    Py_XDECREF(fields);
    for (int i = 0; outcome == CONVERTED && i < out->item_count; i++) {
        serrate_value *field = (serrate_value *)&out->as.items[i];
        field->name = text_of(PyList_GetItem(names, i));
        outcome = field->name ? CONVERTED : CONVERSION_FAILED;
    }
    return outcome;
}

static conversion convert_other(converter *state, PyObject *object, serrate_value *out) {
    if (!state->flat && (PyTuple_CheckExact(object) || PyList_CheckExact(object)))
        return convert_items(state, SERRATE_KIND_TUPLE, PySequence_Tuple(object), out);
    if (state->must_convert && PyDict_CheckExact(object))
        return convert_fields(state, object, out);
    if (!state->flat && PySlice_Check(object))
        return convert_items(state, SERRATE_KIND_SLICE, slice_parts(object), out);
    if (PyUnicode_CheckExact(object)) {
        *out = (serrate_value){.kind = SERRATE_KIND_TEXT, .as.text = text_of(object)};
        return out->as.text ? CONVERTED : CONVERSION_FAILED;
    }
    if (PyObject_TypeCheck(object, value_type) && ((value_object *)object)->symbol) {
        *out = (serrate_value){.kind = SERRATE_KIND_SYMBOL};
        return native_symbol_of(object, (void *)&out->as.symbol) ? CONVERTED : CONVERSION_FAILED;
    }
    int dtype = native_find_dtype(object);
    if (dtype >= 0) {
        *out = (serrate_value){.kind = SERRATE_KIND_DTYPE, .as.dtype = (serrate_dtype)dtype};
        return CONVERTED;
    }
    if (!state->must_convert)
        return NOT_PLAIN;
    PyErr_Format(PyExc_TypeError, "expected a tensor or a number, not %R", (PyObject *)Py_TYPE(object));
    return CONVERSION_FAILED;
}

static conversion convert_borrowed(converter *state, PyObject *object, serrate_value *out) {
    if (!state->borrowed) {
        PyObject *list = PyList_New(0);
        state->borrowed = native_hold(state, list) ? list : NULL;
    }
    PyObject *snapshot = state->borrowed && native_follow_loans(object, true) ? native_snapshot(object) : NULL;
    bool is_kept = snapshot && PyList_Append(state->borrowed, snapshot) == 0;
    Py_XDECREF(snapshot);
    *out = (serrate_value){.kind = SERRATE_KIND_TENSOR, .as.tensor = ((value_object *)object)->tensor};
    return is_kept ? CONVERTED : CONVERSION_FAILED;
}

conversion native_convert(converter *state, PyObject *object, serrate_value *out) {
    if (Py_IS_TYPE(object, (PyTypeObject *)package.tensor_class) && ((value_object *)object)->tensor) {
        if (((value_object *)object)->loans)
            return convert_borrowed(state, object, out);
        *out = (serrate_value){.kind = SERRATE_KIND_TENSOR, .as.tensor = ((value_object *)object)->tensor};
    } else if (PyFloat_CheckExact(object)) {
        *out = (serrate_value){.kind = SERRATE_KIND_FLOAT, .as.real = PyFloat_AsDouble(object)};
    } else if (PyLong_CheckExact(object)) {
        *out = (serrate_value){.kind = SERRATE_KIND_INT, .as.integer = PyLong_AsLongLong(object)};
        if (out->as.integer == -1 && PyErr_Occurred())
            return CONVERSION_FAILED;
    } else if (PyBool_Check(object)) {
        *out = (serrate_value){.kind = SERRATE_KIND_BOOL, .as.boolean = object == Py_True};
    } else if (object == Py_None || object == Py_Ellipsis) {
        *out = (serrate_value){.kind = object == Py_None ? SERRATE_KIND_NONE : SERRATE_KIND_ELLIPSIS};
    } else {
        return convert_other(state, object, out);
    }
    return CONVERTED;
}

conversion native_convert_arguments(converter *state, PyObject *args, PyObject *kwargs, argument_list *out) {
    Py_ssize_t positional_count = PyTuple_Size(args);
    Py_ssize_t count = positional_count + (kwargs ? PyDict_Size(kwargs) : 0);
    out->items = (size_t)count * sizeof(serrate_value) <= sizeof out->few ? out->few : allocate_values(state, count);
    out->count = (int)count;
    conversion outcome = out->items ? CONVERTED : CONVERSION_FAILED;
    serrate_value *next = out->items;
    for (Py_ssize_t i = 0; i < positional_count && outcome == CONVERTED; i++)
        outcome = native_convert(state, PyTuple_GetItem(args, i), next++);
    PyObject *name;
    PyObject *object;
    for (Py_ssize_t at = 0; kwargs && outcome == CONVERTED && PyDict_Next(kwargs, &at, &name, &object); next++) {
        outcome = native_convert(state, object, next);
        if (outcome == CONVERTED)
            next->name = text_of(name);
        if (outcome == CONVERTED && !next->name)
            outcome = CONVERSION_FAILED;
    }
    return outcome;
}

static PyObject *new_symbol_object(serrate_symbol *symbol) {
    serrate_symbol_info info = {.struct_size = sizeof info};
    serrate_symbol_describe(symbol, &info);
    PyObject *type = info.is_number ? package.number_class : package.traced_class;
    value_object *object = (value_object *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (object) {
        object->symbol = symbol;
        object->trace_id = native_tracing.id;
    }
    return (PyObject *)object;
}

static PyObject *symbol_object(serrate_symbol *symbol) {
    PyObject *address = PyLong_FromVoidPtr(symbol);
    PyObject *object = address ? Py_XNewRef(PyDict_GetItem(native_tracing.objects, address)) : NULL;
    if (address && !object) {
        object = new_symbol_object(symbol);
        if (object && PyDict_SetItem(native_tracing.objects, address, object) < 0)
            Py_CLEAR(object);
    }
    Py_XDECREF(address);
    return object;
}

static PyObject *name_object(const serrate_value *value) {
    return Py_BuildValue("z", value->name);
}

static PyObject *map_items(const serrate_value *value, PyObject *(*convert)(const serrate_value *item)) {
    PyObject *tuple = PyTuple_New(value->item_count);
    for (int i = 0; tuple && i < value->item_count; i++) {
        PyObject *item = convert(&value->as.items[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *compound_object(const serrate_value *value) {
    PyObject *items = map_items(value, native_object_of);
    if (items && value->kind == SERRATE_KIND_SLICE) {
        PyObject *slice = PyObject_CallObject((PyObject *)&PySlice_Type, items);
        Py_DECREF(items);
        return slice;
    }
    if (items && value->item_count > 0 && value->as.items[0].name)
        return PyObject_CallFunction(package.make_named_tuple, "NN", map_items(value, name_object), items);
    return items;
}

PyObject *native_object_of(const serrate_value *value) {
    switch (value->kind) {
    case SERRATE_KIND_NONE: return Py_NewRef(Py_None);
    case SERRATE_KIND_BOOL: return PyBool_FromLong(value->as.boolean);
    case SERRATE_KIND_INT: return PyLong_FromLongLong(value->as.integer);
    case SERRATE_KIND_FLOAT: return PyFloat_FromDouble(value->as.real);
    case SERRATE_KIND_TENSOR: return native_tensor_object(serrate_tensor_retain(value->as.tensor));
    case SERRATE_KIND_TEXT: return PyUnicode_FromString(value->as.text);
    case SERRATE_KIND_DTYPE: return native_dtype_object(value->as.dtype);
    case SERRATE_KIND_TUPLE:
    case SERRATE_KIND_SLICE: return compound_object(value);
    case SERRATE_KIND_ELLIPSIS: return Py_NewRef(Py_Ellipsis);
    case SERRATE_KIND_SYMBOL: return symbol_object(value->as.symbol);
    }
    return PyErr_Format(PyExc_SystemError, "unknown kind of value %d", (int)value->kind);
}
