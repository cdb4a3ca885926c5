/* The rows of the function table, as Python's callables. */
#ifndef TSR_DIST_PYTHON_EXTENSION_FUNCTION_H
#define TSR_DIST_PYTHON_EXTENSION_FUNCTION_H

#include "dist/python/extension/context.h"

typedef struct py_function {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *dict;
    const tsr_function *row;
    bool is_member; /* It is a method or an attribute, and takes its object first. */
    int op;         /* On vectors of one dtype it is just this operation of vectors.h. Otherwise this is -1. */
    bool fills;     /* It makes an array whose elements are all the row's variant. */
    bool collects;  /* It makes an array of a list's items. */
} py_function;

extern PyTypeObject *py_function_type;

bool py_functions_add_to(PyObject *module);

#endif
