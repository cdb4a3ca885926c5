#include "dist/python/extension/package.h"

#include <mpi.h>

#ifdef OPEN_MPI
#define IS_FOR_OPEN_MPI Py_True
#else
#define IS_FOR_OPEN_MPI Py_False
#endif

struct py_package py_package;

PyObject *py_raise(tsr_status status, const char *function)
{
    const char *text = tsr_error_message();
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    PyObject *error = PyObject_CallFunction(py_package.make_error, "isN", (int)status, function, message);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

static PyObject *connect(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct py_package *p = &py_package;
    if (!PyArg_ParseTuple(arguments, "O!O!O!O!OOOO", &PyTuple_Type, &p->dtypes, &PyTuple_Type, &p->scalar_types,
                          &PyDict_Type, &p->dtype_numbers, &PyTuple_Type, &p->foreign_types, &p->make_plain,
                          &p->make_named, &p->make_error, &p->default_context))
        return NULL;
    Py_INCREF(arguments); /* The tuple keeps them all alive. */
    Py_RETURN_NONE;
}

static PyObject *note_collection(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    py_package.is_collecting = count > 0 && PyUnicode_CompareWithASCIIString(arguments[0], "start") == 0;
    Py_RETURN_NONE;
}

bool py_package_add_to(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"connect", connect, METH_VARARGS, "Take what the extension needs of the package."},
        {"note_collection", (PyCFunction)(void (*)(void))note_collection, METH_FASTCALL, "For gc.callbacks."},
        {0}};
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddStringConstant(module, "version", tsr_version()) == 0 &&
           PyModule_AddObjectRef(module, "is_for_open_mpi", IS_FOR_OPEN_MPI) == 0;
}
