/* DLPack and Arrow structs in capsules, named and owned as each one's Python protocol says. */
#include "frontend/python/native.h"

#include "runtime/exchange/arrow.h"
#include "runtime/exchange/dlpack.h"

static const char versioned_name[] = "dltensor_versioned";
static const char legacy_name[] = "dltensor";
static const char schema_name[] = "arrow_schema";
static const char array_name[] = "arrow_array";
static const char stream_name[] = "arrow_array_stream";

static PyObject *from_dlpack(PyObject *Py_UNUSED(module), PyObject *capsule) {
    bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
    if (!is_versioned && !PyCapsule_IsValid(capsule, legacy_name))
        return PyErr_Format(PyExc_RuntimeError,
                            "from_dlpack received an invalid capsule: a DLPack capsule can be consumed only once");
    void *managed = PyCapsule_GetPointer(capsule, is_versioned ? versioned_name : legacy_name);
    serrate_tensor *tensor;
    serrate_error err;
    serrate_status status = is_versioned ? serrate_tensor_from_dlpack(managed, &tensor, &err)
                                         : serrate_tensor_from_legacy_dlpack(managed, &tensor, &err);
    if (status == SERRATE_OK)
        PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
    return native_tensor_or_raise(status, tensor, &err);
}

/* A consumer renames the capsule, and then calls the deleter itself. */
static void destroy_dlpack_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, versioned_name)) {
        struct DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, versioned_name);
        managed->deleter(managed);
    } else if (PyCapsule_IsValid(capsule, legacy_name)) {
        struct DLManagedTensor *managed = PyCapsule_GetPointer(capsule, legacy_name);
        managed->deleter(managed);
    }
}

static PyObject *to_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
    serrate_tensor *tensor;
    int is_versioned;
    int is_copy;
    if (!PyArg_ParseTuple(args, "O&pp", native_tensor_of, &tensor, &is_versioned, &is_copy))
        return NULL;
    struct DLManagedTensorVersioned *versioned = NULL;
    struct DLManagedTensor *legacy = NULL;
    serrate_error err;
    serrate_status status = is_versioned ? serrate_tensor_to_dlpack(tensor, &versioned, &err)
                                         : serrate_tensor_to_legacy_dlpack(tensor, &legacy, &err);
    if (status != SERRATE_OK)
        return status == SERRATE_NO_MEMORY ? native_raise(&err) : PyErr_Format(PyExc_BufferError, "%s", err.message);
    if (versioned && is_copy)
        versioned->flags |= DLPACK_IS_COPIED;
    PyObject *capsule = versioned ? PyCapsule_New(versioned, versioned_name, destroy_dlpack_capsule)
                                  : PyCapsule_New(legacy, legacy_name, destroy_dlpack_capsule);
    if (!capsule && versioned)
        versioned->deleter(versioned);
    if (!capsule && legacy)
        legacy->deleter(legacy);
    return capsule;
}

static void destroy_schema_capsule(PyObject *capsule) {
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, schema_name);
    if (schema->release)
        schema->release(schema);
    PyMem_Free(schema);
}

static void destroy_array_capsule(PyObject *capsule) {
    struct ArrowArray *array = PyCapsule_GetPointer(capsule, array_name);
    if (array->release)
        array->release(array);
    PyMem_Free(array);
}

static PyObject *zeroed_capsule(size_t size_bytes, const char *name, PyCapsule_Destructor destroy) {
    void *block = PyMem_Calloc(1, size_bytes);
    PyObject *capsule = block ? PyCapsule_New(block, name, destroy) : PyErr_NoMemory();
    if (!capsule)
        PyMem_Free(block);
    return capsule;
}

static PyObject *to_arrow(PyObject *Py_UNUSED(module), PyObject *object) {
    serrate_tensor *tensor;
    if (!native_tensor_of(object, (void *)&tensor))
        return NULL;
    PyObject *schema = zeroed_capsule(sizeof(struct ArrowSchema), schema_name, destroy_schema_capsule);
    PyObject *array = schema ? zeroed_capsule(sizeof(struct ArrowArray), array_name, destroy_array_capsule) : NULL;
    PyObject *pair = Py_BuildValue("NN", schema, array);
    serrate_error err;
    if (pair && serrate_tensor_to_arrow(tensor, PyCapsule_GetPointer(schema, schema_name),
                                        PyCapsule_GetPointer(array, array_name), &err) != SERRATE_OK) {
        Py_DECREF(pair);
        return native_raise(&err);
    }
    return pair;
}

static PyObject *stream_failure(struct ArrowArrayStream *stream, int code) {
    const char *reason = stream->get_last_error(stream);
    return PyErr_Format(PyExc_ValueError, "reading the Arrow stream failed with code %d: %s", code,
                        reason ? reason : "it gave no reason");
}

