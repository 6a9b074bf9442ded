/* A kernel's shortcut for PyTorch's dense CPU tensors, which come and go through DLPack's C exchange API.
 *
 * The package still chooses the program for each kind of arguments, but only once: a short key stands for the kind.
 * Whatever is at all unusual is NOT_PLAIN here, and takes the package's general way, which also words the errors. */
#include "frontend/python/native.h"

#include "runtime/exchange/dlpack.h"

#include <string.h>

enum { MOST_ARGUMENTS = 64 };

/* DLPackExchangeAPI, of DLPack 1.3. */
typedef struct exchange_api {
    uint32_t major, minor;
    const struct exchange_api *previous;
    void *allocate, *lend;
    int (*adopt)(struct DLManagedTensorVersioned *tensor, void **object);
    int (*describe)(void *object, dlpack_tensor *out);
} exchange_api;

/* What configure_torch() was given. `api` is NULL until then. */
static struct {
    const exchange_api *api;
    PyObject *tensor_class, *parameter_class;
    PyObject *get_default_dtype, *is_grad_enabled, *is_autocast_enabled, *note_write;
    PyObject *usual_modes;                                          /* bindings */
    PyObject *is_neg, *clone, *untyped_storage, *data_ptr, *nbytes; /* methods, which are slow to look up */
} torch;

#define ATTRIBUTE_NAMES(X) X(requires_grad) X(_torch_shortcuts) X(_finish)

static struct {
#define DECLARE_NAME(name) PyObject *name;
    ATTRIBUTE_NAMES(DECLARE_NAME)
#undef DECLARE_NAME
} names;

static PyObject *configure_torch(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "OOOOOOOO!(OOOOO)", &capsule, &torch.tensor_class, &torch.parameter_class,
                          &torch.get_default_dtype, &torch.is_grad_enabled, &torch.is_autocast_enabled,
                          &torch.note_write, &PyTuple_Type, &torch.usual_modes, &torch.is_neg, &torch.clone,
                          &torch.untyped_storage, &torch.data_ptr, &torch.nbytes))
        return NULL;
    Py_INCREF(args); /* for the life of the process */
    native_find_openmp();
#define INTERN_NAME(name) names.name = PyUnicode_InternFromString(#name);
    ATTRIBUTE_NAMES(INTERN_NAME)
#undef INTERN_NAME
    if (PyErr_Occurred())
        return NULL;
    const exchange_api *api =
        PyCapsule_IsValid(capsule, "dlpack_exchange_api") ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    while (api && api->major != DLPACK_MAJOR)
        api = api->previous;
    torch.api = api && api->describe ? api : NULL;
    return Py_NewRef(Py_None);
}

/* --- Tensors --- */

/* These three take over `answer`, which may be NULL. */
static bool is_false(PyObject *answer) {
    Py_XDECREF(answer);
    return answer == Py_False;
}

static bool is_true(PyObject *answer) {
    Py_XDECREF(answer);
    return answer == Py_True;
}

static int64_t integer_of(PyObject *answer) {
    int64_t integer = answer ? PyLong_AsLongLong(answer) : -1;
    Py_XDECREF(answer);
    return integer;
}

static PyObject *ask(PyObject *object, PyObject *method) {
    return PyErr_Occurred() ? NULL : PyObject_CallFunctionObjArgs(method, object, NULL);
}

static bool find_dtype(const dlpack_tensor *described, serrate_dtype *out) {
    static const struct {
        uint8_t code, bits;
        serrate_dtype dtype;
    } usual[] = {{DLPACK_FLOAT, 32, SERRATE_FLOAT32}, {DLPACK_INT, 64, SERRATE_INT64},
                 {DLPACK_FLOAT, 64, SERRATE_FLOAT64}, {DLPACK_BOOL, 8, SERRATE_BOOL},
                 {DLPACK_INT, 32, SERRATE_INT32},     {DLPACK_BFLOAT, 16, SERRATE_BFLOAT16},
                 {DLPACK_FLOAT, 16, SERRATE_FLOAT16}, {DLPACK_UINT, 8, SERRATE_UINT8},
                 {DLPACK_INT, 8, SERRATE_INT8},       {DLPACK_INT, 16, SERRATE_INT16}};
    for (size_t i = 0; i < sizeof usual / sizeof *usual; i++) {
        *out = usual[i].dtype;
        if (described->code == usual[i].code && described->bits == usual[i].bits)
            return described->lanes == 1;
    }
    return false;
}

/* A storage can be freed or shrunk under its tensors. */
static bool lies_within(const serrate_layout *layout, PyObject *storage) {
    int64_t last = 0;
    for (int dim = 0; dim < layout->rank; dim++) {
        if (layout->sizes[dim] == 0)
            return true;
        last += (layout->sizes[dim] - 1) * layout->strides[dim];
    }
    int64_t size_bytes = serrate_dtype_size(layout->dtype);
    int64_t start = integer_of(ask(storage, torch.data_ptr));
    int64_t end = (intptr_t)layout->data + ((last + 1) * size_bytes);
    return start > 0 && end <= start + integer_of(ask(storage, torch.nbytes));
}

