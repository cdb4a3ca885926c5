/* What the extension needs of NumPy and of the package's Python modules, which hand it over as they are imported. */
#ifndef TSR_DIST_PYTHON_EXTENSION_PACKAGE_H
#define TSR_DIST_PYTHON_EXTENSION_PACKAGE_H

#include <Python.h>

#include "src/base/dtype.h"
#include "src/base/error.h"

extern struct py_package {
    PyObject *dtypes;          /* A tuple of NumPy's dtype objects, in the order of tsr_dtype. */
    PyObject *scalar_types;    /* The names such as float64, in the same order. */
    PyObject *dtype_numbers;   /* A dict from those, and from the types that stand for them, to their tsr_dtype. */
    PyObject *foreign_types;   /* A tuple of the other types that an operator takes, such as NumPy's array. */
    PyObject *make_plain;      /* (object, context) -> what stands for it among the types of objects.h */
    PyObject *make_named;      /* (names, items) -> a named tuple */
    PyObject *make_error;      /* (status, function, message) -> an exception */
    PyObject *default_context; /* () -> the default context, which it also makes current */
    bool is_collecting;        /* Python's garbage collector is at work. */
} py_package;

/* Set the exception for a status and the thread's message. It returns NULL. */
PyObject *py_raise(tsr_status status, const char *function);

bool py_package_add_to(PyObject *module);

#endif
