/* Python's objects as the array layer's, and back.
 *
 * Plain objects are converted with no call of Python code: Tessera's arrays , functions and generators, Python's and
 * NumPy's numbers, None, Ellipsis, strings, dtypes, and the slices, tuples and lists of those. */
#ifndef TSR_DIST_PYTHON_EXTENSION_OBJECTS_H
#define TSR_DIST_PYTHON_EXTENSION_OBJECTS_H

#include "dist/python/extension/context.h"

/* The context of the first array in some objects, or NULL. */
py_context *py_find_context(Py_ssize_t count, PyObject *const *objects);
/* Say whether an object is a number that the host knows, and convert it if so. It needs no tracer. */
bool py_to_number(PyObject *object, tsr_object *out);
/* The same for an integer whose magnitude an int64 holds. */
bool py_to_index(PyObject *object, int64_t *out);
/* Say whether an object is plain, and convert it if so. The result borrows from it. It raises on the tracer. */
bool py_to_object(py_context *context, PyObject *object, tsr_object *out);
/* A new reference, or NULL with an exception. A tuple's fields are left out. */
PyObject *py_from_object(py_context *context, const tsr_object *object);
/* A generator of random numbers is a capsule. This gives NULL for any other object. */
tsr_mutable *py_generator_of(PyObject *object);
/* Python's own number of the same value. */
PyObject *py_from_number(const tsr_object *number);

#endif