/* The schema if `wants_schema`, or else the next array, or None after the last. */
static PyObject *read_stream(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    int wants_schema;
    struct ArrowArrayStream *stream =
        PyArg_ParseTuple(args, "Op", &capsule, &wants_schema) ? PyCapsule_GetPointer(capsule, stream_name) : NULL;
    if (!stream || !stream->release)
        return stream ? PyErr_Format(PyExc_ValueError, "the Arrow stream has already been released or moved") : NULL;
    PyObject *part = wants_schema ? zeroed_capsule(sizeof(struct ArrowSchema), schema_name, destroy_schema_capsule)
                                  : zeroed_capsule(sizeof(struct ArrowArray), array_name, destroy_array_capsule);
    if (!part)
        return NULL;
    void *contents = PyCapsule_GetPointer(part, wants_schema ? schema_name : array_name);
    PyThreadState *thread = PyEval_SaveThread(); /* the producer may wait on threads that need the GIL */
    int code = wants_schema ? stream->get_schema(stream, contents) : stream->get_next(stream, contents);
    PyEval_RestoreThread(thread);
    if (code == 0 && (wants_schema || ((struct ArrowArray *)contents)->release))
        return part;
    Py_DECREF(part);
    return code ? stream_failure(stream, code) : Py_NewRef(Py_None);
}

/* None, or for records a tuple of each field's name and fields. Lists around them are passed through. */
static PyObject *fields_of(const struct ArrowSchema *schema) {
    while ((arrow_is_list(schema) || arrow_is_fixed_list(schema)) && schema->n_children == 1)
        schema = schema->children[0];
    if (!arrow_is_record(schema))
        return Py_NewRef(Py_None);
    if (Py_EnterRecursiveCall(" while reading an Arrow schema"))
        return NULL;
    PyObject *fields = PyTuple_New(schema->n_children);
    for (Py_ssize_t i = 0; fields && i < schema->n_children; i++) {
        const struct ArrowSchema *field = schema->children[i];
        PyObject *pair = Py_BuildValue("sN", field->name ? field->name : "", fields_of(field));
        if (!pair || PyTuple_SetItem(fields, i, pair) < 0)
            Py_CLEAR(fields);
    }
    Py_LeaveRecursiveCall();
    return fields;
}

static PyObject *arrow_fields(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, schema_name);
    if (schema && !schema->release)
        return PyErr_Format(PyExc_ValueError, "the Arrow array has already been released or moved");
    return schema ? fields_of(schema) : NULL;
}

/* An array of what `read` makes of each item of `tuple`, which `state` holds. */
static const void **pointers_of(converter *state, PyObject *tuple, const void *(*read)(PyObject *item)) {
    PyObject *memory = PyByteArray_FromStringAndSize(NULL, PyTuple_Size(tuple) * (Py_ssize_t)sizeof(void *));
    const void **pointers = native_hold(state, memory) ? (const void **)PyByteArray_AsString(memory) : NULL;
    for (Py_ssize_t i = 0; pointers && i < PyTuple_Size(tuple); i++) {
        pointers[i] = read(PyTuple_GetItem(tuple, i));
        pointers = pointers[i] ? pointers : NULL;
    }
    return pointers;
}

static const void *array_of(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, array_name);
}

static const void *name_of(PyObject *text) {
    return PyUnicode_AsUTF8AndSize(text, NULL);
}

static PyObject *from_arrow(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    PyObject *chunks;
    PyObject *path;
    PyObject *nulls;
    if (!PyArg_ParseTuple(args, "OO!O!O", &capsule, &PyTuple_Type, &chunks, &PyTuple_Type, &path, &nulls))
        return NULL;
    converter state = {.must_convert = true};
    const struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, schema_name);
    const void **arrays = schema ? pointers_of(&state, chunks, array_of) : NULL;
    serrate_arrow_options options = {sizeof options, arrays ? (const char **)pointers_of(&state, path, name_of) : NULL,
                                     (int)PyTuple_Size(path), .release = native_release_owner, .owner = chunks};
    PyObject *result = NULL;
    if (options.fields && native_convert(&state, nulls, &options.nulls) == CONVERTED) {
        serrate_tensor *tensor;
        serrate_error err;
        int chunk_count = (int)PyTuple_Size(chunks);
        Py_INCREF(chunks);
        PyThreadState *thread = PyEval_SaveThread();
        serrate_status status = serrate_tensor_borrow_arrow(schema, (const struct ArrowArray **)arrays, chunk_count,
                                                            &options, &tensor, &err);
        PyEval_RestoreThread(thread);
        if (status != SERRATE_OK)
            Py_DECREF(chunks);
        result = native_tensor_or_raise(status, tensor, &err);
    }
    Py_XDECREF(state.held);
    return result;
}

PyMethodDef exchange_functions[] = {
    {"from_dlpack", from_dlpack, METH_O},
    {"to_dlpack", to_dlpack, METH_VARARGS},
    {"from_arrow", from_arrow, METH_VARARGS},
    {"read_arrow_stream", read_stream, METH_VARARGS},
    {"arrow_fields", arrow_fields, METH_O},
    {"to_arrow", to_arrow, METH_O},
    {0},
};
