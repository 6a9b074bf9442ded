/* Tensor objects, and their layouts as tuples in the field order of serrate._layout.Layout. */
#include "frontend/python/native.h"

#include <structmember.h>

static void value_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    serrate_tensor_release(((value_object *)self)->tensor);
    Py_XDECREF(((value_object *)self)->loans);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *get_loans(PyObject *self, void *Py_UNUSED(closure)) {
    PyObject *loans = ((value_object *)self)->loans;
    return loans ? Py_NewRef(loans) : PyTuple_New(0);
}

static int set_loans(PyObject *self, PyObject *loans, void *Py_UNUSED(closure)) {
    PyObject *earlier = ((value_object *)self)->loans;
    ((value_object *)self)->loans = loans && PyObject_IsTrue(loans) ? Py_NewRef(loans) : NULL;
    Py_XDECREF(earlier);
    return 0;
}

PyType_Spec value_spec = {
    .name = "serrate._native.Value",
    .basicsize = sizeof(value_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, value_dealloc},
                             {Py_tp_members,
                              (PyMemberDef[]){{"_was_just_followed", T_BOOL, offsetof(value_object, was_just_followed)},
                                              {0}}},
                             {Py_tp_getset, (PyGetSetDef[]){{"_loans", get_loans, set_loans}, {0}}},
                             {0}},
};

/* torch.finfo() and its like accept any object that has __torch_function__, never call that, and read the object as if
 * it were a torch.dtype. So a dtype starts as PyTorch's does, with its number there. */
typedef struct dtype_object {
    PyObject base;
    signed char torch_number;
} dtype_object;

PyType_Spec dtype_spec = {
    .name = "serrate._native.Dtype",
    .basicsize = sizeof(dtype_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{Py_tp_members,
                              (PyMemberDef[]){{"_torch_number", T_BYTE, offsetof(dtype_object, torch_number)}, {0}}},
                             {0}},
};

PyObject *native_tensor_object(serrate_tensor *tensor) {
    PyObject *object = PyType_GenericAlloc((PyTypeObject *)package.tensor_class, 0);
    if (object)
        ((value_object *)object)->tensor = tensor;
    else
        serrate_tensor_release(tensor);
    return object;
}

PyObject *native_tensor_or_raise(serrate_status status, serrate_tensor *tensor, const serrate_error *err) {
    return status == SERRATE_OK ? native_tensor_object(tensor) : native_raise(err);
}

int native_tensor_of(PyObject *object, void *out) {
    bool is_value = PyObject_TypeCheck(object, value_type);
    if (is_value && !native_follow_loans(object, false))
        return 0;
    serrate_tensor *tensor = is_value ? ((value_object *)object)->tensor : NULL;
    if (!tensor)
        PyErr_SetString(PyExc_RuntimeError, "a traced or batched tensor has no values to read: return it from the "
                                            "function, and read the result");
    *(serrate_tensor **)out = tensor;
    return tensor != NULL;
}

int native_find_dtype(PyObject *object) {
    for (int dtype = 0; serrate_dtype_name((serrate_dtype)dtype); dtype++)
        if (PyTuple_GetItem(package.dtypes, dtype) == object)
            return dtype;
    return -1;
}

PyObject *native_dtype_object(serrate_dtype dtype) {
    return PySequence_GetItem(package.dtypes, dtype);
}

/* --- From C --- */

