/* The module: its set-up, exceptions and settings. */
#include "frontend/python/native.h"

package_objects package;
PyTypeObject *value_type;

static PyObject *exception_for(serrate_status status) {
    switch (status) {
    case SERRATE_BAD_CALL: return PyExc_TypeError;
    case SERRATE_BAD_VALUE: return PyExc_ValueError;
    case SERRATE_OUT_OF_RANGE: return PyExc_IndexError;
    case SERRATE_BAD_SOURCE: return PyExc_SyntaxError;
    case SERRATE_UNSUPPORTED: return PyExc_NotImplementedError;
    case SERRATE_NO_MEMORY: return PyExc_MemoryError;
    case SERRATE_OK:
    case SERRATE_BAD_ARGUMENT:
    case SERRATE_STOPPED:
    case SERRATE_INTERNAL: break;
    }
    return PyExc_RuntimeError;
}

PyObject *native_raise(const serrate_error *err) {
    /* Formatting tolerates a message that was cut inside a character. */
    return PyErr_Occurred() ? NULL : PyErr_Format(exception_for(err->status), "%s", err->message);
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *args) {
    package_objects given = {.default_dtype = SERRATE_FLOAT32};
    if (!PyArg_ParseTuple(args, "OOOO!OOOO", &given.tensor_class, &given.traced_class, &given.number_class,
                          &PyTuple_Type, &given.dtypes, &given.make_named_tuple, &given.follow_loans, &given.note_write,
                          &given.trace_again))
        return NULL;
    Py_INCREF(args); /* for the life of the process */
    package = given;
    return Py_NewRef(Py_None);
}

/* Lists `item(0)`, `item(1)` and so on, until one is None. */
static PyObject *list_until_none(PyObject *(*item)(int index)) {
    PyObject *list = PyList_New(0);
    for (int index = 0; list; index++) {
        PyObject *next = item(index);
        bool is_end = next == Py_None;
        if (!next || (!is_end && PyList_Append(list, next) < 0))
            Py_CLEAR(list);
        Py_XDECREF(next);
        if (is_end)
            break;
    }
    return list;
}

static PyObject *dtype_row(int index) {
    const char *name = serrate_dtype_name((serrate_dtype)index);
    return name ? Py_BuildValue("sL", name, (long long)serrate_dtype_size((serrate_dtype)index)) : Py_NewRef(Py_None);
}

static PyObject *function_row(int index) {
    const char *parameters;
    const char *name = serrate_function_name(index, &parameters);
    return name ? Py_BuildValue("ss", name, parameters) : Py_NewRef(Py_None);
}

static PyObject *dtypes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return list_until_none(dtype_row);
}

static PyObject *functions(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return list_until_none(function_row);
}

/* (the function's name, whether it is original, whether it gives views); or why it is missing, if only PyTorch has it;
 * or None. */
static PyObject *describe_function(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    if (!PyArg_ParseTuple(args, "s", &name))
        return NULL;
    serrate_function_info info = {.struct_size = sizeof info};
    serrate_error err;
    serrate_status status = serrate_function_describe(name, &info, &err);
    if (status == SERRATE_OK)
        return Py_BuildValue("sNN", info.name, PyBool_FromLong(info.is_original), PyBool_FromLong(info.gives_views));
    return status == SERRATE_UNSUPPORTED ? PyUnicode_FromString(err.message) : Py_NewRef(Py_None);
}

static PyObject *set_threads(PyObject *Py_UNUSED(module), PyObject *args) {
    int count;
    if (!PyArg_ParseTuple(args, "i", &count))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    serrate_threads_set(count);
    PyEval_RestoreThread(thread);
    return Py_NewRef(Py_None);
}

static PyObject *get_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyLong_FromLong(serrate_threads_get());
}

static PyObject *set_seed(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "K", &seed))
        return NULL;
    serrate_seed_set(seed);
    return Py_NewRef(Py_None);
}

static PyObject *set_default_dtype(PyObject *Py_UNUSED(module), PyObject *dtype) {
    int found = native_find_dtype(dtype);
    if (found < 0)
        return PyErr_Format(PyExc_TypeError, "%R is not a dtype", dtype);
    package.default_dtype = (serrate_dtype)found;
    return Py_NewRef(Py_None);
}

static PyObject *get_default_dtype(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return native_dtype_object(package.default_dtype);
}

static PyObject *cache_info(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    serrate_cache_info info = {.struct_size = sizeof info};
    serrate_cache_describe(&info);
    return Py_BuildValue("LLL", (long long)info.compiles, (long long)info.hits, (long long)info.disk_hits);
}

static PyMethodDef module_functions[] = {
    {"configure", configure, METH_VARARGS},
    {"dtypes", dtypes, METH_NOARGS},
    {"functions", functions, METH_NOARGS},
    {"describe_function", describe_function, METH_VARARGS},
    {"set_threads", set_threads, METH_VARARGS},
    {"get_threads", get_threads, METH_NOARGS},
    {"set_seed", set_seed, METH_VARARGS},
    {"set_default_dtype", set_default_dtype, METH_O},
    {"get_default_dtype", get_default_dtype, METH_NOARGS},
    {"cache_info", cache_info, METH_NOARGS},
    {0},
};

/* Returns a reference that the module holds. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    bool added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return added ? (PyTypeObject *)type : NULL;
}

// NOLINTNEXTLINE(misc-use-internal-linkage): the interpreter finds it by name
PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "serrate._native", .m_size = -1,
                                     .m_methods = module_functions};
    PyObject *module = PyModule_Create(&definition);
    value_type = module ? add_type(module, &value_spec) : NULL;
    if (!value_type || !add_type(module, &kernel_spec) || !add_type(module, &dtype_spec) ||
        PyModule_AddFunctions(module, loan_functions) < 0 || PyModule_AddFunctions(module, dependency_functions) < 0 ||
        PyModule_AddFunctions(module, tensor_functions) < 0 || PyModule_AddFunctions(module, exchange_functions) < 0 ||
        PyModule_AddFunctions(module, trace_functions) < 0 || PyModule_AddFunctions(module, device_functions) < 0 ||
        PyModule_AddFunctions(module, view_functions) < 0 || PyModule_AddFunctions(module, torch_functions) < 0 ||
        PyModule_AddIntConstant(module, "MAX_RANK", SERRATE_MAX_RANK) < 0 ||
        PyModule_AddStringConstant(module, "VERSION", serrate_version()) < 0)
        Py_CLEAR(module);
    return module;
}
