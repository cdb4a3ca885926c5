/* One call of the array layer from Python. It is recorded, and a failure costs no other array its values. */
#ifndef TSR_DIST_PYTHON_EXTENSION_CALLS_H
#define TSR_DIST_PYTHON_EXTENSION_CALLS_H

#include "dist/python/extension/context.h"

typedef struct py_call {
    const char *name; /* It helps to choose the type of an exception. */
    /* It runs under the context's tracer, and may be called again after it has raised. */
    tsr_object (*work)(const struct py_call *call, const tsr_object *arguments);
    Py_ssize_t count;
    PyObject *const *arguments;
    py_context *context; /* If it is NULL, that of the first array or else the current one is put here. */
    const void *subject; /* `work` may use these two as it likes. */
    int variant;
    bool keeps_loans; /* It makes a loan that has no token yet. */
    /* Unless it is NULL, it is tried first, and declines or answers as the calls of vectors.h do. */
    bool (*at_once)(const struct py_call *call, PyObject **result);
} py_call;

/* The result, or NULL with an exception. Arguments that are not plain are made so first: see objects.h. */
PyObject *py_perform(py_call *call);

/* A function of the extension that does a call's work on its positional arguments. */
typedef struct py_entry {
    const char *name;
    tsr_object (*work)(const py_call *call, const tsr_object *arguments);
    const char *kinds; /* Each argument has a letter: `a` for an array, `t` for a tuple, or `.` for anything. */
} py_entry;

/* The table ends with a row of zeros, and lasts. */
bool py_entries_add_to(PyObject *module, const py_entry *entries);

#endif