static serrate_tensor *borrow(PyObject *object, bool is_copy);

/* Weights that are mapped from a file may lie at any address. A kernel reads a copy of those, and cannot write it. */
static serrate_tensor *borrow_copy(PyObject *object) {
    PyObject *copy = ask(object, torch.clone);
    serrate_tensor *tensor = copy ? borrow(copy, true) : NULL;
    Py_XDECREF(copy);
    return tensor;
}

/* NULL if it is not plain, and then an exception may be set. */
static serrate_tensor *borrow(PyObject *object, bool is_copy) {
    PyObject *storage = is_false(ask(object, torch.is_neg)) ? ask(object, torch.untyped_storage) : NULL;
    dlpack_tensor described;
    serrate_layout layout = {.struct_size = sizeof layout, .read_only = is_copy, .resizable = !is_copy};
    serrate_tensor *tensor = NULL;
    if (storage && torch.api->describe(object, &described) == 0 && described.device_type == DLPACK_CPU &&
        find_dtype(&described, &layout.dtype) && (described.strides || described.ndim == 0)) {
        layout.rank = described.ndim;
        layout.sizes = described.shape;
        layout.strides = described.strides;
        layout.data = described.data ? (char *)described.data + described.byte_offset : NULL;
        bool is_alive = lies_within(&layout, storage);
        if (is_alive && !is_copy && (intptr_t)layout.data % serrate_dtype_size(layout.dtype) != 0)
            tensor = borrow_copy(object);
        else if (is_alive && serrate_tensor_wrap(&layout, native_release_owner, storage, &tensor, NULL) == SERRATE_OK)
            return tensor;
    }
    Py_XDECREF(storage);
    return tensor;
}

PyObject *native_torch_object(const serrate_tensor *tensor) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_brief_layout(tensor, &layout);
    struct DLManagedTensorVersioned *managed;
    void *object = NULL;
    if (torch.api && !layout.device && !layout.read_only &&
        serrate_tensor_to_dlpack(tensor, &managed, NULL) == SERRATE_OK)
        torch.api->adopt(managed, &object);
    return object;
}

/* --- Calls --- */

/* What the key says of each argument. */
enum { KEY_OTHER, KEY_SERRATE, KEY_TENSOR, KEY_PARAMETER, KEY_REQUIRES_GRAD };

struct torch_arguments {
    PyObject *objects; /* a tuple, with the values of keywords last */
    int count;         /* of those converted so far */
    serrate_value values[MOST_ARGUMENTS];
    struct {
        PyObject *default_dtype;
        char kinds[MOST_ARGUMENTS];
    } key;
};

static bool is_of_torch(const torch_arguments *given, int at) {
    return given->key.kinds[at] >= KEY_TENSOR;
}

static char kind_of(PyObject *object) {
    PyObject *type = (PyObject *)Py_TYPE(object);
    if (type == torch.tensor_class || type == torch.parameter_class)
        return type == torch.tensor_class ? KEY_TENSOR : KEY_PARAMETER;
    return type == package.tensor_class ? KEY_SERRATE : KEY_OTHER;
}

/* An object that is passed twice is one tensor. */
static serrate_tensor *tensor_at(const torch_arguments *given, PyObject *object, int at) {
    for (int earlier = 0; earlier < at; earlier++)
        if (PyTuple_GetItem(given->objects, earlier) == object)
            return serrate_tensor_retain(given->values[earlier].as.tensor);
    return borrow(object, false);
}

static conversion convert_next(torch_arguments *given, converter *state, bool *asks_for_grad) {
    int at = given->count;
    PyObject *object = PyTuple_GetItem(given->objects, at);
    given->key.kinds[at] = kind_of(object);
    if (!is_of_torch(given, at))
        return native_convert(state, object, &given->values[given->count++]);
    serrate_tensor *tensor = tensor_at(given, object, at);
    if (!tensor) {
        PyErr_Clear();
        return NOT_PLAIN;
    }
    given->values[given->count++] = (serrate_value){.kind = SERRATE_KIND_TENSOR, .as.tensor = tensor};
    if (is_true(PyObject_GetAttr(object, names.requires_grad))) {
        *asks_for_grad = true;
        given->key.kinds[at] |= KEY_REQUIRES_GRAD;
    }
    return PyErr_Occurred() ? CONVERSION_FAILED : CONVERTED;
}

static conversion convert_all(torch_arguments *given, converter *state) {
    conversion outcome = CONVERTED;
    bool asks_for_grad = false;
    while (outcome == CONVERTED && given->count < PyTuple_Size(given->objects))
        outcome = convert_next(given, state, &asks_for_grad);
    if (outcome != CONVERTED)
        return outcome;
    if (!native_are_unchanged(torch.usual_modes) || !is_false(PyObject_CallNoArgs(torch.is_autocast_enabled)))
        return PyErr_Occurred() ? CONVERSION_FAILED : NOT_PLAIN;
    if (asks_for_grad && is_false(PyObject_CallNoArgs(torch.is_grad_enabled)))
        for (int at = 0; at < given->count; at++)
            given->key.kinds[at] &= ~KEY_REQUIRES_GRAD;
    given->key.default_dtype = PyErr_Occurred() ? NULL : PyObject_CallNoArgs(torch.get_default_dtype);
    Py_XDECREF(given->key.default_dtype); /* PyTorch keeps its dtypes for good */
    return given->key.default_dtype ? CONVERTED : CONVERSION_FAILED;
}