static PyObject *integers_object(const int64_t *integers, int count, bool are_sizes) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        bool is_ragged = are_sizes && integers[i] == SERRATE_RAGGED;
        PyObject *item = is_ragged ? Py_NewRef(Py_None) : PyLong_FromLongLong(integers[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *rows_object(const serrate_layout *layout) {
    int count = 0;
    for (int dim = 0; layout->rows && dim < layout->rank; dim++)
        count += layout->sizes[dim] == SERRATE_RAGGED;
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        const serrate_rows *rows = &layout->rows[i];
        PyObject *lengths =
            rows->lengths ? native_tensor_object(serrate_tensor_retain(rows->lengths)) : Py_NewRef(Py_None);
        PyObject *item =
            Py_BuildValue("NLNIN", PyLong_FromVoidPtr((void *)rows->offsets), (long long)rows->offset_count,
                          native_dtype_object(rows->offset_dtype), rows->parents, lengths);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *native_layout_object(const serrate_layout *layout) {
    return Py_BuildValue(
        "NNNNNLNz", native_dtype_object(layout->dtype), integers_object(layout->sizes, layout->rank, true),
        integers_object(layout->strides, layout->rank, false), PyLong_FromVoidPtr(layout->data), rows_object(layout),
        (long long)layout->item_count, PyBool_FromLong(layout->read_only), layout->device);
}

static PyObject *get_layout(PyObject *Py_UNUSED(module), PyObject *object) {
    serrate_tensor *tensor;
    if (!native_tensor_of(object, (void *)&tensor))
        return NULL;
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_brief_layout(tensor, &layout);
    bool may_wait = false;
    for (int dim = 0; layout.device && dim < layout.rank; dim++)
        may_wait |= layout.sizes[dim] == SERRATE_RAGGED;
    if (may_wait && !native_choose_streams())
        return NULL;
    PyThreadState *thread = native_begin_wait(may_wait);
    serrate_tensor_layout(tensor, &layout);
    native_end_wait(thread);
    return native_layout_object(&layout);
}

static PyObject *get_brief_layout(PyObject *Py_UNUSED(module), PyObject *object) {
    serrate_tensor *tensor;
    if (!native_tensor_of(object, (void *)&tensor))
        return NULL;
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_brief_layout(tensor, &layout);
    return native_layout_object(&layout);
}

static PyObject *get_memory(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long address;
    Py_ssize_t size_bytes;
    if (!PyArg_ParseTuple(args, "Kn", &address, &size_bytes))
        return NULL;
    static char nothing;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return PyMemoryView_FromMemory(size_bytes ? (char *)(uintptr_t)address : &nothing, size_bytes, PyBUF_WRITE);
}

/* --- To C --- */

typedef struct full_layout {
    serrate_layout layout;
    int64_t sizes[SERRATE_MAX_RANK], strides[SERRATE_MAX_RANK];
    serrate_rows rows[SERRATE_MAX_RANK];
} full_layout;

static int dtype_of(PyObject *object, void *out) {
    int dtype = native_find_dtype(object);
    if (dtype < 0)
        PyErr_Format(PyExc_TypeError, "%R is not a dtype", object);
    *(serrate_dtype *)out = (serrate_dtype)dtype;
    return dtype >= 0;
}

int native_address_of(PyObject *object, void *out) {
    *(void **)out = PyLong_AsVoidPtr(object);
    return !PyErr_Occurred();
}

static bool read_integers(PyObject *tuple, int count, int64_t *out) {
    for (int i = 0; i < count && !PyErr_Occurred(); i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        out[i] = item && item != Py_None ? PyLong_AsLongLong(item) : SERRATE_RAGGED;
    }
    return !PyErr_Occurred();
}

static bool read_rows(PyObject *tuple, serrate_rows *out) {
    long long count;
    PyObject *lengths;
    *out = (serrate_rows){0};
    if (!tuple || !PyArg_ParseTuple(tuple, "O&LO&IO", native_address_of, &out->offsets, &count, dtype_of,
                                    &out->offset_dtype, &out->parents, &lengths))
        return false;
    out->offset_count = count;
    return lengths == Py_None || native_tensor_of(lengths, (void *)&out->lengths);
}

static int layout_of(PyObject *tuple, void *out) {
    full_layout *full = out;
    serrate_layout *layout = &full->layout;
    *layout = (serrate_layout){.struct_size = sizeof *layout, .sizes = full->sizes, .rows = full->rows};
    PyObject *sizes;
    PyObject *strides;
    PyObject *rows;
    long long item_count;
    int read_only;
    if (!PyArg_ParseTuple(tuple, "O&O!O!O&OLpz", dtype_of, &layout->dtype, &PyTuple_Type, &sizes, &PyTuple_Type,
                          &strides, native_address_of, &layout->data, &rows, &item_count, &read_only, &layout->device))
        return 0;
    if (PyTuple_Size(sizes) > SERRATE_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "a tensor has at most %d dimensions, not %zd", SERRATE_MAX_RANK,
                     PyTuple_Size(sizes));
        return 0;
    }
    layout->rank = (int)PyTuple_Size(sizes);
    layout->strides = PyTuple_Size(strides) > 0 ? full->strides : NULL;
    layout->item_count = item_count;
    layout->read_only = read_only;
    bool ok = read_integers(sizes, layout->rank, full->sizes) &&
              (!layout->strides || read_integers(strides, layout->rank, full->strides));
    if (ok && PyObject_TypeCheck(rows, value_type)) {
        layout->rows = NULL;
        return native_tensor_of(rows, (void *)&layout->rows_of);
    }
    for (int dim = 0, level = 0; ok && dim < layout->rank; dim++) {
        if (full->sizes[dim] != SERRATE_RAGGED)
            continue;
        ok = read_rows(PyTuple_GetItem(rows, level), &full->rows[level]);
        level++;
    }
    return ok;
}

void native_release_owner(void *owner) {
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE gil = PyGILState_Ensure();
    Py_DECREF((PyObject *)owner);
    PyGILState_Release(gil);
}

static PyObject *wrap(PyObject *Py_UNUSED(module), PyObject *args) {
    full_layout full;
    PyObject *owner;
    int resizable = false;
    int offsets_on_device = false;
    if (!PyArg_ParseTuple(args, "O&O|pp", layout_of, &full, &owner, &resizable, &offsets_on_device) ||
        (offsets_on_device && !native_choose_streams()))
        return NULL;
    full.layout.offsets_on_device = offsets_on_device;
    full.layout.resizable = resizable;
    serrate_tensor *tensor;
    serrate_error err;
    PyThreadState *thread = native_begin_wait(offsets_on_device);
    serrate_status status = serrate_tensor_wrap(&full.layout, native_release_owner, owner, &tensor, &err);
    native_end_wait(thread);
    if (status != SERRATE_OK)
        return native_raise(&err);
    Py_INCREF(owner);
    return native_tensor_object(tensor);
}

static PyObject *create(PyObject *Py_UNUSED(module), PyObject *description) {
    full_layout full;
    if (!layout_of(description, &full) || (full.layout.device && !native_choose_streams()))
        return NULL;
    serrate_tensor *tensor;
    serrate_error err;
    PyThreadState *thread = native_begin_wait(full.layout.device);
    serrate_status status = serrate_tensor_create(&full.layout, &tensor, &err);
    native_end_wait(thread);
    return native_tensor_or_raise(status, tensor, &err);
}

static PyObject *share(PyObject *Py_UNUSED(module), PyObject *object) {
    serrate_tensor *tensor;
    if (!native_tensor_of(object, (void *)&tensor))
        return NULL;
    serrate_tensor *twin;
    serrate_error err;
    serrate_status status = serrate_tensor_share(tensor, &twin, &err);
    PyObject *shared = native_tensor_or_raise(status, twin, &err);
    if (shared)
        ((value_object *)shared)->loans = Py_XNewRef(((value_object *)object)->loans);
    return shared;
}

static PyObject *add_up_lengths(PyObject *Py_UNUSED(module), PyObject *object) {
    serrate_tensor *tensor;
    if (!native_tensor_of(object, (void *)&tensor))
        return NULL;
    serrate_layout lengths = {.struct_size = sizeof lengths};
    serrate_tensor_layout(tensor, &lengths);
    bool is_narrow = lengths.dtype == SERRATE_INT32;
    if (lengths.device || lengths.rank != 1 || (!is_narrow && lengths.dtype != SERRATE_INT64))
        return PyErr_Format(PyExc_TypeError, "lengths must be int32 or int64, in one dimension, on the CPU");

    int64_t count = lengths.sizes[0];
    serrate_layout made = {sizeof made, SERRATE_INT64, .rank = 1, .sizes = (int64_t[]){count + 1}};
    serrate_error err;
    if (serrate_tensor_create(&made, &tensor, &err) != SERRATE_OK)
        return native_raise(&err);
    serrate_tensor_layout(tensor, &made);
    int64_t *offsets = made.data;
    offsets[0] = 0;
    for (int64_t row = 0; row < count; row++) {
        int64_t at = row * lengths.strides[0];
        int64_t length = is_narrow ? ((int32_t *)lengths.data)[at] : ((int64_t *)lengths.data)[at];
        if (length < 0 || __builtin_add_overflow(offsets[row], length, &offsets[row + 1])) {
            serrate_tensor_release(tensor);
            return PyErr_Format(PyExc_ValueError, "row %lld has the %s length %lld", (long long)row,
                                length < 0 ? "negative" : "impossible", (long long)length);
        }
    }
    return native_tensor_object(tensor);
}

PyMethodDef tensor_functions[] = {
    {"add_up_lengths", add_up_lengths, METH_O},
    {"layout", get_layout, METH_O},
    {"brief_layout", get_brief_layout, METH_O},
    {"memory", get_memory, METH_VARARGS},
    {"wrap", wrap, METH_VARARGS},
    {"create", create, METH_O},
    {"share", share, METH_O},
    {0},
};
