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

static PyObject *from_arrow(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *schema_capsule;
    PyObject *array_capsule;
    if (!PyArg_ParseTuple(args, "OO", &schema_capsule, &array_capsule))
        return NULL;
    struct ArrowSchema *schema = PyCapsule_GetPointer(schema_capsule, schema_name);
    struct ArrowArray *array = schema ? PyCapsule_GetPointer(array_capsule, array_name) : NULL;
    if (!array)
        return NULL;
    serrate_tensor *tensor;
    serrate_error err;
    serrate_status status = serrate_tensor_from_arrow(schema, array, &tensor, &err);
    return native_tensor_or_raise(status, tensor, &err);
}

static PyObject *from_arrow_stream(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, stream_name);
    if (!stream)
        return NULL;
    serrate_tensor *tensor;
    serrate_error err;
    PyThreadState *thread = PyEval_SaveThread(); /* the producer may wait on threads that need the GIL */
    serrate_status status = serrate_tensor_from_arrow_stream(stream, &tensor, &err);
    PyEval_RestoreThread(thread);
    return native_tensor_or_raise(status, tensor, &err);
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

PyMethodDef exchange_functions[] = {
    {"from_dlpack", from_dlpack, METH_O},     {"to_dlpack", to_dlpack, METH_VARARGS},
    {"from_arrow", from_arrow, METH_VARARGS}, {"from_arrow_stream", from_arrow_stream, METH_O},
    {"to_arrow", to_arrow, METH_O},           {0},
};