/* A new reference to the program, or to None if the call has to take the general way. */
static PyObject *find_program(PyObject *kernel, const torch_arguments *given, PyObject *args, PyObject *kwargs) {
    PyObject *key = PyBytes_FromStringAndSize((const char *)&given->key, (Py_ssize_t)sizeof(PyObject *) + given->count);
    if (key && kwargs)
        key = Py_BuildValue("NN", key, PySequence_Tuple(kwargs));
    PyObject *known = key ? PyObject_GetAttr(kernel, names._torch_shortcuts) : NULL;
    PyObject *program = known ? Py_XNewRef(PyDict_GetItem(known, key)) : NULL;
    if (known && !program)
        program = PyObject_CallMethod(kernel, "_add_torch_shortcut", "OOO", key, args, kwargs ? kwargs : Py_None);
    Py_XDECREF(known);
    Py_XDECREF(key);
    return program;
}

static PyObject *all_values(PyObject *args, PyObject *kwargs) {
    if (!kwargs)
        return Py_NewRef(args);
    PyObject *named = PyDict_Values(kwargs);
    PyObject *tuple = named ? PySequence_Tuple(named) : NULL;
    PyObject *all = tuple ? PySequence_Concat(args, tuple) : NULL;
    Py_XDECREF(tuple);
    Py_XDECREF(named);
    return all;
}

static PyObject *run_program(PyObject *kernel, PyObject *program, torch_arguments *given, converter *state,
                             bool returns_torch) {
    python_call call;
    argument_list arguments = {given->values, given->count};
    if (!native_begin_call(&call, program, state, &arguments))
        return NULL;
    call.torch_arguments = given;
    call.returns_torch = returns_torch;
    PyObject *result = native_run(&call, &arguments, given->objects, NULL);
    if (!result || !call.is_unfinished)
        return result;
    PyObject *finished = PyObject_CallMethodObjArgs(kernel, names._finish, result, given->objects, NULL);
    Py_DECREF(result);
    return finished;
}

conversion native_call_with_torch(PyObject *kernel, PyObject *args, PyObject *kwargs, bool returns_torch,
                                  PyObject **result) {
    if (!torch.api || PyTuple_Size(args) + (kwargs ? PyDict_Size(kwargs) : 0) > MOST_ARGUMENTS)
        return NOT_PLAIN;
    torch_arguments given; /* large, so it is not zeroed */
    given.objects = all_values(args, kwargs);
    given.count = 0;
    converter state = {.flat = true};
    conversion outcome = given.objects ? convert_all(&given, &state) : CONVERSION_FAILED;
    PyObject *program = outcome == CONVERTED ? find_program(kernel, &given, args, kwargs) : NULL;
    *result = program && program != Py_None ? run_program(kernel, program, &given, &state, returns_torch) : NULL;
    outcome = program == Py_None ? NOT_PLAIN : outcome;
    for (int at = 0; at < given.count; at++)
        if (is_of_torch(&given, at))
            serrate_tensor_release(given.values[at].as.tensor);
    Py_XDECREF(program);
    Py_XDECREF(state.held);
    Py_XDECREF(given.objects);
    return outcome;
}

void native_note_torch_write(const torch_arguments *given, serrate_tensor *tensor) {
    for (int at = 0; at < given->count && !PyErr_Occurred(); at++) {
        if (!is_of_torch(given, at) || given->values[at].as.tensor != tensor)
            continue;
        Py_XDECREF(PyObject_CallFunction(torch.note_write, "ON", PyTuple_GetItem(given->objects, at),
                                         native_tensor_object(serrate_tensor_retain(tensor))));
        return;
    }
}

/* A dense tensor as PyTorch's, or None if it has to take the general way. */
static PyObject *to_torch(PyObject *Py_UNUSED(module), PyObject *object) {
    serrate_tensor *tensor;
    PyObject *exported = native_tensor_of(object, (void *)&tensor) ? native_torch_object(tensor) : NULL;
    return exported || PyErr_Occurred() ? exported : Py_NewRef(Py_None);
}

static PyObject *are_dense_torch(PyObject *Py_UNUSED(module), PyObject *list) {
    Py_ssize_t left = PyList_Size(list);
    while (left > 0 && kind_of(PyList_GetItem(list, left - 1)) >= KEY_TENSOR)
        left--;
    return left < 0 ? NULL : PyBool_FromLong(left == 0);
}

PyMethodDef torch_functions[] = {
    {"are_dense_torch", are_dense_torch, METH_O},
    {"configure_torch", configure_torch, METH_VARARGS},
    {"to_torch", to_torch, METH_O},
    {0},
};
