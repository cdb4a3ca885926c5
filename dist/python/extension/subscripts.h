/* The subscripts that need no recording: views by integers and slices, and elements and vectors that are at hand. The
 * calls decline and answer as those of vectors.h do. */
#ifndef TSR_DIST_PYTHON_EXTENSION_SUBSCRIPTS_H
#define TSR_DIST_PYTHON_EXTENSION_SUBSCRIPTS_H

#include "dist/python/extension/array.h"

bool py_subscript_get(py_array *array, PyObject *index, PyObject **out);
bool py_subscript_set(py_array *array, PyObject *index, PyObject *value);

#endif
